//! One attempt, from its lease to the record of its result. No transaction is open during a call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::domain::attempt::{Lease, Outcome, Reply, Scope};
use crate::domain::backoff::transport_delay;
use crate::domain::lifecycle::Input;
use crate::domain::receipt::Finding;
use crate::domain::time::Timestamp;
use crate::metrics::Metrics;
use crate::providers::{Lookup, Outgoing, Providers};
use crate::store::{Inquiry, Leased, Report, Store, StoreError};

/// Lets an adapter's own timeout, which knows how far the call got, come first.
const TIMEOUT_SLACK: Duration = Duration::from_millis(250);
const RECORD_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// A result is worth recording long after its lease: its correlation ID can prevent a duplicate.
const RECORD_FOR: Duration = Duration::from_hours(1);

/// The dispatcher's steps, apart from the loop that times them.
#[derive(Clone)]
pub(crate) struct Sender {
    pub(super) store: Store,
    providers: Providers,
    pub(super) stop: CancellationToken,
    /// Attempts that are waiting to repeat their call.
    pub(crate) resting: TaskTracker,
    metrics: Arc<Metrics>,
}

impl Sender {
    pub(crate) fn new(store: Store, providers: Providers, stop: CancellationToken) -> Self {
        Self { store, providers, stop, resting: TaskTracker::new(), metrics: Arc::default() }
    }

    pub(crate) fn counting_in(self, metrics: Arc<Metrics>) -> Self {
        Self { metrics, ..self }
    }

    /// Calls the provider, repeating a failed call a few times. It ends before the lease does.
    pub(crate) async fn attempt(&self, Leased { lease, message, to, content }: Leased) -> Report {
        let outgoing = Outgoing {
            id: message.id,
            idempotency_key: message.idempotency_key(),
            channel: message.channel,
            to,
            content,
            expires_at: message.expires_at,
        };
        let mut reply = self.call(&lease, &outgoing).await;
        for repeats in 0..self.store.rules().retry.transport_retries {
            let worth_repeating = reply.outcome == Outcome::Failed(Scope::Provider) && !lease.probe;
            if !worth_repeating || self.wait_to_repeat(&lease, &outgoing, repeats).await.is_none() {
                break;
            }
            reply = self.call(&lease, &outgoing).await;
        }
        if let Some(counts) = self.metrics.provider(&lease.provider) {
            counts.count_attempt(reply.outcome.kind());
        }
        Report { id: message.id, lease, reply }
    }

    fn timeout(&self, lease: &Lease) -> Duration {
        self.store.rules().providers.get(&lease.provider).map_or(Duration::ZERO, |provider| provider.timeout)
    }

    async fn call(&self, lease: &Lease, outgoing: &Outgoing) -> Reply {
        let clock = self.store.clock();
        let now = clock.now();
        let Some(provider) = self.providers.get(&lease.provider).filter(|_| now < lease.until) else {
            return Reply::new(Outcome::Failed(Scope::Message)).with_code("lease lapsed before the call");
        };
        let deadline = lease.until.min(now + self.timeout(lease) + TIMEOUT_SLACK);
        let started = Instant::now();
        let reply = clock.before(deadline, provider.send(outgoing)).await;
        if let Some(counts) = self.metrics.provider(&lease.provider) {
            counts.count_call(started.elapsed());
        }
        reply.unwrap_or_else(|| Reply::new(Outcome::Unknown).with_code("timeout").with_detail("no answer came in time"))
    }

    /// Takes a token and waits for its time. `None` if the call should not be repeated.
    async fn wait_to_repeat(&self, lease: &Lease, outgoing: &Outgoing, repeats: u32) -> Option<()> {
        let clock = self.store.clock();
        let earliest = clock.now() + transport_delay(repeats);
        let latest = (lease.until - self.timeout(lease)).min(outgoing.expires_at.unwrap_or(Timestamp::LATEST));
        let at = self.store.book_repeat(&lease.provider, earliest, latest).await.ok()??;
        self.stop.run_until_cancelled(self.resting.track_future(clock.sleep_until(at))).await?;
        (clock.now() <= latest).then_some(())
    }

    /// Commits a result, through any outage of the database. `slot` is given back as soon as the
    /// result is ahead of the next claim, so that both can share a commit.
    pub(super) async fn record(&self, report: Report, slot: impl Send) {
        let mut queued = self.store.report(report.clone()).await;
        drop(slot);
        while let Err(error) = queued.committed().await {
            if self.store.clock().now() > report.lease.until + RECORD_FOR {
                return tracing::error!(message_id = %report.id, %error, "an attempt's result was not recorded");
            }
            tokio::time::sleep(RECORD_AGAIN_AFTER).await;
            queued = self.store.report(report.clone()).await;
        }
        log(&report);
    }

    /// Asks whether an attempt with an unknown outcome arrived, and records the answer.
    pub(crate) async fn inquire(&self, inquiry: &Inquiry) -> Result<(), StoreError> {
        let Inquiry { id, provider, attempt, recipient } = inquiry;
        let (rules, clock) = (self.store.rules(), self.store.clock());
        let able = rules.providers.get(provider).filter(|rules| rules.abilities.looks_up_our_id);
        let finding = match self.providers.get(provider).zip(able) {
            Some((adapter, rules)) => {
                let question = Lookup { message_id: *id, correlation_id: None, recipient: *recipient };
                question.put_to(&**adapter, clock, rules.timeout).await
            }
            None => Finding::CannotSay,
        };
        let mut unit = self.store.begin().await?;
        unit.answer(vec![(*id, Input::Answer { provider: provider.clone(), attempt: *attempt, finding })]).await?;
        unit.commit().await
    }
}

/// The provider's own words may quote the message, so only its status and code are logged.
fn log(Report { id, lease, reply }: &Report) {
    let (provider, attempt, outcome) = (&lease.provider, lease.attempt, reply.outcome.kind());
    match &reply.outcome {
        Outcome::Accepted(correlation_id) => {
            tracing::info!(message_id = %id, correlation_id = correlation_id.as_str(), %provider, attempt, "accepted");
        }
        Outcome::Blocked => tracing::error!(
            message_id = %id, %provider, attempt, %outcome, error = reply.label(),
            "the provider is blocked: check its key, quota and configuration"
        ),
        _ => tracing::warn!(message_id = %id, %provider, attempt, %outcome, error = reply.label(), "not accepted"),
    }
}
