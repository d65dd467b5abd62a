//! What became of a replay's messages, and so how the replay stands.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Replay, ReplayStatus};
use crate::domain::state::Message;
use crate::domain::vocabulary::{State, words};

words! {
    /// Where a message that a replay released stands. The words are stored.
    pub(crate) enum Outcome {
        Delivered = "delivered",
        Failed = "failed",
        Withheld = "withheld",
        WithProvider = "with_provider",
        BeingTried = "being_tried",
        Waiting = "waiting",
    }
}

impl Outcome {
    pub(crate) fn of(message: &Message) -> Self {
        match message.state {
            State::Pending if message.progress.replaying.is_some() => Self::Waiting,
            State::Pending => Self::BeingTried,
            State::Queued => Self::WithProvider,
            State::Sent => Self::Delivered,
            State::Bounced | State::DeadLetter => Self::Failed,
            State::Suppressed | State::Cancelled => Self::Withheld,
        }
    }
}

/// Where the messages that a replay released stand now. These go on changing after the replay has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
#[schema(as = ReplayOutcomes)]
pub(crate) struct Outcomes {
    pub(crate) delivered: u64,
    /// Dead letters again, or bounced.
    pub(crate) failed: u64,
    /// Suppressed or cancelled since.
    pub(crate) withheld: u64,
    /// Accepted, with no receipt yet.
    pub(crate) with_provider: u64,
    /// In a call, or waiting to be tried again.
    pub(crate) being_tried: u64,
    /// In the queue, and not tried yet.
    pub(crate) waiting: u64,
}

impl Outcomes {
    pub(crate) fn of(&mut self, outcome: Outcome) -> &mut u64 {
        match outcome {
            Outcome::Delivered => &mut self.delivered,
            Outcome::Failed => &mut self.failed,
            Outcome::Withheld => &mut self.withheld,
            Outcome::WithProvider => &mut self.with_provider,
            Outcome::BeingTried => &mut self.being_tried,
            Outcome::Waiting => &mut self.waiting,
        }
    }

    /// Each that some message has.
    pub(crate) fn listed(mut self) -> impl Iterator<Item = (Outcome, u64)> {
        Outcome::ALL.iter().map(move |outcome| (*outcome, *self.of(*outcome))).filter(|(_, count)| *count > 0)
    }
}

words! {
    /// How a replay is going, or how it ended.
    pub(crate) enum Standing {
        Waiting = "waiting",
        Running = "running",
        Stopping = "stopping",
        Stopped = "stopped",
        /// Each message has been tried, and some have not closed.
        Unsettled = "unsettled",
        AllDelivered = "all_delivered",
        PartlyDelivered = "partly_delivered",
        NoneDelivered = "none_delivered",
        NothingSent = "nothing_sent",
        /// The first release kept no outcomes.
        NotRecorded = "not_recorded",
    }
}

impl Replay {
    pub(crate) fn standing(&self) -> Standing {
        let Outcomes { delivered, with_provider, being_tried, waiting, .. } = self.outcomes;
        let recorded = self.outcomes.listed().fold(0, |sum: u64, (_, count)| sum.saturating_add(count));
        match self.status {
            ReplayStatus::Waiting => Standing::Waiting,
            ReplayStatus::Running => Standing::Running,
            ReplayStatus::Stopped if self.ended_at.is_none() => Standing::Stopping,
            ReplayStatus::Stopped => Standing::Stopped,
            ReplayStatus::Done if self.released == 0 => Standing::NothingSent,
            ReplayStatus::Done if with_provider > 0 || being_tried > 0 || waiting > 0 => Standing::Unsettled,
            ReplayStatus::Done if recorded < self.released => Standing::NotRecorded,
            ReplayStatus::Done if delivered == 0 => Standing::NoneDelivered,
            ReplayStatus::Done if delivered < self.count => Standing::PartlyDelivered,
            ReplayStatus::Done => Standing::AllDelivered,
        }
    }

    /// Its messages that have closed, or were skipped.
    pub(crate) fn settled(&self) -> u64 {
        let Outcomes { delivered, failed, withheld, .. } = self.outcomes;
        [delivered, failed, withheld].into_iter().fold(self.skipped, u64::saturating_add)
    }
}
