//! The template files. A broken one stops the start, so it is reported with the settings.

use super::{Check, Severity};
use crate::config::Config;
use crate::templates::Catalog;

const SUBJECT: &str = "templates";

pub(super) fn examine(config: &Config, catalog: &Catalog) -> Vec<Check> {
    let read = match catalog.summaries().count() {
        0 => Check::new(Severity::Warning, SUBJECT, "templates.dir has none; each is a file NAME/LANGUAGE.toml"),
        files => Check::new(Severity::Ok, SUBJECT, format_args!("the files are in order ({files})")),
    };
    let warnings = catalog.warnings(config).into_iter().map(|warning| Check::new(Severity::Warning, SUBJECT, warning));
    std::iter::once(read).chain(warnings).collect()
}
