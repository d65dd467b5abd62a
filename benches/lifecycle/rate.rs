//! Whether a provider's `rate` is reached, and never passed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::database::{Database, Engine};
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::{load, setting};

const LATENCY: Duration = Duration::from_millis(200);

pub async fn run() -> Result<()> {
    let mut rows = Vec::new();
    for rate in [100, 1000] {
        // A bucket lets `burst` calls through on top of its rate, so this is kept small.
        let burst = setting("BURST", rate / 20);
        let cases = Engine::chosen().flat_map(|engine| [(engine, 1), (engine, 3)]);
        for (engine, instances) in cases.filter(|case| *case != (Engine::Sqlite, 3)) {
            let times = calls_at_the_limit(engine, instances, rate, burst).await?;
            let seconds = (times[times.len() - 1] - times[0]).as_secs_f64();
            rows.push(vec![
                format!("{}, {instances} running", engine.name()),
                format!("{rate}, {burst}"),
                format!("{:.1} %", (times.len() - burst) as f64 / seconds / rate as f64 * 100.0),
                format!("{} of {}", busiest_second(&times), rate + burst),
            ]);
        }
    }
    let header = titles(&["", "`rate`, `burst`", "Of the rate", "Busiest second"]);
    print_table(&format!("A backlog for a provider that takes {LATENCY:?}"), &header, &rows);
    Ok(())
}

/// The most calls in any second, wherever it starts.
fn busiest_second(times: &[Instant]) -> usize {
    let within = |first: usize| times[first..].partition_point(|at| *at < times[first] + Duration::from_secs(1));
    (0..times.len()).map(within).max().unwrap_or(0)
}

/// When each call of a backlog reached the provider.
async fn calls_at_the_limit(engine: Engine, instances: usize, rate: usize, burst: usize) -> Result<Vec<Instant>> {
    let count = burst + setting("RUN_SECONDS", 10) * rate;
    let settings = format!("rate = {rate}\nburst = {burst}\nconcurrency = 400");
    let mut deployment = Deployment::start(Database::create(engine).await?, instances, LATENCY, &settings).await?;
    load::backlog(&deployment.servers[0], count).await?;
    let calls = deployment.provider.finish(count).await?;
    deployment.remove().await?;
    ensure!(calls.len() == count, "{} calls for {count} messages", calls.len());
    Ok(calls.into_iter().map(|(_, at)| at).collect())
}
