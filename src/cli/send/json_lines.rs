//! JSON Lines: one message on each line, as the API takes it.

use std::collections::HashSet;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::column::Column;
use super::lines::Lines;
use super::{Reading, Row};
use crate::domain::message::submission::{FieldError, NewMessage, numbers};
use crate::domain::text;

pub(super) fn next(lines: &mut Lines, reading: &Reading<'_>) -> anyhow::Result<Option<Row>> {
    let line = lines.next_not_blank()?;
    Ok(line.map(|line| Row { line: line.number, bytes: line.text.len(), message: message(&line.text, reading) }))
}

fn message(json: &str, reading: &Reading<'_>) -> Result<NewMessage, FieldError> {
    let Entries(entries) = serde_json::from_str(json.trim()).map_err(|error| {
        let why = text::tidy(&error.to_string().replace(" at line 1 column ", " at column "), 200);
        FieldError::new("row", format!("is not one whole JSON object ({why})"))
    })?;
    let (mut draft, mut seen) = (reading.defaults.clone(), HashSet::new());
    for (key, value) in entries {
        let column =
            Column::headed(&key, reading.ignored).ok_or_else(|| FieldError::new("row", Column::advice(&key)))?;
        if column != Column::Ignored && !seen.insert(column.clone()) {
            return Err(FieldError::new(column.to_string(), "is given twice"));
        }
        match value {
            Value::String(text) => draft.write(&column, &text)?,
            value => draft.set(&column, value)?,
        }
    }
    draft.finish()
}

/// An object's entries as written. A map would keep only the last of two `to`s.
struct Entries(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, json)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, numbers::parse(json.get()).map_err(serde::de::Error::custom)?));
        }
        Ok(self)
    }
}
