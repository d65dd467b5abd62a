//! What this instance knows of the queues and the providers: at once for its own commits, and by polling for
//! everyone else's. It also keeps this instance's call slots.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::db::pools::Purpose;
use super::db::{Database, StoreError};
use super::in_flight::InFlight;
use super::{providers, queues};
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::schedule::{Bucket, Capacity, Draw, Heads, ProviderState, Scheduler, SchedulerView, Turns};
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

const INQUIRIES_AT_ONCE: usize = 256;

pub(crate) struct QueueWatch {
    rules: Rules,
    known: Mutex<Known>,
    pub(super) in_flight: InFlight,
    news: Notify,
    /// Where the next poll goes on from, while there are more lanes than one takes in. Polls take turns by it.
    next_lanes: tokio::sync::Mutex<Option<String>>,
}

#[derive(Default)]
pub(super) struct Known {
    pub(super) view: SchedulerView,
    pub(super) turns: BTreeMap<ProviderName, Turns>,
    /// What has been committed here since the poll, and the claim, began to read. Neither may have seen it.
    since_poll: Heads,
    since_claim: Heads,
    /// These count our own changes, so that a slower poll cannot overwrite one.
    state_changes: u64,
    bucket_changes: u64,
    no_leases: bool,
    no_claim_before: Option<Timestamp>,
}

impl QueueWatch {
    pub(super) fn new(rules: Rules) -> Self {
        let view = SchedulerView { capacity: Capacity::new(&rules, INQUIRIES_AT_ONCE), ..SchedulerView::default() };
        let known = Mutex::new(Known { view, ..Known::default() });
        Self { rules, known, in_flight: InFlight::default(), news: Notify::new(), next_lanes: Default::default() }
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(super) fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn ask<'a, T>(&'a self, now: Timestamp, question: impl FnOnce(Scheduler<'a, '_>) -> T) -> T {
        question(Scheduler { rules: &self.rules, view: &self.known().view, now })
    }

    /// The earliest time at which a claim could take something.
    pub(crate) fn next_claim(&self, now: Timestamp) -> Option<Timestamp> {
        let next = self.ask(now, |scheduler| scheduler.next_claim()).filter(|_| self.allows_leases())?;
        Some(self.known().no_claim_before.map_or(next, |earliest| next.max(earliest)))
    }

    /// Leaves what is due to other instances for a while.
    pub(crate) fn claim_nothing_before(&self, time: Timestamp) {
        self.known().no_claim_before = Some(time);
    }

    /// While they are not allowed, no claim is called for and no message is leased as it is stored.
    pub(crate) fn allow_leases(&self, allowed: bool) {
        self.known().no_leases = !allowed;
    }

    pub(super) fn allows_leases(&self) -> bool {
        !self.known().no_leases
    }

    /// Waits until [`QueueWatch::next_claim`] may have a different answer.
    pub(crate) async fn news(&self) {
        self.news.notified().await;
    }

    /// The providers whose read-only check could free a last copy that is being saved.
    pub(crate) fn providers_to_check(&self, now: Timestamp) -> Vec<ProviderName> {
        let (known, saved_for) = (self.known(), self.rules.last_copy_saved_for());
        let wanting = known.view.providers.iter().filter(|(_, state)| state.wants_checks(saved_for, now));
        wanting.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn begin_claim(&self) {
        self.known().since_claim = Heads::default();
    }

    /// Learns of a commit: the heads that its claim `found`, and the messages that it left `waiting`.
    pub(super) fn learn(&self, found: &[(Queue, Option<Timestamp>)], waiting: &Heads) {
        let known = &mut *self.known();
        for (queue, head) in found {
            known.view.heads.set(queue, head.iter().copied().chain(known.since_claim.get(queue)).min());
        }
        known.since_poll.lower_all(waiting);
        known.since_claim.lower_all(waiting);
        if known.view.heads.lower_all(waiting) {
            self.news.notify_one();
        }
    }

    pub(super) fn learn_state(&self, name: ProviderName, state: ProviderState) {
        let mut known = self.known();
        known.state_changes += 1;
        known.view.providers.insert(name, state);
        self.news.notify_one();
    }

    pub(super) fn learn_bucket(&self, name: ProviderName, bucket: Bucket) {
        let mut known = self.known();
        known.bucket_changes += 1;
        if known.view.buckets.insert(name, bucket).is_some_and(|before| bucket.0 < before.0) {
            self.news.notify_one();
        }
    }

    /// For when they are known to have changed.
    pub(super) async fn read_providers(&self, database: &Database) -> Result<(), StoreError> {
        let states = providers::states(database, &self.rules).await?;
        states.into_iter().for_each(|(name, state)| self.learn_state(name, state));
        Ok(())
    }

    /// Catches up with what other processes have written.
    pub(crate) async fn poll(&self, database: &Database) -> Result<(), StoreError> {
        let mut next_lanes = self.next_lanes.lock().await;
        let changes = {
            let mut known = self.known();
            known.since_poll = Heads::default();
            (known.state_changes, known.bucket_changes)
        };
        let tx = database.begin_for(Purpose::Work).await?;
        let (mut heads, last) = queues::heads(&tx, None).await?;
        if let Some(last) = &last {
            let more;
            (more, *next_lanes) =
                queues::heads(&tx, Some(next_lanes.as_ref().map_or(last, |next| next.max(last)))).await?;
            heads.lower_all(&more);
        }
        let stored = providers::read(&tx, self.rules.providers.keys()).await?;
        let now = tx.now();
        drop(tx);
        let unreadable: Vec<_> = stored.iter().filter(|stored| !stored.readable).map(|it| it.name.clone()).collect();
        {
            let known = &mut *self.known();
            heads.lower_all(if last.is_some() { &known.view.heads } else { &known.since_poll });
            known.view.heads = heads;
            for providers::StoredProvider { name, mut state, bucket, bucket_fill, .. } in stored {
                if known.bucket_changes == changes.1 {
                    // Under other settings it says nothing of when the next token is. A draw brings it into line.
                    let fill = self.rules.providers.get(&name).map(|it| Draw::between(it.rate, now, now).fill);
                    known
                        .view
                        .buckets
                        .insert(name.clone(), if bucket_fill == fill { bucket } else { Bucket::default() });
                }
                if known.state_changes == changes.0 {
                    let ours = known.view.providers.remove(&name).unwrap_or_default();
                    state.heard_from(ours.last_accepted_at, ours.last_webhook_at);
                    known.view.providers.insert(name, state);
                }
            }
        }
        self.news.notify_one();
        for name in unreadable {
            let tx = database.begin_for(Purpose::Write).await?;
            providers::lock(&tx, &name, false).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

/// Room that is in use until this is dropped.
pub(crate) struct Slot {
    watch: Arc<QueueWatch>,
    /// The provider, and the message's priority and size. `None` for an inquiry.
    call: Option<(ProviderName, Priority, usize)>,
}

impl Slot {
    /// Takes room for a call to `provider`, if there is any.
    pub(super) fn try_take(
        watch: &Arc<QueueWatch>,
        provider: &ProviderName,
        priority: Priority,
        size: usize,
    ) -> Option<Self> {
        let taken = watch.known().view.capacity.providers.get_mut(provider)?.try_take(priority, size);
        taken.then(|| Self::new(watch, Some((provider.clone(), priority, size))))
    }

    /// For room that has been taken from the watch's capacity. It must not be dropped while that is locked.
    pub(super) fn new(watch: &Arc<QueueWatch>, call: Option<(ProviderName, Priority, usize)>) -> Self {
        Self { watch: watch.clone(), call }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let known = &mut *self.watch.known();
        match &self.call {
            Some((provider, priority, size)) => {
                let room = known.view.capacity.providers.get_mut(provider);
                room.into_iter().for_each(|room| room.give_back(*priority, *size));
            }
            None => known.view.capacity.inquiries += 1,
        }
        // With nothing waiting, there is no use for it.
        if !known.view.heads.is_empty() {
            self.watch.news.notify_one();
        }
    }
}
