//! What all HTTP adapters share: the client, and the reading of a reply by its status.

use std::error::Error;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value;

use super::Setup;
use crate::config::ConfigError;
use crate::domain::attempt::{Fault, Outcome, Reply};
use crate::domain::ids::CorrelationId;
use crate::domain::time::Timestamp;

/// No provider's answer needs more, and a wrong `base_url` could send any amount.
const LARGEST_ANSWER: usize = 1024 * 1024;

pub(super) fn client_builder(setup: &Setup<'_>) -> ClientBuilder {
    let timeout = setup.config.shared.timeout();
    Client::builder()
        .user_agent(concat!("remito/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the key and the message to an address that nobody configured.
        .redirect(reqwest::redirect::Policy::none())
        // Ending first is what tells a call that never left from one whose fate is unknown.
        .connect_timeout(timeout.mul_f64(0.8))
        .timeout(timeout)
        // Servers drop idle connections, commonly after five seconds, and a request that crosses
        // the closing would be an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(4))
}

pub(super) fn client(setup: &Setup<'_>) -> Result<Client, ConfigError> {
    client_builder(setup).build().map_err(|error| setup.config.fault("kind", causes(&error)))
}

/// An error and its causes. It leaves out the URL, whose query may hold a secret.
fn causes(error: &reqwest::Error) -> String {
    let chain: Vec<_> =
        std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string).collect();
    if chain.is_empty() { "the request failed".to_owned() } else { chain.join(": ") }
}

/// A provider's whole answer.
pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

/// Makes a request. With no answer, the error is the outcome that follows from how far it got.
pub(super) async fn exchange(request: RequestBuilder) -> Result<Answer, Reply> {
    let mut response = request.send().await.map_err(|error| {
        let (outcome, code) = match &error {
            error if error.is_builder() => (Outcome::Blocked, "bad configuration"),
            error if error.is_connect() => (Outcome::Failed(Fault::Provider), "no connection"),
            error if error.is_timeout() => (Outcome::Unknown, "timeout"),
            _ => (Outcome::Unknown, "connection lost"),
        };
        Reply::new(outcome).with_code(code).with_detail(&causes(&error))
    })?;
    let mut answer = Answer {
        status: response.status().as_u16(),
        headers: std::mem::take(response.headers_mut()),
        body: Vec::new(),
    };
    // A body cut short leaves the status to decide; a success then lacks its ID, and is unknown.
    while let Ok(Some(chunk)) = response.chunk().await
        && answer.body.len() < LARGEST_ANSWER
    {
        answer.body.extend_from_slice(&chunk);
    }
    Ok(answer)
}

impl Answer {
    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Null` if the body is not JSON.
    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// `Retry-After`, in seconds or as a date.
    pub(super) fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        if let Ok(seconds) = text.parse::<f64>() {
            return Some(Duration::from_secs_f64(seconds.clamp(0.0, 1e9).max(0.0)));
        }
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Timestamp::from_millis(date.as_millisecond()).since(now))
    }

    /// A success. Without an ID there is no telling whether the message was taken.
    pub(super) fn accepted(&self, id: Option<&str>) -> Reply {
        match id.and_then(CorrelationId::new) {
            Some(id) => Reply::new(Outcome::Accepted(id)).with_status(self.status),
            None => {
                Reply::new(Outcome::Unknown).with_status(self.status).with_detail("the answer has no correlation ID")
            }
        }
    }

    /// A failure, judged by its status alone. An adapter overrides it where an error code says more.
    pub(super) fn failure(&self, now: Timestamp) -> Reply {
        let outcome = match self.status {
            429 => Outcome::Throttled,
            504 => Outcome::Unknown,
            408 | 425 | 500.. => Outcome::Failed(Fault::Provider),
            // The same idempotency key is still being worked on.
            409 => Outcome::Failed(Fault::Message),
            // A redirect, or a wrong key, path or method, is our configuration and not the message.
            ..400 | 401..=407 | 410 | 415 | 421 | 426 => Outcome::Blocked,
            _ => Outcome::Rejected(None),
        };
        let retry_after = self.retry_after(now).filter(|_| outcome == Outcome::Throttled);
        Reply::new(outcome)
            .with_status(self.status)
            .with_detail(&String::from_utf8_lossy(&self.body))
            .with_retry_after(retry_after)
    }
}
