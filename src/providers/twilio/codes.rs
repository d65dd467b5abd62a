//! Twilio's error codes and message statuses.

use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::{Handback, Receipt, ReceiptKind};
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::code;

const STATUSES: &str =
    "accepted scheduled queued sending sent delivered read failed undelivered canceled partially_delivered";

/// An error's code, if it has the shape of one.
pub(super) fn checked(code: &str) -> &str {
    code::number(code, 5)
}

/// What a code means for a refused send. The same codes come in statuses, for the same causes.
pub(super) fn meaning(code: &str) -> Option<(Outcome, Cause)> {
    let rejected = |cause| (Outcome::Rejected(None), cause);
    Some(match code {
        // The recipient sent STOP.
        "21610" => (Outcome::Rejected(Some(SuppressionCause::OptOut)), Cause::OptedOut),
        "21408" => (Outcome::Failed(Scope::Country), Cause::CountryNotEnabled),
        // A number that a trial account has not verified.
        "21608" => (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed),
        // A sender or a messaging service may be refused for one country or channel, and serve the rest.
        "21212" | "21603" | "21606" | "21659" | "21660" | "21703" | "30032" | "30034" | "63007" => {
            (Outcome::Failed(Scope::Sender), Cause::SenderRefused)
        }
        "20003" => (Outcome::Blocked, Cause::CredentialsRefused),
        "10001" | "20005" | "30002" => (Outcome::Blocked, Cause::AccountSuspended),
        // The callback URL and the messaging service.
        "21609" | "21701" => (Outcome::Blocked, Cause::Misconfigured),
        // Too many requests, a full queue, and WhatsApp's rate limit.
        "20429" | "21611" | "30001" | "63018" => (Outcome::Throttled, Cause::RateLimited),
        "21211" | "21614" => rejected(Cause::InvalidNumber),
        "30005" | "63003" => rejected(Cause::NoSuchRecipient),
        "21612" | "30003" | "30006" => rejected(Cause::RecipientUnreachable),
        "21617" => rejected(Cause::TooLarge),
        "30007" => rejected(Cause::SpamPolicy),
        "30036" => rejected(Cause::Expired),
        "63016" => rejected(Cause::WindowClosed),
        _ => return None,
    })
}

/// No code makes a hard bounce: Twilio says that they may change, and carriers report numbers
/// that work as unknown.
pub(super) fn receipt(status: &str, code: &str, explanation: &str) -> Receipt {
    let kind = match (status, code) {
        ("accepted" | "scheduled" | "queued" | "sending" | "sent", _) => ReceiptKind::InTransit,
        ("delivered" | "read", _) => ReceiptKind::Delivered,
        ("failed" | "undelivered", "30001" | "63018") => ReceiptKind::Returned(Handback::Throttled),
        ("failed" | "undelivered", "30002") => ReceiptKind::Returned(Handback::Blocked),
        ("failed" | "undelivered" | "canceled", _) => ReceiptKind::SoftBounce,
        _ => ReceiptKind::Note,
    };
    let words: Vec<_> = [status, code, explanation].into_iter().filter(|words| !words.is_empty()).collect();
    let receipt = Receipt::new(kind).with_code(code::known(STATUSES, status)).with_code(checked(code));
    receipt.because(meaning(code).map(|(_, cause)| cause)).with_detail(&words.join(": "))
}
