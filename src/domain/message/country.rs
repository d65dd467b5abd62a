//! The country of a phone number, from libphonenumber's data.

use std::fmt;
use std::str::FromStr;

use phonenumber::metadata::DATABASE;

use super::recipient::Recipient;

/// A two-letter region code, such as `MX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Country([char; 2]);

impl Country {
    /// `None` for an email address, and for a number that belongs to no country. Where countries share
    /// a calling code and none has the number, it is the code's main country.
    pub(crate) fn of(recipient: &Recipient) -> Option<Self> {
        let Recipient::Phone(phone) = recipient else { return None };
        let with_code = |length: usize| DATABASE.region(&phone.as_str().get(1..=length)?.parse::<u16>().ok()?);
        let regions = (1..=3).find_map(with_code)?;
        let shared = (regions.len() > 1).then(|| phonenumber::parse(None, phone.as_str()).ok()?.country().id());
        shared.flatten().as_ref().map_or(*regions.first()?, AsRef::as_ref).parse().ok()
    }

    /// Whether any number belongs to it.
    pub(crate) fn exists(self) -> bool {
        DATABASE.by_id(&self.to_string()).is_some()
    }
}

impl FromStr for Country {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        match *text.trim().as_bytes() {
            [a, b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
                Ok(Self([a, b].map(|letter| letter.to_ascii_uppercase().into())))
            }
            _ => Err("expected a two-letter country code, such as MX"),
        }
    }
}

impl fmt::Display for Country {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0[0], self.0[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn countries_that_share_a_calling_code_are_told_apart() {
        for (recipient, expected) in [
            ("+525500000101", "MX"),
            ("+5215500000101", "MX"),
            ("+12025550143", "US"),
            ("+14165550143", "CA"),
            ("+18765550143", "JM"),
            ("+15005550006", "US"),
            ("+447400123456", "GB"),
            ("+77012345678", "KZ"),
            ("+80012345678", ""),
            ("+99912345678", ""),
            ("ana@example.mx", ""),
        ] {
            let country = Country::of(&Recipient::recognise(recipient).unwrap());
            assert_eq!(country.map(|country| country.to_string()).unwrap_or_default(), expected, "{recipient}");
        }
    }
}
