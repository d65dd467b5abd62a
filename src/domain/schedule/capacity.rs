//! What one instance has room for. Some of it is kept for `critical`, and no provider uses another's.

use std::collections::BTreeMap;

use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::vocabulary::Priority;

const LARGEST_SMALL_MESSAGE: usize = 64 * 1024;
/// For each provider: once for `critical`, and once for the rest.
const MOST_BYTES_IN_FLIGHT: usize = 8 * 1024 * 1024;

/// What a message counts for. Small ones are bounded well enough by their number, and so never wait
/// for an attachment's room.
pub(crate) fn weight(size: usize) -> usize {
    if size > LARGEST_SMALL_MESSAGE { size } else { 0 }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Capacity {
    pub(crate) providers: BTreeMap<ProviderName, CallSlots>,
    pub(crate) inquiries: usize,
}

impl Capacity {
    /// With nothing in flight.
    pub(crate) fn new(rules: &Rules, inquiries: usize) -> Self {
        let room = |concurrency| CallSlots { concurrency, ..CallSlots::default() };
        let providers = rules.providers.iter().map(|(name, provider)| (name.clone(), room(provider.concurrency)));
        Self { providers: providers.collect(), inquiries }
    }

    pub(crate) fn calls_to(&self, provider: &ProviderName, priority: Priority) -> usize {
        self.providers.get(provider).map_or(0, |room| room.free_calls(priority))
    }
}

/// The calls in flight to one provider.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallSlots {
    concurrency: usize,
    critical: Usage,
    others: Usage,
}

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    calls: usize,
    bytes: usize,
}

impl CallSlots {
    fn of(&mut self, priority: Priority) -> &mut Usage {
        if priority == Priority::Critical { &mut self.critical } else { &mut self.others }
    }

    /// An eighth of the slots, and at least one, is kept for `critical`. A single slot cannot be
    /// split, so then a critical call goes beside it.
    pub(crate) fn free_calls(self, priority: Priority) -> usize {
        let free = self.concurrency.saturating_sub(self.critical.calls + self.others.calls);
        if priority == Priority::Critical {
            return free.max(usize::from(self.critical.calls == 0));
        }
        let kept = (self.concurrency / 8).max(1).min(self.concurrency.saturating_sub(1));
        free.min((self.concurrency - kept).saturating_sub(self.others.calls))
    }

    /// Whether half of the slots are free, so that a message that waits is not waiting for one.
    pub(crate) fn is_ample(self) -> bool {
        2 * (self.critical.calls + self.others.calls) <= self.concurrency
    }

    /// A message of any size fits while the budget is not used up, so smaller ones cannot starve it.
    fn has_bytes_for(mut self, priority: Priority, size: usize) -> bool {
        weight(size) == 0 || self.of(priority).bytes < MOST_BYTES_IN_FLIGHT
    }

    /// Takes a slot and the bytes for a call, if there is room for it.
    pub(crate) fn try_take(&mut self, priority: Priority, size: usize) -> bool {
        let fits = self.free_calls(priority) > 0 && self.has_bytes_for(priority, size);
        if fits {
            self.take(priority, size);
        }
        fits
    }

    fn take(&mut self, priority: Priority, size: usize) {
        let used = self.of(priority);
        (used.calls, used.bytes) = (used.calls + 1, used.bytes.saturating_add(weight(size)));
    }

    pub(crate) fn give_back(&mut self, priority: Priority, size: usize) {
        let used = self.of(priority);
        (used.calls, used.bytes) = (used.calls.saturating_sub(1), used.bytes.saturating_sub(weight(size)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fills it with one priority, and returns how many calls that took.
    fn fill(room: &mut CallSlots, priority: Priority) -> usize {
        std::iter::from_fn(|| (room.free_calls(priority) > 0).then(|| room.take(priority, 1024 * 1024))).count()
    }

    #[test]
    fn other_traffic_leaves_slots_and_bytes_for_critical() {
        for (concurrency, others, critical) in [(1, 1, 1), (2, 1, 1), (4, 3, 1), (32, 28, 4), (256, 224, 32)] {
            let mut room = CallSlots { concurrency, ..CallSlots::default() };
            assert_eq!(fill(&mut room, Priority::Low), others);
            assert!(room.has_bytes_for(Priority::Critical, usize::MAX));
            assert_eq!(room.has_bytes_for(Priority::High, 100_000), others < 8);
            assert_eq!(fill(&mut room, Priority::Critical), critical);

            let mut room = CallSlots { concurrency, ..CallSlots::default() };
            assert_eq!([fill(&mut room, Priority::Critical), fill(&mut room, Priority::Low)], [concurrency, 0]);
        }
    }
}
