//! Outcomes that applications have yet to acknowledge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cell::Json;
use super::sql::cells;
use super::transaction::Tx;
use super::{Shared, StoreError};
use crate::domain::ids::{CorrelationId, MessageId, ProviderName, Source};
use crate::domain::message::Message;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Reason, State};

/// How a message stood when it closed, whatever has happened to it since. It holds nothing about
/// the recipient, so erasure can leave it be.
#[derive(Serialize, Deserialize)]
struct Outcome {
    state: State,
    reason: Option<Reason>,
    provider: Option<ProviderName>,
    correlation_id: Option<CorrelationId>,
    possible_duplicate: bool,
    error: Option<String>,
    updated_at: Timestamp,
}

/// Writes a callback for each subscriber to each of these closings.
pub(super) async fn enqueue(tx: &Tx, shared: &Shared, closed: Vec<Message>, now: Timestamp) -> Result<(), StoreError> {
    let subscribers = &shared.rules.subscribers;
    let filtered = subscribers.iter().any(|subscriber| subscriber.sources.is_some());
    let ids: Vec<_> = closed.iter().filter(|_| filtered).map(|message| message.id).collect();
    let sources =
        tx.all_among("SELECT id, source FROM remito_messages WHERE id IN ?", &ids, |row| Ok((row.get()?, row.get()?)));
    let sources: BTreeMap<MessageId, Source> = sources.await?.into_iter().collect();
    let mut rows = Vec::new();
    for message in closed {
        let source = sources.get(&message.id);
        let outcome = Outcome {
            state: message.state,
            reason: message.reason,
            correlation_id: message.correlation_id().cloned(),
            possible_duplicate: message.progress.possible_duplicate,
            updated_at: message.updated_at,
            provider: message.provider,
            error: message.error,
        };
        for subscriber in subscribers {
            if subscriber.sources.as_ref().is_none_or(|wanted| source.is_some_and(|source| wanted.contains(source))) {
                rows.push(cells![shared.clock.new_id(), &subscriber.name, message.id, Json(&outcome), now, 0u32, now]);
            }
        }
    }
    tx.insert("remito_callbacks", "id, subscriber, message_id, outcome, created_at, tries, due_at", rows).await
}
