//! Encrypting what is stored already, and giving up keys.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::message::submission::FieldError;
use crate::store::audit::Action;
use crate::store::encrypting::{self, PageResult, Pass};
use crate::store::encryption_keys::{self, Status};
use crate::store::{self, StoreError};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Long enough for every running instance to have looked.
const TIME_TO_OBJECT: Duration = Duration::from_millis(2500);
/// A page can meet retention in a deadlock.
const TRIES: u32 = 3;

/// What a run of `remito encrypt` came to.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Encrypted {
    /// The ID of the first key.
    pub(crate) key: String,
    /// Values that were in the clear or under another key.
    pub(crate) changed: u64,
    /// The other keys in the settings that nothing needs any more.
    pub(crate) removable: Vec<String>,
    /// Those that some process still has as its first.
    pub(crate) in_use: Vec<String>,
    /// By their key, the values that could not be decrypted and are left as they were.
    pub(crate) unreadable: BTreeMap<String, u64>,
    /// Whether a long read kept SQLite's write-ahead log, which holds the old values, from being emptied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) log_not_emptied: bool,
}

impl Outbox {
    /// Works in short transactions. If it is cut off, running it again passes over what is done. `progress` is told
    /// the table in hand, and how many values have been changed.
    pub(crate) async fn encrypt(
        &self,
        caller: &Caller,
        mut progress: impl FnMut(&str, u64),
    ) -> Result<Encrypted, OutboxError> {
        require(caller, Right::Operate)?;
        let keyring = self.store.keyring();
        let first = keyring.first().ok_or_else(|| FieldError::new("encryption.keys", "is required to encrypt"))?;
        let older: BTreeSet<_> = keyring.ids().filter(|id| *id != first).collect();
        self.begin_to_retire(&older).await?;
        let mut done = Encrypted { key: first.to_owned(), ..Encrypted::default() };
        for pass in Pass::all() {
            let mut next = Some(Uuid::nil());
            while let Some(after) = next {
                let page = self.encrypt_page(pass, after).await?;
                (next, done.changed) = (page.next, done.changed + page.changed);
                page.unreadable.into_iter().for_each(|key| *done.unreadable.entry(key).or_default() += 1);
                progress(pass.table(), done.changed);
            }
        }
        let unit = self.store.begin().await?;
        for id in older.into_iter().filter(|id| !done.unreadable.contains_key(*id)) {
            let retired = encryption_keys::retire(&unit, id).await?;
            if retired { &mut done.removable } else { &mut done.in_use }.push(id.to_owned());
        }
        let summary = format!("{} values, key {first}", done.changed);
        store::audit::add(&unit, caller, Action::ContentEncrypted, &summary, None).await?;
        unit.commit().await?;
        done.log_not_emptied = !store::erasure::discard_old_pages(&self.store).await?;
        Ok(done)
    }

    /// An instance that still encrypts with one of these keys puts it back in use. Any other has stopped by the time
    /// that this returns, so nothing comes under them behind the passes.
    async fn begin_to_retire(&self, keys: &BTreeSet<&str>) -> Result<(), StoreError> {
        let (unit, mut any_listed) = (self.store.begin().await?, false);
        for id in keys {
            any_listed |= encryption_keys::set_status(&unit, id, Status::Retiring).await?;
        }
        unit.commit().await?;
        if any_listed {
            tokio::time::sleep(TIME_TO_OBJECT).await;
        }
        Ok(())
    }

    async fn encrypt_page(&self, pass: Pass, after: Uuid) -> Result<PageResult, StoreError> {
        for _ in 1..TRIES {
            match encrypting::page(&self.store, pass, after).await {
                Err(StoreError::Database(_) | StoreError::Locked) => tokio::time::sleep(LOOK_EVERY).await,
                page => return page,
            }
        }
        encrypting::page(&self.store, pass, after).await
    }

    /// Lets processes start without a key. What it encrypted stays, and counts as unreadable.
    pub(crate) async fn forget_encryption_key(&self, caller: &Caller, id: &str) -> Result<(), OutboxError> {
        require(caller, Right::Operate)?;
        if self.store.keyring().has(id) {
            return Err(OutboxError::Conflict(format!("the key {id} is in encryption.keys, so it is not lost")));
        }
        let unit = self.store.begin().await?;
        if !encryption_keys::set_status(&unit, id, Status::Lost).await? {
            return Err(OutboxError::NotFound("encryption key in this database"));
        }
        store::audit::add(&unit, caller, Action::EncryptionKeyForgotten, id, None).await?;
        Ok(unit.commit().await?)
    }

    /// Keeps `remito encrypt` from retiring the key that this instance writes with, and logs each that it lacks.
    pub(super) async fn keep_key_listed(self, stop: CancellationToken, heartbeat: Heartbeat) {
        let (mut failures, mut logged) = (FailureLog::with("looking at the encryption keys"), BTreeSet::new());
        let keyring = self.store.keyring();
        while stop.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
            heartbeat.beat();
            let Some(listed) = failures.note(encryption_keys::all(&self.store).await) else { continue };
            let in_use: Vec<_> =
                listed.into_iter().filter(|key| key.status == Status::InUse).map(|key| key.id).collect();
            if !in_use.iter().any(|id| keyring.first() == Some(id)) {
                failures.note(encryption_keys::list_first(&self.store, &[]).await);
            }
            for key in in_use.into_iter().filter(|id| !keyring.has(id) && logged.insert(id.clone())) {
                tracing::error!(
                    key,
                    "another process encrypts with a key that is not in encryption.keys; add it and restart"
                );
            }
        }
    }
}
