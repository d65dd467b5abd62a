//! When a callback that failed is tried again.

use std::time::Duration;

use crate::domain::rules::backoff::{Jitter, doubled};

const MOST_TRIES: u32 = 39;

/// The wait after a callback's `tries`-th failure. `None` gives it up.
pub(super) fn wait_after(tries: u32, jitter: Jitter) -> Option<Duration> {
    let wait = doubled(Duration::from_secs(2), tries.saturating_sub(1), Duration::from_hours(1));
    (tries < MOST_TRIES).then(|| wait.mul_f64(1.0 - jitter.0 / 4.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_start_within_seconds_and_last_about_a_day() {
        let hours =
            |jitter| (1..).map_while(|tries| wait_after(tries, Jitter(jitter))).sum::<Duration>().as_secs() / 3600;
        assert_eq!(wait_after(1, Jitter(0.0)), Some(Duration::from_secs(2)));
        assert_eq!([hours(1.0), hours(0.5), hours(0.0)], [21, 24, 28]);
    }
}
