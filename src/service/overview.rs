//! The summaries that the console's pages are made of.

use std::collections::BTreeMap;
use std::time::Duration;

use super::messages::MessageFilter;
use super::outbox::require;
use super::stats::{Reconciliation, Stats};
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Heads, ProviderStates};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;
use crate::store;
pub(crate) use crate::store::dead_letters::{DeadLetterGroup, GroupKey};
pub(crate) use crate::store::tallies::{Counts, DELIVERY_BOUNDS, Period, Tally};

const RUNS_SHOWN: usize = 5;
/// A receipt usually comes within seconds, so this long with none at all is worth a look.
const RECEIPT_PATIENCE: Duration = Duration::from_mins(5);

/// How the whole outbox is doing.
pub(crate) struct Overview {
    pub(crate) stats: Stats,
    /// Newest first.
    pub(crate) reconciliations: Vec<Reconciliation>,
    /// When each provider last took a message whose receipt is overdue.
    pub(crate) unanswered: BTreeMap<ProviderName, Timestamp>,
    /// What routing goes by.
    pub(crate) providers: ProviderStates,
    pub(crate) heads: Heads,
    /// Those in each queue whose time has not come.
    pub(crate) scheduled: BTreeMap<Priority, u64>,
}

impl Outbox {
    pub(crate) async fn overview(&self, caller: &Caller) -> Result<Overview, OutboxError> {
        let patience = self.rules().queued_after.min(RECEIPT_PATIENCE);
        let stats = self.stats(caller).await?;
        let pending = |priority| stats.queues.get(&priority).map_or(0, |queue| queue.depth);
        Ok(Overview {
            scheduled: store::overview::scheduled(&self.store, pending).await?,
            providers: store::providers::states(&self.store, self.rules()).await?,
            heads: store::overview::heads(&self.store).await?,
            stats,
            reconciliations: store::reconciliations::latest(&self.store, RUNS_SHOWN).await?,
            unanswered: store::overview::unanswered(&self.store, self.now() - patience).await?,
        })
    }

    /// What closed in each of the last `count` periods of `minutes`, oldest first.
    pub(crate) async fn closings(&self, caller: &Caller, minutes: u16, count: u16) -> Result<Vec<Period>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::tallies::periods(&self.store, minutes, count).await?)
    }

    /// Every group, largest first.
    pub(crate) async fn dead_letter_groups(
        &self,
        caller: &Caller,
        filter: &MessageFilter,
    ) -> Result<Vec<DeadLetterGroup>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::dead_letters::groups(&self.store, filter).await?)
    }

    /// Since when every message is on record. `None` if none is.
    pub(crate) async fn records_since(&self, caller: &Caller) -> Result<Option<Timestamp>, OutboxError> {
        require(caller, Right::Support)?;
        // An open message outlives retention, so the oldest one alone would promise too much.
        let retained_since = self.now() - self.rules().retention.shortest();
        Ok(store::overview::oldest_message(&self.store).await?.map(|id| id.created_at().max(retained_since)))
    }
}
