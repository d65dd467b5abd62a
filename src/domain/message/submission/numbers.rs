//! Numbers in `variables` and `metadata` that are too long for a [`Value`].
//!
//! serde_json rounds them, and its `arbitrary_precision` feature would change the JSON of every
//! application that embeds Remito. So in a tree such a number is an object that holds its digits,
//! and in text it is the number again. Such a tree is read with [`parse`] and written with [`Exact`].

use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

use super::json::RESERVED_NAME;

/// The one name in an object that stands for a number.
const DIGITS: &str = "$remito::number";
/// serde_json's own limit, less the levels of a message around its `variables`.
const DEEPEST: usize = 125;

/// Whether a [`Value`] would write this number with other digits. Up to 15 keep their value.
fn is_long(number: &str) -> bool {
    number.bytes().filter(u8::is_ascii_digit).count() > 15
        && number.parse::<Number>().is_ok_and(|held| held.to_string() != number)
}

pub(crate) fn long_number(fields: &Map<String, Value>) -> Option<&str> {
    fields.get(DIGITS)?.as_str().filter(|number| fields.len() == 1 && is_long(number))
}

/// Reads JSON, and loses no digit.
pub(crate) fn parse(json: &str) -> serde_json::Result<Value> {
    let (mut marked, mut copied) = (String::new(), 0);
    let (mut bytes, mut depth) = (json.bytes().enumerate().peekable(), 0_usize);
    while let Some((start, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while let Some((_, inner)) = bytes.next().filter(|(_, inner)| *inner != b'"') {
                    bytes.next_if(|_| inner == b'\\');
                }
            }
            b'[' | b'{' if depth == DEEPEST => return Err(Error::custom("is nested too deeply")),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'-' | b'0'..=b'9' => {
                let rest = std::iter::from_fn(|| bytes.next_if(|(_, next)| b"0123456789.eE+-".contains(next)));
                let end = start + 1 + rest.count();
                if is_long(&json[start..end]) {
                    marked.extend([&json[copied..start], "{\"", DIGITS, "\":\"", &json[start..end], "\"}"]);
                    copied = end;
                }
            }
            _ => {}
        }
    }
    if marked.is_empty() { serde_json::from_str(json) } else { serde_json::from_str(&(marked + &json[copied..])) }
}

/// Writes a tree with its long numbers as numbers. `serde_json::to_value` rounds them again.
pub(crate) struct Exact<'a, T = Value>(pub(crate) &'a T);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => to.collect_seq(items.iter().map(Exact)),
            Value::Object(fields) => Exact(fields).serialize(to),
            scalar => scalar.serialize(to),
        }
    }
}

impl Serialize for Exact<'_, Map<String, Value>> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match long_number(self.0).and_then(|number| serde_json::from_str::<&RawValue>(number).ok()) {
            Some(number) => number.serialize(to),
            None => to.collect_map(self.0.iter().map(|(name, value)| (name, Exact(value)))),
        }
    }
}

/// A tree as JSON text.
pub(crate) fn to_json(value: &Value) -> String {
    serde_json::to_string(&Exact(value)).unwrap_or_default()
}

/// The numbers in a tree that have more digits than any 64-bit float is written with.
pub(super) fn beyond_floats(value: &Value) -> Vec<&str> {
    let significant = |number: &&str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() > 17
    };
    match value {
        Value::Array(items) => items.iter().flat_map(beyond_floats).collect(),
        Value::Object(fields) => match long_number(fields) {
            Some(number) => Some(number).into_iter().filter(significant).collect(),
            None => fields.values().flat_map(beyond_floats).collect(),
        },
        _ => Vec::new(),
    }
}

/// With [`deserialize`], for `#[serde(with = "numbers")]`.
pub(crate) fn serialize<T, S: Serializer>(tree: &T, to: S) -> Result<S::Ok, S::Error>
where
    for<'a> Exact<'a, T>: Serialize,
{
    Exact(tree).serialize(to)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
    let tree = from.deserialize_newtype_struct(RESERVED_NAME, TextOrTree)?;
    // A number alone must not pass for an object.
    match tree.as_object().and_then(long_number) {
        Some(number) => number.parse().map(Value::Number).map_err(Error::custom),
        None => Ok(tree),
    }
}

/// serde_json gives a value's text when it is asked as [`RawValue`] asks. Unlike that type, this also
/// reads other formats, and inside an application's flattened or untagged types.
struct TextOrTree;

impl<'de> Visitor<'de> for TextOrTree {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut text: A) -> Result<Value, A::Error> {
        let (_, json) = text.next_entry::<String, String>()?.unwrap_or_default();
        parse(&json).map_err(Error::custom)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, tree: D) -> Result<Value, D::Error> {
        Value::deserialize(tree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::message::submission::{NewMessage, from_json};

    const LONG: &str = "123456789012345678901234567890";

    fn with_metadata(json: &str) -> String {
        format!(r#"{{"channel":"sms","to":"+525500000101","priority":"normal","metadata":{json}}}"#)
    }

    fn read(metadata: &str) -> NewMessage {
        from_json(with_metadata(metadata).as_bytes()).unwrap()
    }

    #[test]
    fn a_long_number_comes_back_as_it_was_written() {
        for value in [
            LONG,
            "-0.1234567890123456789012345678",
            "1000000000000000000000000000000",
            "[18446744073709551615,18446744073709551616,{\"a\":1.00000000000000000001E+5}]",
            &format!(r#"["\\",{LONG},"\"{LONG}"]"#),
            r#"{"$remito::number":"1234567890123456789012, \"b\": 2"}"#,
        ] {
            let metadata = format!(r#"{{"n":{value}}}"#);
            assert_eq!(serde_json::to_string(&read(&metadata)).unwrap(), with_metadata(&metadata));
        }
    }

    #[test]
    fn only_digits_that_no_float_has_change_the_canonical_text() {
        let ordinary = r#"{"a":[7,19.90,1e3,0.30000000000000004,0.10000000000000001,123456.78901234567]}"#;
        let rounded: Value = serde_json::from_str(&with_metadata(ordinary)).unwrap();
        assert_eq!(read(ordinary).canonical(), rounded.to_string());
        let canonical = |last: u8| read(&format!(r#"{{"n":[{LONG}{last}]}}"#)).canonical();
        assert_ne!(canonical(1), canonical(2));
    }

    #[test]
    fn what_is_no_object_or_too_deep_is_still_refused() {
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(126), "]".repeat(126));
        for metadata in [LONG, "[1]", "\"\"", r#"{"a":1e999}"#, &deep] {
            let refusal = from_json::<NewMessage>(with_metadata(metadata).as_bytes()).unwrap_err();
            assert_eq!(refusal.field(), "metadata", "{metadata}");
        }
    }

    #[test]
    fn an_application_can_still_flatten_a_message() {
        #[derive(Deserialize)]
        struct Job {
            #[serde(flatten)]
            message: NewMessage,
        }
        let job: Job = serde_json::from_str(&with_metadata(r#"{"a":[1.5]}"#)).unwrap();
        assert_eq!(job.message, read(r#"{"a":[1.5]}"#));
    }
}
