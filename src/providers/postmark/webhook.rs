//! Postmark's webhooks, which carry a user and password in place of a signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::domain::cause::Cause;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::json::{phrase, text};
use crate::providers::{ECHO_KEY, Item, Webhook, WebhookError, WebhookRequest, code};

const RECORDS: &str = "Delivery Bounce SpamComplaint Open Click SubscriptionChange";
const BOUNCES: &str = "HardBounce BadEmailAddress Transient DnsError SpamComplaint SoftBounce Blocked DMARCPolicy \
    VirusNotification SpamNotification ManuallyDeactivated Unconfirmed SMTPApiError TemplateRenderingFailed \
    AutoResponder AddressChange ChallengeVerification Subscribe Unsubscribe OpenRelayTest InboundError Unknown";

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
pub(super) fn bounce(record: &Value) -> Receipt {
    let (name, answer) = (text(&record["Type"]), text(&record["Details"]));
    let code = code::known(BOUNCES, name);
    let class = match name {
        "HardBounce" => BounceClass::Permanent,
        "BadEmailAddress" => BounceClass::NoSuchRecipient,
        "SoftBounce" => BounceClass::Temporary,
        // A `SpamNotification` is the receiving server's verdict, and not the recipient's.
        "Blocked" | "DMARCPolicy" | "VirusNotification" | "SpamNotification" => BounceClass::Other(Cause::SpamPolicy),
        // Never tried.
        "ManuallyDeactivated" | "Unconfirmed" => BounceClass::Other(Cause::ProviderSuppressed),
        "SMTPApiError" => BounceClass::Other(Cause::MessageRefused),
        "TemplateRenderingFailed" => BounceClass::Other(Cause::TemplateRefused),
        "Transient" | "DnsError" => return Receipt::new(ReceiptKind::Deferred).with_code(code).explained_by(answer),
        "SpamComplaint" => return Receipt::new(ReceiptKind::Complained).with_code(code),
        _ => return Receipt::new(ReceiptKind::Note).with_code(code),
    };
    Receipt::bounce(class, answer, code)
}

fn receipt(record: &Value) -> Option<Receipt> {
    let (name, words) = (record["RecordType"].as_str()?, phrase([&record["Type"], &record["Details"]]));
    let named = |kind| Receipt::new(kind).with_code(code::known(RECORDS, name));
    let (receipt, detail) = match name {
        "Delivery" => (named(ReceiptKind::Delivered), words),
        "Bounce" => (bounce(record), words),
        "SpamComplaint" => (named(ReceiptKind::Complained), words),
        _ => (named(ReceiptKind::Note), phrase([&record["RecordType"], &record["SuppressionReason"]])),
    };
    // Only bounces have an ID. The time, under one of its names, tells the rest apart.
    let event_id = phrase(["ID", "DeliveredAt", "ReceivedAt", "ChangedAt"].map(|field| &record[field]));
    let receipt = receipt
        .with_correlation_id(record["MessageID"].as_str())
        .with_message_id(record["Metadata"][ECHO_KEY].as_str())
        .with_recipient(record["Email"].as_str().or(record["Recipient"].as_str()));
    Some(receipt.with_event_id(Some(&event_id)).with_detail(&detail))
}
