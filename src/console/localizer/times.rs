//! Instants and lengths of time.

use std::time::Duration;

use jiff::civil::DateTime;

use super::{Localizer, Phrase};
use crate::domain::time::Timestamp;

const UNITS: [(&str, u64); 4] = [("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1)];

impl Localizer {
    fn local(&self, at: &Timestamp) -> DateTime {
        self.zone.to_datetime(at.to_jiff())
    }

    fn calendar(&self, key: &str, at: &Timestamp) -> Phrase {
        let local = self.local(at);
        let phrase = self.t(key).with("day", local.day()).with("year", local.year());
        // Spanish has one article for one o'clock, and another for every other hour.
        let phrase = phrase.count(&local.hour().unsigned_abs().into());
        phrase.with("month", self.word("month", local.month())).with("time", self.clock(at))
    }

    pub(in crate::console) fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// `10:31`.
    pub(in crate::console) fn clock(&self, at: &Timestamp) -> String {
        self.local(at).strftime("%H:%M").to_string()
    }

    /// `3 Mar 2030`.
    pub(in crate::console) fn date(&self, at: &Timestamp) -> Phrase {
        self.calendar("date", at)
    }

    /// `3 Mar 10:31:05`, with the year if it is not this one.
    pub(in crate::console) fn stamp(&self, at: &Timestamp) -> String {
        let local = self.local(at);
        let key = if local.year() == self.local(&self.now).year() { "date-this-year" } else { "date" };
        format!("{}, {}", self.calendar(key, at), local.strftime("%H:%M:%S"))
    }

    /// For the middle of a sentence: `today at 10:31`.
    pub(in crate::console) fn when(&self, at: &Timestamp) -> Phrase {
        let key = match (self.local(at).date() - self.local(&self.now).date()).get_days() {
            0 => "when-today",
            -1 => "when-yesterday",
            1 => "when-tomorrow",
            _ => "when-dated",
        };
        self.calendar(key, at)
    }

    /// As [`Localizer::when`], for text that will be read on another day.
    pub(in crate::console) fn when_dated(&self, at: &Timestamp) -> Phrase {
        self.calendar("when-dated", at)
    }

    /// `3 min ago`, or `in 20 s`.
    pub(in crate::console) fn relative(&self, at: &Timestamp) -> Phrase {
        let (key, gap) = if *at > self.now { ("from-now", at.since(self.now)) } else { ("ago", self.now.since(*at)) };
        match self.units(gap).next() {
            Some(length) => self.t(key).with("length", length),
            None => self.t("just-now"),
        }
    }

    /// `2 h 5 min`, or `340 ms`.
    pub(in crate::console) fn lasting(&self, length: &Duration) -> String {
        if length.as_secs() == 0 {
            return format!("{}\u{a0}ms", length.as_millis());
        }
        self.units(*length).take(2).collect::<Vec<_>>().join(" ")
    }

    /// How long it has been.
    pub(in crate::console) fn age(&self, since: &Timestamp) -> String {
        self.lasting(&self.now.since(*since))
    }

    /// The units that a length has, largest first.
    fn units(&self, length: Duration) -> impl Iterator<Item = String> {
        let mut left = length.as_secs();
        UNITS.into_iter().filter_map(move |(unit, seconds)| {
            let count = left / seconds;
            left %= seconds;
            (count > 0).then(|| self.t(unit).count(&count).to_string())
        })
    }
}
