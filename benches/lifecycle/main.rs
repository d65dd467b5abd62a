//! `make bench`: Remito against the same service built on pg-boss and on graphile-worker.
//!
//! Arguments name the parts to run; with none, all but `history` and `endurance` run.
//! docs/performance.md has the method.

mod attachments;
mod comparison;
mod contender;
mod database;
mod deployment;
mod distance;
mod endurance;
mod fate;
mod features;
mod figures;
mod history;
mod http;
mod idle;
mod instances;
mod load;
mod provider;
mod rate;
mod realistic;
mod relay;
mod smtp;
mod subscriber;
mod tls;
mod traffic;

use anyhow::{Result, bail};

const USUAL_PARTS: [&str; 9] =
    ["throughput", "features", "realistic", "smtp", "idle", "distance", "instances", "rate", "attachments"];

/// A size that the environment may override, for a quick look.
fn setting(name: &str, usual: usize) -> usize {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(usual)
}

/// One thread, since the load shares its cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut parts: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if parts.is_empty() {
        parts = USUAL_PARTS.map(str::to_owned).into();
    }
    for part in parts {
        match part.as_str() {
            "throughput" => comparison::throughput().await?,
            "features" => features::run().await?,
            "realistic" => realistic::run().await?,
            "smtp" => smtp::run().await?,
            "idle" => idle::run().await?,
            "distance" => distance::run().await?,
            "instances" => instances::run().await?,
            "rate" => rate::run().await?,
            "attachments" => attachments::run().await?,
            "history" => history::run().await?,
            "endurance" => endurance::run().await?,
            _ => bail!("{part}: expected {}, history or endurance", USUAL_PARTS.join(", ")),
        }
    }
    Ok(())
}
