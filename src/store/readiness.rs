//! Whether this instance could store a message now, learnt by storing one and taking it back.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::sql::sql;
use super::{Store, StoreError, Unit};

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
}

impl Store {
    /// The probe goes through the same queue, writer and tables as a submission.
    pub(crate) async fn check_ready(&self) -> Result<(), StoreError> {
        let (readiness, asked_at) = (&self.shared.readiness, Instant::now());
        let probe = async {
            let mut latest = readiness.latest.lock().await;
            match &*latest {
                Some((began, result)) if *began >= asked_at => return result.clone(),
                Some((began, _)) => tokio::time::sleep_until(*began + SHORTEST_GAP).await,
                None => {}
            }
            let (began, refused) = (Instant::now(), readiness.refused_bytes.load(Relaxed));
            let result = self.probe((SMALLEST_PROBE + refused).min(LARGEST_PROBE)).await;
            if result.is_ok() {
                readiness.refused_bytes.store(0, Relaxed);
            }
            latest.insert((began, result)).1.clone()
        };
        tokio::time::timeout(TIME_TO_STORE, probe).await.unwrap_or(Err(StoreError::Unresponsive))
    }
}

impl Unit<'_> {
    /// Nobody else ever sees the rows, but the commit has to write their pages.
    pub(super) async fn store_and_remove_probe(&self, bytes: usize) -> Result<(), StoreError> {
        let (id, filler) = (self.shared.clock.new_id(), self.tx.dialect("hex(zeroblob(? / 2))", "CAST(? AS text)"));
        let message = format!(
            "INSERT INTO remito_messages (id, source, channel, created_at, content) VALUES (?, '', '', 0, {filler})"
        );
        let state = "INSERT INTO remito_states (id, state, channel, priority, due_at, due_since, updated_at, progress) \
            VALUES (?, '', '', '', 0, 0, 0, '')";
        for statement in [
            sql!(message, id, bytes),
            sql!(state, id),
            sql!("DELETE FROM remito_states WHERE id = ?", id),
            sql!("DELETE FROM remito_messages WHERE id = ?", id),
            sql!("DELETE FROM remito_tallies WHERE minute < 0"),
        ] {
            self.tx.run(statement).await?;
        }
        Ok(())
    }
}
