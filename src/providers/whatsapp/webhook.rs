//! Meta's webhook: its handshake, its signature, its statuses and its replies.

use aws_lc_rs::hmac::HMAC_SHA256;
use axum::http::Method;
use serde_json::Value;

use super::{errors, inbound};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::json::{MOST_EVENTS, phrase, tree, unparsed_elements, unparsed_field, word};
use crate::providers::{Item, Webhook, WebhookError, WebhookRequest, code};

/// One phone number's share of a Meta app's webhook.
pub(super) struct Subscription {
    pub(super) phone_number_id: String,
    pub(super) app_secrets: HmacKeys,
    pub(super) verify_token: HmacKeys,
}

impl Subscription {
    pub(super) fn read(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        if request.method == Method::GET {
            return self.handshake(request);
        }
        self.verify(request)?;
        let body = request.text();
        let items = self.items(&body, true).unwrap_or_else(|| vec![Item::unreadable(body.as_bytes())]);
        Ok(Webhook::events(items))
    }

    /// An app has one callback URL for all its numbers. Our own secret must verify too, so that one app cannot speak
    /// for another's number.
    pub(super) fn read_shared(&self, request: &WebhookRequest) -> Vec<Item> {
        self.verify(request).ok().and_then(|()| self.items(&request.text(), false)).unwrap_or_default()
    }

    fn verify(&self, request: &WebhookRequest) -> Result<(), WebhookError> {
        let signature =
            request.proof("x-hub-signature-256")?.strip_prefix("sha256=").and_then(|tag| hex::decode(tag).ok());
        self.app_secrets.verify(HMAC_SHA256, &[&request.body], signature.as_slice())
    }

    fn handshake(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        let subscribing = request.parameter("hub.mode").is_some_and(|mode| mode == "subscribe");
        let known =
            request.parameter("hub.verify_token").is_some_and(|token| self.verify_token.includes(token.as_bytes()));
        match request.parameter("hub.challenge") {
            Some(challenge) if subscribing && known => Ok(Webhook::Handshake(challenge.into_owned())),
            _ => Err(WebhookError::because("it is not a handshake with the configured verify_token")),
        }
    }

    /// Inbound messages share the batch. Each is parsed alone, so nothing that a stranger types can spoil the rest.
    fn items(&self, body: &str, came_to_us: bool) -> Option<Vec<Item>> {
        let within = |json, name| unparsed_field(json, name).map(unparsed_elements).unwrap_or_default();
        let ours = unparsed_elements(unparsed_field(body, "entry")?)
            .into_iter()
            .flat_map(|entry| within(entry, "changes"))
            .filter_map(|change| unparsed_field(change, "value"))
            .filter(|value| about(value, "phone_number_id").map_or(came_to_us, |id| id == self.phone_number_id));
        let items = ours.flat_map(|value| {
            let number = about(value, "display_phone_number");
            let statuses = within(value, "statuses").into_iter().map(|status| Item::read(status, receipt));
            let messages = within(value, "messages").into_iter();
            statuses.chain(messages.filter_map(move |message| inbound::item(message, number.as_deref())))
        });
        Some(items.take(MOST_EVENTS + 1).collect())
    }
}

/// What a change says of the number that it is for.
fn about(change: &str, name: &str) -> Option<String> {
    word(&tree(unparsed_field(change, "metadata")?)?[name])
}

fn receipt(status: &Value) -> Option<Receipt> {
    let (name, error) = (status["status"].as_str()?, &status["errors"][0]);
    let named = |kind| Receipt::new(kind).with_code(code::known("sent delivered read played deleted warning", name));
    let receipt = match name {
        "sent" => named(ReceiptKind::InTransit).with_detail(name),
        "delivered" => named(ReceiptKind::Delivered),
        // With the chat open, no `delivered` comes before these.
        "read" | "played" => named(ReceiptKind::Delivered).with_detail(name),
        "failed" => errors::receipt(error).with_detail(&phrase([
            &error["code"],
            &error["title"],
            &error["error_data"]["details"],
        ])),
        _ => named(ReceiptKind::Note).with_detail(name),
    };
    let receipt = receipt.with_correlation_id(status["id"].as_str());
    Some(receipt.with_message_id(status["biz_opaque_callback_data"].as_str()))
}
