//! The pass that removes old content, old messages and old replies. It never touches an open message or a suppression.

use std::time::Duration;

use tokio::time::Instant;

use crate::domain::ids::Source;
use crate::domain::rules::KeptFor;
use crate::domain::time::Timestamp;
use crate::store;
use crate::store::reconciliations::RunCounts;
use crate::store::retention::{Aging, Sweep, Swept};
use crate::store::{Store, StoreError};

const BATCH: usize = 200;
const SOURCES_AT_ONCE: usize = 1000;
/// Each sweep stops after this long, once every source has had a turn. The next run takes up what is left.
const TIME_PER_SWEEP: Duration = Duration::from_secs(8);

/// A source with rows to remove, and the times that those lie between.
type Due = (Source, (Timestamp, Timestamp));

pub(super) async fn remove_old(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    for swept in [Swept::Yes, Swept::ButForWords, Swept::No] {
        counts.purged += sweep_all(store, Sweep::Messages(swept), |kept| kept.messages).await?;
    }
    counts.swept += sweep_all(store, Sweep::Content(Swept::No), |kept| kept.content).await?;
    // Their content has gone already, whatever the setting says now.
    sweep_all(store, Sweep::Content(Swept::ButForWords), |_| Duration::ZERO).await?;
    sweep_replies(store, Aging::Replies, |kept| kept.messages).await?;
    sweep_replies(store, Aging::ReplyContent, |kept| kept.content).await
}

async fn due(store: &Store, rows: Aging, kept_for: fn(KeptFor) -> Duration) -> Result<Vec<Due>, StoreError> {
    let (now, mut due, mut next) = (store.clock().now(), Vec::new(), Some(Source::from("")));
    while let Some(first) = next {
        let mut page = store::retention::oldest_by_source(store, rows, &first, SOURCES_AT_ONCE + 1).await?;
        next = page.drain(page.len().min(SOURCES_AT_ONCE)..).next().map(|(source, _)| source);
        for (source, oldest) in page {
            let until = now - kept_for(store.rules().retention.of(&source));
            due.extend((oldest <= until).then_some((source, (oldest, until))));
        }
    }
    Ok(due)
}

/// The sources take turns, so that one's backlog does not keep another's content past its time.
async fn sweep_all(store: &Store, sweep: Sweep, kept_for: fn(KeptFor) -> Duration) -> Result<usize, StoreError> {
    let (Sweep::Content(swept) | Sweep::Messages(swept)) = sweep;
    let (started, mut left, mut count) = (Instant::now(), due(store, Aging::Messages(swept), kept_for).await?, 0);
    loop {
        for (source, (from, until)) in std::mem::take(&mut left) {
            let mut unit = store.begin().await?;
            let began = Instant::now();
            let (swept, next) = store::retention::sweep(&mut unit, sweep, &source, (from, until), BATCH).await?;
            unit.commit().await?;
            count += swept;
            if let Some(next) = next {
                left.push((source, (next, until)));
                // Resting as long as it worked leaves the database to the senders, and to the application.
                tokio::time::sleep(began.elapsed()).await;
            }
        }
        if left.is_empty() || started.elapsed() >= TIME_PER_SWEEP {
            return Ok(count);
        }
    }
}

async fn sweep_replies(store: &Store, rows: Aging, kept_for: fn(KeptFor) -> Duration) -> Result<(), StoreError> {
    let started = Instant::now();
    for (source, (_, until)) in due(store, rows, kept_for).await? {
        loop {
            let unit = store.begin().await?;
            let count = match rows {
                Aging::ReplyContent => store::replies::forget_content(&unit, &source, until, BATCH).await?,
                _ => store::replies::forget(&unit, &source, until, BATCH).await?,
            };
            unit.commit().await?;
            if count < BATCH || started.elapsed() >= TIME_PER_SWEEP {
                break;
            }
        }
    }
    Ok(())
}
