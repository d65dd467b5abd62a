//! Verifies providers' webhooks and bounce reports, and commits their events.

pub(crate) mod early;
pub(crate) mod reports;

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use self::early::EarlyEvents;
use crate::domain::ids::ProviderName;
use crate::domain::reply::Inbound;
use crate::providers::{Acknowledgement, Item, Providers, Webhook, WebhookError, WebhookRequest};
use crate::store::{self, Delivery, Store, StoreError};

/// A large webhook is stored in pieces, so that no transaction is long. If one fails the provider
/// sends them all again, and duplicates change nothing.
const EVENTS_AT_ONCE: usize = 500;
/// Each takes a few statements of its own.
const REPLIES_AT_ONCE: usize = 25;
/// Of one webhook. They are kept to show what a provider sends, and more would show nothing new.
const MOST_UNREADABLE_KEPT: usize = 1000;

/// In milliseconds.
const PAUSES_FOR_A_HELD_MESSAGE: [u64; 8] = [4, 8, 16, 32, 64, 128, 256, 0];

/// A webhook that was taken.
#[derive(Debug)]
pub(crate) enum Received {
    /// For each provider that it had events for. Several WhatsApp numbers can share one URL.
    /// With the answer that the provider wants, if JSON will not do.
    Stored(Vec<(ProviderName, WebhookResult)>, Option<Acknowledgement>),
    Handshake(String),
}

/// What became of a webhook's events.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct WebhookResult {
    /// Receipts that changed a message, and new replies.
    pub(crate) applied: usize,
    pub(crate) duplicates: usize,
    /// Kept for three days, in case their message turns up.
    pub(crate) unmatched: usize,
    /// The first 1,000 are kept aside as they came.
    pub(crate) unreadable: usize,
}

impl WebhookResult {
    pub(crate) fn total(shares: &[(ProviderName, Self)]) -> Self {
        let sum = |count: fn(&Self) -> usize| shares.iter().map(|(_, stored)| count(stored)).sum();
        Self {
            applied: sum(|stored| stored.applied),
            duplicates: sum(|stored| stored.duplicates),
            unmatched: sum(|stored| stored.unmatched),
            unreadable: sum(|stored| stored.unreadable),
        }
    }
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
    early: &EarlyEvents,
    provider: &ProviderName,
    request: WebhookRequest,
) -> Result<Received, ReceiveError> {
    let adapter = providers.get(provider).ok_or(ReceiveError::NoSuchProvider)?;
    let (items, nonce) = match adapter.read_webhook(&request).await? {
        Webhook::Handshake(answer) => return Ok(Received::Handshake(answer)),
        Webhook::Events { items, nonce } => (items, nonce),
    };
    let others = providers.shares_in(&request, provider);
    drop(request);
    let has_reply = items.iter().any(|item| matches!(item, Item::Reply(_)));
    let mut shares = Vec::new();
    // A webhook that is all about others says nothing of this provider's health.
    if !items.is_empty() || others.is_empty() {
        shares.push((provider.clone(), file_all(store, early, provider, items, nonce).await?));
    }
    for (other, items) in others {
        let stored = file_all(store, early, &other, items, None).await?;
        shares.push((other, stored));
    }
    Ok(Received::Stored(shares, adapter.reply_acknowledgement().filter(|_| has_reply)))
}

async fn file_all(
    store: &Store,
    early: &EarlyEvents,
    provider: &ProviderName,
    mut items: Vec<Item>,
    nonce: Option<String>,
) -> Result<WebhookResult, StoreError> {
    // A nonce is good once, so its events cannot be split.
    let at_once = if nonce.is_some() { usize::MAX } else { EVENTS_AT_ONCE };
    let mut unreadable = 0;
    items.retain(|item| {
        unreadable += usize::from(matches!(item, Item::Unreadable(_)));
        unreadable <= MOST_UNREADABLE_KEPT || !matches!(item, Item::Unreadable(_))
    });
    let mut stored =
        WebhookResult { unreadable: unreadable.saturating_sub(MOST_UNREADABLE_KEPT), ..WebhookResult::default() };
    let (mut items, mut replies) = (items.into_iter().peekable(), Vec::new());
    loop {
        let mut delivery =
            Delivery { provider: provider.clone(), receipts: Vec::new(), unreadable: Vec::new(), nonce: nonce.clone() };
        for item in items.by_ref().take(at_once) {
            match item {
                Item::Receipt(receipt) => delivery.receipts.push(receipt),
                Item::Reply(reply) => replies.push(reply),
                Item::Unreadable(raw) => delivery.unreadable.push(raw),
            }
        }
        file(store, early, delivery, &mut stored).await?;
        if items.peek().is_none() {
            break;
        }
    }
    for some in replies.chunks(REPLIES_AT_ONCE) {
        // Boxed, so that a webhook with no replies does not carry a transaction's memory.
        Box::pin(file_replies(store, provider, some, &mut stored)).await?;
    }
    Ok(stored)
}

async fn file_replies(
    store: &Store,
    provider: &ProviderName,
    replies: &[Inbound],
    stored: &mut WebhookResult,
) -> Result<(), StoreError> {
    let mut unit = store.begin().await?;
    let new = store::inbound::file(&mut unit, provider, replies).await?;
    unit.commit().await?;
    tracing::info!(%provider, new, repeated = replies.len() - new, "replies");
    stored.applied += new;
    stored.duplicates += replies.len() - new;
    Ok(())
}

/// An event whose message someone holds is tried again a few times. If it is still held the webhook fails, and the
/// provider sends it again; the events about other messages are stored by then.
async fn file(
    store: &Store,
    early: &EarlyEvents,
    mut delivery: Delivery,
    stored: &mut WebhookResult,
) -> Result<(), StoreError> {
    let provider = delivery.provider.clone();
    for pause in PAUSES_FOR_A_HELD_MESSAGE {
        let filed = store.file(delivery).await?;
        for (id, correlation_id, state) in &filed.applied {
            let correlation_id = correlation_id.as_ref().map(|id| id.as_str());
            tracing::info!(message_id = %id, correlation_id, %provider, %state, "receipt");
        }
        stored.applied += filed.applied.len();
        stored.duplicates += filed.duplicates;
        stored.unmatched += filed.unmatched.len();
        stored.unreadable += filed.unreadable;
        early.note(filed.unmatched);
        let Some(postponed) = filed.postponed else { return Ok(()) };
        delivery = postponed;
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    Err(StoreError::Locked)
}
