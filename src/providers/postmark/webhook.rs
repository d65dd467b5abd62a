//! Postmark's webhooks, which carry a user and password in place of a signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::json::{phrase, text};
use crate::providers::{ECHO_KEY, Item, Webhook, WebhookError, WebhookRequest};

pub(super) fn read(logins: &HmacKeys, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
    if logins.is_empty() {
        return Err(WebhookError::NO_SECRETS);
    }
    let basic =
        request.proof("authorization")?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    let login = basic.and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim()).ok());
    if !login.is_some_and(|login| logins.includes(&login)) {
        return Err(WebhookError::because("the user and password match none in webhook_secrets"));
    }
    Ok(Webhook::events(Item::read_each(&request.text(), |record| match record["FromFull"] {
        Value::Null => receipt(record).map(|receipt| vec![receipt]),
        // Inbound mail.
        _ => Some(Vec::new()),
    })))
}

/// A `Bounce` record is not always a failure: its `Type` says.
pub(super) fn bounce_kind(bounce: &Value) -> ReceiptKind {
    match text(&bounce["Type"]) {
        "HardBounce" | "BadEmailAddress" => ReceiptKind::permanent_bounce(text(&bounce["Details"])),
        "Transient" | "DnsError" => ReceiptKind::Deferred,
        "SpamComplaint" => ReceiptKind::Complained,
        // A `SpamNotification` is the receiving server's verdict, and not the recipient's.
        "SoftBounce" | "Blocked" | "DMARCPolicy" | "VirusNotification" | "SpamNotification" => ReceiptKind::SoftBounce,
        // Never tried.
        "ManuallyDeactivated" | "Unconfirmed" | "SMTPApiError" | "TemplateRenderingFailed" => ReceiptKind::SoftBounce,
        _ => ReceiptKind::Note,
    }
}

fn receipt(record: &Value) -> Option<Receipt> {
    let words = phrase([&record["Type"], &record["Details"]]);
    let (kind, detail) = match record["RecordType"].as_str()? {
        "Delivery" => (ReceiptKind::Delivered, words),
        "Bounce" => (bounce_kind(record), words),
        "SpamComplaint" => (ReceiptKind::Complained, words),
        _ => (ReceiptKind::Note, phrase([&record["RecordType"], &record["SuppressionReason"]])),
    };
    // Only bounces have an ID. The time, under one of its names, tells the rest apart.
    let event_id = phrase(["ID", "DeliveredAt", "ReceivedAt", "ChangedAt"].map(|field| &record[field]));
    let receipt = Receipt::new(kind)
        .with_correlation_id(record["MessageID"].as_str())
        .with_message_id(record["Metadata"][ECHO_KEY].as_str())
        .with_recipient(record["Email"].as_str().or(record["Recipient"].as_str()));
    Some(receipt.with_event_id(Some(&event_id)).with_detail(&detail))
}
