//! A token bucket kept as one number, so that instances can share it through the database.

use serde::{Deserialize, Serialize};

use crate::domain::time::Timestamp;

const NANOS_PER_MILLI: i64 = 1_000_000;
/// A token is taken at the claim, and its call leaves after the commit. Calls that were slow to leave
/// reach the provider along with later ones, so the bucket keeps back what refills in this long.
const NANOS_TO_LEAVE: i64 = 25 * NANOS_PER_MILLI;

/// Calls a second, and how many may be made at once after a quiet spell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub(crate) per_second: f64,
    pub(crate) burst: u32,
}

impl Rate {
    /// Rounded up, so that rounding never exceeds the rate.
    fn nanos_per_token(self) -> i64 {
        ((1e9 / self.per_second).ceil() as i64).max(1)
    }

    fn nanos_to_fill(self) -> i64 {
        let burst = i64::from(self.burst);
        let kept_back = (NANOS_TO_LEAVE / self.nanos_per_token()).min(burst / 2);
        self.nanos_per_token().saturating_mul(burst - kept_back)
    }
}

/// The instant, in nanoseconds, at which the bucket will be full again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bucket(i64);

fn nanos(at: Timestamp) -> i64 {
    at.millis().saturating_mul(NANOS_PER_MILLI)
}

impl Bucket {
    pub(crate) fn tokens(self, rate: Rate, now: Timestamp) -> usize {
        let missing = self.0.saturating_sub(nanos(now)).max(0);
        usize::try_from(rate.nanos_to_fill().saturating_sub(missing) / rate.nanos_per_token()).unwrap_or(0)
    }

    /// Taking more than there are leaves a debt, which later callers wait out.
    pub(crate) fn take(&mut self, count: usize, rate: Rate, now: Timestamp) {
        let cost = rate.nanos_per_token().saturating_mul(count as i64);
        self.0 = self.0.max(nanos(now)).saturating_add(cost);
    }

    /// When the bucket next holds a token, which may be in the past.
    pub(crate) fn next_token(self, rate: Rate) -> Timestamp {
        let at = self.0.saturating_sub(rate.nanos_to_fill()).saturating_add(rate.nanos_per_token());
        Timestamp::from_millis(at.saturating_add(NANOS_PER_MILLI - 1) / NANOS_PER_MILLI)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_greedy_taker_gets_the_burst_less_what_is_kept_back_and_then_the_rate() {
        let cases = [(50.0, 50, 549), (0.5, 1, 6), (3.0, 10, 39), (1000.0, 1000, 10_975), (5000.0, 100, 50_050)];
        for (per_second, burst, expected) in cases {
            let (rate, mut bucket, mut taken) = (Rate { per_second, burst }, Bucket::default(), 0);
            for millis in 0..=10_000 {
                let now = Timestamp::from_millis(1_800_000_000_000 + millis);
                let tokens = bucket.tokens(rate, now);
                bucket.take(tokens, rate, now);
                taken += tokens;
                let next = bucket.next_token(rate);
                assert!(bucket.tokens(rate, next) > 0 && bucket.tokens(rate, next - Duration::from_millis(1)) == 0);
            }
            assert_eq!(taken, expected, "at {per_second} a second");
        }
    }
}
