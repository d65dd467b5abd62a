//! `make bench`: Remito against the same service built on pg-boss and on graphile-worker.
//!
//! Arguments name the parts to run; with none, all but `history` run. docs/performance.md has the method.

mod comparison;
mod contender;
mod database;
mod figures;
mod history;
mod http;
mod load;
mod provider;
mod responsiveness;

use anyhow::{Result, bail};

/// A size that the environment may override, for a quick look.
fn setting(name: &str, usual: usize) -> usize {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(usual)
}

/// One thread, since the load shares its cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut parts: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if parts.is_empty() {
        parts = ["throughput", "idle", "rate", "attachments"].map(str::to_owned).into();
    }
    for part in parts {
        match part.as_str() {
            "throughput" => comparison::throughput().await?,
            "idle" => responsiveness::idle().await?,
            "rate" => responsiveness::rate().await?,
            "attachments" => responsiveness::attachments().await?,
            "history" => history::run().await?,
            _ => bail!("{part}: expected throughput, idle, rate, attachments or history"),
        }
    }
    Ok(())
}
