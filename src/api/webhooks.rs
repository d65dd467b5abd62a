//! Providers' webhooks, authenticated by signature alone.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};

use super::ApiState;
use super::body::{MEGABYTE, work_on};
use super::extract::Named;
use super::problem::Problem;
use crate::service::{ReceiveError, Received, WebhookError, WebhookRequest, WebhookResult};

const LARGEST_WEBHOOK: usize = 10 * MEGABYTE;

/// Receive a provider's events
///
/// The body and the signature are the provider's own. The answer is 200 once the events are stored.
#[utoipa::path(
    post, path = "/v1/webhooks/{provider}", tag = "Webhooks", operation_id = "receive_webhook",
    security(()), params(("provider" = String, Path)),
    request_body(description = "Whatever the provider sends, up to 10 MB: JSON, a form or plain text.", content = Value),
    responses(
        (status = 200, description = "Stored, or the answer to a registration check. A reply from Twilio gets empty TwiML.",
            content((WebhookResult = "application/json"), (String = "text/plain"), (String = "text/xml"))),
        (status = 401, description = "The signature was not verified."),
    )
)]
pub(super) async fn receive(
    State(shared): State<ApiState>,
    Named(provider): Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (provider, (parts, body)) = (provider.as_str().into(), request.into_parts());
    if !shared.outbox.has_provider(&provider) {
        return answer(Err(ReceiveError::NoSuchProvider));
    }
    let (body, room) = shared.bodies.read_unverified(body, LARGEST_WEBHOOK).await?;
    let query = parts.uri.query().unwrap_or_default().to_owned();
    let request = WebhookRequest { method: parts.method, query, headers: parts.headers, body };
    work_on(request.body.len(), room, async move { answer(shared.outbox.receive_webhook(&provider, request).await) })
        .await
}

fn answer(received: Result<Received, ReceiveError>) -> Result<Response, Problem> {
    match received {
        Ok(Received::Stored(_, Some(own))) => Ok(([(CONTENT_TYPE, own.media_type)], own.body).into_response()),
        Ok(Received::Stored(shares, None)) => Ok(Json(WebhookResult::total(&shares)).into_response()),
        Ok(Received::Handshake(answer)) => Ok(([(X_CONTENT_TYPE_OPTIONS, "nosniff")], answer).into_response()),
        Err(error @ ReceiveError::NoSuchProvider) => Err(Problem::new(StatusCode::NOT_FOUND, error)),
        // Why is in the log. The sender, who may be anyone, is not told.
        Err(ReceiveError::Webhook(WebhookError::Unverified(_))) => {
            Err(Problem::new(StatusCode::UNAUTHORIZED, "the signature was not verified"))
        }
        Err(ReceiveError::Webhook(WebhookError::Unavailable(_))) => {
            Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the signature could not be checked; try again"))
        }
        Err(ReceiveError::Store(error)) => Err(error.into()),
    }
}

/// Answer a provider's registration check
#[utoipa::path(
    get, path = "/v1/webhooks/{provider}", tag = "Webhooks", operation_id = "answer_handshake",
    security(()), params(("provider" = String, Path)),
    responses(
        (status = 200, description = "The challenge, echoed.", body = String, content_type = "text/plain"),
        (status = 401, description = "It is not a check that the provider makes."),
    )
)]
pub(super) async fn handshake(
    shared: State<ApiState>,
    provider: Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    receive(shared, provider, request).await
}
