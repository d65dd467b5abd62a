//! What the tests stand on: a database each, a service on loopback, the sandbox, and a clock.

mod app;
mod client;
mod database;
mod process;
mod relay;
mod settings;

use std::io::Write;
use std::time::{Duration, Instant};

pub use app::{App, Setup};
pub use client::{Answer, Client, email};
pub use database::{Database, connect};
pub use process::{Process, Ran, remito, remito_at};
pub use relay::Relay;
pub use settings::{ADMIN_TOKEN, gateway, lay_over, to_toml};

/// Makes each function a test on SQLite and a test on PostgreSQL.
macro_rules! on_both_databases {
    ($($(#[$meta:meta])* async fn $name:ident($database:ident: &Database) $body:block)+) => {$(
        $(#[$meta])*
        async fn $name($database: &$crate::harness::Database) $body

        mod $name {
            #[tokio::test]
            async fn sqlite() {
                let database = $crate::harness::Database::sqlite();
                Box::pin(super::$name(&database)).await;
                database.finish().await;
            }

            #[tokio::test]
            async fn postgres() {
                let Some(database) = $crate::harness::Database::postgres().await else { return };
                Box::pin(super::$name(&database)).await;
                database.finish().await;
            }
        }
    )+};
}

/// Says that the present test cannot run here, past the test runner's capture. In CI that fails it.
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI may skip nothing, but {why}");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {why}");
}

/// Waits for something that needs no move of the clock. The limit only ends a test that has failed.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        tokio::time::sleep(pause).await;
        pause = (pause * 5 / 4).min(Duration::from_millis(50));
    }
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

pub const fn hours(count: u64) -> Duration {
    Duration::from_hours(count)
}
