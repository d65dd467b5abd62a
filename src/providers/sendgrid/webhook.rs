//! SendGrid's Event Webhook: an ECDSA signature over a batch of events.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::domain::cause::Cause;
use crate::domain::ids::CorrelationId;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Handback, Receipt, ReceiptKind};
use crate::providers::json::{phrase, text, unparsed_elements};
use crate::providers::{ECHO_KEY, Item, WebhookError, WebhookRequest, code};

/// The webhook's names for events, and Email Activity's.
const EVENTS: &str = "processed deferred delivered bounce bounced dropped spamreport open click unsubscribe \
    group_unsubscribe group_resubscribe cancel_drop";

pub(super) struct VerificationKeys(Vec<ParsedPublicKey>);

impl VerificationKeys {
    /// Each is a P-256 public key in base64, with or without PEM's lines around it.
    pub(super) fn parse(texts: &[String]) -> Option<Self> {
        let key = |text: &String| {
            let base64: String = text.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
            ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, BASE64_STANDARD.decode(base64).ok()?).ok()
        };
        texts.iter().map(key).collect::<Option<_>>().map(Self)
    }

    /// The timestamp's age is not checked. SendGrid retries for a day and does not say that it signs
    /// again, while an event that is replayed changes nothing.
    pub(super) fn verify(&self, request: &WebhookRequest) -> Result<(), WebhookError> {
        let signature = BASE64_STANDARD.decode(request.proof("x-twilio-email-event-webhook-signature")?);
        let signature = signature.map_err(|_| WebhookError::NO_MATCH)?;
        let timestamp = request.proof("x-twilio-email-event-webhook-timestamp")?;
        // Nothing separates it from the body, so anything but digits could be the body's start.
        if !timestamp.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(WebhookError::because("the timestamp is not a number"));
        }
        let signed = [timestamp.as_bytes(), &request.body].concat();
        WebhookError::unless_any(&self.0, |key| key.verify_sig(&signed, &signature).is_ok())
    }
}

pub(super) fn items(body: &str) -> Vec<Item> {
    unparsed_elements(body).into_iter().map(|event| Item::read(event, receipt)).collect()
}

/// Events name a message by the ID that its send returned, a dot, and a suffix for routing.
pub(super) fn about(long_id: &str, receipt: Receipt) -> Receipt {
    let (id, alias) = long_id.split_once('.').map_or((long_id, None), |(id, _)| (id, CorrelationId::new(long_id)));
    Receipt { alias, ..receipt }.with_correlation_id(Some(id))
}

pub(super) fn named(kind: ReceiptKind, name: &str) -> Receipt {
    Receipt::new(kind).with_code(code::known(EVENTS, name))
}

/// SendGrid dropped the message without trying it. An address on its own lists is not taken as
/// proof that there is no such recipient.
pub(super) fn dropped(reason: &str) -> Receipt {
    let (kind, cause) = match reason {
        _ if reason.contains("Package Quota") => (ReceiptKind::Returned(Handback::Blocked), Cause::QuotaSpent),
        "Bounced Address" | "Unsubscribed Address" | "Spam Reporting Address" => {
            (ReceiptKind::SoftBounce, Cause::ProviderSuppressed)
        }
        "Invalid" => (ReceiptKind::SoftBounce, Cause::InvalidAddress),
        "Spam Content" => (ReceiptKind::SoftBounce, Cause::SpamPolicy),
        _ => (ReceiptKind::SoftBounce, Cause::MessageRefused),
    };
    named(kind, "dropped").because(cause)
}

/// Its batch was cancelled at SendGrid, or stayed paused for too long, so no other event will come.
pub(super) fn cancelled() -> Receipt {
    named(ReceiptKind::SoftBounce, "cancel_drop").because(Cause::MessageRefused)
}

fn bounce(event: &Value, words: &str) -> Receipt {
    let class = match (text(&event["type"]), text(&event["bounce_classification"])) {
        (_, "Reputation" | "Content") => BounceClass::Other(Cause::SpamPolicy),
        ("blocked" | "expired", _) => BounceClass::Temporary,
        (_, class) if class.starts_with("Frequency") || class.starts_with("Technical") => BounceClass::Temporary,
        (_, "Invalid Address") => BounceClass::NoSuchRecipient,
        _ => BounceClass::Permanent,
    };
    Receipt::bounce(class, words, "bounce")
}

fn receipt(event: &Value) -> Option<Receipt> {
    let (name, reason) = (event["event"].as_str()?, text(&event["reason"]));
    let words = phrase([&event["status"], &event["reason"], &event["response"]]);
    let (receipt, detail) = match name {
        "processed" => (named(ReceiptKind::InTransit, name), name),
        "deferred" => (named(ReceiptKind::Deferred, name).explained_by(&words), &*words),
        "delivered" => (named(ReceiptKind::Delivered, name), &*words),
        "bounce" => (bounce(event, &words), &*words),
        "dropped" => (dropped(reason), reason),
        "cancel_drop" => (cancelled(), &*words),
        "spamreport" => (named(ReceiptKind::Complained, name), &*words),
        _ => (named(ReceiptKind::Note, name), name),
    };
    let receipt = about(text(&event["sg_message_id"]), receipt).with_message_id(event[ECHO_KEY].as_str());
    Some(
        receipt
            .with_recipient(event["email"].as_str())
            .with_event_id(event["sg_event_id"].as_str())
            .with_detail(detail),
    )
}
