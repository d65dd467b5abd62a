//! Resend's webhook events, and the latest one as a lookup shows it.

use serde_json::Value;

use super::tags;
use crate::domain::cause::Cause;
use crate::domain::receipt::mail_status::MailStatus;
use crate::domain::receipt::{Handback, Receipt, ReceiptKind};
use crate::providers::json::{list, phrase, text};
use crate::providers::{ECHO_KEY, code, email};

const EVENTS: &str =
    "queued scheduled sent delivery_delayed delivered bounced failed suppressed canceled complained opened clicked";

/// None for inbound mail, or for an event about a contact or a domain.
pub(super) fn receipts(event: &Value, event_id: &str) -> Option<Vec<Receipt>> {
    let Some(name) = event["type"].as_str()?.strip_prefix("email.").filter(|name| *name != "received") else {
        return Some(Vec::new());
    };
    let data = &event["data"];
    let (bounce, reason) = (&data["bounce"], &data["failed"]["reason"]);
    let explanation = [&bounce["subType"], &bounce["message"], &data["suppressed"]["message"], reason];
    let words = phrase(explanation.into_iter().chain(list(&bounce["diagnosticCode"])));
    let receipt = match name {
        "bounced" => email::ses_bounce(text(&bounce["type"]), text(&bounce["subType"]), &answer(bounce)),
        "failed" if text(reason).contains("quota") => {
            named(ReceiptKind::Returned(Handback::Blocked), name).because(Cause::QuotaSpent)
        }
        "complained" => named(ReceiptKind::Complained, name),
        _ => named(progress(name), name),
    };
    let receipt = if tags::names_whom_it_is_about(data) { receipt } else { suppressing_nobody(receipt) };
    let receipt = receipt
        .with_correlation_id(data["email_id"].as_str())
        .with_message_id(data["tags"][ECHO_KEY].as_str())
        .with_event_id(Some(event_id))
        .with_detail(if words.is_empty() { name } else { &words });
    Some(email::for_each_recipient(receipt, &data["to"]))
}

/// The mail server's answer. The `message` is Resend's stock advice, whose talk of reputation or spam says nothing of
/// this bounce, so it counts only where it stands alone and says that there is no such recipient.
fn answer(bounce: &Value) -> String {
    let (replies, advice) = (phrase(list(&bounce["diagnosticCode"])), text(&bounce["message"]));
    let is_plain = replies.is_empty() && MailStatus::read(advice).cause() == Some(Cause::NoSuchRecipient);
    if is_plain { advice.to_owned() } else { replies }
}

/// For an event that may be about another of the message's recipients.
fn suppressing_nobody(receipt: Receipt) -> Receipt {
    match receipt.kind {
        ReceiptKind::HardBounce => Receipt { kind: ReceiptKind::SoftBounce, ..receipt }.because(Cause::Undeliverable),
        ReceiptKind::Complained => Receipt { kind: ReceiptKind::Note, ..receipt },
        _ => receipt,
    }
}

/// A lookup shows only the last event of any recipient, and no bounce's cause.
pub(super) fn latest(found: &Value) -> Receipt {
    let name = text(&found["last_event"]);
    let has_copies = ["cc", "bcc"].iter().any(|field| !list(&found[field]).is_empty());
    let kind = match name {
        _ if has_copies => ReceiptKind::Note,
        "opened" | "clicked" | "complained" => ReceiptKind::Delivered,
        other => progress(other),
    };
    named(kind, name).with_detail(name)
}

fn named(kind: ReceiptKind, name: &str) -> Receipt {
    let cause = (name == "suppressed").then_some(Cause::ProviderSuppressed);
    Receipt::new(kind).with_code(code::known(EVENTS, name)).because(cause)
}

fn progress(name: &str) -> ReceiptKind {
    match name {
        "queued" | "scheduled" | "sent" => ReceiptKind::InTransit,
        "delivery_delayed" => ReceiptKind::Deferred,
        "delivered" => ReceiptKind::Delivered,
        "bounced" | "failed" | "suppressed" | "canceled" => ReceiptKind::SoftBounce,
        _ => ReceiptKind::Note,
    }
}
