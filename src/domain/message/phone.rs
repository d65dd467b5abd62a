//! Phone numbers, as people type and paste them. What is particular to a country comes from libphonenumber's data.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use phonenumber::metadata::{DATABASE, Metadata};
use regex::Regex;

use super::address::AddressError;
use crate::domain::text;

/// No number is this long, however it is spaced.
const LONGEST_TEXT: usize = 998;

/// A phone number in E.164: a plus sign and up to fifteen digits.
///
/// A number that the data does not know is still taken, since the data is always a little old.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Phone(String);

impl Phone {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it has the form of a whole number in its country.
    pub(crate) fn is_whole(&self) -> bool {
        has_known_form(&self.0[1..]) || has_known_form(&self.normalised()[1..])
    }

    /// One spelling for all those that reach the same phone.
    pub(super) fn normalised(&self) -> String {
        normalised_number(&self.0)
    }
}

/// Some countries added or dropped a mobile prefix, and providers report either form.
fn normalised_number(number: &str) -> String {
    let without = |start: usize, end: usize| format!("{}{}", &number[..start], &number[end..]);
    match number.as_bytes() {
        // Mexico's 1 and Argentina's 9, before ten digits.
        [b'+', b'5', b'2', b'1', rest @ ..] | [b'+', b'5', b'4', b'9', rest @ ..] if rest.len() == 10 => without(3, 4),
        // Brazil's ninth digit. Eight digits that start below 6 are a landline: someone else.
        [b'+', b'5', b'5', _, _, b'9', b'6'..=b'9', rest @ ..] if rest.len() == 7 => without(5, 6),
        // Benin's 01, before eight digits.
        [b'+', b'2', b'2', b'9', b'0', b'1', rest @ ..] if rest.len() == 8 => without(4, 6),
        _ => number.to_owned(),
    }
}

/// The digits of a number in E.164 that follow its country code.
pub(super) fn national_digits(number: &str) -> Option<&str> {
    Some(plan_of(number.strip_prefix('+')?)?.1)
}

/// What the countries that share a calling code have between them.
struct NumberingPlan {
    countries: Vec<&'static Metadata>,
    /// Matches a whole national number. It is compiled when it is first needed.
    form: OnceLock<Option<Regex>>,
}

static PLANS: LazyLock<BTreeMap<String, NumberingPlan>> = LazyLock::new(|| {
    let plan = |code: u16| {
        Some((code.to_string(), NumberingPlan { countries: DATABASE.by_code(&code)?, form: OnceLock::new() }))
    };
    (1..1000).filter_map(plan).collect()
});

/// The plan of the calling code at the start of `digits`, and the digits after it.
fn plan_of(digits: &str) -> Option<(&'static NumberingPlan, &str)> {
    (1..=3).find_map(|length| Some((PLANS.get(digits.get(..length)?)?, digits.get(length..)?)))
}

/// Whether the digits have the form of a whole number in their country, in use or not.
fn has_known_form(digits: &str) -> bool {
    let Some((plan, national)) = plan_of(digits) else { return false };
    let compile = || {
        let patterns = plan.countries.iter().map(|country| country.descriptors().general().national_number().as_str());
        Regex::new(&format!("(?x-u)^(?:{})$", patterns.collect::<Vec<_>>().join("|"))).ok()
    };
    plan.form.get_or_init(compile).as_ref().is_some_and(|form| form.is_match(national))
}

/// The number without the prefix that is dialled only from inside its country, if it has one.
fn without_trunk_prefix(digits: &str) -> Option<String> {
    let (plan, national) = plan_of(digits)?;
    if has_known_form(digits) {
        return None;
    }
    let mut prefixes = plan.countries.iter().filter_map(|country| country.national_prefix());
    let rest = prefixes.find_map(|prefix| national.strip_prefix(prefix));
    let plainly = rest.map(|rest| format!("{}{rest}", &digits[..digits.len() - national.len()]));
    // Argentina's 15 and Brazil's carrier codes take more than cutting.
    let by_its_rules = || {
        plan.countries.iter().find_map(|country| country.national_prefix_transform_rule())?;
        Some(phonenumber::parse(None, format!("+{digits}")).ok()?.to_string().split_off(1))
    };
    plainly.filter(|it| has_known_form(it)).or_else(|| by_its_rules().filter(|it| has_known_form(it)))
}

/// ASCII's, or one of the scripts in which numbers are commonly typed.
fn digit(c: char) -> Option<char> {
    let zeros = ['0', '\u{660}', '\u{6f0}', '\u{966}', '\u{9e6}'];
    zeros.into_iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(zero.into())?, 10))
}

fn is_punctuation(c: char) -> bool {
    c.is_whitespace() && !c.is_control()
        || matches!(c, '-' | '.' | '/' | '(' | ')' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

fn digits(written: &str) -> Option<String> {
    written.chars().filter(|c| !is_punctuation(*c)).map(digit).collect()
}

/// Whether a link that starts so holds a phone number.
pub(super) fn is_link_scheme(scheme: &str) -> bool {
    ["tel", "sms", "whatsapp"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
}

fn read(pasted: &str) -> Option<String> {
    let seen = text::as_seen(pasted);
    // A spreadsheet keeps the plus sign behind an apostrophe.
    let written = seen.trim_matches(|c: char| c.is_whitespace() || "'\"‘’“”,;".contains(c));
    let written =
        written.split_once(':').filter(|(scheme, _)| is_link_scheme(scheme)).map_or(written, |(_, rest)| rest);
    let written = written.trim_start_matches(is_punctuation);
    let after_plus = written.strip_prefix('+');
    let number = after_plus.or(written.strip_prefix("00"))?;
    let mut found = digits(number)?;
    // In "+44 (0)20 ...", the zero is dialled only from inside the country. In "+39 (0)6 ..." it is always dialled.
    if number.contains("(0)") && !has_known_form(&found) {
        found = digits(&number.replacen("(0)", "", 1))?;
    }
    let found = without_trunk_prefix(&found).unwrap_or(found);
    // In some countries 00 starts other things than a call abroad.
    (after_plus.is_some() || has_known_form(&found)).then_some(found)
}

impl FromStr for Phone {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let digits = Some(text).filter(|text| text.len() <= LONGEST_TEXT).and_then(read);
        let plausible = |digits: &String| (7..=15).contains(&digits.len()) && !digits.starts_with('0');
        digits.filter(plausible).map(|digits| Self(format!("+{digits}"))).ok_or(AddressError::Phone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_loses_its_punctuation_and_its_trunk_prefix() {
        for (typed, number) in [
            (" +52 (55) 0000-0101 ", "+525500000101"),
            ("\u{202a}+52 55 0000\u{2011}0101\u{202c}", "+525500000101"),
            ("'+52 55\u{200b}0000 0101", "+525500000101"),
            ("whatsapp:+52 1 55 0000 0101", "+5215500000101"),
            ("0052 55 0000 0101", "+525500000101"),
            ("＋８１ ０９０－１２３４－５６７８", "+819012345678"),
            ("+٢٠ ٠١٠٠١٢٣٤٥٦٧", "+201001234567"),
            ("+44 (0)20 7946 0000", "+442079460000"),
            ("(+44) 07700 900123", "+447700900123"),
            ("+49 030/123456", "+4930123456"),
            ("+36 06 20 123 4567", "+36201234567"),
            ("+7 8 912 345-67-89", "+79123456789"),
            ("+1 1 202 555 0143", "+12025550143"),
            ("+54 011 15-2345-6789", "+5491123456789"),
            ("+54 11 15 2345 6789", "+5491123456789"),
            ("+1 555 0143", "+15550143"),
            ("+39 (0)2 1234 5678", "+390212345678"),
        ] {
            assert_eq!(typed.parse::<Phone>().map(|phone| phone.0).as_deref(), Ok(number), "{typed}");
        }
        for typed in ["5500000101", "+0155000001", "+52", "+52550000010155000", "+52 55 CALL ME", "0011 44 7700 900123"]
        {
            assert_eq!(typed.parse::<Phone>(), Err(AddressError::Phone), "{typed:?}");
        }
    }

    #[test]
    fn no_real_number_is_changed_and_a_trunk_prefix_before_one_is_dropped() {
        let mut checked = 0;
        for country in DATABASE.iter() {
            let kinds = country.descriptors();
            let examples = [kinds.mobile(), kinds.fixed_line(), kinds.toll_free()];
            for example in examples.into_iter().filter_map(|kind| kind?.example()).filter(|it| it.len() >= 7) {
                let code = country.country_code();
                let real = Ok(Phone(format!("+{code}{example}")));
                assert_eq!(format!("+{code} {example}").parse(), real);
                if country.national_prefix() == Some("0") && !has_known_form(&format!("{code}0{example}")) {
                    assert_eq!(format!("+{code} 0{example}").parse(), real);
                }
                checked += 1;
            }
        }
        assert!(checked > 500, "{checked}");
    }
}
