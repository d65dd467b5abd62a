//! An HTTP/1.1 server for a port that faces the internet. No client can hold a connection for long
//! without using it, and at its limit it closes old connections rather than refuse a new one.

mod connection;
mod handshake;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use self::connection::ConnectionState;
use super::problem::Problem;
use crate::telemetry::log_limit::LogLimit;
use crate::telemetry::metrics::Metrics;

/// With the limits on a head and on a small body, this bounds what connections can hold in memory.
const MOST_CONNECTIONS: u64 = 4096;
const SWEEP_EVERY: Duration = Duration::from_secs(1);
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(20);

/// How many connections each of so many listeners may hold. It raises the process's limit on open
/// files as far as it may, and leaves half of that to the database, providers and subscribers.
pub(crate) fn connections_for_each(listeners: usize) -> usize {
    let listeners = listeners.max(1) as u64;
    let files = rlimit::increase_nofile_limit(2 * listeners * MOST_CONNECTIONS).unwrap_or(1024);
    (files / 2 / listeners).clamp(1, MOST_CONNECTIONS) as usize
}

pub(crate) struct HttpServer {
    router: Router,
    tls: Option<TlsAcceptor>,
    most_connections: usize,
    metrics: Arc<Metrics>,
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Arc<ConnectionState>)>,
    log: LogLimit,
}

impl HttpServer {
    pub(crate) fn new(router: Router, most_connections: usize, metrics: Arc<Metrics>) -> Self {
        let router = router.fallback(async || Problem::no_such_route());
        // Giving it a state turns every handler into a route now, and not on each request.
        let (router, log) = (router.with_state(()), LogLimit::default());
        Self { router, tls: None, most_connections, metrics, tasks: JoinSet::new(), open: HashMap::new(), log }
    }

    pub(crate) fn with_tls(self, tls: Option<TlsAcceptor>) -> Self {
        Self { tls, ..self }
    }

    /// Serves until `stop`, and then finishes the requests in progress. Dropping it closes them.
    pub(crate) async fn run(mut self, listener: TcpListener, stop: CancellationToken) {
        let mut sweeps = tokio::time::interval(SWEEP_EVERY);
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(()) = self.forget_next_to_end() => {}
                _ = sweeps.tick() => self.close_overdue(),
                accepted = listener.accept() => self.admit(accepted.map(|(stream, _)| stream), &stop).await,
            }
        }
        drop(listener);
        while self.tasks.join_next().await.is_some() {}
    }

    async fn admit(&mut self, accepted: io::Result<TcpStream>, stop: &CancellationToken) {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset};
        match accepted {
            Ok(stream) => {
                while self.tasks.len() >= self.most_connections && !stop.is_cancelled() {
                    self.make_room("it has as many connections as it can hold").await;
                }
                let state = Arc::new(ConnectionState::new());
                let serving =
                    connection::serve(stream, self.tls.clone(), self.router.clone(), state.clone(), stop.child_token());
                let task = self.tasks.spawn(serving);
                self.open.insert(task.id(), (task, state));
            }
            Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
            // Most likely the rest of the process has used up the open files.
            Err(error) => {
                self.make_room(&error.to_string()).await;
                tokio::time::sleep(PAUSE_WHEN_FULL).await;
            }
        }
    }

    /// One look a second at every connection costs less than a timer for each request.
    fn close_overdue(&self) {
        let now = Instant::now();
        self.open.values().filter(|(_, state)| state.is_overdue(now)).for_each(|(task, _)| task.abort());
    }

    /// Closes the sixteenth of the connections that will be missed least, and waits for them to go.
    async fn make_room(&mut self, why: &str) {
        let mut spare: Vec<_> =
            self.open.iter().filter_map(|(id, (_, state))| Some((state.eviction_order()?, *id))).collect();
        spare.sort_unstable_by_key(|(order, _)| *order);
        spare.truncate(self.open.len().div_ceil(16));
        spare.iter().filter_map(|(_, id)| self.open.remove(id)).for_each(|(task, _)| task.abort());
        self.metrics.connections_shed.add(spare.len());
        if let Some(left_out) = self.log.allow() {
            tracing::warn!(%why, closed = spare.len(), left_out, "the server is making room for connections");
        }
        let _ = tokio::time::timeout(PAUSE_WHEN_FULL, async {
            for _ in 0..spare.len().max(1) {
                self.forget_next_to_end().await;
            }
        })
        .await;
    }

    /// `None` if there are no connections.
    async fn forget_next_to_end(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        Some(())
    }
}
