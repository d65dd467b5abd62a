//! Submitting one message, or a batch.

use std::fmt;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::extract::read_body;
use super::problem::Problem;
use crate::domain::content::LARGEST_MESSAGE;
use crate::domain::key::{Caller, Right};
use crate::domain::submission::{FieldError, NewMessage, from_json};
use crate::domain::view::MessageView;
use crate::service::messages::Submitted;
use crate::service::{Outbox, OutboxError};

const LARGEST_BATCH: usize = 1000;

/// Submit a message
///
/// The answer comes after the commit. A repeat with the same idempotency key and content gives the
/// first message again.
#[utoipa::path(
    post, path = "/v1/messages", tag = "Messages", request_body = NewMessage,
    params(("Idempotency-Key" = Option<String>, Header, description = "In place of `idempotency_key`.")),
    responses(
        (status = 202, description = "Stored.", body = MessageView),
        (status = 200, description = "A repeat: this is the first message.", body = MessageView),
    )
)]
pub(super) async fn submit(
    State(outbox): State<Outbox>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<MessageView>), Problem> {
    let mut message: NewMessage = from_json(&read_submission(&caller, body).await?)?;
    if let Some(key) = header_key(&headers)? {
        if message.idempotency_key.as_deref().is_some_and(|own| !own.trim().is_empty() && own.trim() != key) {
            return Err(FieldError::new("idempotency_key", "differs from the Idempotency-Key header").into());
        }
        message.idempotency_key = Some(key.to_owned());
    }
    let submitted = outbox.submit(&caller, [Ok(message)]).await?.pop().ok_or(OutboxError::NotFound("message"))?;
    answer(submitted).map(|(status, message)| (status, Json(message)))
}

/// The role is checked first, so that a key which may not submit cannot make us read 30 MB.
async fn read_submission(caller: &Caller, body: Body) -> Result<axum::body::Bytes, Problem> {
    if !caller.may(Right::Submit) {
        return Err(OutboxError::Forbidden(caller.role).into());
    }
    read_body(body, LARGEST_MESSAGE).await
}

fn header_key(headers: &HeaderMap) -> Result<Option<&str>, FieldError> {
    let key = headers.get("idempotency-key").map(|value| std::str::from_utf8(value.as_bytes())).transpose();
    Ok(key.map_err(|_| FieldError::new("idempotency_key", "must be UTF-8 text"))?.filter(|key| !key.is_empty()))
}

fn answer(submitted: Submitted) -> Result<(StatusCode, MessageView), Problem> {
    match submitted {
        Submitted::Accepted(record) => Ok((StatusCode::ACCEPTED, record.into())),
        Submitted::Repeat(record) => Ok((StatusCode::OK, record.into())),
        Submitted::Invalid(id, error) => Err(Problem::from(error).about(id)),
        Submitted::Refused(error) => Err(error.into()),
        Submitted::Conflict(id) => Err(Problem::in_field(StatusCode::CONFLICT, &FieldError::key_reused(id)).about(id)),
    }
}

/// Up to 1,000 messages.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    /// Left unread here, so that a bad one fails alone.
    #[serde(borrow, deserialize_with = "bounded")]
    #[schema(value_type = Vec<NewMessage>, max_items = 1000)]
    messages: Vec<&'a RawValue>,
}

/// Stops at the first message too many, however long the list is.
fn bounded<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<&'de RawValue>, D::Error> {
    struct Messages;

    impl<'de> Visitor<'de> for Messages {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of messages")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let messages: Vec<_> = std::iter::from_fn(|| items.next_element().transpose())
                .take(LARGEST_BATCH + 1)
                .collect::<Result<_, _>>()?;
            if messages.len() > LARGEST_BATCH {
                return Err(A::Error::custom(format_args!("must have at most {LARGEST_BATCH} entries")));
            }
            Ok(messages)
        }
    }

    from.deserialize_seq(Messages)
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
    Stored {
        status: u16,
        #[serde(flatten)]
        message: Box<MessageView>,
    },
    Refused(Problem),
}

/// Submit a batch
///
/// Each message stands alone: a bad one does not stop the others.
#[utoipa::path(
    post, path = "/v1/messages/batch", tag = "Messages", request_body = Batch,
    params((
        "Idempotency-Key" = Option<String>, Header,
        description = "Each message with no key of its own gets this one, followed by `#` and its place from 0."
    )),
    responses((status = 200, description = "A result for each message.", body = BatchResults))
)]
pub(super) async fn submit_batch(
    State(outbox): State<Outbox>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<BatchResults>, Problem> {
    let key = header_key(&headers)?;
    let read = |(place, json): (usize, &RawValue)| {
        let mut message: NewMessage = from_json(json.get().as_bytes())?;
        message.idempotency_key = message.idempotency_key.or_else(|| key.map(|key| format!("{key}#{place}")));
        Ok(message)
    };
    let messages: Vec<_> = {
        let body = read_submission(&caller, body).await?;
        from_json::<Batch>(&body)?.messages.into_iter().enumerate().map(read).collect()
    };
    let result = |submitted| match answer(submitted) {
        Ok((status, message)) => BatchResult::Stored { status: status.as_u16(), message: Box::new(message) },
        Err(problem) => BatchResult::Refused(problem),
    };
    Ok(Json(BatchResults { results: outbox.submit(&caller, messages).await?.into_iter().map(result).collect() }))
}
