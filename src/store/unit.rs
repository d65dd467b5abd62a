//! A unit of work: messages are locked, stepped in memory, and written together at the commit.

use std::collections::BTreeMap;

use super::gates::HeldGates;
use super::pools::Purpose;
use super::rows::{self, CHANGING_COLUMNS, EVENT_COLUMNS, MESSAGE, STATE_COLUMNS};
use super::sql::{Sql, cells, sql};
use super::tallies::Tallies;
use super::transaction::Tx;
use super::{Shared, StoreError, callbacks, suppressions};
use crate::domain::backoff::Jitter;
use crate::domain::event::Event;
use crate::domain::flow::Heads;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::{self, Context, Input, Refusal, Suppress, Transition};
use crate::domain::message::Message;
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;

const UPDATE_STATES: &str = "UPDATE remito_states SET state = given.state, reason = given.reason, \
    provider = given.provider, error = given.error, due_at = given.due_at, due_since = given.due_since, \
    closed_at = given.closed_at, updated_at = given.updated_at, progress = given.progress, \
    queue = given.queue, replays = given.replays, cause = given.cause, swept = 0 \
    FROM ? AS given WHERE remito_states.id = given.id";

/// The content that one transaction of bulk work may rewrite, beyond its last message.
const MOST_BYTES: usize = 4 * 1024 * 1024;

/// Cuts `items` to what one transaction should take. True if any were cut.
pub(super) fn within_bytes<T>(items: &mut Vec<T>, size: impl Fn(&T) -> usize) -> bool {
    let (mut bytes, all) = (0usize, items.len());
    items.retain(|item| {
        let total = bytes.saturating_add(size(item));
        std::mem::replace(&mut bytes, total) < MOST_BYTES
    });
    items.len() < all
}

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Nothing,
    Insert,
    Update,
}

/// One transaction. Dropping it changes nothing.
pub(crate) struct Unit<'a> {
    pub(super) shared: &'a Shared,
    pub(super) tx: Tx,
    pub(super) now: Timestamp,
    pub(super) gates: Option<HeldGates>,
    pub(super) tallies: Tallies,
    /// Queue heads to tell this process's dispatcher of, once they are committed.
    pub(super) heads: Heads,
    /// Whether a message that someone else holds is waited for, or is an error at once.
    waits: bool,
    chance: fastrand::Rng,
    held: BTreeMap<MessageId, (Message, Write)>,
    events: Vec<(MessageId, Event)>,
    suppress: Vec<(Message, Suppress)>,
    /// Each message as it closed, for callbacks.
    closed: Vec<Message>,
}

impl<'a> Unit<'a> {
    pub(super) async fn begin(shared: &'a Shared, purpose: Purpose) -> Result<Self, StoreError> {
        Ok(Self {
            shared,
            tx: Tx::begin(&shared.pools, purpose).await?,
            now: shared.clock.now(),
            gates: None,
            tallies: Tallies::default(),
            heads: Heads::default(),
            waits: true,
            chance: shared.clock.chance(),
            held: BTreeMap::new(),
            events: Vec::new(),
            suppress: Vec::new(),
            closed: Vec::new(),
        })
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    pub(super) fn rules(&self) -> &'a Rules {
        &self.shared.rules
    }

    pub(super) fn context(&mut self) -> Context<'a> {
        Context { rules: self.rules(), now: self.now, jitter: Jitter(self.chance.f64()) }
    }

    /// For work that others queue behind: a locked message must not stop it for longer than it takes to fail.
    pub(crate) fn never_wait_for_messages(&mut self) {
        self.waits = false;
    }

    pub(crate) fn wait_for_messages(&mut self) {
        self.waits = true;
    }

    /// Locks those of these messages that exist, in one order so that instances do not deadlock.
    pub(crate) async fn lock(&mut self, ids: impl IntoIterator<Item = MessageId>) -> Result<(), StoreError> {
        let mut ids: Vec<_> = ids.into_iter().filter(|id| !self.held.contains_key(id)).collect();
        ids.sort_unstable();
        ids.dedup();
        let query = format!(
            "SELECT {MESSAGE} FROM remito_states s WHERE s.id IN ? {}",
            self.tx.dialect("", if self.waits { "ORDER BY s.id FOR UPDATE" } else { "FOR UPDATE NOWAIT" })
        );
        let messages = self.tx.all_among(&query, &ids, rows::message).await?;
        self.hold(messages).await
    }

    /// Locks the messages that match `condition` and that nobody else holds, and returns their IDs
    /// and stored due times.
    pub(super) async fn lock_where(&mut self, condition: Sql) -> Result<Vec<(MessageId, Timestamp)>, StoreError> {
        let query = sql!(format!("SELECT {MESSAGE} FROM remito_states s WHERE")).then(condition);
        let messages = self.tx.all(self.tx.locking_free_rows(query), rows::message).await?;
        let found = messages.iter().map(|message| (message.id, message.due_at)).collect();
        self.hold(messages).await?;
        Ok(found)
    }

    /// A message that is held already may have changed here since it was read, so it stays as it is.
    /// Whoever first locks a damaged one sets it aside.
    async fn hold(&mut self, messages: Vec<Message>) -> Result<(), StoreError> {
        for message in messages {
            let id = message.id;
            if self.held.entry(id).or_insert((message, Write::Nothing)).0.damaged {
                self.rebuild_state(id).await?;
            }
        }
        Ok(())
    }

    /// A locked message that this unit has no change to write for.
    pub(super) fn unchanged(&self, id: MessageId) -> Option<&Message> {
        self.held.get(&id).filter(|(_, write)| *write == Write::Nothing).map(|(message, _)| message)
    }

    /// A locked message, as this unit has left it so far.
    pub(crate) fn message(&self, id: MessageId) -> Option<&Message> {
        self.held.get(&id).map(|(message, _)| message)
    }

    /// Steps a locked message. One that does not exist is as good as stale.
    pub(crate) fn apply(&mut self, id: MessageId, input: Input) -> Result<&Message, Refusal> {
        let cx = self.context();
        let (before, write) = self.held.get(&id).ok_or(Refusal::Stale)?;
        let transition = lifecycle::step(before, input, cx)?;
        let write = if *write == Write::Insert { Write::Insert } else { Write::Update };
        let corrected = (before.state, before.reason) != (transition.message.state, transition.message.reason);
        self.tallies.count(Some(before), &transition.message);
        Ok(self.keep(transition, write, corrected))
    }

    pub(super) fn add(&mut self, transition: Transition) -> &Message {
        self.tallies.count(None, &transition.message);
        self.keep(transition, Write::Insert, true)
    }

    fn keep(
        &mut self,
        Transition { message, events, suppress }: Transition,
        write: Write,
        state_changed: bool,
    ) -> &Message {
        self.events.extend(events.into_iter().map(|event| (message.id, event)));
        self.suppress.extend(suppress.map(|suppress| (message.clone(), suppress)));
        if state_changed && message.state.is_closed() && !self.rules().subscribers.is_empty() {
            self.closed.push(message.clone());
        }
        let id = message.id;
        self.held.insert(id, (message, write));
        &self.held[&id].0
    }

    /// The recipients that this unit will suppress, which no query can see yet.
    pub(super) fn newly_suppressed(&self) -> impl Iterator<Item = &(Message, Suppress)> {
        self.suppress.iter()
    }

    pub(super) fn unwritten_events(&self) -> &[(MessageId, Event)] {
        &self.events
    }

    /// Writes what has been decided so far, so that later statements see it.
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        let (mut inserts, mut updates) = (Vec::new(), Vec::new());
        for (message, write) in self.held.values_mut() {
            match std::mem::replace(write, Write::Nothing) {
                Write::Nothing => continue,
                Write::Insert => inserts.push(rows::state_cells(message)),
                Write::Update => updates.push(rows::changing_cells(message)),
            }
            if let Some(queue) = message.queue() {
                self.heads.lower(queue, message.due_at);
            }
        }
        self.tx.insert("remito_states", STATE_COLUMNS, inserts).await?;
        self.tx.run_over(UPDATE_STATES, CHANGING_COLUMNS, updates).await?;
        self.write_events().await?;
        suppressions::add_earned(&self.tx, std::mem::take(&mut self.suppress), self.now).await?;
        callbacks::enqueue(&self.tx, self.shared, std::mem::take(&mut self.closed), self.now).await
    }

    async fn write_events(&mut self) -> Result<(), StoreError> {
        let displaced = self.events.iter().filter_map(|(id, event)| Some(cells![id, event.displaces()?])).collect();
        // A position that is taken means a damaged count. That costs the event, and not the whole commit.
        let insert = format!(
            "INSERT INTO remito_events ({EVENT_COLUMNS}) SELECT * FROM ? AS given WHERE true ON CONFLICT DO NOTHING"
        );
        self.tx.run_over(&insert, EVENT_COLUMNS, self.events.drain(..).map(rows::event_cells).collect()).await?;
        let delete = "DELETE FROM remito_events WHERE (message_id, position) IN ?";
        self.tx.run_over(delete, "message_id, position", displaced).await
    }

    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        self.write_out().await?.commit().await
    }

    /// Everything but the commit itself, after which a failure leaves the outcome unknown.
    pub(super) async fn write_out(mut self) -> Result<Written<'a>, StoreError> {
        self.flush().await?;
        if let Some(gates) = &self.gates {
            gates.save(&self.tx).await?;
        }
        // Last, since other instances may want the same rows.
        self.tallies.save(&self.tx, &mut self.chance).await?;
        Ok(Written { shared: self.shared, tx: self.tx, heads: self.heads, gates: self.gates })
    }
}

/// A unit that lacks only its commit.
pub(super) struct Written<'a> {
    shared: &'a Shared,
    tx: Tx,
    heads: Heads,
    gates: Option<HeldGates>,
}

impl Written<'_> {
    pub(super) async fn commit(self) -> Result<(), StoreError> {
        self.tx.commit().await?;
        self.shared.lookout.learn(self.heads, self.gates.map(HeldGates::into_current));
        Ok(())
    }
}
