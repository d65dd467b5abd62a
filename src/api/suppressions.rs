//! The suppression list.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Fields, Named, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::doubtful::{DoubtfulPage, LiftDoubtful};
use crate::service::suppressions::{Added, NewSuppression, Suppression, SuppressionFilter, SuppressionPage};

/// List suppressions
#[utoipa::path(
    get, path = "/v1/suppressions", tag = "Suppressions", operation_id = "list_suppressions",
    params(
        ("q" = Option<String>, Query, description = "A recipient in any spelling, or part of one or of a note."),
        ("cursor" = Option<String>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses((status = 200, description = "One page.", body = SuppressionPage))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<SuppressionPage>, Problem> {
    let (search, cursor) = (params.text("q"), params.text("cursor"));
    let filter = SuppressionFilter { search, ..Default::default() };
    Ok(Json(outbox.suppressions(&caller, filter, cursor.as_deref(), params.limit(100)?).await?))
}

/// Suppress a recipient
#[utoipa::path(
    post, path = "/v1/suppressions", tag = "Suppressions", operation_id = "add_suppression",
    request_body = NewSuppression,
    responses(
        (status = 201, description = "Added.", body = Suppression),
        (status = 200, description = "It was there already. A new note is added to its own.", body = Suppression),
        (status = 422, description = "It would stop nothing: a number with no country code, no real domain, or the wrong channel."),
    )
)]
pub(super) async fn add(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(new): Fields<NewSuppression>,
) -> Result<(StatusCode, Json<Suppression>), Problem> {
    let (suppression, added) = outbox.suppress(&caller, new).await?;
    Ok((if added == Added::Entry { StatusCode::CREATED } else { StatusCode::OK }, Json(suppression)))
}

/// The suppressions that no longer hold.
#[derive(Serialize, ToSchema)]
pub(super) struct Lifted {
    lifted: Vec<Suppression>,
}

/// Lift a suppression
///
/// On every channel. Who did it is recorded.
#[utoipa::path(
    delete, path = "/v1/suppressions/{recipient}", tag = "Suppressions", operation_id = "lift_suppression",
    params(("recipient" = String, Path)),
    responses(
        (status = 200, description = "Lifted.", body = Lifted),
        (status = 422, description = "It is neither an email address nor a phone number."),
    )
)]
pub(super) async fn lift(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(recipient): Named<String>,
) -> Result<Json<Lifted>, Problem> {
    Ok(Json(Lifted { lifted: outbox.lift_suppression(&caller, &recipient).await? }))
}

/// List doubtful suppressions
///
/// Those that the first release made for a bounce that is not hard by today's rule.
#[utoipa::path(
    get, path = "/v1/doubtful-suppressions", tag = "Suppressions", operation_id = "list_doubtful_suppressions",
    params(("cursor" = Option<String>, Query, description = "The last page's `next_cursor`.")),
    responses((status = 200, description = "One page.", body = DoubtfulPage))
)]
pub(super) async fn doubtful(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<DoubtfulPage>, Problem> {
    Ok(Json(outbox.doubtful_suppressions(&caller, params.text("cursor").as_deref()).await?))
}

/// Lift doubtful suppressions
///
/// One page of them. Repeat with `cursor` until `next_cursor` is null. It needs an admin key.
#[utoipa::path(
    post, path = "/v1/doubtful-suppressions/lift", tag = "Suppressions", operation_id = "lift_doubtful_suppressions",
    request_body = LiftDoubtful,
    responses((status = 200, description = "Those that were lifted.", body = DoubtfulPage))
)]
pub(super) async fn lift_doubtful(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(wanted): Fields<LiftDoubtful>,
) -> Result<Json<DoubtfulPage>, Problem> {
    Ok(Json(outbox.lift_doubtful(&caller, wanted).await?))
}
