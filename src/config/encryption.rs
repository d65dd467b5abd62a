//! The `[encryption]` table.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::values::List;
use super::{Config, ConfigError};
use crate::encryption::{EncryptionKey, Keyring};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EncryptionSettings {
    #[serde(default)]
    keys: List<SecretString>,
}

impl Config {
    pub(crate) fn keyring(&self) -> Result<Keyring, ConfigError> {
        const FORM: &str = "32 bytes in base64, such as `openssl rand -base64 32` prints";
        let Some(settings) = &self.settings.encryption else { return Ok(Keyring::default()) };
        // A secret that failed to arrive must not turn encryption off.
        if settings.keys.is_empty() {
            return Err(ConfigError::at("encryption.keys", format_args!("must have a key: {FORM}")));
        }
        let key = |(place, text): (usize, &SecretString)| {
            let key =
                BASE64_STANDARD.decode(text.expose_secret().trim()).ok().and_then(|bytes| EncryptionKey::new(&bytes));
            key.ok_or_else(|| ConfigError::at(format_args!("encryption.keys[{place}]"), format_args!("must be {FORM}")))
        };
        settings.keys.iter().enumerate().map(key).collect::<Result<_, _>>().map(Keyring::new)
    }
}
