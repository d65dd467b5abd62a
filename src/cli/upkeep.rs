//! `remito migrate`, `remito reconcile` and `remito erase`.

use serde_json::json;

use super::output::{Output, counted, table};
use crate::clock::Clock;
use crate::config::Config;
use crate::domain::key::Caller;
use crate::service::Outbox;

pub(super) async fn migrate(config: Config, output: Output) -> anyhow::Result<()> {
    let outbox = Outbox::connect(config, Clock::system()).await?;
    let applied = outbox.migrate().await;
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

pub(super) async fn erase(recipient: &str, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let erased = outbox.erase(&Caller::command_line(), recipient).await?;
    let (messages, copied) = (counted(erased.messages as u64, "message"), counted(erased.copies as u64, "other"));
    let listed = if erased.suppressed { " They stay suppressed, by a hash." } else { "" };
    output.show(&erased, |erased| {
        format!("Erased {messages}, cancelling {}, and took the recipient off {copied}.{listed}", erased.cancelled)
    })
}
