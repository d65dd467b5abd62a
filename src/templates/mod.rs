//! Template files: reading and checking them at the start, and rendering them at intake.
//!
//! Every file is read once, by [`Catalog::load`]. Rendering touches no disk.

mod compiler;
mod definition;
mod engine;
mod fault;
mod filters;
mod folder;
mod loading;
mod operands;
mod render_error;
mod rendering;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use self::definition::Definition;
use self::engine::Engine;
pub(crate) use self::fault::Fault;
use crate::config::{Config, ConfigError};
use crate::domain::message::language::Language;
use crate::domain::vocabulary::Channel;

/// Every template of one folder, compiled.
pub(crate) struct Catalog {
    /// By their names in lower case.
    templates: BTreeMap<String, Entry>,
    default_language: Language,
    engine: Engine,
    /// Files that look like templates, but are not where one is read.
    misplaced: Vec<String>,
}

struct Entry {
    /// As its folder spells it.
    name: String,
    languages: BTreeMap<Language, Definition>,
}

/// What one file offers.
#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    pub(crate) name: String,
    pub(crate) language: String,
    pub(crate) channels: Vec<Channel>,
    /// The WhatsApp providers that have a template of their own.
    pub(crate) providers: Vec<String>,
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.templates.keys()).finish()
    }
}

impl Catalog {
    /// `None` without a `[templates]` table.
    pub(crate) fn of(config: &Config) -> Result<Option<Self>, ConfigError> {
        let listed = |faults: Vec<Fault>| faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; ");
        let loaded = config.settings.templates.as_ref().map(Self::load).transpose();
        loaded.map_err(|faults| ConfigError::at("templates", listed(faults)))
    }

    pub(crate) fn summaries(&self) -> impl Iterator<Item = Summary> {
        self.templates.values().flat_map(|entry| {
            entry.languages.iter().map(|(language, definition)| Summary {
                name: entry.name.clone(),
                language: language.to_string(),
                channels: definition.keys().copied().collect(),
                providers: definition.values().flat_map(|it| it.providers.keys()).map(ToString::to_string).collect(),
            })
        })
    }

    /// What is allowed, but is likely a mistake. One folder may serve settings with different providers.
    pub(crate) fn warnings(&self, config: &Config) -> Vec<String> {
        let default = &self.default_language;
        let misplaced =
            self.misplaced.iter().map(|file| format!("{file} is not read; a template is NAME/LANGUAGE.toml"));
        let lacking =
            self.templates.values().filter(|it| default.with_broader().all(|tag| !it.languages.contains_key(&tag)));
        let lacking = lacking.map(|Entry { name, .. }| {
            format!("{name} has no {default}.toml, so a message that asks for none of its languages is refused")
        });
        let named: BTreeSet<_> = self.summaries().flat_map(|summary| summary.providers).collect();
        let unknown = named.into_iter().filter(|name| !config.providers.contains_key(&name.as_str().into()));
        let unknown = unknown.map(|name| format!("[whatsapp.providers.{name}] is not used: no provider has that name"));
        misplaced.chain(lacking).chain(unknown).collect()
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.templates.get(&name.trim().to_lowercase())
    }
}
