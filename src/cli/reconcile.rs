//! `remito reconcile`.

use super::output::{Output, table};
use crate::domain::access::Caller;
use crate::service::Outbox;

pub(super) async fn run(outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let run = outbox.reconcile(&Caller::command_line()).await?;
    let counts = serde_json::to_value(&run.counts)?;
    let rows =
        counts.as_object().into_iter().flatten().map(|(name, count)| [name.replace('_', " "), count.to_string()]);
    output.show(&run, |_| table(["", ""], rows))
}
