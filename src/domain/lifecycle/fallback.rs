//! Fallback: when the step after a message is released, and when the chain ends.

use serde::{Deserialize, Serialize};

use super::{Change, Context, Decided, Refusal, Transition};
use crate::domain::admission::Admission;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::message::country::Country;
use crate::domain::screening::Screening;
use crate::domain::state::chain::{Chain, ChainEnd, Next};
use crate::domain::state::{Message, Progress};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Channel, Reason, State};

/// A step that waits: what its message will not take from the one before it. It is stored as JSON under these names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FallbackStep {
    pub(crate) channel: Channel,
    pub(crate) to: String,
    country: Option<String>,
    /// The first message's. That one can fail before its time, as when its recipient is suppressed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    send_at: Option<Timestamp>,
    pub(crate) progress: Progress,
}

impl FallbackStep {
    /// The one at `place` in `chain`, where the first message is at 0.
    pub(crate) fn new(admitted: &Admission, chain: &[MessageId], place: usize, send_at: Option<Timestamp>) -> Self {
        Self {
            channel: admitted.envelope.channel,
            to: admitted.envelope.to.clone().unwrap_or_default(),
            country: admitted.country.map(|country| country.to_string()),
            send_at,
            progress: Progress { chain: Chain::at(chain, place), batch: None, ..admitted.progress() },
        }
    }

    /// The chain of the message that it waits on, for when that message's own record is lost.
    pub(crate) fn chain_before(&self, id: MessageId) -> Option<Chain> {
        let Chain { earlier, later, .. } = self.progress.chain.as_ref()?;
        Chain::at(&[&earlier[..], &[id], later].concat(), earlier.len().checked_sub(1)?)
    }

    /// When it is due, if it is released at `now`.
    pub(crate) fn due_at(&self, now: Timestamp) -> Timestamp {
        now.or_later(self.send_at)
    }

    /// The first state of its message.
    pub(crate) fn begin(self, id: MessageId, before: &Message, screening: &Screening, cx: Context<'_>) -> Transition {
        let due_at = self.due_at(cx.now);
        let message = Message {
            id,
            version: 1,
            state: State::Pending,
            reason: None,
            channel: self.channel,
            country: self.country.and_then(|code| code.parse::<Country>().ok()),
            provider: None,
            error: None,
            cause: None,
            due_at,
            due_since: due_at,
            closed_at: None,
            progress: Progress {
                scheduled_for: Some(due_at),
                trace: before.progress.trace,
                batch: before.progress.batch.clone(),
                ..self.progress
            },
            ..before.clone()
        };
        let (mut change, by) = (Change::new(message, cx), Actor::dispatcher());
        change.record(EventKind::Released, &by).note =
            Some(Note::FallbackOf { earlier: before.id, channel: before.channel });
        change.bar(screening.barred, &by);
        change.inherit_restore(before, &by);
        change.finish()
    }
}

impl Change<'_> {
    /// The next step is released: this one has failed, or has not arrived in time.
    pub(super) fn fall_back(&mut self, channel: Channel) -> Decided {
        let step = self.message.next_step(Next::Waiting).ok_or(Refusal::Stale)?;
        let by = Actor::dispatcher();
        if self.message.is_expired(self.now) {
            return self.drop_steps(ChainEnd::Expired, &by);
        }
        if let Some(chain) = &mut self.message.progress.chain {
            (chain.next, chain.unwanted) = (Next::Released, Some(Cause::FellBack));
        }
        self.record(EventKind::FellBack, &by).note = Some(Note::FellBackTo { step, channel });
        self.cancel_if_unwanted(&by);
        Ok(())
    }

    /// An earlier step was delivered, or its recipient erased.
    pub(super) fn make_unwanted(&mut self, why: ChainEnd) -> Decided {
        let cause = if why == ChainEnd::Delivered { Cause::EarlierStepDelivered } else { Cause::Erased };
        let chain = self.message.progress.chain.as_mut().filter(|chain| chain.unwanted.is_none());
        chain.ok_or(Refusal::Duplicate)?.unwanted = Some(cause);
        let _ = self.drop_steps(why, &Actor::dispatcher());
        self.cancel_if_unwanted(&Actor::dispatcher());
        Ok(())
    }

    /// True if it did.
    pub(super) fn cancel_if_unwanted(&mut self, by: &Actor) -> bool {
        let Some(chain) = self.message.progress.chain.as_ref() else { return false };
        let (cause, asked_by) = (chain.unwanted, chain.cancelled_by.clone());
        let cancelled = (cause.is_some() || asked_by.is_some()) && self.message.is_cancellable();
        if cancelled {
            self.close(State::Cancelled, None, cause);
            self.record_closing(EventKind::Cancelled, asked_by.as_ref().unwrap_or(by));
        }
        cancelled
    }

    /// A chain's message whose call is out, or has an unknown outcome, gets no further attempt once it is known not to have left.
    pub(super) fn cancel_when_possible(&mut self, by: &Actor) -> Decided {
        let chain = self.message.progress.chain.as_mut().filter(|chain| chain.cancelled_by.is_none());
        let chain = chain.filter(|_| self.message.state == State::Pending).ok_or(Refusal::MayHaveLeft)?;
        chain.cancelled_by = Some(by.clone());
        Ok(())
    }

    pub(super) fn drop_steps(&mut self, why: ChainEnd, by: &Actor) -> Decided {
        let waiting = self.message.progress.chain.as_mut().filter(|chain| chain.next == Next::Waiting);
        let chain = waiting.ok_or(Refusal::Duplicate)?;
        (chain.next, self.dropped_steps) = (Next::None, chain.later.clone());
        let steps = self.dropped_steps.len();
        self.note(EventKind::FallbackDropped, Some(Note::StepsDropped { steps, why }), by)
    }

    /// After this, a closed message whose next step still waits has failed, and that step must be released.
    pub(super) fn drop_steps_if_ended(&mut self) {
        let message = &self.message;
        let why = match (message.state, message.reason, message.cause) {
            _ if message.next_step(Next::Waiting).is_none() => return,
            _ if message.is_erased() => ChainEnd::Erased,
            (State::Sent, ..) => ChainEnd::Delivered,
            (State::Cancelled, ..) => ChainEnd::Cancelled,
            (_, Some(Reason::Expired), _) => ChainEnd::Expired,
            (state, _, Some(Cause::OptedOut | Cause::LeftList)) if state.is_closed() => ChainEnd::OptedOut,
            _ => return,
        };
        let _ = self.drop_steps(why, &Actor::dispatcher());
    }
}

/// What is left to do about a message's chain, with other rows than its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ChainAction {
    /// The steps that are out after it are no longer wanted.
    Recall(ChainEnd),
    Release,
}

impl ChainAction {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        match message.progress.chain.as_ref()?.next {
            Next::Waiting if message.state.is_closed() => Some(Self::Release),
            Next::Released if message.state == State::Sent => Some(Self::Recall(ChainEnd::Delivered)),
            Next::Released if message.is_erased() => Some(Self::Recall(ChainEnd::Erased)),
            _ => None,
        }
    }
}
