//! Settings, from TOML and `REMITO_` variables, and their checks.

mod checks;
mod encryption;
pub(crate) mod oidc;
mod routes;
mod rules;
mod secret_files;
mod settings;
mod smtp;
mod templates;
mod test_server;
#[cfg(test)]
mod tests;
mod tls;
mod values;
mod variables;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use config::{File, FileFormat, Value, ValueKind};
use serde::de::DeserializeOwned;

pub(crate) use self::secret_files::read_small_file;
pub(crate) use self::settings::{CallbackSettings, LogFormat, Settings, SharedProviderSettings};
pub(crate) use self::smtp::SmtpSettings;
pub(crate) use self::templates::TemplateSettings;
pub(crate) use self::tls::{ClientTls, TlsSettings};
pub(crate) use self::values::{HttpUrl, List, Schedule, TimeSpan};
use self::variables::Variables;
use crate::domain::ids::ProviderName;

const DEFAULT_FILE: &str = "remito.toml";

/// Remito's settings.
///
/// ```
/// let config = remito::Config::from_toml(r#"database_url = "sqlite://bookings.db""#)?;
/// # Ok::<(), remito::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Config {
    pub(crate) settings: Settings,
    pub(crate) providers: BTreeMap<ProviderName, ProviderConfig>,
    /// Whether `database_url` was given, and is not just its default.
    pub(crate) names_database: bool,
}

/// Shows nothing, since most of it is secret.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").finish_non_exhaustive()
    }
}

/// A setting that is unknown, malformed or at odds with another. Its text names the key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(crate) fn at(key: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self(format!("{key}: {problem}"))
    }
}

impl Config {
    /// Reads `file`, or else `remito.toml` if there is one, and then the `REMITO_` variables over it.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let path = file.unwrap_or(Path::new(DEFAULT_FILE));
        let toml = match std::fs::read_to_string(path) {
            Err(error) if file.is_none() && error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| ConfigError::at(path.display(), error))?,
        };
        Self::layered(&toml, &Variables::among(std::env::vars_os())?)
    }

    /// Reads TOML text alone, with no environment variables.
    pub fn from_toml(toml: &str) -> Result<Self, ConfigError> {
        Self::layered(toml, &Variables::default())
    }

    fn layered(toml: &str, variables: &Variables) -> Result<Self, ConfigError> {
        let file = File::from_str(toml, FileFormat::Toml);
        let layers = config::Config::builder().add_source(file).add_source(variables.source());
        Self::checked(layers.build().map_err(without_quoted_line)?.cache).map_err(|error| variables.blame(error))
    }

    fn checked(mut merged: Value) -> Result<Self, ConfigError> {
        secret_files::read_into(&mut merged)?;
        let names_database = matches!(&merged.kind, ValueKind::Table(keys) if keys.contains_key("database_url"));
        let settings: Settings = read("", merged)?;
        let mut providers = BTreeMap::new();
        for (name, keys) in &settings.providers {
            providers.insert(name.as_str().into(), ProviderConfig::read(name, keys.clone())?);
        }
        if providers.is_empty() {
            let keys = [("kind".to_owned(), Value::from("console"))].into_iter().collect();
            providers.insert("console".into(), ProviderConfig::read("console", keys)?);
        }
        let config = Self { settings, providers, names_database };
        config.check()?;
        Ok(config)
    }
}

/// A syntax error quotes the line at fault, which may hold a secret. Its number is enough.
fn without_quoted_line(error: config::ConfigError) -> ConfigError {
    let text = error.to_string();
    let unquoted = |line: &&str| !line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
    ConfigError(text.lines().filter(unquoted).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(": "))
}

fn read<T: DeserializeOwned>(within: &str, value: Value) -> Result<T, ConfigError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let key = format!("{within}.{}", error.path());
        let text = error.into_inner().to_string();
        // The key leads the message, so the library's own mention of it goes.
        let problem = text.split(" for key `").next().unwrap_or(&text);
        ConfigError::at(key.trim_matches('.'), problem)
    })
}

/// One `[providers.NAME]` table.
#[derive(Clone)]
pub(crate) struct ProviderConfig {
    pub(crate) name: ProviderName,
    pub(crate) shared: SharedProviderSettings,
    own: config::Map<String, Value>,
}

impl ProviderConfig {
    fn read(name: &str, mut own: config::Map<String, Value>) -> Result<Self, ConfigError> {
        let key = format!("providers.{name}");
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(ConfigError::at(key, "a name is part of a URL, so use letters, digits, _ and - only"));
        }
        let shared: config::Map<_, _> =
            SharedProviderSettings::NAMES.iter().filter_map(|name| own.remove_entry(*name)).collect();
        Ok(Self { name: name.into(), shared: read(&key, Value::from(shared))?, own })
    }

    /// The keys that belong to this kind of provider. `T` should deny unknown fields.
    pub(crate) fn own_settings<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        read(&format!("providers.{}", self.name), Value::from(self.own.clone()))
    }

    pub(crate) fn tls(&self) -> ClientTls {
        let SharedProviderSettings { ca_file, client_certificate_file, client_key_file, .. } = &self.shared;
        ClientTls::new(format!("providers.{}", self.name), [ca_file, client_certificate_file, client_key_file])
    }

    /// A fault in one of this provider's keys.
    pub(crate) fn fault(&self, key: &str, problem: impl fmt::Display) -> ConfigError {
        ConfigError::at(format_args!("providers.{}.{key}", self.name), problem)
    }
}
