//! Standard Webhooks signatures, version `v1`: HMAC-SHA256 over the ID, the time and the body.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use super::{Setup, WebhookError, WebhookRequest};
use crate::config::ConfigError;
use crate::domain::time::Timestamp;

const TOLERANCE_SECONDS: u64 = 5 * 60;

/// Secrets are often pasted without their padding.
pub(super) const SECRET_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

#[derive(Debug, thiserror::Error)]
#[error("expected whsec_ followed by base64, such as the output of: echo whsec_$(openssl rand -base64 32)")]
pub(crate) struct InvalidSecret;

/// A signing key.
#[derive(Clone)]
pub(crate) struct Secret(Hmac<Sha256>);

impl Secret {
    pub(crate) fn parse(text: &SecretString) -> Result<Self, InvalidSecret> {
        let text = text.expose_secret().trim();
        let key = SECRET_BASE64.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok().filter(|key| !key.is_empty());
        key.and_then(|key| Hmac::new_from_slice(&key).ok()).map(Self).ok_or(InvalidSecret)
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(id).chain_update(".").chain_update(timestamp).chain_update(".").chain_update(body)
    }

    /// The value of a `webhook-signature` header.
    pub(crate) fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!("v1,{}", BASE64_STANDARD.encode(self.mac(id, timestamp, body).finalize().into_bytes()))
    }
}

/// Reads a provider's `webhook_secrets`.
pub(super) fn secrets(setup: &Setup<'_>, texts: &[SecretString]) -> Result<Vec<Secret>, ConfigError> {
    texts.iter().map(|text| Secret::parse(text).map_err(|error| setup.config.fault("webhook_secrets", error))).collect()
}

/// Checks a request against every secret, and returns its event ID.
pub(super) fn verify<'a>(
    secrets: &[Secret],
    request: &'a WebhookRequest,
    now: Timestamp,
) -> Result<&'a str, WebhookError> {
    let refuse = WebhookError::because;
    if secrets.is_empty() {
        return Err(WebhookError::NO_SECRETS);
    }
    let header = |standard, svix| request.header(standard).or_else(|| request.header(svix));
    let (Some(id), Some(timestamp), Some(signatures)) = (
        header("webhook-id", "svix-id"),
        header("webhook-timestamp", "svix-timestamp"),
        header("webhook-signature", "svix-signature"),
    ) else {
        return Err(refuse("a signature header is missing"));
    };
    if !timestamp.parse::<i64>().is_ok_and(|signed| signed.abs_diff(now.seconds()) <= TOLERANCE_SECONDS) {
        return Err(refuse("the timestamp is more than five minutes from our clock"));
    }
    let offered: Vec<_> =
        signatures.split(' ').filter_map(|entry| BASE64_STANDARD.decode(entry.strip_prefix("v1,")?).ok()).collect();
    let signed_by = |secret: &Secret| {
        let expected = secret.mac(id, timestamp, &request.body);
        offered.iter().any(|signature| expected.clone().verify_slice(signature).is_ok())
    };
    WebhookError::unless_any(secrets, signed_by).map(|()| id)
}
