//! Where a number of messages stand, such as a batch's or a source's.

use std::collections::BTreeMap;
use std::iter::Sum;

use crate::domain::cause::Cause;
use crate::domain::vocabulary::State;

/// A number of messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Count {
    pub(crate) number: u64,
    /// Counting stopped there, and there are more.
    pub(crate) cut_short: bool,
}

impl Count {
    pub(crate) fn exactly(number: u64) -> Self {
        Self { number, cut_short: false }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |all, one| Self {
            number: all.number.saturating_add(one.number),
            cut_short: all.cut_short || one.cut_short,
        })
    }
}

/// Messages by their state and cause.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcomes(BTreeMap<(State, Option<Cause>), Count>);

impl Outcomes {
    pub(crate) fn add(&mut self, state: State, cause: Option<Cause>, count: Count) {
        let known = self.0.entry((state, cause)).or_default();
        *known = [*known, count].into_iter().sum();
    }

    pub(crate) fn total(&self) -> Count {
        self.0.values().copied().sum()
    }

    pub(crate) fn in_state(&self, wanted: State) -> Count {
        self.0.iter().filter(|((state, _), _)| *state == wanted).map(|(_, count)| *count).sum()
    }

    /// Those that wait, or that a provider has yet to report on.
    pub(crate) fn open(&self) -> u64 {
        self.0.iter().filter(|((state, _), _)| !state.is_closed()).map(|(_, count)| count.number).sum()
    }

    /// Why messages bounced, became dead letters or were held back, commonest first.
    pub(crate) fn failures(&self) -> Vec<(State, Cause, Count)> {
        let failed = |state: &State| matches!(state, State::Bounced | State::DeadLetter | State::Suppressed);
        let counts = self.0.iter().filter(|((state, _), count)| failed(state) && count.number > 0);
        let mut failures: Vec<_> =
            counts.filter_map(|((state, cause), count)| Some((*state, (*cause)?, *count))).collect();
        failures.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
        failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_exact_only_if_all_its_parts_are() {
        let (mut outcomes, many) = (Outcomes::default(), Count { number: 9, cut_short: true });
        outcomes.add(State::Sent, None, many);
        outcomes.add(State::Pending, Some(Cause::Timeout), Count::exactly(4));
        outcomes.add(State::Bounced, Some(Cause::NoSuchRecipient), Count::exactly(1));
        outcomes.add(State::Bounced, Some(Cause::MailboxFull), Count::exactly(2));
        assert_eq!((outcomes.total(), outcomes.open()), (Count { number: 16, cut_short: true }, 4));
        assert_eq!((outcomes.in_state(State::Sent), outcomes.in_state(State::Bounced)), (many, Count::exactly(3)));
        let causes: Vec<_> = outcomes.failures().into_iter().map(|(_, cause, _)| cause).collect();
        assert_eq!(causes, [Cause::MailboxFull, Cause::NoSuchRecipient]);
    }
}
