//! Outcomes that applications have yet to acknowledge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::db::cell::Json;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::Writes;
use super::db::{Database, StoreError};
use super::envelopes;
use super::set_aside::{self, Origin};
use crate::domain::cause::Cause;
use crate::domain::ids::{CallbackId, CorrelationId, MessageId, ProviderName};
use crate::domain::rules::Rules;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Reason, State};

const CALLBACKS: Origin = Origin {
    table: "remito_owed_callbacks",
    columns: "id, subscriber, message_id, outcome, created_at, tries, due_at, last_error",
};

/// How a message stood when it closed, whatever has happened to it since. It holds nothing about
/// the recipient, so erasure can leave it be.
#[derive(Clone, Serialize, Deserialize)]
struct Closing {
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

impl Closing {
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
pub(super) fn write(writes: &mut Writes, tx: &Tx, rules: &Rules, closed: Vec<Message>) {
    let (mut rows, now) = (Vec::new(), tx.now());
    for message in closed {
        let outcome = Closing {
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
        for subscriber in rules.subscribers.iter().filter(|subscriber| subscriber.hears_about(&message.source)) {
            rows.push(cells![tx.new_id(), &subscriber.name, message.id, Json(&outcome), now, 0u32, now]);
        }
    }
    writes.insert("remito_owed_callbacks", "id, subscriber, message_id, outcome, created_at, tries, due_at", rows);
}

/// A poster's hold on a callback. The row's `due_at` is the end of the lease, so a callback whose
/// poster died comes due by itself, and a result that names an older lease changes nothing.
#[derive(Clone, Copy)]
pub(crate) struct CallbackLease {
    pub(crate) id: CallbackId,
    pub(crate) message_id: MessageId,
    /// Failures so far.
    pub(crate) tries: u32,
    pub(crate) leased_until: Timestamp,
    was_due_at: Timestamp,
}

/// With no outcome if that could not be read. The subscriber is then told how the message stands now.
pub(crate) struct LeasedCallback(CallbackLease, Option<Closing>);

/// What came of a lease.
pub(crate) enum Settled {
    Acknowledged(CallbackId),
    /// Retention has removed its message.
    Moot(CallbackId),
    /// It keeps its place in line.
    Untried(CallbackLease),
    /// With no time for a retry, it is given up.
    Failed {
        lease: CallbackLease,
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

/// Takes up to `limit` of a subscriber's due callbacks that nobody else is taking.
pub(crate) async fn lease(
    tx: &Tx,
    subscriber: &str,
    limit: usize,
    until: Timestamp,
) -> Result<Vec<LeasedCallback>, StoreError> {
    let due = "SELECT id, message_id, tries, due_at, outcome FROM remito_owed_callbacks \
        WHERE subscriber = ? AND due_at <= ? ORDER BY due_at LIMIT ?";
    let read = |row: &mut Row| {
        let (id, message_id) = (row.get()?, row.or(MessageId::default()));
        let lease =
            CallbackLease { id, message_id, tries: row.or(0), was_due_at: row.or(tx.now()), leased_until: until };
        Ok((LeasedCallback(lease, row.or_none::<Json<_>>().map(|json| json.0)), row.damaged))
    };
    let mut leased = Vec::new();
    for (callback, damaged) in tx.all(tx.locking_free_rows(sql!(due, subscriber, tx.now(), limit)), read).await? {
        if damaged {
            set_aside::keep_original(tx, &CALLBACKS, callback.0.id, None).await?;
        }
        leased.push(callback);
    }
    if !leased.is_empty() {
        let ids = Table::of(leased.iter().map(|LeasedCallback(lease, _)| lease.id));
        tx.run(sql!("UPDATE remito_owed_callbacks SET due_at = ? WHERE id IN ?", until, ids)).await?;
    }
    Ok(leased)
}

pub(crate) async fn settle(tx: &Tx, results: &[Settled]) -> Result<(), StoreError> {
    let (mut done, mut again) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Settled::Acknowledged(id) | Settled::Moot(id) => done.push(*id),
            Settled::Untried(lease) => {
                again.push(cells![lease.id, lease.leased_until, lease.tries, lease.was_due_at, None::<&str>]);
            }
            Settled::Failed { lease, error, retry_at } => {
                again.push(cells![lease.id, lease.leased_until, lease.tries + 1, retry_at, error]);
            }
        }
    }
    tx.run_among("DELETE FROM remito_owed_callbacks WHERE id IN ?", &done).await?;
    let update = "UPDATE remito_owed_callbacks SET tries = given.tries, due_at = given.due_at, \
        last_error = coalesce(given.error, last_error) FROM ? AS given \
        WHERE remito_owed_callbacks.id = given.id AND remito_owed_callbacks.due_at = given.leased_until";
    tx.run_over(update, "id, leased_until, tries, due_at, error", again).await
}

/// Makes up to `limit` of a subscriber's given-up callbacks due now, and returns how many.
pub(crate) async fn revive(
    tx: &Tx,
    subscriber: &str,
    only: Option<&[CallbackId]>,
    limit: usize,
) -> Result<u64, StoreError> {
    let revive = "UPDATE remito_owed_callbacks SET tries = 0, due_at = ? WHERE id IN \
        (SELECT id FROM remito_owed_callbacks WHERE subscriber = ? AND due_at IS NULL";
    let revive = sql!(revive, tx.now(), subscriber).and("id IN ?", only.map(Table::of));
    tx.run(tx.locking_free_rows(revive.then(sql!("ORDER BY id LIMIT ?", limit))).then(sql!(")"))).await
}

async fn oldest_due(tx: &Tx, subscriber: &str, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
    let first = "SELECT due_at FROM remito_owed_callbacks WHERE subscriber = ? AND due_at <= ? ORDER BY due_at LIMIT 1";
    tx.value(sql!(first, subscriber, now)).await
}

pub(crate) async fn any_due(database: &Database, subscriber: &str) -> Result<bool, StoreError> {
    Ok(oldest_due(&database.begin_for(Purpose::Work).await?, subscriber, database.clock().now()).await?.is_some())
}

/// Has `render` write each callback's message as it closed, if it still exists.
pub(crate) async fn describe<T>(
    database: &Database,
    leased: Vec<LeasedCallback>,
    render: impl Fn(MessageView) -> T,
) -> Result<Vec<(CallbackLease, Option<T>)>, StoreError> {
    if leased.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = leased.iter().map(|LeasedCallback(lease, _)| lease.message_id).collect();
    let records = envelopes::records(&database.begin_for(Purpose::Work).await?, &ids).await?;
    let records: BTreeMap<_, _> = records.into_iter().map(|record| (record.envelope.id, record)).collect();
    let describe = |LeasedCallback(lease, outcome): LeasedCallback| {
        let present = records.get(&lease.message_id).map(|record| MessageView::from(record.clone()));
        let closed = match outcome {
            Some(outcome) => present.map(|present| outcome.laid_over(present)),
            None => present.filter(|present| present.state.is_closed()),
        };
        (lease, closed.map(&render))
    };
    Ok(leased.into_iter().map(describe).collect())
}

pub(crate) async fn backlog(database: &Database, subscriber: &str) -> Result<Backlog, StoreError> {
    let tx = database.read().await?;
    let rows = |due: &str| sql!(format!("remito_owed_callbacks WHERE subscriber = ? AND due_at {due}"), subscriber);
    Ok(Backlog {
        waiting: tx.count_within_reason(rows("IS NOT NULL")).await?,
        given_up: tx.count_within_reason(rows("IS NULL")).await?,
        oldest_due_at: oldest_due(&tx, subscriber, database.clock().now()).await?,
    })
}

/// Oldest first.
pub(crate) async fn given_up(
    database: &Database,
    subscriber: &str,
    after: Option<CallbackId>,
    limit: usize,
) -> Result<Vec<GivenUp>, StoreError> {
    let query = "SELECT id, message_id, outcome, created_at, tries, last_error FROM remito_owed_callbacks \
        WHERE subscriber = ? AND due_at IS NULL AND id > ? ORDER BY id LIMIT ?";
    let read = |row: &mut Row| {
        Ok(GivenUp {
            id: row.get()?,
            subscriber: subscriber.to_owned(),
            message_id: row.get()?,
            state: row.get::<Json<Closing>>()?.0.state,
            created_at: row.get()?,
            tries: row.get()?,
            last_error: row.optional()?,
        })
    };
    database.read().await?.readable(sql!(query, subscriber, after.unwrap_or_default(), limit), read).await
}
