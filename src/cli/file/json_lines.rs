//! JSON Lines: one object on each line.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::column::{Column, Headings, REASON, is_reason};
use super::lines::Lines;
use super::paths::{ATTACHMENT, made_absolute};
use super::{Row, RowText};
use crate::domain::message::submission::{FieldError, numbers};
use crate::domain::text;

pub(super) fn next_row(lines: &mut Lines) -> anyhow::Result<Option<Row>> {
    while let Some(line) = lines.next_not_blank()? {
        let only_a_reason = line.text.contains(REASON)
            && Entries::of(&line.text)
                .is_ok_and(|Entries(entries)| matches!(&entries[..], [(key, _)] if is_reason(key)));
        if !only_a_reason {
            return Ok(Some(Row { line: line.number, written: RowText::Json(line.text) }));
        }
    }
    Ok(None)
}

pub(super) fn entries(json: &str, headings: &Headings) -> Result<Vec<(Column, Value)>, FieldError> {
    let broken = |error: serde_json::Error| {
        let why = text::tidy(&error.to_string().replace(" at line 1 column ", " at column "), 200);
        FieldError::new("row", format!("is not one whole JSON object ({why})"))
    };
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (key, value) in Entries::of(json).map_err(broken)?.0 {
        let column = headings.column(&key).or(headings.ignores_others.then_some(Column::Ignored));
        let column = column.ok_or_else(|| FieldError::new("row", headings.advice(&key)))?;
        if !column.may_repeat() && !seen.insert(column.clone()) {
            return Err(FieldError::new(column.to_string(), "is given twice"));
        }
        entries.push((column, numbers::parse(value.get()).map_err(broken)?));
    }
    Ok(entries)
}

/// A bad row with its reason in it or, if it is no object, on a line above it. Its other values stay letter for
/// letter, except that paths are made absolute if there is a `folder` to find them in.
pub(super) fn with_reason(json: &str, reason: &str, headings: &Headings, folder: Option<&Path>) -> String {
    let entry = |key: &str, json: &str| format!("{}: {json}", Value::from(key));
    let reason = entry(REASON, &Value::from(reason).to_string());
    let entries = Entries::of(json).map(|Entries(entries)| entries).unwrap_or_default();
    if entries.is_empty() {
        return format!("{{{reason}}}\n{json}\n");
    }
    let kept = entries.iter().filter(|(key, _)| !is_reason(key)).map(|(key, value)| {
        let folder = folder.filter(|_| headings.column(key) == Some(Column::Field(ATTACHMENT)));
        let moved = folder.and_then(|folder| Some(made_absolute(serde_json::from_str(value.get()).ok()?, folder)));
        entry(key, &moved.map_or_else(|| value.get().to_owned(), |paths| paths.to_string()))
    });
    format!("{{{}}}\n", std::iter::once(reason).chain(kept).collect::<Vec<_>>().join(", "))
}

/// An object's entries as written. A map would keep only the last of two `to`s.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Entries<'a> {
    fn of(line: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(line.trim())
    }
}

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
