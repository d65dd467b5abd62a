//! Whose turn it is: among the four priorities, and within each among the sources.

use std::collections::{BTreeMap, VecDeque};

use super::capacity::CallSlots;
use crate::domain::ids::{MessageId, Source};
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// A due message that a claim has in hand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub(crate) id: MessageId,
    pub(crate) due_at: Timestamp,
    pub(crate) size: usize,
    /// The tokens that it takes.
    pub(crate) cost: usize,
}

/// Each lane's candidates, oldest first.
pub(crate) type Candidates = BTreeMap<Lane, VecDeque<Candidate>>;

/// One round of seven turns, 4:2:1, spread so that no queue waits long.
const ROUND: [Priority; 7] =
    [Priority::High, Priority::Normal, Priority::High, Priority::Low, Priority::High, Priority::Normal, Priority::High];

/// How many of `calls` a priority would get if it and all that are `present` had enough waiting.
pub(super) fn share_of(calls: usize, priority: Priority, present: impl Iterator<Item = Priority>) -> usize {
    let turns = |priority| ROUND.iter().filter(|turn| **turn == priority).count();
    match priority {
        Priority::Critical => calls,
        _ => (calls * turns(priority)).div_ceil(present.map(turns).sum::<usize>().max(1)),
    }
}

/// Where one provider's turns have got to. It is kept between claims, so the shares hold even one token at a time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Turns {
    place: usize,
    served_last: BTreeMap<Priority, Source>,
}

/// What one provider is to be sent.
#[derive(Debug, Default)]
pub(crate) struct Chosen {
    pub(crate) messages: Vec<(Priority, Candidate)>,
    /// The due time of the first candidate that each lane keeps.
    pub(crate) left_behind: Vec<(Lane, Timestamp)>,
    /// Whether one was left only because too many bytes are in flight.
    pub(crate) short_of_bytes: bool,
}

impl Turns {
    /// Chooses candidates while there are `tokens`, and takes their room. The last may cost more than is left, or
    /// one that costs more than the burst would never go.
    pub(crate) fn choose(&mut self, mut waiting: Candidates, mut tokens: usize, room: &mut CallSlots) -> Chosen {
        let mut chosen = Chosen::default();
        while tokens > 0
            && let Some((lane, candidate)) = self.take(&mut waiting, *room)
        {
            if room.try_take(lane.priority, candidate.size) {
                tokens = tokens.saturating_sub(candidate.cost);
                chosen.messages.push((lane.priority, candidate));
            } else {
                chosen.short_of_bytes = true;
                chosen.left_behind.push((lane, candidate.due_at));
            }
        }
        chosen.left_behind.extend(waiting.into_iter().filter_map(|(lane, due)| Some((lane, due.front()?.due_at))));
        chosen
    }

    /// Sorts a priority's sources by how soon their turn comes.
    pub(super) fn place_of<'a>(&self, lane: &'a Lane) -> (bool, &'a Source) {
        (self.served_last.get(&lane.priority).is_some_and(|last| lane.source <= *last), &lane.source)
    }

    /// The oldest message of the source whose turn it is. A turn is spent only while there is a slot for it, so
    /// that the shares hold.
    fn take(&mut self, waiting: &mut Candidates, room: CallSlots) -> Option<(Lane, Candidate)> {
        let fronts = || waiting.iter().filter_map(|(lane, due)| Some((lane, due.front()?.due_at)));
        let has_work = |priority| room.free_calls(priority) > 0 && fronts().any(|(lane, _)| lane.priority == priority);
        let priority = self.next_priority(has_work)?;
        let theirs = fronts().filter(|(lane, _)| lane.priority == priority);
        let lane = theirs.min_by_key(|(lane, due_at)| (self.place_of(lane), *due_at))?.0.clone();
        self.served_last.insert(priority, lane.source.clone());
        let candidate = waiting.get_mut(&lane)?.pop_front()?;
        Some((lane, candidate))
    }

    fn next_priority(&mut self, has_work: impl Fn(Priority) -> bool) -> Option<Priority> {
        if has_work(Priority::Critical) {
            return Some(Priority::Critical);
        }
        let mut places = (self.place..self.place + ROUND.len()).map(|place| place % ROUND.len());
        let place = places.find(|place| has_work(ROUND[*place]))?;
        self.place = place + 1;
        Some(ROUND[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(with_work: &[Priority]) -> Vec<usize> {
        let mut turns = Turns::default();
        let served: Vec<_> =
            (0..35).filter_map(|_| turns.next_priority(|priority| with_work.contains(&priority))).collect();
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
