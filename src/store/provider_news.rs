//! What a unit learns about providers. It reaches their rows after the unit's commit, and only if it changes their
//! health.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::writes::Writes;
use super::db::{Database, StoreError};
use super::providers;
use super::watch::QueueWatch;
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Observation, ProviderState, ProviderStates};
use crate::domain::time::Timestamp;

#[derive(Default)]
pub(super) struct ProviderNews {
    observed: BTreeMap<ProviderName, Vec<Observation>>,
    /// States that the unit has read under a lock.
    read: ProviderStates,
}

impl ProviderNews {
    pub(super) fn observe(&mut self, provider: &ProviderName, observation: Observation) {
        self.observed.entry(provider.clone()).or_default().push(observation);
    }

    pub(super) fn read(&mut self, provider: ProviderName, state: ProviderState) {
        self.read.insert(provider, state);
    }

    /// The providers as they will stand once this news is told.
    pub(super) fn applied_to(&self, watch: &QueueWatch, mut states: ProviderStates, now: Timestamp) -> ProviderStates {
        states.extend(self.read.clone());
        for (provider, news) in &self.observed {
            let state = states.entry(provider.clone()).or_default();
            news.iter().for_each(|observation| state.observe(observation, watch.rules().breaker, now));
        }
        states
    }

    pub(super) fn write_activity(&self, writes: &mut Writes, shard: i64, now: Timestamp) {
        providers::write_activity(writes, &self.observed, shard, now);
    }

    /// If a change of health cannot be stored, this instance still heeds it until its next poll.
    pub(super) async fn tell(self, database: &Database, watch: &QueueWatch, purpose: Purpose, now: Timestamp) {
        self.read.into_iter().for_each(|(provider, state)| watch.learn_state(provider, state));
        for (provider, news) in self.observed {
            let changed = {
                let mut known = watch.known();
                let known = known.view.providers.entry(provider.clone()).or_default();
                let mut changed = known.clone();
                news.iter().for_each(|observation| changed.observe(observation, watch.rules().breaker, now));
                if !changed.differs_in_health(known) {
                    *known = changed;
                    continue;
                }
                changed
            };
            let stored = store(database, watch, purpose, &provider, (&news, now)).await;
            watch.learn_state(provider, stored.ok().flatten().unwrap_or(changed));
        }
    }
}

pub(super) async fn store(
    database: &Database,
    watch: &QueueWatch,
    purpose: Purpose,
    provider: &ProviderName,
    news: (&[Observation], Timestamp),
) -> Result<Option<ProviderState>, StoreError> {
    let tx = database.begin_when_needed(purpose).await?;
    let state = providers::observe(&tx, provider, news, watch.rules().breaker).await?;
    tx.commit().await.map(|()| state)
}
