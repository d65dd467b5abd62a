//! Providers' webhooks, authenticated by signature alone.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use axum::response::{IntoResponse, Response};

use super::extract::{MEGABYTE, Named, read_body};
use super::problem::Problem;
use crate::providers::{WebhookError, WebhookRequest};
use crate::service::{Outbox, ReceiveError, Received, Stored};

const LARGEST_WEBHOOK: usize = 10 * MEGABYTE;

/// Receive a provider's events
///
/// The body and the signature are the provider's own. The answer is 200 once the events are stored.
#[utoipa::path(
    post, path = "/v1/webhooks/{provider}", tag = "Webhooks", security(()), params(("provider" = String, Path)),
    responses((status = 200, description = "Stored.", body = Stored))
)]
pub(super) async fn receive(
    State(outbox): State<Outbox>,
    Named(provider): Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let request = WebhookRequest {
        method: parts.method,
        query: parts.uri.query().unwrap_or_default().to_owned(),
        headers: parts.headers,
        body: read_body(body, LARGEST_WEBHOOK).await?,
    };
    match outbox.receive_webhook(&provider.as_str().into(), request).await {
        Ok(Received::Stored(stored)) => Ok(Json(stored).into_response()),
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
    get, path = "/v1/webhooks/{provider}", tag = "Webhooks", security(()), params(("provider" = String, Path)),
    responses((status = 200, description = "The challenge, echoed.", body = String, content_type = "text/plain"))
)]
pub(super) async fn handshake(
    outbox: State<Outbox>,
    provider: Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    receive(outbox, provider, request).await
}
