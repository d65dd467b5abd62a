//! The memory for what authenticated clients are sending, by HTTP or SMTP. A body waits its turn for room.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::domain::message::content::LARGEST_MESSAGE;

pub(crate) const MEGABYTE: usize = 1024 * 1024;
/// A body up to this size needs no room in a budget, so nothing can starve it. The limit on
/// connections is what bounds these.
pub(crate) const SMALL: usize = 16 * 1024;
/// Parsing, checking or verifying more than this would hold up other requests.
pub(crate) const SLOW_TO_PARSE: usize = MEGABYTE / 2;

/// Each size has a queue of its own, so a body never waits behind much larger ones, and is never passed
/// by smaller ones. Most HTML emails are short.
pub(crate) const SHORT: usize = 128 * 1024;
const ROOM_FOR_SHORT: usize = 16 * MEGABYTE;
const MEDIUM: usize = MEGABYTE;
const ROOM_FOR_MEDIUM: usize = 16 * MEGABYTE;
const LONG: usize = 4 * MEGABYTE;
const ROOM_FOR_LONG: usize = 16 * MEGABYTE;
/// Two of the largest, so that one slow upload holds nobody up.
const ROOM_FOR_LARGE: usize = 2 * LARGEST_MESSAGE;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The time that a client is given to send or take this many bytes: a second for every 16 KB.
pub(crate) fn time_to_move(bytes: u64) -> Duration {
    Duration::from_micros(bytes.saturating_mul(61))
}

/// No room came in time.
#[derive(Debug)]
pub(crate) struct NoRoomForBody;

pub(crate) async fn wait_for(queue: &Arc<Semaphore>, amount: usize) -> Result<OwnedSemaphorePermit, NoRoomForBody> {
    let turn = tokio::time::timeout(LONGEST_WAIT, queue.clone().acquire_many_owned(amount as u32)).await;
    turn.ok().and_then(Result::ok).ok_or(NoRoomForBody)
}

pub(crate) struct BodyBudget {
    short: Arc<Semaphore>,
    medium: Arc<Semaphore>,
    long: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

impl Default for BodyBudget {
    fn default() -> Self {
        let [short, medium, long, large] =
            [ROOM_FOR_SHORT, ROOM_FOR_MEDIUM, ROOM_FOR_LONG, ROOM_FOR_LARGE].map(|room| Arc::new(Semaphore::new(room)));
        Self { short, medium, long, large }
    }
}

impl BodyBudget {
    /// `declared` is the size that the client has named, which is at most that of the largest message.
    pub(crate) fn reservation(&self, declared: Option<usize>) -> BodyReservation<'_> {
        BodyReservation { budget: self, declared, held: None }
    }

    /// The queue for a body of this size, and the largest that it takes.
    fn queue_for(&self, bytes: usize) -> (&Arc<Semaphore>, usize) {
        match bytes {
            ..=SHORT => (&self.short, SHORT),
            _ if bytes <= MEDIUM => (&self.medium, MEDIUM),
            _ if bytes <= LONG => (&self.long, LONG),
            _ => (&self.large, LARGEST_MESSAGE),
        }
    }
}

/// One body's room. All that it can need in a queue is taken at once, so bodies that are half read
/// cannot deadlock.
pub(crate) struct BodyReservation<'a> {
    budget: &'a BodyBudget,
    declared: Option<usize>,
    held: Option<OwnedSemaphorePermit>,
}

impl BodyReservation<'_> {
    /// Makes room for this many bytes in all.
    pub(crate) async fn grow_to(&mut self, bytes: usize) -> Result<(), NoRoomForBody> {
        // The size that an SMTP client names is only an estimate.
        self.declared.take_if(|declared| *declared < bytes);
        if self.held.as_ref().is_none_or(|held| held.num_permits() < bytes) {
            let (queue, largest) = self.budget.queue_for(self.declared.unwrap_or(bytes));
            self.held = Some(wait_for(queue, self.declared.unwrap_or(largest)).await?);
        }
        Ok(())
    }

    pub(crate) fn release(&mut self) {
        self.held = None;
    }

    pub(crate) fn holds_room(&self) -> bool {
        self.held.is_some()
    }

    pub(crate) fn into_held(self) -> Option<OwnedSemaphorePermit> {
        self.held
    }
}
