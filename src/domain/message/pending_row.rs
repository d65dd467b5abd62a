//! What a row of `pending_notifications` asks for.

use serde_json::{Map, Value};

use crate::domain::ids::Source;
use crate::domain::message::content::LONGEST_KEY;
use crate::domain::message::submission::{FieldError, NewMessage, empty, json, numbers};
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority};

/// The columns that an application may fill in.
pub(crate) const COLUMNS: [&str; 13] = [
    "action",
    "channel",
    "recipient",
    "subject",
    "text_body",
    "html_body",
    "priority",
    "send_at",
    "expires_at",
    "external_id",
    "idempotency_key",
    "source",
    "extra",
];

/// A row as it was found: nothing about it has been checked.
#[derive(Debug, Default)]
pub(crate) struct PendingRow {
    /// In the order of [`COLUMNS`].
    pub(crate) values: [Option<Vec<u8>>; COLUMNS.len()],
    /// If so, its values have been cut short.
    pub(crate) too_large: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Request {
    Send(Box<NewMessage>),
    Cancel { external_id: String },
}

impl PendingRow {
    fn bytes(&self, column: &str) -> Option<&[u8]> {
        let value = self.values.iter().zip(COLUMNS).find(|(_, name)| *name == column)?.0;
        value.as_deref().filter(|bytes| !bytes.trim_ascii().is_empty())
    }

    fn text(&self, column: &str) -> Result<Option<&str>, FieldError> {
        self.bytes(column)
            .map(std::str::from_utf8)
            .transpose()
            .map_err(|_| FieldError::new(column, "is not UTF-8 text"))
    }

    fn lossy(&self, column: &str) -> Option<String> {
        self.bytes(column).map(|bytes| text::decode(bytes).into_owned())
    }

    pub(crate) fn source(&self) -> Source {
        match self.lossy("source") {
            Some(name) => format!("sql:{}", text::tidy(name.trim(), LONGEST_KEY)).as_str().into(),
            None => "sql".into(),
        }
    }

    pub(crate) fn request(&self) -> Result<Request, FieldError> {
        if self.too_large {
            return Err(FieldError::new("row", "must be at most 30 MB"));
        }
        match self.text("action")?.map(|action| action.trim().to_lowercase()).as_deref() {
            None | Some("send") => self.message().map(Box::new).map(Request::Send),
            Some("replace") => {
                self.message().map(|message| Request::Send(Box::new(NewMessage { replace: true, ..message })))
            }
            Some("cancel") => match self.text("external_id")?.filter(|id| !id.contains('\0')) {
                Some(id) => Ok(Request::Cancel { external_id: id.trim().to_owned() }),
                None => Err(FieldError::new("external_id", "is required to cancel")),
            },
            Some(_) => Err(FieldError::new("action", "expected send, cancel or replace")),
        }
    }

    fn extra(&self) -> Result<Map<String, Value>, FieldError> {
        json::check_values(self.bytes("extra").unwrap_or_default())?;
        let fields = numbers::parse(self.text("extra")?.unwrap_or("null")).ok().and_then(empty::fields_of);
        fields.ok_or_else(|| FieldError::new("extra", "is not a JSON object"))
    }

    fn message(&self) -> Result<NewMessage, FieldError> {
        let mut fields = self.extra()?;
        for column in COLUMNS {
            let Some(text) = self.text(column)? else { continue };
            let (field, value) = match column {
                "action" | "source" | "extra" => continue,
                "recipient" => ("to", text.to_owned()),
                "text_body" => ("text", text.to_owned()),
                "html_body" => ("html", text.to_owned()),
                "channel" | "priority" => (column, text.trim().to_lowercase()),
                "send_at" | "expires_at" => (column, time(column, text)?.to_string()),
                _ => (column, text.to_owned()),
            };
            if fields.insert(field.to_owned(), value.into()).is_some_and(|other| !other.is_null()) {
                return Err(FieldError::new(column, "is given both as a column and in extra"));
            }
        }
        if !fields.contains_key("to") {
            return Err(FieldError::new("recipient", "is required"));
        }
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| FieldError::from_serde(&error))
    }

    /// As much as can be made out of a bad row, so that support can find and read it.
    pub(crate) fn remains(&self) -> NewMessage {
        let extra = self.extra().unwrap_or_default();
        let given = |column, field| self.lossy(column).or_else(|| Some(extra.get(field)?.as_str()?.to_owned()));
        let to = given("recipient", "to").unwrap_or_default();
        let likely_channel = if to.trim_start().starts_with('+') { Channel::Sms } else { Channel::Email };
        let channel = given("channel", "channel").and_then(|text| text.parse().ok());
        let mut remains = NewMessage::new(channel.unwrap_or(likely_channel), to);
        remains.priority =
            given("priority", "priority").and_then(|text| text.parse::<Priority>().ok()).unwrap_or_default();
        remains.external_id = given("external_id", "external_id");
        remains.batch = extra.get("batch").and_then(Value::as_str).map(str::to_owned);
        // Where it cannot be told what was meant, the content is not kept.
        remains.sensitive = match extra.get("sensitive") {
            Some(value) => !matches!(value, Value::Null | Value::Bool(false)),
            None => extra.is_empty() && self.lossy("extra").is_some_and(|it| it.contains("sensitive")),
        };
        remains.traceparent = extra.get("traceparent").and_then(Value::as_str).map(str::to_owned);
        remains.subject = given("subject", "subject");
        remains.text = given("text_body", "text");
        remains.html = given("html_body", "html");
        remains.metadata = extra.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default();
        remains
    }
}

/// SQLite's own functions write times with no offset, and mean UTC.
fn time(column: &str, text: &str) -> Result<Timestamp, FieldError> {
    let text = text.trim();
    let in_utc = || {
        let civil: jiff::civil::DateTime = text.parse().ok().filter(|_| text.contains('-'))?;
        Some(Timestamp::from_millis(jiff::tz::Offset::UTC.to_timestamp(civil).ok()?.as_millisecond()))
    };
    let read = match text {
        "infinity" => Some(Timestamp::LATEST),
        "-infinity" => Some(Timestamp::EARLIEST),
        // PostgreSQL's forms for 9999-12-31 and 0001-01-01, once an offset has moved them by a day.
        _ if text.starts_with("10000-01-0") => Some(Timestamp::LATEST),
        _ if text.starts_with("0001-12-3") && text.ends_with(" BC") => Some(Timestamp::EARLIEST),
        _ => text.parse().ok().or_else(in_utc),
    };
    read.ok_or_else(|| {
        FieldError::new(column, "expected a time such as 2030-01-31 18:00:00 (UTC) or 2030-01-31T18:00:00-06:00")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_with_no_offset_is_utc() {
        for text in
            ["2030-01-31 18:00:00", "2030-01-31T18:00", "2030-01-31 18:00:00.000+00", "2030-01-31 12:00:00-06:00"]
        {
            assert_eq!(time("send_at", text).unwrap().to_string(), "2030-01-31T18:00:00.000Z", "{text}");
        }
        for text in ["tomorrow", "31/01/2030", "1896112800", "20300131"] {
            assert_eq!(time("send_at", text).unwrap_err().field(), "send_at", "{text}");
        }
    }

    #[test]
    fn a_bad_row_keeps_what_it_gave_in_extra() {
        let mut row = PendingRow::default();
        row.values[COLUMNS.len() - 1] = Some(br#"{"to": "+525512345678", "text": "Hola", "colour": "red"}"#.to_vec());
        assert!(row.request().is_err());
        let remains = row.remains();
        assert_eq!((remains.channel, remains.to.as_str()), (Channel::Sms, "+525512345678"));
        assert_eq!(remains.text.as_deref(), Some("Hola"));
    }
}
