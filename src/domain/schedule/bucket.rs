//! A token bucket kept as one number, so that instances can draw from it in one statement.

use crate::domain::rules::Rate;
use crate::domain::time::Timestamp;

const NANOS_PER_MILLI: i64 = 1_000_000;
/// A token is drawn before its claim, and its call leaves after the commit. Calls that were slow to leave
/// reach the provider along with later ones, so the bucket keeps back what refills in this long.
const NANOS_TO_LEAVE: i64 = 60 * NANOS_PER_MILLI;

/// Rounded up, so that rounding never exceeds the rate.
fn nanos_per_token(rate: Rate) -> i64 {
    ((1e9 / rate.per_second).ceil() as i64).max(1)
}

fn nanos_to_fill(rate: Rate) -> i64 {
    let burst = i64::from(rate.burst);
    let kept_back = (NANOS_TO_LEAVE / nanos_per_token(rate)).min(burst / 2);
    nanos_per_token(rate).saturating_mul(burst - kept_back)
}

fn nanos(at: Timestamp) -> i64 {
    at.millis().saturating_mul(NANOS_PER_MILLI)
}

/// The instant, in nanoseconds, at which the bucket will be full again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bucket(pub(crate) i64);

/// The terms of a draw, in nanoseconds. Each token moves the instant at which the bucket is full on by `cost`,
/// from `start` at the earliest and as far as `limit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw {
    pub(crate) start: i64,
    pub(crate) limit: i64,
    pub(crate) cost: i64,
    /// How long an empty bucket takes to fill. One that was drawn from under other settings is at most empty.
    pub(crate) fill: i64,
}

impl Draw {
    /// For calls to be made between two times. One for a later time is charged as of then, or the burst
    /// could refill before it is made.
    pub(crate) fn between(rate: Rate, earliest: Timestamp, latest: Timestamp) -> Self {
        let limit = nanos(latest).saturating_add(nanos_to_fill(rate));
        Self { start: nanos(earliest), limit, cost: nanos_per_token(rate), fill: nanos_to_fill(rate) }
    }
}

impl Bucket {
    /// How many tokens a draw on these terms could have.
    pub(crate) fn tokens(self, Draw { start, limit, cost, .. }: Draw) -> usize {
        usize::try_from(limit.saturating_sub(self.0.max(start)) / cost).unwrap_or(0)
    }

    /// From when the token drawn last may be used, which may be in the past.
    pub(crate) fn last_token(self, rate: Rate) -> Timestamp {
        let at = self.0.saturating_sub(nanos_to_fill(rate));
        Timestamp::from_millis(at.saturating_add(NANOS_PER_MILLI - 1) / NANOS_PER_MILLI)
    }

    /// When the bucket next holds a token, likewise.
    pub(crate) fn next_token(self, rate: Rate) -> Timestamp {
        Self(self.0.saturating_add(nanos_per_token(rate))).last_token(rate)
    }

    /// One with no token before this time.
    pub(crate) fn empty_until(rate: Rate, at: Timestamp) -> Self {
        Self(Draw::between(rate, at, at).limit - nanos_per_token(rate))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_greedy_taker_gets_the_burst_less_what_is_kept_back_and_then_the_rate() {
        let cases = [(50.0, 50, 547), (0.5, 1, 6), (3.0, 10, 39), (1000.0, 1000, 10_940), (5000.0, 100, 50_050)];
        for (per_second, burst, expected) in cases {
            let (rate, mut bucket, mut taken) = (Rate { per_second, burst }, Bucket::default(), 0);
            let at = |time| Draw::between(rate, time, time);
            for millis in 0..=10_000 {
                let draw = at(Timestamp::from_millis(1_800_000_000_000 + millis));
                let tokens = bucket.tokens(draw);
                bucket = Bucket(bucket.0.max(draw.start) + draw.cost * tokens as i64);
                taken += tokens;
                let next = bucket.next_token(rate);
                assert!(bucket.tokens(at(next)) > 0 && bucket.tokens(at(next - Duration::from_millis(1))) == 0);
            }
            assert_eq!(taken, expected, "at {per_second} a second");
        }
    }
}
