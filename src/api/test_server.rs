//! The test server's routes: the service's own, and `/sandbox`. No other router has the latter.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OwnedRwLockReadGuard, RwLock};
use tokio_util::task::AbortOnDropHandle;

use super::problem::Problem;
use crate::config::{ConfigError, TimeSpan};
use crate::domain::message::submission::{FieldError, from_json};
use crate::domain::time::Timestamp;
use crate::sandbox::{Call, Entry, Faults};
use crate::service::StartError;
use crate::service::test_server::{AdvanceError, TestService, TestSettings};
use crate::smtp;

/// One address that stays, in front of a service that each reset replaces.
pub(crate) struct TestServer {
    settings: TestSettings,
    url: String,
    /// Each service listens on a copy of it.
    smtp: Option<std::net::TcpListener>,
    /// Requests hold it for reading, so they finish before a reset or wait for its end. `None` if that failed.
    running: Arc<RwLock<Option<Running>>>,
    /// Resets and moves of the clock take turns. A waiting reset would hold up the webhooks that a move waits for.
    turn: Mutex<()>,
}

struct Running {
    test: TestService,
    routes: TowerToHyperService<Router>,
    smtp: Option<AbortOnDropHandle<()>>,
}

impl Running {
    async fn start(
        settings: &TestSettings,
        url: &str,
        smtp: Option<&std::net::TcpListener>,
    ) -> Result<Self, StartError> {
        let socket = smtp.map(|socket| tokio::net::TcpListener::from_std(socket.try_clone()?)).transpose();
        let socket = socket.map_err(|error| ConfigError::at("smtp.listen", error))?;
        let test = TestService::start(settings, url).await?;
        let (outbox, routes) =
            (&test.service.outbox, test.service.router().fallback(async || Problem::no_such_route()));
        let smtp = socket.and_then(|socket| smtp::Listener::new(socket, outbox, None));
        let smtp = smtp.map(|listener| AbortOnDropHandle::new(tokio::spawn(listener.run(Default::default()))));
        Ok(Self { test, routes: TowerToHyperService::new(routes.with_state(())), smtp })
    }

    async fn stop(self) {
        drop(self.smtp);
        self.test.stop().await;
    }
}

impl TestServer {
    /// `url` is where its [router](TestServer::router) will be served.
    pub(crate) async fn start(
        settings: TestSettings,
        url: String,
        smtp: Option<std::net::TcpListener>,
    ) -> Result<Arc<Self>, StartError> {
        let running = Arc::new(RwLock::new(Some(Running::start(&settings, &url, smtp.as_ref()).await?)));
        Ok(Arc::new(Self { settings, url, smtp, running, turn: Mutex::default() }))
    }

    pub(crate) fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/sandbox/reset", post(reset))
            .route("/sandbox/clock", get(show_clock).post(advance_clock))
            .route("/sandbox/ledger", get(ledger))
            .route("/sandbox/replies", post(play_reply))
            .route("/sandbox/calls", get(calls))
            .route("/sandbox/faults", get(faults).put(set_faults))
            .method_not_allowed_fallback(async || Problem::wrong_method())
            .route("/", any(forward))
            .route("/{*path}", any(forward))
            .with_state(self.clone())
    }

    pub(crate) async fn stop(&self) {
        if let Some(running) = self.running.write().await.take() {
            running.stop().await;
        }
    }

    async fn reset(self: Arc<Self>) -> Result<ClockReading, StartError> {
        let _turn = self.turn.lock().await;
        let mut running = self.running.write().await;
        if let Some(old) = running.take() {
            old.stop().await;
        }
        Ok(running.insert(Running::start(&self.settings, &self.url, self.smtp.as_ref()).await?).clock_reading())
    }

    async fn current(&self) -> Result<Current, Problem> {
        let failed =
            |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the last reset failed; fix that and reset again");
        OwnedRwLockReadGuard::try_map(self.running.clone().read_owned().await, Option::as_ref)
            .map(Current)
            .map_err(failed)
    }
}

/// The running service, which no reset replaces while this is held.
struct Current(OwnedRwLockReadGuard<Option<Running>, Running>);

impl FromRequestParts<Arc<TestServer>> for Current {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, server: &Arc<TestServer>) -> Result<Self, Problem> {
        server.current().await
    }
}

#[derive(Serialize)]
struct ClockReading {
    now: Timestamp,
}

impl Running {
    fn clock_reading(&self) -> ClockReading {
        ClockReading { now: self.test.clock().now() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClockMove {
    advance: TimeSpan,
}

fn read<T: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<T, Problem> {
    Ok(from_json(&body.map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?)?)
}

async fn forward(Current(running): Current, request: Request) -> Response {
    // The path that was matched here must not count among the service's own parameters.
    let (mut parts, body) = request.into_parts();
    let peer = parts.extensions.remove::<axum::extract::ConnectInfo<std::net::SocketAddr>>();
    parts.extensions.clear();
    peer.map(|peer| parts.extensions.insert(peer));
    running.routes.call(Request::from_parts(parts, body)).await.into_response()
}

async fn reset(State(server): State<Arc<TestServer>>) -> Result<Json<ClockReading>, Problem> {
    // A task of its own, so that a client that hangs up does not leave it half done.
    let done = tokio::spawn(server.reset()).await;
    let done = done.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    done.map(Json).map_err(|error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, error))
}

async fn show_clock(Current(running): Current) -> Json<ClockReading> {
    Json(running.clock_reading())
}

async fn advance_clock(
    State(server): State<Arc<TestServer>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<ClockReading>, Problem> {
    let ClockMove { advance: TimeSpan(by) } = read(body)?;
    let _turn = server.turn.lock().await;
    let Current(running) = server.current().await?;
    match running.test.advance(by).await {
        Ok(()) => Ok(Json(running.clock_reading())),
        Err(error @ AdvanceError::TooFar) => Err(FieldError::new("advance", error).into()),
        Err(error @ AdvanceError::StillBusy(_)) => Err(Problem::new(StatusCode::GATEWAY_TIMEOUT, error)),
        Err(AdvanceError::Store(error)) => Err(error.into()),
    }
}

async fn ledger(Current(running): Current) -> Json<Vec<Entry>> {
    Json(running.test.sandbox.ledger())
}

async fn play_reply(Current(running): Current, body: Result<Bytes, BytesRejection>) -> Result<Response, Problem> {
    Ok(running.test.sandbox.play_reply(read(body)?).await.into_response())
}

async fn calls(Current(running): Current) -> Json<Vec<Call>> {
    Json(running.test.sandbox.calls())
}

async fn faults(Current(running): Current) -> Json<Faults> {
    Json(running.test.sandbox.faults())
}

async fn set_faults(Current(running): Current, body: Result<Bytes, BytesRejection>) -> Result<Json<Faults>, Problem> {
    let wanted: Faults = read(body)?;
    if let Some(field) = wanted.share_out_of_range() {
        return Err(FieldError::new(field, "must be from 0 to 1").into());
    }
    running.test.sandbox.change_faults(|faults| faults.clone_from(&wanted)).await;
    Ok(Json(wanted))
}
