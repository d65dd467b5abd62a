//! An application's own notes on a message.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::domain::message::submission::numbers::{self, Exact};

/// A JSON object, kept as text: Remito never looks inside, and as a tree it can be 90 times as large.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Metadata(Option<Arc<RawValue>>);

impl Metadata {
    pub(crate) fn new(fields: &Map<String, Value>) -> Self {
        Self((!fields.is_empty()).then(|| to_raw_value(&Exact(fields)).ok()).flatten().map(Arc::from))
    }

    /// `None` if there are no fields.
    pub(crate) fn json(&self) -> Option<&str> {
        self.0.as_deref().map(RawValue::get)
    }

    pub(crate) fn fields(&self) -> Map<String, Value> {
        match self.json().map(numbers::parse) {
            Some(Ok(Value::Object(fields))) => fields,
            _ => Map::new(),
        }
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(json) => json.serialize(serializer),
            None => Map::new().serialize(serializer),
        }
    }
}
