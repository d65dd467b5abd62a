//! The budget for the bodies of authenticated requests, which wait their turn for room.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::incoming::Room;
use super::{MEGABYTE, shed};
use crate::api::problem::Problem;
use crate::domain::content::LARGEST_MESSAGE;
use crate::metrics::Metrics;

/// Bodies up to this size have a line of their own, so that they never wait behind attachments.
const MEDIUM: usize = MEGABYTE;
const ROOM_FOR_MEDIUM: usize = 16 * MEGABYTE;
/// Two of the largest, so that one slow upload holds nobody up.
const ROOM_FOR_LARGE: usize = 2 * LARGEST_MESSAGE;
const ROOM_FOR_VALUES: usize = 100_000;
/// A tree with no more values than this takes about as much memory as a small body.
const FEW_VALUES: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Keyholders {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
    values: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

impl Keyholders {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let [medium, large, values] =
            [ROOM_FOR_MEDIUM, ROOM_FOR_LARGE, ROOM_FOR_VALUES].map(|room| Arc::new(Semaphore::new(room)));
        Self { medium, large, values, metrics }
    }

    async fn wait_for(&self, line: &Arc<Semaphore>, amount: usize) -> Result<OwnedSemaphorePermit, Problem> {
        let turn = tokio::time::timeout(LONGEST_WAIT, line.clone().acquire_many_owned(amount as u32)).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| shed(&self.metrics))
    }

    pub(super) async fn room_for_values(&self, values: usize) -> Result<Option<OwnedSemaphorePermit>, Problem> {
        if values <= FEW_VALUES { Ok(None) } else { self.wait_for(&self.values, values).await.map(Some) }
    }
}

/// One body's room. All that it can need in a line is taken at once, so bodies that are half read
/// cannot deadlock.
pub(in crate::api) struct Reservation {
    budget: Arc<Keyholders>,
    declared: Option<usize>,
    held: Option<OwnedSemaphorePermit>,
}

impl Reservation {
    pub(super) fn with(budget: &Arc<Keyholders>, declared: Option<usize>) -> Self {
        Self { budget: budget.clone(), declared, held: None }
    }
}

impl Room for Reservation {
    async fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        if self.held.as_ref().is_none_or(|held| held.num_permits() < bytes) {
            let wanted = self.declared.unwrap_or(if bytes <= MEDIUM { MEDIUM } else { LARGEST_MESSAGE });
            let line = if wanted <= MEDIUM { &self.budget.medium } else { &self.budget.large };
            self.held = Some(self.budget.wait_for(line, wanted).await?);
        }
        Ok(())
    }
}
