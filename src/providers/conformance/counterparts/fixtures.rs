//! The samples under `fixtures/providers`.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// The message ID that the samples echo.
pub(crate) const OUR_ID: &str = "0194f6a2-7c3e-7b10-9a55-3d2e8f4c6b01";

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/providers").join(name)
}

pub(crate) fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub(crate) fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

/// The sorted names of a folder's files that start with any of `prefixes`.
pub(crate) fn names(folder: &str, prefixes: &[&str]) -> Vec<String> {
    let all = std::fs::read_dir(path(folder)).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = all.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))).collect();
    names.sort();
    names
}
