//! `remito audit`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::LIMIT;
use super::file::is_named_as_json;
use super::output::{Output, or_dash, remark, remark_on_next_page, table_or};
use crate::domain::access::Caller;
use crate::domain::access::audit_chain::{ChainLink, Verification};
use crate::domain::ids::{AuditId, MessageId};
use crate::domain::time::{self, Timestamp};
use crate::service::Outbox;
use crate::service::audit::{Action, AuditEntry, AuditFilter};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List who did what, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Show at most this many
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(LIMIT))]
        limit: u16,
        /// Go on from where an earlier list stopped
        #[arg(long)]
        cursor: Option<AuditId>,
    },
    /// Write every entry as CSV, or with --json as JSON Lines
    Export {
        #[command(flatten)]
        filter: Filter,
        /// Write here [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check the chain of hashes, and fail if an entry was altered or removed
    Verify {
        /// A head from an earlier check or from the log, which the chain must still hold
        #[arg(long, value_name = "POSITION:HASH")]
        head: Option<ChainLink>,
    },
}

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Only those about this message
    #[arg(long, value_name = "ID")]
    message_id: Option<MessageId>,
    /// Only what this key or person did
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only this kind, such as content_read
    #[arg(long)]
    action: Option<Action>,
    /// Only those at this time or later; a day alone starts at midnight UTC
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    since: Option<Timestamp>,
    /// Only those before this time
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    until: Option<Timestamp>,
}

impl Filter {
    fn before(self, before: Option<AuditId>) -> AuditFilter {
        let Self { message_id: message, actor, action, since, until } = self;
        AuditFilter { message, actor, action, since, until, before }
    }
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    match command {
        Command::List { filter, limit, cursor } => {
            let page = outbox.audit_trail(caller, &filter.before(cursor), limit.into()).await?;
            let header = ["TIME", "ACTOR", "ACTION", "SUBJECT", "MESSAGE", "FROM"];
            output.show(&page, |page| table_or("No entries.", header, page.actions.iter().map(row)))?;
            remark_on_next_page(page.next_cursor);
            Ok(())
        }
        Command::Export { filter, output: None } => export(filter, outbox, output.json, io::stdout()).await,
        Command::Export { filter, output: Some(path) } => {
            let json = output.json || is_named_as_json(&path);
            let written = async { export(filter, outbox, json, File::create(&path)?).await };
            written.await.with_context(|| format!("cannot export to {}", path.display()))
        }
        Command::Verify { head } => {
            let check = outbox.verify_audit_trail(caller, head).await?;
            output.show(&check, describe)?;
            if check.expired > 0 && outbox.rules().audit_kept_for.is_none() {
                remark("warning: entries were removed by retention, but these settings have no retention.audit");
            }
            ensure!(check.faults.is_empty(), "the audit trail did not pass the check");
            Ok(())
        }
    }
}

fn row(entry: &AuditEntry) -> [String; 6] {
    let forwarded = entry.forwarded_for.as_ref().map(|address| format!("for {address}"));
    let from: Vec<_> = [&entry.via, &entry.address, &forwarded].into_iter().flatten().map(String::as_str).collect();
    let (subject, message) = (or_dash(entry.subject.as_ref()), or_dash(entry.message_id));
    [entry.at.to_string(), entry.actor.to_string(), entry.action.to_string(), subject, message, from.join(" ")]
}

fn describe(Verification { entries, expired, starts_at, head, faults, .. }: &Verification) -> String {
    let expired = (*expired > 0).then(|| format!("Removed by retention: the first {expired}"));
    let starts_at = starts_at.map(|at| format!("The first is of {at}"));
    let lines = [
        Some(format!("Entries checked: {entries}")),
        starts_at,
        expired,
        (head.position > 0).then(|| format!("Head: {head}")),
    ];
    let verdict = faults.is_empty().then(|| "None was altered or removed.".to_owned());
    let faults = faults.iter().map(|fault| format!("Fault: {fault}"));
    lines.into_iter().flatten().chain(verdict).chain(faults).collect::<Vec<_>>().join("\n")
}

async fn export(filter: Filter, outbox: &Outbox, json: bool, to: impl Write) -> anyhow::Result<()> {
    let mut export = outbox.export_audit_trail(&Caller::command_line(), filter.before(None)).await?;
    let mut to = BufWriter::new(to);
    if json {
        while let Some(entries) = export.next_page().await? {
            for entry in entries {
                writeln!(to, "{}", serde_json::to_value(entry)?)?;
            }
        }
    } else {
        while let Some(piece) = export.next_csv().await? {
            to.write_all(&piece)?;
        }
    }
    Ok(to.flush()?)
}
