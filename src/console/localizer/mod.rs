//! Sentences, figures and times in the viewer's language and time zone.

#[cfg(test)]
mod tests;
mod times;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::{self, Display};

use fluent_templates::fluent_bundle::FluentValue;
use fluent_templates::{LanguageIdentifier, langid};
use jiff::tz::TimeZone;

use crate::domain::ids::Actor;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

fluent_templates::static_loader! {
    static LOCALES = {
        locales: "src/console/locales",
        fallback_language: "en",
        // The marks that isolate a value's direction would be copied into tickets.
        customise: |bundle| bundle.set_use_isolating(false),
    };
}

words! {
    /// A language that the console speaks.
    pub(super) enum Language {
        English = "en",
        Spanish = "es",
    }
}

impl Language {
    /// The one that an `Accept-Language` header ranks highest, or English.
    pub(super) fn preferred(header: &str) -> Self {
        let ranked = header.split(',').filter_map(|range| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
            Some((tag.split('-').next()?.parse::<Self>().ok()?, weight)).filter(|_| weight > 0.0)
        });
        ranked.min_by(|one, other| other.1.total_cmp(&one.1)).map_or(Self::English, |(language, _)| language)
    }

    pub(super) fn other(self) -> Self {
        match self {
            Self::English => Self::Spanish,
            Self::Spanish => Self::English,
        }
    }

    fn identifier(self) -> LanguageIdentifier {
        match self {
            Self::English => langid!("en"),
            Self::Spanish => langid!("es"),
        }
    }

    /// Spanish-speaking countries differ on the point and the comma, and all read a space.
    fn figure(self, number: u64) -> String {
        let digits = number.to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(if self == Self::English { "," } else { "\u{a0}" })
    }
}

/// How to put things to one viewer at one moment. Templates lend their values, so its methods borrow.
#[derive(Clone)]
pub(super) struct Localizer {
    pub(super) language: Language,
    pub(super) zone: TimeZone,
    pub(super) now: Timestamp,
}

impl Localizer {
    pub(super) fn t(&self, key: &str) -> Phrase {
        Phrase { language: self.language, key: key.to_owned(), values: HashMap::new() }
    }

    /// One of a fixed set of words, such as a state.
    pub(super) fn word(&self, set: &str, word: impl Display) -> Phrase {
        self.t(&format!("{set}-{word}"))
    }

    pub(super) fn figure(&self, number: &u64) -> String {
        self.language.figure(*number)
    }

    /// The same as [`Localizer::actor`], for the middle of a sentence.
    pub(super) fn name_of(&self, actor: &Actor) -> Phrase {
        self.actor(actor).part("name")
    }

    /// Who or what did something.
    pub(super) fn actor(&self, actor: &Actor) -> Phrase {
        match actor.as_str().split_once(':').unwrap_or((actor.as_str(), "")) {
            (ours @ ("facade" | "dispatcher" | "reconciler" | "cli"), _) => self.word("actor", ours),
            ("webhook", provider) => self.t("actor-webhook").with("provider", provider),
            ("link", "unsubscribe") => self.t("actor-link"),
            ("oidc", name) => self.t("actor-person").with("name", name),
            ("sql", _) => self.t("actor-sql").with("name", actor),
            _ => self.t("actor-key").with("name", actor),
        }
    }
}

/// A sentence in `locales`, and the values that go in it. It displays as plain text, which a
/// template then escapes.
#[derive(Clone)]
pub(super) struct Phrase {
    language: Language,
    key: String,
    values: HashMap<Cow<'static, str>, FluentValue<'static>>,
}

impl Phrase {
    pub(super) fn with(mut self, name: impl Into<Cow<'static, str>>, value: impl Display) -> Self {
        self.values.insert(name.into(), value.to_string().into());
        self
    }

    /// Gives `$count`, which picks the plural, and `$figure`, which is how it is written.
    pub(super) fn count(mut self, count: &u64) -> Self {
        self.values.insert("count".into(), (*count).into());
        let figure = self.language.figure(*count);
        self.with("figure", figure)
    }

    /// One of its attributes, with the same values.
    pub(super) fn part(&self, attribute: &str) -> Self {
        Self { key: format!("{}.{attribute}", self.key), ..self.clone() }
    }
}

impl Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match LOCALES.lookup_single_language(&self.language.identifier(), &self.key, Some(&self.values)) {
            Ok(sentence) => f.write_str(&sentence),
            // The tests look for these brackets on every page.
            Err(_) => write!(f, "⟦{}⟧", self.key),
        }
    }
}
