//! The `gateway` provider: Remito's own protocol, for the sandbox and in-house gateways.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::standard_webhooks::{self, Secret};
use super::{Item, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http};
use crate::clock::Clock;
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Fault, Outcome, Reply};
use crate::domain::content::Content;
use crate::domain::ids::MessageId;
use crate::domain::needs::{Abilities, Needs};
use crate::domain::receipt::{Finding, Receipt, ReceiptKind};
use crate::domain::vocabulary::Channel;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    base_url: HttpUrl,
    api_key: Option<SecretString>,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
    #[serde(default)]
    idempotent: bool,
    lookup: Option<bool>,
}

struct Gateway {
    client: Client,
    url: String,
    keys: Keys,
    from: Option<String>,
    secrets: Vec<Secret>,
    clock: Clock,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let keys: Keys = setup.config.own_keys()?;
    let secrets = keys.webhook_secrets.iter().map(Secret::parse).collect::<Result<_, _>>();
    Ok(Arc::new(Gateway {
        client: http::client(setup)?,
        url: keys.base_url.join("/v1/messages"),
        from: setup.config.shared.from.clone(),
        secrets: secrets.map_err(|error| setup.config.fault("webhook_secrets", error))?,
        clock: setup.clock.clone(),
        keys,
    }))
}

#[derive(Serialize)]
struct SendRequest<'a> {
    reference: MessageId,
    channel: Channel,
    to: String,
    #[serde(rename = "from", skip_serializing_if = "Option::is_none")]
    default_from: Option<&'a str>,
    #[serde(flatten)]
    content: &'a Content,
}

impl Gateway {
    fn authorised(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.keys.api_key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        }
    }
}

#[async_trait]
impl Provider for Gateway {
    fn abilities(&self) -> Abilities {
        let looks_up = self.keys.lookup.unwrap_or(true);
        Abilities {
            looks_up_correlation_id: looks_up,
            looks_up_our_id: looks_up,
            deduplicates_for: self.keys.idempotent.then_some(Duration::MAX),
            lookup_gap: Duration::from_millis(10),
            ..Abilities::new(Channel::ALL, Needs::EVERYTHING)
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let own_sender = message.content.from.is_some();
        let body = SendRequest {
            reference: message.id,
            channel: message.channel,
            to: message.to.to_string(),
            default_from: self.from.as_deref().filter(|_| !own_sender),
            content: &message.content,
        };
        let request = self.client.post(&self.url).header("idempotency-key", &message.idempotency_key).json(&body);
        let answer = match http::exchange(self.authorised(request)).await {
            Ok(answer) => answer,
            Err(reply) => return reply,
        };
        if answer.is_success() {
            return answer
                .accepted(id_text(&answer.json()["correlation_id"]).as_deref().or(answer.header("x-correlation-id")));
        }
        let mut reply = answer.failure(self.clock.now());
        if answer.status == 403 && own_sender {
            // Probably that sender alone, which must not hold up everyone else's messages.
            reply.outcome = Outcome::Failed(Fault::Message);
        }
        reply
    }

    async fn look_up(&self, question: &Lookup) -> Finding {
        let query = match &question.correlation_id {
            Some(id) => ("correlation_id", id.to_string()),
            None => ("reference", question.message_id.to_string()),
        };
        let found = match http::exchange(self.authorised(self.client.get(&self.url).query(&[query]))).await {
            Ok(answer) if answer.status == 200 => answer.json(),
            _ => return Finding::CannotSay,
        };
        let kind = match found["status"].as_str() {
            Some("queued") => ReceiptKind::InTransit,
            Some("delivered") => ReceiptKind::Delivered,
            Some("bounced") => bounce(&found),
            Some("not_found") => return Finding::NotFound,
            _ => return Finding::CannotSay,
        };
        Finding::Found(receipt(kind, &found))
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        standard_webhooks::verify(&self.secrets, request, self.clock.now())?;
        let items = match serde_json::from_slice::<Vec<&RawValue>>(&request.body) {
            Ok(events) => events.iter().map(|event| read_event(event.get().as_bytes())).collect(),
            Err(_) => vec![read_event(&request.body)],
        };
        Ok(Webhook::events(items))
    }
}

/// Some gateways number their messages.
fn id_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn bounce(data: &Value) -> ReceiptKind {
    match data["bounce"].as_str() {
        Some("hard") => ReceiptKind::permanent_bounce(data["detail"].as_str().unwrap_or_default()),
        _ => ReceiptKind::SoftBounce,
    }
}

fn receipt(kind: ReceiptKind, data: &Value) -> Receipt {
    Receipt::new(kind)
        .with_correlation_id(id_text(&data["correlation_id"]).as_deref())
        .with_message_id(data["reference"].as_str())
        .with_recipient(data["recipient"].as_str())
        .with_detail(data["detail"].as_str().unwrap_or_default())
}

fn read_event(raw: &[u8]) -> Item {
    let event: Value = serde_json::from_slice(raw).unwrap_or_default();
    let (Some(name), data) = (event["type"].as_str(), &event["data"]) else { return Item::unreadable(raw) };
    let receipt = match name {
        "message.delivered" => receipt(ReceiptKind::Delivered, data),
        "message.bounced" => receipt(bounce(data), data),
        "message.deferred" => receipt(ReceiptKind::Deferred, data),
        "message.complained" => receipt(ReceiptKind::Complained, data),
        other => receipt(ReceiptKind::Note, data)
            .with_detail(format!("{other} {}", data["detail"].as_str().unwrap_or_default()).trim()),
    };
    if receipt.correlation_id.is_none() && receipt.message_id.is_none() {
        return Item::unreadable(raw);
    }
    Item::Receipt(receipt.with_event_id(event["timestamp"].as_str()))
}
