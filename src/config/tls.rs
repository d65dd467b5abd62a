//! The `[tls]` table, and the keys for TLS that every outgoing connection takes.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsSettings {
    pub(crate) certificate_file: PathBuf,
    pub(crate) key_file: PathBuf,
}

/// A private authority and our own certificate, as one table gives them.
#[derive(Clone)]
pub(crate) struct ClientTls {
    /// The table's key, such as `callbacks.shop`.
    pub(crate) table: String,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) certificate_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
}

impl ClientTls {
    /// The files are `ca_file`, `client_certificate_file` and `client_key_file`.
    pub(super) fn new(table: String, files: [&Option<PathBuf>; 3]) -> Self {
        let [ca_file, certificate_file, key_file] = files.map(Clone::clone);
        Self { table, ca_file, certificate_file, key_file }
    }

    pub(crate) fn names_a_file(&self) -> bool {
        self.ca_file.is_some() || self.certificate_file.is_some() || self.key_file.is_some()
    }
}
