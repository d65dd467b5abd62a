//! The Jinja engine, with its limits.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};

use super::fault::Origin;
use super::filters::{self, unusable};
use super::operands::Operands;

/// For one part. A unit is one instruction or 64 bytes, so this bounds memory as well as time.
const FUEL: u64 = 200_000;
/// An include or a block counts as about ten, and a macro as about five. The default could overflow a thread's stack.
const DEEPEST: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Escaping {
    None,
    Html,
}

/// Some compiled Jinja text.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) key: String,
    pub(super) escaping: Escaping,
}

/// For each part's key, the key of each file that it names.
pub(super) type Links = BTreeMap<String, BTreeMap<String, String>>;

/// The part that is rendered decides the escaping, so a file is escaped in HTML whatever it is called.
pub(super) struct Engine {
    text: Environment<'static>,
    html: Environment<'static>,
    origins: BTreeMap<String, Origin>,
    /// Of each part, with the files that it names.
    pub(super) operands: BTreeMap<String, Operands>,
    /// Likewise, the names that it reads and does not set.
    pub(super) variables: BTreeMap<String, BTreeSet<String>>,
}

impl Engine {
    pub(super) fn new() -> Self {
        Self {
            text: environment(AutoEscape::None),
            html: environment(AutoEscape::Html),
            origins: BTreeMap::new(),
            operands: BTreeMap::new(),
            variables: BTreeMap::new(),
        }
    }

    pub(super) fn environment(&self, escaping: Escaping) -> &Environment<'static> {
        match escaping {
            Escaping::None => &self.text,
            Escaping::Html => &self.html,
        }
    }

    pub(super) fn add(&mut self, part: &Part, source: &str, origin: Origin) -> Result<(), Error> {
        self.origins.insert(part.key.clone(), origin);
        let environment = if part.escaping == Escaping::Html { &mut self.html } else { &mut self.text };
        environment.add_template_owned(part.key.clone(), source.to_owned())
    }

    /// There is no loader, so a name reaches only what was added.
    pub(super) fn link(&mut self, links: Links) {
        let links = Arc::new(links);
        for environment in [&mut self.text, &mut self.html] {
            let links = links.clone();
            environment.set_path_join_callback(move |name, from| {
                Cow::Owned(links.get(from).and_then(|named| named.get(name)).cloned().unwrap_or_default())
            });
        }
    }

    pub(super) fn origin(&self, key: &str) -> Option<&Origin> {
        self.origins.get(key)
    }

    pub(super) fn render(&self, part: &Part, variables: &Value) -> Result<String, Error> {
        let template = self.environment(part.escaping).get_template(&part.key)?;
        let variables = self.operands.get(&part.key).map_or_else(|| Ok(variables.clone()), |it| it.read(variables))?;
        // A fault of the library's must cost one message, and not the task that takes in all the others.
        catch_unwind(AssertUnwindSafe(|| template.render(variables)))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::InvalidOperation, "the template engine failed")))
    }
}

fn environment(escape: AutoEscape) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(move |_| escape.clone());
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // Only then does an error say which value was undefined.
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(DEEPEST);
    environment.set_formatter(print);
    // The first turns escaping off. The others take a missing variable for an empty one.
    for filter in ["safe", "indent", "pprint"] {
        environment.remove_filter(filter);
    }
    // A namespace can be made to hold itself, and printing it then overflows the stack.
    for function in ["namespace", "debug"] {
        environment.remove_global(function);
    }
    filters::add_to(&mut environment);
    environment
}

/// Nobody should be sent `None`, or a list in brackets.
fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    match value.kind() {
        ValueKind::String | ValueKind::Number | ValueKind::Bool | ValueKind::Undefined => {
            minijinja::escape_formatter(out, state, value)
        }
        _ => Err(unusable(value, "must be text or a number")),
    }
}
