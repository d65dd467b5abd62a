//! The work measured: submit, durable 202, provider call, correlation ID stored, signed webhook, SENT stored.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde::Deserialize;
use uuid::Uuid;

use crate::contender::Server;
use crate::figures::{millis, percentile};
use crate::provider::Provider;

pub const CONNECTIONS: usize = 64;

/// An email of 1 KB to a recipient of its own. `more` is further fields, each after a comma.
pub fn message(more: &str) -> String {
    let (recipient, text) = (fastrand::u64(..), "Court 2 is yours at six tonight. ".repeat(31));
    format!(
        r#"{{"channel":"email","to":"user{recipient}@example.com","subject":"Your booking","text":"{text}"{more}}}"#
    )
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
    let connections = try_join_all((0..CONNECTIONS).map(|_| server.connect())).await?;
    let (left, started) = (&Cell::new(count), Instant::now());
    let submit = async |mut connection: crate::http::Connection| {
        let mut submitted = Vec::new();
        while left.replace(left.get().saturating_sub(1)) > 0 {
            let (body, asked) = (message(""), Instant::now());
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

/// Submits in batches, which is quicker, for a run that measures something else.
pub async fn fill(server: &Server, count: usize, more: impl Fn(usize) -> String) -> Result<()> {
    const BATCH: usize = 500;
    let mut connection = server.connect().await?;
    for first in (0..count).step_by(BATCH) {
        let messages: Vec<_> = (first..count.min(first + BATCH)).map(|place| message(&more(place))).collect();
        connection.post("/v1/messages/batch", format!(r#"{{"messages":[{}]}}"#, messages.join(","))).await?;
    }
    Ok(())
}
