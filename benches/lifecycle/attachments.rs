//! Whether memory grows with a backlog of large messages.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::contender::UNLIMITED;
use crate::database::{Database, Engine};
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::load;

const SENDERS: usize = 16;

pub async fn run() -> Result<()> {
    let mut rows = Vec::new();
    for engine in Engine::chosen() {
        let (short, long) = (peak_memory(engine, 32).await?, peak_memory(engine, 256).await?);
        rows.push(vec![engine.name().to_owned(), format!("{short:.0} MB"), format!("{long:.0} MB")]);
    }
    let title = format!("Peak memory for messages of 2 MB, from {SENDERS} connections");
    print_table(&title, &titles(&["", "32 messages", "256 messages"]), &rows);
    Ok(())
}

async fn peak_memory(engine: Engine, count: usize) -> Result<f64> {
    let attachment = format!(r#","attachments":[{{"filename":"a.pdf","content":"{}"}}]"#, "QUJD".repeat(512 * 1024));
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
    server.resume().await?;
    deployment.provider.finish(count).await?;
    let megabytes = server.peak_memory()?;
    deployment.remove().await?;
    Ok(megabytes)
}
