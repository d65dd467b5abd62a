//! How a fallback chain stands as a whole, and what will become of its steps that wait.

use std::time::Duration;

use super::{Facts, Situation, Verdict};
use crate::domain::cause::Cause;
use crate::domain::ids::{ListName, MessageId};
use crate::domain::message::recipient::Recipient;
use crate::domain::screening;
use crate::domain::state::chain::ChainEnd;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, State, words};

/// A fallback step that has not been released.
#[derive(Clone, Debug)]
pub(crate) struct WaitingStep {
    pub(crate) id: MessageId,
    pub(crate) channel: Channel,
    pub(crate) to: String,
    pub(crate) list: Option<ListName>,
    /// Its `after`, and when that ends if the step before it is out.
    pub(crate) wait: Option<Duration>,
    pub(crate) due_at: Option<Timestamp>,
}

/// What will become of a step that waits, as things stand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prospect {
    Goes,
    /// It goes only if the step before it fails before the chain expires, at this time.
    UntilExpiry(Timestamp),
    /// It would be released, and held back.
    Barred(Cause),
    Dropped(ChainEnd),
}

impl WaitingStep {
    pub(crate) fn recipient(&self) -> Option<Recipient> {
        Recipient::parse(self.channel, &self.to).ok()
    }

    pub(crate) fn is_to(&self, recipient: &Recipient) -> bool {
        self.recipient().is_some_and(|own| own.key() == recipient.key())
    }

    /// `facts` are those of the message that it waits on.
    pub(crate) fn prospect(&self, Facts { message, routing, suppressed, .. }: Facts<'_>) -> Prospect {
        let bar = |to| screening::bar(routing.rules, suppressed, self.channel, self.list.as_ref(), &to);
        match (self.recipient().and_then(bar), message.expires_at) {
            _ if suppressed.has_opted_out(message) => Prospect::Dropped(ChainEnd::OptedOut),
            _ if message.is_expired(message.due_since.max(routing.now)) => Prospect::Dropped(ChainEnd::Expired),
            (Some(cause), _) => Prospect::Barred(cause),
            (_, Some(at)) if self.due_at.is_none_or(|due_at| message.is_expired(due_at)) => Prospect::UntilExpiry(at),
            _ => Prospect::Goes,
        }
    }
}

words! {
    pub(crate) enum ChainOutcome {
        Delivered = "delivered",
        HandedOver = "handed-over",
        UnderWay = "under-way",
        /// Every step has ended with no delivery, and one of them may have arrived.
        InDoubt = "in-doubt",
        Failed = "failed",
        /// No step that is on record was delivered, but not all are on record.
        Unknown = "unknown",
    }
}

/// `steps` are those that were released, from the first, with `None` for one that is no longer kept. The place is that
/// of the step that the outcome is about.
pub(crate) fn outcome(steps: &[Option<&Verdict>], more_wait: bool) -> (ChainOutcome, usize) {
    let last = steps.len().saturating_sub(1);
    let latest = |outcome, matches: &dyn Fn(&Verdict) -> bool| {
        steps.iter().rposition(|step| step.is_some_and(matches)).map(|place| (outcome, place))
    };
    latest(ChainOutcome::Delivered, &|it| it.state == State::Sent && it.situation != Situation::HandedOver)
        .or_else(|| latest(ChainOutcome::HandedOver, &|it| it.state == State::Sent))
        .or_else(|| latest(ChainOutcome::UnderWay, &|it| !it.state.is_closed()))
        .or(more_wait.then_some((ChainOutcome::UnderWay, last)))
        .or(steps.iter().position(Option::is_none).map(|place| (ChainOutcome::Unknown, place)))
        .or_else(|| latest(ChainOutcome::InDoubt, &|it| it.situation.is_in_doubt()))
        .unwrap_or((ChainOutcome::Failed, last))
}
