//! The link in an email of a list. It is served with the webhooks, and its token is its only proof.

use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT, ACCEPT_LANGUAGE, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderName, REFERRER_POLICY,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};

use super::ApiState;
use super::extract::Named;
use super::problem::Problem;
use crate::console::UnsubscribeStep;

/// A mail program posts one short field, as a form of either kind.
const LARGEST_FORM: usize = 16 * 1024;

const PAGE_HEADERS: [(HeaderName, &str); 3] = [
    (
        CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
    ),
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
];

/// Ask whether to leave a list
///
/// It changes nothing, since mail scanners follow links.
#[utoipa::path(
    get, path = "/v1/webhooks/unsubscribe/{token}", tag = "Webhooks", operation_id = "show_unsubscribe_page",
    security(()), params(("token" = String, Path)),
    responses((status = 200, description = "A page with one button.", body = String, content_type = "text/html"))
)]
pub(super) async fn ask(
    State(shared): State<ApiState>,
    Named(token): Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let Some(link) = shared.outbox.read_link(&token).await? else { return unknown(&shared, &headers) };
    Ok(page(&shared, &headers, UnsubscribeStep::Asking(&link.list)))
}

/// Leave a list
///
/// For the page's button, and for a mail program's one-click POST of RFC 8058.
#[utoipa::path(
    post, path = "/v1/webhooks/unsubscribe/{token}", tag = "Webhooks", operation_id = "unsubscribe",
    security(()), params(("token" = String, Path)),
    responses((status = 200, description = "They have left it.", body = String, content_type = "text/html"))
)]
pub(super) async fn leave(
    State(shared): State<ApiState>,
    Named(token): Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    shared.bodies.read_unverified(body, LARGEST_FORM).await?;
    let Some(link) = shared.outbox.read_link(&token).await? else { return unknown(&shared, &parts.headers) };
    shared.outbox.leave_list(&link).await?;
    Ok(page(&shared, &parts.headers, UnsubscribeStep::Done(&link.list)))
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn page(shared: &ApiState, headers: &HeaderMap, step: UnsubscribeStep<'_>) -> Response {
    (PAGE_HEADERS, Html(step.page(header(headers, ACCEPT_LANGUAGE), shared.outbox.now()))).into_response()
}

/// A person gets a page, and a program a problem document.
fn unknown(shared: &ApiState, headers: &HeaderMap) -> Result<Response, Problem> {
    match header(headers, ACCEPT).contains("text/html") {
        true => Ok((StatusCode::NOT_FOUND, page(shared, headers, UnsubscribeStep::Unknown)).into_response()),
        false => Err(Problem::new(StatusCode::NOT_FOUND, "this is not a link that Remito made")),
    }
}
