//! What whoever is on call needs: providers, reconciliation and statistics.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Fields, Named};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::providers::ProviderView;
use crate::service::stats::{Reconciliation, Stats};

/// The configured providers.
#[derive(Serialize, ToSchema)]
pub(super) struct ProviderList {
    providers: Vec<ProviderView>,
}

/// List providers
#[utoipa::path(
    get, path = "/v1/providers", tag = "Operations", operation_id = "list_providers",
    responses((status = 200, description = "How each is doing.", body = ProviderList))
)]
pub(super) async fn providers(State(outbox): State<Outbox>, caller: Caller) -> Result<Json<ProviderList>, Problem> {
    Ok(Json(ProviderList { providers: outbox.providers(&caller).await? }))
}

/// Why a provider is paused.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PauseRequest {
    #[schema(max_length = 255)]
    reason: Option<String>,
}

/// Pause a provider
///
/// It holds across instances and restarts. Messages wait, or take the next provider on their route. A provider that
/// is paused already keeps that pause and its reason, which the answer shows.
#[utoipa::path(
    post, path = "/v1/providers/{name}/pause", tag = "Operations", operation_id = "pause_provider",
    params(("name" = String, Path)),
    request_body = Option<PauseRequest>,
    responses((status = 200, description = "Paused.", body = ProviderView))
)]
pub(super) async fn pause(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(name): Named<String>,
    Fields(request): Fields<PauseRequest>,
) -> Result<Json<ProviderView>, Problem> {
    Ok(Json(outbox.pause_provider(&caller, &name, request.reason.as_deref(), None).await?.provider))
}

/// Resume a provider
///
/// If its breaker is open, the next probe goes at once.
#[utoipa::path(
    post, path = "/v1/providers/{name}/resume", tag = "Operations", operation_id = "resume_provider",
    params(("name" = String, Path)),
    responses((status = 200, description = "Resumed.", body = ProviderView))
)]
pub(super) async fn resume(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(name): Named<String>,
) -> Result<Json<ProviderView>, Problem> {
    Ok(Json(outbox.resume_provider(&caller, &name, None).await?.provider))
}

/// Reconcile now
#[utoipa::path(
    post, path = "/v1/reconcile", tag = "Operations", operation_id = "reconcile",
    responses((status = 200, description = "What the run did.", body = Reconciliation))
)]
pub(super) async fn reconcile(State(outbox): State<Outbox>, caller: Caller) -> Result<Json<Reconciliation>, Problem> {
    Ok(Json(outbox.reconcile(&caller).await?))
}

/// Read the statistics
#[utoipa::path(
    get, path = "/v1/stats", tag = "Operations", operation_id = "get_stats",
    responses((status = 200, description = "Exact as of the last commit.", body = Stats))
)]
pub(super) async fn stats(State(outbox): State<Outbox>, caller: Caller) -> Result<Json<Stats>, Problem> {
    Ok(Json(outbox.stats(&caller).await?))
}

/// Read the metrics
///
/// In Prometheus's text format. Any key may read them.
#[utoipa::path(
    get, path = "/metrics", tag = "Operations", operation_id = "get_metrics",
    responses((status = 200, description = "The metrics.", body = String, content_type = "text/plain"))
)]
pub(super) async fn metrics(State(outbox): State<Outbox>, caller: Caller) -> Result<impl IntoResponse, Problem> {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], outbox.metrics_page(&caller).await?))
}
