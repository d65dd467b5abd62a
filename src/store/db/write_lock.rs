//! Leaves SQLite's one write lock free for a share of the time.
//!
//! Another program that waits for the lock has no place in a queue: it tries again now and then. So
//! a writer that takes the lock again as soon as it lets go would starve it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// The lock is left free for one part in this many of the time that it was held: often for an
/// application, and seldom where only commands come.
const WHEN_SHARED: u32 = 3;
const WHEN_ALONE: u32 = 40;
/// A shorter pause would be lost in the timer's own delay.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(120);

#[derive(Default)]
pub(in crate::store) struct WriteLock {
    shared: AtomicBool,
    /// Until when the lock should be left free, for the time that it has been held.
    owed: Mutex<Option<Instant>>,
}

impl WriteLock {
    fn owed(&self) -> MutexGuard<'_, Option<Instant>> {
        self.owed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in crate::store) fn share(&self) {
        self.shared.store(true, Relaxed);
    }

    pub(in crate::store) fn released(&self, held: Duration) {
        let (mut owed, now) = (self.owed(), Instant::now());
        // What was owed when the lock was taken is still owed.
        let earlier = owed.map_or(Duration::ZERO, |until| (until + held).saturating_duration_since(now));
        let share = held / if self.shared.load(Relaxed) { WHEN_SHARED } else { WHEN_ALONE };
        *owed = Some(now + (earlier + share).min(LONGEST_PAUSE));
    }

    pub(in crate::store) async fn let_others_in(&self) {
        let until = self.owed().filter(|until| *until >= Instant::now() + SHORTEST_PAUSE);
        if let Some(until) = until {
            tokio::time::sleep_until(until).await;
        }
    }
}
