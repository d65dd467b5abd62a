//! The state machine: [`begin`] makes a message, and [`step`] is the only way that one changes.

mod operators;
mod receipts;
mod sending;
#[cfg(test)]
mod tests;
mod watching;

use std::time::Duration;

use super::admission::{self, Admission};
use super::attempt::{Lease, Reply};
use super::backoff::Jitter;
use super::event::{Event, EventKind};
use super::ids::{Actor, MessageId, ProviderName, ReplayId};
use super::message::{Message, Progress};
use super::needs::Needs;
use super::receipt::{Finding, Receipt};
use super::recipient::RecipientKey;
use super::rules::Rules;
use super::screening::Screening;
use super::time::Timestamp;
use super::vocabulary::{Reason, State, SuppressionCause};
use super::{replay, text};

/// Something that happens to a message.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    /// A sender wants it. `screening` is the last look at the filter and the list.
    Claim {
        provider: ProviderName,
        probe: bool,
        screening: Screening,
    },
    /// Its stored recipient or content cannot be read, so it can never be sent.
    Unsendable,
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
        finding: Finding,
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
    Cancel {
        by: Actor,
    },
    /// Support is sending its content again, as the new message `copy`.
    Resend {
        copy: MessageId,
        by: Actor,
    },
    /// The suppression that it caused, or met, was lifted.
    SuppressionLifted {
        by: Actor,
    },
    Erase {
        by: Actor,
    },
}

/// What a decision is made under.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) now: Timestamp,
    pub(crate) jitter: Jitter,
}

/// Why an input changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the message has moved on since this was decided")]
    Stale,
    #[error("this was already recorded")]
    Duplicate,
    #[error("the message is already {0}")]
    AlreadyClosed(State),
    #[error("the message may already have left")]
    MayHaveLeft,
    #[error("the message is still waiting to be sent")]
    StillWaiting,
    #[error("the message has expired")]
    Expired,
    #[error("the message was invalid, so it would fail again")]
    Invalid,
    #[error("the message's content is no longer kept")]
    ContentGone,
    #[error("the message was resent a moment ago, as {0}")]
    JustResent(MessageId),
}

/// A recipient to put on the suppression list.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Suppress {
    pub(crate) key: RecipientKey,
    /// The address, when it is a copy's and not the message's own.
    pub(crate) copy: Option<String>,
    pub(crate) cause: SuppressionCause,
    pub(crate) by: Actor,
}

/// A message's next state, and what must be written with it.
#[derive(Clone, Debug)]
pub(crate) struct Transition {
    pub(crate) message: Message,
    pub(crate) events: Vec<Event>,
    pub(crate) suppress: Option<Suppress>,
}

/// The first state of an admitted submission.
pub(crate) fn begin(admission: &Admission, screening: &Screening, cx: Context<'_>) -> Transition {
    let envelope = &admission.envelope;
    let due_at = envelope.send_at.map_or(cx.now, |send_at| send_at.max(cx.now));
    let message = Message {
        id: envelope.id,
        state: State::Pending,
        reason: None,
        channel: envelope.channel,
        priority: admission.priority,
        provider: None,
        error: None,
        due_at,
        due_since: due_at,
        expires_at: admission.expires_at,
        closed_at: None,
        updated_at: envelope.created_at,
        progress: Progress {
            recipient: Some(admission.recipient_key),
            needs: admission.recipient.as_ref().map(|to| Needs::of(to, &admission.content)).unwrap_or_default(),
            size: admission::size(&admission.content),
            scheduled_for: Some(due_at).filter(|due_at| *due_at > cx.now),
            ..Progress::default()
        },
    };
    let mut change = Change::new(message, cx);
    match &admission.recipient {
        Ok(_) => change.screen(screening, &Actor::facade()),
        Err(error) => {
            change.close(State::DeadLetter, Some(Reason::Invalid));
            change.record(EventKind::Invalid, &Actor::facade()).detail = text::detail(&error.to_string());
        }
    }
    change.finish()
}

/// Decides what `input` does to `message`.
pub(crate) fn step(message: &Message, input: Input, cx: Context<'_>) -> Result<Transition, Refusal> {
    let mut change = Change::new(message.clone(), cx);
    change.message.updated_at = cx.now.max(message.updated_at + Duration::from_millis(1));
    match input {
        Input::Claim { provider, probe, screening } => change.claim(provider, probe, &screening),
        Input::Unsendable => change.unsendable(),
        Input::Report { lease, reply } => change.report(&lease, &reply),
        Input::Receipt { provider, receipt } => change.receipt(&provider, &receipt, &Actor::webhook(&provider)),
        Input::LeaseLapsed => change.lease_lapsed(),
        Input::Overdue => change.overdue(),
        Input::Ask => change.ask(),
        Input::Answer { provider, attempt, finding } => change.answer(&provider, attempt, finding),
        Input::GiveUp { provider_last_heard } => change.give_up(provider_last_heard),
        Input::Replay { replay, due_at, automatic, by } => change.replay(replay, due_at, automatic, &by),
        Input::StopReplay { replay, by } => change.stop_replay(replay, &by),
        Input::Cancel { by } => change.cancel(&by),
        Input::Resend { copy, by } => change.resend(copy, &by),
        Input::SuppressionLifted { by } => change.note(EventKind::SuppressionLifted, &by),
        Input::Erase { by } => change.erase(&by),
    }?;
    Ok(change.finish())
}

/// A transition being put together. The sibling modules each add the inputs of one concern.
struct Change<'a> {
    message: Message,
    events: Vec<Event>,
    suppress: Option<Suppress>,
    rules: &'a Rules,
    now: Timestamp,
    jitter: Jitter,
}

type Decided = Result<(), Refusal>;

impl<'a> Change<'a> {
    fn new(message: Message, cx: Context<'a>) -> Self {
        Self { message, events: Vec::new(), suppress: None, rules: cx.rules, now: cx.now, jitter: cx.jitter }
    }

    fn finish(mut self) -> Transition {
        // However a doubt was settled, nothing is left to ask, and a message that waited to would never leave.
        self.message.progress.inquiring &= self.message.progress.doubt.is_some();
        if self.message.is_erased() {
            // A late receipt must not bring back what a provider knows about the recipient.
            self.events.iter_mut().for_each(|event| event.detail = None);
        }
        Transition { message: self.message, events: self.events, suppress: self.suppress }
    }

    /// Adds an event that shows the state as it is now.
    fn record(&mut self, kind: EventKind, actor: &Actor) -> &mut Event {
        self.message.progress.events += 1;
        self.events.push_mut(Event {
            position: self.message.progress.events,
            at: self.message.updated_at,
            kind,
            state: self.message.state,
            reason: self.message.reason,
            actor: actor.clone(),
            detail: None,
            provider: None,
            correlation_id: None,
            attempt: None,
        })
    }

    fn close(&mut self, state: State, reason: Option<Reason>) {
        let message = &mut self.message;
        if (message.state, message.reason) == (state, reason) {
            return;
        }
        message.state = state;
        message.reason = reason;
        message.closed_at = Some(self.now);
        message.due_at = self.now + replay::automatic_gap(message.progress.replays);
        message.due_since = message.due_at;
        message.progress.inquiring = false;
        message.progress.replaying = None;
    }

    /// Moves to an open state, and starts that state's wait at `since`.
    fn open(&mut self, state: State, since: Timestamp) {
        let message = &mut self.message;
        message.state = state;
        message.reason = None;
        message.closed_at = None;
        message.due_at = since;
        message.due_since = since;
        let progress = &mut message.progress;
        progress.inquiring = false;
        progress.follow_ups = 0;
        progress.grace_until = None;
        progress.replaying = None;
    }

    /// Remembers a fact. False if it was known already.
    fn first_sight(&mut self, fact: &[&str]) -> bool {
        let digest = text::digest(fact);
        let hash = u64::from_le_bytes(std::array::from_fn(|index| digest[index]));
        let seen = &mut self.message.progress.seen;
        let first = !seen.contains(&hash);
        if first {
            seen.push(hash);
        }
        first
    }

    fn screen(&mut self, screening: &Screening, actor: &Actor) {
        if let Some(reason) = screening.barred {
            self.close(State::Suppressed, Some(reason));
            self.record(EventKind::Suppressed, actor);
        }
        for (copy, reason) in &screening.dropped {
            if self.first_sight(&["dropped", copy.address()]) {
                let why = match reason {
                    Reason::Environment => "not on facade.allow",
                    _ => "on the suppression list",
                };
                self.record(EventKind::CopyDropped, actor).detail = Some(format!("{} is {why}", copy.address()));
            }
        }
    }

    /// Closes a waiting message that must not be tried again. True if it did.
    fn stop_if_spent(&mut self, actor: &Actor) -> bool {
        let (message, retry) = (&self.message, self.rules.retry);
        if message.state != State::Pending || message.progress.lease.is_some() {
            return false;
        }
        let (reason, kind, detail) = if message.is_erased() {
            self.close(State::Cancelled, None);
            self.record(EventKind::Cancelled, actor);
            return true;
        } else if message.is_expired(self.now) {
            (Reason::Expired, EventKind::Expired, None)
        } else if message.progress.spent >= retry.max_attempts {
            (Reason::Exhausted, EventKind::Exhausted, Some(format!("{} attempts were spent", message.progress.spent)))
        } else if message.due_since + retry.max_age <= self.now {
            (Reason::Exhausted, EventKind::Exhausted, Some("it was due for longer than retry.max_age".to_owned()))
        } else {
            return false;
        };
        self.close(State::DeadLetter, Some(reason));
        self.record(kind, actor).detail = detail;
        true
    }

    /// Puts a waiting message at the end of its next backoff. A probe leaves the backoff as it was.
    fn back_off(&mut self, probe: bool) {
        let message = &mut self.message;
        message.progress.setbacks = message.progress.setbacks.saturating_add(u32::from(!probe));
        message.due_at =
            self.now + self.rules.retry.backoff.delay(message.priority, message.progress.setbacks, self.jitter);
    }

    /// Takes back a message that a provider accepted and will not deliver, at the cost of an attempt.
    fn requeue(&mut self) {
        self.open(State::Pending, self.now);
        self.message.progress.spent += 1;
        self.message.progress.keys_used += 1;
        self.back_off(false);
    }
}
