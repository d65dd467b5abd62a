//! Signing in to the console through an OpenID Connect issuer.

use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use url::Url;

use super::Outbox;
use super::sessions::SESSION_LIFE;
use super::tokens::{random_token, stored_hash};
use crate::config::ConfigError;
use crate::config::oidc::OidcSettings;
use crate::domain::access::Caller;
use crate::domain::access::origin::Origin;
use crate::domain::access::person::{self, Person, PersonRules};
use crate::domain::ids::Source;
use crate::domain::text;
use crate::oidc::Issuer;
pub(crate) use crate::oidc::{IssuerError, SignInSecret};
use crate::store::audit::Action;
use crate::store::sessions::Opener;
use crate::store::{self, StoreError};
use crate::telemetry::log_limit::LogLimit;

pub(super) struct SingleSignOn {
    issuer: Issuer,
    rules: PersonRules,
    /// Ties a session to the present issuer and client.
    seal: String,
    session_life: Duration,
    log: LogLimit,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SignOnError {
    #[error("there is no [oidc] table")]
    Off,
    #[error("the state is not that of a sign-in which this browser began")]
    NotBegunHere,
    #[error(transparent)]
    Issuer(#[from] IssuerError),
    #[error("{0} has no group that oidc.roles lists")]
    NoRole(Source),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a browser brings back from the issuer.
pub(crate) struct Return<'a> {
    /// From its cookie.
    pub(crate) secret: Option<SignInSecret>,
    pub(crate) state: &'a str,
    /// Or the issuer's word for why there is none.
    pub(crate) code: Result<&'a str, &'a str>,
    pub(crate) redirect: Url,
    pub(crate) origin: Origin,
}

impl SingleSignOn {
    pub(super) fn new(settings: &OidcSettings) -> Result<Self, ConfigError> {
        Ok(Self {
            issuer: Issuer::new(settings)?,
            rules: settings.rules(),
            seal: format!("oidc:{}", hex::encode(text::digest(&[&settings.issuer, &settings.client_id]))),
            session_life: settings.session_life.map_or(SESSION_LIFE, |life| life.0),
            log: LogLimit::default(),
        })
    }

    fn warn(&self, why: &impl std::fmt::Display) {
        if let Some(left_out) = self.log.allow() {
            tracing::warn!(%why, left_out, "a single sign-on failed");
        }
    }
}

impl Outbox {
    /// Returns the secret for the browser to keep, and where to send it. It comes back to `redirect`.
    pub(crate) async fn begin_single_sign_on(&self, redirect: Url) -> Result<(SignInSecret, Url), SignOnError> {
        let (sso, secret) = (self.single_sign_on.as_ref().ok_or(SignOnError::Off)?, SignInSecret(random_token()));
        let url = sso.issuer.sign_in_url(&secret, redirect).await.inspect_err(|error| sso.warn(error))?;
        Ok((secret, url))
    }

    /// Opens a session and returns its token.
    pub(crate) async fn finish_single_sign_on(&self, back: Return<'_>) -> Result<String, SignOnError> {
        let sso = self.single_sign_on.as_ref().ok_or(SignOnError::Off)?;
        self.admit_person(sso, back).await.inspect_err(|error| sso.warn(error))
    }

    async fn admit_person(&self, sso: &SingleSignOn, back: Return<'_>) -> Result<String, SignOnError> {
        let is_its_own =
            |secret: &SignInSecret| verify_slices_are_equal(secret.state().as_bytes(), back.state.as_bytes()).is_ok();
        let secret = back.secret.filter(is_its_own).ok_or(SignOnError::NotBegunHere)?;
        let code =
            back.code.map_err(|why| IssuerError::Unconfirmed(text::code(why).unwrap_or_else(|| "no code".into())))?;
        let claims = sso.issuer.redeem(code, &secret, back.redirect, &sso.rules, self.now()).await?;
        let person = sso.rules.person(&claims);
        let caller = sso.rules.caller(&person).ok_or_else(|| SignOnError::NoRole(person.name.clone()))?;
        let (caller, session) = (caller.coming_from(back.origin), random_token());
        let opener = Opener { key_hash: sso.seal.clone(), person: Some(person) };
        let unit = self.store.begin().await?;
        store::sessions::add(&unit, &stored_hash(&session), opener, sso.session_life).await?;
        store::audit::add(&unit, &caller, Action::SignedIn, &person::subject(&claims), None).await?;
        unit.commit().await?;
        tracing::info!(person = %caller.name, role = %caller.role, "signed in to the console");
        Ok(session)
    }

    /// A session's role follows the present settings, and it ends when they give it none.
    pub(super) fn person_holder(&self, seal: &str, person: &Person) -> Option<Caller> {
        self.single_sign_on.as_ref().filter(|sso| sso.seal == seal)?.rules.caller(person)
    }
}
