//! What a dispatcher knows of the queues and gates, and so when a claim is next worth making.

use std::collections::BTreeMap;
use std::time::Duration;

use super::capacity::Capacity;
use super::gate::{Allowance, Gates};
use super::routing::Routing;
use crate::domain::ids::ProviderName;
use crate::domain::queue::{Lane, Queue};
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// How soon to look again for a message to probe with.
const PROBE_SEARCH_GAP: Duration = Duration::from_secs(1);

/// For each queue that a dispatcher serves, a time no later than its first message's due time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heads(pub(crate) BTreeMap<Queue, Timestamp>);

impl Heads {
    /// Notes a message due at `due_at`. True if that is news.
    pub(crate) fn lower(&mut self, queue: Queue, due_at: Timestamp) -> bool {
        let news =
            matches!(queue, Queue::Send(_) | Queue::Inquiry) && self.0.get(&queue).is_none_or(|head| due_at < *head);
        if news {
            self.0.insert(queue, due_at);
        }
        news
    }
}

/// A recent view of the database. It only saves needless claims: the claim itself decides on
/// locked rows.
#[derive(Debug, Default)]
pub(crate) struct Outlook {
    pub(crate) heads: Heads,
    pub(crate) gates: Gates,
    /// When a due probe last found no message to use.
    pub(crate) probe_wanting_at: Timestamp,
}

impl Outlook {
    /// The earliest time at which a claim could take something. It may be in the past.
    pub(crate) fn next_claim(&self, rules: &Rules, capacity: &Capacity, now: Timestamp) -> Option<Timestamp> {
        let routing = Routing { rules, gates: &self.gates, now };
        let ready_at = |provider: &ProviderName, priority| {
            let rate = rules.providers.get(provider).filter(|_| capacity.calls_to(provider, priority) > 0)?.rate;
            match self.gates.get(provider).map_or(Allowance::Calls(1), |gate| gate.allowance(rate, now)) {
                Allowance::Calls(_) => Some(now),
                Allowance::Probe(_) => Some(self.probe_wanting_at + PROBE_SEARCH_GAP),
                Allowance::Wait(until) => until,
            }
        };
        let send_at = |lane: Lane, head: Timestamp| {
            let (ready_at, provider, probe) = match routing.urgent_probe(lane) {
                Some((at, provider)) => {
                    ((capacity.calls_to(provider, lane.priority) > 0).then_some(at)?, provider, true)
                }
                None => routing.assigned(lane).and_then(|to| Some((ready_at(to, lane.priority)?, to, false)))?,
            };
            Some(if head <= routing.due_by(lane, provider, probe) { ready_at } else { ready_at.max(head) })
        };
        let sends = self.heads.0.iter().filter_map(|(queue, head)| match queue {
            Queue::Send(lane) => send_at(*lane, *head),
            _ => (capacity.inquiries > 0).then_some(*head),
        });
        let open = self.gates.iter().filter(|(_, gate)| gate.open_breaker().is_some());
        sends.chain(open.filter_map(|(name, _)| ready_at(name, Priority::Normal))).min()
    }
}
