//! Moves the test server's clock, and waits for all that comes due on the way.

use std::time::{Duration, SystemTime};

use super::TestService;
use crate::domain::clock_steps::ClockSteps;
use crate::domain::ids::Actor;
use crate::domain::time::Timestamp;
use crate::intake::drain::{Drain, Turn};
use crate::reconcile::{fallbacks, replays};
use crate::store::reconciliations::RunCounts;
use crate::store::{self, Store, StoreError, upcoming};

/// In real time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Token buckets count nanoseconds in 64 bits, which end in 2262.
const FURTHEST_AHEAD: Duration = Duration::from_hours(100 * 365 * 24);
const LOOK_EVERY: Duration = Duration::from_millis(1);

/// Why the clock did not get there.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AdvanceError {
    #[error("would put the clock more than 100 years ahead")]
    TooFar,
    #[error(
        "the clock stopped at {0}, still busy after {LONGEST_WAIT:?}; is a callback going unanswered, or a row of \
         pending_notifications locked?"
    )]
    StillBusy(Timestamp),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl TestService {
    /// Returns once nothing more can happen unless time passes.
    pub(crate) async fn advance(&self, by: Duration) -> Result<(), AdvanceError> {
        if self.clock().now().since(SystemTime::now().into()).saturating_add(by) > FURTHEST_AHEAD {
            return Err(AdvanceError::TooFar);
        }
        let stepped = tokio::time::timeout(LONGEST_WAIT, self.step_over(by)).await;
        store::test_database::note_clock(self.store(), self.clock().now().since(SystemTime::now().into())).await?;
        Ok(stepped.map_err(|_| AdvanceError::StillBusy(self.clock().now()))??)
    }

    fn store(&self) -> &Store {
        &self.service.outbox.store
    }

    async fn step_over(&self, length: Duration) -> Result<(), StoreError> {
        let (store, clock, mut steps) = (self.store(), self.clock(), ClockSteps::over(length));
        let mut reconciled_at = Timestamp::EARLIEST;
        loop {
            let due_at = self.settle().await?;
            let overdue_at = upcoming::overdue_at(store, store.rules(), reconciled_at).await?;
            let replay_at = self.next_automatic_replay().await?;
            let next = [due_at, overdue_at, replay_at].into_iter().flatten().min();
            let Some(step) = steps.next(clock.now(), next) else { break };
            clock.advance(step);
            let now = clock.now();
            let [overdue, replay] = [overdue_at, replay_at].map(|at| at.is_some_and(|at| at <= now));
            if overdue {
                // A call that has just timed out must record its result before its lease is rescued.
                self.settle().await?;
                reconciled_at = now;
                self.reconcile().await?;
            }
            if replay {
                replays::start_automatic(store).await?;
            }
        }
        // This is also when retention runs.
        if self.reconcile().await? != RunCounts::default() {
            self.settle().await?;
        }
        Ok(())
    }

    async fn reconcile(&self) -> Result<RunCounts, StoreError> {
        Ok(self.service.outbox.reconciler.run(Actor::from("test-server")).await?.counts)
    }

    /// The first time on `replay.schedule` that could find something to replay.
    async fn next_automatic_replay(&self) -> Result<Option<Timestamp>, StoreError> {
        let schedule = &self.service.outbox.config.settings.replay.schedule;
        let from = upcoming::replayable_at(self.store(), self.store().rules()).await?;
        let from = from.map(|from| from.max(self.clock().now()).to_system_time());
        Ok(from.and_then(|from| schedule.next_after(from)).map(Timestamp::from))
    }

    /// Waits until the workers have nothing to do, and returns when they next will.
    async fn settle(&self) -> Result<Option<Timestamp>, StoreError> {
        let mut drain = Drain::new(self.store().clone());
        loop {
            match self.look(&mut drain).await? {
                Workload::Busy => tokio::time::sleep(LOOK_EVERY).await,
                Workload::IdleUntil(due_at) => return Ok(due_at),
            }
        }
    }

    /// Follows a message's way, so that one which moves on meanwhile is met further along. It also does at once what
    /// the workers would do at their next poll. Work that is passing from one task to the next can escape one
    /// [`TestService::is_sending`], so that is asked between the reads too.
    async fn look(&self, drain: &mut Drain) -> Result<Workload, StoreError> {
        let (store, subscribers) = (self.store(), &self.service.outbox.subscribers);
        if self.is_sending() {
            return Ok(Workload::Busy);
        }
        if store::pending::range(store, store.pending_seen()).await?.is_some() {
            while drain.turn().await? == Turn::Worked {}
            return Ok(Workload::Busy);
        }
        let replay_at = replays::advance(store).await?.next_at;
        fallbacks::release_due(store).await?;
        let step_at = store::steps::next_due(store).await?;
        store.watch().poll(store).await?;
        if self.is_sending() {
            return Ok(Workload::Busy);
        }
        let (callback_at, now) = (upcoming::callback_at(store).await?, self.clock().now());
        if callback_at.is_some_and(|at| at <= now) || subscribers.are_posting() {
            subscribers.wake();
            return Ok(Workload::Busy);
        }
        let due_at = [replay_at, step_at, callback_at, store.watch().next_claim(now), self.clock().next_wake()];
        let due_at = due_at.into_iter().flatten().min();
        let is_busy = due_at.is_some_and(|at| at <= now) || self.is_sending();
        Ok(if is_busy { Workload::Busy } else { Workload::IdleUntil(due_at) })
    }

    /// A call that the sandbox is holding waits for the clock, and so does not count.
    fn is_sending(&self) -> bool {
        let is_waking = self.clock().next_wake().is_some_and(|at| at <= self.clock().now());
        let held = self.sandbox.calls_held();
        is_waking || self.sends.len() != held || self.service.work_in_hand() > held || self.sandbox.webhooks_due() > 0
    }
}

enum Workload {
    Busy,
    /// `None` if nothing is waiting for any time.
    IdleUntil(Option<Timestamp>),
}
