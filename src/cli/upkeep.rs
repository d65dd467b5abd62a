//! `remito migrate`, `remito reconcile` and `remito erase`.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::json;

use super::output::{Output, counted, remark, table};
use crate::clock::Clock;
use crate::config::Config;
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::erasure::Erasure;

#[derive(clap::Args)]
pub(super) struct EraseArguments {
    /// An email address, or a phone number with its country code
    recipient: String,
    /// Your own name for the request, such as a ticket's number, for the audit trail
    #[arg(long)]
    reference: Option<String>,
    /// Count what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn migrate(config: Config, output: Output) -> anyhow::Result<()> {
    let outbox = Outbox::connect(config, Clock::system()).await?;
    // A line now and then, since an upgrade is often run by a script that keeps a log.
    let mut told_at = None::<Instant>;
    let progress = |moved, of| {
        if moved == of || told_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            let _ = writeln!(std::io::stderr(), "Moving messages to their new tables: {moved} of {of}");
            told_at = Some(Instant::now());
        }
    };
    let applied = outbox.migrate(progress).await;
    outbox.close().await;
    let applied = applied?;
    output.show(&json!({"applied": applied}), |_| match applied.len() {
        0 => "The schema is up to date.".to_owned(),
        _ => format!("Applied {}.", applied.join(", ")),
    })
}

pub(super) async fn reconcile(outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let run = outbox.reconcile(&Caller::command_line()).await?;
    let counts = serde_json::to_value(&run.counts)?;
    let rows =
        counts.as_object().into_iter().flatten().map(|(name, count)| [name.replace('_', " "), count.to_string()]);
    output.show(&run, |_| table(["", ""], rows))
}

pub(super) async fn erase(arguments: EraseArguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let EraseArguments { recipient, reference, dry_run } = arguments;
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
    Ok(())
}
