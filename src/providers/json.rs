//! Writing and reading providers' JSON, where any field may be absent or of another type.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::domain::message::submission::json::{Leading, check_values};
use crate::domain::message::submission::numbers;

/// More events than can fit in a webhook, at over 50 bytes each.
pub(super) const MOST_EVENTS: usize = 200_000;

/// `None` for what is not JSON, or would be huge as a tree.
pub(super) fn tree(json: &str) -> Option<Value> {
    check_values(json.as_bytes()).ok()?;
    serde_json::from_str(json).ok()
}

/// An object without its null fields and empty lists, which some providers refuse. What the other
/// fields hold is left alone.
pub(super) fn compact(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    }
    object
}

/// Empty for anything but a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An ID or a code, which providers write as a string or as a number.
pub(super) fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Those of the values that say something, as one line for a timeline.
pub(super) fn phrase<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut words: Vec<_> = values.into_iter().filter_map(word).collect();
    words.dedup();
    words.join(": ")
}

/// A template's variable as the text that fills its place.
pub(super) fn filling(variable: &Value) -> String {
    match variable {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => numbers::to_json(other),
    }
}

/// A list's elements, or else the one value. Each is left unparsed, so that it can fail alone.
pub(super) fn unparsed_elements(json: &str) -> Vec<&str> {
    match serde_json::from_str::<Leading<'_, MOST_EVENTS>>(json) {
        // The list itself, which nothing can read as an event, stands for the elements past the limit.
        Ok(Leading { elements, more }) => elements.into_iter().map(RawValue::get).chain(more.then_some(json)).collect(),
        Err(_) => vec![json],
    }
}

/// One field of an object, with it and the others left unparsed.
pub(super) fn unparsed_field<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()?.remove(name).map(RawValue::get)
}
