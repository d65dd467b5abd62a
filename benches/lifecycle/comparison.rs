//! Throughput, latency and memory, for Remito and its rivals in turn.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{median, print_table, titles};
use crate::provider::Provider;
use crate::{load, setting};

#[derive(Clone, Copy)]
pub enum Contender {
    Baseline { name: &'static str, script: &'static str, queue: &'static str },
    Remito(Engine),
}

/// The first two are those that the others are compared with.
const BASELINES: [Contender; 3] = [
    Contender::Baseline { name: "pg-boss", script: "server.mjs", queue: "pgboss" },
    Contender::Baseline { name: "grouped commits", script: "grouped.mjs", queue: "graphile" },
    Contender::Baseline { name: "graphile-worker", script: "server.mjs", queue: "graphile" },
];

pub struct Measured {
    pub per_second: f64,
    pub submit_p99: f64,
    pub megabytes: f64,
}

impl Contender {
    fn name(self) -> String {
        match self {
            Self::Baseline { name, .. } => name.to_owned(),
            Self::Remito(engine) => format!("Remito on {}", engine.name()),
        }
    }

    /// One run, on a new process and an empty database.
    pub async fn measure(self, count: usize) -> Result<Measured> {
        let mut provider = Provider::start(Duration::ZERO)?;
        let database =
            Database::create(if let Self::Remito(engine) = self { engine } else { Engine::Postgres }).await?;
        let (server, closings) = match self {
            Self::Baseline { script, queue, .. } => {
                (Server::baseline(&database, &provider, script, queue).await?, "events WHERE type = 'sent'")
            }
            Self::Remito(_) => {
                (Server::remito(&database, &provider, UNLIMITED).await?, "remito_events WHERE kind = 'delivered'")
            }
        };
        provider.report_to(&[server.address]).await?;
        let run = load::lifecycles(&server, &mut provider, count).await?;
        let megabytes = server.peak_memory()?;
        let found = [
            server.count("SENT").await?,
            database.number(&format!("SELECT count(*) FROM {closings}")).await?,
            database.number(&format!("SELECT count(DISTINCT message_id) FROM {closings}")).await?,
        ];
        ensure!(found == [count; 3], "{}: not every message ended SENT exactly once: {found:?}", self.name());
        drop(server);
        database.remove().await?;
        Ok(Measured { per_second: run.per_second, submit_p99: run.submit_p99, megabytes })
    }
}

/// The rate, submit p99 and peak memory.
pub fn medians(runs: &[Measured]) -> (f64, f64, f64) {
    let of = |figure: fn(&Measured) -> f64| median(runs.iter().map(figure));
    (of(|run| run.per_second), of(|run| run.submit_p99), of(|run| run.megabytes))
}

pub async fn throughput() -> Result<()> {
    let (count, rounds) = (setting("MESSAGES", 10_000), setting("ROUNDS", 3));
    let baselines = setting("BASELINES", 2);
    let contenders = BASELINES.into_iter().take(baselines).chain(Engine::chosen().map(Contender::Remito));
    let mut results: Vec<_> = contenders.map(|contender| (contender, Vec::new())).collect();
    for round in 1..=rounds {
        for (contender, runs) in &mut results {
            let run = contender.measure(count).await?;
            eprintln!("round {round}, {}: {:.0} a second", contender.name(), run.per_second);
            runs.push(run);
        }
    }
    let rivals =
        Vec::from_iter(results.iter().take(baselines.min(2)).map(|(rival, runs)| (rival.name(), medians(runs))));
    let row = |(contender, runs): &(Contender, Vec<Measured>)| {
        let (rate, p99, megabytes) = medians(runs);
        let mut row = vec![contender.name(), format!("{rate:.0}")];
        row.extend(rivals.iter().map(|(_, (theirs, ..))| format!("{:.2}", rate / theirs)));
        row.push(format!("{p99:.1} ms"));
        row.extend(rivals.first().map(|(_, (_, theirs, _))| format!("{:.2}", p99 / theirs)));
        row.push(format!("{megabytes:.0} MB"));
        row
    };
    let against = Vec::from_iter(rivals.iter().map(|(name, _)| format!("Times {name}")));
    let mut header = titles(&["", "A second"]);
    header.extend(against.iter().cloned().chain(["Submit p99".to_owned()]));
    header.extend(against.into_iter().take(1).chain(["Peak memory".to_owned()]));
    print_table(
        &format!("{count} lifecycles, {} connections, medians of {rounds}", load::CONNECTIONS),
        &header,
        &results.iter().map(row).collect::<Vec<_>>(),
    );
    Ok(())
}
