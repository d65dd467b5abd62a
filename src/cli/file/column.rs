//! Which field a column's heading, or a JSON key, stands for.

use std::fmt;

use anyhow::{Context, ensure};

use super::paths::ATTACHMENT;
use crate::domain::text;

/// The heading under which a file of bad rows has their reasons. It is accepted in any file, and ignored.
pub(super) const REASON: &str = "remito_error";

/// What the rows of one kind of file hold.
pub(in crate::cli) struct Layout {
    /// What one row is, such as `message`.
    pub(in crate::cli) noun: &'static str,
    pub(in crate::cli) fields: &'static [&'static str],
    /// The fields whose entries can each have a column.
    pub(in crate::cli) objects: &'static [&'static str],
    /// The field that holds an address or number.
    pub(in crate::cli) recipient: &'static str,
    /// Other headings for that field.
    pub(in crate::cli) recipient_aliases: &'static [&'static str],
    /// The fields that are only kept for a person to read, so that no text in them is a fault.
    pub(in crate::cli) remarks: &'static [&'static str],
    /// A header to show to someone whose file has none.
    pub(in crate::cli) example: &'static str,
    /// Whether a recipient on each line needs no header.
    pub(in crate::cli) takes_bare_list: bool,
    /// Whether Remito exports such files, so that any of them may have cells that are marked as text.
    pub(in crate::cli) is_exported: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::cli) enum Column {
    /// One of a layout's fields.
    Field(&'static str),
    /// One entry of one of its objects, such as `metadata.order`.
    Entry(&'static str, String),
    Ignored,
}

impl Layout {
    /// `Reply To`, `replyTo` and `REPLY-TO` are all `reply_to`. An entry's own name is kept as written.
    fn column(&self, heading: &str) -> Option<Column> {
        let entry = |(dot, _): (usize, &str)| {
            let object = self.objects.iter().find(|object| alike(object, &heading[..dot]))?;
            let name = Some(heading[dot + 1..].trim()).filter(|name| !name.is_empty())?;
            Some(Column::Entry(object, name.into()))
        };
        let field = || self.fields.iter().find(|field| alike(field, heading)).map(|field| Column::Field(field));
        let alias =
            || self.recipient_aliases.iter().any(|it| alike(it, heading)).then_some(Column::Field(self.recipient));
        heading.match_indices('.').take(2).find_map(entry).or_else(field).or_else(alias)
    }
}

/// A layout, and what the command line says about one file's own headings.
pub(super) struct Headings {
    pub(super) layout: &'static Layout,
    mapped: Vec<(String, Column)>,
    ignored: Vec<String>,
    /// Whether a heading that stands for nothing is left out, and not refused.
    pub(super) ignores_others: bool,
}

impl Headings {
    /// Each of `pairs` is `HEADING=FIELD`.
    pub(super) fn new(
        layout: &'static Layout,
        pairs: &[String],
        ignored: &[String],
        ignores_others: bool,
    ) -> anyhow::Result<Self> {
        let mut mapped: Vec<(String, Column)> = Vec::new();
        for pair in pairs {
            let form = || format!("--column {pair:?}: expected HEADING=FIELD, such as Correo={}", layout.recipient);
            let (heading, field) = pair.rsplit_once('=').filter(|it| !it.0.trim().is_empty()).with_context(form)?;
            let unknown = || format!("{}, and {field:?} is not one of {}", form(), layout.fields.join(", "));
            let column = layout.column(field).with_context(unknown)?;
            let taken = mapped.iter().map(|(earlier, _)| earlier).chain(ignored).any(|name| names(name, heading));
            ensure!(!taken, "--column {pair:?}: another --column or --ignore-column names that heading too");
            mapped.push((heading.trim().to_owned(), column));
        }
        Ok(Self { layout, mapped, ignored: ignored.to_vec(), ignores_others })
    }

    pub(super) fn column(&self, heading: &str) -> Option<Column> {
        if is_reason(heading) || self.ignored.iter().any(|name| names(name, heading)) {
            return Some(Column::Ignored);
        }
        let mapped = self.mapped.iter().find(|(name, _)| names(name, heading));
        mapped.map(|(_, column)| column.clone()).or_else(|| self.layout.column(heading))
    }

    pub(super) fn is_mapped(&self, heading: &str) -> bool {
        self.mapped.iter().any(|(name, _)| names(name, heading))
    }

    /// A heading that `--column` names, and that is not among these.
    pub(super) fn missing_from(&self, headings: &[String]) -> Option<&str> {
        let mut wanted = self.mapped.iter().map(|(name, _)| name.as_str());
        wanted.find(|name| !headings.iter().any(|heading| names(name, heading)))
    }

    /// The file's own headings for a field.
    pub(super) fn of_field(&self, field: &str) -> Vec<&str> {
        let mapped = self.mapped.iter().filter(|(_, column)| column.to_string() == field);
        mapped.map(|(name, _)| name.as_str()).collect()
    }

    /// What to do about a heading that stands for nothing.
    pub(super) fn advice(&self, heading: &str) -> String {
        let (heading, Layout { noun, fields, objects, .. }) = (text::tidy(heading.trim(), 60), self.layout);
        let keep = objects.contains(&"metadata").then(|| format!("keep it as \"metadata.{heading}\", "));
        format!(
            "{heading:?} is not one of a {noun}'s fields ({}); rename it, name its field with --column {:?}, {}\
             or pass --ignore-column {heading:?}",
            fields.join(", "),
            format!("{heading}=FIELD"),
            keep.unwrap_or_default()
        )
    }
}

impl Column {
    /// The keys that lead to it in a row's JSON.
    pub(in crate::cli) fn path(&self) -> Vec<&str> {
        match self {
            Self::Field(field) => field.split('.').collect(),
            Self::Entry(object, name) => object.split('.').chain([name.as_str()]).collect(),
            Self::Ignored => Vec::new(),
        }
    }

    pub(super) fn may_repeat(&self) -> bool {
        matches!(self, Self::Ignored | Self::Field(ATTACHMENT))
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::tidy(&self.path().join("."), 200))
    }
}

pub(super) fn is_reason(heading: &str) -> bool {
    alike(REASON, heading)
}

/// Whether a flag's value means this heading, which may have no letters.
fn names(name: &str, heading: &str) -> bool {
    name.trim() == heading.trim() || alike(name, heading)
}

fn alike(one: &str, other: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    // A Mac writes an accent apart from its letter.
    let composed = |text| icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text);
    let (one, other) = (composed(one), composed(other));
    letters(&one).next().is_some() && letters(&one).eq(letters(&other))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::send::MESSAGES;

    fn headings(pairs: &[&str]) -> anyhow::Result<Headings> {
        let pairs: Vec<_> = pairs.iter().map(ToString::to_string).collect();
        Headings::new(&MESSAGES, &pairs, &["full_name".to_owned()], false)
    }

    #[test]
    fn a_heading_is_known_however_it_is_spelt() {
        let headings = headings(&["Teléfono=to", "Subject=metadata.topic", "a=b=text"]).unwrap();
        for (heading, path) in [
            (" Reply To ", "reply_to"),
            ("externalId", "external_id"),
            ("TO:", "to"),
            ("Template Language", "template.language"),
            ("Template.Variables.1", "template.variables.1"),
            ("METADATA.Order.no", "metadata.Order.no"),
            ("TELE\u{301}FONO", "to"),
            ("subject", "metadata.topic"),
            ("a=b", "text"),
        ] {
            assert_eq!(headings.column(heading).unwrap().to_string(), path);
        }
        for heading in ["", "#", "total", "notes.to"] {
            assert_eq!(headings.column(heading), None, "{heading}");
        }
        for heading in ["Full Name", REASON] {
            assert_eq!(headings.column(heading), Some(Column::Ignored));
        }
    }

    #[test]
    fn a_mapping_that_is_not_clear_is_refused() {
        for pairs in [&["Correo"][..], &["=to"], &["to=Correo"], &["Correo=to", "correo=cc"], &["Full Name=to"]] {
            assert!(headings(pairs).is_err_and(|error| error.to_string().starts_with("--column")), "{pairs:?}");
        }
    }
}
