//! Releases the fallback steps whose `after` has passed. One that follows a failure is released with that failure.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::store::{self, Store, StoreError};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

const POLL_EVERY: Duration = Duration::from_millis(500);
const AT_ONCE: usize = 200;
/// Of one pass, so that it ends however many come due meanwhile.
const MOST_COMMITS: usize = 50;

/// True if more may be due.
pub(crate) async fn release_due(store: &Store) -> Result<bool, StoreError> {
    let mut held_by_others = 0;
    for _ in 0..MOST_COMMITS {
        let due = store::steps::due(store, held_by_others, AT_ONCE).await?;
        if !due.is_empty() {
            let mut unit = store.begin().await?;
            held_by_others += unit.release_due(&due).await?;
            unit.commit().await?;
        }
        if due.len() < AT_ONCE {
            return Ok(false);
        }
    }
    Ok(held_by_others < AT_ONCE)
}

pub(crate) async fn run(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let mut failures = FailureLog::with("releasing fallback steps");
    while !stop.is_cancelled() {
        heartbeat.beat();
        if failures.note(release_due(&store).await) != Some(true) {
            stop.run_until_cancelled(tokio::time::sleep(POLL_EVERY)).await;
        }
    }
}
