//! Email addresses and phone numbers, as people type them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;

/// Why text names nobody who could be reached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AddressError {
    #[error("is not one email address, such as ana@example.com or Ana <ana@example.com>")]
    Mailbox,
    #[error("has no real top-level domain; list the domain in facade.internal_domains if it is yours")]
    UnknownDomain,
    #[error("is at a domain in facade.blocked_domains, probably a misspelling")]
    BlockedDomain,
    #[error("is not a phone number with + and a country code, such as +525500000101")]
    Phone,
}

impl AddressError {
    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Mailbox => Cause::InvalidAddress,
            Self::UnknownDomain => Cause::UnknownDomain,
            Self::BlockedDomain => Cause::BlockedDomain,
            Self::Phone => Cause::InvalidNumber,
        }
    }

    pub(crate) fn with_cause(cause: Cause) -> Option<Self> {
        [Self::Mailbox, Self::UnknownDomain, Self::BlockedDomain, Self::Phone]
            .into_iter()
            .find(|it| it.cause() == cause)
    }
}

/// An email address with an optional display name. It displays as it was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Mailbox {
    given: String,
    name: Option<String>,
    address: lettre::Address,
    ascii_domain: String,
}

impl Mailbox {
    /// The longest line that a mail header may have.
    const LONGEST: usize = 998;

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The bare address, as given.
    pub(crate) fn address(&self) -> &str {
        self.address.as_ref()
    }

    pub(crate) fn local_part(&self) -> &str {
        self.address.user()
    }

    /// In lower case, and in Punycode where it has accents.
    pub(crate) fn ascii_domain(&self) -> &str {
        &self.ascii_domain
    }
}

fn display_name(text: &str) -> Result<Option<String>, AddressError> {
    let name = match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\\\"", "\"").replace("\\\\", "\\"),
        // Unquoted, these mean that several addresses were given as one.
        None if text.contains(['<', '>']) => return Err(AddressError::Mailbox),
        None if text.contains('@') && text.contains([',', ';', ' ']) => return Err(AddressError::Mailbox),
        None => text.to_owned(),
    };
    Ok(Some(name).filter(|name| !name.is_empty()))
}

impl FromStr for Mailbox {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let given = text.trim();
        if given.len() > Self::LONGEST || given.contains(char::is_control) {
            return Err(AddressError::Mailbox);
        }
        let (name, bare) = match given.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
            Some((name, bare)) => (display_name(name.trim())?, bare.trim()),
            None => (None, given),
        };
        let address: lettre::Address = bare.parse().map_err(|_| AddressError::Mailbox)?;
        let ascii_domain = idna::domain_to_ascii_strict(address.domain()).map_err(|_| AddressError::Mailbox)?;
        Ok(Self { given: given.to_owned(), name, address, ascii_domain })
    }
}

impl TryFrom<String> for Mailbox {
    type Error = AddressError;

    fn try_from(text: String) -> Result<Self, AddressError> {
        text.parse()
    }
}

impl From<Mailbox> for String {
    fn from(mailbox: Mailbox) -> Self {
        mailbox.given
    }
}

impl fmt::Display for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.given)
    }
}

/// A phone number in E.164: a plus sign and up to fifteen digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Phone(String);

impl Phone {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Includes the typographic dashes and direction marks that come along from a contacts app.
fn is_phone_punctuation(c: char) -> bool {
    c.is_whitespace() && !c.is_control()
        || matches!(c, '-' | '.' | '(' | ')' | '\u{200e}'..='\u{2015}' | '\u{202a}'..='\u{202e}')
}

impl FromStr for Phone {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        // In "+44 (0)20 ...", the zero is dialled only from inside the country.
        let number = text.trim().replacen("(0)", "", 1).replace(is_phone_punctuation, "");
        let digits = number.strip_prefix('+').ok_or(AddressError::Phone)?;
        let plausible = (7..=15).contains(&digits.len())
            && digits.bytes().all(|byte| byte.is_ascii_digit())
            && !digits.starts_with('0');
        if plausible { Ok(Self(number)) } else { Err(AddressError::Phone) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mailbox_keeps_its_spelling_and_knows_its_parts() {
        let mailbox: Mailbox = " \"Núñez, Ana\" <Ana@Señal.mx> ".parse().unwrap();
        assert_eq!(mailbox.to_string(), "\"Núñez, Ana\" <Ana@Señal.mx>");
        assert_eq!(mailbox.name(), Some("Núñez, Ana"));
        assert_eq!(mailbox.address(), "Ana@Señal.mx");
        assert_eq!(mailbox.ascii_domain(), "xn--seal-hqa.mx");
    }

    #[test]
    fn anything_but_one_address_is_refused() {
        for text in [
            "",
            "ana",
            "a@@example.com",
            "a@example.com, b@example.com",
            "a@example.com, B <b@example.com>",
            "A <a@example.com>, B <b@example.com>",
            "a@example.com\r\nBcc: b@example.com",
            "a@[127.0.0.1]",
            "a b@example.com",
        ] {
            assert_eq!(text.parse::<Mailbox>(), Err(AddressError::Mailbox), "{text:?}");
        }
    }

    #[test]
    fn a_number_loses_only_its_punctuation() {
        for (typed, number) in [
            (" +52 (55) 0000-0101 ", "+525500000101"),
            ("\u{202a}+52 55 0000\u{2011}0101\u{202c}", "+525500000101"),
            ("+44 (0)20 7946 0000", "+442079460000"),
        ] {
            assert_eq!(typed.parse::<Phone>().unwrap().as_str(), number);
        }
        for typed in ["5500000101", "+0155000001", "+52", "+52550000010155000", "+52 55 CALL ME"] {
            assert_eq!(typed.parse::<Phone>(), Err(AddressError::Phone), "{typed:?}");
        }
    }
}
