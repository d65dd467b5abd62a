//! One try at handing a message to a provider, and how it can end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::ids::{CorrelationId, ProviderName};
use crate::domain::message::address::Mailbox;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{SuppressionCause, words};

/// A sender's exclusive hold on a message. It is committed before the call, and the result must
/// name it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) attempt: u32,
    pub(crate) provider: ProviderName,
    pub(crate) started_at: Timestamp,
    pub(crate) until: Timestamp,
    /// Sent to see whether an open breaker can close: one call, which spends no attempt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) probe: bool,
    /// The earlier attempt, a possible copy, that the provider will take this call for a repeat of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats: Option<u32>,
}

/// What a failure is about, and so what it may stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Message,
    Recipient,
    /// The address or number that it is sent from, even if that is the configured one.
    Sender,
    Country,
    /// It looks like a refusal of us, as a bare 403 does, but may be about this message alone.
    Account,
    /// The provider seems to be in trouble.
    Provider,
}

impl Scope {
    /// Whether other messages may meet the same, so that it counts toward the breaker.
    pub(crate) fn may_concern_others(self) -> bool {
        matches!(self, Self::Account | Self::Provider)
    }
}

/// What a provider made of a call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Accepted(CorrelationId),
    /// It will never take this message. With a cause, the recipient is suppressed as well.
    Rejected(Option<SuppressionCause>),
    /// It did not take the message, and may next time.
    Failed(Scope),
    /// It wants us to slow down.
    Throttled,
    /// It certainly refuses our key, quota or configuration, so every message would fare the same.
    Blocked,
    /// It may or may not have taken the message.
    Unknown,
}

words! {
    /// The six ways in which an attempt ends.
    #[schema(as = Outcome)]
    pub(crate) enum OutcomeKind {
        Accepted = "accepted",
        Rejected = "rejected",
        Failed = "failed",
        Throttled = "throttled",
        Blocked = "blocked",
        Unknown = "unknown",
    }
}

impl Outcome {
    pub(crate) fn kind(&self) -> OutcomeKind {
        match self {
            Self::Accepted(_) => OutcomeKind::Accepted,
            Self::Rejected(_) => OutcomeKind::Rejected,
            Self::Failed(_) => OutcomeKind::Failed,
            Self::Throttled => OutcomeKind::Throttled,
            Self::Blocked => OutcomeKind::Blocked,
            Self::Unknown => OutcomeKind::Unknown,
        }
    }

    pub(crate) fn correlation_id(&self) -> Option<&CorrelationId> {
        match self {
            Self::Accepted(id) => Some(id),
            _ => None,
        }
    }
}

/// An outcome, with what the provider said.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reply {
    pub(crate) outcome: Outcome,
    /// The HTTP or SMTP status, if the provider answered.
    pub(crate) status: Option<u16>,
    /// The provider's own error code. Dead letters are grouped by it and logs show it, so it
    /// never holds an address or content.
    pub(crate) code: Option<String>,
    /// The provider's words. They may quote the message, so they are treated as content.
    pub(crate) detail: Option<String>,
    /// Set where the adapter knows more than the outcome and the status say.
    cause: Option<Cause>,
    /// The cc and bcc addresses that the provider refused while it took the message.
    pub(crate) refused_copies: Vec<(Mailbox, Cause)>,
    /// How long the provider wants no calls. It can come with a success that used up a limit.
    pub(crate) retry_after: Option<Duration>,
}

impl Reply {
    pub(crate) fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            status: None,
            code: None,
            detail: None,
            cause: None,
            refused_copies: Vec::new(),
            retry_after: None,
        }
    }

    pub(crate) fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// `None` only for a message that was accepted.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let implied = match (&self.outcome, self.status) {
            (Outcome::Accepted(_), _) => return None,
            (Outcome::Rejected(Some(SuppressionCause::HardBounce)), _) => Cause::NoSuchRecipient,
            (Outcome::Rejected(Some(SuppressionCause::OptOut)), _) => Cause::OptedOut,
            (Outcome::Rejected(_), Some(413)) => Cause::TooLarge,
            (Outcome::Rejected(_) | Outcome::Failed(Scope::Message), _) => Cause::MessageRefused,
            (Outcome::Failed(Scope::Recipient), _) => Cause::RecipientUnreachable,
            (Outcome::Failed(Scope::Sender), _) => Cause::SenderRefused,
            (Outcome::Failed(Scope::Country), _) => Cause::CountryNotEnabled,
            (Outcome::Failed(Scope::Provider), _) => Cause::ProviderError,
            (Outcome::Throttled, _) => Cause::RateLimited,
            (Outcome::Blocked, Some(401)) => Cause::CredentialsRefused,
            (Outcome::Blocked | Outcome::Failed(Scope::Account), _) => Cause::AccessRefused,
            (Outcome::Unknown, Some(504)) => Cause::Timeout,
            (Outcome::Unknown, _) => Cause::UnclearAnswer,
        };
        self.cause.or(Some(implied))
    }

    pub(crate) fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub(crate) fn with_code(self, code: &str) -> Self {
        Self { code: text::code(code), ..self }
    }

    pub(crate) fn with_detail(self, detail: &str) -> Self {
        Self { detail: text::detail(detail), ..self }
    }

    pub(crate) fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self { retry_after, ..self }
    }

    /// A short name for what went wrong, such as `422 300`.
    pub(crate) fn label(&self) -> String {
        match (self.status, &self.code) {
            (Some(status), Some(code)) => format!("{status} {code}"),
            (Some(status), None) => status.to_string(),
            (None, Some(code)) => code.clone(),
            (None, None) => self.outcome.kind().to_string(),
        }
    }
}
