//! `remito dead-letters`: listing and exporting them. Replaying is in `replays`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::output::{Output, or_dash, remark_on_next_page, table_or};
use super::{LIMIT, replays};
use crate::domain::access::Caller;
use crate::domain::cause::Cause;
use crate::domain::ids::{BatchLabel, MessageId, ReplayId};
use crate::domain::message::checks::batch_label;
use crate::domain::time::{self, Timestamp};
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Channel, Reason, State};
use crate::service::Outbox;
use crate::service::export::Export;
use crate::service::messages::MessageFilter;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List dead letters, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Show at most this many
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(LIMIT))]
        limit: u16,
        /// Go on from where an earlier list stopped
        #[arg(long)]
        cursor: Option<MessageId>,
    },
    /// Write every dead letter as CSV, without subjects or bodies
    Export {
        #[command(flatten)]
        filter: Filter,
        /// Write here [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Put dead letters back in the queue, in staggered batches, for a running `remito serve` to send
    Replay(replays::Arguments),
    /// List the latest replays
    Replays {
        /// Show at most this many
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(LIMIT))]
        limit: u16,
    },
    /// Follow a replay until it ends; Ctrl-C leaves it running
    Watch {
        /// The replay's ID
        replay: ReplayId,
    },
    /// End a replay, and return what has not left to the dead letters, where no automatic replay takes it
    Stop {
        /// The replay's ID
        replay: ReplayId,
    },
}

#[derive(clap::Args)]
pub(super) struct Filter {
    /// invalid, rejected, exhausted, expired, unconfirmed or unreadable
    #[arg(long, value_parser = dead_letter_reason)]
    reason: Option<Reason>,
    /// Only those with this in the CAUSE column
    #[arg(long)]
    cause: Option<Cause>,
    /// email, whatsapp or sms
    #[arg(long)]
    channel: Option<Channel>,
    /// Only those last tried on this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only those that were never tried on a provider
    #[arg(long, conflicts_with = "provider")]
    no_provider: bool,
    /// Only those with exactly this in the ERROR column
    #[arg(long)]
    error: Option<String>,
    /// Only those with nothing in the ERROR column
    #[arg(long, conflicts_with = "error")]
    no_error: bool,
    /// Only those that this key submitted
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only those with this batch label
    #[arg(long, value_name = "LABEL", value_parser = batch_label)]
    batch: Option<BatchLabel>,
    /// Only those submitted at this time or later; a day alone starts at midnight UTC
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    created_after: Option<Timestamp>,
    /// Only those submitted before this time
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    created_before: Option<Timestamp>,
}

fn dead_letter_reason(word: &str) -> Result<Reason, &'static str> {
    let reason = word.parse().ok().filter(|reason: &Reason| reason.state() == State::DeadLetter);
    reason.ok_or("expected one of invalid, rejected, exhausted, expired, unconfirmed, unreadable")
}

impl From<Filter> for MessageFilter {
    fn from(
        Filter {
            reason,
            cause,
            channel,
            provider,
            no_provider,
            error,
            no_error,
            source,
            batch,
            created_after,
            created_before,
        }: Filter,
    ) -> Self {
        let (provider, source) = (provider.as_deref().map(Into::into), source.as_deref().map(Into::into));
        Self {
            state: Some(State::DeadLetter),
            created_after,
            created_before,
            reason,
            cause,
            channel,
            provider,
            no_provider,
            error,
            no_error,
            source,
            batch,
            ..Self::default()
        }
    }
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    match command {
        Command::List { filter, limit, cursor } => {
            list(MessageFilter { before: cursor, ..filter.into() }, limit.into(), outbox, output).await
        }
        Command::Export { filter, output: None } => export(filter.into(), outbox, output, io::stdout()).await,
        Command::Export { filter, output: Some(path) } => {
            let written = async { export(filter.into(), outbox, output, File::create(&path)?).await };
            written.await.with_context(|| format!("cannot export to {}", path.display()))
        }
        Command::Replay(arguments) => replays::start(arguments, outbox, output).await,
        Command::Replays { limit } => replays::list(limit.into(), outbox, output).await,
        Command::Watch { replay } => replays::watch(replay, outbox, output).await,
        Command::Stop { replay } => replays::stop(replay, outbox, output).await,
    }
}

async fn list(filter: MessageFilter, limit: usize, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let page = outbox.list(&Caller::command_line(), filter, limit).await?;
    let row = |m: &MessageView| {
        let (provider, error) = (or_dash(m.provider.as_ref()), or_dash(m.error.as_ref()));
        let damage = if m.unreadable && m.reason != Some(Reason::Unreadable) { " (unreadable)" } else { "" };
        let reason = or_dash(m.reason) + damage;
        [m.id.to_string(), or_dash(m.closed_at), reason, or_dash(m.to.as_ref()), provider, error, or_dash(m.cause)]
    };
    let header = ["ID", "SINCE", "REASON", "TO", "PROVIDER", "ERROR", "CAUSE"];
    output.show(&page, |page| table_or("No dead letters.", header, page.messages.iter().map(row)))?;
    remark_on_next_page(page.next_cursor);
    Ok(())
}

async fn export(filter: MessageFilter, outbox: &Outbox, output: Output, mut to: impl Write) -> anyhow::Result<()> {
    let mut export = outbox.export_dead_letters(&Caller::command_line(), filter);
    if output.json {
        return export_json(export, to).await;
    }
    while let Some(piece) = export.next().await? {
        to.write_all(&piece)?;
    }
    Ok(to.flush()?)
}

/// One document, written a page at a time.
async fn export_json(mut export: Export, to: impl Write) -> anyhow::Result<()> {
    let (mut to, mut separator) = (io::BufWriter::new(to), "");
    write!(to, "{{\"messages\": [")?;
    while let Some(page) = export.next_page().await? {
        for message in &page {
            write!(to, "{}\n{}", std::mem::replace(&mut separator, ","), serde_json::to_string(message)?)?;
        }
    }
    writeln!(to, "\n]}}")?;
    Ok(to.flush()?)
}
