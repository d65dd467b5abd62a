//! `remito migrate`.

use std::time::{Duration, Instant};

use serde_json::json;

use super::output::{Output, remark};
use crate::clock::Clock;
use crate::config::Config;
use crate::service::Outbox;

pub(super) async fn run(config: Config, output: Output) -> anyhow::Result<()> {
    let outbox = Outbox::connect(config, Clock::system()).await?;
    let applied = outbox.migrate(show_progress()).await;
    outbox.close().await;
    let applied = applied?;
    output.show(&json!({"applied": applied}), |_| match applied.len() {
        0 => "The schema is up to date.".to_owned(),
        _ => format!("Applied {}.", applied.join(", ")),
    })
}

/// A line now and then, since an upgrade is often run by a script that keeps a log.
pub(super) fn show_progress() -> impl FnMut(u64, u64) {
    let mut told_at = None::<Instant>;
    move |moved, of| {
        if moved == of || told_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            remark(format_args!("Moving messages to their new tables: {moved} of {of}"));
            told_at = Some(Instant::now());
        }
    }
}
