//! Which dead letters can be replayed, and when each of them is due.

use std::time::Duration;

use super::rules::ReplayRules;
use super::time::Timestamp;
use super::vocabulary::Reason;

/// An expired message is no longer wanted, and an invalid one can never be sent.
pub(crate) const REPLAYABLE: [Reason; 4] =
    [Reason::Exhausted, Reason::Rejected, Reason::Unconfirmed, Reason::Unreadable];

/// The wait before an automatic replay: none, then an hour, then four times as long each time.
pub(crate) fn automatic_gap(replays_so_far: u32) -> Duration {
    match replays_so_far.checked_sub(1) {
        None => Duration::ZERO,
        Some(later) => Duration::from_hours(1).saturating_mul(4u32.saturating_pow(later)),
    }
}

impl ReplayRules {
    /// When the message at `index` of a batch is due. The index past the last one starts the next batch.
    pub(crate) fn due(self, batch_start: Timestamp, index: usize) -> Timestamp {
        batch_start + self.duration(index as u64)
    }

    /// How long replaying `count` messages takes while the provider stays healthy.
    pub(crate) fn duration(self, count: u64) -> Duration {
        self.stagger.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn automatic_replays_wait_none_then_one_four_and_sixteen_hours() {
        assert_eq!([0, 1, 2, 3].map(|n| automatic_gap(n).as_secs() / 3600), [0, 1, 4, 16]);
    }
}
