//! When the first message of each queue is due, as far as one instance knows.

use std::collections::BTreeMap;

use crate::domain::state::queue::{Lane, Queue};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// Applications choose how many sources there are, and every claim looks at every lane.
const MOST: usize = 2000;

/// For each queue that a dispatcher serves, a time no later than its first message's due time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heads(BTreeMap<Queue, Timestamp>);

impl Heads {
    /// Notes a message due at `due_at`. True if that is news. With too many lanes, the least pressing is
    /// forgotten until a poll finds it again.
    pub(crate) fn lower(&mut self, queue: &Queue, due_at: Timestamp) -> bool {
        let news = matches!(queue, Queue::Send(_) | Queue::Inquiry) && self.get(queue).is_none_or(|head| due_at < head);
        if news && self.0.insert(queue.clone(), due_at).is_none() && self.0.len() > MOST {
            let least = self.lanes().max_by_key(|(lane, head)| (lane.priority != Priority::Critical, *head));
            least.map(|(lane, _)| Queue::Send(lane.clone())).map(|queue| self.0.remove(&queue));
        }
        news
    }

    /// As [`Heads::lower`], for each of `others`.
    pub(crate) fn lower_all(&mut self, others: &Self) -> bool {
        others.0.iter().filter(|(queue, due_at)| self.lower(queue, **due_at)).count() > 0
    }

    /// `None` for a queue that is empty.
    pub(crate) fn set(&mut self, queue: &Queue, head: Option<Timestamp>) {
        self.0.remove(queue);
        head.map(|head| self.lower(queue, head));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, queue: &Queue) -> Option<Timestamp> {
        self.0.get(queue).copied()
    }

    /// In the order of their priorities.
    pub(crate) fn lanes(&self) -> impl Iterator<Item = (&Lane, Timestamp)> {
        self.0.iter().filter_map(|(queue, head)| if let Queue::Send(lane) = queue { Some((lane, *head)) } else { None })
    }
}

impl FromIterator<(Queue, Timestamp)> for Heads {
    fn from_iter<I: IntoIterator<Item = (Queue, Timestamp)>>(found: I) -> Self {
        let mut heads = Self::default();
        found.into_iter().for_each(|(queue, due_at)| _ = heads.lower(&queue, due_at));
        heads
    }
}
