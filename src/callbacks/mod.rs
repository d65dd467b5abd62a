//! Tells applications how their messages ended, at least once.
//!
//! Each subscriber has a poster of its own, so a slow one holds up nobody else. Posters stay out
//! of the group commit: one short transaction records a batch of results and leases the next.

mod endpoint;
mod poster;
mod schedule;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::endpoint::Endpoint;
pub(crate) use self::endpoint::{CallbackBody, ReplyCallbackBody, TIMEOUT};
use self::poster::Poster;
use crate::clock::Clock;
use crate::config::{Config, ConfigError};
use crate::store::Store;
use crate::telemetry::metrics::Metrics;

/// The configured `[callbacks.NAME]` tables.
pub(crate) struct Subscribers(Vec<Arc<Endpoint>>);

impl Subscribers {
    /// Their signatures carry `clock`'s time.
    pub(crate) fn build(config: &Config, clock: &Clock) -> Result<Self, ConfigError> {
        let endpoints =
            config.settings.callbacks.iter().map(|(name, keys)| Endpoint::new(name, keys, clock).map(Arc::new));
        endpoints.collect::<Result<_, _>>().map(Self)
    }

    /// Whether any callback has been taken up, and its result is not yet recorded.
    pub(crate) fn are_posting(&self) -> bool {
        self.0.iter().any(|endpoint| !endpoint.posting.is_empty())
    }

    /// Has each worker go on now, and not at its next poll.
    pub(crate) fn wake(&self) {
        self.0.iter().for_each(|endpoint| endpoint.wake.notify_one());
    }

    /// A worker for each. It runs until `stop`, and then finishes the calls in flight.
    pub(crate) fn posters(
        &self,
        store: &Store,
        metrics: &Arc<Metrics>,
        stop: &CancellationToken,
    ) -> Vec<impl Future<Output = ()> + use<>> {
        let poster = |endpoint: &Arc<Endpoint>| {
            let (name, parts) = (
                format!("callbacks:{}", endpoint.name),
                (endpoint.clone(), store.clone(), metrics.clone(), stop.clone()),
            );
            store.supervisor().keep_running(&name, stop, move |heartbeat| {
                let (endpoint, store, metrics, stop) = parts.clone();
                Poster::new(endpoint, store, metrics, stop).run(heartbeat)
            })
        };
        self.0.iter().map(poster).collect()
    }
}
