//! At most so many in any stretch of time: a key's quota, or the limit for one recipient.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::{self, Timestamp};

const UNITS: [(&str, Duration); 6] = [
    ("second", Duration::from_secs(1)),
    ("minute", Duration::from_mins(1)),
    ("hour", Duration::from_hours(1)),
    ("day", Duration::from_hours(24)),
    ("week", Duration::from_hours(7 * 24)),
    ("month", Duration::from_hours(30 * 24)),
];
const LONGEST_PERIOD: Duration = Duration::from_hours(366 * 24);
/// Past this many entries, uses within one slice of the period share an entry.
const KEPT_APART: usize = 32;
const SLICES: i64 = 60;

/// Written as `3/day`, or as `100/15m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Limit {
    pub(crate) count: usize,
    pub(crate) period: Duration,
}

/// Text that is not a limit.
#[derive(Debug, thiserror::Error)]
#[error("expected a count from 1 up and a period from a second to a year, such as 10/hour, 500/day or 3/15m")]
pub(crate) struct InvalidLimit;

impl FromStr for Limit {
    type Err = InvalidLimit;

    fn from_str(text: &str) -> Result<Self, InvalidLimit> {
        let (count, period) = text.split_once('/').ok_or(InvalidLimit)?;
        let count = count.trim().parse::<u32>().ok().filter(|count| *count > 0).ok_or(InvalidLimit)?;
        let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(period.trim())).map(|(_, unit)| *unit);
        let period = unit.or_else(|| time::length(period)).or_else(|| time::length(&format!("1{}", period.trim())));
        let fits = |period: &Duration| (UNITS[0].1..=LONGEST_PERIOD).contains(period) && period.subsec_nanos() == 0;
        Ok(Self { count: count as usize, period: period.filter(fits).ok_or(InvalidLimit)? })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = UNITS.iter().find(|(_, unit)| *unit == self.period) {
            return write!(f, "{}/{name}", self.count);
        }
        let seconds = self.period.as_secs();
        let whole = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(unit, _)| seconds.is_multiple_of(*unit));
        let (unit, letter) = whole.unwrap_or((1, 's'));
        write!(f, "{}/{}{letter}", self.count, seconds / unit)
    }
}

impl TryFrom<String> for Limit {
    type Error = InvalidLimit;

    fn try_from(text: String) -> Result<Self, InvalidLimit> {
        text.parse()
    }
}

impl From<Limit> for String {
    fn from(limit: Limit) -> Self {
        limit.to_string()
    }
}

/// What has been spent of a limit, oldest first: a time in milliseconds, and how many were spent by then. It is stored
/// as JSON.
///
/// An entry counts for a whole period from its last use, so sharing one can only make a limit stricter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Uses(Vec<(i64, u32)>);

impl Uses {
    /// How long until `wanted` more fit. `None` if they fit now.
    pub(crate) fn wait(&self, limit: Limit, wanted: usize, now: Timestamp) -> Option<Duration> {
        let mut total = wanted;
        for (at, count) in self.0.iter().rev() {
            let left = (Timestamp::from_millis(*at) + limit.period).since(now);
            total = total.saturating_add(*count as usize);
            if total > limit.count && !left.is_zero() {
                return Some(left);
            }
        }
        (wanted > limit.count).then_some(limit.period)
    }

    /// How many count against the limit now.
    pub(crate) fn spent(&self, limit: Limit, now: Timestamp) -> usize {
        let counting = self.0.iter().filter(|(at, _)| now < Timestamp::from_millis(*at) + limit.period);
        counting.fold(0, |sum, (_, count)| sum.saturating_add(*count as usize))
    }

    /// Returns when nothing will be left of these uses.
    pub(crate) fn spend(&mut self, limit: Limit, now: Timestamp) -> Timestamp {
        self.0.retain(|(at, _)| now < Timestamp::from_millis(*at) + limit.period);
        // Another instance's clock may be ahead.
        let now = self.0.last().map_or(now, |(at, _)| now.max(Timestamp::from_millis(*at)));
        let slice = if self.0.len() < KEPT_APART { 1 } else { (limit.period.as_millis() as i64 / SLICES).max(1) };
        match self.0.last_mut().filter(|(at, _)| at / slice == now.millis() / slice) {
            Some(last) => *last = (now.millis(), last.1.saturating_add(1)),
            None => self.0.push((now.millis(), 1)),
        }
        now + limit.period
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_back_as_it_is_shown() {
        let shown = [("3/day", "3/day"), (" 10 / Hour ", "10/hour"), ("5/24h", "5/day"), ("2/min", "2/minute")];
        for (given, shown) in shown.into_iter().chain([("3/15m", "3/15m"), ("1/90s", "1/90s"), ("9/2d", "9/2d")]) {
            let limit: Limit = given.parse().unwrap();
            assert_eq!((limit.to_string().as_str(), shown.parse().ok()), (shown, Some(limit)));
        }
        for bad in ["", "3", "0/day", "-1/day", "3/", "3/fortnight", "3/0s", "3/1500ms", "3/400d", "5000000000/day"] {
            assert!(bad.parse::<Limit>().is_err(), "{bad}");
        }
    }

    #[test]
    fn each_use_comes_back_a_period_later() {
        let (limit, start, minutes) = ("3/hour".parse().unwrap(), Timestamp::EXAMPLE, Duration::from_mins);
        let mut uses = Uses::default();
        assert_eq!(uses.wait(limit, 4, start), Some(minutes(60)));
        for at in [0, 10, 50] {
            assert_eq!(uses.wait(limit, 1, start + minutes(at)), None);
            uses.spend(limit, start + minutes(at));
        }
        assert_eq!(uses.wait(limit, 1, start + minutes(55)), Some(minutes(5)));
        assert_eq!(uses.wait(limit, 1, start + minutes(60)), None);
        assert_eq!(uses.wait(limit, 2, start + minutes(60)), Some(minutes(10)));
    }

    #[test]
    fn a_large_limit_is_never_passed_in_any_period_and_stays_small() {
        let limit: Limit = "500/hour".parse().unwrap();
        let (mut uses, mut now, mut taken) = (Uses::default(), Timestamp::EXAMPLE, Vec::new());
        let mut chance = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            now = now + Duration::from_millis(chance.u64(0..6000));
            let within = |period: Duration| taken.len() - taken.partition_point(|at: &Timestamp| *at + period <= now);
            let left = limit.count - uses.spent(limit, now);
            assert!(uses.wait(limit, left, now).is_none() && uses.wait(limit, left + 1, now).is_some());
            if uses.wait(limit, 1, now).is_some() {
                assert!(within(limit.period + Duration::from_mins(1)) >= limit.count);
            } else {
                assert!(within(limit.period) < limit.count);
                uses.spend(limit, now);
                taken.push(now);
            }
            assert!(uses.0.len() <= KEPT_APART + SLICES as usize + 1);
        }
    }
}
