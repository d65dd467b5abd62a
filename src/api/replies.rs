//! What people wrote back.

use axum::Json;
use axum::extract::State;

use super::extract::Params;
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::ids::{MessageId, ReplyId};
use crate::domain::message::recipient::RecipientKey;
use crate::service::Outbox;
use crate::service::replies::{ReplyFilter, ReplyPage};

/// List replies
///
/// Newest first. A `send` key gets those that answer its own messages, and a `support` key gets none of their content.
#[utoipa::path(
    get, path = "/v1/replies", tag = "Messages", operation_id = "list_replies",
    params(
        ("recipient" = Option<String>, Query, description = "Who wrote them, in any spelling."),
        ("message_id" = Option<MessageId>, Query, description = "The message that they answer."),
        ("source" = Option<String>, Query, description = "That message's source."),
        ("cursor" = Option<ReplyId>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses((status = 200, description = "One page.", body = ReplyPage))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<ReplyPage>, Problem> {
    let filter = ReplyFilter {
        recipient: params.text("recipient").as_deref().map(RecipientKey::of_text),
        message: params.parsed("message_id")?,
        source: params.text("source").as_deref().map(Into::into),
        before: params.parsed("cursor")?,
    };
    Ok(Json(outbox.replies(&caller, filter, params.limit(100)?).await?))
}
