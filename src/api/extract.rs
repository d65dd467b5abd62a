//! The parts of a request, each refused as a problem document when it is wrong.

use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::ApiState;
use super::body::MEGABYTE;
use super::problem::Problem;
use crate::domain::access::origin::Origin;
use crate::domain::access::{Caller, bearer_token};
use crate::domain::message::submission::{FieldError, from_json};
use crate::domain::text;
use crate::domain::time::{self, Timestamp};
use crate::service::{LONGEST_PAGE, Outbox};

impl FromRequestParts<ApiState> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &ApiState) -> Result<Self, Problem> {
        Self::from_request_parts(parts, &shared.outbox).await
    }
}

impl FromRequestParts<Outbox> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, outbox: &Outbox) -> Result<Self, Problem> {
        let Some(token) = parts.headers.get(AUTHORIZATION).and_then(|value| bearer_token(value.to_str().ok()?)) else {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "send a key as Authorization: Bearer TOKEN"));
        };
        let peer = crate::http_peer::of(parts);
        Ok(outbox.identify(token, peer.address).await?.coming_from(Origin::Api(peer)))
    }
}

/// A small JSON object. No body at all, or `null`, is one with no fields.
pub(super) struct Fields<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<ApiState> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &ApiState) -> Result<Self, Problem> {
        let (body, _room) = shared.bodies.read(request.into_body(), MEGABYTE).await?;
        Ok(Self(from_json(if matches!(body.trim_ascii(), b"" | b"null") { b"{}" } else { &body })?))
    }
}

/// The query string. An empty value counts as absent, and an unknown name is refused.
pub(super) struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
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

    pub(super) fn time(&mut self, name: &str) -> Result<Option<Timestamp>, FieldError> {
        self.text(name).map(|value| time::boundary(&value).map_err(|error| FieldError::new(name, error))).transpose()
    }

    /// Refuses whatever has not been taken.
    pub(super) fn finish(self) -> Result<(), FieldError> {
        match self.0.first() {
            Some((unknown, _)) => Err(FieldError::new(text::tidy(unknown, 200), "is not a parameter of this route")),
            None => Ok(()),
        }
    }

    /// The size of the page wanted. Take it last: whatever else is left is refused.
    pub(super) fn limit(mut self, default: usize) -> Result<usize, FieldError> {
        let limit = self.parsed("limit").ok().map(|limit| limit.unwrap_or(default));
        self.finish()?;
        let expected = || FieldError::new("limit", format!("must be from 1 to {LONGEST_PAGE}"));
        limit.filter(|limit| (1..=LONGEST_PAGE).contains(limit)).ok_or_else(expected)
    }
}

/// The one variable part of the path. What cannot be read names nothing, so it is not found.
pub(super) struct Named<T>(pub(super) T);

impl<T: FromStr, S: Send + Sync> FromRequestParts<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let segment = Path::<String>::from_request_parts(parts, state).await.ok();
        let named = segment.and_then(|Path(segment)| segment.parse().ok());
        named.map(Self).ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the path does not hold a valid ID or name"))
    }
}
