//! Previewing, starting, watching and stopping a replay of dead letters.

use std::time::{Duration, Instant};

use serde_json::json;

use super::output::{Output, SERVE_SENDS, about, counted, progress_bar, remark, table_or};
use crate::domain::access::Caller;
use crate::domain::ids::{MessageId, ReplayId};
use crate::domain::vocabulary::Reason;
use crate::service::Outbox;
use crate::service::replays::{DryRun, Replay, ReplayRequest};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How long past a batch's time a watch waits before it says what may be wrong.
const PATIENCE: Duration = Duration::from_secs(10);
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
    let Arguments { ids, reason, provider, error, limit, dry_run, watch: watching } = arguments;
    let (caller, ids) = (&Caller::command_line(), Some(ids).filter(|ids| !ids.is_empty()));
    let request = ReplayRequest { ids, reasons: Some(reason), provider, error, limit, dry_run: None };
    let nothing = || format!("There is nothing to replay. {WHAT_IS_TAKEN}");
    if dry_run {
        let result = DryRun::from(outbox.preview_replay(caller, &request).await?);
        let preview = &result.preview;
        let (count, time) = (counted(preview.count, "dead letter"), about(Duration::from_secs(preview.seconds)));
        return output.show(&result, |_| match preview.count {
            0 => nothing(),
            _ => format!("Would replay {count}, over about {time}. This was a dry run: nothing changed."),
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
    let (mut last_seen, mut expected_since) = (None, Some(Instant::now()));
    loop {
        let replay = outbox.replay(&Caller::command_line(), id).await?;
        if replay.ended_at.is_some() {
            bar.finish_and_clear();
            return output.show(&replay, progress);
        }
        let handled = replay.released + replay.skipped;
        bar.set_length(replay.count);
        bar.set_position(handled);
        let moved = last_seen.replace(handled) != Some(handled);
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
        let [taken, released, skipped] = [replay.count, replay.released, replay.skipped].map(|count| count.to_string());
        let Replay { id, created_at, actor, status, .. } = replay;
        [id.to_string(), created_at.to_string(), actor.to_string(), status.to_string(), taken, released, skipped]
    };
    let header = ["ID", "STARTED", "BY", "STATUS", "TAKEN", "RELEASED", "SKIPPED"];
    output.show(&json!({"replays": replays}), |_| table_or("No replays.", header, replays.iter().map(row)))
}

fn progress(Replay { id, status, count, released, skipped, .. }: &Replay) -> String {
    format!("Replay {id} is {status}: {released} of {count} went back in the queue, {skipped} skipped.")
}
