//! A template's variables, as WhatsApp reads them.

use serde_json::{Map, Value};

use super::submission::numbers::long_number;

/// The values of an object whose names are 1, 2, 3 and so on, in that order. `None` for any other object.
pub(crate) fn by_position(variables: &Map<String, Value>) -> Option<Vec<&Value>> {
    (1..=variables.len()).map(|place| variables.get(&place.to_string())).collect()
}

pub(super) fn is_numbered(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn values(variables: &Value) -> impl Iterator<Item = &Value> {
    variables.as_array().into_iter().flatten().chain(variables.as_object().into_iter().flat_map(Map::values))
}

/// WhatsApp refuses a parameter that shows nothing.
pub(super) fn is_blank(variable: &Value) -> bool {
    variable.is_null() || text_of(variable).is_some_and(|text| text.trim().is_empty())
}

/// WhatsApp refuses a parameter with a line break, a tab, or more than four spaces in a row.
pub(super) fn has_layout(variable: &Value) -> bool {
    text_of(variable).is_some_and(|text| text.contains(['\n', '\r', '\t']) || text.contains("     "))
}

fn text_of(variable: &Value) -> Option<&str> {
    if variable["type"] == "text" { variable["text"].as_str() } else { variable.as_str() }
}

/// A parameter or a component in the Cloud API's own form, such as `{"type": "currency", "currency": {...}}`.
pub(crate) fn is_typed(variable: &Value) -> bool {
    variable["type"].is_string()
}

/// A list or an object that would reach the recipient as JSON.
pub(super) fn is_nested(variable: &Value) -> bool {
    variable.is_array()
        || variable.as_object().is_some_and(|fields| long_number(fields).is_none() && !is_typed(variable))
}
