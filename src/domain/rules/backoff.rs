//! How long to wait before trying again.

use std::time::Duration;

use crate::domain::vocabulary::Priority;

/// A random fraction from 0 up to 1, drawn by the caller.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Jitter(pub(crate) f64);

/// `first`, doubled `times` times, and at most `cap`.
pub(crate) fn doubled(first: Duration, times: u32, cap: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(cap)
}

/// The pause before a failed call is repeated within its attempt.
pub(crate) fn transport_delay(repeats_so_far: u32) -> Duration {
    doubled(Duration::from_millis(100), repeats_so_far, Duration::from_secs(5))
}

/// The queue's backoff, with any configured values in place of the per-priority ones.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    pub(crate) base: Option<Duration>,
    pub(crate) cap: Option<Duration>,
}

impl Backoff {
    /// The default caps are what gets a message out within two minutes of a provider's return.
    fn limits(self, priority: Priority) -> (Duration, Duration) {
        let (base, cap) = match priority {
            Priority::Critical => (1, 30),
            Priority::High => (2, 45),
            Priority::Normal => (5, 60),
            Priority::Low => (15, 90),
        };
        let default_cap = Duration::from_secs(cap).max(self.base.unwrap_or_default());
        (self.base.unwrap_or(Duration::from_secs(base)), self.cap.unwrap_or(default_cap))
    }

    /// The wait after a message's `setbacks`-th setback. Jitter only shortens it, so the cap holds.
    pub(crate) fn delay(self, priority: Priority, setbacks: u32, jitter: Jitter) -> Duration {
        let (base, cap) = self.limits(priority);
        doubled(base, setbacks.saturating_sub(1), cap).mul_f64(1.0 - jitter.0.clamp(0.0, 1.0) / 4.0)
    }

    pub(crate) fn longest(self) -> Duration {
        self.limits(Priority::Low).1
    }
}

/// The wait before an automatic replay: none, then an hour, then four times as long each time.
pub(crate) fn automatic_replay_gap(replays_so_far: u32) -> Duration {
    match replays_so_far.checked_sub(1) {
        None => Duration::ZERO,
        Some(later) => Duration::from_hours(1).saturating_mul(4u32.saturating_pow(later)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn automatic_replays_wait_none_then_one_four_and_sixteen_hours() {
        assert_eq!([0, 1, 2, 3].map(|n| automatic_replay_gap(n).as_secs() / 3600), [0, 1, 4, 16]);
    }

    #[test]
    fn delays_double_from_each_base_up_to_each_cap() {
        let seconds = |priority, setbacks| Backoff::default().delay(priority, setbacks, Jitter(0.0)).as_secs();
        let by_priority = |setbacks| Priority::ALL.iter().map(|p| seconds(*p, setbacks)).collect::<Vec<_>>();
        assert_eq!(by_priority(1), [1, 2, 5, 15]);
        assert_eq!(by_priority(3), [4, 8, 20, 60]);
        assert_eq!(by_priority(u32::MAX), [30, 45, 60, 90]);
    }

    #[test]
    fn jitter_takes_off_at_most_a_quarter() {
        assert_eq!(Backoff::default().delay(Priority::Normal, 9, Jitter(1.0)), Duration::from_secs(45));
    }
}
