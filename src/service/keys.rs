//! Making, rotating, revoking and listing API keys.

use std::time::Duration;

use super::key_cache::{TRUSTED_FOR, admin};
use super::outbox::require;
use super::tokens::{random_token, stored_hash};
use super::{Outbox, OutboxError};
use crate::domain::access::scope::KeyScope;
use crate::domain::access::{Caller, Right, name_fault};
use crate::domain::message::submission::FieldError;
use crate::domain::time::Timestamp;
use crate::store;
use crate::store::audit::Action;
pub(crate) use crate::store::keys::Key;
use crate::store::keys::Token;
use crate::store::{StoreError, UnitOfWork};

/// A key's new token, which cannot be had again.
pub(crate) struct Rotated {
    pub(crate) token: String,
    pub(crate) expires_at: Option<Timestamp>,
    /// When the token before it stops working.
    pub(crate) old_until: Timestamp,
}

impl Outbox {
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
    let hash = stored_hash(&token);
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
