//! Twilio's error codes and message statuses.

use crate::domain::attempt::{Outcome, Scope};
use crate::domain::receipt::{Handback, Receipt, ReceiptKind};
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::sender_refused;

/// What the code of a refused send means, where the HTTP status would say otherwise.
pub(super) fn outcome(code: &str, own_sender: bool) -> Option<Outcome> {
    Some(match code {
        // The recipient sent STOP.
        "21610" => Outcome::Rejected(Some(SuppressionCause::OptOut)),
        // A country that is not enabled, a number that a trial account has not verified, and a
        // sender that lacks WhatsApp but can still send SMS.
        "21408" | "21608" | "63007" => Outcome::Failed(Scope::Message),
        "21212" | "21603" | "21606" | "21659" | "21660" => sender_refused(own_sender),
        // The account, the callback URL and the messaging service.
        "20003" | "20005" | "20404" | "21609" | "21701" | "21703" => Outcome::Blocked,
        // Too many requests, and a sender's full queue.
        "20429" | "21611" => Outcome::Throttled,
        _ => return None,
    })
}

/// No code makes a hard bounce: Twilio says that they may change, and carriers report numbers
/// that work as unknown.
pub(super) fn receipt(status: &str, code: &str, explanation: &str) -> Receipt {
    let kind = match (status, code) {
        ("accepted" | "scheduled" | "queued" | "sending" | "sent", _) => ReceiptKind::InTransit,
        ("delivered" | "read", _) => ReceiptKind::Delivered,
        // A full queue, and WhatsApp's rate limit.
        ("failed" | "undelivered", "30001" | "63018") => ReceiptKind::Returned(Handback::Throttled),
        // A suspended account.
        ("failed" | "undelivered", "30002") => ReceiptKind::Returned(Handback::Blocked),
        ("failed" | "undelivered" | "canceled", _) => ReceiptKind::SoftBounce,
        _ => ReceiptKind::Note,
    };
    let advice = if code == "63016" { "send a template: WhatsApp's 24-hour window is closed" } else { "" };
    let words: Vec<_> = [status, code, advice, explanation].into_iter().filter(|words| !words.is_empty()).collect();
    Receipt::new(kind).with_detail(&words.join(": "))
}
