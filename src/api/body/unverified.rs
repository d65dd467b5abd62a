//! The budget for bodies that anyone may have sent.
//!
//! A queue could be filled by a flood, so there is none. Room is taken as bytes arrive, and when it
//! runs out the body that has held the most for the longest is turned away. A provider's webhook
//! arrives quickly, so it outlasts both huge bodies and stalled ones.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::incoming::Room;
use super::{HeldRoom, MEGABYTE, shed};
use crate::api::problem::Problem;
use crate::telemetry::metrics::Metrics;

const ROOM: usize = 48 * MEGABYTE;
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct UnverifiedBudget {
    room: Arc<Semaphore>,
    /// The bodies that hold room and are still arriving.
    readers: Mutex<Vec<(Arc<Reader>, usize)>>,
    metrics: Arc<Metrics>,
}

struct Reader {
    since: Instant,
    turned_away: CancellationToken,
}

impl UnverifiedBudget {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        Self { room: Arc::new(Semaphore::new(ROOM)), readers: Mutex::default(), metrics }
    }

    fn readers(&self) -> MutexGuard<'_, Vec<(Arc<Reader>, usize)>> {
        self.readers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, reader: &Arc<Reader>, bytes: usize) {
        let mut readers = self.readers();
        readers.retain(|(other, _)| !Arc::ptr_eq(other, reader));
        readers.extend((bytes > 0).then(|| (reader.clone(), bytes)));
    }

    /// Turns away readers that have cost more than this one, until they make up what it lacks.
    fn make_room(&self, reader: &Reader, held: usize, lacking: usize) {
        let (mut readers, now) = (self.readers(), Instant::now());
        let cost = |reader: &Reader, bytes: usize| (now - reader.since).as_nanos() * bytes as u128;
        readers.sort_unstable_by_key(|(other, bytes)| cost(other, *bytes));
        let mut freed = 0;
        while freed < lacking
            && let Some((costliest, bytes)) = readers.pop_if(|(other, bytes)| cost(other, *bytes) > cost(reader, held))
        {
            costliest.turned_away.cancel();
            freed += bytes;
        }
    }
}

/// One body's room.
pub(super) struct UnverifiedRoom {
    budget: Arc<UnverifiedBudget>,
    /// `None` while the body is small.
    reader: Option<Arc<Reader>>,
    held: Vec<OwnedSemaphorePermit>,
}

impl UnverifiedRoom {
    pub(super) fn of(budget: &Arc<UnverifiedBudget>) -> Self {
        Self { budget: budget.clone(), reader: None, held: Vec::new() }
    }

    /// The body is whole, and can no longer be turned away.
    pub(super) fn into_held(mut self) -> HeldRoom {
        HeldRoom(std::mem::take(&mut self.held))
    }
}

impl Room for UnverifiedRoom {
    async fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        let (budget, started) = (&self.budget, Instant::now());
        let reader = self
            .reader
            .get_or_insert_with(|| Arc::new(Reader { since: started, turned_away: CancellationToken::new() }));
        let held: usize = self.held.iter().map(OwnedSemaphorePermit::num_permits).sum();
        let lacking = bytes.saturating_sub(held);
        let mut pause = Duration::from_millis(1);
        while !reader.turned_away.is_cancelled() && started.elapsed() < LONGEST_WAIT {
            if let Ok(more) = budget.room.clone().try_acquire_many_owned(lacking as u32) {
                self.held.push(more);
                budget.record(reader, bytes);
                return Ok(());
            }
            budget.make_room(reader, held, lacking.saturating_sub(budget.room.available_permits()));
            reader.turned_away.run_until_cancelled(tokio::time::sleep(pause)).await;
            pause = LOOK_AGAIN_AFTER.min(2 * pause);
        }
        Err(shed(&budget.metrics))
    }

    async fn lost(&self) -> Problem {
        let Some(reader) = &self.reader else { return std::future::pending().await };
        reader.turned_away.cancelled().await;
        shed(&self.budget.metrics)
    }
}

impl Drop for UnverifiedRoom {
    fn drop(&mut self) {
        if let Some(reader) = &self.reader {
            self.budget.record(reader, 0);
        }
    }
}
