//! Making, revoking and recognising API keys.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::key::{Caller, Right, Role, name_fault};
use crate::domain::submission::FieldError;
use crate::store::audit::Action;
use crate::store::keys::Key;
use crate::store::{StoreError, Unit};

/// How long an instance trusts what it last read about a key. Revoking waits as long before it
/// answers, so that from then on no instance accepts the key.
const TRUSTED_FOR: Duration = Duration::from_millis(400);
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
    Caller { name: ADMIN.into(), role: Role::Admin }
}

/// The keys seen lately, so that a request need not read the database to be authenticated.
pub(super) struct KeyCache {
    pub(super) configured_admin: Option<TokenHash>,
    seen: Mutex<HashMap<TokenHash, Seen>>,
}

struct Seen {
    holder: Caller,
    read_at: Instant,
    refreshing: bool,
}

impl KeyCache {
    pub(super) fn new(admin_token: Option<&SecretString>) -> Self {
        Self { configured_admin: admin_token.map(|token| hash(token.expose_secret())), seen: Mutex::default() }
    }

    fn seen(&self) -> MutexGuard<'_, HashMap<TokenHash, Seen>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Halfway through an entry's life, one request is sent to read it again while the rest go on.
    fn holder(&self, hash: &TokenHash) -> Option<Caller> {
        if self.configured_admin == Some(*hash) {
            return Some(admin());
        }
        let mut seen = self.seen();
        let entry = seen.get_mut(hash)?;
        let age = entry.read_at.elapsed();
        let stale = age >= TRUSTED_FOR || age >= TRUSTED_FOR / 2 && !std::mem::replace(&mut entry.refreshing, true);
        (!stale).then(|| entry.holder.clone())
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
        let holder = self.store.key_holder(&hex::encode(hash)).await?;
        match holder.clone() {
            Some(holder) => self.known_keys.seen().insert(hash, Seen { holder, read_at, refreshing: false }),
            None => self.known_keys.seen().remove(&hash),
        };
        Ok(holder)
    }

    /// Returns the token, which cannot be had again.
    pub(crate) async fn create_key(&self, caller: &Caller, name: &str, role: Role) -> Result<String, OutboxError> {
        require(caller, Right::Operate)?;
        if let Some(fault) = name_fault(name) {
            return Err(FieldError::new("name", fault).into());
        }
        let token = add_key(self.store.begin().await?, &Caller { name: name.into(), role }, caller).await?;
        token.ok_or_else(|| OutboxError::Conflict(format!("a key named {name} exists; revoke it first")))
    }

    /// Makes an admin key if there has never been any, and returns its token.
    pub(crate) async fn create_first_key(&self) -> Result<Option<String>, StoreError> {
        let unit = self.store.begin().await?;
        if self.known_keys.configured_admin.is_some() || !unit.has_never_had_a_key().await? {
            return Ok(None);
        }
        add_key(unit, &admin(), &Caller::command_line()).await
    }

    pub(crate) async fn revoke_key(&self, caller: &Caller, name: &str) -> Result<(), OutboxError> {
        require(caller, Right::Operate)?;
        let unit = self.store.begin().await?;
        if name_fault(name).is_some() || !unit.revoke_key(name).await? {
            return Err(OutboxError::NotFound("key in use"));
        }
        unit.audit(&caller.actor(), Action::KeyRevoked, name, None).await?;
        unit.commit().await?;
        tokio::time::sleep(TRUSTED_FOR).await;
        Ok(())
    }

    pub(crate) async fn keys(&self, caller: &Caller) -> Result<Vec<Key>, OutboxError> {
        require(caller, Right::Operate)?;
        Ok(self.store.keys().await?)
    }
}

/// `None` if the name is in use.
async fn add_key(unit: Unit<'_>, holder: &Caller, by: &Caller) -> Result<Option<String>, StoreError> {
    let token = format!("rmt_{}", random_token());
    if !unit.add_key(holder, &hex::encode(hash(&token))).await? {
        return Ok(None);
    }
    unit.audit(&by.actor(), Action::KeyCreated, holder.name.as_str(), None).await?;
    unit.commit().await?;
    Ok(Some(token))
}
