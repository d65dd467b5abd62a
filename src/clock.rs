//! The one source of the time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use crate::domain::time::Timestamp;

/// The time as Remito sees it. Clones share one clock.
///
/// A test can move it forward in place of sleeping: backoffs, leases, timeouts and `send_at` all
/// follow. Cron schedules keep to the real time.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    stopped_at: Option<Timestamp>,
    ahead: Arc<watch::Sender<Duration>>,
}

impl Clock {
    /// The system's time.
    pub fn system() -> Self {
        Self::default()
    }

    /// A clock that moves only when it is advanced.
    pub fn stopped_at(time: Timestamp) -> Self {
        Self { stopped_at: Some(time), ..Self::default() }
    }

    /// The present instant.
    pub fn now(&self) -> Timestamp {
        self.stopped_at.unwrap_or_else(|| SystemTime::now().into()) + *self.ahead.borrow()
    }

    /// Moves the clock forward, and wakes whatever was waiting for a time now past.
    pub fn advance(&self, by: Duration) {
        self.ahead.send_modify(|ahead| *ahead = ahead.saturating_add(by));
    }

    pub(crate) async fn sleep_until(&self, deadline: Timestamp) {
        let mut moved = self.ahead.subscribe();
        while self.now() < deadline {
            tokio::select! {
                () = tokio::time::sleep(deadline.since(self.now())), if self.stopped_at.is_none() => {}
                _ = moved.changed() => {}
            }
        }
    }

    /// `None` if `deadline` comes first.
    pub(crate) async fn before<T>(&self, deadline: Timestamp, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.sleep_until(deadline) => None,
        }
    }
}
