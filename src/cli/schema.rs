//! `remito schema`.

use sea_orm::DbBackend;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::json;

use super::output::Output;
use crate::config::{Config, ConfigError};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the SQL that creates pending_notifications, without connecting to a database
    Pending {
        /// Whose SQL to write [default: that of database_url]
        #[arg(long)]
        dialect: Option<Dialect>,
    },
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Dialect {
    Sqlite,
    #[value(alias = "postgresql")]
    Postgres,
}

/// With a dialect given it needs no settings, so faulty ones do not stop it.
pub(super) fn run(command: Command, config: Result<Config, ConfigError>, output: Output) -> anyhow::Result<()> {
    let Command::Pending { dialect } = command;
    let dialect = match dialect {
        Some(given) => given,
        None if config?.settings.database_url.expose_secret().starts_with("sqlite:") => Dialect::Sqlite,
        None => Dialect::Postgres,
    };
    let sql = remito_migration::pending_notifications_ddl(match dialect {
        Dialect::Sqlite => DbBackend::Sqlite,
        Dialect::Postgres => DbBackend::Postgres,
    });
    output.show(&json!({"dialect": dialect, "sql": sql}), |_| &sql)
}
