//! A batch: the messages that share a label, counted and cancelled as one.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::ids::{BatchLabel, MessageId, Source};
use crate::domain::outcomes::Outcomes;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, State};

/// Which messages are meant. Sources choose their labels apart, so two may have chosen the same one.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    pub(crate) label: BatchLabel,
    /// Every source, unless given.
    pub(crate) source: Option<Source>,
    /// If given, only those that were submitted by then.
    pub(crate) through: Option<Timestamp>,
}

/// Where one source's messages with one label stand.
#[derive(Debug)]
pub(crate) struct BatchProgress {
    pub(crate) label: BatchLabel,
    pub(crate) source: Source,
    pub(crate) newest: MessageId,
    pub(crate) channels: Vec<Channel>,
    pub(crate) outcomes: Outcomes,
}

/// A message that has a batch's label.
#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) id: MessageId,
    pub(crate) source: Source,
    /// `None` if it cannot be read.
    pub(crate) state: Option<State>,
    /// A fallback step that waits on it.
    pub(crate) next_step: Option<MessageId>,
}

impl Batch {
    pub(crate) fn includes(&self, member: &Member) -> bool {
        self.source.as_ref().is_none_or(|source| *source == member.source)
            && self.through.is_none_or(|through| member.id.created_at() <= through)
    }
}

impl Member {
    /// One that cannot be read is tried too, which sets it aside.
    pub(crate) fn may_be_waiting(&self) -> bool {
        self.next_step.is_some() || self.state.is_none_or(|state| state == State::Pending)
    }
}

/// Where the messages of a batch stand.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct BatchCounts {
    /// Its label.
    #[schema(value_type = String)]
    pub(crate) batch: BatchLabel,
    pub(crate) total: u64,
    /// Those that are `PENDING` or `QUEUED`. At 0, the batch has ended.
    pub(crate) open: u64,
    /// How many are in each state. Every state is listed.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub(crate) states: BTreeMap<State, u64>,
    /// How many each source submitted.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub(crate) sources: BTreeMap<Source, u64>,
}

impl BatchCounts {
    pub(crate) fn new(batch: BatchLabel) -> Self {
        let states = State::ALL.iter().map(|state| (*state, 0)).collect();
        Self { batch, total: 0, open: 0, states, sources: BTreeMap::new() }
    }

    /// One that cannot be read is counted as the dead letter that it will be set aside as.
    pub(crate) fn add(&mut self, Member { source, state, .. }: Member) {
        let state = state.unwrap_or(State::DeadLetter);
        self.total += 1;
        self.open += u64::from(!state.is_closed());
        *self.states.entry(state).or_default() += 1;
        *self.sources.entry(source).or_default() += 1;
    }
}
