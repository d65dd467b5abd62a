//! Whose turn it is among the four priorities.

use std::collections::{BTreeMap, VecDeque};

use crate::domain::ids::MessageId;
use crate::domain::queue::Lane;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// Each lane's due messages with their due times, oldest first.
pub(crate) type Waiting = BTreeMap<Lane, VecDeque<(MessageId, Timestamp)>>;

/// One round of seven turns, 4:2:1, spread so that no queue waits long.
const ROUND: [Priority; 7] =
    [Priority::High, Priority::Normal, Priority::High, Priority::Low, Priority::High, Priority::Normal, Priority::High];

/// A place in the round. It is kept between claims, so the shares hold even one token at a time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Turns(usize);

impl Turns {
    /// Takes the message that has been due longest, among those of the priority whose turn it is.
    pub(crate) fn take(&mut self, waiting: &mut Waiting) -> Option<(Lane, MessageId, Timestamp)> {
        let fronts = || waiting.iter().filter_map(|(lane, due)| Some((due.front()?.1, *lane)));
        let priority = self.next(|priority| fronts().any(|(_, lane)| lane.priority == priority))?;
        let (_, lane) = fronts().filter(|(_, lane)| lane.priority == priority).min()?;
        let (id, due_at) = waiting.get_mut(&lane)?.pop_front()?;
        Some((lane, id, due_at))
    }

    /// The next priority to serve, among those that have work.
    fn next(&mut self, has_work: impl Fn(Priority) -> bool) -> Option<Priority> {
        if has_work(Priority::Critical) {
            return Some(Priority::Critical);
        }
        let place =
            (self.0..self.0 + ROUND.len()).map(|place| place % ROUND.len()).find(|place| has_work(ROUND[*place]))?;
        self.0 = place + 1;
        Some(ROUND[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(with_work: &[Priority]) -> Vec<usize> {
        let mut turns = Turns::default();
        let served: Vec<_> = (0..35).filter_map(|_| turns.next(|priority| with_work.contains(&priority))).collect();
        Priority::ALL.iter().map(|priority| served.iter().filter(|served| *served == priority).count()).collect()
    }

    #[test]
    fn critical_goes_first_and_the_rest_share_four_two_one() {
        assert_eq!(shares(Priority::ALL), [35, 0, 0, 0]);
        assert_eq!(shares(&[Priority::High, Priority::Normal, Priority::Low]), [0, 20, 10, 5]);
        assert_eq!(shares(&[Priority::High, Priority::Low]), [0, 28, 0, 7]);
        assert_eq!(shares(&[]), [0, 0, 0, 0]);
    }
}
