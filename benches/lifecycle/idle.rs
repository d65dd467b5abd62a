//! How quickly an idle service sends, and what it costs to keep running.

use std::time::Duration;

use anyhow::Result;

use crate::database::{Database, Engine};
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::{load, setting};

pub async fn run() -> Result<()> {
    // Long enough to hold one reconciliation.
    let idle_for = Duration::from_secs(setting("RUN_SECONDS", 30) as u64);
    let mut rows = Vec::new();
    for engine in Engine::chosen() {
        let mut deployment = Deployment::start(Database::create(engine).await?, 1, Duration::ZERO, "").await?;
        let (server, provider) = (&deployment.servers[0], &mut deployment.provider);
        let latency = load::lone_messages(server, provider, 100, Duration::from_millis(30)).await?.to_provider;
        let before = server.processor_time()?;
        tokio::time::sleep(idle_for).await;
        let share = server.processor_time()?.saturating_sub(before).div_duration_f64(idle_for);
        rows.push(vec![engine.name().to_owned(), format!("{latency:.1} ms"), format!("{:.2} %", share * 100.0)]);
        deployment.remove().await?;
    }
    print_table("An idle service", &titles(&["", "Submission to provider, median", "Of one core"]), &rows);
    Ok(())
}
