//! A replay: a stored job that takes dead letters, and puts them back in the queue a staggered batch at a time.

mod outcomes;
mod pace;
mod selection;
#[cfg(test)]
mod tests;

use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::outcomes::{Outcome, Outcomes, Standing};
pub(crate) use self::pace::Pace;
pub(crate) use self::selection::{PreviewId, Selection};
use super::ids::{Actor, MessageId, ReplayId};
use super::lifecycle::Input;
use super::schedule::Routing;
use super::state::Message;
use super::time::Timestamp;
use super::vocabulary::words;

words! {
    /// How far a replay has got. `done` means that each message has been tried; `outcomes` says with what result.
    pub(crate) enum ReplayStatus {
        Waiting = "waiting",
        Running = "running",
        Done = "done",
        Stopped = "stopped",
    }
}

/// A job that puts dead letters back in the queue, a batch at a time.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Replay {
    pub(crate) id: ReplayId,
    pub(crate) status: ReplayStatus,
    /// Started by `replay.schedule`, and not by a person.
    pub(crate) automatic: bool,
    pub(crate) actor: Actor,
    /// The dead letters that it took.
    pub(crate) count: u64,
    /// Those put back in the queue so far.
    pub(crate) released: u64,
    /// Those that could no longer be replayed when their turn came.
    pub(crate) skipped: u64,
    pub(crate) outcomes: Outcomes,
    pub(crate) created_at: Timestamp,
    pub(crate) next_batch_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    /// While it is still taking its dead letters, the last so far.
    #[serde(skip)]
    pub(crate) taken_through: Option<MessageId>,
    #[serde(skip)]
    pub(crate) stopped_by: Option<Actor>,
    /// Its selection, less any IDs. `None` for a replay of the first release.
    #[serde(skip)]
    pub(crate) taken_from: Option<Selection>,
}

/// What a replay has to do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NextStep {
    /// Take more of its dead letters.
    Take,
    /// Release a batch or, with none left, see whether the released ones have been tried.
    Release,
    /// It was stopped, so return what has not left.
    GiveBack,
    WaitUntil(Timestamp),
    Nothing,
}

impl Replay {
    pub(crate) fn new(id: ReplayId, automatic: bool, actor: Actor, now: Timestamp) -> Self {
        Self {
            id,
            status: ReplayStatus::Waiting,
            automatic,
            actor,
            count: 0,
            released: 0,
            skipped: 0,
            outcomes: Outcomes::default(),
            created_at: now,
            next_batch_at: None,
            ended_at: None,
            taken_through: Some(MessageId::default()),
            stopped_by: None,
            taken_from: None,
        }
    }

    pub(crate) fn next_step(&self, now: Timestamp) -> NextStep {
        match self.next_batch_at {
            _ if self.ended_at.is_some() => NextStep::Nothing,
            // One that is stopped takes the rest too, or the automatic replay would send those.
            _ if self.taken_through.is_some() => NextStep::Take,
            _ if self.status == ReplayStatus::Stopped => NextStep::GiveBack,
            Some(at) if at > now => NextStep::WaitUntil(at),
            _ => NextStep::Release,
        }
    }

    /// It has looked as far as `last`, and found `taken` that no other replay had. With no `last` it has them all.
    pub(crate) fn took(&mut self, taken: u64, last: Option<MessageId>, now: Timestamp) {
        (self.count, self.taken_through) = (self.count.saturating_add(taken), last);
        if self.count == 0 && last.is_none() && self.status != ReplayStatus::Stopped {
            self.end(ReplayStatus::Done, now);
        }
    }

    /// Releases the next `batch_size` of its dead letters, of which `found` still exist, and returns what to do
    /// to each. `None` if the batch must wait for a provider. An automatic replay never waits: what it leaves,
    /// the next one takes.
    pub(crate) fn release<'m>(
        &mut self,
        batch_size: usize,
        found: impl Iterator<Item = &'m Message>,
        routing: Routing<'_, '_>,
    ) -> Option<Vec<(MessageId, Input)>> {
        let Routing { rules, now, .. } = routing;
        let wanted = |message: &&Message| match self.automatic {
            true => message.awaits_automatic_replay(rules, now),
            false => message.is_replayable(),
        };
        let routed = found.filter(wanted).filter(|message| message.lane().carriers(rules).next().is_some());
        let (ready, held): (Vec<_>, Vec<_>) = routed.partition(|message| routing.has_healthy_carrier(&message.lane()));
        if !held.is_empty() && !self.automatic {
            return None;
        }
        let mut inputs = Vec::new();
        for message in ready {
            let due_at = rules.replay.due(now, inputs.len());
            let input = Input::Replay { replay: self.id, due_at, automatic: self.automatic, by: self.actor.clone() };
            inputs.extend((!message.is_expired(due_at)).then_some((message.id, input)));
        }
        self.status = ReplayStatus::Running;
        self.released = self.released.saturating_add(inputs.len() as u64);
        self.skipped = self.skipped.saturating_add(batch_size.saturating_sub(inputs.len()) as u64);
        self.next_batch_at = Some(rules.replay.due(now, inputs.len()));
        Some(inputs)
    }

    /// Every message that it released has been tried. Until then it could still be stopped.
    pub(crate) fn finish(&mut self, now: Timestamp) {
        self.skipped = self.count.saturating_sub(self.released);
        self.end(ReplayStatus::Done, now);
    }

    /// False if it had ended, or was stopped already.
    pub(crate) fn stop(&mut self, by: Actor) -> bool {
        let going = self.ended_at.is_none() && self.status != ReplayStatus::Stopped;
        if going {
            (self.status, self.stopped_by, self.next_batch_at) = (ReplayStatus::Stopped, Some(by), None);
        }
        going
    }

    /// What a stopped replay does to each message that it has released.
    pub(crate) fn return_input(&self) -> Input {
        Input::StopReplay { replay: self.id, by: self.stopper() }
    }

    /// What it does to each that is a dead letter already, so that the automatic replay does not undo the stop.
    pub(crate) fn keep_input(&self) -> Input {
        Input::KeepFromAutomaticReplay { by: self.stopper() }
    }

    fn stopper(&self) -> Actor {
        self.stopped_by.clone().unwrap_or_else(Actor::reconciler)
    }

    /// Whether it answers a preview of `selection` already, so that starting that would make a second replay.
    pub(crate) fn forestalls(&self, selection: &Selection) -> bool {
        let took_any = self.count > 0 || self.taken_through.is_some();
        !self.automatic && took_any && self.may_have_taken(selection)
    }

    /// False if it was limited to other dead letters than these.
    pub(crate) fn may_have_taken(&self, selection: &Selection) -> bool {
        self.taken_from.as_ref().is_none_or(|own| own.may_overlap(selection))
    }

    /// Those that it has taken, and neither released nor skipped.
    pub(crate) fn unreleased(&self) -> u64 {
        self.count.saturating_sub(self.released).saturating_sub(self.skipped)
    }

    /// `returned` of its released messages are dead letters again.
    pub(crate) fn gave_back(&mut self, returned: u64, none_left: bool, now: Timestamp) {
        self.released = self.released.saturating_sub(returned);
        if none_left && self.ended_at.is_none() {
            self.end(ReplayStatus::Stopped, now);
        }
    }

    fn end(&mut self, status: ReplayStatus, now: Timestamp) {
        (self.status, self.next_batch_at, self.ended_at) = (status, None, Some(now));
    }
}
