//! `amount`. It works on decimal digits, so that no cent is lost to binary fractions.

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Error, State, Value};

use super::{arguments, language, require, unusable};
use crate::domain::message::language::Language;

const NOT_A_NUMBER: &str = "must be a number such as 1234.5, with a point and no other separator";
const MOST_DECIMALS: usize = 8;

/// From ISO 4217.
const NO_DECIMALS: &str = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF";
const THREE_DECIMALS: &str = "BHD IQD JOD KWD LYD OMR TND";
/// Where Spanish is written with a decimal point.
const POINT_REGIONS: &str = "419 CU DO GT HN MX NI PA PE PR SV US";

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn amount(state: &mut State, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<String, Error> {
    require(state, value)?;
    let [currency, decimals] = arguments(state, rest, ["currency", "decimals"])?;
    let currency = currency.as_ref().map(currency_code).transpose()?;
    let decimals = match (decimals, currency.as_deref()) {
        (Some(given), _) => {
            let count = given.as_usize().filter(|count| *count <= MOST_DECIMALS);
            count.ok_or_else(|| unusable(&given, "expected from 0 to 8 decimals"))?
        }
        (None, Some(code)) if is_listed(NO_DECIMALS, code) => 0,
        (None, Some(code)) if is_listed(THREE_DECIMALS, code) => 3,
        (None, _) => 2,
    };
    let text = (value.is_number() || value.as_str().is_some()).then(|| value.to_string());
    let units =
        text.and_then(|text| smallest_units(text.trim(), decimals)).ok_or_else(|| unusable(value, NOT_A_NUMBER))?;
    let number = written(units, decimals, &language(state));
    Ok(match currency {
        Some(code) => format!("{number} {code}"),
        None => number,
    })
}

fn currency_code(given: &Value) -> Result<String, Error> {
    let code = given.as_str().filter(|code| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic()));
    code.map(str::to_ascii_uppercase).ok_or_else(|| unusable(given, "expected a currency's code, such as MXN"))
}

/// 12.345 with two decimals is 1235: a half rounds away from zero.
fn smallest_units(text: &str, decimals: usize) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut kept = whole.bytes().chain(fraction.bytes().chain(std::iter::repeat(b'0')).take(decimals));
    let units = kept.try_fold(0_i128, |units, digit| units.checked_mul(10)?.checked_add(i128::from(digit - b'0')))?;
    let rounds_up = fraction.as_bytes().get(decimals).is_some_and(|digit| *digit >= b'5');
    Some(sign * units.checked_add(i128::from(rounds_up))?)
}

/// The separators are ASCII, so that they do not make an SMS longer.
fn written(units: i128, decimals: usize, language: &Language) -> String {
    let (between_groups, point) = match (language.primary(), language.region()) {
        ("en", _) => (',', '.'),
        ("es", Some(region)) if is_listed(POINT_REGIONS, region) => (',', '.'),
        ("es", _) => ('.', ','),
        _ => (' ', '.'),
    };
    let digits = format!("{:0width$}", units.unsigned_abs(), width = decimals + 1);
    let whole = digits.len() - decimals;
    let mut text = String::from(if units < 0 { "-" } else { "" });
    for (place, digit) in digits.chars().enumerate() {
        match whole.checked_sub(place) {
            Some(0) => text.push(point),
            Some(left) if place > 0 && left.is_multiple_of(3) => text.push(between_groups),
            _ => {}
        }
        text.push(digit);
    }
    text
}
