//! The kinds of value that settings take, read alike from TOML and from environment variables.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds};
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::domain::time;

/// A length of time, such as `200ms`, `1h 30m` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct TimeSpan(pub(crate) Duration);

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time::length(&String::deserialize(deserializer)?).map(Self).ok_or_else(|| D::Error::custom(time::LENGTH_FORM))
    }
}

/// A list, which an environment variable gives separated by commas or as a JSON array.
#[derive(Clone, Debug)]
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<List<T>, E> {
        let items: Vec<String> = if text.trim_start().starts_with('[') {
            serde_json::from_str(text).map_err(|_| E::custom(r#"expected a list such as a,b or ["a","b"]"#))?
        } else {
            text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        items.into_iter().map(|item| T::deserialize(item.into_deserializer())).collect::<Result<_, _>>().map(List)
    }

    /// Each item is read as text first, since only then does a wrong word's error list the right ones.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element::<String>()? {
            list.push(T::deserialize(IntoDeserializer::<A::Error>::into_deserializer(item))?);
        }
        Ok(List(list))
    }
}

/// The entries of a table whose names cannot be part of a variable's name. A variable gives them as a [`List`] of
/// `NAME=VALUE`, each of which `split` takes apart.
pub(super) fn table_or_pairs<'de, D: Deserializer<'de>>(
    deserializer: D,
    example: &str,
    split: fn(&str) -> Option<(&str, &str)>,
) -> Result<Vec<(String, String)>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum TableOrPairs {
        Table(BTreeMap<String, String>),
        Pairs(List<String>),
    }

    match TableOrPairs::deserialize(deserializer) {
        Ok(TableOrPairs::Table(table)) => Ok(table.into_iter().collect()),
        Ok(TableOrPairs::Pairs(pairs)) => {
            let halves = pairs.iter().map(|pair| split(pair).unwrap_or((pair, "")));
            Ok(halves.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
        }
        Err(_) => Err(D::Error::custom(format_args!("expected a table such as {example}"))),
    }
}

/// An `http` or `https` URL.
#[derive(Clone, Debug)]
pub(crate) struct HttpUrl(pub(crate) url::Url);

impl HttpUrl {
    /// This URL with `path`, which starts with a slash, after its own.
    pub(crate) fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }
}

impl<'de> Deserialize<'de> for HttpUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let url = String::deserialize(deserializer)?.trim().parse::<url::Url>().ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| D::Error::custom("expected a URL that starts with https:// or http://"))
    }
}

/// A cron expression in UTC, of five fields, or six when seconds come first.
#[derive(Clone, Debug)]
pub(crate) struct Schedule(Cron);

impl Schedule {
    /// `None` for one that is malformed, or that never comes round.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let ([_, _, day_of_month, _, day_of_week] | [_, _, _, day_of_month, _, day_of_week]) = fields[..] else {
            return None;
        };
        // As in cron: a day need match only one of the two fields, unless either starts with a star.
        let both = [day_of_month, day_of_week].iter().any(|field| field.starts_with(['*', '?']));
        let parser = CronParser::builder().seconds(Seconds::Optional).dom_and_dow(both).build();
        Some(Self(parser.parse(&fields.join(" ")).ok()?)).filter(|it| it.next_after(SystemTime::UNIX_EPOCH).is_some())
    }

    pub(crate) fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        let second = DateTime::from_timestamp(DateTime::<Utc>::from(time).timestamp(), 0)?;
        self.0.find_next_occurrence(&second, false).ok().map(SystemTime::from)
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = || D::Error::custom("expected a cron expression of five or six fields, such as */30 * * * * *");
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(expected)
    }
}
