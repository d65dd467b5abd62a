//! The `gateway` provider: Remito's own protocol, for the sandbox and in-house gateways. Each part
//! of it can be mapped by configuration to what a gateway speaks instead.

mod connection;
mod field_path;
mod inbound;
mod query;
mod report;
mod request;
mod signature;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;

use self::connection::GatewayClient;
use self::query::QueryMapping;
use self::report::WebhookMapping;
use self::request::SendMapping;
use self::signature::Verifier;
use super::checkup::Checkup;
use super::http::Answer;
use super::json::phrase;
use super::{Diagnosis, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest};
use crate::clock::Clock;
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::message::needs::Abilities;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::LookupAnswer;
use crate::domain::receipt::mail_status::MailStatus;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GatewaySettings {
    base_url: HttpUrl,
    api_key: Option<SecretString>,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
    #[serde(default)]
    idempotent: bool,
    lookup: Option<bool>,
    #[serde(default)]
    headers: BTreeMap<String, SecretString>,
    oauth2: Option<super::oauth2::OAuth2Settings>,
    #[serde(default)]
    send: request::SendSettings,
    #[serde(default)]
    query: query::QuerySettings,
    #[serde(default)]
    webhook: report::WebhookSettings,
    signature: Option<signature::SignatureSettings>,
}

struct Gateway {
    connection: GatewayClient,
    send: SendMapping,
    query: QueryMapping,
    webhook: WebhookMapping,
    verifier: Verifier,
    from: Option<String>,
    idempotent: bool,
    clock: Clock,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: GatewaySettings = setup.config.own_settings()?;
    let connection = GatewayClient::new(setup, &settings)?;
    let webhook = WebhookMapping::new(settings.webhook, settings.send.channel_names.clone());
    let send = SendMapping::new(setup, &settings.base_url, settings.send)?;
    Ok(Arc::new(Gateway {
        connection,
        query: QueryMapping::new(
            setup,
            &settings.base_url,
            settings.query,
            settings.lookup.unwrap_or(true),
            send.carries_reference(),
        )?,
        send,
        webhook,
        verifier: Verifier::new(setup, settings.signature, &settings.webhook_secrets)?,
        from: setup.config.shared.from.clone(),
        idempotent: settings.idempotent,
        clock: setup.clock.clone(),
        checkup: Checkup::with_webhooks(setup)
            .wants_secrets(!settings.webhook_secrets.is_empty(), "the secret with which the gateway signs"),
    }))
}

/// The URL of the path in the setting `key`.
fn url_of(setup: &Setup<'_>, key: &str, base_url: &HttpUrl, path: &str) -> Result<String, ConfigError> {
    path.starts_with('/').then(|| base_url.join(path)).ok_or_else(|| setup.config.fault(key, "must start with /"))
}

impl Gateway {
    /// The protocol has no error codes, and a gateway may echo the request anywhere, so this has no code.
    fn refusal(&self, message: &Outgoing, answer: &Answer) -> Reply {
        let now = self.clock.now();
        let sender = |from: &Option<String>| from.as_deref().map(RecipientKey::of_text);
        let own_sender = sender(&message.content.from).is_some_and(|own| Some(own) != sender(&self.from));
        if answer.status == 403 && own_sender {
            // Probably that sender alone, however many recipients it writes to.
            return answer.explained(now, Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused)), "", "");
        }
        let (reply, said) = (answer.failure(now), answer.json());
        match MailStatus::read(&phrase(["error", "message", "detail"].map(|field| &said[field]))).cause() {
            Some(cause) if reply.outcome == Outcome::Rejected(None) => reply.because(cause),
            _ => reply,
        }
    }
}

#[async_trait]
impl Provider for Gateway {
    fn abilities(&self) -> Abilities {
        Abilities {
            looks_up_correlation_id: self.query.by_correlation_id.is_some(),
            looks_up_our_id: self.query.by_reference.is_some(),
            deduplicates_for: self.idempotent.then_some(Duration::MAX),
            lookup_gap: Duration::from_millis(10),
            ..self.send.abilities()
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let answer = match self.connection.exchange(|client| self.send.request(client, message)).await {
            Ok(answer) => answer,
            Err(reply) => return reply,
        };
        if answer.is_success() {
            return answer.accepted(self.send.correlation_id(&answer).as_deref());
        }
        self.refusal(message, &answer)
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(url) = self.query.url(question) else { return LookupAnswer::CannotSay };
        match self.connection.exchange(|client| client.get(&url)).await {
            Ok(answer) if answer.status == 200 => self.query.finding(&answer.json()),
            _ => LookupAnswer::CannotSay,
        }
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.verifier.verify(request, self.clock.now())?;
        Ok(Webhook::events(self.webhook.items(&request.text())))
    }

    /// Asks about a message that does not exist.
    async fn diagnose(&self) -> Vec<Diagnosis> {
        let message_id = MessageId::default();
        let correlation_id = self.query.by_reference.is_none().then(|| message_id.to_string().as_str().into());
        let finding = match self.query.url(&Lookup { message_id, correlation_id, recipient: None }) {
            Some(url) => {
                let answer = self.connection.exchange(|client| client.get(&url)).await;
                self.checkup.credentials("api_key, oauth2 or headers", &answer)
            }
            None => Diagnosis::Doubtful(
                "lookups are off, so the credentials cannot be checked without a send; send a message to try them"
                    .to_owned(),
            ),
        };
        self.checkup.report(finding)
    }
}
