//! What the test server makes of the settings.

use config::Value;

use super::{Config, ConfigError, List, ProviderConfig, SharedProviderSettings};
use crate::domain::ids::ProviderName;
use crate::domain::vocabulary::Channel;

impl Config {
    /// Leaves one provider of each kind: the first in the settings, or else a new one named after it. They are on
    /// no route yet. `sender` gives a new one's `from`.
    pub(crate) fn keep_only_kinds(
        &mut self,
        kinds: &[String],
        sender: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<Vec<ProviderName>, ConfigError> {
        let (configured, mut names) = (std::mem::take(&mut self.providers), Vec::new());
        for kind in kinds {
            let provider = match configured.values().find(|provider| provider.shared.kind == *kind) {
                Some(provider) => provider.clone(),
                None => ProviderConfig::of_kind(kind, kind, sender(kind))?,
            };
            if self.providers.insert(provider.name.clone(), provider.clone()).is_none() {
                names.push(provider.name);
            }
        }
        self.settings.routes.clear();
        self.settings.routing.clear();
        Ok(names)
    }

    /// Makes a gateway named `sandbox` the only provider.
    pub(crate) fn keep_only_sandbox(&mut self) -> Result<(), ConfigError> {
        let sandbox = ProviderConfig::of_kind("sandbox", "gateway", None)?;
        self.providers = [(sandbox.name.clone(), sandbox)].into();
        self.settings.routes.clear();
        self.settings.routing.clear();
        Ok(())
    }

    /// Puts a provider last on a channel's route.
    pub(crate) fn add_to_route(&mut self, channel: Channel, provider: &ProviderName) {
        let List(route) = self.settings.routes.entry(channel).or_default();
        route.push(provider.to_string());
    }
}

impl ProviderConfig {
    fn of_kind(name: &str, kind: &str, from: Option<&str>) -> Result<Self, ConfigError> {
        let keys = [("kind", Some(kind)), ("from", from)];
        Self::read(
            name,
            keys.into_iter().filter_map(|(key, text)| Some((key.to_owned(), Value::from(text?)))).collect(),
        )
    }

    /// The same provider with `keys` in place of those that belong to its kind, less the ones that are `kept`.
    /// It has no certificate files.
    pub(crate) fn with_own_settings(&self, keys: serde_json::Value, kept: &[&str]) -> Result<Self, ConfigError> {
        let mut own: config::Map<String, Value> =
            serde_json::from_value(keys).map_err(|error| self.fault("kind", error))?;
        own.extend(self.own.clone().into_iter().filter(|(key, _)| kept.contains(&key.as_str())));
        let shared = SharedProviderSettings {
            ca_file: None,
            client_certificate_file: None,
            client_key_file: None,
            ..self.shared.clone()
        };
        Ok(Self { own, shared, name: self.name.clone() })
    }
}
