//! What a provider says about a message after accepting it, in words common to all providers.

pub(crate) mod bounce;
pub(crate) mod mail_status;
pub(crate) mod matching;

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::ids::{CorrelationId, MessageId};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::bounce::{BounceClass, classify};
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
    /// There is no such recipient, who is therefore suppressed. Only [`Receipt::bounce`] decides that.
    HardBounce,
    /// Undelivered for any other reason, including all that are the sender's fault.
    SoftBounce,
    /// The recipient marked it as spam, and is therefore suppressed.
    Complained,
    /// Undelivered, because the recipient has asked for no more messages. They are therefore suppressed.
    OptedOut,
    Returned(Handback),
    /// Anything else, which only joins the timeline.
    Note,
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

    /// A bounce, hard or soft, from the provider's class and the mail server's answer. Its code is the answer's
    /// enhanced status, or else `name`, which is the provider's own name for it.
    pub(crate) fn bounce(class: BounceClass, answer: &str, name: &str) -> Self {
        let status = MailStatus::read(answer);
        let cause = classify(class, &status);
        let kind = if cause == Cause::NoSuchRecipient { ReceiptKind::HardBounce } else { ReceiptKind::SoftBounce };
        Self::new(kind).because(cause).with_code(name).with_code(status.code)
    }

    /// A server that checks the sender refuses an unknown one in the words of an unknown recipient. So a bounce
    /// whose words name `sender`, and nobody else, is soft.
    pub(crate) fn unless_about(mut self, sender: RecipientKey) -> Self {
        let words = self.detail.iter().flat_map(|words| words.split([' ', '<', '>', '(', ')', ',', ';', ':']));
        let named: Vec<_> = words.filter(|word| word.contains('@')).map(RecipientKey::of_text).collect();
        if !named.is_empty() && named.iter().all(|key| *key == sender) {
            (self.kind, self.cause) = (ReceiptKind::SoftBounce, Some(Cause::SenderRefused));
        }
        self
    }

    /// `None` leaves the cause as it is.
    pub(crate) fn because(self, cause: impl Into<Option<Cause>>) -> Self {
        Self { cause: cause.into().or(self.cause), ..self }
    }

    /// An empty one leaves the code as it is.
    pub(crate) fn with_code(self, code: &str) -> Self {
        Self { code: text::code(code).or(self.code), ..self }
    }

    /// Takes a deferral's code and cause from a mail server's answer, as far as that gives them.
    pub(crate) fn explained_by(self, answer: &str) -> Self {
        if self.cause().is_none() {
            return self;
        }
        let status = MailStatus::read(answer);
        self.with_code(status.code).because(status.cause())
    }

    /// An email's `opened` is not among these, since mail programs load images unasked.
    pub(crate) fn says_read(&self) -> bool {
        matches!(self.kind, ReceiptKind::Delivered | ReceiptKind::Note)
            && matches!(self.code.as_deref(), Some("read" | "played"))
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
            ReceiptKind::OptedOut => Cause::OptedOut,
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
