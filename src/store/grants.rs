//! The tokens that one batch has drawn. It holds them only until its commit, and gives back what it did not use.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;

use super::buckets;
use super::db::StoreError;
use super::db::transaction::Tx;
use super::watch::QueueWatch;
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Bucket, Draw, Tokens};

/// How long a bucket that could not be drawn from is left alone, unless a poll reads it sooner.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

struct Grant {
    terms: Draw,
    drawn: usize,
    spent: usize,
    bucket: Bucket,
}

#[derive(Default)]
pub(super) struct Grants {
    by_provider: BTreeMap<ProviderName, Grant>,
    /// Why a provider has none, if its draw failed.
    pub(super) failure: Option<StoreError>,
}

impl Grants {
    /// A draw that fails costs its own provider's calls, and nothing else.
    pub(super) async fn draw(tx: &Tx, watch: &QueueWatch, wanted: Tokens) -> Self {
        let (mut grants, now) = (Self::default(), tx.now());
        let draws = wanted.into_iter().filter_map(|(provider, wanted)| {
            let rate = watch.rules().providers.get(&provider)?.rate;
            let terms = Draw::between(rate, now, now);
            Some(async move { (buckets::draw(tx, &provider, terms, wanted).await, provider, rate, terms) })
        });
        for (drawn, provider, rate, terms) in join_all(draws.collect::<Vec<_>>()).await {
            match drawn {
                Ok((drawn, bucket)) => {
                    _ = grants.by_provider.insert(provider, Grant { terms, drawn, spent: 0, bucket })
                }
                Err(error) => {
                    watch.learn_bucket(provider, Bucket::empty_until(rate, now + PAUSE_AFTER_FAILURE));
                    grants.failure = Some(error);
                }
            }
        }
        grants
    }

    pub(super) fn left(&self) -> Tokens {
        self.by_provider
            .iter()
            .map(|(provider, grant)| (provider.clone(), grant.drawn.saturating_sub(grant.spent)))
            .collect()
    }

    pub(super) fn spend(&mut self, provider: &ProviderName, cost: usize) {
        self.by_provider.get_mut(provider).into_iter().for_each(|grant| grant.spent += cost);
    }

    /// For a batch that makes no call after all.
    pub(super) fn unspend(&mut self) {
        self.by_provider.values_mut().for_each(|grant| grant.spent = 0);
    }

    pub(super) fn is_unsettled(&self) -> bool {
        self.by_provider.values().any(|grant| grant.spent != grant.drawn)
    }

    /// Gives back what was not spent, and pays for what was spent beyond the draw.
    pub(super) async fn settle(&mut self, tx: &Tx) -> Result<(), StoreError> {
        for (provider, grant) in self.by_provider.iter_mut().filter(|(_, grant)| grant.spent != grant.drawn) {
            let drawn = std::mem::replace(&mut grant.drawn, grant.spent);
            grant.bucket = buckets::settle(tx, provider, grant.terms, drawn, grant.spent).await?;
        }
        Ok(())
    }

    /// Tells the watch how the buckets were left.
    pub(super) fn tell(self, watch: &QueueWatch) {
        self.by_provider.into_iter().for_each(|(provider, grant)| watch.learn_bucket(provider, grant.bucket));
    }
}
