//! Making, revoking and recognising API keys.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right, Role, name_fault};
use crate::domain::ids::Source;
use crate::domain::message::submission::FieldError;
use crate::store;
use crate::store::audit::Action;
use crate::store::keys::Key;
use crate::store::{StoreError, UnitOfWork};
use crate::supervisor::Heartbeat;

/// How long an instance trusts what it last read about a key. Revoking waits as long before it
/// answers, so that from then on no instance accepts the key.
const TRUSTED_FOR: Duration = Duration::from_millis(400);
/// A running service reads the keys that are in use again before its trust runs out, so that no request waits for that.
const READ_AGAIN_EVERY: Duration = Duration::from_millis(200);
const IN_USE_FOR: Duration = Duration::from_hours(1);
const MOST_READ_AGAIN: usize = 500;
const ADMIN: &str = "admin";

type TokenHash = [u8; 32];

/// A token is 244 random bits, so a fast hash is enough.
pub(super) fn hash(token: &str) -> TokenHash {
    Sha256::digest(token.trim()).into()
}

pub(super) fn random_token() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub(super) fn admin() -> Caller {
    Caller::new(ADMIN.into(), Role::Admin)
}

/// The keys seen lately, so that a request need not read the database to be authenticated.
pub(super) struct KeyCache {
    pub(super) configured_admin: Option<TokenHash>,
    seen: Mutex<HashMap<TokenHash, Seen>>,
    /// Only names from the settings are asked for.
    by_name: Mutex<HashMap<Source, (Option<Caller>, Instant)>>,
}

struct Seen {
    holder: Caller,
    read_at: Instant,
    used_at: Instant,
}

impl KeyCache {
    pub(super) fn new(admin_token: Option<&SecretString>) -> Self {
        let configured_admin = admin_token.map(|token| hash(token.expose_secret()));
        Self { configured_admin, seen: Mutex::default(), by_name: Mutex::default() }
    }

    fn seen(&self) -> MutexGuard<'_, HashMap<TokenHash, Seen>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn holder(&self, hash: &TokenHash) -> Option<Caller> {
        if self.configured_admin == Some(*hash) {
            return Some(admin());
        }
        let mut seen = self.seen();
        let entry = seen.get_mut(hash)?;
        entry.used_at = Instant::now();
        (entry.read_at.elapsed() < TRUSTED_FOR).then(|| entry.holder.clone())
    }
}

impl Outbox {
    /// Whose token this is, if anyone's.
    pub(crate) async fn authenticate(&self, token: &str) -> Result<Option<Caller>, StoreError> {
        let hash = hash(token);
        if let Some(holder) = self.known_keys.holder(&hash) {
            return Ok(Some(holder));
        }
        let read_at = Instant::now();
        let holder = store::keys::holder(&self.store, &hex::encode(hash)).await?;
        match holder.clone() {
            Some(holder) => self.known_keys.seen().insert(hash, Seen { holder, read_at, used_at: read_at }),
            None => self.known_keys.seen().remove(&hash),
        };
        Ok(holder)
    }

    /// The holder of the key in use that has this name.
    pub(crate) async fn key_named(&self, name: &Source) -> Result<Option<Caller>, StoreError> {
        if self.known_keys.configured_admin.is_some() && name.as_str() == ADMIN {
            return Ok(Some(admin()));
        }
        let by_name = || self.known_keys.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((holder, _)) = by_name().get(name).filter(|(_, read_at)| read_at.elapsed() < TRUSTED_FOR) {
            return Ok(holder.clone());
        }
        let read_at = Instant::now();
        let holder = store::keys::named(&self.store, name).await?;
        by_name().insert(name.clone(), (holder.clone(), read_at));
        Ok(holder)
    }

    pub(super) async fn keep_keys_fresh(self, stop: CancellationToken, heartbeat: Heartbeat) {
        while stop.run_until_cancelled(tokio::time::sleep(READ_AGAIN_EVERY)).await.is_some() {
            heartbeat.beat();
            self.known_keys.seen().retain(|_, seen| seen.used_at.elapsed() < IN_USE_FOR);
            let hashes: Vec<_> = self.known_keys.seen().keys().take(MOST_READ_AGAIN).copied().collect();
            let read_at = Instant::now();
            // If this fails, each request reads its own key, and meets the failure.
            if !hashes.is_empty()
                && let Ok(mut holders) =
                    store::keys::holders(&self.store, hashes.iter().map(hex::encode).collect()).await
            {
                let mut seen = self.known_keys.seen();
                for hash in hashes {
                    match holders.remove(&hex::encode(hash)).zip(seen.get_mut(&hash)) {
                        Some((holder, seen)) => (seen.holder, seen.read_at) = (holder, read_at),
                        None => drop(seen.remove(&hash)),
                    }
                }
            }
        }
    }

    /// Returns the token, which cannot be had again.
    pub(crate) async fn create_key(&self, caller: &Caller, name: &str, role: Role) -> Result<String, OutboxError> {
        require(caller, Right::Operate)?;
        if let Some(fault) = name_fault(name) {
            return Err(FieldError::new("name", fault).into());
        }
        let token = add_key(self.store.begin().await?, &Caller::new(name.into(), role), caller).await?;
        token.ok_or_else(|| OutboxError::Conflict(format!("a key named {name} exists; revoke it first")))
    }

    /// Makes an admin key if there has never been any, and returns its token.
    pub(crate) async fn create_first_key(&self) -> Result<Option<String>, StoreError> {
        let unit = self.store.begin().await?;
        if self.known_keys.configured_admin.is_some() || !store::keys::none_was_ever_made(&unit).await? {
            return Ok(None);
        }
        add_key(unit, &admin(), &Caller::command_line()).await
    }

    pub(crate) async fn revoke_key(&self, caller: &Caller, name: &str) -> Result<(), OutboxError> {
        require(caller, Right::Operate)?;
        let unit = self.store.begin().await?;
        if name_fault(name).is_some() || !store::keys::revoke(&unit, name).await? {
            return Err(OutboxError::NotFound("key in use"));
        }
        store::audit::add(&unit, caller, Action::KeyRevoked, name, None).await?;
        unit.commit().await?;
        tokio::time::sleep(TRUSTED_FOR).await;
        Ok(())
    }

    pub(crate) async fn keys(&self, caller: &Caller) -> Result<Vec<Key>, OutboxError> {
        require(caller, Right::Operate)?;
        Ok(store::keys::all(&self.store).await?)
    }
}

/// `None` if the name is in use.
async fn add_key(unit: UnitOfWork<'_>, holder: &Caller, by: &Caller) -> Result<Option<String>, StoreError> {
    let token = format!("rmt_{}", random_token());
    if !store::keys::add(&unit, holder, &hex::encode(hash(&token))).await? {
        return Ok(None);
    }
    store::audit::add(&unit, by, Action::KeyCreated, holder.name.as_str(), None).await?;
    unit.commit().await?;
    Ok(Some(token))
}
