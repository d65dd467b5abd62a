//! `remito batches`: counting, following and cancelling a mailing.

use std::time::{Duration, Instant};

use anyhow::Context;

use super::output::{Output, counted, progress_bar, remark, table};
use crate::domain::access::Caller;
use crate::domain::batch::BatchCounts;
use crate::domain::ids::Source;
use crate::service::Outbox;
use crate::service::batches::CancelledBatch;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Counting reads the whole batch, so a watch rests this many times as long as a count took.
const REST: u32 = 4;
/// How long a watch sees no change before it says what may be wrong.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Count a batch's messages by state
    Show {
        #[command(flatten)]
        batch: BatchArguments,
        /// Follow it until every message has closed; Ctrl-C leaves it running
        #[arg(long, alias = "follow")]
        watch: bool,
    },
    /// Cancel a batch's messages that have not left
    Cancel(BatchArguments),
}

#[derive(clap::Args)]
pub(super) struct BatchArguments {
    /// The label that `send --batch`, or the field `batch`, gave its messages
    label: String,
    /// Only the messages that this source submitted [default: every source]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl BatchArguments {
    fn source(&self) -> Option<Source> {
        self.source.as_deref().map(|name| name.trim().into())
    }

    async fn counts(&self, outbox: &Outbox) -> anyhow::Result<BatchCounts> {
        let counts = outbox.batch(&Caller::command_line(), &self.label, self.source()).await;
        counts.with_context(|| format!("cannot count {:?}", self.label))
    }
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    match command {
        Command::Show { batch, watch: false } => output.show(&batch.counts(outbox).await?, describe),
        Command::Show { batch, watch: true } => output.show(&watch(&batch, outbox).await?, describe),
        Command::Cancel(batch) => {
            let cancelled = outbox.cancel_batch(&Caller::command_line(), &batch.label, batch.source()).await;
            let cancelled = cancelled.context("the cancel did not finish; what it cancelled stays cancelled")?;
            output.show(&cancelled, describe_cancel)
        }
    }
}

async fn watch(batch: &BatchArguments, outbox: &Outbox) -> anyhow::Result<BatchCounts> {
    let bar = progress_bar("Sending", None);
    let (mut last_seen, mut still_since) = (None, None);
    loop {
        let asked_at = Instant::now();
        let counts = batch.counts(outbox).await?;
        if counts.open == 0 {
            return Ok(counts);
        }
        bar.set_length(counts.total);
        bar.set_position(counts.total - counts.open);
        if last_seen.as_ref() != Some(&counts) {
            still_since = Some(Instant::now());
            if bar.is_hidden() {
                remark(progress(&counts));
            }
        } else if still_since.take_if(|since| since.elapsed() > PATIENCE).is_some() {
            let why = "Still waiting. PENDING needs a running `remito serve`, a healthy provider and any send_at to \
                       come; QUEUED needs the provider's receipt.";
            bar.suspend(|| remark(why));
        }
        last_seen = Some(counts);
        tokio::time::sleep(LOOK_EVERY.max(asked_at.elapsed() * REST)).await;
    }
}

fn progress(BatchCounts { total, open, .. }: &BatchCounts) -> String {
    format!("{} of {} closed.", total - open, counted(*total, "message"))
}

fn describe(counts: &BatchCounts) -> String {
    let states = counts.states.iter().map(|(state, count)| [state.to_string(), count.to_string()]);
    let sources = counts.sources.iter().map(|(source, count)| [source.to_string(), count.to_string()]);
    let (states, sources) = (table(["STATE", "MESSAGES"], states), table(["SOURCE", "MESSAGES"], sources));
    format!("{states}\n\n{sources}\n\n{}", progress(counts))
}

fn describe_cancel(cancelled: &CancelledBatch) -> String {
    let CancelledBatch { count, already_cancelled, too_late, fallback_cancelled } = *cancelled;
    let lines = [
        Some(format!("Cancelled {}.", counted(count, "message"))),
        (cancelled.total() == 0)
            .then(|| "No message has this label, so check its spelling and any --source.".to_owned()),
        (already_cancelled > 0).then(|| format!("{already_cancelled} had been cancelled before.")),
        (too_late > 0).then(|| format!("Too late for {too_late} that had closed, or may have left.")),
        (fallback_cancelled > 0)
            .then(|| format!("The fallback steps of {fallback_cancelled} of those will not be sent.")),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
