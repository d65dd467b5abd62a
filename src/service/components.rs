//! What a start makes of the settings, which is when some of them are checked. It opens no connection.

use std::sync::Arc;

use crate::callbacks::Subscribers;
use crate::clock::Clock;
use crate::config::{Config, ConfigError};
use crate::domain::rules::Rules;
use crate::providers::Providers;
use crate::templates::Catalog;

pub(super) struct Components {
    pub(super) rules: Rules,
    pub(super) providers: Providers,
    pub(super) subscribers: Subscribers,
    /// The template files that `rules` renders from.
    pub(super) catalog: Option<Arc<Catalog>>,
}

impl Components {
    pub(super) fn build(config: &Config, clock: &Clock) -> Result<Self, ConfigError> {
        Self::with_providers(config, Providers::build(config, clock)?, clock)
    }

    /// `clock` is the one by which callbacks are signed.
    pub(super) fn with_providers(config: &Config, providers: Providers, clock: &Clock) -> Result<Self, ConfigError> {
        let catalog = Catalog::of(config)?.map(Arc::new);
        let templates = catalog.clone().map(|catalog| catalog as _);
        let rules = Rules { templates, ..config.rules(providers.abilities())? };
        Ok(Self { rules, providers, subscribers: Subscribers::build(config, clock)?, catalog })
    }
}
