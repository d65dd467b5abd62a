//! Who a message is for, and the key under which every spelling of them is found.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::domain::message::address::{AddressError, Mailbox};
use crate::domain::message::phone::{Phone, is_link_scheme};
use crate::domain::text;
use crate::domain::vocabulary::Channel;

/// A message's `to`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recipient {
    Email(Mailbox),
    Phone(Phone),
}

impl Recipient {
    pub(crate) fn parse(channel: Channel, text: &str) -> Result<Self, AddressError> {
        match channel {
            Channel::Email => text.parse().map(Self::Email),
            Channel::Whatsapp | Channel::Sms => text.parse().map(Self::Phone),
        }
    }

    /// Reads an address or number however a person pasted it or a provider reported it.
    pub(crate) fn recognise(text: &str) -> Option<Self> {
        if text.contains(['@', '＠']) || text.contains("%40") {
            let unquoted = || text.trim().trim_end_matches([',', ';', '.']).trim_matches(['"', '\'']).parse();
            return text.parse().or_else(|_| unquoted()).ok().map(Self::Email);
        }
        // Providers and people leave out the plus sign.
        let seen = text::as_seen(text);
        let number =
            seen.rsplit_once(':').filter(|(scheme, _)| is_link_scheme(scheme.trim())).map_or(&*seen, |it| it.1).trim();
        let with_plus = || format!("+{}", number.strip_prefix("00").unwrap_or(number)).parse();
        text.parse().or_else(|_| with_plus()).ok().map(Self::Phone)
    }

    /// As [`Recipient::recognise`], but digits that may be a national number are not taken for another country's.
    pub(crate) fn recognise_for_certain(text: &str) -> Option<Self> {
        /// A national number seldom has more than ten.
        const FEWEST_WITHOUT_PLUS: usize = 11;
        Self::recognise(text).filter(|found| match found {
            Self::Email(_) => true,
            Self::Phone(phone) => {
                text.parse::<Phone>().is_ok() || phone.is_whole() && phone.as_str().len() > FEWEST_WITHOUT_PLUS
            }
        })
    }

    /// The bare address or number.
    pub(crate) fn address(&self) -> &str {
        match self {
            Self::Email(mailbox) => mailbox.address(),
            Self::Phone(phone) => phone.as_str(),
        }
    }

    /// One spelling for all the spellings of this recipient.
    pub(crate) fn normalised(&self) -> String {
        match self {
            Self::Email(mailbox) => normalised_address(mailbox),
            Self::Phone(phone) => phone.normalised(),
        }
    }

    pub(crate) fn key(&self) -> RecipientKey {
        RecipientKey::of(&self.normalised())
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Email(mailbox) => mailbox.fmt(f),
            Self::Phone(phone) => f.write_str(phone.as_str()),
        }
    }
}

fn normalised_address(mailbox: &Mailbox) -> String {
    format!("{}@{}", mailbox.local_part().to_lowercase(), mailbox.ascii_domain())
}

/// A hash of a normalised recipient. A suppression keeps working by it after the address itself
/// has been erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct RecipientKey(pub(crate) Uuid);

impl RecipientKey {
    fn of(normalised: &str) -> Self {
        Self(text::digest_id(&[normalised]))
    }

    pub(crate) fn of_mailbox(mailbox: &Mailbox) -> Self {
        Self::of(&normalised_address(mailbox))
    }

    /// Enough to tell a few recipients apart, and too little to say who one is.
    pub(crate) fn abridged(self) -> Uuid {
        Uuid::from_u128(self.0.as_u128() >> 108)
    }

    /// The key of any text, so that support can also find a recipient that was refused.
    pub(crate) fn of_text(text: &str) -> Self {
        match Recipient::recognise(text) {
            Some(recipient) => recipient.key(),
            None => Self::of(&text.trim().to_lowercase()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_recipient_share_a_key() {
        for (one, other) in [
            ("Ana <ANA@Señal.mx>", "mailto:ana@xn--seal-hqa.mx"),
            ("ana@example.com", " \"ana@example.com\", "),
            ("+525500000101", "5215500000101"),
            ("+525500000101", "whatsapp:+52 1 55 0000 0101"),
            ("+525500000101", "0052 55 0000 0101"),
            ("+5491100000101", "541100000101"),
            ("+5511980000101", "551180000101"),
            ("+2290190000101", "22990000101"),
            ("+447700900123", "44 07700 900123"),
            ("ana@example.com", "\u{200b}Ana@example.com"),
        ] {
            assert_eq!(RecipientKey::of_text(one), RecipientKey::of_text(other), "{one} and {other}");
        }
    }

    #[test]
    fn different_people_do_not() {
        for (one, other) in [("a+1@example.com", "a@example.com"), ("+5511930000101", "+551130000101")] {
            assert_ne!(RecipientKey::of_text(one), RecipientKey::of_text(other), "{one} and {other}");
        }
    }
}
