//! Whether the settings have the keys that the database needs.

use super::{Check, Severity};
use crate::service::error::lacks_key;
use crate::store::StoreError;
use crate::store::diagnosis::Found;

/// `keys` are the IDs of those in the settings. Without encryption there is nothing to say.
pub(super) fn examine(keys: &[String], found: &Result<Found, StoreError>) -> Vec<Check> {
    let (listed, lacking) = match found {
        Ok(Found::Database(database)) => (&database.encryption_keys[..], &database.lacking[..]),
        _ => (&[][..], &[][..]),
    };
    let finding = |verdict, detail: String| Check::new(verdict, "encryption", detail);
    let mut findings: Vec<_> = lacking.iter().map(|id| finding(Severity::Broken, lacks_key(id))).collect();
    let Some((first, others)) = keys.split_first() else { return findings };
    if !lacking.is_empty() {
        findings.push(finding(Severity::Warning, format!("the keys in the settings are {}", keys.join(", "))));
        return findings;
    }
    findings.push(finding(Severity::Ok, format!("new content is encrypted with the key {first}")));
    findings.extend(others.iter().filter(|id| listed.contains(id)).map(|id| {
        finding(
            Severity::Warning,
            format!("content may still need the key {id}; `remito encrypt` moves it to the first"),
        )
    }));
    findings
}
