//! Callbacks that were given up.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Fields, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::ids::CallbackId;
use crate::service::Outbox;
use crate::service::callbacks::{CallbackRetry, GivenUpPage};

/// List given-up callbacks
///
/// A callback is given up when its subscriber has not acknowledged it for about a day.
#[utoipa::path(
    get, path = "/v1/callbacks/given-up", tag = "Callbacks", operation_id = "list_given_up_callbacks",
    params(
        ("subscriber" = Option<String>, Query, description = "The name in `[callbacks.NAME]`."),
        ("cursor" = Option<CallbackId>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses(
        (status = 200, description = "One page.", body = GivenUpPage),
        (status = 404, description = "No subscriber has this name."),
    )
)]
pub(super) async fn given_up(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<GivenUpPage>, Problem> {
    let (subscriber, cursor) = (params.text("subscriber"), params.parsed("cursor")?);
    Ok(Json(outbox.given_up_callbacks(&caller, subscriber.as_deref(), cursor, params.limit(100)?).await?))
}

/// The callbacks that are being tried again.
#[derive(Serialize, ToSchema)]
pub(super) struct Retried {
    count: u64,
}

/// Retry given-up callbacks
///
/// Each keeps its `webhook-id`, and is tried for another day.
#[utoipa::path(
    post, path = "/v1/callbacks/retry", tag = "Callbacks", operation_id = "retry_callbacks",
    request_body = Option<CallbackRetry>,
    responses(
        (status = 200, description = "They are due now.", body = Retried),
        (status = 404, description = "No subscriber has this name."),
    )
)]
pub(super) async fn retry(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(retry): Fields<CallbackRetry>,
) -> Result<Json<Retried>, Problem> {
    Ok(Json(Retried { count: outbox.retry_callbacks(&caller, &retry).await? }))
}
