//! One adapter per provider. An adapter builds requests, reads replies and verifies webhooks;
//! it stores nothing and decides no state.

mod api;
mod checkup;
mod code;
#[cfg(test)]
mod conformance;
mod console;
mod email;
mod failed_status;
mod gateway;
mod hmac_keys;
mod http;
pub(crate) mod imitation;
mod json;
mod mailgun;
mod mime;
mod oauth2;
mod options;
mod postmark;
mod resend;
mod sendgrid;
#[cfg_attr(not(feature = "aws"), path = "ses/left_out.rs")]
mod ses;
mod smtp;
pub(crate) mod standard_webhooks;
mod times;
mod twilio;
mod webhook;
mod whatsapp;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};

pub(crate) use self::smtp::BounceAddress;
pub(crate) use self::webhook::{Acknowledgement, Item, Webhook, WebhookError, WebhookRequest};
use crate::clock::Clock;
use crate::config::{Config, ConfigError, HttpUrl, ProviderConfig};
use crate::domain::attempt::Reply;
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::message::content::Content;
use crate::domain::message::needs::Abilities;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::receipt::{LookupAnswer, Receipt, ReceiptKind};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

type Build = fn(&Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError>;

/// Every `kind`. A new provider is a module and a line here.
const KINDS: &[(&str, Build)] = &[
    ("console", console::build),
    ("gateway", gateway::build),
    ("mailgun", mailgun::build),
    ("postmark", postmark::build),
    ("resend", resend::build),
    ("sendgrid", sendgrid::build),
    ("ses", ses::build),
    ("smtp", smtp::build),
    ("twilio", twilio::build),
    ("whatsapp", whatsapp::build),
];

/// The name under which a provider is given our message ID, to echo in its events.
const ECHO_KEY: &str = "outbox_id";

/// A way to reach recipients.
#[async_trait]
pub(crate) trait Provider: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Makes one call. It is given only messages whose needs [`Provider::abilities`] meets.
    async fn send(&self, message: &Outgoing) -> Reply;

    /// Asks how a message fared. It is called only in the ways that the abilities offer.
    async fn look_up(&self, _question: &Lookup) -> LookupAnswer {
        LookupAnswer::CannotSay
    }

    /// Verifies a webhook and, only then, reads it.
    async fn read_webhook(&self, _request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        Err(WebhookError::Unverified("this kind of provider sends no webhooks".into()))
    }

    /// Its own events in a webhook that came to another provider's URL, if it too can verify that.
    fn read_shared_webhook(&self, _request: &WebhookRequest) -> Vec<Item> {
        Vec::new()
    }

    /// Set if a webhook that brings a reply must be answered in a form of the provider's own.
    fn reply_acknowledgement(&self) -> Option<Acknowledgement> {
        None
    }

    /// Set if its bounces come back by mail.
    fn bounce_address(&self) -> Option<&BounceAddress> {
        None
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
    /// Its `provider_options` for this provider, none of which is a reserved field.
    pub(crate) options: Map<String, Value>,
    pub(crate) expires_at: Option<Timestamp>,
    /// Whether it should now leave without a copy that the provider puts off.
    pub(crate) is_last_attempt: bool,
}

/// Which message a provider is being asked about.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) message_id: MessageId,
    /// `None` after an unknown outcome, when only our own ID can find it.
    pub(crate) correlation_id: Option<CorrelationId>,
    /// The message's `progress.recipient`, which tells its own fate from that of its copies.
    pub(crate) recipient: Option<RecipientKey>,
}

impl Lookup {
    /// A provider that does not answer in time cannot say.
    pub(crate) async fn ask(&self, adapter: &dyn Provider, clock: &Clock, timeout: Duration) -> LookupAnswer {
        clock.before(clock.now() + timeout, adapter.look_up(self)).await.unwrap_or(LookupAnswer::CannotSay)
    }

    /// Of all that a provider has on record, the event that says most about the message's own recipient.
    fn answer_from(&self, events: impl IntoIterator<Item = Receipt>) -> LookupAnswer {
        let weight = |event: &Receipt| {
            let own = event.recipient.as_deref().is_none_or(|named| self.is_about(named));
            let finality = match event.kind {
                ReceiptKind::Complained | ReceiptKind::Note => return None,
                ReceiptKind::InTransit => 0,
                ReceiptKind::Deferred => 1,
                ReceiptKind::Returned(_) => 2,
                ReceiptKind::SoftBounce | ReceiptKind::OptedOut => 3,
                ReceiptKind::Delivered => 4,
                ReceiptKind::HardBounce => 5,
            };
            Some((own, finality))
        };
        let telling = events.into_iter().filter(|event| weight(event).is_some());
        telling.max_by_key(weight).map_or(LookupAnswer::CannotSay, LookupAnswer::Found)
    }

    fn is_about(&self, address: &str) -> bool {
        self.recipient.is_none_or(|key| key == RecipientKey::of_text(address))
    }
}

/// One finding about a provider's set-up, in words for an operator.
#[derive(Clone, Debug, PartialEq)]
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

impl Setup<'_> {
    /// The file that the setting `key` names.
    fn read_file(&self, key: &str, path: &Path) -> Result<Vec<u8>, ConfigError> {
        std::fs::read(path).map_err(|error| self.config.fault(key, format_args!("{}: {error}", path.display())))
    }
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

    /// What the other providers find of their own in a webhook that came to `addressee`.
    pub(crate) fn shares_in(
        &self,
        request: &WebhookRequest,
        addressee: &ProviderName,
    ) -> Vec<(ProviderName, Vec<Item>)> {
        let others = self.0.iter().filter(|(name, _)| *name != addressee);
        let shares = others.map(|(name, provider)| (name, provider.read_shared_webhook(request)));
        shares.filter(|(_, items)| !items.is_empty()).map(|(name, items)| (name.clone(), items)).collect()
    }

    pub(crate) fn bounce_addresses(&self) -> impl Iterator<Item = (&ProviderName, &BounceAddress)> {
        self.0.iter().filter_map(|(name, provider)| Some((name, provider.bounce_address()?)))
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
