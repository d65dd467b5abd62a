//! The budget for the bodies of authenticated requests, which wait their turn for room.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::incoming::Room;
use super::{Held, MEGABYTE, outline, shed};
use crate::api::problem::Problem;
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::telemetry::metrics::Metrics;

/// Each size has a line of its own, so a body never waits behind much larger ones, and is never passed
/// by smaller ones. Most HTML emails are short.
const SHORT: usize = 128 * 1024;
const ROOM_FOR_SHORT: usize = 16 * MEGABYTE;
const MEDIUM: usize = MEGABYTE;
const ROOM_FOR_MEDIUM: usize = 16 * MEGABYTE;
/// Two of the largest, so that one slow upload holds nobody up.
const ROOM_FOR_LARGE: usize = 2 * LARGEST_MESSAGE;
const ROOM_FOR_VALUES: usize = 100_000;
/// Kept for short bodies that hold only `critical` messages.
const ROOM_FOR_CRITICAL_VALUES: usize = 40_000;
/// A tree with no more values than this takes about as much memory as a small body.
const FEW_VALUES: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Keyholders {
    short: Arc<Semaphore>,
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
    values: Arc<Semaphore>,
    critical_values: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

impl Keyholders {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let [short, medium, large, values, critical_values] =
            [ROOM_FOR_SHORT, ROOM_FOR_MEDIUM, ROOM_FOR_LARGE, ROOM_FOR_VALUES, ROOM_FOR_CRITICAL_VALUES]
                .map(|room| Arc::new(Semaphore::new(room)));
        Self { short, medium, large, values, critical_values, metrics }
    }

    async fn wait_for(&self, line: &Arc<Semaphore>, amount: usize) -> Result<OwnedSemaphorePermit, Problem> {
        let turn = tokio::time::timeout(LONGEST_WAIT, line.clone().acquire_many_owned(amount as u32)).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| shed(&self.metrics))
    }

    pub(super) async fn room_for_values(
        &self,
        values: usize,
        body: &[u8],
    ) -> Result<Option<OwnedSemaphorePermit>, Problem> {
        if values <= FEW_VALUES {
            return Ok(None);
        }
        let line = if body.len() <= SHORT && outline::is_critical(body) { &self.critical_values } else { &self.values };
        self.wait_for(line, values).await.map(Some)
    }

    /// The line for a body of this size, and the largest that it takes.
    fn line_for(&self, bytes: usize) -> (&Arc<Semaphore>, usize) {
        match bytes {
            ..=SHORT => (&self.short, SHORT),
            _ if bytes <= MEDIUM => (&self.medium, MEDIUM),
            _ => (&self.large, LARGEST_MESSAGE),
        }
    }
}

/// One body's room. All that it can need in a line is taken at once, so bodies that are half read
/// cannot deadlock.
pub(super) struct Reservation {
    budget: Arc<Keyholders>,
    declared: Option<usize>,
    held: Option<OwnedSemaphorePermit>,
}

impl Reservation {
    pub(super) fn with(budget: &Arc<Keyholders>, declared: Option<usize>) -> Self {
        Self { budget: budget.clone(), declared, held: None }
    }

    pub(super) fn into_held(self) -> Held {
        Held(self.held.into_iter().collect())
    }
}

impl Room for Reservation {
    async fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        if self.held.as_ref().is_none_or(|held| held.num_permits() < bytes) {
            let (line, largest) = self.budget.line_for(self.declared.unwrap_or(bytes));
            self.held = Some(self.budget.wait_for(line, self.declared.unwrap_or(largest)).await?);
        }
        Ok(())
    }
}
