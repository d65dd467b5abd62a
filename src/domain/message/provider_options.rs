//! Which of a provider's own request fields a message may set.

use serde_json::{Map, Value};

/// The fields of a provider's request that are not for `provider_options`: those that say who gets the message, who
/// sends it and when, what it says, and what it is known by.
///
/// Each is a path with dots, in any letter case. One that ends in `*` covers every name that starts so.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReservedFields(Vec<Vec<String>>);

impl<S: AsRef<str>> FromIterator<S> for ReservedFields {
    fn from_iter<I: IntoIterator<Item = S>>(paths: I) -> Self {
        Self(paths.into_iter().map(|path| path.as_ref().split('.').map(str::to_owned).collect()).collect())
    }
}

impl ReservedFields {
    /// The path of the first option that would change a reserved field.
    pub(crate) fn first_in(&self, options: &Map<String, Value>) -> Option<String> {
        self.0.iter().find_map(|path| reached_by(path, options))
    }
}

fn reached_by(path: &[String], options: &Map<String, Value>) -> Option<String> {
    let (step, below) = path.split_first()?;
    let mut named = options.iter().filter(|(name, _)| is_named(step, name));
    named.find_map(|(name, value)| match value {
        Value::Object(fields) if !below.is_empty() => Some(format!("{name}.{}", reached_by(below, fields)?)),
        // Anything but an object takes the place of all that is below it.
        _ => Some(name.clone()),
    })
}

/// Form parsers read `to[0]` and ` to` as `to`, and some JSON parsers fold letters from outside ASCII into it.
fn is_named(step: &str, name: &str) -> bool {
    let name = name.split('[').next().unwrap_or_default().trim().to_uppercase().to_lowercase();
    let step = step.to_lowercase();
    step.strip_suffix('*').map_or(name == step, |start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reserved_field_is_found_in_any_spelling_and_from_above() {
        let reserved = ReservedFields::from_iter(["to", "subject", "h:*", "Metadata.outbox_id"]);
        for (options, found) in [
            (json!({"TO": "a"}), Some("TO")),
            (json!({"to[1]": "a"}), Some("to[1]")),
            (json!({"ſubject": "a"}), Some("ſubject")),
            (json!({"h:Bcc": "a"}), Some("h:Bcc")),
            (json!({"metadata": {"OUTBOX_ID": 1}}), Some("metadata.OUTBOX_ID")),
            (json!({"Metadata": null}), Some("Metadata")),
            (json!({"Metadata": {"order": 7}, "total": 1, "other": {"to": "a"}}), None),
        ] {
            assert_eq!(reserved.first_in(options.as_object().unwrap()).as_deref(), found, "{options}");
        }
    }
}
