//! An idle service, a rate limit that is kept, and large attachments.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{median, millis, print_table, titles};
use crate::load;
use crate::provider::Provider;

/// Long enough to hold one reconciliation.
const IDLE_FOR: Duration = Duration::from_secs(30);
const RATE: usize = 1000;
/// A bucket lets `burst` calls through on top of its rate, so this is kept small.
const BURST: usize = 50;

/// The median time from the start of a submission to the provider's having it, in milliseconds.
pub async fn time_to_provider(server: &Server, provider: &mut Provider) -> Result<f64> {
    let (mut connection, mut times) = (server.connect().await?, Vec::new());
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(30)).await;
        let asked = Instant::now();
        connection.post("/v1/messages", load::message("")).await?;
        times.push(millis(provider.finish(1).await?[0].1 - asked));
    }
    Ok(median(times))
}

pub async fn idle() -> Result<()> {
    let mut rows = Vec::new();
    for engine in Engine::chosen() {
        let (database, mut provider) = (Database::create(engine).await?, Provider::start(Duration::ZERO)?);
        let server = Server::remito(&database, &provider, "").await?;
        provider.report_to(&[&server.address]).await?;
        let latency = time_to_provider(&server, &mut provider).await?;
        let before = server.processor_time()?;
        tokio::time::sleep(IDLE_FOR).await;
        let share = server.processor_time()?.saturating_sub(before).div_duration_f64(IDLE_FOR);
        rows.push(vec![engine.name().to_owned(), format!("{latency:.1} ms"), format!("{:.2} %", share * 100.0)]);
        drop(server);
        database.remove().await?;
    }
    print_table("An idle service", &titles(&["", "Submission to provider, median", "Of one core"]), &rows);
    Ok(())
}

pub async fn rate() -> Result<()> {
    let cases = Engine::chosen().flat_map(|engine| [(engine, 1), (engine, 3)]);
    let mut rows = Vec::new();
    for (engine, instances) in cases.filter(|case| *case != (Engine::Sqlite, 3)) {
        let times = calls_at_the_limit(engine, instances).await?;
        let seconds = (times[times.len() - 1] - times[0]).as_secs_f64();
        let busiest = |window: Duration| {
            let within = |(first, start): (usize, &Instant)| times[first..].partition_point(|at| *at < *start + window);
            times.iter().enumerate().map(within).max().unwrap_or(0)
        };
        rows.push(vec![
            format!("{}, {instances} running", engine.name()),
            format!("{:.1} %", (times.len() - BURST) as f64 / seconds / RATE as f64 * 100.0),
            format!("{} of {}", busiest(Duration::from_secs(1)), RATE + BURST),
            format!("{} of {}", busiest(Duration::from_secs(10)), 10 * RATE + BURST),
        ]);
    }
    let title = format!("A provider that takes 200 ms, with rate = {RATE} and burst = {BURST}");
    print_table(&title, &titles(&["", "Of the rate", "Busiest second", "Busiest 10 s"]), &rows);
    Ok(())
}

/// When each call of a backlog reached the provider.
async fn calls_at_the_limit(engine: Engine, instances: usize) -> Result<Vec<Instant>> {
    const BACKLOG: usize = 15 * RATE;
    let (database, mut provider) = (Database::create(engine).await?, Provider::start(Duration::from_millis(200))?);
    let (settings, mut servers) = (format!("rate = {RATE}\nburst = {BURST}\nconcurrency = 400"), Vec::new());
    for _ in 0..instances {
        servers.push(Server::remito(&database, &provider, &settings).await?);
    }
    provider.report_to(&servers.iter().map(|server| server.address.as_str()).collect::<Vec<_>>()).await?;
    backlog(&servers[0], load::fill(&servers[0], BACKLOG, |_| String::new())).await?;
    let calls = provider.finish(BACKLOG).await?;
    ensure!(calls.len() == BACKLOG, "{} calls for {BACKLOG} messages", calls.len());
    drop(servers);
    database.remove().await?;
    Ok(calls.into_iter().map(|(_, at)| at).collect())
}

/// Holds the provider back while `fill` runs.
pub async fn backlog(server: &Server, fill: impl Future<Output = Result<()>>) -> Result<()> {
    server.connect().await?.post("/v1/providers/gateway/pause", String::new()).await?;
    fill.await?;
    server.connect().await?.post("/v1/providers/gateway/resume", String::new()).await.map(drop)
}

pub async fn attachments() -> Result<()> {
    const SENDERS: usize = 16;
    let attachment = format!(r#","attachments":[{{"filename":"a.pdf","content":"{}"}}]"#, "QUJD".repeat(512 * 1024));
    let mut rows = Vec::new();
    for engine in Engine::chosen() {
        let mut row = vec![engine.name().to_owned()];
        for count in [32, 256] {
            let (database, mut provider) =
                (Database::create(engine).await?, Provider::start(Duration::from_millis(50))?);
            let server = Server::remito(&database, &provider, UNLIMITED).await?;
            provider.report_to(&[&server.address]).await?;
            let submit = async |_| {
                let mut connection = server.connect().await?;
                for _ in 0..count / SENDERS {
                    connection.post("/v1/messages", load::message(&attachment)).await?;
                }
                anyhow::Ok(())
            };
            backlog(&server, async { try_join_all((0..SENDERS).map(submit)).await.map(drop) }).await?;
            provider.finish(count).await?;
            row.push(format!("{:.0} MB", server.peak_memory()?));
            drop(server);
            database.remove().await?;
        }
        rows.push(row);
    }
    let title = format!("Peak memory for messages of 2 MB, from {SENDERS} connections");
    print_table(&title, &titles(&["", "32 messages", "256 messages"]), &rows);
    Ok(())
}
