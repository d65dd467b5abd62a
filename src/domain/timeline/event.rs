//! Entries in a message's timeline.

use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, CorrelationId, ProviderName};
use crate::domain::time::Timestamp;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State, words};

/// A timeline keeps its first events and its latest, and loses those between.
const FIRST_KEPT: u32 = 300;
const LATEST_KEPT: u32 = 200;

words! {
    /// What happened to a message.
    pub(crate) enum EventKind {
        Submitted = "submitted",
        Received = "received",
        Invalid = "invalid",
        Suppressed = "suppressed",
        CopyDropped = "copy_dropped",
        Accepted = "accepted",
        Rejected = "rejected",
        Failed = "failed",
        Throttled = "throttled",
        Blocked = "blocked",
        Unknown = "unknown",
        Rescued = "rescued",
        Restored = "restored",
        PossibleDuplicate = "possible_duplicate",
        InTransit = "in_transit",
        Deferred = "deferred",
        Delivered = "delivered",
        Bounced = "bounced",
        Complained = "complained",
        Read = "read",
        Replied = "replied",
        ListLeft = "list_left",
        ListRejoined = "list_rejoined",
        Returned = "returned",
        Reported = "reported",
        CopyReported = "copy_reported",
        NotFound = "not_found",
        Requeued = "requeued",
        Expired = "expired",
        Exhausted = "exhausted",
        Unconfirmed = "unconfirmed",
        Replayed = "replayed",
        ReplayStopped = "replay_stopped",
        Cancelled = "cancelled",
        Resent = "resent",
        SuppressionLifted = "suppression_lifted",
        Erased = "erased",
        LastCopySaved = "last_copy_saved",
        Replaces = "replaces",
        CancelMissed = "cancel_missed",
        Repeated = "repeated",
        FellBack = "fell_back",
        Released = "released",
        FallbackDropped = "fallback_dropped",
        SetAside = "set_aside",
        Unreadable = "unreadable",
    }
}

impl From<OutcomeKind> for EventKind {
    fn from(outcome: OutcomeKind) -> Self {
        match outcome {
            OutcomeKind::Accepted => Self::Accepted,
            OutcomeKind::Rejected => Self::Rejected,
            OutcomeKind::Failed => Self::Failed,
            OutcomeKind::Throttled => Self::Throttled,
            OutcomeKind::Blocked => Self::Blocked,
            OutcomeKind::Unknown => Self::Unknown,
        }
    }
}

/// One entry, with the state that the message was left in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    /// Its place in the timeline, from 1.
    pub(crate) position: u32,
    pub(crate) at: Timestamp,
    pub(crate) kind: EventKind,
    pub(crate) state: State,
    pub(crate) reason: Option<Reason>,
    pub(crate) actor: Actor,
    /// A provider's words, or a check's about what was submitted. Either can quote the message, so
    /// they are content. In an event of the first release that names no provider, it is Remito's own note.
    pub(crate) detail: Option<String>,
    pub(crate) note: Option<Note>,
    pub(crate) cause: Option<Cause>,
    /// The provider's own code.
    pub(crate) code: Option<String>,
    pub(crate) provider: Option<ProviderName>,
    /// Set where the event brought an ID that the message can be traced by.
    pub(crate) correlation_id: Option<CorrelationId>,
    /// Set on the event that ends an attempt, which is that attempt's record.
    pub(crate) attempt: Option<AttemptRecord>,
}

impl Event {
    /// Whether its `detail` is content. The store's retention spells the same rule in SQL.
    pub(crate) fn has_content(&self) -> bool {
        self.provider.is_some() || self.cause.is_some()
    }

    /// The position of the event that leaves a full timeline when this one joins it.
    pub(crate) fn displaces(&self) -> Option<u32> {
        self.position.checked_sub(LATEST_KEPT).filter(|position| *position > FIRST_KEPT)
    }
}

/// How an attempt went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AttemptRecord {
    pub(crate) number: u32,
    pub(crate) started_at: Timestamp,
    pub(crate) outcome: OutcomeKind,
    pub(crate) status: Option<u16>,
}
