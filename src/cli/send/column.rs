//! Which part of a message a column's heading, or a JSON key, stands for.

use std::fmt;

use crate::domain::text;

const FIELDS: [&str; 26] = [
    "channel",
    "to",
    "from",
    "reply_to",
    "cc",
    "bcc",
    "subject",
    "text",
    "html",
    "headers",
    "attachments",
    "media",
    "tags",
    "tracking",
    "provider_options",
    "template",
    "template.name",
    "template.language",
    "template.variables",
    "priority",
    "send_at",
    "expires_at",
    "external_id",
    "idempotency_key",
    "replace",
    "metadata",
];

/// The fields whose entries can each have a column.
const OBJECTS: [&str; 3] = ["headers", "metadata", "template.variables"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Column {
    /// One of [`FIELDS`].
    Field(&'static str),
    /// One entry of one of [`OBJECTS`], such as `metadata.order`.
    Entry(&'static str, String),
    /// Named by `--ignore-column`.
    Ignored,
}

impl Column {
    /// `Reply To`, `replyTo` and `REPLY-TO` are all `reply_to`. An entry's own name is kept as written.
    pub(super) fn headed(heading: &str, ignored: &[String]) -> Option<Self> {
        if ignored.iter().any(|name| name.trim() == heading.trim() || alike(name, heading)) {
            return Some(Self::Ignored);
        }
        let entry = |(dot, _): (usize, &str)| {
            let object = OBJECTS.into_iter().find(|object| alike(object, &heading[..dot]))?;
            Some(heading[dot + 1..].trim()).filter(|name| !name.is_empty()).map(|name| Self::Entry(object, name.into()))
        };
        let field = || FIELDS.into_iter().find(|field| alike(field, heading)).map(Self::Field);
        heading.match_indices('.').take(2).find_map(entry).or_else(field)
    }

    /// What to do about a heading that stands for nothing.
    pub(super) fn advice(heading: &str) -> String {
        let heading = text::tidy(heading.trim(), 60);
        format!(
            "{heading:?} is not one of a message's fields ({}); rename it, keep it as \"metadata.{heading}\", \
             or pass --ignore-column {heading:?}",
            FIELDS.join(", ")
        )
    }

    /// The keys that lead to it in a message's JSON.
    pub(super) fn path(&self) -> Vec<&str> {
        match self {
            Self::Field(field) => field.split('.').collect(),
            Self::Entry(object, name) => object.split('.').chain([name.as_str()]).collect(),
            Self::Ignored => Vec::new(),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::tidy(&self.path().join("."), 200))
    }
}

fn alike(one: &str, other: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(one).next().is_some() && letters(one).eq(letters(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_is_known_however_it_is_spelt() {
        for (heading, path) in [
            (" Reply To ", "reply_to"),
            ("externalId", "external_id"),
            ("TO:", "to"),
            ("Template Language", "template.language"),
            ("Template.Variables.1", "template.variables.1"),
            ("METADATA.Order.no", "metadata.Order.no"),
        ] {
            assert_eq!(Column::headed(heading, &[]).unwrap().to_string(), path);
        }
        for heading in ["", "#", "total", "notes.to"] {
            assert_eq!(Column::headed(heading, &[]), None, "{heading}");
        }
        assert_eq!(Column::headed("Full Name", &["full_name".to_owned()]), Some(Column::Ignored));
    }
}
