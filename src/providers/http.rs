//! What all HTTP adapters share: the client, and the reading of a reply by its status.

use std::error::Error;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::{Setup, times};
use crate::config::ConfigError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::CorrelationId;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::http_client;

/// No provider's answer needs more, and a wrong `base_url` could send any amount.
const LARGEST_ANSWER: usize = 1024 * 1024;

pub(super) fn client_builder(setup: &Setup<'_>) -> ClientBuilder {
    let timeout = setup.config.shared.timeout();
    // Ending first is what tells a call that never left from one whose fate is unknown.
    http_client::builder().connect_timeout(timeout.mul_f64(0.8)).timeout(timeout)
}

pub(super) fn finish_client(setup: &Setup<'_>, builder: ClientBuilder) -> Result<Client, ConfigError> {
    http_client::with_tls(builder, &setup.config.tls())?
        .build()
        .map_err(|error| setup.config.fault("kind", causes(&error)))
}

/// The setting `key` as a header's value, which no log will show.
pub(super) fn secret_header(setup: &Setup<'_>, key: &str, value: &str) -> Result<HeaderValue, ConfigError> {
    let mut value = HeaderValue::from_str(value.trim())
        .map_err(|_| setup.config.fault(key, "must not contain a line break or other control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// Adds to a URL's path. Each segment stays one segment, whatever characters it has.
pub(super) fn with_segments(mut url: Url, segments: &[&str]) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Everything but the characters that mean nothing in any part of a URL.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An error's causes. Its own words are left out, since they have the URL, whose query may hold a secret.
fn causes(error: &reqwest::Error) -> String {
    match error.source() {
        None => "the request failed".to_owned(),
        cause => http_client::error_chain(cause),
    }
}

/// In TLS 1.3 the server's refusal comes after the request has been written, but none of it was read.
pub(super) fn refuses_our_certificate(causes: &str) -> bool {
    causes
        .split_once("received fatal alert: ")
        .is_some_and(|(_, alert)| alert.contains("Certificate") || alert == "UnknownCA")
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
        let why = causes(&error);
        let (outcome, cause, code) = match &error {
            _ if refuses_our_certificate(&why) => (Outcome::Blocked, Cause::CredentialsRefused, "certificate refused"),
            error if error.is_builder() => (Outcome::Blocked, Cause::Misconfigured, "bad configuration"),
            error if error.is_connect() => (Outcome::Failed(Scope::Provider), Cause::NoConnection, "no connection"),
            error if error.is_timeout() => (Outcome::Unknown, Cause::Timeout, "timeout"),
            _ => (Outcome::Unknown, Cause::ConnectionLost, "connection lost"),
        };
        Reply::new(outcome).because(cause).with_code(code).with_detail(&why)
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

/// Makes a request that sends a message, and has `read` judge the answer if one comes.
pub(super) async fn send_message(request: RequestBuilder, read: impl FnOnce(&Answer) -> Reply) -> Reply {
    exchange(request).await.map_or_else(|reply| reply, |answer| read(&answer))
}

/// The body of a 200. Any other end to a lookup proves nothing.
pub(super) async fn fetch_json(request: RequestBuilder) -> Option<Value> {
    exchange(request).await.ok().filter(|answer| answer.status == 200).map(|answer| answer.json())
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
        let text = self.header("retry-after")?;
        times::seconds(text).or_else(|| Some(times::date(text)?.since(now)))
    }

    /// A success. Without an ID there is no telling whether the message was taken.
    pub(super) fn accepted(&self, id: Option<&str>) -> Reply {
        Reply::new(id.and_then(CorrelationId::new).map_or(Outcome::Unknown, Outcome::Accepted)).with_status(self.status)
    }

    /// What the status of a failure means by itself.
    fn meaning(&self) -> (Outcome, Cause) {
        match self.status {
            429 => (Outcome::Throttled, Cause::RateLimited),
            504 => (Outcome::Unknown, Cause::Timeout),
            408 => (Outcome::Failed(Scope::Provider), Cause::Timeout),
            425 | 500.. => (Outcome::Failed(Scope::Provider), Cause::ProviderError),
            // The same idempotency key is still being worked on.
            409 => (Outcome::Failed(Scope::Message), Cause::ProviderError),
            401 | 407 => (Outcome::Blocked, Cause::CredentialsRefused),
            // These are most likely about us. But a firewall answers 403 to one text, and a gateway 404
            // to one recipient.
            402 => (Outcome::Failed(Scope::Account), Cause::QuotaSpent),
            403 => (Outcome::Failed(Scope::Account), Cause::AccessRefused),
            ..=399 | 404..=406 | 410 | 415 | 421 | 426 => (Outcome::Failed(Scope::Account), Cause::Misconfigured),
            413 => (Outcome::Rejected(None), Cause::TooLarge),
            _ => (Outcome::Rejected(None), Cause::MessageRefused),
        }
    }

    /// A failure, judged by its status alone.
    pub(super) fn failure(&self, now: Timestamp) -> Reply {
        self.explained(now, None, "", "")
    }

    /// A failure that the provider explained. `meaning` is what its code or words mean, if we know them.
    pub(super) fn explained(
        &self,
        now: Timestamp,
        meaning: Option<(Outcome, Cause)>,
        code: &str,
        words: &str,
    ) -> Reply {
        // After a gateway's timeout the message may have been taken, whatever the body says.
        let (outcome, cause) = meaning.filter(|_| self.status != 504).unwrap_or_else(|| self.meaning());
        let retry_after = self.retry_after(now).filter(|_| outcome == Outcome::Throttled);
        let words = if words.trim().is_empty() { text::decode(&self.body) } else { words.into() };
        let reply = Reply::new(outcome).because(cause).with_status(self.status);
        reply.with_code(code).with_detail(&words).with_retry_after(retry_after)
    }

    /// Adds the wait until a rate limit resets, if this call was throttled or used the limit up.
    pub(super) fn paced(&self, reply: Reply, remaining_header: &str, reset: Option<Duration>) -> Reply {
        let used_up = self.is_success() && self.header(remaining_header).is_some_and(|left| left.trim() == "0");
        let applies = used_up || reply.outcome == Outcome::Throttled;
        let wait = reply.retry_after.or(reset.filter(|wait| applies && !wait.is_zero()));
        reply.with_retry_after(wait)
    }

    /// [`Answer::paced`] by the `X-RateLimit-*` headers, whose reset is a Unix time or a date.
    pub(super) fn paced_by_reset_time(&self, reply: Reply, now: Timestamp) -> Reply {
        let reset =
            self.header("x-ratelimit-reset").and_then(|text| times::unix_time(text).or_else(|| times::date(text)));
        self.paced(reply, "x-ratelimit-remaining", reset.map(|reset| reset.since(now)))
    }
}
