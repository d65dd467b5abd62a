//! When each token was last used. A request notes that in memory, and a task writes it about once a minute.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Outbox;
use crate::domain::time::Timestamp;
use crate::store;
use crate::store::StoreError;
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A use after a quiet spell is written at once.
const WRITE_EVERY: Duration = Duration::from_mins(1);

/// By the token's hash. Only tokens that work are noted.
#[derive(Default)]
pub(super) struct KeyUses(Mutex<HashMap<String, KeyUse>>);

#[derive(Default)]
struct KeyUse {
    unwritten: Option<Timestamp>,
    next_write: Timestamp,
}

impl KeyUses {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, KeyUse>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note(&self, hash: &str, now: Timestamp) {
        let mut uses = self.lock();
        match uses.get_mut(hash) {
            Some(known) => known.unwritten = Some(now),
            None => drop(uses.insert(hash.to_owned(), KeyUse { unwritten: Some(now), ..KeyUse::default() })),
        }
    }

    fn take(&self, due_by: Timestamp, now: Timestamp) -> Vec<(String, Timestamp)> {
        let mut uses = self.lock();
        uses.retain(|_, it| it.unwritten.is_some() || now < it.next_write);
        let due = uses.iter_mut().filter(|(_, it)| it.next_write <= due_by);
        let take = |(hash, it): (&String, &mut KeyUse)| {
            it.next_write = now + WRITE_EVERY;
            Some((hash.clone(), it.unwritten.take()?))
        };
        due.filter_map(take).collect()
    }
}

impl Outbox {
    pub(super) async fn keep_writing_key_uses(self, stop: CancellationToken, heartbeat: Heartbeat) {
        let mut failures = FailureLog::with("recording when keys were used");
        while stop.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
            heartbeat.beat();
            failures.note(self.write_key_uses(self.now()).await);
        }
        failures.note(self.write_key_uses(Timestamp::LATEST).await);
    }

    /// What could not be written is tried again at its next turn.
    async fn write_key_uses(&self, due_by: Timestamp) -> Result<(), StoreError> {
        let uses = self.known_keys.uses.take(due_by, self.now());
        if uses.is_empty() {
            return Ok(());
        }
        store::keys::note_uses(&self.store, &uses).await.inspect_err(|_| {
            let mut known = self.known_keys.uses.lock();
            uses.iter().for_each(|(hash, at)| _ = known.entry(hash.clone()).or_default().unwritten.get_or_insert(*at));
        })
    }
}
