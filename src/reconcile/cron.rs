//! The schedules on which reconciliation and automatic replay run. They keep to the real time.

use std::time::{Duration, SystemTime};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Reconciler, replays};
use crate::config::Schedule;
use crate::domain::ids::Actor;
use crate::supervisor::Heartbeat;

/// One run may be waiting for a provider while the next rescues leases. More would pile up behind
/// a slow database, and take the connections that sending needs.
const RUNS_AT_ONCE: usize = 2;
/// A run can be cut off anywhere, since each of its steps is a transaction.
const LONGEST_RUN: Duration = Duration::from_mins(10);
/// The system's time may be set while a long wait lasts.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Work that runs on a schedule.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScheduledJob {
    /// It also runs once at the start.
    Reconcile,
    Replay,
}

impl ScheduledJob {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Reconcile => "reconciler",
            Self::Replay => "automatic_replay",
        }
    }

    async fn run(self, reconciler: Reconciler) {
        let done = match self {
            Self::Reconcile => reconciler.run(Actor::reconciler()).await.map(drop),
            Self::Replay => replays::start_automatic(&reconciler.store).await,
        };
        if let Err(error) = done {
            tracing::error!(%error, job = self.name(), "a scheduled run failed");
        }
    }
}

/// Runs a job whenever its schedule says, until told to stop.
pub(crate) async fn run(
    job: ScheduledJob,
    schedule: Schedule,
    reconciler: Reconciler,
    stop: CancellationToken,
    heartbeat: Heartbeat,
) {
    let mut runs = JoinSet::new();
    let mut next =
        if job == ScheduledJob::Reconcile { Some(SystemTime::now()) } else { schedule.next_after(SystemTime::now()) };
    while !stop.is_cancelled() {
        heartbeat.beat();
        while let Some(ended) = runs.try_join_next() {
            if !matches!(ended, Ok(Ok(()))) {
                reconciler.store.supervisor().count_restart(job.name(), "a run panicked or took too long");
            }
        }
        let now = SystemTime::now();
        if next.is_some_and(|next| next <= now) {
            if runs.len() < RUNS_AT_ONCE {
                runs.spawn(tokio::time::timeout(LONGEST_RUN, job.run(reconciler.clone())));
            }
            next = schedule.next_after(now);
        }
        let wait = next.map_or(LONGEST_SLEEP, |next| next.duration_since(now).unwrap_or_default());
        stop.run_until_cancelled(tokio::time::sleep(wait.min(LONGEST_SLEEP))).await;
    }
    runs.shutdown().await;
}
