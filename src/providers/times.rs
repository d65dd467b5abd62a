//! Waits and instants, as providers write them.

use std::time::Duration;

use crate::domain::time::Timestamp;

/// A wait in seconds, as a provider wrote it.
pub(super) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()?.clamp(0.0, 1e9)).ok()
}

/// A date as mail and HTTP write it, or in RFC 3339.
pub(super) fn date(text: &str) -> Option<Timestamp> {
    let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
    // Providers write `UTC`, which is no zone in RFC 2822.
    let date = parser.parse_timestamp(text.trim().replace(" UTC", " +0000")).or_else(|_| text.trim().parse()).ok()?;
    Some(Timestamp::from_millis(date.as_millisecond()))
}

/// A Unix time in seconds or milliseconds, which its size tells apart.
pub(super) fn unix_time(text: &str) -> Option<Timestamp> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(Timestamp::from_millis(if number > 1e11 { number } else { number * 1000.0 } as i64))
}
