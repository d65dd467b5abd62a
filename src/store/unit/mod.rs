//! A unit of work: messages are locked or assumed, stepped in memory, and written together at the commit.

mod chains;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use super::assumptions::{Assumption, Assumptions};
use super::counters::{Counter, Counters};
use super::db::pools::Purpose;
use super::db::sql::{Sql, sql};
use super::db::transaction::Tx;
use super::db::writes::Writes;
use super::db::{Database, StoreError};
use super::provider_news::ProviderNews;
use super::states::{self, Place, StoredMessage};
use super::tallies::{ShardOwner, Tallies};
use super::watch::QueueWatch;
use super::{callbacks, contents, events, providers, set_aside, steps, suppressions};
use crate::domain::ids::{BatchLabel, ListName, MessageId, ProviderName};
use crate::domain::lifecycle::fallback::ChainAction;
use crate::domain::lifecycle::{self, Context, Input, Refusal, Suppress, Transition};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::rules::Rules;
use crate::domain::rules::backoff::Jitter;
use crate::domain::schedule::{Heads, ProviderState};
use crate::domain::screening::Suppressed;
use crate::domain::state::queue::Queue;
use crate::domain::state::{Message, Progress};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::Event;
use crate::domain::topics;
use crate::domain::vocabulary::{SuppressionCause, Topic};
use crate::telemetry::traces::Span;

/// The content that one transaction of bulk work may rewrite, beyond its last message.
const MOST_BYTES: usize = 4 * 1024 * 1024;
/// Messages in one statement that locks them.
const LOCKED_AT_ONCE: usize = 1024;
/// A message that closes or opens again while its lock is awaited is looked for again, this often.
const LOOKS: usize = 3;

/// Cuts `items` to what one transaction should take. True if any were cut.
pub(super) fn within_bytes<T>(items: &mut Vec<T>, size: impl Fn(&T) -> usize) -> bool {
    let (mut bytes, all) = (0usize, items.len());
    items.retain(|item| {
        let total = bytes.saturating_add(size(item));
        std::mem::replace(&mut bytes, total) < MOST_BYTES
    });
    items.len() < all
}

struct HeldMessage {
    message: Message,
    /// `None` for a new one.
    stored_in: Option<Place>,
    changed: bool,
}

/// One transaction. Dropping it changes nothing.
pub(crate) struct UnitOfWork<'a> {
    pub(super) tx: Tx,
    pub(super) database: &'a Database,
    pub(super) watch: &'a Arc<QueueWatch>,
    pub(super) assumptions: Assumptions,
    /// Rows of other tables, to be written along with the messages.
    pub(super) writes: Writes,
    pub(super) tallies: Tallies,
    pub(super) counters: Counters,
    pub(super) news: ProviderNews,
    /// For this process's dispatcher, once they are committed: the heads that a claim found, and what waits.
    pub(super) heads_found: Vec<(Queue, Option<Timestamp>)>,
    pub(super) waiting: Heads,
    /// Exported once they are committed.
    pub(super) spans: Vec<Span>,
    shard_owner: ShardOwner,
    /// Whether a message that someone else holds is waited for, or is an error at once.
    waits: bool,
    chance: fastrand::Rng,
    held: BTreeMap<MessageId, HeldMessage>,
    /// Those that someone else holds.
    busy: BTreeSet<MessageId>,
    events: Vec<(MessageId, Event)>,
    suppress: Vec<(Message, Suppress)>,
    /// Each message as it closed, for callbacks.
    closed: Vec<Message>,
    /// Likewise, for the callbacks that some subscriber has asked for besides.
    raised: Vec<(Topic, Message)>,
    /// Messages with a [`ChainAction`] to their chains, and the steps that are to be removed.
    chained: Vec<MessageId>,
    dropped_steps: Vec<MessageId>,
}

impl Deref for UnitOfWork<'_> {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        &self.tx
    }
}

impl<'a> UnitOfWork<'a> {
    pub(super) fn new(tx: Tx, database: &'a Database, watch: &'a Arc<QueueWatch>, shard_owner: ShardOwner) -> Self {
        Self {
            tx,
            database,
            watch,
            assumptions: Assumptions::default(),
            writes: Writes::default(),
            tallies: Tallies::default(),
            counters: Counters::default(),
            news: ProviderNews::default(),
            heads_found: Vec::new(),
            waiting: Heads::default(),
            spans: Vec::new(),
            shard_owner,
            waits: true,
            chance: database.clock().chance(),
            held: BTreeMap::new(),
            busy: BTreeSet::new(),
            events: Vec::new(),
            suppress: Vec::new(),
            closed: Vec::new(),
            chained: Vec::new(),
            dropped_steps: Vec::new(),
            raised: Vec::new(),
        }
    }

    pub(crate) fn rules(&self) -> &'a Rules {
        self.watch.rules()
    }

    pub(super) fn context(&mut self) -> Context<'a> {
        Context { rules: self.rules(), now: self.now(), jitter: Jitter(self.chance.f64()) }
    }

    /// For work that others queue behind: a locked message must not stop it for longer than it takes to fail.
    pub(crate) fn never_wait_for_messages(&mut self) {
        self.waits = false;
    }

    /// Locks those of these messages that exist.
    pub(crate) async fn lock(&mut self, ids: impl IntoIterator<Item = MessageId>) -> Result<(), StoreError> {
        let mut missing: Vec<_> = ids.into_iter().collect();
        for _ in 0..if self.waits { LOOKS } else { 1 } {
            missing = self.try_to_lock(missing, self.waits).await?;
        }
        if missing.is_empty() { Ok(()) } else { Err(StoreError::Locked) }
    }

    /// Locks these counters, waiting for them as it would for messages.
    pub(super) async fn lock_counters(&mut self, wanted: Vec<Counter>) -> Result<(), StoreError> {
        self.counters.lock(&self.tx, wanted.into_iter(), self.waits).await?.then_some(()).ok_or(StoreError::Locked)
    }

    /// Locks those that exist and that nobody else holds. [`UnitOfWork::is_busy`] tells of the others.
    pub(super) async fn lock_free(&mut self, ids: Vec<MessageId>) -> Result<(), StoreError> {
        let busy = self.try_to_lock(ids, false).await?;
        self.busy.extend(busy);
        Ok(())
    }

    pub(super) fn is_busy(&self, id: MessageId) -> bool {
        self.busy.contains(&id) && !self.held.contains_key(&id)
    }

    async fn try_to_lock(&mut self, mut ids: Vec<MessageId>, wait: bool) -> Result<Vec<MessageId>, StoreError> {
        ids.retain(|id| !self.held.contains_key(id));
        ids.sort_unstable();
        ids.dedup();
        let mut missing = Vec::new();
        for ids in ids.chunks(LOCKED_AT_ONCE) {
            let (locked, busy) = states::lock(&self.tx, ids, wait).await?;
            missing.extend(busy);
            self.hold(locked).await?;
        }
        Ok(missing)
    }

    /// Locks the messages of one table that match `condition` and that nobody else holds.
    pub(super) async fn lock_where(&mut self, place: Place, condition: Sql) -> Result<Vec<MessageId>, StoreError> {
        let query = sql!(format!("SELECT {} FROM {} s WHERE", place.columns(), place.table())).then(condition);
        let read = || self.tx.all(self.tx.locking_free_rows(query.clone()), states::read);
        let found = set_aside::past_damaged_ids(&self.tx, place, read).await?;
        let ids = found.iter().map(|found| found.message.id).collect();
        self.hold(found).await.map(|()| ids)
    }

    /// A message that is held already may have changed here since it was read, so it stays as it is.
    /// Whoever first locks a damaged one sets it aside.
    pub(super) async fn hold(&mut self, locked: Vec<StoredMessage>) -> Result<(), StoreError> {
        for StoredMessage { message, place } in locked {
            let id = message.id;
            if self
                .held
                .entry(id)
                .or_insert(HeldMessage { message, stored_in: Some(place), changed: false })
                .message
                .damaged
            {
                let found = set_aside::keep_state(&self.tx, id, place).await?;
                let progress = Progress { chain: steps::chain_of(&self.tx, id).await?, ..found };
                let _ = self.apply(id, Input::SetAside(Box::new(progress)));
            }
        }
        Ok(())
    }

    /// Holds those of these messages that this instance remembers, and returns the others. Nothing is written if
    /// one has changed since.
    pub(super) fn assume(&mut self, mut ids: Vec<MessageId>) -> Vec<MessageId> {
        if self.assumptions.allow(Assumption::Unchanged, ids.len()) {
            ids.retain(|id| {
                let remembered = self.watch.in_flight.take(*id).filter(|_| !self.held.contains_key(id));
                let Some(message) = remembered else { return true };
                self.assumptions.versions.push((*id, message.version));
                self.held.insert(*id, HeldMessage { message, stored_in: Some(Place::Open), changed: false });
                false
            });
        }
        ids
    }

    /// A held message that this unit has no change to write for.
    pub(super) fn unchanged(&self, id: MessageId) -> Option<&Message> {
        self.held.get(&id).filter(|held| !held.changed).map(|held| &held.message)
    }

    /// A held message, as this unit has left it so far.
    pub(crate) fn message(&self, id: MessageId) -> Option<&Message> {
        self.held.get(&id).map(|held| &held.message)
    }

    /// Steps a held message. One that does not exist is as good as stale.
    pub(crate) fn apply(&mut self, id: MessageId, input: Input) -> Result<&Message, Refusal> {
        let cx = self.context();
        let HeldMessage { message: before, stored_in, .. } = self.held.get(&id).ok_or(Refusal::Stale)?;
        let transition = lifecycle::step(before, input, cx)?;
        let corrected = (before.state, before.reason) != (transition.message.state, transition.message.reason);
        self.tallies.count(Some(before), &transition.message);
        Ok(self.keep(transition, *stored_in, corrected))
    }

    /// Takes a held message out of its batch, and returns that batch's label.
    pub(super) fn remove_from_batch(&mut self, id: MessageId) -> Option<BatchLabel> {
        let held = self.held.get_mut(&id)?;
        self.tallies.batches.forget(&held.message);
        held.message.progress.batch.take().inspect(|_| held.changed = true)
    }

    pub(super) fn add(&mut self, transition: Transition) -> &Message {
        self.tallies.count(None, &transition.message);
        self.keep(transition, None, true)
    }

    fn keep(&mut self, transition: Transition, stored_in: Option<Place>, state_changed: bool) -> &Message {
        let Transition { message, events, suppress, dropped_steps } = transition;
        self.dropped_steps.extend(dropped_steps);
        self.chained.extend(ChainAction::of(&message).map(|_| message.id));
        let subscribers = &self.rules().subscribers;
        let wanted = |topic: &Topic| subscribers.iter().any(|subscriber| subscriber.also.contains(topic));
        let raised = topics::raised(&message, state_changed, &events).filter(wanted);
        self.raised.extend(raised.map(|topic| (topic, message.clone())));
        self.database.traces.follow(&message, &events, &mut self.spans);
        self.events.extend(events.into_iter().map(|event| (message.id, event)));
        self.suppress.extend(suppress.map(|suppress| (message.clone(), suppress)));
        if state_changed && message.state.is_closed() && !self.rules().subscribers.is_empty() {
            self.closed.push(message.clone());
        }
        &self.held.entry(message.id).insert_entry(HeldMessage { message, stored_in, changed: true }).into_mut().message
    }

    /// What the list says of these recipients, with those that this unit is about to add. `on_lists` has those of them
    /// whose message has a list.
    pub(super) async fn suppressed(
        &mut self,
        keys: Vec<RecipientKey>,
        on_lists: Vec<(RecipientKey, ListName)>,
    ) -> Result<Suppressed, StoreError> {
        let mut suppressed = Suppressed::default();
        match self.assumptions.allow(Assumption::NotSuppressed, keys.len()) {
            true => {
                self.assumptions.not_suppressed.extend(keys);
                self.assumptions.still_on_lists.extend(on_lists);
            }
            false => suppressed = suppressions::among(&self.tx, &keys).await?,
        }
        self.add_unwritten(&mut suppressed);
        Ok(suppressed)
    }

    fn add_unwritten(&self, suppressed: &mut Suppressed) {
        for (message, suppress) in &self.suppress {
            suppressed.add(suppress.key, Some(message.channel), suppress.cause == SuppressionCause::OptOut);
        }
    }

    /// Writes the rows of other tables, such as new envelopes, and leaves the messages in hand.
    async fn flush_other_tables(&mut self) -> Result<(), StoreError> {
        let mut writes = std::mem::take(&mut self.writes);
        self.assumptions.check(&self.tx, &mut writes);
        writes.apply(&self.tx).await
    }

    pub(super) fn unwritten_events(&self) -> &[(MessageId, Event)] {
        &self.events
    }

    /// Locks a provider's state, changes it, and returns it.
    pub(crate) async fn change_provider(
        &mut self,
        name: &ProviderName,
        change: impl FnOnce(&mut ProviderState),
    ) -> Result<ProviderState, StoreError> {
        let mut stored = providers::lock(&self.tx, name, true).await?.ok_or(StoreError::Locked)?;
        stored.change(&self.tx, change).await?;
        self.news.read(stored.name, stored.state.clone());
        Ok(stored.state)
    }

    /// Writes what has been decided so far, so that later statements see it.
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        self.settle_chains().await?;
        // Content that was stored in this unit must be there to be removed.
        if self.held.values().any(|held| held.stored_in.is_none() && held.message.gives_up_content()) {
            self.flush_other_tables().await?;
        }
        suppressions::add_earned(&self.tx, std::mem::take(&mut self.suppress)).await?;
        let mut writes = std::mem::take(&mut self.writes);
        self.assumptions.check(&self.tx, &mut writes);
        let changed: Vec<_> =
            self.held.values().filter(|held| held.changed).map(|held| (&held.message, held.stored_in)).collect();
        states::write(&mut writes, &changed);
        contents::remove(&mut writes, changed.iter().filter(|(it, _)| it.gives_up_content()).map(|(it, _)| it.id));
        for held in self.held.values_mut().filter(|held| held.changed) {
            (held.stored_in, held.changed) = (Some(Place::of(&held.message)), false);
            held.message.queue().map(|queue| self.waiting.lower(&queue, held.message.due_at));
        }
        self.counters.write(&mut writes);
        steps::remove(&mut writes, &std::mem::take(&mut self.dropped_steps));
        events::write(&mut writes, &self.tx, std::mem::take(&mut self.events))?;
        callbacks::write(
            &mut writes,
            &self.tx,
            self.watch.rules(),
            std::mem::take(&mut self.closed),
            std::mem::take(&mut self.raised),
        );
        let shard = self.shard_owner.shard(&self.tx);
        self.news.write_activity(&mut writes, shard, self.tx.now());
        std::mem::take(&mut self.tallies).write(&mut writes, shard);
        writes.apply(&self.tx).await
    }

    pub(crate) async fn commit(mut self) -> Result<(), StoreError> {
        self.flush().await?;
        self.commit_flushed(Purpose::Write).await
    }

    /// After a failure here, the outcome is unknown. `purpose` is that of the connection for a provider's health.
    pub(super) async fn commit_flushed(self, purpose: Purpose) -> Result<(), StoreError> {
        let now = self.now();
        self.tx.commit().await?;
        self.database.traces.export(self.spans, self.database.clock());
        self.watch.in_flight.note(self.held.into_values().map(|held| held.message));
        self.news.tell(self.database, self.watch, purpose, now).await;
        self.watch.learn(&self.heads_found, &self.waiting);
        Ok(())
    }
}
