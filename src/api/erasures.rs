//! Erasing a recipient.

use axum::Json;
use axum::extract::State;

use super::extract::Fields;
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::service::erasure::{Erased, Erasure};
use crate::service::{Outbox, StoreError};

/// Erase a recipient
///
/// Removes their address and their messages' content for good, and cancels what is waiting for them. If the answer
/// has `rows_unread` or `log_not_emptied`, or does not come, send it again.
#[utoipa::path(
    post, path = "/v1/erasures", tag = "Operations", operation_id = "erase_recipient",
    request_body = Erasure,
    responses((status = 200, description = "What was erased, or would be.", body = Erased))
)]
pub(super) async fn erase(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(erasure): Fields<Erasure>,
) -> Result<Json<Erased>, Problem> {
    outbox.check_erasable(&caller, &erasure.recipient).await?;
    // A task of its own, so that a client that hangs up does not leave it half done and off the record.
    let erasing = tokio::spawn(async move { outbox.erase(&caller, erasure).await });
    Ok(Json(erasing.await.map_err(|_| StoreError::Unresponsive)??))
}
