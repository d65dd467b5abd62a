//! One client's connection, and what the server needs to know in order to close it.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::ConnectInfo;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::handshake;
use crate::api::body::SMALL;
use crate::api::{TIME_TO_DISCARD, time_to_move};

/// A longer head gets 431.
const LARGEST_HEAD: usize = 32 * 1024;
const TIME_FOR_FIRST_HEAD: Duration = Duration::from_secs(10);
/// From an answer to the whole head of the next request. Load balancers keep an idle connection for
/// a minute, and closing it before they do would fail a request now and then.
const TIME_FOR_NEXT_HEAD: Duration = Duration::from_secs(75);

/// What a connection is doing, and how long it may take over that.
pub(super) struct ConnectionState(Mutex<ConnectionActivity>);

struct ConnectionActivity {
    /// When it was opened, or last began or ended a request.
    since: Instant,
    /// How long the client has from then. `None` during a request, whose body has its own deadline.
    allowed: Option<Duration>,
    /// Whether a POST on it has succeeded, which takes a key or a signature.
    trusted: bool,
}

impl ConnectionState {
    pub(super) fn new() -> Self {
        Self(Mutex::new(ConnectionActivity {
            since: Instant::now(),
            allowed: Some(TIME_FOR_FIRST_HEAD),
            trusted: false,
        }))
    }

    fn activity(&self) -> MutexGuard<'_, ConnectionActivity> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allow(&self, allowed: Option<Duration>, earned_trust: bool) {
        let mut activity = self.activity();
        *activity = ConnectionActivity { since: Instant::now(), allowed, trusted: activity.trusted || earned_trust };
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        let activity = self.activity();
        activity.allowed.is_some_and(|allowed| now.duration_since(activity.since) > allowed)
    }

    /// The lowest goes first when room is short: the longest wait, with a head start for trust.
    /// `None` for a trusted client's request in progress, which is never cut.
    pub(super) fn eviction_order(&self) -> Option<Instant> {
        match *self.activity() {
            ConnectionActivity { trusted: true, allowed: None, .. } => None,
            ConnectionActivity { trusted: true, since, .. } => Some(since + TIME_FOR_FIRST_HEAD),
            ConnectionActivity { since, .. } => Some(since),
        }
    }
}

pub(super) async fn serve(
    mut stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    state: Arc<ConnectionState>,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let (router, state) = (TowerToHyperService::new(router), &state);
    let peer = stream.peer_addr().ok();
    let answer = service_fn(|mut request: Request<Incoming>| {
        if let Some(peer) = peer {
            request.extensions_mut().insert(ConnectInfo(peer));
        }
        state.allow(None, false);
        let is_post = request.method() == Method::POST;
        let is_large = request.body().size_hint().exact().is_none_or(|bytes| bytes > SMALL as u64);
        let answered = router.call(request);
        async move {
            let Ok(mut response) = answered.await;
            let succeeded = response.status().is_success();
            if is_large && !succeeded {
                // The body may be unread, and the client must not send another request behind it.
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            let time_to_take = time_to_move(response.body().size_hint().lower());
            state.allow(Some(TIME_FOR_NEXT_HEAD + time_to_take), is_post && succeeded);
            if response.body().size_hint().exact().is_none() {
                // An export lasts as long as its pages keep leaving.
                let state = state.clone();
                let renew = move |_: &_| state.allow(Some(TIME_FOR_NEXT_HEAD), false);
                response = response.map(|body| Body::new(body.inspect_frame(renew)));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let opened = match &tls {
        // Boxed, so that a plain connection does not carry a handshake's memory.
        Some(tls) => {
            stop.run_until_cancelled(Box::pin(handshake::complete(tls, &mut stream))).await.flatten().map(Either::Right)
        }
        None => Some(Either::Left(&mut stream)),
    };
    if let Some(opened) = opened {
        let mut protocol = http1::Builder::new();
        let mut http = pin!(protocol.max_buf_size(LARGEST_HEAD).serve_connection(TokioIo::new(opened), answer));
        if stop.run_until_cancelled(http.as_mut()).await.is_none() {
            http.as_mut().graceful_shutdown();
            let _ = http.await;
        }
        state.allow(Some(TIME_TO_DISCARD), false);
    }
    stop.run_until_cancelled(discard_the_rest(&stream)).await;
}

/// Closing a socket with unread bytes resets it, and a client that is still sending would lose the
/// answer that says why it was refused.
async fn discard_the_rest(stream: &TcpStream) {
    let mut discarded = vec![0; SMALL];
    while stream.readable().await.is_ok() {
        match stream.try_read(&mut discarded) {
            Ok(1..) => tokio::task::consume_budget().await,
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => return,
        }
    }
}
