//! Verified events in, transitions out.

use futures_util::future::join_all;
use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::ids::ProviderName;
use crate::providers::{Item, Providers, Webhook, WebhookError, WebhookRequest};
use crate::store::{Delivery, Filed, Store, StoreError};

/// A large webhook is stored in pieces, so that no transaction is long. If one fails the provider
/// sends them all again, and duplicates change nothing.
const EVENTS_AT_ONCE: usize = 500;
/// Of one webhook. They are kept to show what a provider sends, and more would show nothing new.
const MOST_UNREADABLE_KEPT: usize = 1000;

/// A webhook that was taken.
#[derive(Debug)]
pub(crate) enum Received {
    Stored(Stored),
    Handshake(String),
}

/// What became of a webhook's events.
#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = WebhookResult)]
pub(crate) struct Stored {
    pub(crate) applied: usize,
    pub(crate) duplicates: usize,
    /// Kept for three days, in case their message turns up.
    pub(crate) unmatched: usize,
    /// The first 1,000 are kept aside as they came.
    pub(crate) unreadable: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReceiveError {
    #[error("no provider has this name")]
    NoSuchProvider,
    #[error(transparent)]
    Webhook(#[from] WebhookError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Verifies a webhook and commits its events.
pub(crate) async fn receive(
    store: &Store,
    providers: &Providers,
    provider: &ProviderName,
    request: WebhookRequest,
) -> Result<Received, ReceiveError> {
    let adapter = providers.get(provider).ok_or(ReceiveError::NoSuchProvider)?;
    let webhook = adapter.read_webhook(&request).await;
    drop(request);
    let (mut items, nonce) = match webhook? {
        Webhook::Handshake(answer) => return Ok(Received::Handshake(answer)),
        Webhook::Events { items, nonce } => (items, nonce),
    };
    // A nonce is good once, so its events cannot be split.
    let at_once = if nonce.is_some() { usize::MAX } else { EVENTS_AT_ONCE };
    let mut unreadable = 0;
    items.retain(|item| {
        unreadable += usize::from(matches!(item, Item::Unreadable(_)));
        unreadable <= MOST_UNREADABLE_KEPT || matches!(item, Item::Receipt(_))
    });
    let mut stored = Stored { unreadable: unreadable.saturating_sub(MOST_UNREADABLE_KEPT), ..Stored::default() };
    let mut items = items.into_iter().peekable();
    loop {
        let mut delivery =
            Delivery { provider: provider.clone(), receipts: Vec::new(), unreadable: Vec::new(), nonce: nonce.clone() };
        for item in items.by_ref().take(at_once) {
            match item {
                Item::Receipt(receipt) => delivery.receipts.push(receipt),
                Item::Unreadable(raw) => delivery.unreadable.push(raw),
            }
        }
        let filed = file(store, delivery).await?;
        for (id, correlation_id, state) in &filed.applied {
            let correlation_id = correlation_id.as_ref().map(|id| id.as_str());
            tracing::info!(message_id = %id, correlation_id, %provider, %state, "receipt");
        }
        stored.applied += filed.applied.len();
        stored.duplicates += filed.duplicates;
        stored.unmatched += filed.unmatched;
        stored.unreadable += filed.unreadable;
        if items.peek().is_none() {
            return Ok(Received::Stored(stored));
        }
    }
}

/// A message that someone holds locked fails the webhook, which the provider then sends again. The
/// events about other messages are stored first, so that they do not wait for it.
async fn file(store: &Store, delivery: Delivery) -> Result<Filed, StoreError> {
    let (provider, several) = (delivery.provider.clone(), delivery.receipts.len() > 1 && delivery.nonce.is_none());
    let receipts = if several { delivery.receipts.clone() } else { Vec::new() };
    let filed = store.file(delivery).await;
    if let Err(StoreError::Locked) = filed {
        let alone = |receipt| Delivery {
            provider: provider.clone(),
            receipts: vec![receipt],
            unreadable: Vec::new(),
            nonce: None,
        };
        join_all(receipts.into_iter().map(|receipt| store.file(alone(receipt)))).await;
    }
    filed
}
