//! The work measured: submit, durable 202, provider call, correlation ID stored, signed webhook, SENT stored.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde::Deserialize;
use uuid::Uuid;

use crate::contender::Server;
use crate::fate::Fate;
use crate::figures::{median, millis, percentile};
use crate::http::Connection;
use crate::provider::Provider;

pub const CONNECTIONS: usize = 64;
pub const BATCH: usize = 500;
pub const SENTENCE: &str = "Court 2 is yours at six tonight. ";

/// An email of 1 KB to a recipient of its own. `more` is further fields, each after a comma.
pub fn message(more: &str) -> String {
    message_to("email", &new_address(), Fate::Delivered, more)
}

pub fn message_to(channel: &str, to: &str, fate: Fate, more: &str) -> String {
    let (subject, sentences) = if channel == "email" { (r#","subject":"Your booking""#, 31) } else { ("", 4) };
    let (mark, text) = (fate.mark(), SENTENCE.repeat(sentences));
    format!(r#"{{"channel":"{channel}","to":"{to}"{subject},"text":"{mark}{text}"{more}}}"#)
}

/// The further field of an email with one attachment of this size.
pub fn attachment(bytes: usize) -> String {
    format!(r#","attachments":[{{"filename":"a.pdf","content":"{}"}}]"#, "QUJD".repeat(bytes / 3))
}

pub fn new_number() -> String {
    format!("+5255{:08}", fastrand::u32(..100_000_000))
}

pub fn new_address() -> String {
    format!("user{}@example.com", fastrand::u64(..))
}

#[derive(Deserialize)]
pub struct Accepted {
    pub id: Uuid,
}

pub struct Run {
    pub per_second: f64,
    pub submit_p99: f64,
    pub ids: Vec<Uuid>,
}

/// Takes `count` messages through their whole lifecycle, and checks that each was sent exactly once.
pub async fn lifecycles(server: &Server, provider: &mut Provider, count: usize) -> Result<Run> {
    lifecycles_of(|| message(""), &server.token, server, provider, count).await
}

/// The same, with other messages and another key.
pub async fn lifecycles_of(
    message: impl Fn() -> String,
    token: &str,
    server: &Server,
    provider: &mut Provider,
    count: usize,
) -> Result<Run> {
    let connections = try_join_all((0..CONNECTIONS).map(|_| Connection::open(server.address, token))).await?;
    let (left, started) = (&Cell::new(count), Instant::now());
    let submit = async |mut connection: Connection| {
        let mut submitted = Vec::new();
        while left.replace(left.get().saturating_sub(1)) > 0 {
            let (body, asked) = (message(), Instant::now());
            let answer = connection.post("/v1/messages", body).await?;
            submitted.push((serde_json::from_slice::<Accepted>(&answer)?.id, millis(asked.elapsed())));
        }
        anyhow::Ok(submitted)
    };
    let submitted = try_join_all(connections.into_iter().map(submit)).await?;
    let calls = provider.finish(count).await?;
    let per_second = count as f64 / started.elapsed().as_secs_f64();

    let (mut ids, times): (Vec<_>, _) = submitted.into_iter().flatten().unzip();
    let mut called: Vec<_> = calls.into_iter().map(|(id, _)| id).collect();
    ids.sort_unstable();
    called.sort_unstable();
    ensure!(ids == called, "{count} messages were accepted, and the provider's {} calls are not those", called.len());
    Ok(Run { per_second, submit_p99: percentile(times, 0.99), ids })
}

/// Medians from the start of a submission, in milliseconds.
pub struct LoneTimes {
    pub to_answer: f64,
    pub to_provider: f64,
}

/// Each message has an idempotency key, and comes about `gap` after the one before has closed.
pub async fn lone_messages(server: &Server, provider: &mut Provider, count: usize, gap: Duration) -> Result<LoneTimes> {
    let (mut connection, mut to_answer, mut to_provider) = (server.connect().await?, Vec::new(), Vec::new());
    for _ in 0..count {
        // An even gap could keep step with one of the service's timers.
        tokio::time::sleep(gap.mul_f64(0.8 + 0.4 * fastrand::f64())).await;
        let (body, asked) = (message(&format!(r#","idempotency_key":"{}""#, Uuid::new_v4())), Instant::now());
        connection.post("/v1/messages", body).await?;
        to_answer.push(millis(asked.elapsed()));
        to_provider.push(millis(provider.finish(1).await?[0].1 - asked));
    }
    Ok(LoneTimes { to_answer: median(to_answer), to_provider: median(to_provider) })
}

pub async fn submit_batch(connection: &mut Connection, messages: impl Iterator<Item = String>) -> Result<()> {
    let body = format!(r#"{{"messages":[{}]}}"#, messages.collect::<Vec<_>>().join(","));
    connection.post("/v1/messages/batch", body).await.map(drop)
}

/// Submits in batches, which is quicker, for a run that measures something else.
pub async fn fill(server: &Server, count: usize, more: &str) -> Result<()> {
    let mut connection = server.connect().await?;
    for first in (0..count).step_by(BATCH) {
        submit_batch(&mut connection, (first..count.min(first + BATCH)).map(|_| message(more))).await?;
    }
    Ok(())
}

/// Holds the provider back until `count` messages wait.
pub async fn backlog(server: &Server, count: usize) -> Result<()> {
    server.pause().await?;
    fill(server, count, "").await?;
    server.resume().await
}
