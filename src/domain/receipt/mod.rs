//! What a provider says about a message after accepting it, in words common to all providers.

pub(crate) mod mail_status;
pub(crate) mod matching;

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::ids::{CorrelationId, MessageId};
use crate::domain::receipt::mail_status::MailStatus;
use crate::domain::text;

/// Why a provider handed a message back untried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Handback {
    /// We are sending too fast overall, so the provider is paused.
    Throttled,
    /// A certain refusal of us, such as a spent quota, so the breaker opens.
    Blocked,
    /// A passing fault that concerns this message alone.
    Passing,
}

/// What a receipt reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReceiptKind {
    /// The provider has the message and is working on it.
    InTransit,
    /// The other side asked the provider to try later.
    Deferred,
    Delivered,
    /// There is no such recipient, who is therefore suppressed.
    HardBounce,
    /// Undelivered for any other reason, including all that are the sender's fault.
    SoftBounce,
    /// The recipient marked it as spam, and is therefore suppressed.
    Complained,
    Returned(Handback),
    /// Anything else, which only joins the timeline.
    Note,
}

impl ReceiptKind {
    /// A bounce that the provider calls permanent. An enhanced status of 5.7.x (policy) or 5.2.2
    /// (mailbox full) in its words says that the recipient exists, so those are soft.
    pub(crate) fn permanent_bounce(words: &str) -> Self {
        let exists = words
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .map(|code| code.trim_matches('.'))
            .any(|code| code == "5.2.2" || code.strip_prefix("5.7.").is_some_and(|last| last.parse::<u16>().is_ok()));
        if exists { Self::SoftBounce } else { Self::HardBounce }
    }
}

/// One event from a verified webhook, or the answer to a lookup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) kind: ReceiptKind,
    /// In the form that the send returned.
    pub(crate) correlation_id: Option<CorrelationId>,
    /// A longer form of the ID that this event carried, kept so that support can trace by it.
    pub(crate) alias: Option<CorrelationId>,
    /// Our ID, where the provider echoes it.
    pub(crate) message_id: Option<MessageId>,
    /// Whom the event is about, which tells a copy's fate from the message's own.
    pub(crate) recipient: Option<String>,
    /// Tells apart events of one kind that can rightly recur, such as deferrals. It must be the
    /// same when the provider delivers one event twice.
    pub(crate) event_id: Option<String>,
    /// The provider's words. They may quote the message, so they are treated as content.
    pub(crate) detail: Option<String>,
    /// The provider's own code, or its name for the event. Everyone may read it, so it never holds
    /// an address or content.
    pub(crate) code: Option<String>,
    /// Set where the adapter knows more than the kind says.
    pub(crate) cause: Option<Cause>,
}

impl Receipt {
    pub(crate) fn new(kind: ReceiptKind) -> Self {
        Self {
            kind,
            correlation_id: None,
            alias: None,
            message_id: None,
            recipient: None,
            event_id: None,
            detail: None,
            code: None,
            cause: None,
        }
    }

    /// `None` leaves the cause as it is.
    pub(crate) fn because(self, cause: impl Into<Option<Cause>>) -> Self {
        Self { cause: cause.into().or(self.cause), ..self }
    }

    /// An empty one leaves the code as it is.
    pub(crate) fn with_code(self, code: &str) -> Self {
        Self { code: text::code(code).or(self.code), ..self }
    }

    /// Takes a failure's code and cause from a mail server's answer, as far as that gives them.
    pub(crate) fn explained_by(self, answer: &str) -> Self {
        if self.cause().is_none() {
            return self;
        }
        let status = MailStatus::read(answer);
        self.with_code(status.code).because(status.cause())
    }

    /// `None` for a receipt that reports no failure.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let implied = match self.kind {
            ReceiptKind::InTransit | ReceiptKind::Delivered | ReceiptKind::Complained | ReceiptKind::Note => {
                return None;
            }
            ReceiptKind::Deferred => Cause::RecipientUnreachable,
            ReceiptKind::HardBounce => Cause::NoSuchRecipient,
            ReceiptKind::SoftBounce => Cause::Undeliverable,
            ReceiptKind::Returned(Handback::Throttled) => Cause::RateLimited,
            ReceiptKind::Returned(Handback::Blocked) => Cause::AccessRefused,
            ReceiptKind::Returned(Handback::Passing) => Cause::ProviderError,
        };
        self.cause.or(Some(implied))
    }

    pub(crate) fn with_correlation_id(self, id: Option<&str>) -> Self {
        Self { correlation_id: id.and_then(CorrelationId::new), ..self }
    }

    /// Text that is not one of our IDs belongs to another system, and is ignored.
    pub(crate) fn with_message_id(self, id: Option<&str>) -> Self {
        Self { message_id: id.and_then(|id| id.parse().ok()), ..self }
    }

    pub(crate) fn with_recipient(self, recipient: Option<&str>) -> Self {
        Self { recipient: recipient.and_then(text::detail), ..self }
    }

    pub(crate) fn with_event_id(self, id: Option<&str>) -> Self {
        Self { event_id: id.and_then(text::detail), ..self }
    }

    pub(crate) fn with_detail(self, detail: &str) -> Self {
        Self { detail: text::detail(detail), ..self }
    }
}

/// A provider's answer when asked about a message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LookupAnswer {
    Found(Receipt),
    /// It says for certain that it has no such message, which makes it safe to send again.
    NotFound,
    /// An error, or an answer that proves nothing.
    CannotSay,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_refusal_is_never_a_hard_bounce() {
        assert_eq!(ReceiptKind::permanent_bounce("550-5.7.26 unauthenticated"), ReceiptKind::SoftBounce);
        assert_eq!(ReceiptKind::permanent_bounce("550 5.1.1 no user at 5.7.1.9"), ReceiptKind::HardBounce);
    }
}
