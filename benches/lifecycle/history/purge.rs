//! Sending while an old snapshot is open and retention is removing the whole history.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sea_orm::{ConnectionTrait, DbBackend, TransactionTrait};

use super::{Figures, start};
use crate::database::Database;
use crate::figures::median;
use crate::{load, setting};

const LONE_MESSAGES: usize = 100;

pub async fn measure(database: &Database) -> Result<Figures> {
    let reader = database.connect().await?;
    let snapshot = reader.begin().await?;
    if reader.get_database_backend() == DbBackend::Postgres {
        snapshot.execute_unprepared("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
    }
    snapshot.execute_unprepared("SELECT * FROM remito_keys").await?;
    let settings = "[retention]\ncontent = \"5s\"\nmessages = \"5s\"\n[reconcile]\nschedule = \"* * * * * *\"";
    let (server, mut provider) = start(database, settings).await?;
    let (before, count, started) = (server.count("SENT").await?, setting("MESSAGES", 20_000), Instant::now());
    let mut rates = Vec::new();
    for _ in 0..3 {
        rates.push(load::lifecycles(&server, &mut provider, count).await?.per_second);
    }
    let latency =
        load::lone_messages(&server, &mut provider, LONE_MESSAGES, Duration::from_millis(30)).await?.to_provider;
    let left = server.count("SENT").await?;
    let purged = (before + 3 * count + LONE_MESSAGES).saturating_sub(left);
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
