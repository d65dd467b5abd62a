//! The schedules on which reconciliation and automatic replay run.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use tokio_util::sync::CancellationToken;

use super::{Reconciler, replays};
use crate::config::Settings;
use crate::domain::ids::Actor;

/// One run may be waiting for a provider while the next rescues leases. More would pile up behind
/// a slow database, and take the connections that sending needs.
const RUNS_AT_ONCE: usize = 2;
/// A run that hangs on a dead connection must give its place back.
const LONGEST_RUN: Duration = Duration::from_mins(10);

/// Starts both schedules. The future reconciles once at the start, and ends them at `stop`.
pub(crate) async fn start(
    reconciler: Reconciler,
    settings: &Settings,
    stop: CancellationToken,
) -> Result<impl Future<Output = ()> + use<>, JobSchedulerError> {
    let mut scheduler = JobScheduler::new().await?;
    scheduler.add(job(&settings.reconcile.schedule.0, &reconciler, &stop, reconcile)?).await?;
    scheduler.add(job(&settings.replay.schedule.0, &reconciler, &stop, replay)?).await?;
    scheduler.start().await?;
    Ok(async move {
        stop.run_until_cancelled(reconcile(reconciler)).await;
        stop.cancelled().await;
        if let Err(error) = scheduler.shutdown().await {
            tracing::warn!(%error, "the scheduler did not stop cleanly");
        }
    })
}

/// A run can be cut off anywhere, since each of its steps is a transaction.
fn job<F: Future<Output = ()> + Send + 'static>(
    schedule: &str,
    reconciler: &Reconciler,
    stop: &CancellationToken,
    work: fn(Reconciler) -> F,
) -> Result<Job, JobSchedulerError> {
    let (reconciler, stop, places) = (reconciler.clone(), stop.clone(), Arc::new(Semaphore::new(RUNS_AT_ONCE)));
    Job::new_async(schedule, move |_, _| {
        let run = stop.clone().run_until_cancelled_owned(work(reconciler.clone()));
        let place = places.clone().try_acquire_owned();
        Box::pin(async move {
            if let Ok(_place) = place
                && tokio::time::timeout(LONGEST_RUN, run).await.is_err()
            {
                tracing::error!("a scheduled run took too long, and was cut off");
            }
        })
    })
}

async fn reconcile(reconciler: Reconciler) {
    if let Err(error) = reconciler.run(Actor::reconciler()).await {
        tracing::error!(%error, "reconciliation failed");
    }
}

async fn replay(reconciler: Reconciler) {
    if let Err(error) = replays::start_automatic(&reconciler.store).await {
        tracing::error!(%error, "the automatic replay failed to start");
    }
}
