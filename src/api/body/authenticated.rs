//! The budget for the bodies of authenticated requests, and for the trees that they are parsed into.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::incoming::Room;
use super::{estimates, shed};
use crate::api::problem::Problem;
use crate::body_budget::{BodyReservation, SHORT, wait_for};
use crate::telemetry::metrics::Metrics;

const ROOM_FOR_VALUES: usize = 100_000;
/// Kept for short bodies that hold only `critical` messages.
const ROOM_FOR_CRITICAL_VALUES: usize = 40_000;
/// A tree with no more values than this takes about as much memory as a small body.
const FEW_VALUES: usize = 200;

pub(super) struct AuthenticatedBudget {
    values: Arc<Semaphore>,
    critical_values: Arc<Semaphore>,
    pub(super) metrics: Arc<Metrics>,
}

impl AuthenticatedBudget {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let [values, critical_values] =
            [ROOM_FOR_VALUES, ROOM_FOR_CRITICAL_VALUES].map(|room| Arc::new(Semaphore::new(room)));
        Self { values, critical_values, metrics }
    }

    pub(super) async fn room_for_values(
        &self,
        values: usize,
        body: &[u8],
    ) -> Result<Option<OwnedSemaphorePermit>, Problem> {
        if values <= FEW_VALUES {
            return Ok(None);
        }
        let queue =
            if body.len() <= SHORT && estimates::is_critical(body) { &self.critical_values } else { &self.values };
        wait_for(queue, values).await.map(Some).map_err(|_| shed(&self.metrics))
    }
}

/// A request's room among the bodies.
pub(super) struct AuthenticatedRoom<'a> {
    pub(super) reservation: BodyReservation<'a>,
    pub(super) metrics: &'a Metrics,
}

impl Room for AuthenticatedRoom<'_> {
    async fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        self.reservation.grow_to(bytes).await.map_err(|_| shed(self.metrics))
    }
}
