//! `make bench`: Remito against the same service built on pg-boss and on graphile-worker.
//!
//! Arguments name the parts to run; with none, all but `history` run. docs/performance.md has the method.

mod attachments;
mod comparison;
mod contender;
mod database;
mod deployment;
mod distance;
mod fate;
mod figures;
mod history;
mod http;
mod idle;
mod instances;
mod load;
mod provider;
mod rate;
mod relay;
mod smtp;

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
        parts =
            ["throughput", "smtp", "idle", "distance", "instances", "rate", "attachments"].map(str::to_owned).into();
    }
    for part in parts {
        match part.as_str() {
            "throughput" => comparison::throughput().await?,
            "smtp" => smtp::run().await?,
            "idle" => idle::run().await?,
            "distance" => distance::run().await?,
            "instances" => instances::run().await?,
            "rate" => rate::run().await?,
            "attachments" => attachments::run().await?,
            "history" => history::run().await?,
            _ => bail!("{part}: expected throughput, smtp, idle, distance, instances, rate, attachments or history"),
        }
    }
    Ok(())
}
