//! A second look at events that matched nothing a moment ago.
//!
//! One instance can keep an event while another commits its correlation ID, and neither sees the other. The
//! reconciler would match them too, but only at its next run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::store::{Store, StoreError, receipts};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Any more are left to the reconciler.
const MOST: usize = 500;

#[derive(Clone, Default)]
pub(crate) struct EarlyEvents(Arc<Mutex<Vec<Uuid>>>);

impl EarlyEvents {
    fn lock(&self) -> MutexGuard<'_, Vec<Uuid>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note(&self, unmatched: Vec<Uuid>) {
        if !unmatched.is_empty() {
            let mut noted = self.lock();
            noted.extend(unmatched);
            noted.truncate(MOST);
        }
    }

    pub(crate) async fn run(self, store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
        let mut failures = FailureLog::with("matching early events");
        loop {
            heartbeat.beat();
            let noted = std::mem::take(&mut *self.lock());
            if stop.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_none() {
                return;
            }
            if !noted.is_empty() {
                failures.note(look_again(&store, &noted).await);
            }
        }
    }
}

async fn look_again(store: &Store, events: &[Uuid]) -> Result<(), StoreError> {
    let mut unit = store.begin().await?;
    receipts::apply_unmatched(&mut unit, events).await?;
    unit.commit().await
}
