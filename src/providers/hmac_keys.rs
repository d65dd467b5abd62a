//! Shared secrets, and the checks in constant time that are made with them.

use aws_lc_rs::{constant_time, digest, hmac};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::{Setup, WebhookError};
use crate::config::ConfigError;

/// The secrets of one setting. Any of them may sign.
pub(super) struct HmacKeys(Vec<SecretSlice<u8>>);

impl HmacKeys {
    /// Secrets whose key is their text.
    pub(super) fn new(setup: &Setup<'_>, setting: &str, secrets: &[SecretString]) -> Result<Self, ConfigError> {
        Self::decoded(setup, setting, secrets, |text| Some(text.into()))
    }

    pub(super) fn decoded(
        setup: &Setup<'_>,
        setting: &str,
        secrets: &[SecretString],
        decode: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Result<Self, ConfigError> {
        // Anyone could sign with an empty key.
        let key = |secret: &SecretString| decode(secret.expose_secret().trim()).filter(|key| !key.is_empty());
        let keys: Option<_> = secrets.iter().map(|secret| key(secret).map(SecretSlice::from)).collect();
        keys.map(Self).ok_or_else(|| setup.config.fault(setting, "holds a secret that is blank or malformed"))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key's HMAC-SHA256 of a text. The first is the one to sign with.
    pub(super) fn signatures(&self, text: &str) -> impl Iterator<Item = hmac::Tag> {
        self.0.iter().map(|key| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.expose_secret()), text.as_bytes()))
    }

    /// Passes if any of `signatures` is some key's HMAC of the `signed` parts, one after another.
    pub(super) fn verify(
        &self,
        algorithm: hmac::Algorithm,
        signed: &[&[u8]],
        signatures: &[Vec<u8>],
    ) -> Result<(), WebhookError> {
        WebhookError::unless_any(&self.0, |key| {
            let mut context = hmac::Context::with_key(&hmac::Key::new(algorithm, key.expose_secret()));
            signed.iter().for_each(|part| context.update(part));
            let expected = context.sign();
            signatures.iter().any(|offered| constant_time::verify_slices_are_equal(expected.as_ref(), offered).is_ok())
        })
    }

    /// Whether a password is one of the secrets. Comparing digests hides their lengths too.
    pub(super) fn includes(&self, password: &[u8]) -> bool {
        let hash = |bytes| digest::digest(&digest::SHA256, bytes);
        let offered = hash(password);
        self.0.iter().any(|secret| {
            constant_time::verify_slices_are_equal(hash(secret.expose_secret()).as_ref(), offered.as_ref()).is_ok()
        })
    }
}
