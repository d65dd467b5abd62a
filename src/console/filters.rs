//! The filters that lists share: a period, a source, a channel and a cause. They live in the page's address.

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::failure::Failure;
use super::visit::Visit;
use crate::domain::cause::Cause;
use crate::domain::ids::Source;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

/// Their names in an address. `zone` makes a shared address mean the same days to everyone.
pub(super) const FIELDS: [&str; 6] = ["from", "to", "zone", "source", "channel", "cause"];
/// What the audit trail is filtered by, besides a period.
pub(super) const AUDIT_FIELDS: [&str; 3] = ["actor", "action", "message"];

#[derive(Clone, Debug, Default)]
pub(super) struct Filters {
    /// The first instant of the day `from`.
    pub(super) since: Option<Timestamp>,
    /// The first instant after the day `to`.
    pub(super) until: Option<Timestamp>,
    pub(super) source: Option<Source>,
    pub(super) channel: Option<Channel>,
    pub(super) cause: Option<Cause>,
}

impl Filters {
    pub(super) fn of(v: &Visit) -> Result<Self, Failure> {
        Ok(Self { cause: v.parsed("cause")?, ..Self::without_cause(v)? })
    }

    /// For a list whose `cause` is of another kind.
    pub(super) fn without_cause(v: &Visit) -> Result<Self, Failure> {
        let zone = match v.field("zone") {
            Some(name) => TimeZone::get(name).map_err(|_| Failure::bad_field("zone"))?,
            None => v.zone.clone(),
        };
        let (first, last) = (v.parsed::<Date>("from")?, v.parsed::<Date>("to")?);
        if first.zip(last).is_some_and(|(first, last)| first > last) {
            return Err(Failure::DAYS_REVERSED);
        }
        Ok(Self {
            since: first.map(|day| start_of(day, &zone)),
            until: last.map(|day| start_of(day.tomorrow().unwrap_or(day), &zone)),
            source: v.field("source").map(Into::into),
            channel: v.parsed("channel")?,
            cause: None,
        })
    }
}

pub(super) fn start_of(day: Date, zone: &TimeZone) -> Timestamp {
    let end_of_range = if day.year() > 0 { Timestamp::LATEST } else { Timestamp::EARLIEST };
    zone.to_timestamp(day.into()).map_or(end_of_range, |at| Timestamp::from_millis(at.as_millisecond()))
}

impl Visit {
    pub(super) fn is_filtered(&self) -> bool {
        FIELDS.iter().chain(&AUDIT_FIELDS).any(|name| *name != "zone" && self.field(name).is_some())
    }

    /// The zone that the days in this address are in.
    pub(super) fn zone_of_days(&self) -> &str {
        let has_days = self.field("from").or(self.field("to")).is_some();
        self.field("zone").filter(|_| has_days).unwrap_or(self.zone_name())
    }

    /// Whether a field has this word, in any letter case.
    pub(super) fn chose(&self, name: &str, word: &str) -> bool {
        self.field(name).is_some_and(|chosen| chosen.eq_ignore_ascii_case(word))
    }

    /// A page with only this request's values for the fields in `kept`, which has spaces between them.
    pub(super) fn unfiltered_link(&self, page: &str, kept: &str) -> String {
        self.link(page, kept.split_whitespace().map(|name| (name, self.field(name))))
    }

    /// The tab of a state, or of all if that is empty. `kept` has spaces between its names.
    pub(super) fn tab_link(&self, page: &str, kept: &str, state: &str) -> String {
        let kept: Vec<_> = kept.split_whitespace().collect();
        self.filtered_link(page, &kept, ("state", Some(state).filter(|state| !state.is_empty())))
    }

    /// A page with this request's filters, its values for `kept`, and one field more.
    pub(super) fn filtered_link(&self, page: &str, kept: &[&str], more: (&str, Option<&str>)) -> String {
        self.link_on(page, &[kept, &FIELDS].concat(), more)
    }
}
