//! Throughput, latency and memory, for Remito and the baseline in turn.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{median, print_table, titles};
use crate::provider::Provider;
use crate::{load, setting};

#[derive(Clone, Copy)]
pub enum Contender {
    Baseline { name: &'static str, queue: &'static str },
    Remito(Engine),
}

pub struct Measured {
    pub per_second: f64,
    submit_p99: f64,
    megabytes: f64,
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
            Self::Baseline { queue, .. } => {
                (Server::baseline(&database, &provider, queue).await?, "events WHERE type = 'sent'")
            }
            Self::Remito(_) => {
                (Server::remito(&database, &provider, UNLIMITED).await?, "remito_events WHERE kind = 'delivered'")
            }
        };
        provider.report_to(&[&server.address]).await?;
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

pub async fn throughput() -> Result<()> {
    let (count, rounds) = (setting("MESSAGES", 10_000), setting("ROUNDS", 3));
    let baselines = [("pg-boss", "pgboss"), ("graphile-worker", "graphile")]
        .map(|(name, queue)| Contender::Baseline { name, queue });
    let contenders = baselines.into_iter().take(setting("BASELINES", 1)).chain(Engine::chosen().map(Contender::Remito));
    let mut results: Vec<_> = contenders.map(|contender| (contender, Vec::new())).collect();
    for round in 1..=rounds {
        for (contender, runs) in &mut results {
            let run = contender.measure(count).await?;
            eprintln!("round {round}, {}: {:.0} a second", contender.name(), run.per_second);
            runs.push(run);
        }
    }
    let medians = |runs: &[Measured]| {
        let of = |figure: fn(&Measured) -> f64| median(runs.iter().map(figure));
        (of(|run| run.per_second), of(|run| run.submit_p99), of(|run| run.megabytes))
    };
    let (first_rate, first_p99, _) = medians(&results[0].1);
    let row = |(contender, runs): &(Contender, Vec<Measured>)| {
        let (rate, p99, megabytes) = medians(runs);
        let ratios = (format!("{:.1}", rate / first_rate), format!("{:.2}", p99 / first_p99));
        vec![
            contender.name(),
            format!("{rate:.0}"),
            ratios.0,
            format!("{p99:.1} ms"),
            ratios.1,
            format!("{megabytes:.0} MB"),
        ]
    };
    let against = format!("Times {}", results[0].0.name());
    print_table(
        &format!("{count} lifecycles, {} connections, medians of {rounds}", load::CONNECTIONS),
        &titles(&["", "A second", &against, "Submit p99", &against, "Peak memory"]),
        &results.iter().map(row).collect::<Vec<_>>(),
    );
    Ok(())
}
