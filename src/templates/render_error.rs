//! Why a rendering failed, as a field of the submission. Support may read the field, so it never holds a value.

use std::error::Error as _;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::engine::{Engine, Part};
use super::filters::Unusable;
use crate::domain::message::submission::FieldError;
use crate::domain::text;

/// The engine's words, less its own name for the file.
pub(super) fn problem(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => text::tidy(detail, 300),
        (kind, Some(detail)) => format!("{kind}: {}", text::tidy(detail, 300)),
        (kind, None) => kind.to_string(),
    }
}

pub(super) fn explain(engine: &Engine, part: &Part, variables: &Value, error: &Error) -> FieldError {
    // Each block and include wraps the error in one of its own.
    let chain = || std::iter::successors(Some(error), |error| (*error).source()?.downcast_ref::<Error>());
    let (cause, placed) = (chain().last().unwrap_or(error), chain().filter(|it| it.line().is_some()).last());
    let key = placed.and_then(Error::name).unwrap_or(&part.key);
    let template = engine.environment(part.escaping).get_template(key).ok();
    let source = template.as_ref().map_or("", |template| template.source());
    let (line, span) = (placed.and_then(Error::line), placed.and_then(Error::range));
    let place = engine.origin(key).map_or_else(String::new, |origin| {
        format!(" ({}, line {})", origin.file, origin.line(source, line, span.as_ref().map(|span| span.start)))
    });
    let named = names_in_tag(source, span.map_or(0, |span| span.start));
    let fault = |path: Option<String>, problem: &str| {
        let field = path.map_or_else(String::new, |path| format!(".{}", text::tidy(&path, 150)));
        FieldError::new(format!("template.variables{field}"), format!("{problem}{place}"))
    };
    if let Some(Unusable { value, problem }) = cause.source().and_then(|source| source.downcast_ref()) {
        return fault(path_of(value, variables, &named), problem);
    }
    if cause.kind() == ErrorKind::OutOfFuel {
        return fault(None, "make the template take too much time or memory");
    }
    // Arithmetic fails on an undefined value without saying which.
    let not_given = || {
        let used = template.as_ref()?.undeclared_variables(false);
        let is_absent = |name: &str| used.contains(name) && variables.get_attr(name).is_ok_and(|it| it.is_undefined());
        named.iter().find(|name| is_absent(name)).map(ToString::to_string)
    };
    let said = problem(cause);
    match undefined_in(&said).or_else(|| said.contains("undefined").then(not_given).flatten()) {
        name @ Some(_) => fault(name, "is required by the template"),
        None => fault(None, &format!("cannot be rendered: {said}")),
    }
}

/// The expression in the engine's "`booking.court` is undefined".
fn undefined_in(said: &str) -> Option<String> {
    Some(said.split_once("` is undefined")?.0.rsplit_once('`')?.1.to_owned())
}

/// The words of the tag that holds this offset.
fn names_in_tag(source: &str, offset: usize) -> Vec<&str> {
    let (before, after) = source.split_at_checked(offset).unwrap_or_default();
    let tag = &source[before.rfind('{').unwrap_or(0)..before.len() + after.find('}').unwrap_or(after.len())];
    tag.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

/// Where a value is among the variables. Others may be equal to it, so those that the tag names come first.
fn path_of(wanted: &Value, variables: &Value, named: &[&str]) -> Option<String> {
    let under = |name: &str| Some(format!("{name}{}", path_within(wanted, &variables.get_attr(name).ok()?, named)?));
    named
        .iter()
        .find_map(|name| under(name))
        .or_else(|| variables.try_iter().ok()?.find_map(|key| under(key.as_str()?)))
}

/// A key that the tag does not spell is the application's data, so the path stops before it.
fn path_within(wanted: &Value, within: &Value, named: &[&str]) -> Option<String> {
    let mut items = match within.kind() {
        _ if within == wanted => return Some(String::new()),
        ValueKind::Seq | ValueKind::Map => within.try_iter().ok()?.enumerate(),
        _ => return None,
    };
    items.find_map(|(index, item)| match item.as_str().filter(|_| within.kind() == ValueKind::Map) {
        Some(key) => {
            let rest = path_within(wanted, &within.get_attr(key).ok()?, named)?;
            Some(if named.contains(&key) { format!(".{key}{rest}") } else { String::new() })
        }
        None => Some(format!("[{index}]{}", path_within(wanted, &item, named)?)),
    })
}
