//! `remito encrypt`.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;

use super::database::{self, Creation};
use super::erase::LOG_NOT_EMPTIED;
use super::output::{Output, counted, remark};
use crate::clock::Clock;
use crate::config::Config;
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::encryption::Encrypted;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Encrypt nothing, and let Remito start without this key, which is lost for good. What it encrypted cannot be
    /// read, and waiting messages among that become dead letters
    #[arg(long, value_name = "ID")]
    forget_key: Option<String>,
}

pub(super) async fn run(Arguments { forget_key }: Arguments, config: Config, output: Output) -> anyhow::Result<()> {
    // Opening it would ask for the key that is lost.
    let outbox = match forget_key {
        Some(_) => Outbox::connect(config, Clock::system()).await?,
        None => database::open(config, Creation::Refused).await?,
    };
    let done = match forget_key {
        Some(id) => forget(id.trim(), &outbox, output).await,
        None => encrypt(&outbox, output).await,
    };
    // If this fails, a running service or the next command does it.
    let _ = outbox.chain_audit_trail().await;
    outbox.close().await;
    done
}

async fn forget(id: &str, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    outbox.migrate(|_, _| ()).await?;
    outbox.forget_encryption_key(&Caller::command_line(), id).await?;
    output.show(&json!({"forgotten": id}), |_| {
        format!("Remito now starts without the key {id}. Nothing was deleted, but what it encrypted cannot be read.")
    })
}

async fn encrypt(outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    // A line now and then, since it is often run by a script that keeps a log.
    let mut told_at = Instant::now();
    let progress = |table: &str, changed| {
        if told_at.elapsed() > Duration::from_secs(5) {
            remark(format_args!("Encrypting {table}; {} so far", counted(changed, "value")));
            told_at = Instant::now();
        }
    };
    let done = outbox.encrypt(&Caller::command_line(), progress).await?;
    output.show(&done, describe)?;
    ensure!(done.in_use.is_empty(), "an old key is still in use");
    ensure!(!done.log_not_emptied, LOG_NOT_EMPTIED);
    Ok(())
}

fn describe(Encrypted { key, changed, removable, in_use, unreadable, .. }: &Encrypted) -> String {
    let mut lines = vec![format!("Encrypted {} with the key {key}.", counted(*changed, "value"))];
    lines.extend(unreadable.iter().map(|(id, count)| {
        format!(
            "Left as they were, since they are damaged or their key is lost: {} under the key {id}.",
            counted(*count, "value")
        )
    }));
    lines.extend(in_use.iter().map(|id| {
        format!("Keep the key {id}: another process still encrypts with it. Restart that with {key} first, and run this again.")
    }));
    lines.extend(
        removable.iter().map(|id| {
            format!("The key {id} may be removed from encryption.keys. Backups from before now still need it.")
        }),
    );
    if *changed > 0 {
        lines.push("The database's files may hold the old values until it is vacuumed: see docs/encryption.md.".into());
    }
    lines.join("\n")
}
