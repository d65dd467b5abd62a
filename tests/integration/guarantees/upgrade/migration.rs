//! Today's `remito migrate`, killed again and again.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::harness::{Process, minutes, remito};

#[derive(Debug, Default)]
pub struct Migration {
    pub kills: usize,
    pub last_run: Duration,
    pub all_runs: Duration,
    /// Of any run. `None` where there is no `/proc`.
    pub peak_kilobytes: Option<u64>,
}

fn peak_kilobytes(process: &Process) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.child.id()?)).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}

impl Migration {
    /// Each run may live longer than the one before, so the kills fall all through a migration of any length.
    pub async fn run(config_file: &Path, messages: usize, most_kills: usize) -> Self {
        let (mut migration, mut longest) = (Self::default(), Duration::from_micros(10_000 + messages as u64 / 2));
        while migration.kills < most_kills {
            if migration.ends_within(config_file, longest.mul_f64(0.5 + fastrand::f64() / 2.0)).await {
                assert!(migration.kills > 0, "the migration ended before the first kill");
                return migration;
            }
            migration.kills += 1;
            longest = longest.mul_f64(1.25);
        }
        assert!(migration.ends_within(config_file, minutes(60)).await, "the migration did not end");
        migration
    }

    async fn ends_within(&mut self, config_file: &Path, time: Duration) -> bool {
        let mut process = Process::spawn(remito().arg("migrate").arg("--config").arg(config_file));
        let started = Instant::now();
        while process.child.try_wait().unwrap().is_none() && started.elapsed() < time {
            self.peak_kilobytes = self.peak_kilobytes.max(peak_kilobytes(&process));
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let _ = process.child.start_kill();
        // A process that a signal ended has no code.
        let code = process.child.wait().await.unwrap().code();
        self.last_run = started.elapsed();
        self.all_runs += self.last_run;
        if code.is_some_and(|code| code != 0) {
            // Its last lines may not have been read yet.
            tokio::time::sleep(Duration::from_millis(200)).await;
            panic!("the migration failed after {} kills:\n{}", self.kills, process.output());
        }
        code.is_some()
    }
}
