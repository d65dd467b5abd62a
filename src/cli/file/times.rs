//! Times as people and spreadsheets write them. A wrong guess would send a message on the wrong
//! day, so whatever can be read in two ways is refused, with the flag that settles it.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::domain::text;
use crate::domain::time::Timestamp;

const EXPECTED: &str = "is not a time such as 2030-01-31T18:00:00-06:00";
/// In English and Spanish. A name may be cut short after three letters.
const MONTHS: [[&str; 2]; 12] = [
    ["january", "enero"],
    ["february", "febrero"],
    ["march", "marzo"],
    ["april", "abril"],
    ["may", "mayo"],
    ["june", "junio"],
    ["july", "julio"],
    ["august", "agosto"],
    ["september", "septiembre"],
    ["october", "octubre"],
    ["november", "noviembre"],
    ["december", "diciembre"],
];

/// How to read times that do not say everything themselves.
#[derive(Default, clap::Args)]
pub(in crate::cli) struct TimeFlags {
    /// The zone of times that have no offset, such as America/Mexico_City or UTC
    #[arg(long, alias = "timezone", value_name = "ZONE", value_parser = zone)]
    time_zone: Option<TimeZone>,
    /// How to read a date such as 01/02/2030
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

fn zone(name: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(name).map_err(|_| "expected a name such as America/Mexico_City, Europe/Madrid or UTC")
}

impl TimeFlags {
    pub(in crate::cli) fn read(&self, text: &str) -> Result<Timestamp, String> {
        let spelt_freely = |_| self.spelt_freely(&text.to_lowercase());
        text.parse().or_else(spelt_freely).map_err(|problem| format!("{:?} {problem}", text::tidy(text, 60)))
    }

    fn spelt_freely(&self, text: &str) -> Result<Timestamp, &'static str> {
        let Some(colon) = text.find(':') else {
            return Err(match text.replace(',', ".").parse::<f64>() {
                Ok(1e4..1e5) => "is a spreadsheet's number for a date; format the column as a date and save it again",
                _ if self.date(text) != Err(EXPECTED) => "has no time of day; add one, such as 09:00",
                _ => EXPECTED,
            });
        };
        let (date, rest) = text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let date = self.date(date.strip_suffix('t').unwrap_or(date))?;
        let (clock, rest) =
            rest.split_at(rest.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));
        // What is left of "6:00 p. m. GMT-6" is "pmgmt-6".
        let rest = rest.replace(|c: char| c == '.' || c.is_whitespace(), "");
        let (hour, minutes) = clock.split_once(':').ok_or(EXPECTED)?;
        let (hour, zone) = match (hour.parse::<u8>().map_err(|_| EXPECTED)?, rest.split_at_checked(2)) {
            (hour @ 1..=12, Some(("am", zone))) => (hour % 12, zone),
            (hour @ 1..=12, Some(("pm", zone))) => (hour % 12 + 12, zone),
            (hour, _) => (hour, rest.as_str()),
        };
        self.placed(format!("{date}T{hour:02}:{minutes}").parse().map_err(|_| EXPECTED)?, zone)
    }

    fn placed(&self, local: DateTime, zone: &str) -> Result<Timestamp, &'static str> {
        // Only the first and last day of all are read with no offset.
        if let Ok(end) = local.to_string().parse() {
            return Ok(end);
        }
        if zone.is_empty() {
            let zone = self.time_zone.as_ref().ok_or(
                "has no offset; add one, such as -06:00, or name the zone, as in --time-zone America/Mexico_City",
            )?;
            let instant = zone.to_ambiguous_timestamp(local).unambiguous();
            let instant = instant.map_err(|_| "is skipped or repeated when the clocks change; add its offset")?;
            return Ok(Timestamp::from_millis(instant.as_millisecond()));
        }
        let offset = match zone.trim_start_matches("utc").trim_start_matches("gmt") {
            "" => "Z".to_owned(),
            short if short.len() == 2 && short.starts_with(['+', '-']) => format!("{}0{}", &short[..1], &short[1..]),
            offset => offset.to_owned(),
        };
        format!("{local}{offset}").parse().map_err(|_| "does not end in an offset such as -06:00, or in UTC")
    }

    fn date(&self, text: &str) -> Result<Date, &'static str> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "de", "at"].contains(word));
        let [a, b, c] = words.take(4).collect::<Vec<_>>()[..] else { return Err(EXPECTED) };
        let readings = [(DateOrder::Ymd, [a, b, c]), (DateOrder::Dmy, [c, b, a]), (DateOrder::Mdy, [c, a, b])];
        let readings: Vec<_> = readings.into_iter().filter_map(|(order, parts)| Some((order, date(parts)?))).collect();
        // A date that starts with its year, or names its month, has no use for the flag.
        let self_evident = a.len() == 4 || c.len() == 4 && (month_named(a).or(month_named(b))).is_some();
        match (self.date_order.filter(|_| !self_evident), &readings[..]) {
            (_, []) => Err(EXPECTED),
            (Some(wanted), _) => {
                let found = readings.iter().find(|(order, _)| *order == wanted);
                found.map(|(_, date)| *date).ok_or("is not a date in the order that --date-order gives")
            }
            (None, [(_, first), others @ ..]) if others.iter().all(|(_, other)| other == first) => Ok(*first),
            (None, _) => Err("could be more than one date; pass --date-order dmy (day first) or mdy (month first)"),
        }
    }
}

fn date([year, month, day]: [&str; 3]) -> Option<Date> {
    let year = match year.len() {
        2 => 2000 + year.parse::<i16>().ok()?,
        4 => year.parse().ok()?,
        _ => return None,
    };
    Date::new(year, month.parse().ok().or(month_named(month))?, day.parse().ok()?).ok()
}

fn month_named(word: &str) -> Option<i8> {
    let named = |names: &[&str; 2]| word.len() >= 3 && names.iter().any(|name| name.starts_with(word));
    (1..).zip(MONTHS).find(|(_, names)| named(names)).map(|(number, _)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_zone(name: &str, date_order: Option<DateOrder>) -> TimeFlags {
        TimeFlags { time_zone: Some(zone(name).unwrap()), date_order }
    }

    #[test]
    fn every_spelling_of_one_instant_gives_that_instant() {
        for text in [
            "2030-01-31T18:00:00-06:00",
            "2030-01-31 18:00:00 -0600",
            "2030-02-01 00:00 UTC",
            "2030-01-31 6:00 PM GMT-6",
            "2030-01-31T18:00",
            "2030/1/31 18:00:00.000",
            "31/01/2030 18:00",
            "1/31/2030 6:00:00\u{202f}PM",
            "31.01.2030, 06:00 p. m.",
            "31-Jan-2030 18:00",
            "January 31, 2030 at 6:00pm",
            "31 de enero de 2030 18:00",
            "1/31/30 18:00",
            "2030-02-01 12:00 AM Z",
        ] {
            let read = in_zone("America/Mexico_City", None).read(text);
            assert_eq!(read.map(|at| at.to_string()).as_deref(), Ok("2030-02-01T00:00:00.000Z"), "{text}");
        }
    }

    #[test]
    fn the_order_settles_only_what_is_open() {
        let read = |order, text| in_zone("UTC", Some(order)).read(text).map(|at| at.to_string()[..10].to_owned());
        assert_eq!(read(DateOrder::Dmy, "01/02/2030 9:00").unwrap(), "2030-02-01");
        assert_eq!(read(DateOrder::Mdy, "01/02/30 9:00").unwrap(), "2030-01-02");
        assert_eq!(read(DateOrder::Dmy, "2030-01-02 9:00").unwrap(), "2030-01-02");
        assert_eq!(read(DateOrder::Mdy, "1 Feb 2030 9:00").unwrap(), "2030-02-01");
        assert!(read(DateOrder::Mdy, "31/01/2030 9:00").unwrap_err().contains("--date-order"));
    }

    #[test]
    fn what_could_mean_two_things_names_its_cause() {
        assert!(TimeFlags::default().read("2030-01-31 18:00").unwrap_err().contains("--time-zone"));
        for (text, cause) in [
            ("01/02/2030 18:00", "--date-order"),
            ("28-Jan-30 18:00", "--date-order"),
            ("2030-01-31", "no time of day"),
            ("47514,75", "spreadsheet"),
            ("2030-03-31 02:30", "clocks change"),
            ("2030-10-27 02:30", "clocks change"),
            ("2030-01-31 18:00 CST", "offset"),
            ("2030-01-31 18:00 -é", "offset"),
            ("2030-02-30 18:00", "is not a time"),
            ("2030-01-31 25:00", "is not a time"),
            ("1896134400", "is not a time"),
            ("mañana:", "is not a time"),
        ] {
            let problem = in_zone("Europe/Madrid", None).read(text).unwrap_err();
            assert!(problem.contains(cause) && problem.contains(text), "{text}: {problem}");
        }
    }
}
