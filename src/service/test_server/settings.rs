//! The settings that the test server runs on.

use std::collections::BTreeMap;
use std::path::Path;

use secrecy::ExposeSecret;

use crate::config::{Config, ConfigError};
use crate::domain::ids::ProviderName;
use crate::domain::message::needs::Abilities;
use crate::providers::imitation;
use crate::service::tokens::random_token;

/// The user's settings, with nothing left in them that leads to a real provider.
pub(crate) struct TestSettings {
    pub(crate) config: Config,
    /// What each provider could do if it were real.
    pub(super) abilities: BTreeMap<ProviderName, Abilities>,
    /// The admin key.
    pub(crate) token: String,
    /// Set if the settings name no database. Theirs could hold a password.
    pub(crate) own_database_url: Option<String>,
}

impl TestSettings {
    /// `like` has the kinds of provider that take the place of those in the settings. A database that the settings
    /// do not name is kept in `folder`.
    pub(crate) fn new(mut config: Config, like: &[String], folder: &Path) -> Result<Self, ConfigError> {
        let mut unrouted = Vec::new();
        if !like.is_empty() {
            unrouted = config.keep_only_kinds(like, imitation::usual_sender)?;
        } else if config.settings.providers.is_empty() {
            config.keep_only_sandbox()?;
        }
        let abilities = imitation::real_abilities(&mut config)?;
        for name in &unrouted {
            for channel in abilities.get(name).map_or(&[][..], |able| able.channels) {
                config.add_to_route(*channel, name);
            }
        }
        let settings = &mut config.settings;
        // It speaks plain HTTP and SMTP, and calls no issuer, so that a test needs no certificate and no account.
        (settings.tls, settings.oidc) = (None, None);
        // The sandbox reaches nobody, so the filter is of use only to a test of the list itself.
        if settings.facade.allow.is_empty() || settings.environment.is_none() {
            settings.environment = Some("production".to_owned());
        }
        let token = settings.admin_token.get_or_insert_with(|| format!("rmt_{}", random_token()).into());
        let token = token.expose_secret().trim().to_owned();
        let own_database_url =
            (!config.names_database).then(|| format!("sqlite://{}", folder.join("remito.db").display()));
        if let Some(url) = &own_database_url {
            settings.database_url = url.as_str().into();
        }
        Ok(Self { config, abilities, token, own_database_url })
    }
}
