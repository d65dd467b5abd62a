//! The metrics page: what the database says, which is the same on every instance, and then what
//! this instance has counted.

use std::time::Duration;

use super::callbacks::SubscriberStats;
use super::providers::ProviderView;
use super::stats::Stats;
use super::{Outbox, OutboxError};
use crate::domain::access::Caller;
use crate::domain::cause::Cause;
use crate::domain::schedule::Health;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Priority, State};
use crate::store;
use crate::store::tallies::{Counts, DELIVERY_BOUNDS, Tally};
use crate::telemetry::metrics::{Family, Page};

impl Outbox {
    /// Any key may read it: it holds only counts, and names from the configuration.
    pub(crate) async fn metrics_page(&self, _: &Caller) -> Result<String, OutboxError> {
        let (stats, counts) = self.stats_and_counts(&Caller::command_line()).await?;
        let (mut page, now) = (Page::default(), self.now());
        page.gauge("build_info", "The running version.").sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);
        messages(&mut page, &stats, &counts, now);
        providers(&mut page, &stats.providers, now);
        callbacks(&mut page, &stats.callbacks, now);
        page.gauge("events_kept_aside", "Webhook events that match no message or could not be read.")
            .sample(&[], stats.events_kept_aside);
        page.gauge("last_reconciliation_age_seconds", "Time since a reconciliation ended.")
            .age(&[], stats.last_reconciliation.map(|run| now.since(run.ended_at)));
        page.gauge("rows_set_aside", "Rows that could not be read.")
            .sample(&[], store::set_aside::count(&self.store).await?);
        let (rows, seen_at) = store::pending::backlog(&self.store, self.store.pending_seen()).await?;
        page.gauge("pending_rows", "Rows that wait in pending_notifications.").sample(&[], rows);
        page.gauge("pending_rows_oldest_age_seconds", "Time since this instance first saw the oldest waiting row.")
            .age(&[], waited(seen_at, now));
        let restarts = page.counter("task_restarts_total", "Background tasks that this instance started again.");
        for (task, count) in self.store.supervisor().restarts() {
            restarts.sample(&[("task", &task)], count);
        }
        page.counter("database_connections_replaced_total", "Times that this instance gave up its open connections.")
            .sample(&[], self.store.connections_replaced());
        self.metrics.write(&mut page);
        Ok(page.into_text())
    }
}

/// With nothing due, nothing has waited.
fn waited(due_at: Option<Timestamp>, now: Timestamp) -> Option<Duration> {
    Some(now.since(due_at.unwrap_or(now)))
}

fn messages(page: &mut Page, stats: &Stats, counts: &Counts, now: Timestamp) {
    let states = page.gauge("messages", "Messages in each state.");
    for (state, count) in &stats.states {
        states.sample(&[("state", state.as_str())], *count);
    }
    let closed = page.counter("messages_closed_total", "Times that a message has closed in each state.");
    for state in State::ALL.iter().filter(|state| state.is_closed()) {
        closed.sample(&[("state", state.as_str())], counts.get(Tally::Closed(*state)));
    }
    let depths = page.gauge("queue_depth", "PENDING messages: due, in flight, backing off or scheduled.");
    for (priority, queue) in &stats.queues {
        depths.sample(&[("priority", priority.as_str())], queue.depth);
    }
    let ages = page.gauge("queue_oldest_due_age_seconds", "How long the oldest due message has waited.");
    for (priority, queue) in &stats.queues {
        ages.age(&[("priority", priority.as_str())], waited(queue.oldest_due_at, now));
    }
    let failed = page.counter("messages_failed_total", "Times that a message has bounced or become a dead letter.");
    for cause in Cause::ALL {
        failed.sample(&[("cause", cause.as_str())], counts.get(Tally::Failed(*cause)));
    }
    let histogram = |family: &mut Family, labels: &[(&'static str, &str)], class: &dyn Fn(u32) -> Tally, sum| {
        let upper = |bound| if bound == u32::MAX { f64::INFINITY } else { f64::from(bound) };
        let classes = DELIVERY_BOUNDS.into_iter().map(|bound| (upper(bound), counts.get(class(bound))));
        family.classes(labels, classes, Duration::from_millis(counts.get(sum)));
    };
    let delivery = page.histogram("time_to_delivery_seconds", "From when a message was first due until SENT.");
    histogram(delivery, &[], &Tally::DeliveredWithin, Tally::DeliveryMillis);
    let delivery = page.histogram("acceptance_to_delivery_seconds", "From acceptance, or a later send_at, until SENT.");
    for priority in Priority::ALL.iter().copied() {
        let class = |bound| Tally::DeliveredWithinAt(priority, bound);
        histogram(delivery, &[("priority", priority.as_str())], &class, Tally::DeliveryMillisAt(priority));
    }
}

fn providers(page: &mut Page, providers: &[ProviderView], now: Timestamp) {
    let labelled = || providers.iter().map(|provider| (("provider", provider.name.as_str()), provider));
    let states = page.gauge("provider_state", "1 for the state that each provider is in.");
    for (label, provider) in labelled() {
        for state in Health::ALL {
            states.sample(&[label, ("state", state.as_str())], (provider.state == *state).into());
        }
    }
    let breakers = page.gauge("provider_breaker_open", "1 while only probes are sent.");
    for (label, provider) in labelled() {
        breakers.sample(&[label], provider.breaker_open_since.is_some().into());
    }
    let accepted = page.gauge("provider_last_accepted_age_seconds", "Time since the provider accepted a message.");
    for (label, provider) in labelled() {
        accepted.age(&[label], provider.last_accepted_at.map(|at| now.since(at)));
    }
    let heard = page.gauge("provider_last_webhook_age_seconds", "Time since the provider's last verified webhook.");
    for (label, provider) in labelled().filter(|(_, provider)| provider.gives_receipts) {
        heard.age(&[label], provider.last_webhook_at.map(|at| now.since(at)));
    }
}

fn callbacks(page: &mut Page, subscribers: &[SubscriberStats], now: Timestamp) {
    let each = |family: &mut Family, count: fn(&SubscriberStats) -> u64| {
        subscribers.iter().for_each(|stats| family.sample(&[("subscriber", &stats.subscriber)], count(stats)));
    };
    each(page.gauge("callback_backlog", "Callbacks that are still being tried."), |stats| stats.backlog.waiting);
    each(page.gauge("callbacks_given_up", "Callbacks that wait to be retried."), |stats| stats.backlog.given_up);
    let ages = page.gauge("callback_oldest_due_age_seconds", "How long the oldest due callback has waited.");
    for stats in subscribers {
        ages.age(&[("subscriber", &stats.subscriber)], waited(stats.backlog.oldest_due_at, now));
    }
}
