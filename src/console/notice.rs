//! What an action did. It travels in a cookie to the page after the action, which says it once.

use std::fmt::{self, Display};

use url::form_urlencoded;

use super::localizer::{Localizer, Phrase};
use crate::domain::ids::Actor;
use crate::domain::text;
use crate::domain::time::Timestamp;

/// So that a few values fit in a cookie, whatever their script.
const LONGEST_VALUE: usize = 300;

/// A sentence in `locales`, and the values that go in it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Notice {
    key: String,
    /// Whether all that was asked for has happened.
    as_asked: bool,
    values: Vec<(String, String)>,
}

impl Notice {
    /// What was asked for has happened.
    pub(super) fn done(key: &str) -> Self {
        Self { key: key.to_owned(), as_asked: true, values: Vec::new() }
    }

    /// Nothing happened, or something other than what was asked for.
    pub(super) fn warning(key: &str) -> Self {
        Self { as_asked: false, ..Self::done(key) }
    }

    pub(super) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.values.push((name.to_owned(), text::tidy(&value.to_string(), LONGEST_VALUE)));
        self
    }

    /// Gives `$count` and `$figure`.
    pub(super) fn count(self, count: u64) -> Self {
        self.with("count", count)
    }

    /// Gives `$when`, in the reader's words.
    pub(super) fn at(self, at: Timestamp) -> Self {
        self.with("when", at)
    }

    /// Gives `$who`, in the reader's words.
    pub(super) fn by(self, actor: &Actor) -> Self {
        self.with("who", actor)
    }

    /// The name of its icon and colour.
    pub(super) fn mood(&self) -> &'static str {
        if self.as_asked { "good" } else { "warning" }
    }

    pub(super) fn sentence(&self, v: &Localizer) -> Phrase {
        self.values.iter().fold(v.t(&self.key), |phrase, (name, value)| match name.as_str() {
            "count" => phrase.count(&value.parse().unwrap_or_default()),
            "when" => phrase.with("when", v.when(&value.parse().unwrap_or_default())),
            "who" => phrase.with("who", v.name_of(&value.as_str().into())),
            _ => phrase.with(name.clone(), value),
        })
    }

    /// The cookie's value. It names the page, so that no other tab takes the notice for its own.
    pub(super) fn for_page<'a>(&'a self, url: &'a str) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let mut cookie = form_urlencoded::Serializer::new(String::new());
            f.write_str(
                &cookie
                    .append_pair(path_of(url), self.mood())
                    .append_pair("key", &self.key)
                    .extend_pairs(&self.values)
                    .finish(),
            )
        })
    }

    /// The notice in a cookie, if it is meant for the page at `url`.
    pub(super) fn read(cookie: &str, url: &str) -> Option<Self> {
        let mut pairs = form_urlencoded::parse(cookie.as_bytes()).into_owned();
        let (_, mood) = pairs.next().filter(|(page, _)| page == path_of(url))?;
        let (_, key) = pairs.next().filter(|(_, key)| key.starts_with("notice-"))?;
        Some(Self { key, as_asked: mood == "good", values: pairs.collect() })
    }
}

fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_comes_back_whole_and_only_on_its_own_page() {
        let notice = Notice::warning("notice-resent").count(3).with("reason", "año; a=b&c");
        let cookie = notice.for_page("/console/overview?span=day").to_string();
        assert!(!cookie.contains([';', ' ']), "{cookie}");
        assert_eq!(Notice::read(&cookie, "/console/overview"), Some(notice));
        assert_eq!(Notice::read(&cookie, "/console/suppressions"), None);
        assert_eq!(Notice::read("resent", "/console"), None);
    }
}
