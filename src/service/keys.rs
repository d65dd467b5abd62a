//! Making, rotating, revoking and recognising API keys.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::key_uses::KeyUses;
use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::scope::KeyScope;
use crate::domain::access::{Caller, Right, Role, name_fault};
use crate::domain::ids::Source;
use crate::domain::message::submission::FieldError;
use crate::domain::time::Timestamp;
use crate::store;
use crate::store::audit::Action;
pub(crate) use crate::store::keys::Key;
use crate::store::keys::Token;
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
    pub(super) uses: KeyUses,
    seen: Mutex<HashMap<TokenHash, Seen>>,
    /// Only names from the settings are asked for.
    by_name: Mutex<HashMap<Source, (Option<Token>, Instant)>>,
}

struct Seen {
    token: Token,
    read_at: Instant,
    used_at: Instant,
}

impl KeyCache {
    pub(super) fn new(admin_token: Option<&SecretString>) -> Self {
        let configured_admin = admin_token.map(|token| hash(token.expose_secret()));
        Self { configured_admin, uses: KeyUses::default(), seen: Mutex::default(), by_name: Mutex::default() }
    }

    fn seen(&self) -> MutexGuard<'_, HashMap<TokenHash, Seen>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the token has been accepted lately.
    pub(super) fn knows(&self, token: &str) -> bool {
        let hash = hash(token);
        self.configured_admin == Some(hash) || self.seen().contains_key(&hash)
    }

    /// Notes the use of a token, and returns its holder, unless it has expired.
    pub(super) fn accept(&self, token: &Token, now: Timestamp) -> Option<Caller> {
        token.works_at(now).then(|| {
            self.uses.note(&token.hash, now);
            token.holder.clone()
        })
    }

    fn holder(&self, hash: &TokenHash, now: Timestamp) -> Option<Caller> {
        if self.configured_admin == Some(*hash) {
            return Some(admin());
        }
        let mut seen = self.seen();
        let entry = seen.get_mut(hash)?;
        entry.used_at = Instant::now();
        (entry.read_at.elapsed() < TRUSTED_FOR).then(|| self.accept(&entry.token, now))?
    }
}

/// A key's new token, which cannot be had again.
pub(crate) struct Rotated {
    pub(crate) token: String,
    pub(crate) expires_at: Option<Timestamp>,
    /// When the token before it stops working.
    pub(crate) old_until: Timestamp,
}

impl Outbox {
    /// Whose token this is, if anyone's. A token that a stranger may have guessed goes to [`Outbox::identify`].
    pub(crate) async fn authenticate(&self, token: &str) -> Result<Option<Caller>, StoreError> {
        let hash = hash(token);
        if let Some(holder) = self.known_keys.holder(&hash, self.now()) {
            return Ok(Some(holder));
        }
        let read_at = Instant::now();
        let token = store::keys::with_hash(&self.store, &hex::encode(hash)).await?;
        let holder = token.as_ref().and_then(|token| self.known_keys.accept(token, self.now()));
        match token {
            Some(token) => self.known_keys.seen().insert(hash, Seen { token, read_at, used_at: read_at }),
            None => self.known_keys.seen().remove(&hash),
        };
        Ok(holder)
    }

    /// Whether this is the name of `admin_token`, which is in the settings and not among the keys.
    pub(super) fn is_configured_admin(&self, name: &Source) -> bool {
        self.known_keys.configured_admin.is_some() && name.as_str() == ADMIN
    }

    /// The holder of the key in use that has this name.
    pub(crate) async fn key_named(&self, name: &Source) -> Result<Option<Caller>, StoreError> {
        if self.is_configured_admin(name) {
            return Ok(Some(admin()));
        }
        let holder = |token: &Option<Token>| self.known_keys.accept(token.as_ref()?, self.now());
        let by_name = || self.known_keys.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((token, _)) = by_name().get(name).filter(|(_, read_at)| read_at.elapsed() < TRUSTED_FOR) {
            return Ok(holder(token));
        }
        let read_at = Instant::now();
        let token = store::keys::named(&self.store, name).await?;
        by_name().insert(name.clone(), (token.clone(), read_at));
        Ok(holder(&token))
    }

    pub(super) async fn keep_keys_fresh(self, stop: CancellationToken, heartbeat: Heartbeat) {
        while stop.run_until_cancelled(tokio::time::sleep(READ_AGAIN_EVERY)).await.is_some() {
            heartbeat.beat();
            self.known_keys.seen().retain(|_, seen| seen.used_at.elapsed() < IN_USE_FOR);
            let hashes: Vec<_> = self.known_keys.seen().keys().take(MOST_READ_AGAIN).copied().collect();
            let read_at = Instant::now();
            // If this fails, each request reads its own key, and meets the failure.
            if !hashes.is_empty()
                && let Ok(mut tokens) = store::keys::tokens(&self.store, hashes.iter().map(hex::encode).collect()).await
            {
                let mut seen = self.known_keys.seen();
                for hash in hashes {
                    match tokens.remove(&hex::encode(hash)).zip(seen.get_mut(&hash)) {
                        Some((token, seen)) => (seen.token, seen.read_at) = (token, read_at),
                        None => drop(seen.remove(&hash)),
                    }
                }
            }
        }
    }

    /// A command goes by the real time. On a test server's database, this moves it to that server's.
    pub(crate) async fn follow_test_server_clock(&self) -> Result<(), StoreError> {
        store::test_database::clock_ahead(&self.store).await.map(|ahead| self.clock().advance(ahead))
    }

    /// Returns the token, which cannot be had again.
    pub(crate) async fn create_key(
        &self,
        caller: &Caller,
        holder: Caller,
        expires_at: Option<Timestamp>,
    ) -> Result<String, OutboxError> {
        self.create_key_once(caller, holder, expires_at, None).await
    }

    /// As [`Outbox::create_key`]. It makes none if a key of that name has been made since its form was `shown_at`.
    pub(crate) async fn create_key_once(
        &self,
        caller: &Caller,
        holder: Caller,
        expires_at: Option<Timestamp>,
        shown_at: Option<Timestamp>,
    ) -> Result<String, OutboxError> {
        require_token_maker(caller)?;
        if let Some(fault) = name_fault(holder.name.as_str()) {
            return Err(FieldError::new("name", fault).into());
        }
        if !holder.may(Right::Submit) && (holder.scope != KeyScope::default() || holder.quota.is_some()) {
            return Err(FieldError::new("role", "must be one that submits messages, to have a scope or a quota").into());
        }
        let (name, expires_at) = (holder.name.clone(), self.expiry(expires_at)?);
        let unit = self.store.begin().await?;
        if let Some(since) = shown_at
            && store::keys::was_made_since(&unit, &name, since).await?
        {
            return Err(changed(name.as_str()));
        }
        let token = add_key(unit, holder, expires_at, caller).await?;
        token.ok_or_else(|| OutboxError::Conflict(format!("a key named {name} exists; rotate it, or revoke it first")))
    }

    /// The last time there is means never.
    fn expiry(&self, at: Option<Timestamp>) -> Result<Option<Timestamp>, FieldError> {
        match at {
            Some(at) if at <= self.now() => Err(FieldError::new("expires", format!("must be after now, and is {at}"))),
            at => Ok(at.filter(|at| *at < Timestamp::LATEST)),
        }
    }

    /// Gives a key a new token, and ends its others after `overlap`. Without `expires_at` it keeps its expiry.
    /// With a `version`, it does nothing unless that is still the key's.
    pub(crate) async fn rotate_key(
        &self,
        caller: &Caller,
        name: &str,
        overlap: Duration,
        expires_at: Option<Timestamp>,
        version: Option<&str>,
    ) -> Result<Rotated, OutboxError> {
        require_token_maker(caller)?;
        let unit = self.store.begin().await?;
        let old = if name_fault(name).is_none() { store::keys::lock(&unit, name).await? } else { None };
        let old = old.ok_or(OutboxError::NotFound("key in use"))?;
        if version.is_some_and(|version| version != old.version()) {
            return Err(changed(name));
        }
        if expires_at.is_none() && !old.works_at(unit.now()) {
            return Err(OutboxError::Conflict(format!("the key {name} has expired; give it a new expiry")));
        }
        let old_until = old.expires_at.unwrap_or(Timestamp::LATEST).min(unit.now() + overlap);
        let (token, new) = new_token(old.holder, self.expiry(expires_at.or(old.expires_at))?);
        store::keys::rotate(&unit, &new, old_until).await?;
        store::audit::add(&unit, caller, Action::KeyRotated, name, None).await?;
        unit.commit().await?;
        tokio::time::sleep(TRUSTED_FOR).await;
        Ok(Rotated { token, expires_at: new.expires_at, old_until })
    }

    /// Makes an admin key if there has never been any, and returns its token.
    pub(crate) async fn create_first_key(&self) -> Result<Option<String>, StoreError> {
        let unit = self.store.begin().await?;
        if self.known_keys.configured_admin.is_some() || !store::keys::none_was_ever_made(&unit).await? {
            return Ok(None);
        }
        add_key(unit, admin(), None, &Caller::command_line()).await
    }

    /// With a `version`, it does nothing unless that is still the key's.
    pub(crate) async fn revoke_key(
        &self,
        caller: &Caller,
        name: &str,
        version: Option<&str>,
    ) -> Result<(), OutboxError> {
        require(caller, Right::Operate)?;
        let unit = self.store.begin().await?;
        if let Some(version) = version.filter(|_| name_fault(name).is_none())
            && store::keys::lock(&unit, name).await?.is_some_and(|token| token.version() != version)
        {
            return Err(changed(name));
        }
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

fn require_token_maker(caller: &Caller) -> Result<(), OutboxError> {
    if caller.may_make_tokens() { Ok(()) } else { Err(OutboxError::Forbidden(caller.role)) }
}

fn changed(name: &str) -> OutboxError {
    OutboxError::Conflict(format!("the key {name} has changed since it was shown"))
}

fn new_token(holder: Caller, expires_at: Option<Timestamp>) -> (String, Token) {
    let token = format!("rmt_{}", random_token());
    let hash = hex::encode(hash(&token));
    (token, Token { hash, holder, expires_at })
}

/// `None` if the name is in use.
async fn add_key(
    unit: UnitOfWork<'_>,
    holder: Caller,
    expires_at: Option<Timestamp>,
    by: &Caller,
) -> Result<Option<String>, StoreError> {
    let (token, new) = new_token(holder, expires_at);
    if !store::keys::add(&unit, &new).await? {
        return Ok(None);
    }
    store::audit::add(&unit, by, Action::KeyCreated, new.holder.name.as_str(), None).await?;
    unit.commit().await?;
    Ok(Some(token))
}
