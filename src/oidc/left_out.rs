//! The issuer in a build without the `oidc` feature.

use super::{IssuerError, SignInSecret};
use crate::config::ConfigError;
use crate::config::oidc::OidcSettings;
use crate::domain::access::person::{Claims, PersonRules};
use crate::domain::time::Timestamp;

pub(crate) enum Issuer {}

impl Issuer {
    pub(crate) fn new(_: &OidcSettings) -> Result<Self, ConfigError> {
        Err(ConfigError::at("oidc", "needs the Cargo feature `oidc`, which this build leaves out"))
    }

    pub(crate) async fn check(&self) -> Result<(), IssuerError> {
        match *self {}
    }

    pub(crate) async fn sign_in_url(&self, _: &SignInSecret, _: url::Url) -> Result<url::Url, IssuerError> {
        match *self {}
    }

    pub(crate) async fn redeem(
        &self,
        _: &str,
        _: &SignInSecret,
        _: url::Url,
        _: &PersonRules,
        _: Timestamp,
    ) -> Result<Claims, IssuerError> {
        match *self {}
    }
}
