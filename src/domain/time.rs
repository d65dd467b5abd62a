//! Instants, at the millisecond that the database keeps.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::fmt::temporal::Pieces;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant, to the millisecond. As text it is RFC 3339 with an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Timestamp(i64);

/// Text that is not an RFC 3339 time with an offset.
#[derive(Debug, thiserror::Error)]
#[error("expected a time with an offset, such as 2030-01-31T18:00:00-06:00")]
pub struct InvalidTimestamp;

impl Timestamp {
    pub(crate) const EARLIEST: Self = Self(0);
    #[cfg(test)]
    pub(crate) const EXAMPLE: Self = Self(1_900_000_000_000);
    /// 9999-12-30, the last day that every offset can still write.
    pub(crate) const LATEST: Self = Self(253_402_128_000_000);

    /// The instant this many milliseconds after the Unix epoch, held between 1970 and 9999.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::EARLIEST.0, Self::LATEST.0))
    }

    /// Milliseconds since the Unix epoch.
    pub fn millis(self) -> i64 {
        self.0
    }

    pub(crate) fn seconds(self) -> i64 {
        self.0 / 1000
    }

    /// This time, or `other` if that is later.
    pub(crate) fn or_later(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| other.max(self))
    }

    /// Zero when `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }

    pub(crate) fn to_system_time(self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + self.since(Self::EARLIEST)
    }

    pub(crate) fn to_jiff(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

pub(crate) const LENGTH_FORM: &str = "expected a length of time with a unit, such as 200ms, 30s, 15m, 72h or 7d";

/// A length of time, such as `200ms`, `1h 30m` or `7d`.
pub(crate) fn length(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn whole_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(whole_millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(whole_millis(duration)))
    }
}

impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        Self::EARLIEST + time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A fixed width, so that the text sorts as the instants do.
        write!(f, "{:.3}", self.to_jiff())
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        let text = text.trim();
        let instant = text.parse().map(|instant: jiff::Timestamp| Self::from_millis(instant.as_millisecond()));
        instant.ok().or_else(|| end_of_range(text)).ok_or(InvalidTimestamp)
    }
}

/// An end of a period, as a person gives it: a time with an offset, or a day, which starts at midnight UTC.
pub(crate) fn boundary(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    // An offset's plus sign arrives as a space where a query string was not encoded.
    let with_plus =
        text.rsplit_once(' ').filter(|(time, _)| time.contains(':')).map(|(time, offset)| format!("{time}+{offset}"));
    let spellings = [Some(text.to_owned()), Some(format!("{text}T00:00:00Z")), with_plus];
    let read = spellings.into_iter().flatten().find_map(|spelling| spelling.parse().ok());
    read.ok_or("expected a day such as 2030-01-31, or a time with an offset such as 2030-01-31T18:00:00-06:00")
}

/// Programs write "never" and "always" as their last and first day. jiff has no instant for the one, and
/// neither needs an offset.
fn end_of_range(text: &str) -> Option<Timestamp> {
    let date = Pieces::parse(text).ok()?.date();
    match (date.year(), date.month(), date.day()) {
        (9999, 12, 30..) => Some(Timestamp::LATEST),
        (1, 1, 1) => Some(Timestamp::EARLIEST),
        _ => None,
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_names_an_instant_and_its_absence_is_refused() {
        let local: Timestamp = "2030-01-31T18:00:00-06:00".parse().unwrap();
        assert_eq!(local.to_string(), "2030-02-01T00:00:00.000Z");
        assert!("2030-01-31T18:00:00".parse::<Timestamp>().is_err());
    }

    #[test]
    fn the_last_and_first_day_are_the_ends_of_the_range_with_any_offset_or_none() {
        for offset in ["Z", "+14:00", "-12:00", "+00", ""] {
            let read = |time: &str| format!("{time}{offset}").parse::<Timestamp>().ok();
            for last in ["9999-12-31 23:59:59", "9999-12-31T23:59:59.9999999", "9999-12-30T23:59:59"] {
                assert_eq!(read(last), Some(Timestamp::LATEST), "{last}{offset}");
            }
            assert_eq!(read("0001-01-01T00:00:00"), Some(Timestamp::EARLIEST));
            assert_eq!(read("9999-12-31T25:00:00"), None);
        }
    }

    #[test]
    fn arithmetic_stops_at_the_ends_of_the_range() {
        assert_eq!(Timestamp::EARLIEST + Duration::MAX, Timestamp::LATEST);
        assert_eq!(Timestamp::LATEST - Duration::MAX, Timestamp::EARLIEST);
        assert_eq!(Timestamp::LATEST.to_string(), "9999-12-30T00:00:00.000Z");
    }
}
