//! Email addresses, as people type and paste them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use icu_normalizer::ComposingNormalizerBorrowed;
use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::message::submission::FieldError;
use crate::domain::text;

/// Japanese carriers that gave out addresses with a dot beside another, or before the `@`.
const LOOSE_WITH_DOTS: [&str; 3] = ["docomo.ne.jp", "ezweb.ne.jp", "au.com"];

/// Why text names nobody who could be reached, or who may be.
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
    #[error("is not a number of a country in facade.countries")]
    Country,
    #[error("has had as many messages as facade.per_recipient allows for now")]
    LimitReached,
}

impl AddressError {
    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Mailbox => Cause::InvalidAddress,
            Self::UnknownDomain => Cause::UnknownDomain,
            Self::BlockedDomain => Cause::BlockedDomain,
            Self::Phone => Cause::InvalidNumber,
            Self::Country => Cause::CountryNotAllowed,
            Self::LimitReached => Cause::RecipientLimitReached,
        }
    }

    pub(crate) fn in_field(&self, field: &str) -> FieldError {
        FieldError::new(field, self).because(self.cause())
    }

    pub(crate) fn with_cause(cause: Cause) -> Option<Self> {
        [Self::Mailbox, Self::UnknownDomain, Self::BlockedDomain, Self::Phone, Self::Country, Self::LimitReached]
            .into_iter()
            .find(|it| it.cause() == cause)
    }
}

/// An email address with an optional display name. It displays as it was given, less what came along with a paste.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Mailbox {
    given: String,
    name: Option<String>,
    address: String,
    ascii_domain: String,
}

impl Mailbox {
    /// The longest line that a mail header may have.
    const LONGEST: usize = 998;
    /// RFC 5321's limit for a whole address. Its 64 for the local part is left to servers, since real ones pass it.
    const LONGEST_LOCAL_PART: usize = 254;

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The bare address.
    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// In quotes only if it needs them.
    pub(crate) fn local_part(&self) -> &str {
        self.address.rsplit_once('@').map_or("", |(local_part, _)| local_part)
    }

    /// In lower case, and in Punycode where it has accents.
    pub(crate) fn ascii_domain(&self) -> &str {
        &self.ascii_domain
    }
}

/// RFC 5322's `atext`, to which RFC 6532 adds all that is not ASCII.
pub(crate) fn is_atom(text: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c) || !c.is_ascii();
    !text.is_empty() && text.chars().all(|c| fits(c) && !c.is_whitespace())
}

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// What a quoted string holds. `None` if this is not one.
fn unquoted(text: &str) -> Option<String> {
    let mut inside = text.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut held = String::new();
    while let Some(c) = inside.next() {
        held.push(match c {
            '\\' => inside.next()?,
            '"' => return None,
            other => other,
        });
    }
    Some(held)
}

fn display_name(text: &str) -> Result<Option<String>, AddressError> {
    let name = match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        // The quotation marks at its ends belong to two names.
        Some(_) if text.contains('@') && unquoted(text).is_none() => return Err(AddressError::Mailbox),
        Some(quoted) => quoted.replace("\\\"", "\"").replace("\\\\", "\\"),
        // Unquoted, these mean that several addresses were given as one.
        None if text.contains(['<', '>']) => return Err(AddressError::Mailbox),
        None if text.contains('@') && text.contains([',', ';', ' ']) => return Err(AddressError::Mailbox),
        None => text.to_owned(),
    };
    Ok(Some(name).filter(|name| !name.is_empty()))
}

/// A name and an address, from `Name <address>`, `address (Name)` or an address alone.
fn name_and_address(text: &str) -> Result<(Option<String>, &str), AddressError> {
    if let Some((name, address)) = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        return Ok((display_name(name.trim_matches(is_blank))?, address));
    }
    match text.strip_suffix(')').and_then(|rest| rest.split_once(" (")) {
        Some((address, name)) if !name.contains('@') => Ok((display_name(name.trim())?, address)),
        _ => Ok((None, text)),
    }
}

/// Quotation marks, bullets and dashes that come from a word processor, and are in nobody's address.
fn is_typographic(c: char) -> bool {
    matches!(c, '«' | '»' | '·' | '\u{2010}'..='\u{205e}' | '\u{2190}'..='\u{21ff}' | '\u{25a0}'..='\u{25ff}')
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || text::is_invisible(c)
}

/// An address without the link or the quotation marks around it, and with each accent written in one way.
fn unwrapped(pasted: &str) -> String {
    let visible = text::as_seen(pasted);
    let marks = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’'), ('«', '»')];
    let inside = |(open, close)| visible.trim().strip_prefix(open)?.strip_suffix(close);
    let address = marks.into_iter().find_map(inside).unwrap_or(&visible).trim().trim_end_matches('.');
    let address = match address.split_at_checked("mailto:".len()) {
        // A link that goes on to name copies or a subject is more than an address.
        Some((scheme, link)) if scheme.eq_ignore_ascii_case("mailto:") && !link.contains('?') => {
            percent_encoding::percent_decode_str(link.trim()).decode_utf8_lossy()
        }
        _ => Cow::Borrowed(address),
    };
    // Word processors curl the apostrophe of o'brien.
    let address = text::as_seen(&address);
    ComposingNormalizerBorrowed::new_nfc().normalize(address.trim_matches(is_typographic)).replace('’', "'")
}

/// As SMTP writes it.
fn local_part(given: &str, domain: &str) -> Option<String> {
    let is_plain = |text: &str| text.split('.').all(is_atom);
    let loose = || (LOOSE_WITH_DOTS.contains(&domain) && is_atom(&given.replace('.', ""))).then(|| given.to_owned());
    let held = if is_plain(given) { given.to_owned() } else { unquoted(given).or_else(loose)? };
    let fits = (1..=Mailbox::LONGEST_LOCAL_PART).contains(&held.len())
        && !held.contains(|c: char| c.is_control() || is_typographic(c));
    fits.then(|| if is_plain(&held) { held } else { quoted(&held) })
}

impl FromStr for Mailbox {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let given = text.trim_start_matches(is_blank).trim_end_matches(|c| is_blank(c) || ",;.".contains(c));
        // Cells that were copied together have a tab between them.
        let given = &given.replacen("\t<", " <", 1);
        if given.len() > Self::LONGEST || given.contains(char::is_control) {
            return Err(AddressError::Mailbox);
        }
        let (name, pasted) = name_and_address(given)?;
        let unwrapped = unwrapped(pasted);
        let (user, domain) = unwrapped.rsplit_once('@').ok_or(AddressError::Mailbox)?;
        let ascii_domain =
            Uts46::new().to_ascii(domain.as_bytes(), AsciiDenyList::STD3, Hyphens::CheckFirstLast, DnsLength::Verify);
        let ascii_domain = ascii_domain.map_err(|_| AddressError::Mailbox)?.into_owned();
        let address = format!("{}@{domain}", local_part(user, &ascii_domain).ok_or(AddressError::Mailbox)?);
        let given = match &name {
            _ if address == pasted.trim() && !given.ends_with(')') => given.to_owned(),
            Some(name) if name.split(' ').all(is_atom) => format!("{name} <{address}>"),
            Some(name) => format!("{} <{address}>", quoted(name)),
            None => address.clone(),
        };
        // It is stored as it displays, and must be read back.
        (given.len() <= Self::LONGEST && (address == pasted || self::unwrapped(&address) == address))
            .then_some(Self { given, name, address, ascii_domain })
            .ok_or(AddressError::Mailbox)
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

/// Splits at commas, semicolons and line breaks, but not inside a name.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let (mut entries, mut start) = (Vec::new(), 0);
    let (mut quoted, mut escaped, mut in_comment, mut has_address) = (false, false, false, false);
    for (place, c) in list.char_indices() {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_comment = c == '(' && !quoted || in_comment && c != ')';
        has_address |= !quoted && matches!(c, '@' | '＠');
        // Before any address, a comma is part of a name such as Ruiz, Ana.
        if !quoted && (matches!(c, ';' | '\n') || c == ',' && has_address && !in_comment) {
            entries.push(&list[start..place]);
            (start, has_address) = (place + 1, false);
        }
    }
    entries.push(&list[start..]);
    let trimmed = entries.into_iter().map(|entry| entry.trim_matches(|c| is_blank(c) || c == ','));
    trimmed.filter(|entry| !entry.is_empty()).collect()
}

/// Mailboxes that are written with commas between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct MailboxList(Vec<Mailbox>);

impl MailboxList {
    /// `None` if there are none.
    pub(crate) fn written(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.iter().map(|mailbox| mailbox.given.as_str()).collect::<Vec<_>>().join(", "))
    }
}

impl Deref for MailboxList {
    type Target = [Mailbox];

    fn deref(&self) -> &[Mailbox] {
        &self.0
    }
}

impl FromStr for MailboxList {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let several = || split_list(text).into_iter().map(str::parse).collect();
        text.parse().map(|one| vec![one]).or_else(|_| several()).map(Self)
    }
}

impl TryFrom<String> for MailboxList {
    type Error = AddressError;

    fn try_from(text: String) -> Result<Self, AddressError> {
        text.parse()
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
            "a..b@example.com",
            "\"A\" <a@example.com>, \"B\" <b@example.com>",
            "a–b@example.com",
            "mailto:%E2%80%8B@example.com",
            "mailto:%EF%BC%A0x@example.com",
            "a@-example.com",
            "a@example.com (b@example.com)",
            "mailto:a@example.com?cc=b@example.com",
            "mailto:%22a%0D%0A%22@example.com",
        ] {
            assert_eq!(text.parse::<Mailbox>(), Err(AddressError::Mailbox), "{text:?}");
        }
    }

    #[test]
    fn what_comes_along_with_a_paste_is_dropped() {
        for pasted in [
            "\u{200b}ana@example.com",
            "\u{feff}a\u{ad}na@exam\u{2060}ple.com\u{200e}\u{a0}",
            "ana@example.com;",
            "ana@example.com.",
            "'ana@example.com'",
            "“ana@example.com”,",
            "MAILTO:ana%40example.com",
            "<mailto:ana@example.com>",
            "mailto:%E2%80%8B%EF%BD%81na@example.com",
            "“ana\u{2800}@example.com",
            "•ana@example.com",
            "ａｎａ＠ｅｘａｍｐｌｅ．ｃｏｍ",
            "\"ana\"@example.com",
        ] {
            assert_eq!(pasted.parse::<Mailbox>().unwrap().to_string(), "ana@example.com", "{pasted:?}");
        }
        for (pasted, shown) in [
            ("ana@example.com (Ana Ruiz)", "Ana Ruiz <ana@example.com>"),
            ("Ruiz, Ana <\u{200b}ana@example.com>", "\"Ruiz, Ana\" <ana@example.com>"),
            ("o’brien@example.com", "o'brien@example.com"),
            ("sen\u{303}ora@example.com", "señora@example.com"),
            ("a..b.@docomo.ne.jp", "\"a..b.\"@docomo.ne.jp"),
        ] {
            let mailbox: Mailbox = pasted.parse().unwrap();
            assert_eq!((mailbox.to_string().as_str(), shown.parse()), (shown, Ok(mailbox)));
        }
    }

    #[test]
    fn an_unusual_address_that_is_real_is_kept_as_it_is() {
        let long = format!("reply+{}@example.com", "a".repeat(100));
        for real in [
            "!#$%&'*+-/=?^_`{|}~@example.com",
            "'ana@example.com",
            "\"ana ruiz\"@example.com",
            "\"a@b\\\"c\"@example.com",
            "ana@ab--cd.example",
            "संपर्क@उदाहरण.भारत",
            "می\u{200c}نا <mina@example.com>",
            &long,
        ] {
            assert_eq!(real.parse::<Mailbox>().map(String::from).as_deref(), Ok(real));
        }
    }

    #[test]
    fn whatever_is_taken_is_read_back_as_the_same_address() {
        let pieces = [
            "a",
            "a",
            "@example.com",
            "@",
            " ",
            "<",
            ">",
            "\"",
            "'",
            "’",
            "“",
            "(",
            " (",
            ")",
            ".",
            ",",
            "\\",
            "mailto:",
            "%22",
            "%27",
            "\u{200b}",
            "\u{303}",
            "＞",
        ];
        let mut random = fastrand::Rng::with_seed(13);
        let mut around = || (0..random.usize(0..4)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        for text in (0..20_000).map(|_| format!("{}a{}@example.com{}", around(), around(), around())) {
            let Ok(mailbox) = text.parse::<Mailbox>() else { continue };
            for stored in [mailbox.to_string().as_str(), mailbox.address()] {
                assert_eq!(
                    stored.parse::<Mailbox>().map(|again| again.address),
                    Ok(mailbox.address.clone()),
                    "{text:?}"
                );
            }
        }
    }

    #[test]
    fn a_list_splits_between_addresses_and_never_inside_a_name() {
        let list: MailboxList =
            r#"Ruiz, Ana <a@example.com>, "B, \"b@x\"" <b@example.com>;c@example.com,, "#.parse().unwrap();
        assert_eq!(list.iter().map(Mailbox::name).collect::<Vec<_>>(), [Some("Ruiz, Ana"), Some("B, \"b@x\""), None]);
        assert_eq!(list.written().unwrap().parse(), Ok(list));
        for two in [r#""A" <a@example.com>, "B" <b@example.com>"#, "a@example.com (Ruiz, Ana), B\t<b@example.com>"] {
            assert_eq!(two.parse::<MailboxList>().map(|list| list.len()), Ok(2), "{two}");
        }
        assert_eq!("a@example.com, desk".parse::<MailboxList>(), Err(AddressError::Mailbox));
    }
}
