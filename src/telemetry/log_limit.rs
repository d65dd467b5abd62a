//! Logging of what others can cause at any rate.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const LINES: u64 = 10;
const PERIOD: Duration = Duration::from_mins(1);

/// Allows ten lines a minute.
#[derive(Default)]
pub(crate) struct LogLimit(Mutex<Option<(Instant, u64)>>);

impl LogLimit {
    /// If a line may be written, how many were left out just before it.
    pub(crate) fn allow(&self) -> Option<u64> {
        self.allow_at(Instant::now())
    }

    fn allow_at(&self, now: Instant) -> Option<u64> {
        let mut period = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let ended = period.take_if(|(start, _)| now >= *start + PERIOD);
        let (_, asked) = period.get_or_insert((now, 0));
        *asked += 1;
        (*asked <= LINES).then(|| ended.map_or(0, |(_, asked)| asked.saturating_sub(LINES)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_minutes_first_line_counts_those_left_out() {
        let (limit, start) = (LogLimit::default(), Instant::now());
        assert_eq!((0..25).filter_map(|_| limit.allow_at(start)).collect::<Vec<_>>(), [0; 10]);
        assert_eq!([limit.allow_at(start + PERIOD), limit.allow_at(start + PERIOD)], [Some(15), Some(0)]);
    }
}
