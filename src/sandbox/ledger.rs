//! The sandbox's own record of what it was sent.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::fate::Ending;
use crate::Timestamp;
use crate::domain::message::submission::numbers;

/// A message that the sandbox accepted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The ID that the sandbox gave it.
    pub correlation_id: String,
    /// Remito's ID for it.
    pub reference: String,
    /// The `Idempotency-Key` that it came with.
    pub idempotency_key: Option<String>,
    /// When it was accepted.
    pub at: Timestamp,
    /// The JSON that was posted.
    #[serde(serialize_with = "numbers::serialize")]
    pub request: Value,
    #[serde(skip)]
    pub(super) ending: Ending,
    #[serde(skip)]
    pub(super) ends_at: Timestamp,
}

/// A send that reached the sandbox.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// Remito's ID for the message.
    pub reference: String,
    /// When it arrived.
    pub at: Timestamp,
    /// `None` if it was never answered.
    pub status: Option<u16>,
}

#[derive(Debug)]
pub(super) struct Ledger {
    pub(super) entries: Vec<Entry>,
    pub(super) calls: Vec<Call>,
    pub(super) chance: fastrand::Rng,
    /// The place in `entries` of the latest under each name.
    places: HashMap<(Index, String), usize>,
    sends: HashMap<String, u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Index {
    CorrelationId,
    Reference,
    IdempotencyKey,
}

impl Ledger {
    pub(super) fn new(seed: u64) -> Self {
        let chance = fastrand::Rng::with_seed(seed);
        Self { entries: Vec::new(), calls: Vec::new(), chance, places: HashMap::new(), sends: HashMap::new() }
    }

    /// Counts a send, and returns how many of this message came before it.
    pub(super) fn count_send(&mut self, reference: &str) -> u32 {
        let sends = self.sends.entry(reference.to_owned()).or_default();
        std::mem::replace(sends, sends.saturating_add(1))
    }

    /// Returns the new correlation ID. A message that is forgotten gets one, and no entry.
    pub(super) fn accept(
        &mut self,
        request: Value,
        key: Option<&str>,
        ending: Ending,
        at: Timestamp,
        ends_at: Timestamp,
    ) -> String {
        let correlation_id = format!("sbx-{:016x}", fastrand::u64(..));
        if ending == Ending::Forgotten {
            return correlation_id;
        }
        let reference = request["reference"].as_str().unwrap_or_default().to_owned();
        let names = [(Index::CorrelationId, correlation_id.clone()), (Index::Reference, reference.clone())];
        let names = names.into_iter().chain(key.map(|key| (Index::IdempotencyKey, key.to_owned())));
        self.places.extend(names.map(|name| (name, self.entries.len())));
        self.entries.push(Entry {
            correlation_id: correlation_id.clone(),
            reference,
            idempotency_key: key.map(str::to_owned),
            at,
            request,
            ending,
            ends_at,
        });
        correlation_id
    }

    pub(super) fn find(&self, index: Index, name: &str) -> Option<&Entry> {
        self.entries.get(*self.places.get(&(index, name.to_owned()))?)
    }
}
