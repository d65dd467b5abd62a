//! Reading request bodies within limits on size, time and memory. A small body that has already
//! arrived meets no lock, timer or copy.

mod authenticated;
mod estimates;
mod incoming;
mod unverified;

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use tokio::sync::OwnedSemaphorePermit;

use self::authenticated::{AuthenticatedBudget, AuthenticatedRoom};
use self::incoming::{IncomingBody, Room};
use self::unverified::{UnverifiedBudget, UnverifiedRoom};
use super::problem::Problem;
use crate::answer_budget;
use crate::body_budget::{BodyBudget, SLOW_TO_PARSE};
pub(super) use crate::body_budget::{MEGABYTE, SMALL};
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::domain::message::submission::json::rough_values;
use crate::telemetry::metrics::Metrics;

/// Room in the budgets, taken until this is dropped.
pub(super) struct HeldRoom(Vec<OwnedSemaphorePermit>);

/// One router's budgets for bodies.
pub(super) struct Bodies {
    unverified: Arc<UnverifiedBudget>,
    authenticated: AuthenticatedBudget,
    /// Shared with the SMTP listener.
    budget: Arc<BodyBudget>,
}

impl Bodies {
    pub(super) fn new(metrics: &Arc<Metrics>, budget: Arc<BodyBudget>) -> Self {
        Self {
            unverified: Arc::new(UnverifiedBudget::new(metrics.clone())),
            authenticated: AuthenticatedBudget::new(metrics.clone()),
            budget,
        }
    }

    /// Reads a body that anyone may have sent.
    pub(super) async fn read_unverified(&self, body: Body, limit: usize) -> Result<(Bytes, HeldRoom), Problem> {
        let mut room = UnverifiedRoom::of(&self.unverified);
        let read = IncomingBody::new(body, limit).read(&mut room).await?;
        Ok((read, room.into_held()))
    }

    /// Reads the body of a request with a good key.
    pub(super) async fn read(&self, body: Body, limit: usize) -> Result<(Bytes, HeldRoom), Problem> {
        let incoming = IncomingBody::new(body, limit);
        let reservation = self.budget.reservation(incoming.declared());
        let mut room = AuthenticatedRoom { reservation, metrics: &self.authenticated.metrics };
        // A client that waits for `100 Continue` is not asked for its body until there is room.
        if let Some(declared) = incoming.declared().filter(|declared| (SMALL + 1..=limit).contains(declared)) {
            room.grow_to(declared).await?;
        }
        Ok((incoming.read(&mut room).await?, HeldRoom(room.reservation.into_held().into_iter().collect())))
    }

    /// Reads a message or a batch, and takes room for the tree that it will be parsed into.
    pub(super) async fn read_submission(&self, body: Body) -> Result<(Bytes, HeldRoom), Problem> {
        let (body, mut held) = self.read(body, LARGEST_MESSAGE).await?;
        let values = if body.len() < SLOW_TO_PARSE {
            rough_values(&body)
        } else {
            let body = body.clone();
            tokio::task::spawn_blocking(move || rough_values(&body)).await.map_err(|_| interrupted())?
        };
        held.0.extend(self.authenticated.room_for_values(values, &body).await?);
        Ok((body, held))
    }
}

/// Takes room for a batch's results before it is stored, since afterwards they cannot be refused.
pub(super) async fn reserve_for_results(batch: &[u8], most_messages: usize) -> Result<(), Problem> {
    Ok(answer_budget::reserve_for_batch(estimates::size_of_results(batch, most_messages)).await?)
}

fn interrupted() -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the request was interrupted")
}

fn shed(metrics: &Metrics) -> Problem {
    metrics.requests_shed.add(1);
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are in progress; try again")
}

/// Does the work on a body of this size: for a large one, on a thread of its own.
///
/// What was parsed stays in the store's queue after its client hangs up. So work that holds room
/// outlives the client too, and the room is taken until the store has answered.
pub(super) async fn work_on<T: Send + 'static>(
    size: usize,
    held: HeldRoom,
    work: impl Future<Output = Result<T, Problem>> + Send + 'static,
) -> Result<T, Problem> {
    if held.0.is_empty() {
        return work.await;
    }
    let work = async move {
        let _held = held;
        work.await
    };
    let task = if size < SLOW_TO_PARSE {
        tokio::spawn(work)
    } else {
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(work))
    };
    task.await.unwrap_or_else(|_| Err(interrupted()))
}
