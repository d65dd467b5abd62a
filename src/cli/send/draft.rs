//! A message that is being put together from flags, cells or JSON values.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::cli::file::{Column, TimeFlags, yes_or_no};
use crate::domain::message::address::split_list;
use crate::domain::message::submission::{FieldError, NewMessage, numbers};

/// Whatever is written later takes the place of what was there; a blank changes nothing.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    time_flags: &'a TimeFlags,
    fields: Map<String, Value>,
    /// `template.variables.1` and its like, which become a list.
    numbered: BTreeMap<usize, Value>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(time_flags: &'a TimeFlags) -> Self {
        Self { time_flags, fields: Map::new(), numbered: BTreeMap::new() }
    }

    /// Takes a value as a person writes it.
    pub(super) fn write(&mut self, column: &Column, text: &str) -> Result<(), FieldError> {
        let (trimmed, fault) = (text.trim(), |problem: String| FieldError::new(column.to_string(), problem));
        let json = || numbers::parse(trimmed).map_err(|error| fault(format!("expected JSON: {error}")));
        let value = match column {
            _ if trimmed.is_empty() => Value::Null,
            Column::Field("channel" | "priority") => trimmed.to_lowercase().into(),
            Column::Field("send_at" | "expires_at") => self.time_flags.read(trimmed).map_err(fault)?.to_string().into(),
            Column::Field("replace" | "sensitive" | "tracking") => yes_or_no(trimmed).map_err(fault)?.into(),
            Column::Field("fallback") => super::fallback::steps(trimmed).map_err(fault)?.into(),
            Column::Field("to") => trimmed.into(),
            Column::Field("cc" | "bcc") if !trimmed.starts_with('[') => split_list(trimmed).into(),
            Column::Field("tags") if !trimmed.starts_with('[') => {
                trimmed.split([',', ';', '\n']).filter(|tag| !tag.trim().is_empty()).collect()
            }
            // A comma can be part of an address, though not at its end.
            Column::Field("media") if !trimmed.starts_with('[') => {
                let urls = trimmed.split_whitespace().map(|url| url.trim_end_matches([',', ';']));
                urls.filter(|url| !url.is_empty()).map(|url| Value::from_iter([("url", url)])).collect()
            }
            Column::Field("attachments") if !trimmed.starts_with('[') && json().is_err() => {
                return Err(fault(
                    "expected JSON: a list of files with their content; for paths, name the column `attachment`".into(),
                ));
            }
            Column::Field("template") if !trimmed.starts_with('{') => Value::from_iter([("name", trimmed)]),
            Column::Field(
                "cc" | "bcc" | "headers" | "attachments" | "media" | "tags" | "provider_options" | "template"
                | "template.variables" | "metadata",
            ) => json()?,
            _ => text.into(),
        };
        self.set(column, value)
    }

    /// Takes a value as the API would.
    pub(super) fn set(&mut self, column: &Column, value: Value) -> Result<(), FieldError> {
        match column {
            Column::Ignored => {}
            _ if value.is_null() => {}
            Column::Field("headers" | "metadata") if value.as_array().is_some_and(Vec::is_empty) => {}
            Column::Field("replace" | "sensitive" | "tracking") if !value.is_boolean() => {
                return self.write(column, &numbers::to_json(&value));
            }
            Column::Entry("template.variables", name) if name.bytes().all(|byte| byte.is_ascii_digit()) => {
                let place = name.parse().ok().filter(|place| *place > 0);
                let place = place.ok_or_else(|| FieldError::new(column.to_string(), "variables count from 1"))?;
                self.numbered.insert(place, value);
            }
            _ => {
                let nested = column.path().into_iter().rfold(value, |value, key| Value::from_iter([(key, value)]));
                if let Value::Object(nested) = nested {
                    lay_over(&mut self.fields, nested);
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<NewMessage, FieldError> {
        if let Some((gap, _)) = (1..).zip(self.numbered.keys()).find(|(expected, place)| expected != *place) {
            return Err(FieldError::new(format!("template.variables.{gap}"), "is empty, though a later one is not"));
        }
        if !self.numbered.is_empty() {
            if self.fields.get("template").is_some_and(|template| template.get("variables").is_some()) {
                return Err(FieldError::new("template.variables", "is given both by number and in another way"));
            }
            let list = std::mem::take(&mut self.numbered).into_values().collect();
            self.set(&Column::Field("template.variables"), list)?;
        }
        serde_path_to_error::deserialize(Value::Object(self.fields)).map_err(|error| FieldError::from_serde(&error))
    }
}

fn lay_over(base: &mut Map<String, Value>, changes: Map<String, Value>) {
    for (key, change) in changes {
        match (base.entry(key).or_insert(Value::Null), change) {
            (Value::Object(base), Value::Object(changes)) => lay_over(base, changes),
            (base, change) => *base = change,
        }
    }
}
