//! Signing in to the console and out of it. A session is good only while its key is.

use std::time::Duration;

use super::key_cache::admin;
use super::outbox::require;
use super::tokens::{hash, random_token, stored_hash};
use super::{Outbox, OutboxError};
use crate::domain::access::origin::Origin;
use crate::domain::access::{Caller, Right};
use crate::store;
use crate::store::StoreError;
use crate::store::audit::{Action, NewEntry};
use crate::store::sessions::Opener;

/// A working day, with room to spare.
pub(super) const SESSION_LIFE: Duration = Duration::from_hours(12);

impl Outbox {
    /// Opens a session and returns its token. `None` if the key is nobody's.
    pub(crate) async fn sign_in(&self, key: &str, origin: Origin) -> Result<Option<String>, OutboxError> {
        let Some(holder) = self.authenticate(key).await? else { return Ok(None) };
        require(&holder, Right::Support)?;
        let session = random_token();
        let is_admin_token = self.known_keys.configured_admin == Some(hash(key));
        let key_hash = self.admin_token_seal(&session).filter(|_| is_admin_token).unwrap_or_else(|| stored_hash(key));
        let unit = self.store.begin().await?;
        store::sessions::add(&unit, &stored_hash(&session), Opener { key_hash, person: None }, SESSION_LIFE).await?;
        let signed_in = NewEntry::new(&holder.clone().coming_from(origin), Action::SignedIn, None);
        store::audit::add_all(&unit, vec![signed_in]).await?;
        unit.commit().await?;
        tracing::info!(key = %holder.name, "signed in to the console");
        Ok(Some(session))
    }

    /// Whose session this is, if it still stands.
    pub(crate) async fn session_holder(&self, session: &str) -> Result<Option<Caller>, StoreError> {
        match store::sessions::opener(&self.store, &stored_hash(session)).await? {
            Some(Opener { key_hash, person: Some(person) }) => Ok(self.person_holder(&key_hash, &person)),
            Some(Opener { key_hash, .. }) if Some(&key_hash) == self.admin_token_seal(session).as_ref() => {
                Ok(Some(admin()))
            }
            Some(Opener { key_hash, .. }) => {
                let token = store::keys::with_hash(&self.store, &key_hash).await?;
                Ok(token.and_then(|token| self.known_keys.accept(&token, self.now())))
            }
            None => Ok(None),
        }
    }

    pub(crate) async fn sign_out(&self, caller: &Caller, session: &str) -> Result<(), StoreError> {
        let unit = self.store.begin().await?;
        store::sessions::remove(&unit, &stored_hash(session)).await?;
        store::audit::add_all(&unit, vec![NewEntry::new(caller, Action::SignedOut, None)]).await?;
        unit.commit().await
    }

    /// Ties a session to the present `admin_token`. A person chose that token, so its plain hash
    /// could be guessed from a copy of the database; mixed with the session's token it cannot.
    fn admin_token_seal(&self, session: &str) -> Option<String> {
        Some(stored_hash(&format!("{}{session}", hex::encode(self.known_keys.configured_admin?))))
    }
}
