//! Puts a message's `provider_options` into a request. Where both have a field, the option wins.

use serde_json::{Map, Value};

use super::json::filling;

/// Objects are merged field by field. Any other value, a list too, takes the place of what was there.
pub(super) fn merged(mut body: Value, options: &Map<String, Value>) -> Value {
    for (name, option) in options {
        let name = spelled_as_in(&body, name);
        body[&name] = match (body[&name].take(), option) {
            (ours @ Value::Object(_), Value::Object(theirs)) => merged(ours, theirs),
            _ => option.clone(),
        };
    }
    body
}

/// As [`merged`]. If the message is `untracked`, the fields of `off` then win over any option.
pub(super) fn merged_for(body: Value, options: &Map<String, Value>, untracked: bool, off: Value) -> Value {
    match (merged(body, options), off) {
        (body, Value::Object(off)) if untracked => merged(body, &off),
        (body, _) => body,
    }
}

/// Some providers read names in any letter case, so a second spelling of a field could displace what ours holds.
fn spelled_as_in(body: &Value, name: &str) -> String {
    let folded = |name: &str| name.to_uppercase().to_lowercase();
    let mut names = body.as_object().filter(|fields| !fields.contains_key(name)).into_iter().flat_map(Map::keys);
    names.find(|ours| folded(ours) == folded(name)).map_or(name, String::as_str).to_owned()
}

/// For a request that is a form. A list repeats its field, and a null takes the field away.
pub(super) fn merged_form(mut form: Vec<(String, String)>, options: &Map<String, Value>) -> Vec<(String, String)> {
    form.retain(|(name, _)| !options.contains_key(name));
    for (name, option) in options {
        let values = option.as_array().map_or(std::slice::from_ref(option), Vec::as_slice);
        form.extend(values.iter().filter(|value| !value.is_null()).map(|value| (name.clone(), filling(value))));
    }
    form
}
