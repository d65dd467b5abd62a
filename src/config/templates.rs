//! The `[templates]` table.

use std::path::PathBuf;

use serde::Deserialize;

use crate::domain::message::language::Language;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TemplateSettings {
    pub(crate) dir: PathBuf,
    pub(crate) default_language: Language,
}

impl Default for TemplateSettings {
    fn default() -> Self {
        Self { dir: "templates".into(), default_language: Language::english() }
    }
}
