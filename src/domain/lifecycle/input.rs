//! The inputs of the state machine.

use super::Seen;
use crate::domain::attempt::{Lease, Reply};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ProviderName, ReplayId};
use crate::domain::message::address::Mailbox;
use crate::domain::receipt::{LookupAnswer, Receipt};
use crate::domain::state::Progress;
use crate::domain::state::chain::ChainEnd;
use crate::domain::state::restored::Treatment;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Channel, Reason};

/// Something that happens to a message.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    /// A sender wants it.
    Claim {
        provider: ProviderName,
        probe: bool,
        /// The last look at the filter and the list.
        barred: Option<Cause>,
        /// When the provider was last seen to work.
        alive_at: Option<Timestamp>,
    },
    /// The sender of the attempt with this number is still in its call.
    ExtendLease {
        attempt: u32,
    },
    /// The filter or the list took these off it, just before it left.
    DropCopies(Vec<(Mailbox, Reason)>),
    /// The sender of the attempt with this number found its content gone or unreadable, and made no call.
    Unsendable {
        attempt: u32,
        cause: Cause,
    },
    /// The sender of the attempt with this number lacks the key of its content, and made no call. It is due again
    /// at `until`, for an instance that has the key.
    PutBack {
        attempt: u32,
        key: String,
        until: Timestamp,
    },
    /// Its row cannot be read. This much of its progress could be found elsewhere.
    SetAside(Box<Progress>),
    /// A sender's result for the attempt that `lease` names.
    Report {
        lease: Lease,
        reply: Reply,
    },
    /// An event from a verified webhook.
    Receipt {
        provider: ProviderName,
        receipt: Receipt,
    },
    /// The reconciler found its lease lapsed.
    LeaseLapsed,
    /// The reconciler found it waiting past its expiry or `retry.max_age`.
    Overdue,
    /// The provider is about to be asked about it, so nobody else need ask for a while.
    Ask,
    /// What the provider said about the attempt numbered `attempt`.
    Answer {
        provider: ProviderName,
        attempt: u32,
        answer: LookupAnswer,
    },
    /// The reconciler found it `QUEUED` past `give_up_after`.
    GiveUp {
        provider_last_heard: Option<Timestamp>,
    },
    Replay {
        replay: ReplayId,
        due_at: Timestamp,
        automatic: bool,
        by: Actor,
    },
    StopReplay {
        replay: ReplayId,
        by: Actor,
    },
    /// The replay that had taken this dead letter was stopped.
    KeepFromAutomaticReplay {
        by: Actor,
    },
    Cancel {
        by: Actor,
    },
    /// Support is sending its content again, as the new message `copy`.
    Resend {
        copy: MessageId,
        seen: Option<Seen>,
        by: Actor,
    },
    /// A new message takes its place.
    Replace {
        replacement: MessageId,
        by: Actor,
    },
    /// Something that belongs in its timeline, and changes nothing.
    Annotate {
        kind: EventKind,
        note: Option<Note>,
        by: Actor,
    },
    Erase {
        by: Actor,
    },
    /// Its next step, by this channel, is being released.
    FallBack(Channel),
    /// The steps that wait after it are not to be sent.
    DropSteps(ChainEnd),
    /// It is a step of a chain that has ended.
    Recall(ChainEnd),
    /// It has just been made from a row that was in a backup.
    Renumber,
    /// Its database has been restored from a backup.
    AfterRestore {
        treatment: Treatment,
        by: Actor,
    },
    /// Someone in its cc or bcc is being erased.
    EraseCopy {
        by: Actor,
    },
}
