//! The state of the whole outbox, in counts.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::callbacks::SubscriberStats;
use super::providers::ProviderView;
use super::{Outbox, OutboxError};
use crate::domain::access::Caller;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Priority, State};
use crate::store;
pub(crate) use crate::store::reconciliations::Reconciliation;
use crate::store::tallies::{Counts, Tally};

/// Counts, exact as of the last commit.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Stats {
    /// Messages in each state.
    pub(crate) states: BTreeMap<State, u64>,
    pub(crate) queues: BTreeMap<Priority, QueueStats>,
    pub(crate) providers: Vec<ProviderView>,
    /// Webhook events that match no message or could not be read. Counting stops at 100,000.
    pub(crate) events_kept_aside: u64,
    pub(crate) callbacks: Vec<SubscriberStats>,
    pub(crate) last_reconciliation: Option<Reconciliation>,
}

/// One of the four queues.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct QueueStats {
    /// Its `PENDING` messages, whether due, in flight, backing off or scheduled.
    pub(crate) depth: u64,
    /// Since when the first in line has been ready to send. Null if none is.
    pub(crate) oldest_due_at: Option<Timestamp>,
}

impl Outbox {
    pub(crate) async fn stats(&self, caller: &Caller) -> Result<Stats, OutboxError> {
        Ok(self.stats_and_counts(caller).await?.0)
    }

    pub(super) async fn stats_and_counts(&self, caller: &Caller) -> Result<(Stats, Counts), OutboxError> {
        let providers = self.providers(caller).await?;
        let (counts, oldest) = store::tallies::totals_and_oldest(&self.store).await?;
        let queue = |priority| QueueStats {
            depth: counts.get(Tally::Pending(priority)),
            oldest_due_at: oldest.get(&priority).copied(),
        };
        let stats = Stats {
            states: State::ALL.iter().map(|state| (*state, counts.in_state(*state))).collect(),
            queues: Priority::ALL.iter().map(|priority| (*priority, queue(*priority))).collect(),
            providers,
            events_kept_aside: store::receipts::count_unmatched(&self.store).await?,
            callbacks: self.callback_stats().await?,
            last_reconciliation: store::reconciliations::latest(&self.store, 1).await?.pop(),
        };
        Ok((stats, counts))
    }
}
