//! Mailgun's events, which its webhooks, its Logs and its Events API write nearly alike.

use std::time::Duration;

use aws_lc_rs::hmac::HMAC_SHA256;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::domain::cause::Cause;
use crate::domain::ids::CorrelationId;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::time::Timestamp;
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::json::{phrase, text, tree};
use crate::providers::{ECHO_KEY, Item, Webhook, WebhookError, WebhookRequest, code};

/// Longer than Mailgun's eight hours of retries. A signature is good for twice this, which must
/// stay below the three days for which its token is remembered.
const TOLERANCE: Duration = Duration::from_hours(24);

const EVENTS: &str = "accepted delivered failed rejected complained opened clicked unsubscribed stored";
const REASONS: &str = "bounce hardfail generic old espblock blacklisted greylisted suppress-bounce \
    suppress-complaint suppress-unsubscribe";

#[derive(Deserialize)]
struct Post<'a> {
    signature: Signature,
    #[serde(borrow, rename = "event-data")]
    event: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Signature {
    timestamp: String,
    token: String,
    signature: String,
}

/// The signature does not cover the event, so its token is good for one event only.
pub(super) fn read_webhook(keys: &HmacKeys, request: &WebhookRequest, now: Timestamp) -> Result<Webhook, WebhookError> {
    let body = request.text();
    let Post { signature: Signature { timestamp, token, signature }, event } =
        serde_json::from_str(&body).map_err(|_| WebhookError::because("the body is not JSON with a signature"))?;
    keys.verify(HMAC_SHA256, &[timestamp.as_bytes(), token.as_bytes()], hex::decode(signature).ok().as_slice())?;
    // Nothing separates the two, so this check also stops a digit being moved to make a new token.
    if !timestamp.parse::<i64>().is_ok_and(|signed| signed.abs_diff(now.seconds()) <= TOLERANCE.as_secs()) {
        return Err(WebhookError::because("the timestamp is more than a day from our clock"));
    }
    Ok(Webhook::Events { items: vec![Item::read(event.map_or("", RawValue::get), receipt)], nonce: Some(token) })
}

/// A send returns the ID in angle brackets, and events name it without them.
pub(super) fn unbracketed(id: &str) -> &str {
    id.trim().trim_start_matches('<').trim_end_matches('>')
}

pub(super) fn receipt(event: &Value) -> Option<Receipt> {
    let status = &event["delivery-status"];
    let (name, reason) = (event["event"].as_str()?, text(&event["reason"]));
    let said = |fields: &[&str]| Vec::from_iter(fields.iter().map(|field| &status[*field]));
    let text_of_reply = said(&["message", "description"]);
    // Where Mailgun gave up, the code and message are its own, and the server's are the last ones.
    let gave_up = reason == "old" || phrase(text_of_reply.clone()).is_empty();
    let rest = [text_of_reply, said(if gave_up { &["last-code", "last-message"] } else { &[] })].concat();
    let answer = phrase([said(&["enhanced-code", "bounce-code", "code"]), rest.clone()].concat());
    let reasons = vec![&event["reason"], &event["reject"]["reason"]];
    let words = phrase([reasons, said(&["code", "enhanced-code", "bounce-code"]), rest].concat());
    let code = [code::known(REASONS, reason), code::known(EVENTS, name)].into_iter().find(|code| !code.is_empty());
    let named = |kind| Receipt::new(kind).with_code(code.unwrap_or_default());
    let bounce = |class| Receipt::bounce(class, &answer, code.unwrap_or_default());
    let (receipt, detail) = match (name, text(&event["severity"]), reason) {
        ("accepted", ..) => (named(ReceiptKind::InTransit), "accepted".to_owned()),
        ("delivered", ..) => (named(ReceiptKind::Delivered), words),
        ("rejected", ..) => (bounce(BounceClass::Other(Cause::MessageRefused)), words),
        ("failed", "permanent", "bounce" | "hardfail" | "generic") if status["bounce-type"] != "soft" => {
            (bounce(BounceClass::Permanent), words)
        }
        ("failed", "permanent", "espblock" | "blacklisted") => (bounce(BounceClass::Other(Cause::SpamPolicy)), words),
        ("failed", "permanent", _) if reason.starts_with("suppress-") => {
            (bounce(BounceClass::Other(Cause::ProviderSuppressed)), words)
        }
        ("failed", "permanent", _) => (bounce(BounceClass::Temporary), words),
        ("failed", ..) => (named(ReceiptKind::Deferred).explained_by(&answer), words),
        ("complained", ..) => (named(ReceiptKind::Complained), words),
        (other, ..) => (named(ReceiptKind::Note), other.to_owned()),
    };
    let id = CorrelationId::new(unbracketed(text(&event["message"]["headers"]["message-id"])));
    let alias = id.as_ref().and_then(|id| CorrelationId::new(&format!("<{id}>")));
    // Logs have the variables as JSON in a string.
    let in_text = event["user-variables"].as_str().and_then(tree);
    let receipt = Receipt { correlation_id: id, alias, ..receipt }
        .with_message_id(in_text.as_ref().unwrap_or(&event["user-variables"])[ECHO_KEY].as_str())
        .with_recipient(event["recipient"].as_str());
    // An event's ID is unique only within a day.
    let event_id = phrase(["id", "timestamp", "@timestamp"].map(|field| &event[field]));
    Some(receipt.with_event_id(Some(&event_id)).with_detail(&detail))
}
