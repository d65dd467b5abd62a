//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::ids::MessageId;
use crate::domain::message::submission::FieldError;
use crate::service::{OutboxError, SignInError, StoreError, whole_seconds};

/// What went wrong, as RFC 9457 describes it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    /// The path of the field at fault, such as `attachments[0].content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// The message that was recorded as `invalid`, or that has the idempotency key already.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<MessageId>,
    /// With 429: the seconds to wait, as in `Retry-After`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retry_after: Option<u64>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.to_string(),
            field: None,
            id: None,
            retry_after: None,
        }
    }

    pub(super) fn no_such_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such route")
    }

    pub(super) fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method")
    }

    pub(super) fn in_field(status: StatusCode, error: &FieldError) -> Self {
        Self { field: Some(error.field().to_owned()), ..Self::new(status, error) }
    }

    pub(super) fn about(self, id: MessageId) -> Self {
        Self { id: Some(id), ..self }
    }
}

impl From<FieldError> for Problem {
    fn from(error: FieldError) -> Self {
        Self::in_field(StatusCode::UNPROCESSABLE_ENTITY, &error)
    }
}

/// The cause is for the log: it may name the database's host or tables.
impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Overloaded) {
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, "the service is overloaded; try again");
        }
        tracing::error!(%error, "a request failed");
        if matches!(error, StoreError::MissingKey(_)) {
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, error);
        }
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable; try again")
    }
}

impl From<OutboxError> for Problem {
    fn from(error: OutboxError) -> Self {
        match error {
            OutboxError::Invalid(error) => error.into(),
            OutboxError::Store(error) => error.into(),
            OutboxError::Forbidden(_) => Self::new(StatusCode::FORBIDDEN, error),
            OutboxError::OutOfScope(error) => Self::in_field(StatusCode::FORBIDDEN, &error),
            OutboxError::OverQuota(wait) => {
                Self { retry_after: Some(whole_seconds(wait)), ..Self::new(StatusCode::TOO_MANY_REQUESTS, error) }
            }
            OutboxError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            OutboxError::Refused(_) | OutboxError::CannotResend { .. } | OutboxError::Conflict(_) => {
                Self::new(StatusCode::CONFLICT, error)
            }
        }
    }
}

impl From<SignInError> for Problem {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::Unknown => Self::new(StatusCode::UNAUTHORIZED, error),
            SignInError::TooMany => Self { retry_after: Some(1), ..Self::new(StatusCode::TOO_MANY_REQUESTS, error) },
            SignInError::Store(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = self.retry_after;
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => retry_after.map(|seconds| (RETRY_AFTER, seconds.into())),
        };
        response.headers_mut().extend(advice);
        response
    }
}
