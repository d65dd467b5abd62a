//! Meta's error codes. The same ones come in the answer to a send and in a `failed` status, and
//! the HTTP status beside them varies.

use serde_json::Value;

use crate::domain::attempt::{Outcome, Scope};
use crate::domain::receipt::{Handback, ReceiptKind};

const WINDOW_CLOSED: u64 = 131_047;

/// `None` for a code that we do not know.
pub(super) fn outcome(error: &Value) -> Option<Outcome> {
    Some(match error["code"].as_u64()? {
        // The limits of the app, the account and the number.
        4 | 80_007 | 130_429 => Outcome::Throttled,
        // Too many messages to this one recipient.
        131_056 => Outcome::Failed(Scope::Message),
        1 | 2 | 131_000 | 131_016 | 131_057 | 133_004 => Outcome::Failed(Scope::Provider),
        // The token and its rights.
        0 | 3 | 10 | 190 | 200..=299 | 131_005 => Outcome::Blocked,
        // The account's standing, payment, registration and messaging limits.
        368 | 131_031 | 131_037 | 131_042 | 131_045 | 131_048 | 131_064 | 133_010 => Outcome::Blocked,
        // There is no such phone_number_id.
        100 if error["error_subcode"] == 33 => Outcome::Blocked,
        // The recipient. None of these suppresses: the number may still take an SMS or a template,
        // and 131050 opts out of marketing only.
        130_472 | 130_497 | 131_021 | 131_026 | 131_030 | WINDOW_CLOSED | 131_049 | 131_050 => Outcome::Rejected(None),
        // The request, or its template.
        100 | 131_008 | 131_009 | 131_051 | 131_053 | 132_000..=132_999 | 135_000 => Outcome::Rejected(None),
        _ => return None,
    })
}

/// What a `failed` status with this error means.
pub(super) fn receipt_kind(error: &Value) -> ReceiptKind {
    match outcome(error) {
        Some(Outcome::Throttled) => ReceiptKind::Returned(Handback::Throttled),
        Some(Outcome::Blocked) => ReceiptKind::Returned(Handback::Blocked),
        Some(Outcome::Failed(_)) => ReceiptKind::Returned(Handback::Passing),
        _ => ReceiptKind::SoftBounce,
    }
}

/// Meta's words, after ours where its own do not say what to do.
pub(super) fn advised(error: &Value, words: String) -> String {
    match error["code"].as_u64() {
        Some(WINDOW_CLOSED) => {
            format!("send a template: free text is delivered only within 24 hours of their last message ({words})")
        }
        _ => words,
    }
}
