//! The test server's providers. Each refuses what a real kind of provider would, and sends the rest to the sandbox.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use super::{Diagnosis, KINDS, Lookup, Outgoing, Provider, Providers, Setup, Webhook, WebhookError, WebhookRequest};
use crate::clock::Clock;
use crate::config::{Config, ConfigError, ProviderConfig};
use crate::domain::attempt::Reply;
use crate::domain::ids::ProviderName;
use crate::domain::message::needs::Abilities;
use crate::domain::receipt::LookupAnswer;

/// The settings of a kind that change what it carries, besides `from`.
const SETTINGS_THAT_COUNT: [&str; 2] = ["send", "messaging_service_sid"];
/// No test waits for a token, unless its settings give a `rate`.
const RATE: f64 = 10_000.0;

/// Every `kind`.
pub(crate) fn kinds() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|(kind, _)| *kind)
}

/// The `from` of a provider that is not in the settings.
pub(crate) fn usual_sender(kind: &str) -> Option<&'static str> {
    match kind {
        "console" | "gateway" | "whatsapp" => None,
        "twilio" => Some("+15005550006"),
        _ => Some("sandbox@example.com"),
    }
}

/// What an adapter needs to be built. It is only asked for its abilities, and never called.
fn placeholder_settings(kind: &str) -> Value {
    match kind {
        "console" => json!({}),
        "gateway" => json!({"base_url": "http://unused.invalid"}),
        "mailgun" => json!({"api_key": "unused", "domain": "unused.invalid"}),
        "ses" => json!({"region": "us-east-1", "access_key_id": "unused", "secret_access_key": "unused"}),
        "smtp" => json!({"url": "smtp://unused.invalid"}),
        "twilio" => json!({"account_sid": "unused", "auth_token": "unused"}),
        "whatsapp" => json!({"api_key": "unused", "phone_number_id": "0"}),
        _ => json!({"api_key": "unused"}),
    }
}

/// Takes every provider's address and credentials out of the settings, and asks its adapter what it can do.
pub(crate) fn real_abilities(config: &mut Config) -> Result<BTreeMap<ProviderName, Abilities>, ConfigError> {
    for provider in config.providers.values_mut() {
        *provider = provider.with_own_settings(placeholder_settings(&provider.shared.kind), &SETTINGS_THAT_COUNT)?;
    }
    Ok(Providers::build(config, &Clock::system())?.abilities())
}

struct Imitation {
    gateway: Arc<dyn Provider>,
    real: Abilities,
    sends: TaskTracker,
}

/// One for each provider in the settings. `gateway_settings` lead to the sandbox, and `sends` counts those in flight.
pub(crate) fn imitate(
    config: &Config,
    real: &BTreeMap<ProviderName, Abilities>,
    gateway_settings: impl Fn(&ProviderName) -> Value,
    sends: &TaskTracker,
    clock: &Clock,
) -> Result<Providers, ConfigError> {
    let build = |(provider, real): (&ProviderConfig, &Abilities)| {
        let config = &provider.with_own_settings(gateway_settings(&provider.name), &[])?;
        let gateway = super::gateway::build(&Setup { config, public_url: None, clock })?;
        let imitation: Arc<dyn Provider> = Arc::new(Imitation { gateway, real: real.clone(), sends: sends.clone() });
        Ok((provider.name.clone(), imitation))
    };
    config.providers.values().zip(real.values()).map(build).collect()
}

#[async_trait]
impl Provider for Imitation {
    fn abilities(&self) -> Abilities {
        let Abilities { channels, carries, reaches_people, counts_parts, reserved_fields, .. } = self.real.clone();
        Abilities {
            channels,
            carries,
            reaches_people,
            counts_parts,
            reserved_fields,
            default_rate: RATE,
            lookup_gap: Duration::ZERO,
            ..self.gateway.abilities()
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        self.sends.track_future(self.gateway.send(message)).await
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        self.gateway.look_up(question).await
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.gateway.read_webhook(request).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        self.gateway.diagnose().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::message::needs::Need;

    #[test]
    fn every_kind_can_be_imitated_with_no_settings_and_has_a_sender() {
        let kinds: Vec<_> = kinds().filter(|kind| cfg!(feature = "aws") || *kind != "ses").map(str::to_owned).collect();
        let mut config = Config::from_toml("").unwrap();
        config.keep_only_kinds(&kinds, usual_sender).unwrap();
        let abilities = real_abilities(&mut config).unwrap();
        assert_eq!(abilities.len(), kinds.len());
        assert!(abilities.values().all(|able| able.carries.contains(Need::DefaultSender)), "{abilities:?}");
    }
}
