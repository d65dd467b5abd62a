//! The part of a message that changes. Only the lifecycle changes it.

pub(crate) mod chain;
pub(crate) mod copies;
pub(crate) mod queue;
pub(crate) mod restored;

use serde::{Deserialize, Serialize};

use self::chain::{Chain, Next};
use self::copies::{Avoided, PossibleCopy};
use self::queue::{Lane, Queue};
use self::restored::Restored;
use super::attempt::Lease;
use super::cause::Cause;
use super::ids::{BatchLabel, CorrelationId, ListName, MessageId, ProviderName, ReplayId, Source};
use super::message::country::Country;
use super::message::needs::Needs;
use super::message::recipient::RecipientKey;
use super::rules::{Rules, Traffic};
use super::time::Timestamp;
use super::traceparent::TraceParent;
use super::vocabulary::{Channel, Priority, Reason, State};

/// An expired message is no longer wanted, and an invalid one can never be sent.
pub(crate) const REPLAYABLE: [Reason; 4] =
    [Reason::Exhausted, Reason::Rejected, Reason::Unconfirmed, Reason::Unreadable];

/// Where a message stands, and all that the next decision about it needs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Message {
    pub(crate) id: MessageId,
    /// Rises by one with every change, so that a writer can tell whether its copy is still the latest.
    pub(crate) version: u64,
    pub(crate) state: State,
    pub(crate) reason: Option<Reason>,
    pub(crate) channel: Channel,
    pub(crate) priority: Priority,
    pub(crate) source: Source,
    pub(crate) country: Option<Country>,
    /// The provider that it was last tried on.
    pub(crate) provider: Option<ProviderName>,
    /// A short label for its last failed attempt.
    pub(crate) error: Option<String>,
    /// Why it closed undelivered or, while it is open, why its last attempt failed.
    pub(crate) cause: Option<Cause>,
    /// Its place in its [`Queue`]; for a dead letter, the earliest automatic replay.
    pub(crate) due_at: Timestamp,
    /// When the present wait began: first due while `PENDING`, accepted while `QUEUED`.
    pub(crate) due_since: Timestamp,
    pub(crate) expires_at: Option<Timestamp>,
    pub(crate) closed_at: Option<Timestamp>,
    /// Rises with every change, so that it orders corrections.
    pub(crate) updated_at: Timestamp,
    pub(crate) progress: Progress,
    /// Its stored row could not be read, and the rest of this is what could be made out.
    pub(crate) damaged: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The state machine's own memory, which no query looks into. It is stored as JSON under these
/// names, so a field may be added but never renamed. `needs`, `size` and `events` are always written,
/// so JSON without them is not one of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// `None` once erased.
    pub(crate) recipient: Option<RecipientKey>,
    pub(crate) needs: Needs,
    /// If providers have different renderings of it: those that can carry theirs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) only_through: Vec<ProviderName>,
    /// Roughly the bytes of its content.
    pub(crate) size: usize,
    /// The segments or recipients that it has beyond one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) extra_parts: usize,
    /// Its `send_at`, if that was still to come when it was submitted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) scheduled_for: Option<Timestamp>,
    /// The list that it belongs to, which its recipient may leave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) list: Option<ListName>,
    /// The batch that it is counted in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) batch: Option<BatchLabel>,
    /// No provider's words about it are kept, and its content goes when it closes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sensitive: bool,
    /// Entries in its timeline.
    pub(crate) events: u32,
    /// Attempts ever started, which numbers them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attempts: u32,
    /// Attempts that count toward `retry.max_attempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) spent: u32,
    /// Times that it has backed off, which sets the next wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) setbacks: u32,
    /// Failures that were a provider's fault, which set its detour.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) faults: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) detour: u8,
    /// The end of the grace after an unknown outcome, which even a probe respects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) grace_until: Option<Timestamp>,
    /// Whether the provider must be asked about its unknown attempt before it is sent again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inquiring: bool,
    /// Times that the reconciler has looked at it since it was accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follow_ups: u32,
    /// An attempt with no result yet. It outlives a close by an early webhook.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lease: Option<Lease>,
    #[serde(default, rename = "doubt", skip_serializing_if = "is_default")]
    pub(crate) unknown_attempt: Option<UnknownAttempt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) handoffs: Vec<Handoff>,
    /// Providers before the last that it was tried on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tried_before: Vec<ProviderName>,
    /// Idempotency keys that a provider has accepted or rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) keys_used: u32,
    /// An earlier send was given up without word, so the next may be a second copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unconfirmed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) possible_duplicate: bool,
    /// Automatic replays so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replays: u32,
    /// Set from its release by a replay until it is next tried.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replaying: Option<Replaying>,
    /// The latest replay that released it and did not take it back, among whose outcomes it counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replayed_by: Option<ReplayId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) resent: Option<Resent>,
    /// Hashes of the receipts and results already applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) seen: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) copies: Vec<PossibleCopy>,
    /// The possible copies that people's replays have allowed it in all, where that passes `retry.max_copies`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) copies_granted: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) avoided: Avoided,
    /// Someone in its cc or bcc was erased, so news of its copies is kept without addresses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) copy_erased: bool,
    /// This was made anew when the stored one could not be read, so its past is unknown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) rebuilt: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) chain: Option<Chain>,
    /// The span that those of its attempts and receipts belong under. `None` unless its trace is sampled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) trace: Option<TraceParent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) restored: Option<Box<Restored>>,
    /// What a later version wrote.
    #[serde(flatten)]
    pub(crate) from_later_versions: serde_json::Map<String, serde_json::Value>,
}

/// An attempt with an unknown outcome that nothing has settled since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UnknownAttempt {
    pub(crate) provider: ProviderName,
    pub(crate) attempt: u32,
    /// When this provider first saw the present idempotency key.
    pub(crate) since: Timestamp,
}

/// A provider's taking of the message, under one correlation ID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Handoff {
    pub(crate) provider: ProviderName,
    pub(crate) attempt: u32,
    /// `None` while only a receipt with our own ID has told of it.
    pub(crate) correlation_id: Option<CorrelationId>,
    #[serde(rename = "standing")]
    pub(crate) status: HandoffStatus,
    /// Why it bounced, or was handed back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cause: Option<Cause>,
}

/// The highest thing known about a handoff. It only rises, so the order of receipts cannot matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HandoffStatus {
    Open,
    /// Handed back, unknown to the provider, or given up on.
    WrittenOff,
    /// Taken by a relay, which may yet report a bounce by mail.
    HandedOver,
    SoftBounce,
    Delivered,
    HardBounce,
}

/// What a stopped replay needs in order to put a message back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replaying {
    pub(crate) replay: ReplayId,
    pub(crate) reason: Reason,
}

/// Support's latest resend of a message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resent {
    pub(crate) copy: MessageId,
    pub(crate) at: Timestamp,
}

impl Message {
    pub(crate) fn traffic(&self) -> Traffic<'_> {
        Traffic { channel: self.channel, priority: self.priority, source: &self.source, country: self.country }
    }

    pub(crate) fn lane(&self) -> Lane {
        Lane {
            priority: self.priority,
            channel: self.channel,
            source: self.source.clone(),
            country: self.country,
            needs: self.progress.needs,
            only_through: self.progress.only_through.clone(),
            detour: self.progress.detour,
            avoided: self.progress.avoided,
        }
    }

    /// When it could first have been sent, which time to delivery is measured from.
    pub(crate) fn first_due(&self) -> Timestamp {
        self.progress.scheduled_for.unwrap_or(self.id.created_at())
    }

    /// `None` once it has closed.
    pub(crate) fn queue(&self) -> Option<Queue> {
        match self.state {
            State::Pending if self.progress.lease.is_some() => Some(Queue::Leased),
            State::Pending if self.progress.inquiring => Some(Queue::Inquiry),
            State::Pending => Some(Queue::Send(self.lane())),
            State::Queued if self.progress.follow_ups == 0 => Some(Queue::Receipt),
            State::Queued => Some(Queue::FollowUp),
            _ => None,
        }
    }

    pub(crate) fn newest_handoff(&self) -> Option<&Handoff> {
        self.progress.handoffs.iter().max_by_key(|handoff| handoff.attempt)
    }

    pub(crate) fn correlation_id(&self) -> Option<&CorrelationId> {
        self.newest_handoff()?.correlation_id.as_ref()
    }

    pub(crate) fn was_tried_on(&self, provider: &ProviderName) -> bool {
        self.provider.as_ref() == Some(provider) || self.progress.tried_before.contains(provider)
    }

    pub(crate) fn is_known_as(&self, provider: &ProviderName, id: &CorrelationId) -> bool {
        self.progress
            .handoffs
            .iter()
            .any(|handoff| handoff.provider == *provider && handoff.correlation_id.as_ref() == Some(id))
    }

    /// Whether the recipient could have, or yet get, a copy without our sending again.
    fn may_have_left(&self) -> bool {
        let p = &self.progress;
        p.lease.is_some()
            || p.unknown_attempt.is_some()
            || !p.copies.is_empty()
            || p.unconfirmed
            || self.may_have_left_since_backup()
            || p.possible_duplicate
            || p.handoffs.iter().any(|handoff| handoff.status != HandoffStatus::WrittenOff)
    }

    /// Whether a provider that has not been asked may have taken it, in time that a restore has undone.
    pub(crate) fn may_have_left_since_backup(&self) -> bool {
        self.progress.restored.as_ref().is_some_and(|restored| !restored.unasked.is_empty())
    }

    pub(crate) fn is_cancellable(&self) -> bool {
        self.state == State::Pending && !self.may_have_left()
    }

    /// Cancelled, other than to give way to its own fallback step.
    pub(crate) fn was_withdrawn(&self) -> bool {
        self.state == State::Cancelled && self.cause != Some(Cause::FellBack)
    }

    /// Whether the recipient has it, or may have, for all that is known.
    pub(crate) fn has_left(&self) -> bool {
        self.state != State::Cancelled && self.may_have_left()
    }

    /// The fallback step after it, if that stands so.
    pub(crate) fn next_step(&self, next: Next) -> Option<MessageId> {
        self.progress.chain.as_ref()?.next_if(next)
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        self.damaged || self.progress.rebuilt || self.reason == Some(Reason::Unreadable)
    }

    pub(crate) fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expires_at| expires_at <= now)
    }

    /// Whether it might not be tried again, were the attempt in hand to fail.
    pub(crate) fn is_on_last_attempt(&self, rules: &Rules, now: Timestamp) -> bool {
        let next = now + rules.lease + rules.retry.backoff.longest();
        self.progress.spent.saturating_add(1) >= rules.retry.max_attempts || self.given_up_at(rules) <= next
    }

    pub(crate) fn is_erased(&self) -> bool {
        self.progress.recipient.is_none() && !self.damaged
    }

    /// Whether its content must go at once, without waiting for retention.
    pub(crate) fn gives_up_content(&self) -> bool {
        self.progress.sensitive && self.state.is_closed()
    }

    pub(crate) fn is_replayable(&self) -> bool {
        self.state == State::DeadLetter
            && self.reason.is_some_and(|reason| REPLAYABLE.contains(&reason))
            && self.progress.resent.is_none()
            && self.progress.chain.as_ref().is_none_or(|chain| chain.unwanted.is_none())
            && !self.progress.rebuilt
            && !self.progress.sensitive
            && !self.is_erased()
    }

    /// Whether a stopped replay left it a dead letter, so that only a person can replay it.
    pub(crate) fn is_kept_from_automatic_replay(&self) -> bool {
        self.state == State::DeadLetter && self.due_at == Timestamp::LATEST
    }

    /// When a message that still waits is given up.
    pub(crate) fn given_up_at(&self, rules: &Rules) -> Timestamp {
        (self.due_since + rules.retry.max_age).min(self.expires_at.unwrap_or(Timestamp::LATEST))
    }

    /// Whether an automatic replay will take it, once it is due and a provider is healthy.
    pub(crate) fn awaits_automatic_replay(&self, rules: &Rules, now: Timestamp) -> bool {
        self.is_replayable()
            && !self.is_kept_from_automatic_replay()
            && self.reason == Some(Reason::Exhausted)
            && self.progress.replays < rules.replay.max_replays
            && !self.is_expired(self.due_at.max(now))
    }

    /// A probe ignores backoff, but not `send_at`, a replay's stagger or a grace.
    pub(crate) fn can_probe(&self, now: Timestamp) -> bool {
        self.due_since <= now && self.progress.grace_until.is_none_or(|until| until <= now)
    }

    /// The key that a provider deduplicates by. It changes only once the provider has given its
    /// verdict on the last one, so that a deliberate second send is not swallowed.
    pub(crate) fn idempotency_key(&self) -> String {
        match self.progress.keys_used {
            0 => self.id.to_string(),
            used => format!("{}-{used}", self.id),
        }
    }
}

#[cfg(test)]
impl Message {
    /// An SMS from `shop` that is waiting, and due.
    pub(crate) fn example() -> Self {
        let key = RecipientKey::of_text("+525500000101");
        Self {
            id: MessageId::default(),
            version: 1,
            state: State::Pending,
            reason: None,
            channel: Channel::Sms,
            priority: Priority::Normal,
            source: "shop".into(),
            country: None,
            provider: None,
            error: None,
            cause: None,
            due_at: Timestamp::EARLIEST,
            due_since: Timestamp::EARLIEST,
            expires_at: None,
            closed_at: None,
            updated_at: Timestamp::EARLIEST,
            progress: Progress { recipient: Some(key), ..Progress::default() },
            damaged: false,
        }
    }
}
