//! What a dispatcher knows of the queues and gates, and so when a claim is next worth making.

use std::collections::BTreeMap;
use std::time::Duration;

use super::gate::{Allowance, Gates};
use super::routing::assigned_provider;
use crate::domain::ids::ProviderName;
use crate::domain::queue::Queue;
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;

const LARGEST_SMALL_MESSAGE: usize = 64 * 1024;
const MOST_BYTES_IN_FLIGHT: usize = 8 * 1024 * 1024;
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

/// What one instance has room for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capacity {
    pub(crate) calls: BTreeMap<ProviderName, usize>,
    pub(crate) inquiries: usize,
    /// The bytes of the large messages that are in flight.
    pub(crate) bytes_in_flight: usize,
}

impl Capacity {
    /// What a message counts for. Small ones are bounded well enough by their number, and so never
    /// wait behind an attachment.
    pub(crate) fn weight(size: usize) -> usize {
        if size > LARGEST_SMALL_MESSAGE { size } else { 0 }
    }

    /// Whether a message fits. One of any size does when no other large one is in flight.
    pub(crate) fn take_bytes(&mut self, size: usize) -> bool {
        let weight = Self::weight(size);
        let fits = weight == 0 || self.bytes_in_flight == 0 || self.bytes_in_flight + weight <= MOST_BYTES_IN_FLIGHT;
        self.bytes_in_flight += if fits { weight } else { 0 };
        fits
    }

    pub(crate) fn calls_to(&self, provider: &ProviderName) -> usize {
        self.calls.get(provider).copied().unwrap_or(0)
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
        let ready_at = |provider: &ProviderName| {
            let rate = rules.providers.get(provider).filter(|_| capacity.calls_to(provider) > 0)?.rate;
            match self.gates.get(provider).map_or(Allowance::Calls(1), |gate| gate.allowance(rate, now)) {
                Allowance::Calls(_) => Some(now),
                Allowance::Probe(_) => Some(self.probe_wanting_at + PROBE_SEARCH_GAP),
                Allowance::Wait(until) => until,
            }
        };
        let sends = self.heads.0.iter().filter_map(|(queue, head)| match queue {
            Queue::Send(lane) => Some(ready_at(assigned_provider(rules, &self.gates, *lane, now)?)?.max(*head)),
            _ => (capacity.inquiries > 0).then_some(*head),
        });
        let probes =
            self.gates.iter().filter(|(_, gate)| gate.open_breaker().is_some()).filter_map(|(name, _)| ready_at(name));
        sends.chain(probes).min()
    }
}
