//! Twilio's error codes and message statuses.

use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::{code, failed_status};

const STATUSES: &str =
    "accepted scheduled queued sending sent delivered read failed undelivered canceled partially_delivered";

/// An error's code, if it has the shape of one.
pub(super) fn checked(code: &str) -> &str {
    code::number(code, 5)
}

/// What a code means, in the answer to a send and in a status alike.
pub(super) fn meaning(code: &str) -> Option<(Outcome, Cause)> {
    let (failed, rejected) = (|scope, cause| (Outcome::Failed(scope), cause), |cause| (Outcome::Rejected(None), cause));
    Some(match code.parse::<u32>().ok()? {
        // The recipient sent STOP, or blocked the sender on WhatsApp.
        21610 | 63014 => (Outcome::Rejected(Some(SuppressionCause::OptOut)), Cause::OptedOut),
        // Of marketing only, so a login code may still go.
        63033 | 63050 => rejected(Cause::OptedOut),

        20003 => (Outcome::Blocked, Cause::CredentialsRefused),
        10001 | 20005 | 30002 | 30037 => (Outcome::Blocked, Cause::AccountSuspended),
        30454 | 63038 => (Outcome::Blocked, Cause::QuotaSpent),
        // The callback URL and the messaging service.
        21609 | 21701 | 21705 => (Outcome::Blocked, Cause::Misconfigured),
        // Too many requests, a full queue, a carrier's rate for us, and WhatsApp's.
        20429 | 21611 | 30001 | 30022 | 63017 | 63018 => (Outcome::Throttled, Cause::RateLimited),
        30020 | 30021 | 30500 => failed(Scope::Provider, Cause::ProviderError),
        // Trouble at one carrier, or on WhatsApp alone.
        30017 | 63009 | 63010 | 63012 => failed(Scope::Message, Cause::ProviderError),

        // A sender or a messaging service may be refused for one country or channel, and serve the rest.
        21212 | 21603 | 21606 | 21659..=21661 | 21702..=21704 => failed(Scope::Sender, Cause::SenderRefused),
        30018 | 30024 | 30032..=30035 | 30040..=30042 => failed(Scope::Sender, Cause::SenderRefused),
        63001 | 63002 | 63007 | 63008 | 63020 | 63022 | 63051 | 63112 => failed(Scope::Sender, Cause::SenderRefused),
        // The brand's daily cap at one carrier.
        30023 | 30027 => failed(Scope::Sender, Cause::QuotaSpent),
        21408 => failed(Scope::Country, Cause::CountryNotEnabled),
        // This sender cannot reach this number's network.
        21612 => failed(Scope::Recipient, Cause::SenderRefused),
        // A number that a trial account has not verified, or that has not joined the sandbox.
        21608 | 63015 => failed(Scope::Recipient, Cause::RecipientNotAllowed),

        21211 | 21265 | 21266 | 21614 | 21635 | 63031 => rejected(Cause::InvalidNumber),
        // A handset that is merely off is reported as unknown too.
        30003 | 30005 | 30006 | 63003 | 63024 => rejected(Cause::RecipientUnreachable),
        // Blocks, and guards against fraud, which another sender must not get round.
        30004 | 30450 | 30453 | 30485 | 63032 => rejected(Cause::RecipientNotAllowed),
        63049 => rejected(Cause::RecipientRateLimited),
        11751 | 21617 | 21623 | 30019 | 30044 | 63034 => rejected(Cause::TooLarge),
        30007 | 63013 | 63026 => rejected(Cause::SpamPolicy),
        21654..=21656 | 63027 | 63028 | 63040..=63042 => rejected(Cause::TemplateRefused),
        // The content, or media that could not be fetched.
        11200 | 12300 | 21602 | 21620 | 63005 | 63006 | 63011 | 63019 | 63021 | 63025 | 63030 => {
            rejected(Cause::MessageRefused)
        }
        30036 => rejected(Cause::Expired),
        63016 => rejected(Cause::WindowClosed),
        _ => return None,
    })
}

/// No code makes a hard bounce: Twilio says that they may change, and carriers report numbers
/// that work as unknown.
pub(super) fn receipt(status: &str, code: &str, explanation: &str) -> Receipt {
    let (outcome, cause) = meaning(code).unzip();
    let kind = match status {
        "accepted" | "scheduled" | "queued" | "sending" | "sent" => ReceiptKind::InTransit,
        "delivered" | "read" => ReceiptKind::Delivered,
        "failed" | "undelivered" => failed_status::receipt_kind(outcome.as_ref()),
        "canceled" => ReceiptKind::SoftBounce,
        _ => ReceiptKind::Note,
    };
    let words: Vec<_> = [status, code, explanation].into_iter().filter(|words| !words.is_empty()).collect();
    let receipt = Receipt::new(kind).with_code(code::known(STATUSES, status)).with_code(checked(code));
    receipt.because(cause).with_detail(&words.join(": "))
}
