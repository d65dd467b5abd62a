//! Sampling, and handing spans to OpenTelemetry's batch processor, which has a bounded queue and a thread of its own.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState};
use opentelemetry::{Context, InstrumentationScope, Key, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SamplingDecision, SpanData, SpanProcessor};

use super::collector::{Collector, Silence};
use super::exporter_variable;
use super::span::{EventFacts, Span, SpanSubject};
use crate::domain::attempt::OutcomeKind;
use crate::domain::time::Timestamp;
use crate::domain::traceparent::TraceParent;
use crate::domain::vocabulary::State;

const SUBMIT: &str = "remito.submit";
/// The longest that the last spans are waited for, less the time for which the collector has been silent already.
const TIME_TO_FINISH: Duration = Duration::from_millis(500);

pub(super) struct Exporter {
    processor: BatchSpanProcessor,
    /// The sampler and the source of IDs.
    config: Config,
    scope: InstrumentationScope,
    silence: Arc<Silence>,
}

impl Exporter {
    pub(super) fn start() -> Result<Self, String> {
        if exporter_variable("PROTOCOL").is_some_and(|protocol| !protocol.eq_ignore_ascii_case("http/protobuf")) {
            return Err("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf".to_owned());
        }
        // The library takes all of its queue's memory at once, and would spin with no delay.
        for (name, allowed) in [("OTEL_BSP_MAX_QUEUE_SIZE", 1..=262_144), ("OTEL_BSP_SCHEDULE_DELAY", 10..=3_600_000)] {
            if std::env::var(name)
                .ok()
                .and_then(|text| text.parse::<u64>().ok())
                .is_some_and(|it| !allowed.contains(&it))
            {
                return Err(format!("{name} must be from {} to {}", allowed.start(), allowed.end()));
            }
        }
        let (silence, config) = (Arc::<Silence>::default(), Config::default());
        let builder = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
        // Its own error quotes the endpoint, which may hold a password.
        let exporter = builder
            .with_http_client(Collector::new(silence.clone())?)
            .build()
            .map_err(|_| "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL")?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        processor.set_resource(&resource(&config.resource));
        let scope = InstrumentationScope::builder("remito").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self { processor, config, scope, silence })
    }

    /// The place of a submission's span, if it is to have one. With no caller's trace, it starts its own.
    pub(super) fn sample(&self, caller: Option<TraceParent>) -> Option<TraceParent> {
        let Config { sampler, id_generator, .. } = &self.config;
        let trace_id = caller.map_or_else(|| id_generator.new_trace_id(), |it| TraceId::from_bytes(it.trace_id));
        let parent = caller.map(|caller| Context::new().with_remote_span_context(span_context(caller, true)));
        let decision = sampler.should_sample(parent.as_ref(), trace_id, SUBMIT, &SpanKind::Producer, &[], &[]).decision;
        (decision == SamplingDecision::RecordAndSample).then(|| TraceParent {
            trace_id: trace_id.to_bytes(),
            span_id: id_generator.new_span_id().to_bytes(),
            sampled: true,
        })
    }

    /// `now` is just after its commit.
    pub(super) fn add(&self, Span { parent, message, channel, priority, at, of }: Span, now: Timestamp) {
        let own = match (&of, parent) {
            (SpanSubject::Submission(own), _) => *own,
            (_, Some(parent)) => TraceParent { span_id: self.config.id_generator.new_span_id().to_bytes(), ..parent },
            (_, None) => return,
        };
        let mut span = SpanData {
            span_context: span_context(own, false),
            parent_span_id: parent.map_or(SpanId::INVALID, |parent| SpanId::from_bytes(parent.span_id)),
            parent_span_is_remote: parent.is_some(),
            span_kind: SpanKind::Producer,
            name: SUBMIT.into(),
            start_time: at.to_system_time(),
            end_time: now.max(at).to_system_time(),
            attributes: vec![
                KeyValue::new("remito.message_id", message.to_string()),
                KeyValue::new("remito.channel", channel.as_str()),
                KeyValue::new("remito.priority", priority.as_str()),
            ],
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: self.scope.clone(),
        };
        if let SpanSubject::Event(facts) = of {
            describe(&mut span, facts);
        }
        self.processor.on_end(span);
    }

    pub(super) fn finish(&self) {
        let _ = self.processor.shutdown_with_timeout(TIME_TO_FINISH.saturating_sub(self.silence.length()));
    }
}

fn describe(span: &mut SpanData, facts: EventFacts) {
    let mut add = |key, word: Option<&'static str>| span.attributes.extend(word.map(|word| KeyValue::new(key, word)));
    add("remito.event", Some(facts.kind.as_str()));
    add("remito.state", Some(facts.state.as_str()));
    add("remito.reason", facts.reason.map(|reason| reason.as_str()));
    add("remito.cause", facts.cause.map(|cause| cause.as_str()));
    add("remito.outcome", facts.attempt.map(|attempt| attempt.outcome.as_str()));
    add("remito.via", facts.is_receipt().then_some(if facts.by_webhook { "webhook" } else { "lookup" }));
    span.attributes.extend(facts.provider.as_ref().map(|name| KeyValue::new("remito.provider", name.to_string())));
    let mut failed = facts.cause.is_some() && matches!(facts.state, State::Bounced | State::DeadLetter);
    (span.name, span.span_kind) = match facts.attempt {
        Some(attempt) => {
            // The event is the attempt's end.
            span.end_time = span.start_time;
            span.start_time = attempt.started_at.to_system_time().min(span.end_time);
            span.attributes.push(KeyValue::new("remito.attempt", i64::from(attempt.number)));
            span.attributes.extend(attempt.status.map(|status| KeyValue::new("remito.status", i64::from(status))));
            failed = attempt.outcome != OutcomeKind::Accepted;
            (Cow::from("remito.attempt"), SpanKind::Client)
        }
        None if facts.is_receipt() => ("remito.receipt".into(), SpanKind::Consumer),
        None => (format!("remito.{}", facts.kind).into(), SpanKind::Internal),
    };
    if failed {
        span.status = Status::error(facts.cause.map_or(facts.kind.as_str(), |cause| cause.as_str()));
    }
}

/// What the variables say, with a name where they give none.
fn resource(given: &Resource) -> Resource {
    let name = given.get(&Key::new("service.name"));
    match name.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
        true => Resource::builder().with_service_name("remito").build(),
        false => given.clone(),
    }
}

fn span_context(TraceParent { trace_id, span_id, sampled }: TraceParent, is_remote: bool) -> SpanContext {
    let (trace_id, span_id) = (TraceId::from_bytes(trace_id), SpanId::from_bytes(span_id));
    SpanContext::new(trace_id, span_id, TraceFlags::default().with_sampled(sampled), is_remote, TraceState::NONE)
}
