//! Whether anything slows down with a long history. The history is made by the service itself.

mod lists;
mod mix;
mod pages;
mod purge;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::lists::Stage;
use crate::comparison::Contender;
use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{median, print_table, titles};
use crate::provider::Provider;
use crate::{load, setting};

/// What was measured, and its figure.
type Figures = Vec<(String, String)>;

pub async fn run() -> Result<()> {
    let count = setting("HISTORY", 1_000_000);
    ensure!(count >= mix::SMALLEST, "HISTORY must be at least {}", mix::SMALLEST);
    let scheduled = count / 10;
    for engine in Engine::chosen() {
        eprintln!("{}: making a history of {count}", engine.name());
        let database = Database::create(engine).await?;
        let mut figures = grow(&database, count, scheduled).await?;
        figures.extend(against_empty(&database, engine).await?);
        if setting("PURGE", 0) > 0 {
            figures.extend(purge::measure(&database).await?);
        }
        database.remove().await?;
        let rows: Vec<_> = figures.into_iter().map(|(what, figure)| vec![what, figure]).collect();
        let title = format!("With {count} messages, and {scheduled} more that are scheduled");
        print_table(&title, &titles(&["", engine.name()]), &rows);
    }
    Ok(())
}

async fn start(database: &Database, settings: &str) -> Result<(Server, Provider)> {
    let mut provider = Provider::start(Duration::ZERO)?;
    let server = Server::remito(database, &provider, &format!("{UNLIMITED}\n{settings}")).await?;
    provider.report_to(&[server.address]).await?;
    Ok((server, provider))
}

/// All the messages wait at once, before any is sent.
async fn grow(database: &Database, count: usize, scheduled: usize) -> Result<Figures> {
    let (server, mut provider) = start(database, "").await?;
    let memory = |when: &str| anyhow::Ok((format!("Peak memory, {when}"), format!("{:.0} MB", server.peak_memory()?)));
    server.pause().await?;
    let expected = mix::submit(&server, count, scheduled).await?;
    let waiting = server.count("PENDING").await?;
    ensure!(waiting >= scheduled + expected.calls, "only {waiting} messages wait, so some were refused");
    database.catch_up().await?;
    let mut figures = vec![slowest_list(&server, Stage::Waiting, count).await?, memory("with them all waiting")?];

    server.resume().await?;
    provider.finish(expected.webhooks).await?;
    // Dead letters have no webhook to wait for.
    let deadline = Instant::now() + Duration::from_secs(120);
    while server.count("PENDING").await? + server.count("QUEUED").await? > scheduled {
        ensure!(Instant::now() < deadline, "some messages did not close");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    database.catch_up().await?;
    figures.extend([slowest_list(&server, Stage::Closed, count).await?, memory("until they had all closed")?]);
    Ok(figures)
}

/// The next slowest go to standard error, for whoever is tuning.
async fn slowest_list(server: &Server, stage: Stage, count: usize) -> Result<(String, String)> {
    let times = lists::time_all(server, stage, count).await?;
    let when = if stage == Stage::Waiting { "while they wait" } else { "once they have closed" };
    for (query, took) in times.iter().take(setting("SHOWN", 10)) {
        eprintln!("{when}: {took:.1} ms for ?{query}");
    }
    let (query, took) = times[0];
    Ok((format!("The slowest of {} lists, {when}", times.len()), format!("{took:.1} ms, `?{query}`")))
}

async fn against_empty(database: &Database, engine: Engine) -> Result<Figures> {
    let count = setting("MESSAGES", 20_000);
    let (mut on_empty, mut on_full, mut sent) = (Vec::new(), Vec::new(), Default::default());
    for _ in 0..setting("ROUNDS", 3) {
        on_empty.push(Contender::Remito(engine).measure(count).await?.per_second);
        let (server, mut provider) = start(database, "").await?;
        let run = load::lifecycles(&server, &mut provider, count).await?;
        on_full.push(run.per_second);
        sent = run.ids[count / 2];
    }
    let (on_empty, on_full) = (median(on_empty), median(on_full));
    let mut figures = vec![
        ("Lifecycles a second".to_owned(), format!("{on_full:.0}")),
        ("That, over the rate on an empty database".to_owned(), format!("{:.2}", on_full / on_empty)),
    ];
    let (server, _provider) = start(database, "").await?;
    figures.extend(pages::time_all(&server, sent).await?);
    Ok(figures)
}
