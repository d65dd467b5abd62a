//! Where a test's clock stops on its way forward, so that things happen in the order that they would.

use std::time::Duration;

use super::time::Timestamp;

/// This many steps end exactly where something is due.
const EXACT_STEPS: u32 = 500;
/// The rest of the way takes at most this many, so days of probes do not take minutes.
const WIDE_STEPS: u32 = 100;

/// One move of the clock.
pub(crate) struct ClockSteps {
    left: Duration,
    taken: u32,
}

impl ClockSteps {
    pub(crate) fn over(length: Duration) -> Self {
        Self { left: length, taken: 0 }
    }

    /// The length of the next step, given when something is next `due`. `None` at the end.
    pub(crate) fn next(&mut self, now: Timestamp, due: Option<Timestamp>) -> Option<Duration> {
        if self.left.is_zero() {
            return None;
        }
        let shortest = match self.taken.checked_sub(EXACT_STEPS) {
            None => Duration::ZERO,
            Some(wide) => self.left / WIDE_STEPS.saturating_sub(wide).max(1),
        };
        let step = due.map_or(self.left, |due| due.since(now).clamp(shortest, self.left));
        (self.left, self.taken) = (self.left - step, self.taken + 1);
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::EXAMPLE;
    const HOUR: Duration = Duration::from_hours(1);

    #[test]
    fn a_step_ends_where_something_is_due_and_never_past_the_end() {
        let mut steps = ClockSteps::over(3 * HOUR);
        assert_eq!(steps.next(NOW, Some(NOW + HOUR)), Some(HOUR));
        assert_eq!(steps.next(NOW, Some(NOW - HOUR)), Some(Duration::ZERO));
        assert_eq!(steps.next(NOW, Some(NOW + 9 * HOUR)), Some(2 * HOUR));
        assert_eq!(steps.next(NOW, Some(NOW)), None);
        assert_eq!(ClockSteps::over(HOUR).next(NOW, None), Some(HOUR));
    }

    #[test]
    fn the_whole_way_takes_a_bounded_number_of_steps_however_much_is_due() {
        for gap in [Duration::ZERO, Duration::from_secs(30)] {
            let mut steps = ClockSteps::over(1000 * HOUR);
            let taken: Vec<_> = std::iter::from_fn(|| steps.next(NOW, Some(NOW + gap))).collect();
            assert_eq!((taken.len() as u32, taken.iter().sum()), (EXACT_STEPS + WIDE_STEPS, 1000 * HOUR));
        }
    }
}
