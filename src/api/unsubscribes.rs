//! Who has left which list.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Named, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::unsubscribes::{Unsubscribe, UnsubscribePage};

/// List who has left a list
#[utoipa::path(
    get, path = "/v1/unsubscribes", tag = "Suppressions", operation_id = "list_unsubscribes",
    params(
        ("recipient" = Option<String>, Query, description = "In any spelling."),
        ("list" = Option<String>, Query),
        ("cursor" = Option<String>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses((status = 200, description = "One page.", body = UnsubscribePage))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<UnsubscribePage>, Problem> {
    let (recipient, list, cursor) = (params.text("recipient"), params.text("list"), params.parsed("cursor")?);
    Ok(Json(outbox.unsubscribes(&caller, (recipient.as_deref(), list.as_deref()), cursor, params.limit(100)?).await?))
}

/// The unsubscribes that no longer hold.
#[derive(Serialize, ToSchema)]
pub(super) struct Undone {
    undone: Vec<Unsubscribe>,
}

/// Put someone back on a list
///
/// Who did it is recorded. What was stopped is not sent again.
#[utoipa::path(
    delete, path = "/v1/unsubscribes/{recipient}", tag = "Suppressions", operation_id = "undo_unsubscribe",
    params(
        ("recipient" = String, Path),
        ("list" = Option<String>, Query, description = "Every list that they left, unless given."),
    ),
    responses((status = 200, description = "Undone.", body = Undone))
)]
pub(super) async fn undo(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(recipient): Named<String>,
    mut params: Params,
) -> Result<Json<Undone>, Problem> {
    let list = params.text("list");
    params.finish()?;
    Ok(Json(Undone { undone: outbox.rejoin_lists(&caller, &recipient, list.as_deref(), None).await? }))
}
