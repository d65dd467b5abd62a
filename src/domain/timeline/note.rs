//! Remito's own explanations in a timeline. They are stored as values, and worded when they are shown.

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::ids::{CorrelationId, ListName, MessageId, ReplayId, ReplyId, Source};
use crate::domain::message::address::AddressError;
use crate::domain::reply::keyword::Keyword;
use crate::domain::state::chain::ChainEnd;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::vocabulary::{Channel, State, words};

/// What Remito has to add to an event. It is stored as JSON under these names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub(crate) enum Note {
    /// The field that was not valid. The event's cause says how.
    Field {
        field: String,
    },
    /// The cc or bcc address that was left out. The event's cause says why.
    CopyLeftOut {
        address: String,
    },
    /// What a provider reported about a cc or bcc address.
    CopyNews {
        address: String,
        event: EventKind,
    },
    Alias {
        id: CorrelationId,
    },
    /// What it says is content, and stays with the reply.
    Reply {
        reply: ReplyId,
        keyword: Option<Keyword>,
    },
    List {
        list: ListName,
    },
    LateAnswer,
    LeaseLapsed,
    Restored,
    AttemptsSpent {
        attempts: u32,
    },
    WaitedTooLong,
    SentOnceMore,
    LastCopySaved {
        until: Timestamp,
    },
    CopiesSpent {
        copies: usize,
    },
    Replay {
        replay: ReplayId,
        due_at: Timestamp,
    },
    ResentAs {
        copy: MessageId,
    },
    ResendOf {
        original: MessageId,
    },
    ReplacedBy {
        replacement: MessageId,
    },
    Replaces {
        cancelled: usize,
        too_late: usize,
    },
    CancelMissed {
        why: Missed,
        source: Source,
    },
    RepeatOfCancelled,
    RepeatedMail,
    FellBackTo {
        step: MessageId,
        channel: Channel,
    },
    FallbackOf {
        earlier: MessageId,
        channel: Channel,
    },
    StepsDropped {
        steps: usize,
        why: ChainEnd,
    },
    SetAside,
}

words! {
    /// Why a cancel by external ID or batch label cancelled nothing.
    pub(crate) enum Missed {
        /// No message has that ID.
        NoSuchMessage = "no_such_message",
        /// Only another source's messages have it.
        OtherSource = "other_source",
        AlreadyCancelled = "already_cancelled",
        /// They had closed, or may have left.
        TooLate = "too_late",
        /// No message that the cancel could reach has that batch label.
        NoSuchBatch = "no_such_batch",
        /// Every message of the batch had closed, or may have left.
        BatchNotWaiting = "batch_not_waiting",
    }
}

impl Missed {
    /// From the states of the source's own messages with the ID, and of other sources'.
    pub(crate) fn given(own: &[State], others: &[State]) -> Self {
        match (own, others) {
            ([], []) => Self::NoSuchMessage,
            ([], _) => Self::OtherSource,
            _ if others.contains(&State::Pending) => Self::OtherSource,
            _ if own.iter().all(|state| *state == State::Cancelled) => Self::AlreadyCancelled,
            _ => Self::TooLate,
        }
    }

    /// As it is told to a key that may not know of other sources' messages.
    pub(crate) fn without_others(self) -> Self {
        if self == Self::OtherSource { Self::NoSuchMessage } else { self }
    }

    /// `source` is who asked for the cancel.
    pub(crate) fn in_english(self, source: &Source) -> String {
        match self {
            Self::NoSuchMessage => format!("a cancel from {source} matched nothing: no message had this external ID"),
            Self::OtherSource => {
                format!("a cancel from {source} matched nothing: it must name the same source as the message")
            }
            Self::AlreadyCancelled => format!("a cancel from {source} did nothing: the message was cancelled already"),
            Self::TooLate => format!("a cancel from {source} came too late: the message had closed, or may have left"),
            Self::NoSuchBatch => {
                format!("a cancel from {source} matched nothing: no message that it could reach had this batch label")
            }
            Self::BatchNotWaiting => {
                format!("a cancel from {source} did nothing: no message of this batch was still waiting")
            }
        }
    }
}

impl Note {
    /// The cc or bcc address that it names.
    pub(crate) fn address(&self) -> Option<&str> {
        match self {
            Self::CopyLeftOut { address } | Self::CopyNews { address, .. } => Some(address),
            _ => None,
        }
    }

    /// As the API's `detail` gives it, for an event with this cause.
    pub(crate) fn in_english(&self, cause: Option<Cause>) -> String {
        match self {
            Self::Field { field } => match (cause, cause.and_then(AddressError::with_cause)) {
                (_, Some(error)) => format!("{field}: {error}"),
                (Some(Cause::KeyReused), _) => format!("{field}: was already used for other content"),
                _ => format!("{field}: is missing or not valid"),
            },
            Self::CopyLeftOut { address } => match cause {
                Some(Cause::NotOnAllowList) => format!("{address} is not on facade.allow"),
                Some(Cause::Suppressed) => format!("{address} is on the suppression list"),
                _ => format!("no copy for {address}"),
            },
            Self::CopyNews { address, event } => match (event, cause) {
                (EventKind::Bounced, Some(Cause::NoSuchRecipient)) => format!("{address}: hard bounce"),
                (EventKind::Bounced, _) => format!("{address}: soft bounce"),
                _ => format!("{address}: {}", event.as_str().replace('_', " ")),
            },
            Self::Alias { id } => format!("also known as {id}"),
            Self::Reply { reply, keyword: None } => format!("reply {reply}"),
            Self::Reply { reply, keyword: Some(keyword) } => format!("reply {reply}, which asks to {keyword}"),
            Self::List { list } => format!("the list is {list}"),
            Self::LateAnswer => "the provider's answer came late, so it was not sent again".to_owned(),
            Self::LeaseLapsed => "the lease lapsed with no result from its sender".to_owned(),
            Self::Restored => "the database was restored, and it may have been sent since the backup".to_owned(),
            Self::AttemptsSpent { attempts } => format!("{attempts} attempts were spent"),
            Self::WaitedTooLong => "it was due for longer than retry.max_age".to_owned(),
            Self::SentOnceMore => "no receipt came, so it is sent once more".to_owned(),
            Self::LastCopySaved { until } => {
                format!("its last copy waits until the provider is seen to work, or until {until}")
            }
            Self::CopiesSpent { copies } => format!("{copies} copies may have left, and none was confirmed"),
            Self::Replay { replay, due_at } => format!("replay {replay}, due at {due_at}"),
            Self::ResentAs { copy } => copy.to_string(),
            Self::ResendOf { original } => format!("a resend of {original}"),
            Self::ReplacedBy { replacement } => format!("replaced by {replacement}"),
            Self::Replaces { cancelled, too_late } => {
                format!("it replaced {cancelled} that had not left, and was too late for {too_late}")
            }
            Self::CancelMissed { why, source } => why.in_english(source),
            Self::RepeatOfCancelled => {
                "it was submitted again under the same idempotency key, and stays cancelled".to_owned()
            }
            Self::RepeatedMail => "the same mail came again by SMTP, and made no second message".to_owned(),
            Self::FellBackTo { step, channel } => format!("fell back to {channel}, as {step}"),
            Self::FallbackOf { earlier, channel } => format!("the fallback of {earlier}, by {channel}"),
            Self::StepsDropped { steps, why } => format!("fallback steps that will not be sent: {steps} ({why})"),
            Self::SetAside => "its stored row could not be read, and is kept as it was found".to_owned(),
        }
    }
}
