//! Reading, tracing, cancelling and resending messages.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{Fields, Named, Params};
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::view::Trace;
use crate::domain::vocabulary::{self, Channel, Priority, Reason};
use crate::service::Outbox;
use crate::service::messages::{MessageFilter, MessagePage, ResendResult, Traced, Withdrawn};

/// Read a message
///
/// With its attempts and timeline. The `support` role gets no subject or body, and a cause in place of a provider's words.
#[utoipa::path(
    get, path = "/v1/messages/{id}", tag = "Messages", operation_id = "get_message",
    params(("id" = MessageId, Path)),
    responses((status = 200, description = "The message.", body = Trace))
)]
pub(super) async fn show(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(id): Named<MessageId>,
) -> Result<Json<Trace>, Problem> {
    Ok(Json(outbox.message(&caller, id).await?))
}

/// List messages
///
/// Newest first. Everything given must match.
#[utoipa::path(
    get, path = "/v1/messages", tag = "Messages", operation_id = "list_messages",
    params(
        ("state" = Option<vocabulary::State>, Query),
        ("reason" = Option<Reason>, Query),
        ("cause" = Option<Cause>, Query),
        ("channel" = Option<Channel>, Query),
        ("priority" = Option<Priority>, Query),
        ("provider" = Option<String>, Query),
        ("no_provider" = Option<bool>, Query, description = "Only those that were never tried on a provider."),
        ("error" = Option<String>, Query),
        ("no_error" = Option<bool>, Query, description = "Only those whose `error` is null."),
        ("source" = Option<String>, Query),
        ("external_id" = Option<String>, Query),
        ("batch" = Option<String>, Query),
        ("to" = Option<String>, Query, description = "A recipient, in any spelling."),
        ("created_after" = Option<Timestamp>, Query, description = "At this time or later. A day alone starts at midnight UTC."),
        ("created_before" = Option<Timestamp>, Query, description = "Before this time."),
        ("cursor" = Option<MessageId>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses((status = 200, description = "One page.", body = MessagePage))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<MessagePage>, Problem> {
    let filter = MessageFilter {
        state: params.parsed("state")?,
        reason: params.parsed("reason")?,
        cause: params.parsed("cause")?,
        channel: params.parsed("channel")?,
        priority: params.parsed("priority")?,
        provider: params.text("provider").as_deref().map(Into::into),
        no_provider: params.parsed("no_provider")? == Some(true),
        error: params.text("error"),
        no_error: params.parsed("no_error")? == Some(true),
        source: params.text("source").as_deref().map(Into::into),
        external_id: params.text("external_id"),
        batch: params.text("batch").as_deref().map(Into::into),
        recipient: params.text("to").as_deref().map(RecipientKey::of_text),
        created_after: params.time("created_after")?,
        created_before: params.time("created_before")?,
        before: params.parsed("cursor")?,
    };
    Ok(Json(outbox.list(&caller, filter, params.limit(100)?).await?))
}

/// Trace messages
///
/// Finds messages by any correlation ID that they ever had, their ID, `external_id` or recipient.
#[utoipa::path(
    get, path = "/v1/trace", tag = "Messages", operation_id = "trace_messages",
    params(
        ("q" = String, Query, min_length = 1, description = "As it was pasted."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "50 unless given."),
    ),
    responses((status = 200, description = "The matches, newest first.", body = Traced))
)]
pub(super) async fn trace(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<Traced>, Problem> {
    let query = params.text("q").unwrap_or_default();
    Ok(Json(outbox.trace(&caller, &query, params.limit(50)?).await?))
}

/// Cancel a message
///
/// It is too late, and the answer is 409, once the message may have left.
#[utoipa::path(
    post, path = "/v1/messages/{id}/cancel", tag = "Messages", operation_id = "cancel_message",
    params(("id" = MessageId, Path)),
    responses(
        (status = 200, description = "It is cancelled.", body = Trace),
        (status = 409, description = "It is too late."),
    )
)]
pub(super) async fn cancel(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(id): Named<MessageId>,
) -> Result<Json<Trace>, Problem> {
    outbox.cancel(&caller, id).await?;
    Ok(Json(outbox.message(&caller, id).await?))
}

/// Which of your messages to cancel.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancellation {
    #[schema(min_length = 1, max_length = 255)]
    external_id: String,
}

/// Cancel by external ID
///
/// Cancels this key's waiting messages with that ID, 500 to a commit. If it is cut off, send it again.
#[utoipa::path(
    post, path = "/v1/messages/cancel", tag = "Messages", operation_id = "cancel_by_external_id",
    request_body = Cancellation,
    responses((status = 200, description = "What was cancelled, which may be nothing.", body = Withdrawn))
)]
pub(super) async fn cancel_waiting(
    State(outbox): State<Outbox>,
    caller: Caller,
    Fields(cancellation): Fields<Cancellation>,
) -> Result<Json<Withdrawn>, Problem> {
    Ok(Json(outbox.cancel_waiting(&caller, &cancellation.external_id).await?))
}

/// Resend a message
///
/// Sends its content again as a new, linked message. Within a minute, a second request gives the
/// same new message.
#[utoipa::path(
    post, path = "/v1/messages/{id}/resend", tag = "Messages", operation_id = "resend_message",
    params(("id" = MessageId, Path)),
    responses(
        (status = 202, description = "The new message.", body = Trace),
        (status = 200, description = "The message that was made a moment ago.", body = Trace),
        (status = 409, description = "It is still waiting, its content is gone, or it would be refused now."),
    )
)]
pub(super) async fn resend(
    State(outbox): State<Outbox>,
    caller: Caller,
    Named(id): Named<MessageId>,
) -> Result<(StatusCode, Json<Trace>), Problem> {
    let (status, copy) = match outbox.resend(&caller, id, None).await? {
        ResendResult::Now(copy) => (StatusCode::ACCEPTED, copy),
        ResendResult::Earlier(copy) => (StatusCode::OK, copy),
    };
    Ok((status, Json(outbox.message(&caller, copy).await?)))
}
