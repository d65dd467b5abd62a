//! The reconciler, which finds messages that have stopped moving, and the other background jobs.

pub(crate) mod audit_chain;
pub(crate) mod cron;
pub(crate) mod fallbacks;
mod lookups;
mod passes;
pub(crate) mod replays;
mod retention;

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::domain::ids::Actor;
use crate::providers::Providers;
use crate::store;
use crate::store::reconciliations::{Reconciliation, RunCounts};
use crate::store::{Store, StoreError};

#[derive(Clone)]
pub(crate) struct Reconciler {
    store: Store,
    providers: Providers,
    /// Runs may overlap, but take turns at the passes that are paced: lookups and retention.
    turn: Arc<Mutex<()>>,
}

impl Reconciler {
    pub(crate) fn new(store: Store, providers: Providers) -> Self {
        Self { store, providers, turn: Arc::default() }
    }

    /// Makes every pass once, and records the run. A pass that fails stops no other, but the run
    /// then fails, and is not recorded.
    pub(crate) async fn run(&self, actor: Actor) -> Result<Reconciliation, StoreError> {
        let (store, mut counts) = (&self.store, RunCounts::default());
        let started_at = store.clock().now();
        // With the database away, every pass would only wait for it in turn.
        store::providers::states(store, store.rules()).await?;
        let mut passed = passes::match_unmatched_events(store, &mut counts).await;
        passed = passed.and(passes::rescue_lapsed_leases(store, &mut counts).await);
        passed = passed.and(passes::close_overdue(store, &mut counts).await);
        passed = passed.and(fallbacks::release_due(store).await.map(drop));
        passed = passed.and(passes::set_aside_misplaced(store).await);
        // Scheduled runs must not pile up behind a slow provider; a person waits for the full answer.
        let turn = if actor == Actor::reconciler() { self.turn.try_lock().ok() } else { Some(self.turn.lock().await) };
        if let Some(_turn) = turn {
            passed = passed.and(lookups::look_up_unanswered(store, &self.providers, &mut counts).await);
            passed = passed.and(passes::give_up_on_unconfirmed(store, &mut counts).await);
            passed = passed.and(retention::remove_old(store, &mut counts).await);
        }
        passed = passed.and(replays::advance(store).await.map(|advanced| counts.replayed = advanced.released));
        passed = passed.and(passes::forget_old_records(store).await);
        passed.and(store::schema::look_for_other_writers(store).await)?;

        let run = Reconciliation { actor, started_at, ended_at: store.clock().now(), counts };
        let unit = store.begin().await?;
        store::reconciliations::add(&unit, &run).await?;
        unit.commit().await?;
        if run.counts != RunCounts::default() {
            tracing::info!(counts = ?run.counts, "reconciled");
        }
        Ok(run)
    }
}
