//! Counting and cancelling the messages that share a batch label.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{Fields, Named, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::batch::BatchCounts;
use crate::domain::ids::Source;
use crate::domain::message::checks::required_line;
use crate::service::Outbox;
use crate::service::batches::CancelledBatch;

/// Count a batch
///
/// The messages with this `batch` label, by state. A `send` key counts only its own.
#[utoipa::path(
    get, path = "/v1/batches/{label}", tag = "Messages", operation_id = "get_batch",
    params(
        ("label" = String, Path),
        ("source" = Option<String>, Query, description = "Only this source's messages."),
    ),
    responses((status = 200, description = "The counts.", body = BatchCounts))
)]
pub(super) async fn show(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(label): Named<String>,
    mut params: Params,
) -> Result<Json<BatchCounts>, Problem> {
    let source = params.text("source").as_deref().map(Source::from);
    params.finish()?;
    Ok(Json(outbox.batch(&caller, &label, source).await?))
}

/// Which of a batch's messages to cancel.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BatchCancellation {
    /// Only this source's messages.
    source: Option<String>,
}

/// Cancel a batch
///
/// Cancels the waiting messages with this `batch` label, 500 to a commit. If it is cut off, send it again. A `send` key
/// cancels only its own, and an `admin` key those of every source unless it names one.
#[utoipa::path(
    post, path = "/v1/batches/{label}/cancel", tag = "Messages", operation_id = "cancel_batch",
    params(("label" = String, Path)),
    request_body = Option<BatchCancellation>,
    responses((status = 200, description = "What was cancelled, which may be nothing.", body = CancelledBatch))
)]
pub(super) async fn cancel(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(label): Named<String>,
    params: Params,
    Fields(BatchCancellation { source }): Fields<BatchCancellation>,
) -> Result<Json<CancelledBatch>, Problem> {
    // A `source` that was put in the query, or left blank, must not widen the cancel to every source.
    params.finish()?;
    let source = source.as_deref().map(|name| required_line("source", name).map(Source::from)).transpose()?;
    Ok(Json(outbox.cancel_batch(&caller, &label, source).await?))
}
