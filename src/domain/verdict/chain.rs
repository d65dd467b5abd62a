//! How a fallback chain stands as a whole.

use super::{Situation, Verdict};
use crate::domain::vocabulary::{State, words};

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
    let is_in_doubt = |verdict: &Verdict| {
        use Situation::*;
        matches!(
            verdict.situation,
            StoppedInDoubt | ExpiredInDoubt | Unconfirmed | CopiesSpent | HeldAfterRestore | Unreadable
        )
    };
    let last = steps.len().saturating_sub(1);
    let latest = |outcome, matches: &dyn Fn(&Verdict) -> bool| {
        steps.iter().rposition(|step| step.is_some_and(matches)).map(|place| (outcome, place))
    };
    latest(ChainOutcome::Delivered, &|it| it.state == State::Sent && it.situation != Situation::HandedOver)
        .or_else(|| latest(ChainOutcome::HandedOver, &|it| it.state == State::Sent))
        .or_else(|| latest(ChainOutcome::UnderWay, &|it| !it.state.is_closed()))
        .or(more_wait.then_some((ChainOutcome::UnderWay, last)))
        .or(steps.iter().position(Option::is_none).map(|place| (ChainOutcome::Unknown, place)))
        .or_else(|| latest(ChainOutcome::InDoubt, &is_in_doubt))
        .unwrap_or((ChainOutcome::Failed, last))
}
