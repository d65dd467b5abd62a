//! Outcomes that applications have yet to acknowledge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cell::Json;
use super::pools::Purpose;
use super::set_aside::Origin;
use super::sql::{Table, cells, sql};
use super::transaction::{Row, Tx};
use super::{Shared, Store, StoreError, Unit};
use crate::domain::cause::Cause;
use crate::domain::ids::{CallbackId, CorrelationId, MessageId, ProviderName, Source};
use crate::domain::message::Message;
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Reason, State};

const CALLBACKS: Origin = Origin {
    table: "remito_callbacks",
    columns: "id, subscriber, message_id, outcome, created_at, tries, due_at, last_error",
};

/// How a message stood when it closed, whatever has happened to it since. It holds nothing about
/// the recipient, so erasure can leave it be.
#[derive(Clone, Serialize, Deserialize)]
struct Outcome {
    state: State,
    reason: Option<Reason>,
    provider: Option<ProviderName>,
    correlation_id: Option<CorrelationId>,
    possible_duplicate: bool,
    error: Option<String>,
    cause: Option<Cause>,
    updated_at: Timestamp,
    closed_at: Option<Timestamp>,
}

impl Outcome {
    fn laid_over(self, present: MessageView) -> MessageView {
        let Self { state, reason, provider, correlation_id, possible_duplicate, error, cause, updated_at, closed_at } =
            self;
        MessageView {
            state,
            reason,
            provider,
            correlation_id,
            possible_duplicate,
            error,
            cause: cause.or(reason.and_then(Cause::implied_by)),
            updated_at,
            closed_at,
            next_attempt_at: None,
            ..present
        }
    }
}

/// Writes a callback for each subscriber to each of these closings.
pub(super) async fn enqueue(tx: &Tx, shared: &Shared, closed: Vec<Message>, now: Timestamp) -> Result<(), StoreError> {
    let subscribers = &shared.rules.subscribers;
    let filtered = subscribers.iter().any(|subscriber| subscriber.sources.is_some());
    let ids: Vec<_> = closed.iter().filter(|_| filtered).map(|message| message.id).collect();
    let sources = tx.all_among("SELECT id, source FROM remito_messages WHERE id IN ?", &ids, |row| {
        Ok((row.get()?, row.or("".into())))
    });
    let sources: BTreeMap<MessageId, Source> = sources.await?.into_iter().collect();
    let mut rows = Vec::new();
    for message in closed {
        let source = sources.get(&message.id);
        let outcome = Outcome {
            state: message.state,
            reason: message.reason,
            correlation_id: message.correlation_id().cloned(),
            possible_duplicate: message.progress.possible_duplicate,
            updated_at: message.updated_at,
            closed_at: message.closed_at,
            provider: message.provider,
            error: message.error,
            cause: message.cause,
        };
        for subscriber in subscribers {
            if subscriber.hears_about(source) {
                rows.push(cells![shared.clock.new_id(), &subscriber.name, message.id, Json(&outcome), now, 0u32, now]);
            }
        }
    }
    tx.insert("remito_callbacks", "id, subscriber, message_id, outcome, created_at, tries, due_at", rows).await
}

/// A courier's hold on a callback. The row's `due_at` is the end of the lease, so a callback whose
/// courier died comes due by itself, and a result that names an older lease changes nothing.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) id: CallbackId,
    pub(crate) message_id: MessageId,
    /// Failures so far.
    pub(crate) tries: u32,
    pub(crate) leased_until: Timestamp,
    was_due_at: Timestamp,
}

/// With no outcome if that could not be read. The subscriber is then told how the message stands now.
pub(crate) struct LeasedCallback(Ticket, Option<Outcome>);

/// What came of a lease.
pub(crate) enum Settled {
    Acknowledged(CallbackId),
    /// Retention has removed its message.
    Moot(CallbackId),
    /// It keeps its place in line.
    Untried(Ticket),
    /// With no time for a retry, it is given up.
    Failed {
        ticket: Ticket,
        error: String,
        retry_at: Option<Timestamp>,
    },
}

/// What a subscriber has yet to acknowledge. Counting stops at 100,000.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Backlog {
    /// Due, in flight or backing off.
    pub(crate) waiting: u64,
    pub(crate) given_up: u64,
    /// Since when the first in line has been ready to post. Null if none is.
    pub(crate) oldest_due_at: Option<Timestamp>,
}

/// A callback that is no longer tried.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = GivenUpCallback)]
pub(crate) struct GivenUp {
    pub(crate) id: CallbackId,
    subscriber: String,
    message_id: MessageId,
    /// The state that it reports.
    state: State,
    created_at: Timestamp,
    tries: u32,
    last_error: Option<String>,
}

impl Unit<'_> {
    /// Takes up to `limit` of a subscriber's due callbacks that nobody else is taking.
    pub(crate) async fn lease_callbacks(
        &self,
        subscriber: &str,
        limit: usize,
        until: Timestamp,
    ) -> Result<Vec<LeasedCallback>, StoreError> {
        let due = "SELECT id, message_id, tries, due_at, outcome FROM remito_callbacks \
            WHERE subscriber = ? AND due_at <= ? ORDER BY due_at LIMIT ?";
        let read = |row: &mut Row| {
            let (id, message_id) = (row.get()?, row.or(MessageId::default()));
            let ticket = Ticket { id, message_id, tries: row.or(0), was_due_at: row.or(self.now), leased_until: until };
            Ok((LeasedCallback(ticket, row.or_none::<Json<_>>().map(|json| json.0)), row.damaged))
        };
        let mut leased = Vec::new();
        for (callback, damaged) in
            self.tx.all(self.tx.locking_free_rows(sql!(due, subscriber, self.now, limit)), read).await?
        {
            if damaged {
                self.keep_original(&CALLBACKS, callback.0.id, None).await?;
            }
            leased.push(callback);
        }
        if !leased.is_empty() {
            let ids = Table::of(leased.iter().map(|LeasedCallback(ticket, _)| ticket.id));
            self.tx.run(sql!("UPDATE remito_callbacks SET due_at = ? WHERE id IN ?", until, ids)).await?;
        }
        Ok(leased)
    }

    pub(crate) async fn settle_callbacks(&self, results: &[Settled]) -> Result<(), StoreError> {
        let (mut done, mut again) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Settled::Acknowledged(id) | Settled::Moot(id) => done.push(*id),
                Settled::Untried(ticket) => {
                    again.push(cells![ticket.id, ticket.leased_until, ticket.tries, ticket.was_due_at, None::<&str>]);
                }
                Settled::Failed { ticket, error, retry_at } => {
                    again.push(cells![ticket.id, ticket.leased_until, ticket.tries + 1, retry_at, error]);
                }
            }
        }
        self.tx.run_among("DELETE FROM remito_callbacks WHERE id IN ?", &done).await?;
        let update = "UPDATE remito_callbacks SET tries = given.tries, due_at = given.due_at, \
            last_error = coalesce(given.error, last_error) FROM ? AS given \
            WHERE remito_callbacks.id = given.id AND remito_callbacks.due_at = given.leased_until";
        self.tx.run_over(update, "id, leased_until, tries, due_at, error", again).await
    }

    /// Makes up to `limit` of a subscriber's given-up callbacks due now, and returns how many.
    pub(crate) async fn revive_callbacks(
        &self,
        subscriber: &str,
        only: Option<&[CallbackId]>,
        limit: usize,
    ) -> Result<u64, StoreError> {
        let revive = "UPDATE remito_callbacks SET tries = 0, due_at = ? WHERE id IN \
            (SELECT id FROM remito_callbacks WHERE subscriber = ? AND due_at IS NULL";
        let revive = sql!(revive, self.now, subscriber).and("id IN ?", only.map(Table::of));
        self.tx.run(self.tx.locking_free_rows(revive.then(sql!("ORDER BY id LIMIT ?", limit))).then(sql!(")"))).await
    }
}

async fn oldest_due(tx: &Tx, subscriber: &str, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
    let first = "SELECT due_at FROM remito_callbacks WHERE subscriber = ? AND due_at <= ? ORDER BY due_at LIMIT 1";
    tx.value(sql!(first, subscriber, now)).await
}

impl Store {
    pub(crate) async fn has_due_callback(&self, subscriber: &str) -> Result<bool, StoreError> {
        Ok(oldest_due(&self.read_for(Purpose::Work).await?, subscriber, self.clock().now()).await?.is_some())
    }

    /// Has `render` write each callback's message as it closed, if it still exists.
    pub(crate) async fn describe_callbacks<T>(
        &self,
        leased: Vec<LeasedCallback>,
        render: impl Fn(MessageView) -> T,
    ) -> Result<Vec<(Ticket, Option<T>)>, StoreError> {
        if leased.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = leased.iter().map(|LeasedCallback(ticket, _)| ticket.message_id).collect();
        let records = super::search::records(&self.read_for(Purpose::Work).await?, &ids).await?;
        let records: BTreeMap<_, _> = records.into_iter().map(|record| (record.envelope.id, record)).collect();
        let describe = |LeasedCallback(ticket, outcome): LeasedCallback| {
            let present = records.get(&ticket.message_id).map(|record| MessageView::from(record.clone()));
            let closed = match outcome {
                Some(outcome) => present.map(|present| outcome.laid_over(present)),
                None => present.filter(|present| present.state.is_closed()),
            };
            (ticket, closed.map(&render))
        };
        Ok(leased.into_iter().map(describe).collect())
    }

    pub(crate) async fn callback_backlog(&self, subscriber: &str) -> Result<Backlog, StoreError> {
        let tx = self.read().await?;
        let rows = |due: &str| sql!(format!("remito_callbacks WHERE subscriber = ? AND due_at {due}"), subscriber);
        Ok(Backlog {
            waiting: tx.count_within_reason(rows("IS NOT NULL")).await?,
            given_up: tx.count_within_reason(rows("IS NULL")).await?,
            oldest_due_at: oldest_due(&tx, subscriber, self.clock().now()).await?,
        })
    }

    /// Oldest first.
    pub(crate) async fn given_up_callbacks(
        &self,
        subscriber: &str,
        after: Option<CallbackId>,
        limit: usize,
    ) -> Result<Vec<GivenUp>, StoreError> {
        let query = "SELECT id, message_id, outcome, created_at, tries, last_error FROM remito_callbacks \
            WHERE subscriber = ? AND due_at IS NULL AND id > ? ORDER BY id LIMIT ?";
        let read = |row: &mut Row| {
            Ok(GivenUp {
                id: row.get()?,
                subscriber: subscriber.to_owned(),
                message_id: row.get()?,
                state: row.get::<Json<Outcome>>()?.0.state,
                created_at: row.get()?,
                tries: row.get()?,
                last_error: row.optional()?,
            })
        };
        self.read().await?.readable(sql!(query, subscriber, after.unwrap_or_default(), limit), read).await
    }
}
