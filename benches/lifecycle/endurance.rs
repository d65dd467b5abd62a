//! `make endurance`: whether memory and the open table stay flat under a steady load, with retention on.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::{sleep_until, timeout};

use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::deployment::Deployment;
use crate::figures::{median, print_table, titles};
use crate::setting;
use crate::subscriber::Subscriber;
use crate::traffic::{Traffic, paced};

const LATENCY: Duration = Duration::from_millis(100);
const CONNECTIONS: u32 = 16;
const SAMPLES: u32 = 60;
const MEGABYTE: f64 = 1024.0 * 1024.0;

/// What is watched. A sample has one value for each.
const NAMES: [&str; 4] = ["Memory, MB", "Open messages", "Open table, MB", "Stored messages"];
type Sample = [f64; NAMES.len()];

/// The databases run at the same time, so that both take one hour.
pub async fn run() -> Result<()> {
    let (seconds, rate) = (setting("RUN_SECONDS", 3600), setting("RATE", 200));
    ensure!(seconds >= 30 && rate > 0, "RUN_SECONDS must be at least 30, and RATE at least 1");
    let length = Duration::from_secs(seconds as u64);
    let runs = try_join_all(Engine::chosen().map(|engine| endure(engine, length, rate))).await?;

    // Less than this is noise. Retention removes messages in bursts, half a minute's at a time.
    let least_growth: Sample = [2.0, rate as f64, 1.0, 30.0 * rate as f64];
    let (mut rows, mut grown) = (Vec::new(), Vec::new());
    for (engine, samples) in Engine::chosen().zip(runs) {
        // The first third is left out: caches fill, and retention has nothing to remove at first.
        let (middle, last) = samples[samples.len() / 3..].split_at(samples.len() / 3);
        for (column, name) in NAMES.into_iter().enumerate() {
            let [before, after] = [middle, last].map(|third| median(third.iter().map(|sample| sample[column])));
            let what = format!("{}: {name}", engine.name());
            if after - before > least_growth[column].max(before / 10.0) {
                grown.push(what.clone());
            }
            rows.push(vec![what, format!("{before:.1}"), format!("{after:.1}")]);
        }
    }
    let title = format!("{rate} messages a second for {seconds} s, medians");
    print_table(&title, &titles(&["", "Middle third", "Last third"]), &rows);
    ensure!(grown.is_empty(), "these grew: {}", grown.join("; "));
    Ok(())
}

/// In an hour's run, content is kept for a minute and a record for two.
fn retention(length: Duration) -> String {
    let content = (length.as_secs() / 60).max(1);
    let schedule = if content < 30 { "[reconcile]\nschedule = \"* * * * * *\"" } else { "" };
    format!("[retention]\ncontent = \"{content}s\"\nmessages = \"{}s\"\n{schedule}", 2 * content)
}

async fn endure(engine: Engine, length: Duration, rate: usize) -> Result<Vec<Sample>> {
    let subscriber = Subscriber::start().await?;
    let settings = format!("{UNLIMITED}\n{}\n{}", subscriber.settings, retention(length));
    let mut deployment = Deployment::start(Database::create(engine).await?, 1, LATENCY, &settings).await?;
    let Deployment { servers, provider, database } = &mut deployment;
    let (name, server, traffic) = (engine.name(), &servers[0], Traffic::default());

    let (started, gap) = (Instant::now(), Duration::from_secs(CONNECTIONS.into()).div_f64(rate as f64));
    let next = || (started.elapsed() < length).then(|| traffic.email("normal"));
    let client = async |_| paced(server.connect().await?, gap, next).await.map(drop);
    let watch = async {
        let mut samples = Vec::new();
        for turn in 1..=SAMPLES {
            sleep_until((started + length * turn / SAMPLES).into()).await;
            let taken @ [memory, open, size, stored] = sample(server, database).await?;
            let seconds = started.elapsed().as_secs();
            println!(
                "{name:>10} at {seconds:>4} s: {memory:.1} MB resident, {open} open in {size:.2} MB, {stored} stored"
            );
            samples.push(taken);
            drop(provider.take_calls());
        }
        anyhow::Ok(samples)
    };
    let (_, samples) = tokio::try_join!(try_join_all((0..CONNECTIONS).map(client)), watch).context(name)?;

    let (messages, wanted) = (traffic.messages.get(), rate as f64 * length.as_secs_f64());
    ensure!(messages as f64 >= 0.95 * wanted, "{name}: only {messages} of {wanted} messages were taken, so lower RATE");
    let rest = async { tokio::try_join!(provider.finish(traffic.webhooks.get()), subscriber.finish(messages)) };
    timeout(Duration::from_mins(2), rest).await.context("some message did not close, or had no callback")??;
    deployment.remove().await?;
    Ok(samples)
}

async fn sample(server: &Server, database: &Database) -> Result<Sample> {
    Ok([
        server.memory()?,
        database.number("SELECT count(*) FROM remito_open").await? as f64,
        database.size_of("remito_open").await? as f64 / MEGABYTE,
        database.number("SELECT count(*) FROM remito_messages").await? as f64,
    ])
}
