//! One adapter per provider. An adapter builds requests, reads replies and verifies webhooks;
//! it stores nothing and decides no state.

mod console;
mod gateway;
mod http;
pub(crate) mod standard_webhooks;
mod webhook;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use self::webhook::{Item, Webhook, WebhookError, WebhookRequest};
use crate::clock::Clock;
use crate::config::{Config, ConfigError, HttpUrl, ProviderConfig};
use crate::domain::attempt::Reply;
use crate::domain::content::Content;
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::needs::Abilities;
use crate::domain::receipt::Finding;
use crate::domain::recipient::Recipient;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

type Build = fn(&Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError>;

/// Every `kind`. A new provider is a module and a line here.
const KINDS: &[(&str, Build)] = &[("console", console::build), ("gateway", gateway::build)];

/// A way to reach recipients.
#[async_trait]
pub(crate) trait Provider: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Makes one call. It is given only messages whose needs [`Provider::abilities`] meets.
    async fn send(&self, message: &Outgoing) -> Reply;

    /// Asks how a message fared. It is called only in the ways that the abilities offer.
    async fn look_up(&self, _question: &Lookup) -> Finding {
        Finding::CannotSay
    }

    /// Verifies a webhook and, only then, reads it.
    async fn read_webhook(&self, _request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        Err(WebhookError::Unverified("this kind of provider sends no webhooks".into()))
    }

    /// What `remito doctor` can learn without sending anything.
    async fn diagnose(&self) -> Vec<Diagnosis> {
        Vec::new()
    }
}

/// A message on its way out.
#[derive(Debug)]
pub(crate) struct Outgoing {
    pub(crate) id: MessageId,
    /// For providers that deduplicate. The request must not change while this does not.
    pub(crate) idempotency_key: String,
    pub(crate) channel: Channel,
    pub(crate) to: Recipient,
    pub(crate) content: Content,
    pub(crate) expires_at: Option<Timestamp>,
}

/// Which message a provider is being asked about.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) message_id: MessageId,
    /// `None` after an unknown outcome, when only our own ID can find it.
    pub(crate) correlation_id: Option<CorrelationId>,
}

/// One finding about a provider's set-up, in words for an operator.
#[derive(Debug, PartialEq)]
pub(crate) enum Diagnosis {
    Fine(String),
    /// Something that could not be checked, or that will limit what Remito can do. Says how to mend it.
    Doubtful(String),
    /// Something that stops messages. Says how to mend it.
    Broken(String),
}

/// What an adapter is built from.
struct Setup<'a> {
    config: &'a ProviderConfig,
    public_url: Option<&'a HttpUrl>,
    clock: &'a Clock,
}

/// The path at which a provider's webhooks arrive.
pub(crate) fn webhook_path(provider: &ProviderName) -> String {
    format!("/v1/webhooks/{provider}")
}

/// The configured providers, by name.
#[derive(Clone)]
pub(crate) struct Providers(Arc<BTreeMap<ProviderName, Arc<dyn Provider>>>);

impl Providers {
    pub(crate) fn build(config: &Config, clock: &Clock) -> Result<Self, ConfigError> {
        let build = |provider: &ProviderConfig| {
            let Some((_, build)) = KINDS.iter().find(|(kind, _)| *kind == provider.shared.kind) else {
                let kinds: Vec<_> = KINDS.iter().map(|(kind, _)| *kind).collect();
                return Err(provider.fault("kind", format_args!("expected one of {}", kinds.join(", "))));
            };
            let setup = Setup { config: provider, public_url: config.settings.public_url.as_ref(), clock };
            Ok((provider.name.clone(), build(&setup)?))
        };
        config.providers.values().map(build).collect()
    }

    pub(crate) fn get(&self, name: &ProviderName) -> Option<&Arc<dyn Provider>> {
        self.0.get(name)
    }

    pub(crate) fn abilities(&self) -> BTreeMap<ProviderName, Abilities> {
        self.0.iter().map(|(name, provider)| (name.clone(), provider.abilities())).collect()
    }
}

impl FromIterator<(ProviderName, Arc<dyn Provider>)> for Providers {
    fn from_iter<I: IntoIterator<Item = (ProviderName, Arc<dyn Provider>)>>(providers: I) -> Self {
        Self(Arc::new(providers.into_iter().collect()))
    }
}
