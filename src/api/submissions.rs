//! Submitting one message, or a batch.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::RETRY_AFTER;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::ApiState;
use super::body::{HeldRoom, reserve_for_results, work_on};
use super::problem::Problem;
use crate::domain::access::{Caller, Right};
use crate::domain::message::submission::json::{Leading, MOST_VALUES, outline_from_json, rough_values};
use crate::domain::message::submission::{FieldError, NewMessage, from_json};
use crate::domain::traceparent::TraceParent;
use crate::domain::view::MessageView;
use crate::service::OutboxError;
use crate::service::messages::{Replacement, Submitted};

const LARGEST_BATCH: usize = 1000;

/// A message as it was stored.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = AcceptedMessage)]
pub(super) struct Accepted {
    #[serde(flatten)]
    message: MessageView,
    #[serde(flatten)]
    #[schema(value_type = Replacement)]
    replacement: Option<Replacement>,
}

/// Submit a message
///
/// The answer comes after the commit. A repeat with the same idempotency key and content gives the
/// first message again.
#[utoipa::path(
    post, path = "/v1/messages", tag = "Messages", operation_id = "submit_message",
    request_body = NewMessage,
    params(
        ("Idempotency-Key" = Option<String>, Header, description = "In place of `idempotency_key`."),
        ("traceparent" = Option<String>, Header, description = "In place of the field `traceparent`."),
    ),
    responses(
        (status = 202, description = "Stored.", body = Accepted),
        (status = 200, description = "A repeat: this is the first message.", body = MessageView),
        (status = 409, description = "The idempotency key was used for other content. `id` is that message."),
        (status = 403, description = "The key's role may not submit, or `field` is outside the key's scope."),
        (status = 429, description = "The key's quota is spent. Try again after `Retry-After`."),
    )
)]
pub(super) async fn submit(
    State(shared): State<ApiState>,
    caller: Caller,
    request: Request,
) -> Result<(StatusCode, Json<Accepted>), Problem> {
    let (Parts { headers, .. }, body) = request.into_parts();
    let (body, room) = read_submission(&shared, &caller, body).await?;
    work_on(body.len(), room, async move {
        let mut message: NewMessage = from_json(&body)?;
        drop(body);
        add_traceparent(&mut message, &headers);
        if let Some(key) = header_key(&headers)? {
            if message.idempotency_key.as_deref().is_some_and(|own| !own.trim().is_empty() && own.trim() != key) {
                return Err(FieldError::new("idempotency_key", "differs from the Idempotency-Key header").into());
            }
            message.idempotency_key = Some(key.to_owned());
        }
        let submitted = shared.outbox.submit(&caller, [Ok(message)]).await?.pop();
        answer(submitted.ok_or(OutboxError::NotFound("message"))?).map(|(status, message)| (status, Json(message)))
    })
    .await
}

/// The role is checked first, so that a key which may not submit cannot make us read 30 MB.
async fn read_submission(shared: &ApiState, caller: &Caller, body: Body) -> Result<(Bytes, HeldRoom), Problem> {
    if !caller.may(Right::Submit) {
        return Err(OutboxError::Forbidden(caller.role).into());
    }
    shared.bodies.read_submission(body).await
}

fn header_key(headers: &HeaderMap) -> Result<Option<&str>, FieldError> {
    let key = headers.get("idempotency-key").map(|value| std::str::from_utf8(value.as_bytes())).transpose();
    Ok(key.map_err(|_| FieldError::new("idempotency_key", "must be UTF-8 text"))?.filter(|key| !key.is_empty()))
}

/// A message's own comes first. Two headers are as malformed as one that cannot be read.
fn add_traceparent(message: &mut NewMessage, headers: &HeaderMap) {
    if message.traceparent.as_deref().and_then(TraceParent::parse).is_none() {
        let mut given = headers.get_all("traceparent").iter();
        let only = given.next().filter(|_| given.next().is_none());
        message.traceparent = only.and_then(|value| TraceParent::parse(value.to_str().ok()?)).map(String::from);
    }
}

fn answer(submitted: Submitted) -> Result<(StatusCode, Accepted), Problem> {
    match submitted {
        Submitted::Accepted(record, replacement) => {
            Ok((StatusCode::ACCEPTED, Accepted { message: record.into(), replacement }))
        }
        Submitted::Repeat(record) => Ok((StatusCode::OK, Accepted { message: record.into(), replacement: None })),
        Submitted::Invalid(id, error) => Err(Problem::from(error).about(id)),
        Submitted::Refused(error) => Err(error.into()),
        Submitted::Conflict(id) => Err(Problem::in_field(StatusCode::CONFLICT, &FieldError::key_reused(id)).about(id)),
        Submitted::OutOfScope(error) => Err(OutboxError::OutOfScope(error).into()),
        Submitted::OverQuota(wait) => Err(OutboxError::OverQuota(wait).into()),
    }
}

/// Up to 1,000 messages.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<NewMessage>, max_items = 1000)]
    messages: Leading<'a, LARGEST_BATCH>,
}

/// What became of each message, in order.
#[derive(Serialize, ToSchema)]
pub(super) struct BatchResults {
    results: Vec<BatchResult>,
}

/// What submitting it alone would have given: the message, or the problem.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BatchResult {
    Stored(Box<StoredMessage>),
    Refused(Problem),
}

/// A message of a batch that is stored.
#[derive(Serialize, ToSchema)]
struct StoredMessage {
    /// 202, or 200 for a repeat.
    status: u16,
    #[serde(flatten)]
    message: Accepted,
}

impl BatchResult {
    fn new(answer: Result<(StatusCode, Accepted), Problem>) -> Self {
        let stored = |(status, message): (StatusCode, _)| {
            Self::Stored(Box::new(StoredMessage { status: status.as_u16(), message }))
        };
        answer.map_or_else(Self::Refused, stored)
    }

    fn retry_after(&self) -> Option<u64> {
        match self {
            Self::Stored(_) => None,
            Self::Refused(problem) => problem.retry_after,
        }
    }
}

/// Submit a batch
///
/// Each message stands alone: a bad one does not stop the others.
#[utoipa::path(
    post, path = "/v1/messages/batch", tag = "Messages", operation_id = "submit_batch",
    request_body = Batch,
    params(
        (
            "Idempotency-Key" = Option<String>, Header,
            description = "Each message with no key of its own gets this one, followed by `#` and its place from 0."
        ),
        ("traceparent" = Option<String>, Header, description = "For each message with no `traceparent` of its own."),
    ),
    responses((status = 200, description = "A result for each message.", body = BatchResults))
)]
pub(super) async fn submit_batch(
    State(shared): State<ApiState>,
    caller: Caller,
    request: Request,
) -> Result<(HeaderMap, Json<BatchResults>), Problem> {
    let (Parts { headers, .. }, body) = request.into_parts();
    let (body, room) = read_submission(&shared, &caller, body).await?;
    reserve_for_results(&body, LARGEST_BATCH).await?;
    work_on(body.len(), room, async move {
        let key = header_key(&headers)?;
        let Leading { elements, more: false } = outline_from_json::<Batch>(&body)?.messages else {
            return Err(FieldError::new("messages", format!("must have at most {LARGEST_BATCH} entries")).into());
        };
        let mut results = Vec::with_capacity(elements.len());
        for piece in pieces(&elements) {
            let read = |(json, place): (&&RawValue, usize)| {
                let mut message: NewMessage = from_json(json.get().as_bytes())?;
                add_traceparent(&mut message, &headers);
                let own_key = message.idempotency_key.filter(|own| !own.trim().is_empty());
                message.idempotency_key = own_key.or_else(|| key.map(|key| format!("{key}#{place}")));
                Ok(message)
            };
            let stored = async {
                let messages: Vec<_> = piece.iter().zip(results.len()..).map(read).collect();
                Ok::<Vec<_>, Problem>(shared.outbox.submit(&caller, messages).await?.into_iter().map(answer).collect())
            };
            let answers = match stored.await {
                Err(problem) if results.is_empty() => return Err(problem),
                // Earlier pieces are stored, and the client must hear of them.
                stored => stored.unwrap_or_else(|problem| vec![Err(problem); piece.len()]),
            };
            results.extend(answers.into_iter().map(BatchResult::new));
        }
        let wait = results.iter().filter_map(BatchResult::retry_after).min();
        Ok((wait.map(|seconds| (RETRY_AFTER, seconds.into())).into_iter().collect(), Json(BatchResults { results })))
    })
    .await
}

/// Splits a batch so that no piece is huge as a tree. Most batches are one piece, and so one commit.
fn pieces<'a>(messages: &'a [&'a RawValue]) -> Vec<&'a [&'a RawValue]> {
    let (mut pieces, mut start, mut values) = (Vec::new(), 0, 0);
    for (index, message) in messages.iter().enumerate() {
        values += rough_values(message.get().as_bytes());
        if values >= MOST_VALUES || index + 1 == messages.len() {
            pieces.push(&messages[start..=index]);
            (start, values) = (index + 1, 0);
        }
    }
    pieces
}
