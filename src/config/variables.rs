//! The `REMITO_` environment variables.

use std::collections::BTreeMap;
use std::ffi::OsString;

use config::Environment;

use super::ConfigError;

const PREFIX: &str = "REMITO_";

/// By name. An empty one counts as unset.
#[derive(Default)]
pub(super) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(super) fn among(environment: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self, ConfigError> {
        let mut ours = BTreeMap::new();
        for (name, value) in environment {
            let Some(name) = name.to_str().filter(|name| name.starts_with(PREFIX)) else { continue };
            let value = value.into_string().map_err(|_| ConfigError::at(name, "is not UTF-8 text"))?;
            if !value.is_empty() && !is_service_link(name, &value) {
                ours.insert(name.to_owned(), value);
            }
        }
        Ok(Self(ours))
    }

    pub(super) fn source(&self) -> Environment {
        let variables = self.0.clone().into_iter().collect();
        Environment::with_prefix("REMITO").prefix_separator("_").separator("__").source(Some(variables))
    }

    /// Names the variables that set the key at fault, which would be looked for in the file in vain.
    pub(super) fn blame(&self, ConfigError(fault): ConfigError) -> ConfigError {
        let key = fault.split([':', '[']).next().unwrap_or_default();
        let own = format!("{PREFIX}{}", key.to_uppercase().replace('.', "__"));
        let sets_it = |name: &&str| {
            name.strip_prefix(&own).is_some_and(|rest| matches!(rest, "" | "_FILE") || rest.starts_with("__"))
        };
        match self.0.keys().map(String::as_str).filter(sets_it).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => ConfigError(fault),
            names => ConfigError(format!("{fault} (set by {names})")),
        }
    }
}

/// Beside a Service named `remito`, Kubernetes gives every pod `REMITO_SERVICE_HOST`, `REMITO_PORT` and more.
fn is_service_link(name: &str, value: &str) -> bool {
    let by_name = ["_SERVICE_HOST", "_SERVICE_PORT", "_PORT_"].iter().any(|part| name.contains(part));
    !name.contains("__") && (by_name || name.ends_with("_PORT") && value.contains("://"))
}
