//! How a gateway signs its webhooks: as Standard Webhooks, or with an HMAC scheme of its own.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use secrecy::SecretString;
use serde::Deserialize;

use super::connection::header_name;
use crate::config::{ConfigError, TimeSpan};
use crate::domain::time::Timestamp;
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::standard_webhooks::{self, SECRET_BASE64, Secret};
use crate::providers::{Setup, WebhookError, WebhookRequest, times};

const BODY: &str = "{body}";
const TIMESTAMP: &str = "{timestamp}";
const ID: &str = "{id}";

/// The `signature` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SignatureSettings {
    header: String,
    /// What comes before each signature in the header, such as `sha256=`.
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    algorithm: Algorithm,
    encoding: Option<Encoding>,
    /// Without it, the key is the secret's text.
    secret_encoding: Option<Encoding>,
    /// The signed bytes, with placeholders.
    signed: Option<String>,
    timestamp_header: Option<String>,
    /// For a time that shares its header with the signature, such as `t=`.
    #[serde(default)]
    timestamp_prefix: String,
    tolerance: Option<TimeSpan>,
    id_header: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Sha1,
    #[default]
    Sha256,
    Sha512,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Hex,
    /// In either alphabet, padded or not.
    Base64,
}

impl Encoding {
    fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => SECRET_BASE64.decode(text.replace('-', "+").replace('_', "/")).ok(),
        }
    }
}

pub(super) enum Verifier {
    Standard(Vec<Secret>),
    Own(Box<SignatureSettings>, HmacKeys),
}

impl Verifier {
    pub(super) fn new(
        setup: &Setup<'_>,
        scheme: Option<SignatureSettings>,
        secrets: &[SecretString],
    ) -> Result<Self, ConfigError> {
        let Some(scheme) = scheme else { return standard_webhooks::secrets(setup, secrets).map(Self::Standard) };
        scheme.check(setup)?;
        let decode = |text: &str| scheme.secret_encoding.map_or(Some(text.into()), |encoding| encoding.decode(text));
        let keys = HmacKeys::decoded(setup, "webhook_secrets", secrets, decode)?;
        Ok(Self::Own(Box::new(scheme), keys))
    }

    pub(super) fn verify(&self, request: &WebhookRequest, now: Timestamp) -> Result<(), WebhookError> {
        match self {
            Self::Standard(secrets) => standard_webhooks::verify(secrets, request, now).map(drop),
            Self::Own(scheme, keys) => scheme.verify(keys, request, now),
        }
    }
}

impl SignatureSettings {
    /// The pattern of the signed bytes, cut into placeholders and the text between them.
    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.signed
            .as_deref()
            .unwrap_or(BODY)
            .split_inclusive('}')
            .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.rfind('{').unwrap_or(0))))
    }

    /// Refuses a scheme that would trust something unsigned.
    fn check(&self, setup: &Setup<'_>) -> Result<(), ConfigError> {
        let signs = |placeholder| self.pieces().any(|piece| piece == placeholder);
        let unknown =
            |piece: &str| piece.starts_with('{') && piece.ends_with('}') && ![BODY, TIMESTAMP, ID].contains(&piece);
        if !signs(BODY) || self.pieces().any(unknown) {
            let problem = format!("must have {BODY}, and no other placeholder than {TIMESTAMP} and {ID}");
            return Err(setup.config.fault("signature.signed", problem));
        }
        header_name(setup, "signature.header", &self.header)?;
        let optional = [("timestamp_header", &self.timestamp_header, TIMESTAMP), ("id_header", &self.id_header, ID)];
        optional.into_iter().try_for_each(|(key, header, placeholder)| {
            let key = format!("signature.{key}");
            if header.is_some() != signs(placeholder) {
                return Err(setup
                    .config
                    .fault(&key, format_args!("goes together with {placeholder} in signature.signed")));
            }
            header.iter().try_for_each(|name| header_name(setup, &key, name).map(drop))
        })
    }

    fn verify(&self, keys: &HmacKeys, request: &WebhookRequest, now: Timestamp) -> Result<(), WebhookError> {
        let id = self.id_header.as_ref().map_or(Ok(""), |name| request.proof(name))?;
        let timestamp = self.timestamp_header.as_ref().map_or(Ok(""), |name| self.recent(request.proof(name)?, now))?;
        let signed = self.pieces().map(|piece| match piece {
            BODY => &request.body[..],
            TIMESTAMP => timestamp.as_bytes(),
            ID => id.as_bytes(),
            literal => literal.as_bytes(),
        });
        let encoding = self.encoding.unwrap_or(Encoding::Hex);
        let offered = entries(request.proof(&self.header)?, &self.prefix).filter_map(|entry| encoding.decode(entry));
        let algorithm = match self.algorithm {
            Algorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Algorithm::Sha256 => hmac::HMAC_SHA256,
            Algorithm::Sha512 => hmac::HMAC_SHA512,
        };
        keys.verify(algorithm, &signed.collect::<Vec<_>>(), &offered.collect::<Vec<_>>())
    }

    /// The time in a header, as it was written: a Unix time in seconds or milliseconds, or RFC 3339.
    fn recent<'a>(&'a self, header: &'a str, now: Timestamp) -> Result<&'a str, WebhookError> {
        let tolerance = self.tolerance.map_or(Duration::from_mins(5), |span| span.0);
        let is_recent = |text: &&str| {
            let time = times::unix_time(text).or_else(|| text.parse().ok());
            time.is_some_and(|time| time.since(now).max(now.since(time)) <= tolerance)
        };
        let found = entries(header, &self.timestamp_prefix).next().filter(is_recent);
        found.ok_or(WebhookError::because(
            "the timestamp is missing, or further from our clock than signature.tolerance",
        ))
    }
}

/// What follows each `prefix` in a header, up to the next separator.
fn entries<'a>(header: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    const SEPARATORS: [char; 3] = [',', ';', ' '];
    let starts = std::iter::once(0).chain(header.match_indices(SEPARATORS).map(|(at, _)| at + 1));
    starts.filter_map(move |start| header.get(start..)?.strip_prefix(prefix)?.split(SEPARATORS).next())
}
