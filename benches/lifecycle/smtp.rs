//! The same lifecycle, with each message handed over by SMTP and by HTTP.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::try_join_all;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use uuid::Uuid;

use crate::comparison::Contender;
use crate::contender::{UNLIMITED, free_address};
use crate::database::{Database, Engine as Kind};
use crate::deployment::Deployment;
use crate::fate::Fate;
use crate::figures::{median, print_table, titles};
use crate::load::{CONNECTIONS, new_address};
use crate::setting;

struct Client(BufReader<TcpStream>);

impl Client {
    /// Any reply but a success is an error.
    async fn say(&mut self, text: &str, replies: usize) -> Result<()> {
        self.0.write_all(text.as_bytes()).await?;
        for _ in 0..replies {
            let mut reply = String::new();
            self.0.read_line(&mut reply).await?;
            ensure!(reply.starts_with(['2', '3']), "{reply}");
        }
        Ok(())
    }
}

/// Lifecycles a second. Each mail has a `Message-ID`, and so an idempotency key and an event more than by HTTP.
async fn measure(kind: Kind, count: usize) -> Result<f64> {
    let address = free_address()?;
    let settings = format!("{UNLIMITED}\n[smtp]\nlisten = \"{address}\"");
    let mut deployment = Deployment::start(Database::create(kind).await?, 1, Duration::ZERO, &settings).await?;
    let login = format!("AUTH PLAIN {}\r\n", BASE64_STANDARD.encode(format!("\0a\0{}", deployment.servers[0].token)));
    let text = format!("{}{}", Fate::Delivered.mark(), "Court 2 is yours at six tonight.\r\n".repeat(31));
    let (left, started) = (Cell::new(count), Instant::now());
    let submit = async |_| {
        let mut client = Client(BufReader::new(TcpStream::connect(address).await?));
        client.say("", 1).await?;
        client.say(&login, 1).await?;
        while left.replace(left.get().saturating_sub(1)) > 0 {
            let (to, id) = (new_address(), Uuid::new_v4());
            client.say(&format!("MAIL FROM:<club@example.org>\r\nRCPT TO:<{to}>\r\nDATA\r\n"), 3).await?;
            let head =
                format!("From: club@example.org\r\nTo: {to}\r\nMessage-ID: <{id}@club>\r\nSubject: Your booking");
            client.say(&format!("{head}\r\n\r\n{text}.\r\n"), 1).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..CONNECTIONS).map(submit)).await?;
    let calls = deployment.provider.finish(count).await?.len();
    let per_second = count as f64 / started.elapsed().as_secs_f64();
    ensure!(
        [calls, deployment.servers[0].count("SENT").await?] == [count; 2],
        "not every mail ended SENT exactly once"
    );
    deployment.remove().await?;
    Ok(per_second)
}

pub async fn run() -> Result<()> {
    let (count, rounds, mut rows) = (setting("MESSAGES", 10_000), setting("ROUNDS", 3), Vec::new());
    for kind in Kind::chosen() {
        let (mut by_http, mut by_smtp) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            by_http.push(Contender::Remito(kind).measure(count).await?.per_second);
            by_smtp.push(measure(kind, count).await?);
        }
        let (by_http, by_smtp) = (median(by_http), median(by_smtp));
        let figures = [format!("{by_http:.0}"), format!("{by_smtp:.0}"), format!("{:.2}", by_smtp / by_http)];
        rows.push([kind.name().to_string()].into_iter().chain(figures).collect());
    }
    let title = format!("{count} lifecycles, {CONNECTIONS} connections, medians of {rounds}");
    print_table(&title, &titles(&["", "By HTTP", "By SMTP", "SMTP over HTTP"]), &rows);
    Ok(())
}
