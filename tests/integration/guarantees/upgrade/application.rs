//! An application that inserts into `pending_notifications` all the time, and never tries again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use sea_orm::{ConnectionTrait, DbErr};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Database, connect, email};

/// More often than the old instance may send, so that the backlog lasts.
const EVERY: Duration = Duration::from_millis(100);

pub struct Application {
    inserted: Arc<AtomicUsize>,
    stop: CancellationToken,
    task: AbortOnDropHandle<Result<Duration, DbErr>>,
}

pub fn name(number: usize) -> String {
    format!("player-row-{number}")
}

/// The `extra` column of a row.
pub fn row(number: usize) -> Value {
    let mut message = email(&format!("{}@example.com", name(number)));
    message["external_id"] = name(number).into();
    message
}

impl Application {
    pub async fn start(database: &Database) -> Self {
        let (inserted, stop) = (Arc::<AtomicUsize>::default(), CancellationToken::new());
        let (connection, count, stopped) = (connect(&database.url).await, inserted.clone(), stop.clone());
        let task = tokio::spawn(async move {
            let mut slowest = Duration::ZERO;
            while !stopped.is_cancelled() {
                let (row, started) = (row(count.load(Ordering::SeqCst)), Instant::now());
                connection
                    .execute_unprepared(&format!("INSERT INTO pending_notifications (extra) VALUES ('{row}')"))
                    .await?;
                slowest = slowest.max(started.elapsed());
                count.fetch_add(1, Ordering::SeqCst);
                tokio::time::sleep(EVERY).await;
            }
            Ok(slowest)
        });
        Self { inserted, stop, task: AbortOnDropHandle::new(task) }
    }

    pub fn inserted(&self) -> usize {
        self.inserted.load(Ordering::SeqCst)
    }

    /// How many rows it inserted, and how long the slowest took.
    pub async fn finish(self) -> (usize, Duration) {
        self.stop.cancel();
        let slowest = self.task.await.unwrap().expect("an insert of the application's failed");
        (self.inserted.load(Ordering::SeqCst), slowest)
    }
}
