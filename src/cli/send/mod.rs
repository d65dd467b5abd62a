//! `remito send`: one message from flags, or every message in a file.
//!
//! A file's rows go `rows` -> `draft` -> `file`. Flags, cells and JSON values all fill in a draft, so a field is read
//! the same way wherever it was written.

mod attachments;
mod draft;
mod fallback;
mod file;
mod flags;
mod keys;
mod report;
mod rows;
mod superseded;

use std::path::PathBuf;

use anyhow::{Context, bail};
use serde::Serialize;
use serde_json::json;

use self::flags::MessageFlags;
pub(super) use self::rows::MESSAGES;
use super::file::{ReadFlags, TimeFlags};
use super::output::{Output, SERVE_SENDS, remark, state_and_reason};
use crate::domain::access::{Caller, name_fault};
use crate::domain::ids::MessageId;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::view::MessageView;
use crate::service::messages::{Replacement, Submitted};
use crate::service::{Outbox, OutboxError};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
This stores messages. A running `remito serve` sends them.

With --file, the message's flags fill in whatever a row leaves empty. The whole file is checked before anything is
stored, and running the command again stores only the rows that are not there yet.")]
pub(super) struct Arguments {
    /// Check everything, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Who it is recorded as coming from, such as a key's name. Each source has its own idempotency keys
    #[arg(long, value_name = "NAME", default_value = "cli", value_parser = submitter)]
    source: Caller,
    #[command(flatten, next_help_heading = "The message")]
    message: MessageFlags,
    #[command(flatten, next_help_heading = "Times")]
    time_flags: TimeFlags,
    #[command(flatten, next_help_heading = "A file of messages")]
    file: FileFlags,
}

#[derive(clap::Args)]
struct FileFlags {
    /// CSV with the message's field names as columns, or JSON Lines; - reads standard input
    #[arg(long = "file", id = "file", conflicts_with = "idempotency_key")]
    path: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadFlags,
}

/// The operator, under a name that a key could have.
fn submitter(name: &str) -> Result<Caller, &'static str> {
    let operator = Caller::command_line();
    match name_fault(name).filter(|_| name != operator.name.as_str()) {
        Some(fault) => Err(fault),
        None => Ok(Caller { name: name.into(), ..operator }),
    }
}

pub(super) async fn run(arguments: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let Arguments { dry_run, source: caller, message, time_flags, file } = arguments;
    let batch = message.batch.clone();
    let draft = message.draft(&time_flags)?;
    match &file.path {
        Some(path) => {
            let job = file::FileJob { path, flags: &file.reading, caller: &caller, batch: batch.as_deref(), dry_run };
            file::send(job, draft, outbox, output).await
        }
        None if dry_run => check_one(draft.finish()?, &caller, outbox, output).await,
        None => send_one(draft.finish()?, &caller, outbox, output).await,
    }
}

async fn check_one(message: NewMessage, caller: &Caller, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let checked = outbox.check(caller, [Ok(message.clone())]).await?;
    let repeats = checked.into_iter().next().context("the message was not checked")??;
    output.show(&json!({"dry_run": true, "repeats": repeats, "message": message}), |_| match repeats {
        Some(first) => format!("It repeats message {first}, so it would not be sent again."),
        None => "The message is in order. This was a dry run: nothing was stored.".to_owned(),
    })
}

/// As the API answers a submission.
#[derive(Serialize)]
struct StoredJson<'a> {
    #[serde(flatten)]
    message: &'a MessageView,
    #[serde(flatten)]
    replacement: &'a Option<Replacement>,
}

fn remark_on(Replacement { replaced, too_late }: Replacement) {
    let listed = |ids: Vec<MessageId>| ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match replaced.filter(|ids| !ids.is_empty()) {
        Some(ids) => remark(format_args!("It replaced {}.", listed(ids))),
        None => remark("No scheduled message was waiting to be replaced."),
    }
    if let Some(ids) = too_late.filter(|ids| !ids.is_empty()) {
        remark(format_args!("It came too late for {}, which may have left.", listed(ids)));
    }
}

async fn send_one(message: NewMessage, caller: &Caller, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let submitted = outbox.submit(caller, [Ok(message)]).await?.pop();
    let (record, repeat, replacement) = match submitted.context("the message was not stored")? {
        Submitted::Accepted(record, replacement) => (record, false, replacement),
        Submitted::Repeat(record) => (record, true, None),
        Submitted::Invalid(id, error) => bail!("{error} (recorded as dead letter {id})"),
        Submitted::Refused(error) | Submitted::OutOfScope(error) => bail!(error),
        Submitted::OverQuota(wait) => bail!(OutboxError::OverQuota(wait)),
        Submitted::Conflict(first) => bail!(FieldError::key_reused(first)),
    };
    let message = MessageView::from(record);
    let stored = StoredJson { message: &message, replacement: &replacement };
    output.show(&stored, |_| format!("{}  {}", message.id, state_and_reason(message.state, message.reason)))?;
    replacement.into_iter().for_each(remark_on);
    match (repeat, message.state.is_closed()) {
        (true, _) => remark("It was stored before under this idempotency key, and is not sent again."),
        (false, true) => remark(format_args!("It will not be sent. `remito trace {}` says why.", message.id)),
        (false, false) => remark(SERVE_SENDS),
    }
    Ok(())
}
