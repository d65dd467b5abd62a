//! Whether each source with its own retention exists. A misspelt one would lose its messages at the usual time.

use super::{Check, Severity};
use crate::domain::ids::Source;
use crate::domain::rules::Rules;
use crate::store::keys::Key;

/// `keys` is `None` if they could not be read.
pub(super) fn examine(rules: &Rules, keys: Option<&[Key]>) -> Vec<Check> {
    let is_unknown = |source: &&Source| {
        let needs_a_key = !source.is_sql() && !["cli", "admin"].contains(&source.as_str());
        needs_a_key && keys.is_some_and(|keys| keys.iter().all(|key| key.name != **source))
    };
    let warn = |source| {
        let finding = format!("retention.sources names {source}, which is no key's name; check its spelling and case");
        Check::new(Severity::Warning, "settings", finding)
    };
    rules.retention.sources.keys().filter(is_unknown).map(warn).collect()
}
