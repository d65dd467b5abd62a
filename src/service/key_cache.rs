//! Recognising API keys, mostly without reading the database.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;

use super::Outbox;
use super::key_uses::KeyUses;
use super::tokens::{TokenHash, hash};
use crate::domain::access::{Caller, Role};
use crate::domain::ids::Source;
use crate::domain::time::Timestamp;
use crate::store::keys::Token;
use crate::store::{self, StoreError};
use crate::supervisor::Heartbeat;

/// How long an instance trusts what it last read about a key. Revoking waits as long before it
/// answers, so that from then on no instance accepts the key.
pub(super) const TRUSTED_FOR: Duration = Duration::from_millis(400);
/// A running service reads the keys that are in use again before its trust runs out, so that no request waits for that.
const READ_AGAIN_EVERY: Duration = Duration::from_millis(200);
const IN_USE_FOR: Duration = Duration::from_hours(1);
const MOST_READ_AGAIN: usize = 500;
const ADMIN: &str = "admin";

pub(super) fn admin() -> Caller {
    Caller::new(ADMIN.into(), Role::Admin)
}

/// The keys seen lately, so that a request need not read the database to be authenticated.
pub(super) struct KeyCache {
    pub(super) configured_admin: Option<TokenHash>,
    pub(super) uses: KeyUses,
    seen: Mutex<HashMap<TokenHash, CachedToken>>,
    /// Only names from the settings are asked for.
    by_name: Mutex<HashMap<Source, (Option<Token>, Instant)>>,
}

struct CachedToken {
    token: Token,
    read_at: Instant,
    used_at: Instant,
}

impl KeyCache {
    pub(super) fn new(admin_token: Option<&SecretString>) -> Self {
        let configured_admin = admin_token.map(|token| hash(token.expose_secret()));
        Self { configured_admin, uses: KeyUses::default(), seen: Mutex::default(), by_name: Mutex::default() }
    }

    fn seen(&self) -> MutexGuard<'_, HashMap<TokenHash, CachedToken>> {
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

impl Outbox {
    /// Whose token this is, if anyone's. A token that a stranger may have guessed goes to [`Outbox::identify`].
    pub(crate) async fn authenticate(&self, token: &str) -> Result<Option<Caller>, StoreError> {
        let hash = hash(token);
        if let Some(holder) = self.known_keys.holder(&hash, self.now()) {
            return Ok(Some(holder));
        }
        let read_at = Instant::now();
        // Boxed, since every request would otherwise carry the memory of this rare read.
        let token = Box::pin(store::keys::with_hash(&self.store, &hex::encode(hash))).await?;
        let holder = token.as_ref().and_then(|token| self.known_keys.accept(token, self.now()));
        match token {
            Some(token) => self.known_keys.seen().insert(hash, CachedToken { token, read_at, used_at: read_at }),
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
}
