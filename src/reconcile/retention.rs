//! The pass that removes old content and old messages. It never touches an open message or a suppression.

use std::time::Duration;

use tokio::time::Instant;

use crate::domain::time::Timestamp;
use crate::store;
use crate::store::reconciliations::RunCounts;
use crate::store::retention::{Sweep, Swept};
use crate::store::{Store, StoreError};

const BATCH: usize = 200;
/// Each sweep stops after this long. The next run takes up what is left.
const TIME_PER_SWEEP: Duration = Duration::from_secs(8);

pub(super) async fn remove_old(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    let retention = store.rules().retention;
    for swept in [Swept::Yes, Swept::ButForWords, Swept::No] {
        counts.purged += sweep_all(store, Sweep::Messages(swept), retention.messages).await?;
    }
    counts.swept += sweep_all(store, Sweep::Content(Swept::No), retention.content).await?;
    // Their content has gone already, whatever the setting says now.
    sweep_all(store, Sweep::Content(Swept::ButForWords), Duration::ZERO).await?;
    Ok(())
}

async fn sweep_all(store: &Store, sweep: Sweep, kept_for: Duration) -> Result<usize, StoreError> {
    let (started, until) = (Instant::now(), store.clock().now() - kept_for);
    let (mut from, mut count) = (Timestamp::EARLIEST, 0);
    loop {
        let mut unit = store.begin().await?;
        let began = Instant::now();
        let (swept, next) = store::retention::sweep(&mut unit, sweep, (from, until), BATCH).await?;
        unit.commit().await?;
        count += swept;
        match next {
            Some(next) if started.elapsed() < TIME_PER_SWEEP => from = next,
            _ => return Ok(count),
        }
        // Resting as long as it worked leaves the database to the senders, and to the application.
        tokio::time::sleep(began.elapsed()).await;
    }
}
