//! The state machine: [`begin`] makes a message, and [`step`] is the only way that one changes.

mod copies;
pub(crate) mod fallback;
mod input;
mod operators;
mod receipts;
mod reconciling;
mod restore;
mod sending;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use self::input::Input;
pub(crate) use self::operators::Seen;
use crate::domain::admission::Admission;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::message::address::{AddressError, Mailbox};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::rules::Rules;
use crate::domain::rules::backoff::{Jitter, automatic_replay_gap};
use crate::domain::screening::{self, Screening};
use crate::domain::state::chain::Chain;
use crate::domain::state::queue::Queue;
use crate::domain::state::{Message, Progress};
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::timeline::note::Note;
use crate::domain::traceparent::TraceParent;
use crate::domain::vocabulary::{Priority, Reason, State, SuppressionCause};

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
    #[error("the message is sensitive, so its content is not kept for a replay or a resend")]
    Sensitive,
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
    /// Fallback steps that will now never be released.
    pub(crate) dropped_steps: Vec<MessageId>,
}

impl Transition {
    /// For a message that begins.
    pub(crate) fn traced_under(mut self, parent: Option<TraceParent>) -> Self {
        self.message.progress.trace = parent;
        self
    }
}

/// The first state of an admitted submission.
pub(crate) fn begin(admission: &Admission, screening: &Screening, cx: Context<'_>) -> Transition {
    let envelope = &admission.envelope;
    let due_at = cx.now.or_later(envelope.send_at);
    let message = Message {
        id: envelope.id,
        version: 1,
        state: State::Pending,
        reason: None,
        channel: envelope.channel,
        priority: admission.priority,
        source: envelope.source.clone(),
        country: admission.country,
        provider: None,
        error: None,
        cause: None,
        due_at,
        due_since: due_at,
        expires_at: admission.expires_at,
        closed_at: None,
        updated_at: envelope.created_at,
        progress: Progress {
            chain: Chain::at(&admission.chain(), 0),
            scheduled_for: Some(due_at).filter(|due_at| *due_at > cx.now),
            ..admission.progress()
        },
        damaged: false,
    };
    let mut change = Change::new(message, cx);
    if let Some(id) = admission.own_message_id() {
        let event = change.record(EventKind::Received, &Actor::from(&envelope.source));
        (event.correlation_id, event.note) = (Some(id.clone()), Some(Note::Alias { id: id.clone() }));
    }
    match &admission.recipient {
        Ok(_) => {
            change.bar(screening.barred, &Actor::facade());
            change.drop_copies(&screening.dropped, &Actor::facade());
        }
        Err(error) => {
            change.close(State::DeadLetter, Some(Reason::Invalid), Some(error.cause));
            let event = change.record_closing(EventKind::Invalid, &Actor::facade());
            event.note = Some(Note::Field { field: text::tidy(error.field(), 200) });
            // The cause says all about an address. Any other check may have quoted what it was given.
            event.detail = text::detail(&error.to_string()).filter(|_| AddressError::with_cause(error.cause).is_none());
        }
    }
    change.finish()
}

/// Decides what `input` does to `message`.
pub(crate) fn step(message: &Message, input: Input, cx: Context<'_>) -> Result<Transition, Refusal> {
    let mut change = Change::new(message.clone(), cx);
    change.message.updated_at = cx.now.max(message.updated_at + Duration::from_millis(1));
    change.message.version = message.version.saturating_add(1);
    match input {
        Input::SetAside(found) => change.set_aside(*found),
        _ if message.damaged => Err(Refusal::Stale),
        Input::Claim { provider, probe, barred, alive_at } => change.claim(provider, probe, barred, alive_at),
        Input::ExtendLease { attempt } => change.extend_lease(attempt),
        Input::DropCopies(dropped) => {
            change.drop_copies(&dropped, &Actor::dispatcher());
            if change.events.is_empty() { Err(Refusal::Duplicate) } else { Ok(()) }
        }
        Input::Unsendable { attempt, cause } => change.unsendable(attempt, cause),
        Input::PutBack { attempt, key, until } => change.put_back(attempt, &key, until),
        Input::Report { lease, reply } => change.report(&lease, &reply),
        Input::Receipt { provider, receipt } => change.receipt(&provider, &receipt, &Actor::webhook(&provider)),
        Input::LeaseLapsed => change.lease_lapsed(),
        Input::Overdue => change.overdue(),
        Input::Ask => change.ask(),
        Input::Answer { provider, attempt, answer } => change.answer(&provider, attempt, answer),
        Input::GiveUp { provider_last_heard } => change.give_up(provider_last_heard),
        Input::Replay { replay, due_at, automatic, by } => change.replay(replay, due_at, automatic, &by),
        Input::StopReplay { replay, by } => change.stop_replay(replay, &by),
        Input::KeepFromAutomaticReplay { by } => change.keep_from_automatic_replay(&by),
        Input::Cancel { by } => change.cancel(None, &by),
        Input::Replace { replacement, by } => change.cancel(Some(replacement), &by),
        Input::Resend { copy, seen, by } => change.resend(copy, seen, &by),
        Input::Annotate { kind, note, by } => change.note(kind, note, &by),
        Input::FallBack(channel) => change.fall_back(channel),
        Input::DropSteps(why) => change.drop_steps(why, &Actor::dispatcher()),
        Input::Recall(why) => change.make_unwanted(why),
        Input::Renumber => change.renumber(),
        Input::AfterRestore { treatment, by } => change.after_restore(treatment, &by),
        Input::EraseCopy { by } => change.erase_copy(&by),
        Input::Erase { by } => change.erase(&by),
    }?;
    Ok(change.finish())
}

/// A transition being put together. The sibling modules each add the inputs of one concern.
struct Change<'a> {
    message: Message,
    events: Vec<Event>,
    suppress: Option<Suppress>,
    dropped_steps: Vec<MessageId>,
    rules: &'a Rules,
    now: Timestamp,
    jitter: Jitter,
}

type Decided = Result<(), Refusal>;

impl<'a> Change<'a> {
    fn new(message: Message, cx: Context<'a>) -> Self {
        let (events, suppress, dropped_steps) = Default::default();
        let mut change =
            Self { message, events, suppress, dropped_steps, rules: cx.rules, now: cx.now, jitter: cx.jitter };
        change.count_uncounted_attempt();
        change
    }

    fn finish(mut self) -> Transition {
        // However an unknown attempt was settled, nothing is left to ask, and a message that waited to would never
        // leave.
        self.message.progress.inquiring &= self.message.progress.unknown_attempt.is_some();
        // No provider may be called for it, so no claim would ever come to close it.
        let spent = self.copies().left() == 0 && self.copies().are_spent(self.now);
        let (waiting, actor) = (matches!(self.message.queue(), Some(Queue::Send(_))), Actor::dispatcher());
        if spent && waiting && !self.adopt_late_acceptance(&actor) {
            self.stop_if_spent(&actor);
        }
        self.cancel_if_unwanted(&actor);
        self.drop_steps_if_ended();
        self.update_avoided();
        self.name_accepting_provider();
        // A late receipt must not bring back what a provider knows about someone who was erased.
        let erased = self.message.is_erased();
        for event in self.events.iter_mut().filter(|_| erased || self.message.progress.copy_erased) {
            let names_a_copy = event.note.take_if(|note| note.address().is_some()).is_some();
            event.detail.take_if(|_| erased || names_a_copy);
        }
        if self.message.progress.sensitive {
            self.events.iter_mut().for_each(|event| event.detail = None);
        }
        Transition {
            message: self.message,
            events: self.events,
            suppress: self.suppress,
            dropped_steps: self.dropped_steps,
        }
    }

    /// Adds an event that shows the state as it is now.
    fn record(&mut self, kind: EventKind, actor: &Actor) -> &mut Event {
        self.message.progress.events = self.message.progress.events.saturating_add(1);
        self.events.push_mut(Event {
            position: self.message.progress.events,
            at: self.message.updated_at,
            kind,
            state: self.message.state,
            reason: self.message.reason,
            actor: actor.clone(),
            detail: None,
            note: None,
            cause: None,
            code: None,
            provider: None,
            correlation_id: None,
            attempt: None,
        })
    }

    /// As [`Change::record`], for the event that says why the message closed.
    fn record_closing(&mut self, kind: EventKind, actor: &Actor) -> &mut Event {
        let cause = self.message.cause;
        let event = self.record(kind, actor);
        event.cause = cause;
        event
    }

    /// Without a `cause`, it has the one that its reason implies.
    fn close(&mut self, state: State, reason: Option<Reason>, cause: Option<Cause>) {
        let message = &mut self.message;
        if (message.state, message.reason) == (state, reason) {
            return;
        }
        message.state = state;
        message.reason = reason;
        message.cause = cause.or(reason.and_then(Cause::implied_by));
        message.closed_at = Some(self.now);
        message.due_at = self.now + automatic_replay_gap(message.progress.replays);
        message.due_since = message.due_at;
        message.progress.inquiring = false;
        message.progress.replaying = None;
    }

    /// Moves to an open state, and starts that state's wait at `since`.
    fn open(&mut self, state: State, since: Timestamp) {
        let message = &mut self.message;
        message.state = state;
        message.reason = None;
        message.cause.take_if(|_| state == State::Queued);
        message.closed_at = None;
        message.due_at = since;
        message.due_since = since;
        let progress = &mut message.progress;
        progress.inquiring = false;
        progress.follow_ups = 0;
        progress.grace_until = None;
        progress.replaying = None;
        progress.avoided = Default::default();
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

    fn bar(&mut self, barred: Option<Cause>, actor: &Actor) {
        let Some(reason) = barred.map(screening::reason_for) else { return };
        self.close(reason.state(), Some(reason), barred);
        match reason {
            Reason::Invalid => {
                self.record_closing(EventKind::Invalid, actor).note = Some(Note::Field { field: "to".to_owned() });
            }
            _ => _ = self.record_closing(EventKind::Suppressed, actor),
        }
    }

    fn drop_copies(&mut self, dropped: &[(Mailbox, Reason)], actor: &Actor) {
        for (copy, reason) in dropped {
            self.leave_out(copy, Cause::implied_by(*reason), actor);
        }
    }

    fn leave_out(&mut self, copy: &Mailbox, cause: Option<Cause>, actor: &Actor) {
        if self.first_sight(&["dropped", copy.address()]) {
            let event = self.record(EventKind::CopyDropped, actor);
            (event.note, event.cause) = (Some(Note::CopyLeftOut { address: copy.address().to_owned() }), cause);
        }
    }

    /// Closes a waiting message that must not be tried again. True if it did.
    fn stop_if_spent(&mut self, actor: &Actor) -> bool {
        let (message, progress, retry) = (&self.message, &self.message.progress, self.rules.retry);
        if message.state != State::Pending || progress.lease.is_some() {
            return false;
        }
        let too_old = message.due_since + retry.max_age <= self.now;
        let (reason, kind, cause, note) = if message.is_erased() {
            self.close(State::Cancelled, None, Some(Cause::Erased));
            self.record_closing(EventKind::Cancelled, actor);
            return true;
        } else if message.is_expired(self.now) {
            (Reason::Expired, EventKind::Expired, None, None)
        } else if self.copies().are_spent(self.now) {
            // A webhook or the lookup may yet settle the last copy.
            if progress.inquiring && !too_old {
                return false;
            }
            let note = Note::CopiesSpent { copies: progress.copies.len() };
            (Reason::Unconfirmed, EventKind::Unconfirmed, Some(Cause::CopiesSpent), Some(note))
        } else if progress.spent >= retry.max_attempts {
            (
                Reason::Exhausted,
                EventKind::Exhausted,
                message.cause,
                Some(Note::AttemptsSpent { attempts: progress.spent }),
            )
        } else if too_old {
            let cause = message.cause.or(Some(Cause::WaitedTooLong));
            (Reason::Exhausted, EventKind::Exhausted, cause, Some(Note::WaitedTooLong))
        } else {
            return false;
        };
        self.close(State::DeadLetter, Some(reason), cause);
        self.record_closing(kind, actor).note = note;
        true
    }

    /// Puts a waiting message at the end of its next backoff. A probe leaves the backoff as it was,
    /// unless it is critical: those probe whenever they are due.
    fn back_off(&mut self, probe: bool) {
        let message = &mut self.message;
        let counts = !probe || message.priority == Priority::Critical;
        message.progress.setbacks = message.progress.setbacks.saturating_add(u32::from(counts));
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
