//! The one source of the time, and of the IDs and jitter that go with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use uuid::{ContextV7, Uuid};

use crate::domain::time::Timestamp;

/// The time as Remito sees it. Clones share one clock.
///
/// A test can move it forward in place of sleeping: backoffs, leases, timeouts and `send_at` all
/// follow. Cron schedules keep to the real time.
#[derive(Clone, Debug)]
pub struct Clock {
    stopped_at: Option<Timestamp>,
    ahead: Arc<watch::Sender<Duration>>,
    id_sequence: Arc<Mutex<ContextV7>>,
    chance: Arc<Mutex<fastrand::Rng>>,
    /// Kept only for the test server.
    sleepers: Option<Arc<Sleepers>>,
}

/// How many tasks are waiting for each time.
#[derive(Debug, Default)]
struct Sleepers(Mutex<BTreeMap<Timestamp, usize>>);

impl Sleepers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Timestamp, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, deadline: Timestamp) -> Sleeper<'_> {
        *self.lock().entry(deadline).or_default() += 1;
        Sleeper { among: self, deadline }
    }
}

/// Counted until it is dropped.
struct Sleeper<'a> {
    among: &'a Sleepers,
    deadline: Timestamp,
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        let mut waiting = self.among.lock();
        if let Some(count @ 2..) = waiting.remove(&self.deadline) {
            waiting.insert(self.deadline, count - 1);
        }
    }
}

impl Clock {
    /// The system's time.
    pub fn system() -> Self {
        Self {
            stopped_at: None,
            ahead: Arc::default(),
            id_sequence: Arc::new(Mutex::new(ContextV7::new())),
            chance: Arc::default(),
            sleepers: None,
        }
    }

    /// The system's time, on a clock that knows its [next wake](Clock::next_wake).
    pub(crate) fn for_test_server() -> Self {
        Self { sleepers: Some(Arc::default()), ..Self::system() }
    }

    /// A clock that moves only when it is advanced. Jitter is then the same on every run.
    pub fn stopped_at(time: Timestamp) -> Self {
        let chance = fastrand::Rng::with_seed(time.millis().unsigned_abs());
        Self { stopped_at: Some(time), chance: Arc::new(Mutex::new(chance)), ..Self::system() }
    }

    /// The present instant.
    pub fn now(&self) -> Timestamp {
        self.stopped_at.unwrap_or_else(|| SystemTime::now().into()) + *self.ahead.borrow()
    }

    /// Moves the clock forward, and wakes whatever was waiting for a time now past.
    pub fn advance(&self, by: Duration) {
        self.ahead.send_modify(|ahead| *ahead = ahead.saturating_add(by));
    }

    /// A UUIDv7 that sorts after every earlier one from this clock.
    pub(crate) fn new_id(&self) -> Uuid {
        let since_epoch = self.now().since(Timestamp::EARLIEST);
        let sequence = self.id_sequence.lock().unwrap_or_else(PoisonError::into_inner);
        Uuid::new_v7(uuid::Timestamp::from_unix(&*sequence, since_epoch.as_secs(), since_epoch.subsec_nanos()))
    }

    pub(crate) fn chance(&self) -> fastrand::Rng {
        self.chance.lock().unwrap_or_else(PoisonError::into_inner).fork()
    }

    /// The earliest time that a task is sleeping until. It is in the past while that task has yet to wake.
    pub(crate) fn next_wake(&self) -> Option<Timestamp> {
        self.sleepers.as_ref()?.lock().keys().next().copied()
    }

    pub(crate) async fn sleep_until(&self, deadline: Timestamp) {
        let _counted = self.sleepers.as_ref().map(|sleepers| sleepers.add(deadline));
        self.pause_until(deadline).await;
    }

    /// As [`Clock::sleep_until`], between two polls. It is no [next wake](Clock::next_wake), since nothing is due then.
    pub(crate) async fn pause_until(&self, deadline: Timestamp) {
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
