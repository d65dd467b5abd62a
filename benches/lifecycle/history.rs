//! Whether anything slows down as the history grows. The history is made by the service itself.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hyper::Method;
use sea_orm::{ConnectionTrait, DbBackend, TransactionTrait};

use crate::comparison::Contender;
use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{median, millis, print_table};
use crate::provider::{Provider, correlation_id};
use crate::responsiveness::{backlog, time_to_provider};
use crate::{load, setting};

const SCHEDULED: usize = 100_000;
/// One in this many is submitted already expired, so that the history has dead letters too.
const DEAD_EVERY: usize = 50;

/// One column of the table: what was measured, and its figure.
type Figures = Vec<(String, String)>;

pub async fn run() -> Result<()> {
    let largest = setting("HISTORY", 1_000_000);
    let (mut header, mut columns) = (vec![String::new()], Vec::new());
    for engine in Engine::chosen() {
        let (database, mut closed) = (Database::create(engine).await?, 0);
        for size in [largest / 10, largest] {
            eprintln!("{}: making a history of {size}", engine.name());
            let mut figures =
                grow(&database, size.saturating_sub(closed), if closed == 0 { SCHEDULED } else { 0 }).await?;
            closed = size;
            figures.extend(measure(&database, engine).await?);
            figures.extend(if size == largest { purge(&database).await? } else { Figures::new() });
            header.push(format!("{}, {size}", engine.name()));
            columns.push(figures);
        }
        database.remove().await?;
    }
    let row = |(place, (what, _)): (usize, &(String, String))| {
        let cells =
            columns.iter().map(|figures| figures.get(place).map(|(_, figure)| figure.clone()).unwrap_or_default());
        std::iter::once(what.clone()).chain(cells).collect()
    };
    let rows: Vec<_> = columns[1].iter().enumerate().map(row).collect();
    print_table(&format!("With this many closed messages, and {SCHEDULED} scheduled"), &header, &rows);
    Ok(())
}

async fn start(database: &Database, settings: &str) -> Result<(Server, Provider)> {
    let mut provider = Provider::start(Duration::ZERO)?;
    let server = Server::remito(database, &provider, &format!("{UNLIMITED}\n{settings}")).await?;
    provider.report_to(&[&server.address]).await?;
    Ok((server, provider))
}

/// All the new messages wait at once, before any is sent.
async fn grow(database: &Database, count: usize, scheduled: usize) -> Result<Figures> {
    let (server, mut provider) = start(database, "").await?;
    load::fill(&server, scheduled, |_| r#","send_at":"2099-01-01T00:00:00Z""#.to_owned()).await?;
    let fields = |place: usize| match place % DEAD_EVERY {
        0 => r#","expires_at":"2020-01-01T00:00:00Z""#.to_owned(),
        _ => format!(r#","external_id":"order-{place}""#),
    };
    backlog(&server, load::fill(&server, count, fields)).await?;
    provider.finish(count - count.div_ceil(DEAD_EVERY)).await?;
    database.catch_up().await?;
    Ok(vec![("Peak memory, with them all waiting".to_owned(), format!("{:.0} MB", server.peak_memory()?))])
}

async fn measure(database: &Database, engine: Engine) -> Result<Figures> {
    let count = setting("MESSAGES", 20_000);
    let (mut on_empty, mut on_full, mut last) = (Vec::new(), Vec::new(), Default::default());
    for _ in 0..setting("ROUNDS", 3) {
        on_empty.push(Contender::Remito(engine).measure(count).await?.per_second);
        let (server, mut provider) = start(database, "").await?;
        let run = load::lifecycles(&server, &mut provider, count).await?;
        on_full.push(run.per_second);
        last = run.ids[count / 2];
    }
    let (on_empty, on_full) = (median(on_empty), median(on_full));
    let mut figures =
        vec![("Lifecycles a second".to_owned(), format!("{on_full:.0}, {:.2} of empty", on_full / on_empty))];

    let (server, _provider) = start(database, "").await?;
    let mut connection = server.connect().await?;
    let recipient =
        connection.get(&format!("/v1/messages/{last}")).await?["to"].as_str().unwrap_or_default().to_owned();
    for (what, method, path) in [
        ("Trace by correlation ID", Method::GET, format!("/v1/trace?q={}", correlation_id(last))),
        ("Trace by recipient", Method::GET, format!("/v1/trace?q={recipient}")),
        ("Trace by external ID", Method::GET, "/v1/trace?q=order-1001".to_owned()),
        ("List of `PENDING`", Method::GET, "/v1/messages?state=PENDING".to_owned()),
        ("Stats", Method::GET, "/v1/stats".to_owned()),
        ("Metrics", Method::GET, "/metrics".to_owned()),
        ("Reconciliation with nothing to do", Method::POST, "/v1/reconcile".to_owned()),
    ] {
        figures.push((what.to_owned(), format!("{:.1} ms", time(&server, method, &path).await?)));
    }
    let mut slowest = (0.0, String::new());
    for page in console_pages(&recipient) {
        let took = time(&server, Method::GET, &page).await?;
        slowest = if took > slowest.0 { (took, page) } else { slowest };
    }
    eprintln!("the slowest console page is {}", slowest.1);
    figures.push(("The slowest console page".to_owned(), format!("{:.1} ms", slowest.0)));
    Ok(figures)
}

fn console_pages(recipient: &str) -> Vec<String> {
    let pages = [
        "",
        "/overview",
        "/dead-letters",
        "/dead-letters/replay",
        "/suppressions",
        "/trace?q=nothing",
        &format!("/trace?q={recipient}"),
    ];
    let lists =
        ["PENDING", "QUEUED", "SENT", "BOUNCED", "DEAD_LETTER"].map(|state| format!("/console/messages?state={state}"));
    pages.iter().map(|page| format!("/console{page}")).chain(lists).collect()
}

/// The median of nine, in milliseconds.
async fn time(server: &Server, method: Method, path: &str) -> Result<f64> {
    let (mut connection, mut times) = (server.connect().await?, Vec::new());
    for _ in 0..9 {
        let asked = Instant::now();
        connection.call(method.clone(), path, String::new()).await?;
        times.push(millis(asked.elapsed()));
    }
    Ok(median(times))
}

/// Sends while an old snapshot is open and retention is removing the whole history.
async fn purge(database: &Database) -> Result<Figures> {
    let reader = database.connect().await?;
    let snapshot = reader.begin().await?;
    if reader.get_database_backend() == DbBackend::Postgres {
        snapshot.execute_unprepared("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
    }
    snapshot.execute_unprepared("SELECT * FROM remito_providers").await?;
    let settings = "[retention]\ncontent = \"5s\"\nmessages = \"5s\"\n[reconcile]\nschedule = \"* * * * * *\"";
    let (server, mut provider) = start(database, settings).await?;
    let (before, count, started) = (server.count("SENT").await?, setting("MESSAGES", 20_000), Instant::now());
    let mut rates = Vec::new();
    for _ in 0..3 {
        rates.push(load::lifecycles(&server, &mut provider, count).await?.per_second);
    }
    let latency = time_to_provider(&server, &mut provider).await?;
    let left = server.count("SENT").await?;
    let purged = (before + 3 * count + 100).saturating_sub(left);
    ensure!(purged > 0, "the purge removed nothing");
    if left <= 3 * count {
        eprintln!("no figures for the purge: with so short a history, it ended before they were taken");
        return Ok(Figures::new());
    }
    Ok(vec![
        ("In a purge, with an old snapshot open: lifecycles a second".to_owned(), format!("{:.0}", median(rates))),
        ("In that purge: submission to provider".to_owned(), format!("{latency:.1} ms")),
        (
            "In that purge: messages removed a second".to_owned(),
            format!("{:.0}", purged as f64 / started.elapsed().as_secs_f64()),
        ),
    ])
}
