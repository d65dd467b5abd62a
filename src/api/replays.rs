//! Replaying dead letters.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Fields, Named, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::ids::ReplayId;
use crate::service::Outbox;
use crate::service::replays::{DryRun, Replay, ReplayRequest};

/// Replay dead letters
///
/// Takes the matching dead letters now, and puts them back in the queue in staggered batches.
#[utoipa::path(
    post, path = "/v1/dead-letters/replay", tag = "Dead letters", operation_id = "start_replay",
    request_body = Option<ReplayRequest>,
    responses(
        (status = 202, description = "The replay is stored.", body = Replay),
        (status = 200, description = "A dry run.", body = DryRun),
        (status = 409, description = "A replay of the same dead letters was started after `preview`, or it names only sensitive messages."),
    )
)]
pub(super) async fn start(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(request): Fields<ReplayRequest>,
) -> Result<Response, Problem> {
    if request.dry_run == Some(true) {
        let preview = outbox.preview_replay(&caller, &request).await?;
        return Ok(Json(DryRun::from(preview)).into_response());
    }
    Ok((StatusCode::ACCEPTED, Json(outbox.start_replay(&caller, &request).await?)).into_response())
}

/// Replays, newest first.
#[derive(Serialize, ToSchema)]
pub(super) struct Replays {
    replays: Vec<Replay>,
}

/// List replays
#[utoipa::path(
    get, path = "/v1/replays", tag = "Dead letters", operation_id = "list_replays",
    params(("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given.")),
    responses((status = 200, description = "The latest replays.", body = Replays))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    params: Params,
) -> Result<Json<Replays>, Problem> {
    Ok(Json(Replays { replays: outbox.replays(&caller, params.limit(100)?).await? }))
}

/// Read a replay
#[utoipa::path(
    get, path = "/v1/replays/{id}", tag = "Dead letters", operation_id = "get_replay",
    params(("id" = ReplayId, Path)),
    responses((status = 200, description = "How far it has got.", body = Replay))
)]
pub(super) async fn show(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(id): Named<ReplayId>,
) -> Result<Json<Replay>, Problem> {
    Ok(Json(outbox.replay(&caller, id).await?))
}

/// Stop a replay
///
/// What has not left goes back to the dead letters, and is not replayed automatically.
#[utoipa::path(
    post, path = "/v1/replays/{id}/stop", tag = "Dead letters", operation_id = "stop_replay",
    params(("id" = ReplayId, Path)),
    responses(
        (status = 200, description = "It is stopped.", body = Replay),
        (status = 409, description = "It has finished."),
    )
)]
pub(super) async fn stop(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(id): Named<ReplayId>,
) -> Result<Json<Replay>, Problem> {
    Ok(Json(outbox.stop_replay(&caller, id).await?))
}
