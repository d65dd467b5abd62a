//! `remito after-restore`.

use super::output::{Output, remark, table};
use crate::domain::access::Caller;
use crate::domain::state::restored::Treatment;
use crate::service::Outbox;
use crate::service::restore::AfterRestore;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Close what is due as DEAD_LETTER/unconfirmed and stop any replay, so that only a person's replay sends it
    #[arg(long)]
    hold: bool,
}

pub(super) async fn run(Arguments { hold }: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let treatment = if hold { Treatment::Hold } else { Treatment::LookUp };
    let done = outbox.after_restore(&Caller::command_line(), treatment).await?;
    output.show(&done, describe)?;
    if outbox.rules().posts_callbacks_outside_production() {
        remark("If this copy is for a test, remove the [callbacks] tables first: they are used in every environment.");
    }
    anyhow::ensure!(
        !done.rows_left,
        "some rows of pending_notifications are locked or failing, and would be sent with no mark; run this again"
    );
    Ok(())
}

fn describe(done: &AfterRestore) -> String {
    let counts = [
        (done.to_look_up, "due: looked up before they are sent, and marked if that settles nothing"),
        (done.to_mark, "due, with no lookup: marked possible_duplicate when sent, unless the provider deduplicates"),
        (done.held, "held as DEAD_LETTER/unconfirmed, with the cause `restored`"),
        (done.queued, "with a provider: looked up at the next reconciliation"),
        (done.dead_letters, "dead letters: looked up or marked if they are replayed"),
        (done.already_done, "unchanged since an earlier run"),
        (done.replays_stopped, "replays stopped"),
        (done.callbacks_owed, "callbacks that may be posted a second time, under the same webhook-id"),
    ];
    let rows: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| [count.to_string(), (*what).into()])
        .collect();
    let found = if rows.is_empty() { "Nothing here could be sent again.".to_owned() } else { table(["", ""], rows) };
    format!(
        "{found}\n\nBefore you start `remito serve`, repeat the erasures, key revocations, suppressions and pauses \
         made since the backup."
    )
}
