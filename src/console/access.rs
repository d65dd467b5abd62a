//! What every page passes through: who is asking, whether they may, and the headers of the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::handler::Handler;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use futures_util::future::BoxFuture;

use super::cookies;
use super::failure::Failure;
use super::visit::{PageResult, User, Visit};
use crate::domain::access::{Right, bearer_token};
use crate::service::Outbox;

/// A page that sets one of these itself keeps its own.
const PROTECTIONS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_DNS_PREFETCH_CONTROL, "off"),
];

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Anyone,
    SignedIn,
    Admins,
}

/// A page, behind the checks for its audience.
#[derive(Clone)]
pub(super) struct Guarded {
    audience: Audience,
    page: Arc<dyn Fn(Visit) -> BoxFuture<'static, PageResult> + Send + Sync>,
}

/// A page for the holder of a `support` or `admin` key.
pub(super) fn signed_in<Answer>(page: impl Fn(Visit) -> Answer + Send + Sync + 'static) -> Guarded
where
    Answer: Future<Output = PageResult> + Send + 'static,
{
    Guarded { audience: Audience::SignedIn, page: Arc::new(move |visit| Box::pin(page(visit))) }
}

/// A page for the holder of an `admin` key.
pub(super) fn for_admins<Answer>(page: impl Fn(Visit) -> Answer + Send + Sync + 'static) -> Guarded
where
    Answer: Future<Output = PageResult> + Send + 'static,
{
    Guarded { audience: Audience::Admins, ..signed_in(page) }
}

/// A page for anyone.
pub(super) fn open<Answer>(page: impl Fn(Visit) -> Answer + Send + Sync + 'static) -> Guarded
where
    Answer: Future<Output = PageResult> + Send + 'static,
{
    Guarded { audience: Audience::Anyone, ..signed_in(page) }
}

impl Handler<(), Outbox> for Guarded {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, outbox: Outbox) -> Self::Future {
        Box::pin(async move {
            let mut response = answer(outbox, request, self).await;
            for (name, value) in PROTECTIONS {
                response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
            }
            response
        })
    }
}

async fn answer(outbox: Outbox, request: Request, Guarded { audience, page }: Guarded) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut visit = Visit::begin(outbox, &mut parts).await;
    let admitted = async {
        let user = identify(&visit.outbox, &parts.headers, visit.origin.address()).await?;
        visit.user = user.map(|user| User { caller: user.caller.coming_from(visit.origin), ..user });
        if !parts.method.is_safe() {
            visit.read_form(body).await?;
            if from_another_site(&parts.headers) {
                return Err(Failure::FORGED);
            }
        }
        if audience != Audience::Anyone {
            let user = visit.user.as_ref().ok_or(Failure::SIGNED_OUT)?;
            if !parts.method.is_safe() && !user.sent_own_form(visit.field("form_token")) {
                return Err(Failure::FORGED);
            }
        }
        if audience == Audience::Admins && !visit.operates() {
            return Err(Failure::ADMIN_ONLY);
        }
        Ok(())
    };
    let outcome = match admitted.await {
        Ok(()) => page(visit.clone()).await,
        Err(failure) => Err(failure),
    };
    outcome.unwrap_or_else(|failure| failure.explain(&visit))
}

/// A bearer token counts before a cookie, and a wrong one is an error.
async fn identify(outbox: &Outbox, headers: &HeaderMap, from: Option<IpAddr>) -> Result<Option<User>, Failure> {
    // Any other scheme belongs to a proxy in front.
    if let Some(token) = text(headers, header::AUTHORIZATION).and_then(bearer_token) {
        let caller = outbox.identify(token, from).await?;
        return if caller.may(Right::Support) {
            Ok(Some(User { caller, session: None }))
        } else {
            Err(Failure::SEND_KEY)
        };
    }
    let Some(session) = cookies::read(headers, cookies::SESSION) else { return Ok(None) };
    Ok(outbox.session_holder(session).await?.map(|caller| User { caller, session: Some(session.to_owned()) }))
}

/// Browsers say where a request came from, which also protects the form that signs in. Over plain
/// HTTP they send only `Origin`.
fn from_another_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, header::ORIGIN)) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let hosts = [text(headers, header::HOST), text(headers, "x-forwarded-host")];
            origin.split_once("://").is_none_or(|(_, host)| !hosts.contains(&Some(host)))
        }
        (None, None) => false,
    }
}

pub(super) fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
