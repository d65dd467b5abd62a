//! A bulk job beside other traffic, with a database and a provider that take time, and with callbacks.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::timeout;

use crate::contender::UNLIMITED;
use crate::database::Database;
use crate::deployment::Deployment;
use crate::figures::{median, millis, percentile, print_table, titles};
use crate::http::Connection;
use crate::load::{self, BATCH};
use crate::setting;
use crate::subscriber::Subscriber;
use crate::traffic::{Traffic, paced};

const LATENCY: Duration = Duration::from_millis(100);
/// Together they submit 100 messages a second.
const SHOP_CONNECTIONS: u32 = 8;
const SHOP_GAP: Duration = Duration::from_millis(80);
/// Together they submit 20 login codes a second.
const CODE_CONNECTIONS: u32 = 4;
const CODE_GAP: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_mins(10);

pub async fn run() -> Result<()> {
    let (count, delay) = (setting("MESSAGES", 20_000), Duration::from_millis(setting("DELAY_MS", 1) as u64));
    let subscriber = Subscriber::start().await?;
    let settings = format!("{UNLIMITED}\n{}", subscriber.settings);
    let mut deployment = Deployment::start(Database::at_a_distance(delay).await?, 1, LATENCY, &settings).await?;
    let round_trip = deployment.database.round_trip().await?;
    let measured = timeout(PATIENCE, measure(&mut deployment, &subscriber, count));
    let mut figures = measured.await.context("some message did not close, or had no callback")??;
    deployment.remove().await?;

    figures.push(("`SELECT 1` on that database", format!("{round_trip:.1} ms")));
    print_table(
        &format!(
            "A bulk job of {count} beside other traffic, with PostgreSQL {delay:?} away and a provider that takes {LATENCY:?}"
        ),
        &titles(&["", "PostgreSQL"]),
        &Vec::from_iter(figures.into_iter().map(|(what, figure)| vec![what.to_owned(), figure])),
    );
    Ok(())
}

async fn measure(
    Deployment { servers, provider, .. }: &mut Deployment,
    subscriber: &Subscriber,
    count: usize,
) -> Result<Vec<(&'static str, String)>> {
    let (server, traffic) = (&servers[0], Traffic::default());
    let mut statements = server.connect_as("statements").await?;
    let (shop, accounts) = (server.create_key("shop", &[])?, server.create_key("accounts", &[])?);
    let job = Vec::from_iter((0..count).map(|_| traffic.email("low")));
    let (job_webhooks, started) = (traffic.webhooks.get(), Instant::now());

    // The others' webhooks count too, so they stop a little before the job's end and never after it.
    let during_job = || provider.acknowledged() < job_webhooks;
    let client = async |token, gap, message: &dyn Fn() -> String| {
        paced(Connection::open(server.address, token).await?, gap, || during_job().then(message)).await
    };
    let (email, code) = (|| traffic.email("normal"), || traffic.login_code());
    let submit_job = async {
        for batch in job.chunks(BATCH) {
            load::submit_batch(&mut statements, batch.iter().cloned()).await?;
        }
        anyhow::Ok(())
    };
    let ((), _, codes) = tokio::try_join!(
        submit_job,
        try_join_all((0..SHOP_CONNECTIONS).map(|_| client(&shop, SHOP_GAP, &email))),
        try_join_all((0..CODE_CONNECTIONS).map(|_| client(&accounts, CODE_GAP, &code))),
    )?;
    let calls = HashMap::<_, _>::from_iter(provider.finish(traffic.webhooks.get()).await?);
    let (messages, closed_after) = (traffic.messages.get(), started.elapsed());
    let delays = subscriber.finish(messages).await?;
    let told_after = started.elapsed();

    let sent = server.count("SENT").await?;
    ensure!(sent == traffic.delivered.get(), "{sent} messages ended SENT, and not {}", traffic.delivered.get());
    let wait = |(id, turn)| Ok(millis(*calls.get(&id).context("a login code was not sent")? - turn));
    let waits = codes.into_iter().flatten().map(wait).collect::<Result<Vec<_>>>()?;
    ensure!(!waits.is_empty(), "the job ended before the first login code, so raise MESSAGES");
    let spread = |times: Vec<f64>| format!("{:.0} ms; {:.0} ms", median(times.clone()), percentile(times, 0.99));
    Ok(vec![
        ("Messages; of those, `critical`", format!("{messages}; {}", waits.len())),
        ("Messages closed a second", format!("{:.0}", messages as f64 / closed_after.as_secs_f64())),
        ("Callbacks a second", format!("{:.0}", messages as f64 / told_after.as_secs_f64())),
        ("From a closing to its callback: median; p99", spread(delays)),
        ("From the last closing to the last callback", format!("{:.0} ms", millis(told_after - closed_after))),
        ("From a `critical` submission to the provider: median; p99", spread(waits)),
        ("Peak memory", format!("{:.0} MB", server.peak_memory()?)),
    ])
}
