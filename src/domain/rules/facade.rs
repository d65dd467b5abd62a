//! The `[facade]` settings: which domains are real, and who may be written to, and how often.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::domain::limit::Limit;
use crate::domain::message::address::{AddressError, Mailbox};
use crate::domain::message::country::Country;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;
use crate::domain::vocabulary::Channel;

/// The `[facade]` settings. Domains are in lower-case ASCII.
#[derive(Clone, Debug, Default)]
pub(crate) struct FacadeRules {
    pub(crate) production: bool,
    pub(crate) allow: Vec<AllowPattern>,
    pub(crate) blocked_domains: Vec<String>,
    pub(crate) internal_domains: Vec<String>,
    /// `None` allows all.
    pub(crate) countries: Option<Vec<Country>>,
    pub(crate) per_recipient: BTreeMap<Channel, Limit>,
}

impl FacadeRules {
    /// A number that belongs to no country, as satellite and premium ranges do, is in none of those listed.
    pub(crate) fn check_country(&self, recipient: &Recipient) -> Result<(), AddressError> {
        match (&self.countries, recipient) {
            (Some(listed), Recipient::Phone(_)) if !Country::of(recipient).is_some_and(|it| listed.contains(&it)) => {
                Err(AddressError::Country)
            }
            _ => Ok(()),
        }
    }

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

    /// Refuses a suppression that would stop nothing, while whoever asked for it believed that it did.
    pub(crate) fn check_suppression(&self, recipient: &Recipient, channel: Option<Channel>) -> Result<(), FieldError> {
        let (is_address, problem) = match recipient {
            Recipient::Email(mailbox) if self.check_domain(mailbox) == Err(AddressError::UnknownDomain) => {
                return Err(AddressError::UnknownDomain.in_field("recipient"));
            }
            Recipient::Email(mailbox) if mailbox.address().starts_with("*@") => {
                return Err(FieldError::new("recipient", "must be one address: a pattern would stop nothing"));
            }
            Recipient::Email(_) => (true, "an email address gets only email"),
            Recipient::Phone(_) => (false, "a phone number gets only sms and whatsapp"),
        };
        match channel {
            Some(channel) if is_address != (channel == Channel::Email) => Err(FieldError::new("channel", problem)),
            _ => Ok(()),
        }
    }

    pub(crate) fn allows(&self, normalised: &str) -> bool {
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
    pub(crate) fn matches(&self, text: &str) -> bool {
        let mut pieces = self.0.split('*');
        let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
        let Some(last) = pieces.next_back() else { return rest.is_empty() };
        let rest = pieces.try_fold(rest, |rest, piece| rest.split_once(piece).map(|(_, after)| after));
        rest.is_some_and(|rest| rest.ends_with(last))
    }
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
        let facade = FacadeRules {
            blocked_domains: vec!["gmial.com".into()],
            internal_domains: vec!["corp".into()],
            ..FacadeRules::default()
        };
        let check = |address: &str| facade.check_domain(&address.parse().unwrap());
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
