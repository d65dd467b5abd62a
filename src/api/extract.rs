//! The parts of a request, each refused as a problem document when it is wrong.

use std::str::FromStr;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::domain::key::Caller;
use crate::domain::submission::{FieldError, from_json};
use crate::domain::text;
use crate::service::Outbox;

pub(super) const MEGABYTE: usize = 1024 * 1024;
const LONGEST_PAGE: usize = 1000;

impl FromRequestParts<Outbox> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, outbox: &Outbox) -> Result<Self, Problem> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "send a key as Authorization: Bearer TOKEN"));
        };
        let holder = outbox.authenticate(token).await?;
        holder.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the key is unknown or revoked"))
    }
}

/// Reads a body of at most `limit` bytes. One that declares more is refused unread.
pub(super) async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let too_large = || {
        let error = FieldError::new("body", format!("must be at most {} MB", limit / MEGABYTE));
        Problem::in_field(StatusCode::PAYLOAD_TOO_LARGE, &error)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(Problem::new(StatusCode::BAD_REQUEST, "the body was cut short")),
    }
}

/// A small JSON object. No body at all is one with no fields.
pub(super) struct Fields<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Outbox> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &Outbox) -> Result<Self, Problem> {
        let body = read_body(request.into_body(), MEGABYTE).await?;
        Ok(Self(from_json(if body.trim_ascii().is_empty() { b"{}" } else { &body })?))
    }
}

/// The query string. An empty value counts as absent, and an unknown name is refused.
pub(super) struct Params(Vec<(String, String)>);

impl FromRequestParts<Outbox> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Outbox) -> Result<Self, Problem> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(pairs.into_owned().collect()))
    }
}

impl Params {
    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        let last = self.0.extract_if(.., |(key, _)| key == name).last();
        last.map(|(_, value)| text::tidy(value.trim(), usize::MAX)).filter(|value| !value.is_empty())
    }

    pub(super) fn parsed<T: FromStr<Err: ToString>>(&mut self, name: &str) -> Result<Option<T>, FieldError> {
        self.text(name).map(|value| value.parse().map_err(|error| FieldError::new(name, error))).transpose()
    }

    /// The size of the page wanted. Take it last: whatever else is left is refused.
    pub(super) fn limit(mut self, default: usize) -> Result<usize, FieldError> {
        let limit = self.parsed("limit").ok().map(|limit| limit.unwrap_or(default));
        if let Some((unknown, _)) = self.0.first() {
            return Err(FieldError::new(text::tidy(unknown, 200), "is not a parameter of this route"));
        }
        let expected = || FieldError::new("limit", format!("must be from 1 to {LONGEST_PAGE}"));
        limit.filter(|limit| (1..=LONGEST_PAGE).contains(limit)).ok_or_else(expected)
    }
}

/// The one variable part of the path. What cannot be read names nothing, so it is not found.
pub(super) struct Named<T>(pub(super) T);

impl<T: FromStr> FromRequestParts<Outbox> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, outbox: &Outbox) -> Result<Self, Problem> {
        let segment = Path::<String>::from_request_parts(parts, outbox).await.ok();
        let named = segment.and_then(|Path(segment)| segment.parse().ok());
        named.map(Self).ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the path does not hold a valid ID or name"))
    }
}
