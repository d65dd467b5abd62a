//! Where a value is in a gateway's JSON.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::providers::{json, options};

/// Names with dots between them, such as `data.items.0.id`, where a number is a place in a list.
/// An empty path says that the gateway has no such field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub(super) struct FieldPath(Vec<String>);

impl<T: AsRef<str>> From<T> for FieldPath {
    fn from(text: T) -> Self {
        Self(text.as_ref().trim().split('.').filter(|step| !step.is_empty()).map(str::to_owned).collect())
    }
}

impl FieldPath {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether writing at one of the two would destroy what is at the other.
    pub(super) fn collides_with(&self, other: &Self) -> bool {
        match self.0.iter().zip(&other.0).find(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) => place(ours).is_some() != place(theirs).is_some(),
            None => !self.is_empty() && !other.is_empty(),
        }
    }

    /// The names up to the first list, which an option could only replace as a whole.
    pub(super) fn names(&self) -> Vec<&str> {
        self.steps().take_while(|step| place(step).is_none()).collect()
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The string, number or boolean here.
    pub(super) fn word_in(&self, document: &Value) -> Option<String> {
        let found = self.0.iter().try_fold(document, |within, step| match within {
            Value::Array(list) => list.get(place(step)?),
            _ => within.get(step),
        });
        found
            .filter(|_| !self.is_empty())
            .and_then(|value| json::word(value).or(value.as_bool().map(|is| is.to_string())))
    }

    /// The JSON here, by names alone. For the empty path it is the whole document.
    pub(super) fn unparsed_in<'a>(&self, document: &'a str) -> Option<&'a str> {
        self.0.iter().try_fold(document, |within, step| json::unparsed_field(within, step))
    }

    /// Puts a value here, and makes the objects and lists on the way. The empty path takes nothing.
    pub(super) fn write(&self, document: &mut Value, value: Value) {
        if !self.is_empty() && !value.is_null() {
            *self.0.iter().fold(document, |within, step| make_room(within, step)) = value;
        }
    }

    /// Merges fields into the object here. For the empty path that is the whole document.
    pub(super) fn merge(&self, document: &mut Value, fields: &Map<String, Value>) {
        if !fields.is_empty() {
            let here = self.0.iter().fold(document, |within, step| make_room(within, step));
            *here = options::merged(if here.is_object() { here.take() } else { Map::new().into() }, fields);
        }
    }
}

fn place(step: &str) -> Option<usize> {
    step.parse::<u8>().ok().map(usize::from)
}

fn make_room<'a>(within: &'a mut Value, step: &str) -> &'a mut Value {
    let Some(place) = place(step) else {
        if !within.is_object() {
            *within = Map::new().into();
        }
        return &mut within[step];
    };
    let mut list = within.as_array_mut().map(std::mem::take).unwrap_or_default();
    list.resize(list.len().max(place + 1), Value::Null);
    *within = list.into();
    &mut within[place]
}
