//! A webhook as an adapter receives it, and what the adapter makes of it.

use std::borrow::Cow;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method};

use crate::domain::receipt::Receipt;
use crate::domain::text;

/// A request to a provider's webhook path, exactly as it arrived.
#[derive(Debug)]
pub(crate) struct WebhookRequest {
    pub(crate) method: Method,
    /// Still percent-encoded, without the `?`.
    pub(crate) query: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl WebhookRequest {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// A verified webhook.
#[derive(Debug, PartialEq)]
pub(crate) enum Webhook {
    Events {
        /// Whatever is not about an outgoing message, such as an inbound one, is left out.
        items: Vec<Item>,
        /// For a signature that does not cover the body: the items count only the first time that
        /// this is seen. It is remembered for three days.
        nonce: Option<String>,
    },
    /// A registration check, to be answered with this text.
    Handshake(String),
}

impl Webhook {
    pub(crate) fn events(items: Vec<Item>) -> Self {
        Self::Events { items, nonce: None }
    }
}

/// One event of a webhook.
#[derive(Debug, PartialEq)]
pub(crate) enum Item {
    Receipt(Receipt),
    /// Kept aside as it came, without failing its neighbours.
    Unreadable(String),
}

impl Item {
    pub(crate) fn unreadable(raw: &[u8]) -> Self {
        const KEPT: usize = 4096;
        Self::Unreadable(text::tidy(&String::from_utf8_lossy(&raw[..raw.len().min(KEPT)]), KEPT))
    }
}

/// Why a webhook was not taken. The text is logged, so it holds no secret and nothing from the body.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WebhookError {
    /// Answered with 401.
    #[error("{0}")]
    Unverified(Cow<'static, str>),
    /// It could not be checked just now, and the provider should try again. Answered with 503.
    #[error("{0}")]
    Unavailable(String),
}
