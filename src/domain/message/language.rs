//! Language tags, as template files are named and as messages ask for them.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

/// A tag in its usual spelling, such as `es`, `es-MX` or `zh-Hant-TW`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Language(String);

#[derive(Debug, thiserror::Error)]
#[error("expected a language code, such as en or es-MX")]
pub(crate) struct InvalidLanguage;

impl Language {
    pub(crate) fn english() -> Self {
        Self("en".to_owned())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// `es` for `es-MX`.
    pub(crate) fn primary(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// `MX` for `es-MX`, and `419` for `es-419`.
    pub(crate) fn region(&self) -> Option<&str> {
        self.0.split('-').skip(1).find(|part| matches!(part.len(), 2 | 3))
    }

    /// Itself, and then each shorter tag: `es-MX`, `es`.
    pub(crate) fn with_broader(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |tag| tag.0.rsplit_once('-').map(|(head, _)| Self(head.to_owned())))
    }
}

impl FromStr for Language {
    type Err = InvalidLanguage;

    fn from_str(text: &str) -> Result<Self, InvalidLanguage> {
        let spelt = |(place, part): (usize, &str)| {
            let letters = part.bytes().all(|byte| byte.is_ascii_alphabetic());
            match (place, part.len()) {
                (0, 2..=3) if letters => Ok(part.to_ascii_lowercase()),
                (1.., 2) if letters => Ok(part.to_ascii_uppercase()),
                (1.., 4) if letters => Ok(part[..1].to_ascii_uppercase() + &part[1..].to_ascii_lowercase()),
                (1.., 1..=8) if part.bytes().all(|byte| byte.is_ascii_alphanumeric()) => Ok(part.to_ascii_lowercase()),
                _ => Err(InvalidLanguage),
            }
        };
        let parts: Result<Vec<_>, _> = text.trim().split(['-', '_']).enumerate().map(spelt).collect();
        Ok(Self(parts?.join("-")))
    }
}

impl TryFrom<String> for Language {
    type Error = InvalidLanguage;

    fn try_from(text: String) -> Result<Self, InvalidLanguage> {
        text.parse()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_has_one_spelling_and_falls_back_by_its_parts() {
        let tags = |text: &str| text.parse::<Language>().map(|tag| Vec::from_iter(tag.with_broader().map(|it| it.0)));
        assert_eq!(tags(" ES_mx ").unwrap(), ["es-MX", "es"]);
        assert_eq!(tags("zh-hant-tw").unwrap(), ["zh-Hant-TW", "zh-Hant", "zh"]);
        assert_eq!(tags("es-419").unwrap(), ["es-419", "es"]);
        for bad in ["", "spanish", "es-", "../en", "en copy", "es-ñá"] {
            assert!(tags(bad).is_err(), "{bad}");
        }
    }
}
