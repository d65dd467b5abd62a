//! Meta's error codes. The same ones come in the answer to a send and in a `failed` status, and
//! the HTTP status beside them varies.

use serde_json::Value;

use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::Receipt;
use crate::providers::failed_status;
use crate::providers::json::text;

/// Empty unless it has the shape of one of Meta's.
pub(super) fn code(error: &Value) -> String {
    error["code"].as_u64().filter(|code| *code < 10_000_000).map(|code| code.to_string()).unwrap_or_default()
}

/// `None` for a code that we do not know.
pub(super) fn meaning(error: &Value) -> Option<(Outcome, Cause)> {
    let (blocked, rejected) = (|cause| (Outcome::Blocked, cause), |cause| (Outcome::Rejected(None), cause));
    Some(match error["code"].as_u64()? {
        // The limits of the app, the account and the number.
        4 | 80_007 | 130_429 => (Outcome::Throttled, Cause::RateLimited),
        131_056 => (Outcome::Failed(Scope::Recipient), Cause::RecipientRateLimited),
        2 | 131_000 | 131_016 | 131_057 | 133_004 | 2_494_100 => {
            (Outcome::Failed(Scope::Provider), Cause::ProviderError)
        }
        // Either a fault of Meta's or a bad request.
        1 => (Outcome::Failed(Scope::Message), Cause::ProviderError),
        0 | 104 | 190 => blocked(Cause::CredentialsRefused),
        3 | 10 | 200..=299 | 131_005 => blocked(Cause::AccessRefused),
        368 | 131_031 => blocked(Cause::AccountSuspended),
        // Payment and its terms, and the limits on messaging.
        131_042 | 131_048 | 131_064 | 134_011 => blocked(Cause::QuotaSpent),
        // The registration of the provider's one number.
        33 | 131_037 | 131_045 | 133_010 => blocked(Cause::Misconfigured),
        // There is no such phone_number_id.
        100 if error["error_subcode"] == 33 || text(&error["message"]).contains("does not exist, cannot be loaded") => {
            blocked(Cause::Misconfigured)
        }
        // Another account can pass these: a test number's list of recipients, a barred country, and no marketing.
        131_030 => (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed),
        130_497 => (Outcome::Failed(Scope::Country), Cause::CountryNotEnabled),
        131_063 => (Outcome::Failed(Scope::Message), Cause::TemplateRefused),
        // The recipient. None of these suppresses: the number may still take an SMS or a template,
        // and 131050 opts out of marketing only.
        131_026 => rejected(Cause::Undeliverable),
        130_403 | 130_472 | 131_021 | 137_000 => rejected(Cause::RecipientNotAllowed),
        131_047 => rejected(Cause::WindowClosed),
        131_049 => rejected(Cause::RecipientRateLimited),
        131_050 => rejected(Cause::OptedOut),
        100 | 131_008 | 131_009 | 131_051 | 131_053 | 135_000 => rejected(Cause::MessageRefused),
        132_000..=132_999 => rejected(Cause::TemplateRefused),
        _ => return None,
    })
}

/// What a `failed` status with this error means.
pub(super) fn receipt(error: &Value) -> Receipt {
    let (outcome, cause) = meaning(error).unzip();
    Receipt::new(failed_status::receipt_kind(outcome.as_ref()))
        .with_code("failed")
        .with_code(&code(error))
        .because(cause)
}
