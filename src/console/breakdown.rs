//! A batch's or a source's messages by outcome. Each count links to the list of just those messages.

use super::visit::Visit;
use crate::domain::cause::Cause;
use crate::domain::outcomes::{Count, Outcomes};
use crate::domain::vocabulary::State;

/// From those that have ended well to those that have not left.
const ORDER: [State; 7] = [
    State::Sent,
    State::Bounced,
    State::DeadLetter,
    State::Suppressed,
    State::Cancelled,
    State::Queued,
    State::Pending,
];

pub(super) struct Breakdown {
    pub(super) total: Figure,
    /// Only those that some message is in.
    pub(super) states: Vec<(State, Figure)>,
    pub(super) failures: Vec<(State, Cause, Figure)>,
    /// Empty unless every count is exact.
    pub(super) shares: Vec<Share>,
}

pub(super) struct Figure {
    pub(super) text: String,
    pub(super) link: String,
}

/// A state's part of the bar, in percent.
pub(super) struct Share {
    pub(super) state: State,
    pub(super) start: f64,
    pub(super) width: f64,
}

impl Breakdown {
    /// `counted` has the fields of the message list that choose the messages of `outcomes`.
    pub(super) fn new(v: &Visit, outcomes: &Outcomes, counted: &[(&str, Option<&str>)]) -> Self {
        let link = |narrower: &[(&str, Option<&str>)]| {
            let kept = counted.iter().filter(|(name, _)| narrower.iter().all(|(other, _)| other != name));
            v.link("/messages", kept.chain(narrower).copied())
        };
        let figure = |count: Count, narrower: &[(&str, Option<&str>)]| {
            let text = if count.cut_short {
                v.t("more-than").count(&count.number).to_string()
            } else {
                v.figure(&count.number)
            };
            Figure { text, link: link(narrower) }
        };
        let (total, counts) = (outcomes.total(), ORDER.map(|state| (state, outcomes.in_state(state))));
        let counts = || counts.into_iter().filter(|(_, count)| count.number > 0);
        let failure = |(state, cause, count): (State, Cause, Count)| {
            (state, cause, figure(count, &[("state", Some(state.as_str())), ("cause", Some(cause.as_str()))]))
        };
        let shares = counts().filter(|_| !total.cut_short).scan(0.0, |end, (state, count)| {
            let width = 100.0 * count.number as f64 / total.number as f64;
            Some(Share { state, start: std::mem::replace(end, *end + width), width })
        });
        let key = if total.cut_short { "messages-more-than" } else { "messages" };
        Self {
            total: Figure { text: v.t(key).count(&total.number).to_string(), link: link(&[]) },
            states: counts().map(|(state, count)| (state, figure(count, &[("state", Some(state.as_str()))]))).collect(),
            failures: outcomes.failures().into_iter().map(failure).collect(),
            shares: shares.collect(),
        }
    }
}
