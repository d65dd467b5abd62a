//! Whether memory grows with a backlog of large messages.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::contender::UNLIMITED;
use crate::database::{Database, Engine};
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::{load, setting};

const SENDERS: usize = 16;

pub async fn run() -> Result<()> {
    let mut rows = Vec::new();
    for engine in Engine::chosen() {
        for count in [2 * SENDERS, setting("BACKLOG", 256).next_multiple_of(SENDERS)] {
            let [stored, sent] = peak_memory(engine, count).await?.map(|megabytes| format!("{megabytes:.0} MB"));
            rows.push(vec![engine.name().to_owned(), count.to_string(), stored, sent]);
        }
    }
    let title = format!("Peak memory for messages of 2 MB, from {SENDERS} connections");
    print_table(&title, &titles(&["", "Backlog", "Until all were stored", "Until all were sent"]), &rows);
    Ok(())
}

async fn peak_memory(engine: Engine, count: usize) -> Result<[f64; 2]> {
    // In base64 it is 2 MB.
    let attachment = load::attachment(1536 * 1024);
    let database = Database::create(engine).await?;
    let mut deployment = Deployment::start(database, 1, Duration::from_millis(50), UNLIMITED).await?;
    let server = &deployment.servers[0];
    let submit = async |_| {
        let mut connection = server.connect().await?;
        for _ in 0..count / SENDERS {
            connection.post("/v1/messages", load::message(&attachment)).await?;
        }
        anyhow::Ok(())
    };
    server.pause().await?;
    try_join_all((0..SENDERS).map(submit)).await?;
    let stored = server.peak_memory()?;
    server.resume().await?;
    deployment.provider.finish(count).await?;
    let sent = server.peak_memory()?;
    deployment.remove().await?;
    Ok([stored, sent])
}
