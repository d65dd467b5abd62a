//! How long the answer to a wrong token waits. A right one never does, so nobody can be locked out.

use std::time::Duration;

use crate::domain::rules::backoff::doubled;
use crate::domain::time::Timestamp;

/// A person's slips are answered at once.
const FREE: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const REMEMBERED_FOR: Duration = Duration::from_mins(10);

/// The failed sign-ins from one address. One that succeeds does not clear them, or any key's holder could.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FailedSignIns {
    count: u32,
    last: Timestamp,
}

impl FailedSignIns {
    fn recent(self, now: Timestamp) -> u32 {
        if now < self.last + REMEMBERED_FOR { self.count } else { 0 }
    }

    pub(crate) fn are_many(self, now: Timestamp) -> bool {
        self.recent(now) >= FREE
    }

    /// Counts one more, and returns how long its answer waits, if at all.
    pub(crate) fn add(&mut self, now: Timestamp) -> Option<Duration> {
        let before = self.recent(now);
        *self = Self { count: before.saturating_add(1), last: now };
        Some(doubled(FIRST_PAUSE, before.checked_sub(FREE)?, LONGEST_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_to_a_second_and_is_forgotten() {
        let (mut failures, now) = (FailedSignIns::default(), Timestamp::EXAMPLE);
        let pauses: Vec<_> = (0..10).map(|_| failures.add(now).unwrap_or_default().as_millis()).collect();
        assert_eq!(pauses, [0, 0, 0, 0, 0, 125, 250, 500, 1000, 1000]);
        assert_eq!(failures.add(now + REMEMBERED_FOR), None);
    }
}
