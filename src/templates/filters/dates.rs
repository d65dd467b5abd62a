//! `date`, `time` and `datetime`.

use jiff::ZonedDateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Error, ErrorKind, State, Value};

use super::{arguments, language, require, unusable};
use crate::domain::message::language::Language;

const NOT_A_TIME: &str = "must be a time with an offset, such as 2030-01-31T18:00:00-06:00";
const NOT_A_ZONE: &str = "expected a time zone such as America/Mexico_City";
const LONGEST_FORMAT: usize = 200;

const SPANISH_MONTHS: [&str; 12] = [
    "enero",
    "febrero",
    "marzo",
    "abril",
    "mayo",
    "junio",
    "julio",
    "agosto",
    "septiembre",
    "octubre",
    "noviembre",
    "diciembre",
];
const SPANISH_DAYS: [&str; 7] = ["lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo"];

#[derive(Clone, Copy, PartialEq)]
enum TimeParts {
    Date,
    Time,
    Both,
}

pub(super) fn date(state: &mut State, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<String, Error> {
    written(state, value, rest, TimeParts::Date)
}

pub(super) fn time(state: &mut State, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<String, Error> {
    written(state, value, rest, TimeParts::Time)
}

pub(super) fn datetime(state: &mut State, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<String, Error> {
    written(state, value, rest, TimeParts::Both)
}

fn written(state: &mut State, value: &Value, rest: Rest<ValueOrKwargs>, shown: TimeParts) -> Result<String, Error> {
    require(state, value)?;
    let [zone, format] = arguments(state, rest, ["tz", "format"])?;
    let named =
        |zone: Value| zone.as_str().and_then(|it| TimeZone::get(it).ok()).ok_or_else(|| unusable(&zone, NOT_A_ZONE));
    let zone = zone.map(named).transpose()?;
    let at =
        value.as_str().and_then(|text| read(text.trim(), zone, shown)).ok_or_else(|| unusable(value, NOT_A_TIME))?;
    let language = language(state);
    let mut format = format.map_or_else(|| usual_format(&language, shown), |format| format.to_string());
    let bad_format =
        |problem: String| Error::new(ErrorKind::InvalidOperation, format!("the format is wrong: {problem}"));
    if format.len() > LONGEST_FORMAT {
        return Err(bad_format(format!("it must be at most {LONGEST_FORMAT} bytes")));
    }
    if language.primary() == "es" {
        format = with_spanish_names(&format, &at);
    }
    jiff::fmt::strtime::format(&format, &at).map_err(|error| bad_format(error.to_string()))
}

/// With no zone, a time is shown as it was written. A date alone is the same day in every zone.
fn read(text: &str, zone: Option<TimeZone>, shown: TimeParts) -> Option<ZonedDateTime> {
    let pieces = Pieces::parse(text).ok()?;
    let Some(time) = pieces.time() else {
        return pieces.date().to_zoned_datetime(TimeZone::UTC).ok().filter(|_| shown == TimeParts::Date);
    };
    let offset = pieces.to_numeric_offset()?;
    let instant = offset.to_timestamp(pieces.date().to_datetime(time)).ok()?;
    Some(instant.to_zoned_datetime(zone.unwrap_or_else(|| TimeZone::fixed(offset))))
}

fn usual_format(language: &Language, shown: TimeParts) -> String {
    let (date, between, time) = match (language.primary(), language.region()) {
        ("en", None | Some("US" | "CA" | "PH")) => ("%B %-d, %Y", " at ", "%-I:%M %p"),
        ("en", _) => ("%-d %B %Y", " at ", "%H:%M"),
        ("es", _) => ("%-d de %B de %Y", ", ", "%H:%M"),
        _ => ("%Y-%m-%d", " ", "%H:%M"),
    };
    match shown {
        TimeParts::Date => date.to_owned(),
        TimeParts::Time => time.to_owned(),
        TimeParts::Both => [date, between, time].concat(),
    }
}

fn with_spanish_names(format: &str, at: &ZonedDateTime) -> String {
    let month = SPANISH_MONTHS[usize::from(at.month().unsigned_abs()) - 1];
    let day = SPANISH_DAYS[usize::from(at.weekday().to_monday_zero_offset().unsigned_abs())];
    let short = |name: &str| name.chars().take(3).collect::<String>();
    let named = |piece: &str| {
        piece.replace("%B", month).replace("%b", &short(month)).replace("%A", day).replace("%a", &short(day))
    };
    format.split("%%").map(named).collect::<Vec<_>>().join("%%")
}
