//! Who may be written to: domain checks, the environment filter and the suppression list.

use std::collections::HashSet;
use std::str::FromStr;

use super::address::{AddressError, Mailbox};
use super::content::Content;
use super::recipient::{Recipient, RecipientKey};
use super::rules::Rules;
use super::vocabulary::{Channel, Reason};

/// The `[facade]` settings. Domains are in lower-case ASCII.
#[derive(Clone, Debug, Default)]
pub(crate) struct Screen {
    pub(crate) production: bool,
    pub(crate) allow: Vec<AllowPattern>,
    pub(crate) blocked_domains: Vec<String>,
    pub(crate) internal_domains: Vec<String>,
}

impl Screen {
    pub(crate) fn check_domain(&self, mailbox: &Mailbox) -> Result<(), AddressError> {
        let domain = mailbox.ascii_domain();
        let within =
            |listed: &String| domain.strip_suffix(listed).is_some_and(|head| head.is_empty() || head.ends_with('.'));
        let real = domain.contains('.') && psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix.is_known());
        if self.blocked_domains.iter().any(within) {
            Err(AddressError::BlockedDomain)
        } else if real || self.internal_domains.iter().any(within) {
            Ok(())
        } else {
            Err(AddressError::UnknownDomain)
        }
    }

    fn allows(&self, normalised: &str) -> bool {
        self.allow.iter().any(|pattern| pattern.matches(normalised))
    }
}

/// An address or number, in which each `*` stands for any text.
#[derive(Clone, Debug)]
pub(crate) struct AllowPattern(String);

impl FromStr for AllowPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected an address, a number, or a pattern such as *@example.com";
        let text = text.trim().to_lowercase();
        if !text.contains('*') {
            return Recipient::recognise(&text).map(|exact| Self(exact.normalised())).ok_or(EXPECTED);
        }
        match text.rsplit_once('@') {
            Some((local, domain)) => {
                Ok(Self(format!("{local}@{}", idna::domain_to_ascii(domain).map_err(|_| EXPECTED)?)))
            }
            None if text.starts_with('+') => Ok(Self(text.replace([' ', '-', '(', ')'], ""))),
            None => Ok(Self(text)),
        }
    }
}

impl AllowPattern {
    pub(super) fn matches(&self, text: &str) -> bool {
        let mut pieces = self.0.split('*');
        let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
        let Some(last) = pieces.next_back() else { return rest.is_empty() };
        let rest = pieces.try_fold(rest, |rest, piece| rest.split_once(piece).map(|(_, after)| after));
        rest.is_some_and(|rest| rest.ends_with(last))
    }
}

/// The part of the suppression list that concerns the messages in hand. An entry with no channel
/// covers them all; a bounce covers only its own, since a number without WhatsApp can still get SMS.
#[derive(Debug, Default)]
pub(crate) struct Suppressed(pub(crate) HashSet<(RecipientKey, Option<Channel>)>);

impl Suppressed {
    fn covers(&self, key: RecipientKey, channel: Channel) -> bool {
        self.0.contains(&(key, Some(channel))) || self.0.contains(&(key, None))
    }
}

/// What the filter and the list make of a message's recipients.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Screening {
    /// Why its `to` must not be written to.
    pub(crate) barred: Option<Reason>,
    /// Copies that were taken off it, and why.
    pub(crate) dropped: Vec<(Mailbox, Reason)>,
}

impl Screening {
    pub(crate) fn drop_copies_from(&self, content: &mut Content) {
        for copies in [&mut content.cc, &mut content.bcc] {
            copies.retain(|copy| self.dropped.iter().all(|(dropped, _)| dropped != copy));
        }
    }
}

/// Why the environment filter or the suppression list stops one recipient, if either does.
pub(crate) fn bar(rules: &Rules, suppressed: &Suppressed, channel: Channel, recipient: &Recipient) -> Option<Reason> {
    let filtered = !rules.screen.production && rules.reaches_people(channel);
    if filtered && !rules.screen.allows(&recipient.normalised()) {
        Some(Reason::Environment)
    } else {
        (!suppressed.0.is_empty() && suppressed.covers(recipient.key(), channel)).then_some(Reason::List)
    }
}

/// Applies the environment filter and the suppression list.
pub(crate) fn screen(
    rules: &Rules,
    suppressed: &Suppressed,
    channel: Channel,
    to: &Recipient,
    content: &Content,
) -> Screening {
    match bar(rules, suppressed, channel, to) {
        None => screen_copies(rules, suppressed, channel, content),
        barred => Screening { barred, dropped: Vec::new() },
    }
}

/// As [`screen`], for the cc and bcc addresses alone.
pub(crate) fn screen_copies(rules: &Rules, suppressed: &Suppressed, channel: Channel, content: &Content) -> Screening {
    let dropped =
        |copy: &Mailbox| Some((copy.clone(), bar(rules, suppressed, channel, &Recipient::Email(copy.clone()))?));
    Screening { barred: None, dropped: content.copies().filter_map(dropped).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, recipient: &str) -> bool {
        pattern.parse::<AllowPattern>().unwrap().matches(&Recipient::recognise(recipient).unwrap().normalised())
    }

    #[test]
    fn a_pattern_matches_whole_recipients_only() {
        assert!(allows("*@Example.com", "Ana <ANA@example.COM>"));
        assert!(allows("qa+*@*.señal.mx", "qa+1@test.señal.mx"));
        assert!(allows("+52 55 0000 0101", "+5215500000101"));
        assert!(allows("+52 55*", "+525500000101"));
        assert!(!allows("*@example.com", "ana@example.com.mx"));
        assert!(!allows("*@example.com", "ana@notexample.com"));
        assert!(!allows("*@example.com", "\"a@example.com\" <b@other.com>"));
        assert!(!allows("+525500000101", "+5255000001019"));
    }

    #[test]
    fn a_domain_must_be_real_or_internal_and_not_blocked() {
        let screen = Screen {
            blocked_domains: vec!["gmial.com".into()],
            internal_domains: vec!["corp".into()],
            ..Screen::default()
        };
        let check = |address: &str| screen.check_domain(&address.parse().unwrap());
        for good in [
            "a@club.fitness",
            "ana@señal.mx",
            "a@mail.corp",
            "a@notgmial.com",
            "a@uct.ac.za",
            "a@пример.рф",
            "a@gov.uk",
        ] {
            assert_eq!(check(good), Ok(()), "{good}");
        }
        assert_eq!(check("a@GMIAL.com"), Err(AddressError::BlockedDomain));
        for bad in ["a@example.con", "a@localhost", "a@com"] {
            assert_eq!(check(bad), Err(AddressError::UnknownDomain), "{bad}");
        }
    }
}
