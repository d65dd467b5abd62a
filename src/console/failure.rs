//! Why a page cannot be shown or an action was not taken, in the viewer's language.

use askama::Template;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Redirect, Response};

use super::cookies::{self, Keep};
use super::notice::Notice;
use super::visit::Visit;
use crate::domain::cause::Cause;
use crate::domain::lifecycle::Refusal;
use crate::service::single_sign_on::{IssuerError, SignOnError};
use crate::service::{OutboxError, SignInError, StoreError};

#[derive(Debug, PartialEq)]
pub(super) struct Failure {
    pub(super) status: StatusCode,
    /// Its sentences, in `locales`.
    pub(super) key: &'static str,
    /// The field at fault.
    field: Option<String>,
    /// The service's own words, which are English and meant for whoever runs it.
    detail: Option<String>,
    cause: Option<Cause>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    v: &'a Visit,
    failure: &'a Failure,
}

impl Failure {
    pub(super) const SIGNED_OUT: Self = Self::new(StatusCode::SEE_OTHER, "failure-signed-out");
    pub(super) const UNKNOWN_KEY: Self = Self::new(StatusCode::UNAUTHORIZED, "failure-unknown-key");
    pub(super) const SEND_KEY: Self = Self::new(StatusCode::FORBIDDEN, "failure-send-key");
    pub(super) const ADMIN_ONLY: Self = Self::new(StatusCode::FORBIDDEN, "failure-admin-only");
    pub(super) const FORGED: Self = Self::new(StatusCode::FORBIDDEN, "failure-forged");
    pub(super) const NO_SUCH_PAGE: Self = Self::new(StatusCode::NOT_FOUND, "failure-not-found");
    pub(super) const DAYS_REVERSED: Self = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "failure-days-reversed");
    pub(super) const FORM_TOO_LARGE: Self = Self::new(StatusCode::PAYLOAD_TOO_LARGE, "failure-too-large");

    const fn new(status: StatusCode, key: &'static str) -> Self {
        Self { status, key, field: None, detail: None, cause: None }
    }

    pub(super) fn bad_field(field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, "failure-bad-field") }
    }

    /// The cause is for the log: it may name the database's host or tables.
    fn unavailable(error: &dyn std::error::Error) -> Self {
        tracing::error!(%error, "a console page failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "failure-unavailable")
    }

    pub(super) fn explain(&self, v: &Visit) -> Response {
        if *self == Self::SIGNED_OUT {
            let next = Some(v.here.as_str()).filter(|here| *here != v.root);
            // A form that changes something says where it was. Its page will say this again after the sign-in.
            let lost = v.field("form_token").and(v.field("next")).map(|_| "1");
            let notice = Notice::warning("notice-not-done").for_page(&v.here).to_string();
            let notice = lost.map(|_| v.cookie(cookies::NOTICE, notice, Keep::ForASignIn));
            return (notice, Redirect::to(&v.link("/sign-in", [("next", next), ("lost", lost)]))).into_response();
        }
        self.mark(v.render(&FailurePage { v, failure: self }).unwrap_or_default())
    }

    /// Gives this failure's status to a page that tells of it.
    pub(super) fn mark(&self, page: Response) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let advice = (self.status == StatusCode::TOO_MANY_REQUESTS).then_some([(RETRY_AFTER, "1")]);
        (self.status, challenge, advice, page).into_response()
    }
}

fn refusal_key(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::AlreadyClosed(_) | Refusal::MayHaveLeft => "failure-too-late",
        Refusal::StillWaiting => "failure-still-waiting",
        Refusal::Expired => "failure-expired",
        Refusal::Invalid => "failure-invalid",
        Refusal::ContentGone => "failure-content-gone",
        Refusal::Sensitive => "failure-sensitive",
        Refusal::Stale | Refusal::Duplicate | Refusal::JustResent(_) => "failure-conflict",
    }
}

impl From<OutboxError> for Failure {
    fn from(error: OutboxError) -> Self {
        match error {
            OutboxError::Invalid(error) => Self { detail: Some(error.to_string()), ..Self::bad_field(error.field()) },
            OutboxError::Forbidden(_) | OutboxError::OutOfScope(_) | OutboxError::OverQuota(_) => Self::ADMIN_ONLY,
            OutboxError::NotFound(_) => Self::NO_SUCH_PAGE,
            OutboxError::Refused(refusal) => Self::new(StatusCode::CONFLICT, refusal_key(refusal)),
            OutboxError::CannotResend { cause, .. } => {
                Self { cause: Some(cause), ..Self::new(StatusCode::CONFLICT, "failure-cannot-resend") }
            }
            OutboxError::Conflict(why) => {
                Self { detail: Some(why), ..Self::new(StatusCode::CONFLICT, "failure-conflict") }
            }
            OutboxError::Store(error) => error.into(),
        }
    }
}

impl From<SignInError> for Failure {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::Unknown => Self::UNKNOWN_KEY,
            SignInError::TooMany => Self { status: StatusCode::TOO_MANY_REQUESTS, ..Self::UNKNOWN_KEY },
            SignInError::Store(error) => error.into(),
        }
    }
}

impl From<SignOnError> for Failure {
    fn from(error: SignOnError) -> Self {
        match error {
            SignOnError::Off => Self::NO_SUCH_PAGE,
            SignOnError::NotBegunHere => Self::new(StatusCode::BAD_REQUEST, "failure-sign-in-stale"),
            SignOnError::Issuer(IssuerError::Unavailable(_)) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "failure-issuer-down")
            }
            SignOnError::Issuer(IssuerError::Unconfirmed(_)) => {
                Self::new(StatusCode::FORBIDDEN, "failure-sign-in-unconfirmed")
            }
            SignOnError::NoRole(_) => Self::new(StatusCode::FORBIDDEN, "failure-no-role"),
            SignOnError::Store(error) => error.into(),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Overloaded => Self::new(StatusCode::SERVICE_UNAVAILABLE, "failure-busy"),
            _ => Self::unavailable(&error),
        }
    }
}

impl From<askama::Error> for Failure {
    fn from(error: askama::Error) -> Self {
        Self::unavailable(&error)
    }
}
