//! Reading request bodies within limits on size, time and memory. A small body that has already
//! arrived meets no lock, timer or copy.

mod incoming;
mod keyholders;
mod strangers;

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;

use self::incoming::{Incoming, Room};
use self::keyholders::{Keyholders, Reservation};
use self::strangers::{Share, Strangers};
use super::problem::Problem;
use crate::metrics::Metrics;

pub(super) const MEGABYTE: usize = 1024 * 1024;
/// A body up to this size needs no room in a budget, so nothing can starve it. The limit on
/// connections is what bounds these.
pub(super) const SMALL: usize = 16 * 1024;
/// Parsing, checking or verifying more than this would hold up other requests.
const SLOW_TO_PARSE: usize = MEGABYTE / 2;

/// One router's budgets for bodies.
pub(super) struct Bodies {
    strangers: Arc<Strangers>,
    keyholders: Arc<Keyholders>,
}

impl Bodies {
    pub(super) fn new(metrics: &Arc<Metrics>) -> Self {
        Self {
            strangers: Arc::new(Strangers::new(metrics.clone())),
            keyholders: Arc::new(Keyholders::new(metrics.clone())),
        }
    }

    /// Reads a body that anyone may have sent. Its room is taken until the share is dropped.
    pub(super) async fn read_unverified(&self, body: Body, limit: usize) -> Result<(Bytes, Share), Problem> {
        let mut share = Share::of(&self.strangers);
        let read = Incoming::new(body, limit).read(&mut share).await?;
        share.stop_reading();
        Ok((read, share))
    }

    /// Reads the body of a request with a good key. Its room is taken until the reservation is dropped.
    pub(super) async fn read(&self, body: Body, limit: usize) -> Result<(Bytes, Reservation), Problem> {
        let incoming = Incoming::new(body, limit);
        let mut reservation = Reservation::with(&self.keyholders, incoming.declared());
        // A client that waits for `100 Continue` is not asked for its body until there is room.
        if let Some(declared) = incoming.declared().filter(|declared| (SMALL + 1..=limit).contains(declared)) {
            reservation.grow_to(declared).await?;
        }
        Ok((incoming.read(&mut reservation).await?, reservation))
    }

    /// Waits for room for a tree of this many JSON values.
    pub(super) async fn room_for_values(&self, values: usize) -> Result<impl Send + use<>, Problem> {
        self.keyholders.room_for_values(values).await
    }
}

fn shed(metrics: &Metrics) -> Problem {
    metrics.requests_shed.add(1);
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are in progress; try again")
}

/// Does the work on a body of this size: for a large one, on a thread of its own. That work also
/// outlives a client who hangs up, so whatever room it holds stays taken while the memory is in use.
pub(super) async fn work_on<T: Send + 'static>(
    size: usize,
    work: impl Future<Output = Result<T, Problem>> + Send + 'static,
) -> Result<T, Problem> {
    if size < SLOW_TO_PARSE {
        return work.await;
    }
    let runtime = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work)).await;
    done.unwrap_or_else(|_| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the request was interrupted")))
}
