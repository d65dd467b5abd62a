//! OpenTelemetry traces. Spans are made from what is committed, so any instance can continue any message's trace.

#[cfg(feature = "traces")]
mod collector;
#[cfg_attr(not(feature = "traces"), path = "left_out.rs")]
mod exporter;
#[cfg_attr(not(feature = "traces"), allow(dead_code))]
mod span;

use std::sync::{Arc, OnceLock};

use self::exporter::Exporter;
pub(crate) use self::span::Span;
use crate::clock::Clock;
use crate::domain::admission::Admission;
use crate::domain::state::Message;
use crate::domain::timeline::event::Event;
use crate::domain::traceparent::TraceParent;

/// Off until it is started, and then unless the `OTEL_` variables name an endpoint.
#[derive(Clone, Default)]
pub(crate) struct Traces(Arc<OnceLock<Arc<Exporter>>>);

impl Traces {
    /// The variables are often set for a whole machine, so ones that cannot be used stop only the traces.
    pub(crate) fn start(&self) {
        let is = |name, word: &str| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        let unwanted = variable("OTEL_TRACES_EXPORTER").is_some_and(|all| all.split(',').all(|it| it.trim() != "otlp"));
        if unwanted || is("OTEL_SDK_DISABLED", "true") || exporter_variable("ENDPOINT").is_none() {
            return;
        }
        match Exporter::start() {
            Ok(exporter) => drop(self.0.set(Arc::new(exporter))),
            Err(why) => tracing::error!("traces are off: {why}"),
        }
    }

    /// What a new message's later spans belong under, if its trace is sampled. Its own span is added to `spans`.
    pub(crate) fn begin(&self, admission: &Admission, spans: &mut Vec<Span>) -> Option<TraceParent> {
        // The instance that sends it may export, though this process does not.
        let Some(exporter) = self.0.get() else { return admission.traceparent.filter(|caller| caller.sampled) };
        let own = exporter.sample(admission.traceparent)?;
        spans.push(Span::of_submission(admission, own));
        Some(own)
    }

    /// Adds a span for each of these events to `spans`.
    pub(crate) fn follow(&self, message: &Message, events: &[Event], spans: &mut Vec<Span>) {
        if let Some(parent) = message.progress.trace.filter(|_| self.0.get().is_some()) {
            spans.extend(events.iter().map(|event| Span::of_event(message, event, parent)));
        }
    }

    /// Called after their commit. It never waits: with the queue full, they are dropped.
    pub(crate) fn export(&self, spans: Vec<Span>, clock: &Clock) {
        if let Some(exporter) = self.0.get() {
            let now = clock.now();
            spans.into_iter().for_each(|span| exporter.add(span, now));
        }
    }

    /// Gives a collector that works a moment to take the last spans.
    pub(crate) async fn finish(&self) {
        if let Some(exporter) = self.0.get().cloned() {
            let _ = tokio::task::spawn_blocking(move || exporter.finish()).await;
        }
    }
}

/// The standard takes an empty one as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The one for traces, or else the one for all signals.
fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}
