//! The filters that Remito adds to Jinja's own.

mod amounts;
mod dates;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use crate::domain::message::language::Language;

/// The variable that holds the language in which dates and amounts are written.
pub(super) const LANGUAGE: &str = "template_language";

pub(super) fn add_to(environment: &mut Environment<'_>) {
    environment.add_filter("date", dates::date);
    environment.add_filter("time", dates::time);
    environment.add_filter("datetime", dates::datetime);
    environment.add_filter("amount", amounts::amount);
    // As the library has them, these take a missing variable for an empty one, or do not name it.
    for (name, filter) in [
        ("abs", Value::from_function(filters::abs)),
        ("chain", Value::from_function(filters::chain)),
        ("e", Value::from_function(filters::escape)),
        ("escape", Value::from_function(filters::escape)),
        ("format", Value::from_function(filters::format)),
        ("lines", Value::from_function(filters::lines)),
        ("split", Value::from_function(filters::split)),
        ("urlencode", Value::from_function(filters::urlencode)),
        ("zip", Value::from_function(filters::zip)),
    ] {
        environment.add_filter(name, move |state: &mut State, given: Rest<ValueOrKwargs>| {
            let given = given.into_values();
            given.iter().try_for_each(|value| require(state, value))?;
            filter.call(state, &given)
        });
    }
    // And these write a list or an object out in brackets.
    for (name, filter) in [
        ("capitalize", Value::from_function(filters::capitalize)),
        ("lower", Value::from_function(filters::lower)),
        ("replace", Value::from_function(filters::replace)),
        ("title", Value::from_function(filters::title)),
        ("trim", Value::from_function(filters::trim)),
        ("upper", Value::from_function(filters::upper)),
    ] {
        environment.add_filter(name, move |state: &mut State, given: Rest<ValueOrKwargs>| {
            let given = given.into_values();
            match given.first().filter(|value| value.as_object().is_some()) {
                Some(value) => Err(unusable(value, "must be text or a number")),
                None => filter.call(state, &given),
            }
        });
    }
}

/// Checks the arguments that a file gives to one of these filters. Any other filter passes.
pub(super) fn try_out(environment: &Environment<'_>, filter: &str, mut arguments: Vec<Value>) -> Result<(), Error> {
    let sample = match filter {
        "date" | "time" | "datetime" => Value::from("2030-01-31T18:00:00Z"),
        "amount" => Value::from(1),
        _ => return Ok(()),
    };
    arguments.insert(0, sample);
    environment.empty_state().apply_filter(filter, &arguments).map(drop)
}

/// A value that is of the wrong kind. It is kept so that its variable can be named.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Unusable {
    pub(super) value: Value,
    pub(super) problem: &'static str,
}

pub(super) fn unusable(value: &Value, problem: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem).with_source(Unusable { value: value.clone(), problem })
}

/// Fails for an undefined value as printing it would, which names it.
fn require(state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { state.format(value.clone()).map(drop) } else { Ok(()) }
}

fn language(state: &State) -> Language {
    state.lookup(LANGUAGE).and_then(|tag| tag.as_str()?.parse().ok()).unwrap_or_else(Language::english)
}

/// A filter's optional arguments, each given in its place or by name. An undefined one is an error: the library would
/// take it as left out, and a missing time zone would then show the wrong hour.
fn arguments<const N: usize>(
    state: &mut State,
    rest: Rest<ValueOrKwargs>,
    names: [&str; N],
) -> Result<[Option<Value>; N], Error> {
    let unexpected = || Error::new(ErrorKind::InvalidOperation, format!("its arguments are {}", names.join(" and ")));
    let mut found = [const { None }; N];
    for (place, given) in rest.into_values().into_iter().enumerate() {
        if !given.is_kwargs() {
            *found.get_mut(place).ok_or_else(unexpected)? = Some(given);
            continue;
        }
        for key in given.try_iter()? {
            let place = names.iter().position(|name| key.as_str() == Some(name)).ok_or_else(unexpected)?;
            found[place] = Some(given.get_item(&key)?);
        }
    }
    found.iter().flatten().try_for_each(|value| require(state, value))?;
    Ok(found)
}
