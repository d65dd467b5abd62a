//! The sandbox's routes: the `gateway` protocol, and its own controls under `/sandbox`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::fate::{self, Ending, Fate};
use super::ledger::{Call, Index};
use super::{Faults, Outage, PROVIDER_HEADER, SandboxState, replies};
use crate::domain::message::submission::numbers;

type SharedState = State<Arc<SandboxState>>;

const LONGEST_DELAY: Duration = Duration::from_hours(24);

pub(super) fn router(shared: Arc<SandboxState>) -> Router {
    Router::new()
        .route("/v1/messages", get(look_up).post(send))
        .route("/sandbox/replies", post(replies::play))
        .route(
            "/sandbox/ledger",
            get(|State(shared): SharedState| async move { Json(shared.ledger().entries.clone()) }),
        )
        .route("/sandbox/calls", get(|State(shared): SharedState| async move { Json(shared.ledger().calls.clone()) }))
        .route("/sandbox/faults", get(faults).put(set_faults))
        .layer(DefaultBodyLimit::max(64 * 1024 * 1024))
        .with_state(shared)
}

async fn faults(State(shared): SharedState) -> Json<Faults> {
    Json(shared.faults.borrow().clone())
}

async fn set_faults(State(shared): SharedState, Json(faults): Json<Faults>) -> Response {
    if faults.outage == Some(Outage::Refuse) {
        let why = "with its port closed it could not be told to come back; use --outage refuse --outage-seconds N";
        return (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"error": why}))).into_response();
    }
    shared.faults.send_replace(faults.clone());
    Json(faults).into_response()
}

/// `Err` is the status that every request gets just now, or `None` for no answer at all.
fn check_open(shared: &SandboxState, faults: &Faults, headers: &HeaderMap) -> Result<(), Option<u16>> {
    let expected = format!("Bearer {}", shared.options.api_key);
    match faults.outage {
        Some(Outage::Unavailable | Outage::Refuse) => Err(Some(503)),
        Some(Outage::Throttle) => Err(Some(429)),
        Some(Outage::Unauthorized) => Err(Some(401)),
        Some(Outage::Hang) => Err(None),
        None if headers.get("authorization").is_some_and(|given| *given == expected) => Ok(()),
        None => Err(Some(401)),
    }
}

async fn refuse(shared: &SandboxState, status: Option<u16>, faults: &Faults) -> Response {
    let Some(status) = status.and_then(|status| StatusCode::from_u16(status).ok()) else {
        return shared.hanging.track_future(std::future::pending()).await;
    };
    let mut response = (status, Json(json!({"error": status.canonical_reason()}))).into_response();
    if let (StatusCode::TOO_MANY_REQUESTS, Some(seconds)) = (status, faults.retry_after) {
        response.headers_mut().insert("retry-after", seconds.into());
    }
    response
}

fn delay(millis: u64) -> Duration {
    Duration::from_millis(millis).min(LONGEST_DELAY)
}

async fn send(State(shared): SharedState, headers: HeaderMap, Json(request): Json<Box<RawValue>>) -> Response {
    let request = numbers::parse(request.get()).unwrap_or_default();
    let faults = shared.faults.borrow().clone();
    let reference = request["reference"].as_str().unwrap_or_default().to_owned();
    let taken =
        check_open(&shared, &faults, &headers).and_then(|()| take(&shared, &faults, &headers, request).map_err(Some));
    let status =
        taken.as_ref().map_or_else(|status| *status, |(_, plan)| (!plan.is_some_and(|plan| plan.hang)).then_some(202));
    shared.ledger().calls.push(Call { reference: reference.clone(), at: shared.options.clock.now(), status });
    if let Ok((correlation_id, Some(plan))) = &taken {
        let after = if plan.hurry { Duration::ZERO } else { delay(faults.latency_ms) + delay(faults.delivery_ms) };
        let events = events(plan.ending, correlation_id, &reference, &shared.options.clock.now().to_string());
        let provider = headers.get(PROVIDER_HEADER).and_then(|name| name.to_str().ok()).unwrap_or_default();
        let delivery = shared.webhook_sender.deliver(provider.to_owned(), events, plan.webhooks, after);
        if plan.hurry {
            let _ = delivery.await;
        }
    }
    if faults.latency_ms > 0 {
        shared.delayed.track_future(shared.timer.sleep_until(shared.timer.now() + delay(faults.latency_ms))).await;
    }
    match taken {
        Ok((id, _)) if status.is_some() => (StatusCode::ACCEPTED, Json(json!({"correlation_id": id}))).into_response(),
        _ => refuse(&shared, status, &faults).await,
    }
}

/// The correlation ID, with no plan if this is a repeat; or the status to refuse with.
fn take(
    shared: &SandboxState,
    faults: &Faults,
    headers: &HeaderMap,
    request: Value,
) -> Result<(String, Option<Fate>), u16> {
    let text = |field: &str| request[field].as_str().filter(|text| !text.is_empty()).ok_or(422u16);
    let (to, reference, _) = (text("to")?, text("reference")?, text("channel")?);
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok());
    let mut ledger = shared.ledger();
    if let Some(first) =
        key.filter(|_| shared.options.idempotent).and_then(|key| ledger.find(Index::IdempotencyKey, key))
    {
        return Ok((first.correlation_id.clone(), None));
    }
    let earlier = ledger.count_send(reference);
    let plan = fate::decide(to, earlier, faults, &mut ledger.chance)?;
    let ends_at = shared.timer.now() + delay(faults.delivery_ms);
    Ok((ledger.accept(request, key, plan.ending, shared.options.clock.now(), ends_at), Some(plan)))
}

fn events(ending: Ending, correlation_id: &str, reference: &str, at: &str) -> Vec<Value> {
    let event = |kind: &str, mut data: Value| {
        data["correlation_id"] = correlation_id.into();
        data["reference"] = reference.into();
        json!({"type": kind, "timestamp": at, "data": data})
    };
    let delivered = || event("message.delivered", json!({}));
    match ending {
        Ending::Delivered => vec![delivered()],
        Ending::Complained => vec![delivered(), event("message.complained", json!({}))],
        Ending::Bounced { hard, detail } => vec![event("message.bounced", bounce(hard, detail))],
        Ending::Never | Ending::Forgotten => Vec::new(),
    }
}

fn bounce(hard: bool, detail: &str) -> Value {
    json!({"bounce": if hard { "hard" } else { "soft" }, "detail": detail})
}

async fn look_up(
    State(shared): SharedState,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let faults = shared.faults.borrow().clone();
    let asked = [(Index::CorrelationId, "correlation_id"), (Index::Reference, "reference")];
    let asked = asked.into_iter().find_map(|(index, name)| Some((index, query.get(name)?)));
    let (index, name) = match check_open(&shared, &faults, &headers).and(asked.ok_or(Some(400))) {
        Ok(asked) => asked,
        // Whoever is moving the clock waits for this answer, so no timeout would come.
        Err(None) if shared.options.waits_on_clock => return StatusCode::GATEWAY_TIMEOUT.into_response(),
        Err(status) => return refuse(&shared, status, &faults).await,
    };
    let ledger = shared.ledger();
    let Some(entry) = ledger.find(index, name) else { return Json(json!({"status": "not_found"})).into_response() };
    let (status, mut answer) = match entry.ending {
        _ if shared.timer.now() < entry.ends_at => ("queued", json!({})),
        Ending::Delivered | Ending::Complained => ("delivered", json!({})),
        Ending::Bounced { hard, detail } => ("bounced", bounce(hard, detail)),
        Ending::Never | Ending::Forgotten => ("queued", json!({})),
    };
    answer["status"] = status.into();
    answer["correlation_id"] = entry.correlation_id.as_str().into();
    Json(answer).into_response()
}
