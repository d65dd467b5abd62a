//! One attempt, from its lease to the record of its result. No transaction is open during a call.
//!
//! Each attempt is a task, whose future is as large as its largest branch. So the rare branches are boxed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::loading::Loaded;
use crate::domain::attempt::{Lease, Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::receipt::LookupAnswer;
use crate::domain::rules::backoff::{doubled, transport_delay};
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;
use crate::providers::{Lookup, Outgoing, Providers};
use crate::store;
use crate::store::{AttemptResult, Inquiry, Leased, Slot, Store, StoreError};
use crate::telemetry::metrics::Metrics;

/// Lets an adapter's own timeout, which knows how far the call got, come first.
const TIMEOUT_SLACK: Duration = Duration::from_millis(250);
const BOOK_AHEAD: Duration = Duration::from_secs(1);
/// The first failure is most often another instance's brief hold on the message.
const RECORD_AGAIN_AFTER: Duration = Duration::from_millis(8);
const LONGEST_GAP_TO_RECORD: Duration = Duration::from_secs(2);
/// A result is worth recording long after its lease: its correlation ID can prevent a duplicate.
const RECORD_FOR: Duration = Duration::from_hours(1);

/// The dispatcher's steps, apart from the loop that times them.
#[derive(Clone)]
pub(crate) struct Sender {
    pub(super) store: Store,
    pub(super) providers: Providers,
    pub(super) stop: CancellationToken,
    /// Attempts that are waiting to repeat their call.
    pub(crate) resting: TaskTracker,
    /// Results whose commit has failed, and is being tried again.
    pub(super) unrecorded: TaskTracker,
    metrics: Arc<Metrics>,
}

impl Sender {
    pub(crate) fn new(store: Store, providers: Providers, stop: CancellationToken) -> Self {
        Self {
            store,
            providers,
            stop,
            resting: TaskTracker::new(),
            unrecorded: TaskTracker::new(),
            metrics: Arc::default(),
        }
    }

    pub(crate) fn counting_in(self, metrics: Arc<Metrics>) -> Self {
        Self { metrics, ..self }
    }

    pub(super) async fn send(&self, loaded: Loaded) {
        if let Some((result, slot)) = self.attempt(loaded).await {
            self.record(result.into(), slot).await;
        }
    }

    /// Calls the provider, repeating a failed call a few times. It ends before the lease does.
    /// `None` if there was nothing to send, and so nothing is left to record.
    pub(crate) async fn attempt(&self, Loaded { leased, content, screening }: Loaded) -> Option<(AttemptResult, Slot)> {
        let outgoing = self.outgoing(&leased, content, screening).await;
        let Leased { mut lease, message, slot, .. } = leased;
        let reply = match outgoing {
            Ok(outgoing) => match self.with_unsubscribe_link(outgoing?, &message).await {
                Ok(outgoing) => self.call_and_repeat(&mut lease, &outgoing, &message).await,
                Err((code, cause)) => not_called(code, cause),
            },
            Err(_) => not_called("database away", Cause::Interrupted),
        };
        Some((AttemptResult { id: message.id, lease, reply }, slot))
    }

    async fn call_and_repeat(&self, lease: &mut Lease, outgoing: &Outgoing, message: &Message) -> Reply {
        let mut reply = self.call(lease, outgoing).await;
        for repeats in 0..self.store.rules().retry.transport_retries {
            let worth_repeating = reply.outcome == Outcome::Failed(Scope::Provider) && !lease.probe;
            if !worth_repeating || Box::pin(self.wait_to_repeat(lease, message, repeats)).await.is_none() {
                break;
            }
            reply = self.call(lease, outgoing).await;
        }
        if let Some(counts) = self.metrics.provider(&lease.provider) {
            counts.count_attempt(reply.outcome.kind());
        }
        reply
    }

    pub(super) fn timeout(&self, provider: &ProviderName) -> Duration {
        self.store.rules().providers.get(provider).map_or(Duration::ZERO, |provider| provider.timeout)
    }

    async fn call(&self, lease: &mut Lease, outgoing: &Outgoing) -> Reply {
        let clock = self.store.clock();
        let now = clock.now();
        // Any amount of time may have passed since the claim.
        if outgoing.expires_at.is_some_and(|at| at <= now) {
            return not_called("expired before the call", Cause::Expired);
        }
        let Some(provider) = self.providers.get(&lease.provider).filter(|_| now < lease.until) else {
            return not_called("lease lapsed before the call", Cause::Interrupted);
        };
        let longest = self.store.rules().abilities(&lease.provider).and_then(|abilities| abilities.longest_call);
        let deadline = now + longest.unwrap_or(self.timeout(&lease.provider)) + TIMEOUT_SLACK;
        let started = Instant::now();
        let reply = match longest {
            None => clock.before(deadline.min(lease.until), provider.send(outgoing)).await,
            Some(_) => tokio::select! {
                // An answer that is already here is worth having, even with the lease lost.
                biased;
                reply = clock.before(deadline, provider.send(outgoing)) => reply,
                () = Box::pin(self.keep_lease(outgoing.id, lease)) => None,
            },
        };
        if let Some(counts) = self.metrics.provider(&lease.provider) {
            counts.count_call(started.elapsed());
        }
        reply.unwrap_or_else(|| Reply::new(Outcome::Unknown).with_code("timeout").because(Cause::Timeout))
    }

    /// Extends a lease whenever half of it is left, and ends once it has lapsed or been lost.
    async fn keep_lease(&self, id: MessageId, lease: &mut Lease) {
        let (clock, length) = (self.store.clock(), self.store.rules().lease);
        let mut next_try = lease.until - length / 2;
        while next_try < lease.until {
            clock.sleep_until(next_try).await;
            let attempt = lease.attempt;
            let extending = async { store::leases::extend(self.store.begin().await?, id, attempt).await };
            match clock.before(lease.until, extending).await {
                Some(Ok(Some(until))) => (lease.until, next_try) = (until, until - length / 2),
                Some(Err(_)) => next_try = clock.now() + length / 16,
                Some(Ok(None)) | None => return,
            }
        }
        clock.sleep_until(lease.until).await;
    }

    /// Takes its tokens and waits for their time. `None` if the call should not be repeated.
    async fn wait_to_repeat(&self, lease: &Lease, message: &Message, repeats: u32) -> Option<()> {
        let clock = self.store.clock();
        let earliest = clock.now() + transport_delay(repeats);
        let latest = (lease.until - self.timeout(&lease.provider)).min(message.expires_at.unwrap_or(Timestamp::LATEST));
        // Tokens that are booked far ahead leave a debt, which a critical message would have to wait out.
        let book_by = if message.priority == Priority::Critical { latest } else { latest.min(earliest + BOOK_AHEAD) };
        let cost = self.store.rules().cost(&lease.provider, message.progress.extra_parts);
        let at =
            store::transport_retries::book(&self.store, self.store.watch(), &lease.provider, (earliest, book_by), cost)
                .await
                .ok()??;
        self.stop.run_until_cancelled(self.resting.track_future(clock.sleep_until(at))).await?;
        // Its recipient may have been erased meanwhile, or a receipt may have closed it.
        let message = store::transport_retries::message(&self.store, message.id).await.ok()??;
        (clock.now() <= latest && !message.is_erased() && !message.state.is_closed()).then_some(())
    }

    /// Commits a result, through any outage of the database. `slot` is given back as soon as the
    /// result is ahead of the next claim, so that both can share a commit.
    async fn record(&self, result: Arc<AttemptResult>, slot: Slot) {
        let mut queued = self.store.record(result.clone()).await;
        drop(slot);
        let (mut failures, mut counted) = (0, None);
        while let Err(error) = queued.committed().await {
            counted.get_or_insert_with(|| self.unrecorded.token());
            if self.store.clock().now() > result.lease.until + RECORD_FOR {
                return tracing::error!(message_id = %result.id, %error, "an attempt's result was not recorded");
            }
            tokio::time::sleep(doubled(RECORD_AGAIN_AFTER, failures, LONGEST_GAP_TO_RECORD)).await;
            failures += 1;
            queued = self.store.record(result.clone()).await;
        }
        log(&result);
    }

    /// Asks whether an attempt with an unknown outcome arrived, and records the answer.
    pub(crate) async fn inquire(&self, inquiry: &Inquiry) -> Result<(), StoreError> {
        let Inquiry { id, provider, attempt, recipient, .. } = inquiry;
        let (rules, clock) = (self.store.rules(), self.store.clock());
        let able = rules.providers.get(provider).filter(|rules| rules.abilities.looks_up_our_id);
        let answer = match self.providers.get(provider).zip(able) {
            Some((adapter, rules)) => {
                let question = Lookup { message_id: *id, correlation_id: None, recipient: *recipient };
                question.ask(&**adapter, clock, rules.timeout).await
            }
            None => LookupAnswer::CannotSay,
        };
        let mut unit = self.store.begin().await?;
        store::receipts::apply_answers(
            &mut unit,
            vec![(*id, Input::Answer { provider: provider.clone(), attempt: *attempt, answer })],
        )
        .await?;
        unit.commit().await
    }
}

fn not_called(code: &str, cause: Cause) -> Reply {
    Reply::new(Outcome::Failed(Scope::Message)).with_code(code).because(cause)
}

/// The provider's own words may quote the message, so only its status and code are logged.
fn log(AttemptResult { id, lease, reply }: &AttemptResult) {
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
