//! Reading JSON from outside. As a tree, `[0,0,...]` takes 16 times its size and `[{"":0},...]`
//! 90 times, so values are counted before any tree is built.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::FieldError;
use crate::domain::text;

/// Names count too. The densest 16 KB of metadata has 8,192.
pub(crate) const MOST_VALUES: usize = 20_000;

/// serde_json reads an object that starts with this name as JSON inside a string. That would get
/// round the count, and a stored message that holds it could not be read back.
pub(crate) const RESERVED_NAME: &str = "$serde_json::private::RawValue";

/// Reads one JSON object, naming the field of any fault.
pub(crate) fn from_json<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, FieldError> {
    check_values(json)?;
    outline_from_json(json)
}

/// As [`from_json`], for a type that builds no tree however many values there are.
pub(crate) fn outline_from_json<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, FieldError> {
    // serde would take a list for the object's fields in order.
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(FieldError::new("body", "expected an object, not a list"));
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| FieldError::from_serde(&error))?;
    reader.end().map_err(|error| FieldError::new("body", error))?;
    Ok(value)
}

/// Refuses a document that is too large as a tree. Faults of syntax are left to its reader.
pub(crate) fn check_values(json: &[u8]) -> Result<(), FieldError> {
    if json.len() < 2 * MOST_VALUES {
        return Ok(());
    }
    let (mut reader, mut track) = (serde_json::Deserializer::from_slice(json), serde_path_to_error::Track::new());
    let mut left = MOST_VALUES;
    match ValueCounter(&mut left).deserialize(serde_path_to_error::Deserializer::new(&mut reader, &mut track)) {
        Err(error) if error.is_data() => {
            let field = match track.path().iter().next() {
                Some(serde_path_to_error::Segment::Map { key }) => text::tidy(key, 200),
                _ => "body".to_owned(),
            };
            Err(FieldError::new(field, format!("is too large: the limit is {MOST_VALUES} JSON values in all")))
        }
        _ => Ok(()),
    }
}

/// A quick estimate of the tree that [`from_json`] would build. Punctuation in text counts too.
pub(crate) fn rough_values(json: &[u8]) -> usize {
    json.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count().min(MOST_VALUES)
}

/// Visits every value and keeps none. It holds how many more are allowed.
struct ValueCounter<'a>(&'a mut usize);

impl<'de> DeserializeSeed<'de> for ValueCounter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        *self.0 = self.0.checked_sub(1).ok_or_else(|| D::Error::custom("too many values"))?;
        from.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($visit:ident($($scalar:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for ValueCounter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    pass_over!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        if text == RESERVED_NAME { Err(E::custom("values that cannot be counted")) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(ValueCounter(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while fields.next_key_seed(ValueCounter(self.0))?.is_some() {
            fields.next_value_seed(ValueCounter(self.0))?;
        }
        Ok(())
    }
}

/// The first `N` elements of a list, each left unparsed so that it can fail alone.
#[derive(Default)]
pub(crate) struct Leading<'a, const N: usize> {
    pub(crate) elements: Vec<&'a RawValue>,
    /// Whether the list goes on.
    pub(crate) more: bool,
}

impl<'de: 'a, 'a, const N: usize> Deserialize<'de> for Leading<'a, N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self::default())
    }
}

impl<'de: 'a, 'a, const N: usize> Visitor<'de> for Leading<'a, N> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while self.elements.len() < N {
            let Some(element) = items.next_element()? else { return Ok(self) };
            self.elements.push(element);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {
            self.more = true;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field_at_fault(document: &serde_json::Value) -> Option<String> {
        check_values(document.to_string().as_bytes()).err().map(|error| error.field().to_owned())
    }

    #[test]
    fn the_limit_is_exact_and_names_the_field_that_passed_it() {
        // The object, the name and the list are three values.
        assert_eq!(field_at_fault(&json!({"cc": vec![10; MOST_VALUES - 3]})), None);
        assert_eq!(field_at_fault(&json!({"cc": vec![10; MOST_VALUES - 2]})).as_deref(), Some("cc"));
        assert_eq!(field_at_fault(&json!(vec![10; MOST_VALUES])).as_deref(), Some("body"));
    }

    #[test]
    fn text_is_one_value_unless_it_would_be_parsed() {
        let list = json!(vec![0; 2 * MOST_VALUES]).to_string();
        assert_eq!(field_at_fault(&json!({"text": list})), None);
        assert_eq!(field_at_fault(&json!({"metadata": {"a": {RESERVED_NAME: list}}})).as_deref(), Some("metadata"));
    }

    #[test]
    fn a_long_list_is_cut_and_says_so() {
        for (list, kept, more) in [("[]", 0, false), ("[1,2]", 2, false), ("[1,2,3]", 2, true)] {
            let leading: Leading<'_, 2> = serde_json::from_str(list).unwrap();
            assert_eq!((leading.elements.len(), leading.more), (kept, more));
        }
    }
}
