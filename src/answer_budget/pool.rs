//! Room that answers take in the order that they ask, and that slow readers lose when it is short.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use axum::body::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::outgoing::{OutgoingAnswer, Pieces};
use crate::clock::Clock;
use crate::telemetry::metrics::Metrics;

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Pool {
    size: usize,
    free: Arc<Semaphore>,
    /// Each holds more than a small answer's room, which bounds their number.
    outgoing: Mutex<Vec<Weak<OutgoingAnswer>>>,
    clock: Clock,
    metrics: Arc<Metrics>,
}

impl Pool {
    pub(super) fn new(size: usize, clock: Clock, metrics: Arc<Metrics>) -> Self {
        Self { size, free: Arc::new(Semaphore::new(size)), outgoing: Mutex::default(), clock, metrics }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    fn outgoing(&self) -> MutexGuard<'_, Vec<Weak<OutgoingAnswer>>> {
        self.outgoing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn try_take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let take = || self.free.clone().try_acquire_many_owned(bytes as u32).ok();
        take().or_else(|| {
            self.cut_off_slow_readers();
            take()
        })
    }

    /// Waits for as long as it is awaited.
    pub(super) async fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let mut turn = pin!(self.free.clone().acquire_many_owned(bytes as u32));
        loop {
            match tokio::time::timeout(LOOK_AGAIN_AFTER, &mut turn).await {
                Ok(room) => return room.ok(),
                Err(_) => self.cut_off_slow_readers(),
            }
        }
    }

    /// Whoever needs the room does this, since no server polls a body while its client reads nothing.
    fn cut_off_slow_readers(&self) {
        let cut = self.outgoing().iter().filter_map(Weak::upgrade).filter(|answer| answer.cut_off_if_slow()).count();
        self.metrics.answers_cut.add(cut);
    }

    pub(super) fn send(&self, answer: Bytes, room: OwnedSemaphorePermit) -> Pieces {
        let pieces = Pieces::new(answer, room, self.clock.clone());
        let mut outgoing = self.outgoing();
        outgoing.retain(|other| other.upgrade().is_some_and(|other| other.holds_room()));
        outgoing.push(pieces.watch());
        pieces
    }
}
