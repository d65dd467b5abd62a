//! One subscriber's loop: lease a batch, post it, and record the results with the next lease.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::endpoint::{self, Endpoint, TIMEOUT};
use super::schedule::wait_after;
use crate::domain::rules::backoff::Jitter;
use crate::store;
use crate::store::callbacks::{CallbackLease, Settled};
use crate::store::{Store, StoreError};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;
use crate::telemetry::log_limit::LogLimit;
use crate::telemetry::metrics::Metrics;

const CALLS_AT_ONCE: usize = 64;
const MOST_IN_HAND: usize = 1000;
/// After a crash, another instance takes over when this has run out.
const LEASE: Duration = Duration::from_secs(30);
/// The end of a lease is kept for recording the result.
const TIME_TO_RECORD: Duration = Duration::from_secs(5);
/// The pace while there is nothing to post, or nothing is acknowledged. It is also what keeps a
/// subscriber that is down from filling the database's time with failures.
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Lets results gather, so that a busy poster makes few transactions.
const SHORTEST_ROUND: Duration = Duration::from_millis(25);

/// What the loop and its calls share.
struct PosterContext {
    endpoint: Arc<Endpoint>,
    store: Store,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
    slots: Semaphore,
    failure_log: LogLimit,
}

pub(super) struct Poster {
    context: Arc<PosterContext>,
    calls: JoinSet<Settled>,
    /// Results that have yet to be committed.
    unrecorded: Vec<Settled>,
    /// Held from before a lease until every result is committed.
    posting: Option<TaskTrackerToken>,
}

impl Poster {
    pub(super) fn new(endpoint: Arc<Endpoint>, store: Store, metrics: Arc<Metrics>, stop: CancellationToken) -> Self {
        let (slots, failure_log) = (Semaphore::new(CALLS_AT_ONCE), LogLimit::default());
        let context = Arc::new(PosterContext { endpoint, store, metrics, stop, slots, failure_log });
        Self { context, calls: JoinSet::new(), unrecorded: Vec::new(), posting: None }
    }

    pub(super) async fn run(mut self, heartbeat: Heartbeat) {
        let (stop, mut failures) = (self.context.stop.clone(), FailureLog::with("posting callbacks"));
        let mut acknowledged_at = None;
        while !stop.is_cancelled() {
            heartbeat.beat();
            self.unrecorded.extend(std::iter::from_fn(|| self.calls.try_join_next()).flatten());
            let started = Instant::now();
            let acknowledged = self.unrecorded.iter().filter(|done| matches!(done, Settled::Acknowledged(_))).count();
            acknowledged_at = if acknowledged > 0 { Some(started) } else { acknowledged_at };
            // It holds only as much as the subscriber has just shown that it can take.
            let room = (CALLS_AT_ONCE + 2 * acknowledged).min(MOST_IN_HAND).saturating_sub(self.calls.len());
            let recorded = failures.note(self.round(room).await).is_some();
            let flowing = recorded && acknowledged_at.is_some_and(|at| started - at < POLL_EVERY);
            // Resting as long as it worked leaves SQLite's one writer to the messages most of the time.
            let rest = if flowing { started.elapsed().clamp(SHORTEST_ROUND, POLL_EVERY) } else { POLL_EVERY };
            self.posting.take_if(|_| self.calls.is_empty() && self.unrecorded.is_empty());
            stop.run_until_cancelled(tokio::time::timeout(rest, self.context.endpoint.wake.notified())).await;
        }
        while let Some(call) = self.calls.join_next().await {
            self.unrecorded.extend(call);
        }
        failures.note(self.round(0).await);
    }

    /// Records the results so far, and starts up to `room` calls. With neither, it only reads.
    async fn round(&mut self, room: usize) -> Result<(), StoreError> {
        let PosterContext { store, endpoint, .. } = &*self.context;
        if self.unrecorded.is_empty() && (room == 0 || !store::callbacks::any_due(store, &endpoint.name).await?) {
            return Ok(());
        }
        self.posting.get_or_insert_with(|| endpoint.posting.token());
        let unit = store.begin().await?;
        store::callbacks::settle(&unit, &self.unrecorded).await?;
        let leased = store::callbacks::lease(&unit, &endpoint.name, room, unit.now() + LEASE).await?;
        unit.commit().await?;
        self.unrecorded.clear();
        for (lease, body) in store::callbacks::describe(store, leased, endpoint::body).await? {
            match body {
                Some(body) => drop(self.calls.spawn(self.context.clone().deliver(lease, body))),
                None => self.unrecorded.push(Settled::MessageGone(lease.id)),
            }
        }
        Ok(())
    }
}

impl PosterContext {
    async fn deliver(self: Arc<Self>, lease: CallbackLease, body: Vec<u8>) -> Settled {
        let (clock, subscriber) = (self.store.clock(), &self.endpoint.name);
        let _slot = self.slots.acquire().await;
        if self.stop.is_cancelled() || clock.now() + TIMEOUT + TIME_TO_RECORD > lease.leased_until {
            return Settled::Untried(lease);
        }
        let posted = self.endpoint.post(lease.id, body, clock).await;
        if let Some(counts) = self.metrics.subscriber(subscriber) {
            if posted.is_ok() { &counts.acknowledged } else { &counts.failed }.add(1);
        }
        let Err(error) = posted else { return Settled::Acknowledged(lease.id) };
        let (message_id, tries) = (lease.message_id, lease.tries + 1);
        let retry_at = wait_after(tries, Jitter(clock.chance().f64())).map(|wait| clock.now() + wait);
        if retry_at.is_none() {
            tracing::error!(%message_id, subscriber, tries, %error, "callback given up");
        } else if let Some(left_out) = self.failure_log.allow() {
            tracing::warn!(%message_id, subscriber, tries, %error, left_out, "callback failed");
        }
        Settled::Failed { lease, error: error.to_string(), retry_at }
    }
}
