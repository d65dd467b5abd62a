//! Opening the database for a command. The operator is told if that made or upgraded one.

use anyhow::bail;

use super::migrate;
use super::output::remark;
use crate::clock::Clock;
use crate::config::Config;
use crate::service::Outbox;

/// Whether a command may make a database when no setting names one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Creation {
    Allowed,
    /// Its success on an empty one would pass for work done.
    Refused,
}

pub(super) async fn open(config: Config, creation: Creation) -> anyhow::Result<Outbox> {
    let new_file = Outbox::file_to_create(&config);
    if let Some(file) = new_file.as_ref().filter(|_| creation == Creation::Refused && !config.names_database) {
        bail!("there is no database at {}; name the service's settings with --config", file.display());
    }
    let outbox = Outbox::connect(config, Clock::system()).await?;
    let applied = outbox.migrate(migrate::show_progress()).await?;
    match new_file {
        Some(file) => remark(format_args!("Created the database {}.", file.display())),
        None if !applied.is_empty() => remark(format_args!("Applied {} to the database.", applied.join(", "))),
        None => {}
    }
    outbox.load_encryption_keys().await?;
    Ok(outbox)
}
