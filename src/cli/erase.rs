//! `remito erase`.

use super::output::{Output, counted, remark};
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::erasure::Erasure;

pub(super) const LOG_NOT_EMPTIED: &str = "the old values are still in SQLite's write-ahead log, because a backup or \
    another program is reading the database; run this again when it has ended";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An email address, or a phone number with its country code
    recipient: String,
    /// Your own name for the request, such as a ticket's number, for the audit trail
    #[arg(long)]
    reference: Option<String>,
    /// Count what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(arguments: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let Arguments { recipient, reference, dry_run } = arguments;
    if let Err(doubt) = outbox.check_erasable(&Caller::command_line(), &recipient).await {
        remark(format_args!("warning: {doubt}"));
    }
    let erased =
        outbox.erase(&Caller::command_line(), Erasure { recipient, reference, dry_run: Some(dry_run) }).await?;
    let (erase, take) = if dry_run { ("Would erase", "take") } else { ("Erased", "took") };
    let (messages, copied) = (counted(erased.messages as u64, "message"), counted(erased.copies as u64, "other"));
    let listed = if erased.suppressed { " They stay suppressed, by a hash." } else { "" };
    let replies = erased.replies.map_or(String::new(), |count| format!(" Replies: {count}."));
    let steps = if erased.steps > 0 { format!(" Fallback steps: {}.", erased.steps) } else { String::new() };
    let in_flight = match erased.being_sent {
        0 => String::new(),
        count => format!(" {count} being sent at that moment may still arrive."),
    };
    output.show(&erased, |erased| {
        let cancelled = erased.cancelled;
        format!("{erase} {messages}, cancelling {cancelled}, and {take} the recipient off {copied}.{steps}{replies}{listed}{in_flight}")
    })?;
    anyhow::ensure!(
        !erased.rows_unread,
        "some rows of pending_notifications are locked or failing, and may be for this recipient; run this again"
    );
    anyhow::ensure!(!erased.log_not_emptied, LOG_NOT_EMPTIED);
    Ok(())
}
