//! Whether this instance could store a message now, learnt by storing one and taking it back.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::db::StoreError;
use super::db::sql::sql;
use super::db::transaction::Tx;

const TIME_TO_STORE: Duration = Duration::from_secs(5);
/// Anyone may ask, so probes keep this far apart, and those who ask meanwhile share one.
const SHORTEST_GAP: Duration = Duration::from_millis(100);
/// More than a small message adds to SQLite's log, so that a full disk fails the probe no later.
const SMALLEST_PROBE: usize = 64 * 1024;
const LARGEST_PROBE: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Readiness {
    /// When the latest probe began, and how it ended.
    latest: Mutex<Option<(Instant, Result<(), StoreError>)>>,
    /// The bytes of the latest submission, if it could not be stored.
    refused_bytes: AtomicUsize,
}

impl Readiness {
    pub(super) fn note_submission(&self, bytes: usize, stored: bool) {
        self.refused_bytes.store(if stored { 0 } else { bytes }, Relaxed);
    }

    /// `store` stores a probe of so many bytes.
    pub(super) async fn check<F>(&self, store: impl FnOnce(usize) -> F) -> Result<(), StoreError>
    where
        F: Future<Output = Result<(), StoreError>>,
    {
        let asked_at = Instant::now();
        let probe = async {
            let mut latest = self.latest.lock().await;
            match &*latest {
                Some((began, result)) if *began >= asked_at => return result.clone(),
                Some((began, _)) => tokio::time::sleep_until(*began + SHORTEST_GAP).await,
                None => {}
            }
            let (began, refused) = (Instant::now(), self.refused_bytes.load(Relaxed));
            let result = store((SMALLEST_PROBE + refused).min(LARGEST_PROBE)).await;
            if result.is_ok() {
                self.refused_bytes.store(0, Relaxed);
            }
            latest.insert((began, result)).1.clone()
        };
        tokio::time::timeout(TIME_TO_STORE, probe).await.unwrap_or(Err(StoreError::Unresponsive))
    }
}

/// Nobody else ever sees the rows, but the commit has to write their pages.
pub(super) async fn store_and_remove_probe(tx: &Tx, bytes: usize) -> Result<(), StoreError> {
    let (id, filler) = (tx.new_id(), tx.dialect("zeroblob(?)", "int8send(?)"));
    let content = format!("INSERT INTO remito_contents (message_id, part, format, data) VALUES (?, '', 0, {filler})");
    let open = "INSERT INTO remito_open (id, state, waits_for, channel, priority, source, due_at, due_since, updated_at, \
        version, format, queue, list_key, progress) VALUES (?, '', '', '', '', '', 0, 0, 0, 0, 0, '', '', '')";
    for statement in [
        sql!("INSERT INTO remito_messages (id, source, channel, created_at) VALUES (?, '', '', 0)", id),
        sql!(content, id, bytes),
        sql!(open, id),
        sql!("DELETE FROM remito_open WHERE id = ?", id),
        sql!("DELETE FROM remito_contents WHERE message_id = ?", id),
        sql!("DELETE FROM remito_messages WHERE id = ?", id),
        sql!("DELETE FROM remito_tallies WHERE minute < 0"),
    ] {
        tx.run(statement).await?;
    }
    Ok(())
}
