//! How much each source sends, how that ends, and what is left of its quota.

use std::collections::BTreeMap;
use std::time::Duration;

use super::messages::MessageFilter;
use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::Source;
use crate::domain::limit::Limit;
use crate::domain::outcomes::Outcomes;
use crate::store;

pub(crate) struct SourceView {
    pub(crate) name: Source,
    pub(crate) outcomes: Outcomes,
    pub(crate) quota: Option<Quota>,
    /// Its keys have all expired or been revoked.
    pub(crate) is_locked_out: bool,
}

/// A quota as it stands now.
pub(crate) struct Quota {
    pub(crate) limit: Limit,
    pub(crate) used: u64,
    pub(crate) left: u64,
    /// How long until one more message fits, if none does.
    pub(crate) wait: Option<Duration>,
}

impl Quota {
    pub(crate) fn most(&self) -> u64 {
        self.limit.count as u64
    }
}

impl Outbox {
    /// The sources with messages that match, and those with a quota. The busiest comes first.
    pub(crate) async fn sources(
        &self,
        caller: &Caller,
        filter: &MessageFilter,
    ) -> Result<Vec<SourceView>, OutboxError> {
        require(caller, Right::Support)?;
        let mut volumes = store::volumes::by_source(&self.store, filter).await?;
        let (keys, now) = (store::keys::all(&self.store).await?, self.now());
        let asked_for = keys.iter().filter(|key| filter.source.as_ref().is_none_or(|name| *name == key.name));
        let limits: BTreeMap<_, _> =
            asked_for.filter(|key| key.works_at(now)).filter_map(|key| Some((key.name.clone(), key.quota?))).collect();
        let names: Vec<_> = limits.keys().cloned().collect();
        let mut uses = store::counters::of_keys(&self.store, &names).await?;
        for name in names {
            volumes.entry(name).or_default();
        }
        let view = |(name, outcomes): (Source, Outcomes)| {
            let quota = limits.get(&name).map(|&limit| {
                let uses = uses.remove(&name).unwrap_or_default();
                let (used, wait) = (uses.spent(limit, now), uses.wait(limit, 1, now));
                Quota { limit, used: used as u64, left: limit.count.saturating_sub(used) as u64, wait }
            });
            let mut own = keys.iter().filter(|key| key.name == name).peekable();
            let is_locked_out =
                own.peek().is_some() && !own.any(|key| key.works_at(now)) && !self.is_configured_admin(&name);
            SourceView { name, outcomes, quota, is_locked_out }
        };
        let mut sources: Vec<_> = volumes.into_iter().map(view).collect();
        sources.sort_by_key(|source| std::cmp::Reverse(source.outcomes.total()));
        Ok(sources)
    }
}
