//! Previewing, starting, watching and stopping a replay of dead letters.

use std::time::{Duration, Instant};

use serde_json::json;

use super::output::{Output, SERVE_SENDS, counted, progress_bar, remark, roughly, table_or};
use crate::domain::access::Caller;
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName, ReplayId};
use crate::domain::replay::Standing;
use crate::domain::time::{self, Timestamp};
use crate::domain::vocabulary::{Channel, Reason};
use crate::service::Outbox;
use crate::service::replays::{DryRun, Replay, ReplayRequest};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How long past a batch's time a watch waits before it says what may be wrong.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a watch waits, once every message has been tried, for the last results and receipts.
const LAST_RESULTS: Duration = Duration::from_secs(3);
const WHAT_IS_TAKEN: &str = "A replay takes exhausted dead letters, unless --reason names rejected, unconfirmed or unreadable. \
    It skips one whose fallback step was released.";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Only these messages
    #[arg(value_name = "ID")]
    ids: Vec<MessageId>,
    /// exhausted, rejected, unconfirmed or unreadable; may be repeated [default: exhausted]
    #[arg(long, alias = "reasons", value_delimiter = ',')]
    reason: Vec<Reason>,
    /// Only those last tried on this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only those with exactly this in the list's ERROR column
    #[arg(long)]
    error: Option<String>,
    /// Only those that were never tried on a provider
    #[arg(long, conflicts_with = "provider")]
    no_provider: bool,
    /// Only those with nothing in the list's ERROR column
    #[arg(long, conflicts_with = "error")]
    no_error: bool,
    /// Only those with this in the list's CAUSE column
    #[arg(long)]
    cause: Option<Cause>,
    /// email, whatsapp or sms
    #[arg(long)]
    channel: Option<Channel>,
    /// Only those that this key submitted
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only those submitted at this time or later; a day alone starts at midnight UTC
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    created_after: Option<Timestamp>,
    /// Only those submitted before this time
    #[arg(long, value_name = "TIME", value_parser = time::boundary)]
    created_before: Option<Timestamp>,
    /// At most this many, oldest first
    #[arg(long)]
    limit: Option<u64>,
    /// Say how many and how long, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Follow the replay until it ends
    #[arg(long, conflicts_with = "dry_run")]
    watch: bool,
}

pub(super) async fn start(arguments: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let (caller, dry_run, watching) = (&Caller::command_line(), arguments.dry_run, arguments.watch);
    let request = ReplayRequest {
        ids: Some(arguments.ids).filter(|ids| !ids.is_empty()),
        reasons: Some(arguments.reason),
        provider: arguments.provider,
        no_provider: Some(arguments.no_provider),
        error: arguments.error,
        no_error: Some(arguments.no_error),
        cause: arguments.cause,
        channel: arguments.channel,
        source: arguments.source,
        created_after: arguments.created_after,
        created_before: arguments.created_before,
        limit: arguments.limit,
        ..ReplayRequest::default()
    };
    let nothing = || format!("There is nothing to replay. {WHAT_IS_TAKEN}");
    if dry_run {
        let result = DryRun::from(outbox.preview_replay(caller, &request).await?);
        let preview = &result.preview;
        let (count, time) = (counted(preview.count, "dead letter"), roughly(Duration::from_secs(preview.seconds)));
        let held: Vec<_> = preview.held_by.iter().map(ProviderName::as_str).collect();
        let held = if held.is_empty() { String::new() } else { format!(", once {} takes calls", held.join(" or ")) };
        return output.show(&result, |_| match preview.count {
            0 => nothing(),
            _ => format!("Would replay {count}, over about {time}{held}. This was a dry run: nothing changed."),
        });
    }
    let replay = outbox.start_replay(caller, &request).await?;
    if replay.count == 0 {
        return output.show(&replay, |_| nothing());
    }
    let (id, count) = (replay.id, counted(replay.count, "dead letter"));
    let started = format!("Replay {id} has taken {count}. {SERVE_SENDS}");
    if watching {
        remark(started);
        return watch(id, outbox, output).await;
    }
    output.show(&replay, |_| started)?;
    remark(format_args!("To follow it:  remito dead-letters watch {id}\nTo stop it:    remito dead-letters stop {id}"));
    Ok(())
}

pub(super) async fn watch(id: ReplayId, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let bar = progress_bar("Replaying", None);
    let (mut last_seen, mut expected_since, mut ended) = (None, Some(Instant::now()), None);
    loop {
        let replay = outbox.replay(&Caller::command_line(), id).await?;
        let mut waited = || ended.get_or_insert_with(Instant::now).elapsed() > LAST_RESULTS;
        if replay.ended_at.is_some() && (replay.standing() != Standing::Unsettled || waited()) {
            bar.finish_and_clear();
            return output.show(&replay, progress);
        }
        bar.set_length(replay.count);
        bar.set_position(replay.settled());
        let seen = (replay.skipped, replay.outcomes);
        let moved = last_seen.replace(seen) != Some(seen);
        if moved && bar.is_hidden() {
            remark(progress(&replay));
        }
        if moved || replay.next_batch_at.is_some_and(|at| at > outbox.now()) {
            expected_since = Some(Instant::now());
        } else if expected_since.take_if(|since| since.elapsed() > PATIENCE).is_some() {
            let why =
                "Still waiting. It needs a running `remito serve`, a healthy provider, and earlier replays to end.";
            bar.suspend(|| remark(why));
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

pub(super) async fn stop(id: ReplayId, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    output.show(&outbox.stop_replay(&Caller::command_line(), id).await?, progress)
}

pub(super) async fn list(limit: usize, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let replays = outbox.replays(&Caller::command_line(), limit).await?;
    let row = |replay: &Replay| {
        let Replay { id, created_at, actor, status, count, released, skipped, outcomes, .. } = replay;
        let cells: [&dyn ToString; 9] =
            [id, created_at, actor, status, count, released, skipped, &outcomes.delivered, &outcomes.failed];
        cells.map(ToString::to_string)
    };
    let header = ["ID", "STARTED", "BY", "STATUS", "TAKEN", "RELEASED", "SKIPPED", "DELIVERED", "FAILED"];
    output.show(&json!({"replays": replays}), |_| table_or("No replays.", header, replays.iter().map(row)))
}

fn progress(replay: &Replay) -> String {
    let Replay { id, count, released, skipped, outcomes, .. } = replay;
    let standing = match replay.standing() {
        Standing::Waiting => "is waiting",
        Standing::Running => "is running",
        Standing::Stopping | Standing::Stopped => "is stopped",
        Standing::Unsettled => "has tried every message, and some have no result yet",
        Standing::AllDelivered => "has ended with all delivered",
        Standing::PartlyDelivered => "has ended with some not delivered",
        Standing::NoneDelivered => "has ended with none delivered",
        Standing::NothingSent => "has ended with nothing sent",
        Standing::NotRecorded => "has ended, and its results were not recorded",
    };
    let told: Vec<_> =
        outcomes.listed().map(|(outcome, count)| format!("{count} {}", outcome.as_str().replace('_', " "))).collect();
    let told = if told.is_empty() { String::new() } else { format!(" ({})", told.join(", ")) };
    format!("Replay {id} {standing}: {released} of {count} went back in the queue{told}, {skipped} skipped.")
}
