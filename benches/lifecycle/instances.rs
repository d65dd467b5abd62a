//! How much faster three instances send a backlog than one, with the database at a distance.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::contender::NO_RATE_LIMIT;
use crate::database::Database;
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::{load, setting};

const LATENCY: Duration = Duration::from_millis(20);

pub async fn run() -> Result<()> {
    let delay = Duration::from_millis(setting("DELAY_MS", 5) as u64);
    let mut rows = Vec::new();
    for (name, concurrency) in [("4", "concurrency = 4"), ("The default", "")] {
        let settings = format!("{NO_RATE_LIMIT}\n{concurrency}");
        let (one, three) = (calls_a_second(1, delay, &settings).await?, calls_a_second(3, delay, &settings).await?);
        rows.push(vec![name.to_owned(), format!("{one:.0}"), format!("{three:.0}"), format!("{:.2}", three / one)]);
    }
    print_table(
        &format!("Messages sent a second, with PostgreSQL {delay:?} away and a provider that takes {LATENCY:?}"),
        &titles(&["`concurrency`", "One instance", "Three instances", "Three over one"]),
        &rows,
    );
    Ok(())
}

/// The run is cut off at a set time, since the cases differ in speed too much for one size of backlog.
async fn calls_a_second(instances: usize, delay: Duration, settings: &str) -> Result<f64> {
    let (count, longest) = (setting("MESSAGES", 20_000), Duration::from_secs(setting("RUN_SECONDS", 10) as u64));
    let mut deployment = Deployment::start(Database::at_a_distance(delay).await?, instances, LATENCY, settings).await?;
    load::backlog(&deployment.servers[0], count).await?;
    let calls = match tokio::time::timeout(longest, deployment.provider.finish(count)).await {
        Ok(calls) => calls?,
        Err(_) => deployment.provider.take_calls(),
    };
    deployment.remove().await?;

    let messages = calls.iter().map(|(id, _)| id).collect::<HashSet<_>>().len();
    ensure!(messages == calls.len(), "{} calls for {messages} messages", calls.len());
    // The first fifth is left out: instances learn of the backlog at different times, and then open connections.
    let [(_, first), later @ ..] = &calls[calls.len() / 5..] else { bail!("nothing was sent") };
    let (_, last) = later.last().context("too few messages were sent to give a rate")?;
    Ok(later.len() as f64 / (*last - *first).as_secs_f64())
}
