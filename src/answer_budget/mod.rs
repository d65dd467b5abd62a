//! The memory that a router's answers may hold, from before they are read from the database until
//! they have left.
//!
//! Only the store can tell how large an answer will be, and only the router knows when it has left.
//! So a request's [`AnswerReservation`] is kept with its task, where [`reserve`] finds it. Commands and
//! workers have none, and are never refused.

mod outgoing;
mod pool;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, Bytes};
use tokio::sync::OwnedSemaphorePermit;

use self::pool::Pool;
use crate::body_budget::MEGABYTE;
use crate::clock::Clock;
use crate::telemetry::metrics::Metrics;

/// An answer up to this size needs no room, so nothing can starve it. A socket takes it whole.
pub(crate) const SMALL_ANSWER: usize = 64 * 1024;
/// Answers up to this size have a pool of their own, so that they never wait behind attachments.
const MEDIUM_ANSWER: usize = 2 * MEGABYTE;
const ROOM_FOR_MEDIUM: usize = 32 * MEGABYTE;
/// Two of the largest messages, so that one slow download holds nobody up.
const ROOM_FOR_LARGE: usize = 64 * MEGABYTE;
const ROOM_FOR_BATCHES: usize = 32 * MEGABYTE;
/// Long enough for answers that are leaving at a good pace to be gone.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(2);
/// Long enough for a client that has stopped reading to lose its room.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(30);

tokio::task_local! {
    static RESERVATION: Arc<AnswerReservation>;
}

#[derive(Debug, thiserror::Error)]
#[error("too many large answers are in progress; try again")]
pub(crate) struct NoRoomForAnswer;

pub(crate) struct AnswerBudget {
    medium: Arc<Pool>,
    large: Arc<Pool>,
    /// Apart from the others, so that readers cannot hold up submissions.
    batches: Arc<Pool>,
    metrics: Arc<Metrics>,
}

impl AnswerBudget {
    pub(crate) fn new(clock: &Clock, metrics: &Arc<Metrics>) -> Self {
        let [medium, large, batches] = [ROOM_FOR_MEDIUM, ROOM_FOR_LARGE, ROOM_FOR_BATCHES]
            .map(|size| Arc::new(Pool::new(size, clock.clone(), metrics.clone())));
        Self { medium, large, batches, metrics: metrics.clone() }
    }

    fn pool_for(&self, bytes: usize) -> &Arc<Pool> {
        if bytes <= MEDIUM_ANSWER { &self.medium } else { &self.large }
    }
}

/// The room of one answer, or of one page of a stream.
pub(crate) struct AnswerReservation {
    budget: Arc<AnswerBudget>,
    longest_wait: Duration,
    held: Mutex<Option<(Arc<Pool>, OwnedSemaphorePermit)>>,
}

impl AnswerReservation {
    pub(crate) fn new(budget: &Arc<AnswerBudget>, longest_wait: Duration) -> Arc<Self> {
        Arc::new(Self { budget: budget.clone(), longest_wait, held: Mutex::default() })
    }

    /// Does the work with this as the reservation that [`reserve`] grows.
    pub(crate) fn covering<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        RESERVATION.scope(self.clone(), work)
    }

    fn held(&self) -> MutexGuard<'_, Option<(Arc<Pool>, OwnedSemaphorePermit)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How much it must take from `pool` to hold this many bytes. An answer larger than the pool
    /// takes all of it.
    fn lacking(&self, pool: &Arc<Pool>, bytes: usize) -> Option<usize> {
        let wanted = bytes.min(pool.size());
        match &*self.held() {
            _ if bytes <= SMALL_ANSWER => None,
            Some((_, held)) if held.num_permits() >= wanted => None,
            Some((from, held)) if Arc::ptr_eq(from, pool) => Some(wanted - held.num_permits()),
            _ => Some(wanted),
        }
    }

    fn add(&self, pool: &Arc<Pool>, more: OwnedSemaphorePermit) {
        match &mut *self.held() {
            Some((from, held)) if Arc::ptr_eq(from, pool) => held.merge(more),
            other => *other = Some((pool.clone(), more)),
        }
    }

    fn try_grow_to(&self, bytes: usize) -> bool {
        let pool = self.budget.pool_for(bytes);
        self.lacking(pool, bytes)
            .is_none_or(|lacking| pool.try_take(lacking).map(|more| self.add(pool, more)).is_some())
    }

    async fn grow_to(&self, pool: &Arc<Pool>, bytes: usize, longest_wait: Duration) -> Result<(), NoRoomForAnswer> {
        if let Some(lacking) = self.lacking(pool, bytes) {
            let more = tokio::time::timeout(longest_wait, pool.take(lacking)).await.ok().flatten();
            self.add(pool, more.ok_or_else(|| self.refuse())?);
        }
        Ok(())
    }

    fn refuse(&self) -> NoRoomForAnswer {
        self.budget.metrics.requests_shed.add(1);
        NoRoomForAnswer
    }

    /// The body of an answer that can be asked for again. It does not wait for any room that it
    /// lacks, since the bytes are in memory already.
    pub(crate) fn send_if_room(&self, answer: Bytes) -> Result<Body, NoRoomForAnswer> {
        if self.try_grow_to(answer.len()) { Ok(self.send(answer)) } else { Err(self.refuse()) }
    }

    /// The body of an answer that must not be lost. It keeps as much room as it needs and can get.
    pub(crate) fn send(&self, answer: Bytes) -> Body {
        self.try_grow_to(answer.len());
        match self.held().take().filter(|_| answer.len() > SMALL_ANSWER) {
            Some((pool, mut room)) => {
                drop(room.split(room.num_permits().saturating_sub(answer.len())));
                Body::new(pool.send(answer, room))
            }
            None => answer.into(),
        }
    }
}

/// Makes room for an answer of this many bytes in all, if that takes no waiting.
pub(crate) fn try_reserve(bytes: usize) -> bool {
    RESERVATION.try_with(|reservation| reservation.try_grow_to(bytes)).unwrap_or(true)
}

/// Makes room for an answer of this many bytes in all.
pub(crate) async fn reserve(bytes: usize) -> Result<(), NoRoomForAnswer> {
    let Ok(reservation) = RESERVATION.try_with(Arc::clone) else { return Ok(()) };
    reservation.grow_to(reservation.budget.pool_for(bytes), bytes, reservation.longest_wait).await
}

/// Makes room for the results of a batch, which waits as long as a body does.
pub(crate) async fn reserve_for_batch(bytes: usize) -> Result<(), NoRoomForAnswer> {
    let Ok(reservation) = RESERVATION.try_with(Arc::clone) else { return Ok(()) };
    reservation.grow_to(&reservation.budget.batches, bytes, LONG_WAIT).await
}
