//! For providers that give the same error codes in the answer to a send and, later, in a status.

use crate::domain::attempt::Outcome;
use crate::domain::receipt::{Handback, ReceiptKind};
use crate::domain::vocabulary::SuppressionCause;

/// What a failed status is, from what its code would have meant for a send.
pub(super) fn receipt_kind(outcome: Option<&Outcome>) -> ReceiptKind {
    match outcome {
        Some(Outcome::Throttled) => ReceiptKind::Returned(Handback::Throttled),
        Some(Outcome::Blocked) => ReceiptKind::Returned(Handback::Blocked),
        Some(Outcome::Failed(_)) => ReceiptKind::Returned(Handback::Passing),
        Some(Outcome::Rejected(Some(SuppressionCause::OptOut))) => ReceiptKind::OptedOut,
        _ => ReceiptKind::SoftBounce,
    }
}
