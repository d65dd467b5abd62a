//! A webhook as an adapter receives it, and what the adapter makes of it.

use std::borrow::Cow;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method};
use serde_json::Value;

use super::json::tree;
use crate::domain::receipt::Receipt;
use crate::domain::reply::Inbound;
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

    /// A header without which the request proves nothing.
    pub(super) fn proof(&self, name: &str) -> Result<&str, WebhookError> {
        self.header(name.trim()).ok_or_else(|| WebhookError::Unverified(format!("the {name} header is missing").into()))
    }

    pub(super) fn parameter(&self, name: &str) -> Option<Cow<'_, str>> {
        url::form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// For reading after it has been verified. Providers pass on a mail server's words in whatever
    /// encoding they came, and one such byte must not cost a whole batch.
    pub(super) fn text(&self) -> Cow<'_, str> {
        text::decode(&self.body)
    }
}

/// A verified webhook.
#[derive(Debug, PartialEq)]
pub(crate) enum Webhook {
    Events {
        /// Whatever is neither a receipt nor a reply, such as inbound mail or news of the account, is left out.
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

/// A fixed answer to a webhook.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Acknowledgement {
    pub(crate) media_type: &'static str,
    pub(crate) body: &'static str,
}

/// One event of a webhook.
#[derive(Debug, PartialEq)]
pub(crate) enum Item {
    Receipt(Receipt),
    Reply(Inbound),
    /// Kept aside as it came, without failing its neighbours.
    Unreadable(String),
}

impl Item {
    /// Reads one JSON event. It is kept aside if `read` makes nothing of it, or finds no ID to match by.
    pub(super) fn read(raw: &str, read: impl FnOnce(&Value) -> Option<Receipt>) -> Self {
        Self::of(tree(raw).as_ref().and_then(read), raw)
    }

    /// As [`Item::read`], for an event that concerns any number of recipients. With none, it is left out.
    pub(super) fn read_each(raw: &str, read: impl FnOnce(&Value) -> Option<Vec<Receipt>>) -> Vec<Self> {
        let receipts = tree(raw).as_ref().and_then(read);
        match receipts.filter(|receipts| receipts.iter().all(names_a_message)) {
            Some(receipts) => receipts.into_iter().map(Self::Receipt).collect(),
            None => vec![Self::unreadable(raw.as_bytes())],
        }
    }

    pub(super) fn of(receipt: Option<Receipt>, raw: &str) -> Self {
        receipt.filter(names_a_message).map_or_else(|| Self::unreadable(raw.as_bytes()), Self::Receipt)
    }

    pub(super) fn of_reply(reply: Option<Inbound>, raw: &str) -> Self {
        reply.map_or_else(|| Self::unreadable(raw.as_bytes()), Self::Reply)
    }

    pub(crate) fn unreadable(raw: &[u8]) -> Self {
        const KEPT: usize = 4096;
        Self::Unreadable(text::tidy(&text::decode(&raw[..raw.len().min(KEPT)]), KEPT))
    }
}

fn names_a_message(receipt: &Receipt) -> bool {
    receipt.correlation_id.is_some() || receipt.message_id.is_some()
}

/// Why a webhook was not taken. The text is logged, so it holds no secret and nothing from the body.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WebhookError {
    /// Answered with 401.
    #[error("{0}")]
    Unverified(Cow<'static, str>),
    /// It could not be checked just now, and the provider should try again. Answered with 503.
    #[error("{0}")]
    #[cfg_attr(not(feature = "aws"), expect(dead_code, reason = "only SES fetches a certificate"))]
    Unavailable(String),
}

impl WebhookError {
    pub(super) const NO_SECRETS: Self = Self::because("no webhook_secrets are configured");
    pub(super) const NO_MATCH: Self = Self::because("no signature matches a configured secret");

    pub(super) const fn because(why: &'static str) -> Self {
        Self::Unverified(Cow::Borrowed(why))
    }

    /// Passes if `signed_by` holds for any of the secrets, which is what allows their rotation.
    pub(super) fn unless_any<S>(secrets: &[S], signed_by: impl FnMut(&S) -> bool) -> Result<(), Self> {
        match secrets {
            [] => Err(Self::NO_SECRETS),
            _ => secrets.iter().any(signed_by).then_some(()).ok_or(Self::NO_MATCH),
        }
    }
}
