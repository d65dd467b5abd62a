//! What one service counts in memory. There is no global recorder,
//! since a process may hold several services. Labels come from the configuration or a fixed set.

mod page;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use self::page::{Family, Page};
use crate::domain::attempt::OutcomeKind;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::vocabulary::ReportResult;

/// The upper bounds, in seconds, of the classes that calls are counted in.
const CALL_BOUNDS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, f64::INFINITY];

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The counts since this service started. The default one knows no provider or subscriber.
#[derive(Default)]
pub(crate) struct Metrics {
    providers: BTreeMap<ProviderName, ProviderCounts>,
    subscribers: BTreeMap<String, SubscriberCounts>,
    /// Requests refused at the memory limit for bodies or answers.
    pub(crate) requests_shed: Counter,
    /// Answers cut off because their readers were slow and others needed the room.
    pub(crate) answers_cut: Counter,
    /// Connections closed at the connection limit.
    pub(crate) connections_shed: Counter,
    pub(crate) out_of_scope: Counter,
    pub(crate) over_quota: Counter,
    pub(crate) failed_sign_ins: Counter,
    pub(crate) smtp: SmtpCounts,
    reports: [Counter; ReportResult::ALL.len()],
}

#[derive(Default)]
pub(crate) struct SmtpCounts {
    pub(crate) accepted: Counter,
    /// Answered with 4xx, so the client keeps them.
    pub(crate) deferred: Counter,
    pub(crate) refused: Counter,
    pub(crate) failed_logins: Counter,
    pub(crate) connections_shed: Counter,
}

#[derive(Default)]
pub(crate) struct ProviderCounts {
    attempts: [Counter; OutcomeKind::ALL.len()],
    calls: [Counter; CALL_BOUNDS.len()],
    call_micros: Counter,
    pub(crate) signature_failures: Counter,
    pub(crate) applied: Counter,
    pub(crate) duplicates: Counter,
    pub(crate) unmatched: Counter,
    pub(crate) unreadable: Counter,
}

#[derive(Default)]
pub(crate) struct SubscriberCounts {
    pub(crate) acknowledged: Counter,
    pub(crate) failed: Counter,
}

impl ProviderCounts {
    pub(crate) fn count_attempt(&self, outcome: OutcomeKind) {
        self.attempts[outcome as usize].add(1);
    }

    pub(crate) fn count_call(&self, took: Duration) {
        self.calls[CALL_BOUNDS.partition_point(|bound| *bound < took.as_secs_f64())].add(1);
        self.call_micros.add(took.as_micros() as usize);
    }
}

impl Metrics {
    pub(crate) fn new(rules: &Rules) -> Self {
        Self {
            providers: rules.providers.keys().map(|name| (name.clone(), ProviderCounts::default())).collect(),
            subscribers: rules.subscribers.iter().map(|one| (one.name.clone(), SubscriberCounts::default())).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn provider(&self, name: &ProviderName) -> Option<&ProviderCounts> {
        self.providers.get(name)
    }

    pub(crate) fn subscriber(&self, name: &str) -> Option<&SubscriberCounts> {
        self.subscribers.get(name)
    }

    pub(crate) fn count_report(&self, result: ReportResult) {
        self.reports[result as usize].add(1);
    }

    pub(crate) fn write(&self, page: &mut Page) {
        let providers = || self.providers.iter().map(|(name, counts)| (("provider", name.as_str()), counts));
        let attempts = page.counter("attempts_total", "Attempts that this instance ended.");
        for (provider, counts) in providers() {
            for (outcome, count) in OutcomeKind::ALL.iter().zip(&counts.attempts) {
                attempts.sample(&[provider, ("outcome", outcome.as_str())], count.get());
            }
        }
        let calls = page.histogram("provider_call_duration_seconds", "How long this instance's sends took.");
        for (provider, counts) in providers() {
            let classes = CALL_BOUNDS.into_iter().zip(counts.calls.iter().map(Counter::get));
            calls.classes(&[provider], classes, Duration::from_micros(counts.call_micros.get()));
        }
        let failures = page.counter("webhook_signature_failures_total", "Webhooks that this instance refused.");
        for (provider, counts) in providers() {
            failures.sample(&[provider], counts.signature_failures.get());
        }
        let events = page.counter("webhook_events_total", "Verified events that this instance received.");
        for (provider, ProviderCounts { applied, duplicates, unmatched, unreadable, .. }) in providers() {
            for (result, count) in
                [("applied", applied), ("duplicate", duplicates), ("unmatched", unmatched), ("unreadable", unreadable)]
            {
                events.sample(&[provider, ("result", result)], count.get());
            }
        }
        let callbacks = page.counter("callback_calls_total", "Callbacks that this instance posted.");
        for (name, counts) in &self.subscribers {
            for (result, count) in [("acknowledged", &counts.acknowledged), ("failed", &counts.failed)] {
                callbacks.sample(&[("subscriber", name), ("result", result)], count.get());
            }
        }
        page.counter("http_requests_shed_total", "Requests refused at the memory limit for bodies or answers.")
            .sample(&[], self.requests_shed.get());
        page.counter("http_answers_cut_total", "Answers to slow readers that were cut off at the memory limit.")
            .sample(&[], self.answers_cut.get());
        page.counter("http_connections_shed_total", "Connections closed at the connection limit.")
            .sample(&[], self.connections_shed.get());
        let refused = page.counter("submissions_refused_total", "Messages and mails that a key could not submit.");
        for (reason, count) in [("out_of_scope", &self.out_of_scope), ("over_quota", &self.over_quota)] {
            refused.sample(&[("reason", reason)], count.get());
        }
        page.counter(
            "sign_in_failures_total",
            "Wrong tokens that came to this instance, by HTTP, the console or SMTP.",
        )
        .sample(&[], self.failed_sign_ins.get());
        self.write_mail(page);
    }

    fn write_mail(&self, page: &mut Page) {
        let SmtpCounts { accepted, deferred, refused, failed_logins, connections_shed } = &self.smtp;
        let mails = page.counter("smtp_mails_total", "Mails that were offered to this instance by SMTP.");
        for (result, count) in [("accepted", accepted), ("deferred", deferred), ("refused", refused)] {
            mails.sample(&[("result", result)], count.get());
        }
        page.counter("smtp_failed_logins_total", "SMTP logins that this instance refused.")
            .sample(&[], failed_logins.get());
        page.counter("smtp_connections_shed_total", "SMTP connections refused or closed at the connection limit.")
            .sample(&[], connections_shed.get());
        let reports = page.counter("bounce_reports_total", "Bounces and complaints that this instance got by mail.");
        for (result, count) in ReportResult::ALL.iter().zip(&self.reports) {
            reports.sample(&[("result", result.as_str())], count.get());
        }
    }
}
