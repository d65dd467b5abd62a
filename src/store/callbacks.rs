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
use super::set_aside::{self, OriginTable};
use super::{envelopes, replies};
use crate::domain::cause::Cause;
use crate::domain::ids::{CallbackId, CorrelationId, MessageId, ProviderName, ReplyId, Source};
use crate::domain::reply::ReplyView;
use crate::domain::rules::Rules;
use crate::domain::state::Message;
use crate::domain::state::chain::Next;
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Reason, State, Topic};

const CALLBACKS: OriginTable = OriginTable {
    table: "remito_owed_callbacks",
    columns: "id, subscriber, message_id, outcome, created_at, tries, due_at, last_error, topic",
};

const WRITTEN: &str = "id, subscriber, message_id, outcome, created_at, tries, due_at, topic";

/// How a message stood when it closed or raised a topic, whatever has happened to it since. It holds nothing about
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
    /// For a message that was open, and whose next step had yet to be released.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps_waiting: Option<usize>,
}

impl Closing {
    fn laid_over(self, present: MessageView) -> MessageView {
        let Self {
            state,
            reason,
            provider,
            correlation_id,
            possible_duplicate,
            error,
            cause,
            updated_at,
            closed_at,
            steps_waiting,
        } = self;
        MessageView {
            fell_back_to: present.fell_back_to.filter(|_| steps_waiting.is_none()),
            steps_waiting: steps_waiting.unwrap_or(present.steps_waiting),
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

/// Writes a callback for each subscriber to each of these closings and topics.
pub(super) fn write(writes: &mut Writes, tx: &Tx, rules: &Rules, closed: Vec<Message>, raised: Vec<(Topic, Message)>) {
    let (mut rows, now) = (Vec::new(), tx.now());
    let raised = raised.into_iter().map(|(topic, message)| (Some(topic), message));
    for (topic, message) in closed.into_iter().map(|message| (None, message)).chain(raised) {
        let chain = message.progress.chain.as_ref().filter(|it| it.next == Next::Waiting && !message.state.is_closed());
        let outcome = Closing {
            steps_waiting: chain.map(|chain| chain.later.len()),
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
        for subscriber in rules.subscribers.iter().filter(|it| it.hears_about(topic, Some(&message.source))) {
            rows.push(cells![tx.new_id(), &subscriber.name, message.id, Json(&outcome), now, 0u32, now, topic]);
        }
    }
    writes.insert("remito_owed_callbacks", WRITTEN, rows);
}

/// Each reply comes with the source of the message that it answers. A row holds only its ID, and its content is read
/// when the call is made, so retention and erasure have no second copy to find.
pub(super) fn write_for_replies(writes: &mut Writes, tx: &Tx, rules: &Rules, replies: &[(ReplyId, Option<Source>)]) {
    let (mut rows, now) = (Vec::new(), tx.now());
    for (id, source) in replies {
        for subscriber in rules.subscribers.iter().filter(|it| it.hears_about(Some(Topic::Reply), source.as_ref())) {
            rows.push(cells![tx.new_id(), &subscriber.name, id, "{}", now, 0u32, now, Topic::Reply]);
        }
    }
    writes.insert("remito_owed_callbacks", WRITTEN, rows);
}

/// What a callback tells of. A closing has no topic.
pub(crate) enum Payload {
    Message(Option<Topic>, Box<MessageView>),
    Reply(Box<ReplyView>),
}

/// A poster's hold on a callback. The row's `due_at` is the end of the lease, so a callback whose
/// poster died comes due by itself, and a result that names an older lease changes nothing.
#[derive(Clone, Copy)]
pub(crate) struct CallbackLease {
    pub(crate) id: CallbackId,
    /// Or the ID of its reply.
    pub(crate) message_id: MessageId,
    topic: Option<Topic>,
    /// Failures so far.
    pub(crate) tries: u32,
    pub(crate) leased_until: Timestamp,
    was_due_at: Timestamp,
}

impl CallbackLease {
    fn reply(&self) -> Option<ReplyId> {
        (self.topic == Some(Topic::Reply)).then_some(ReplyId(self.message_id.0))
    }
}

/// With no outcome if that could not be read. The subscriber is then told how the message stands now.
pub(crate) struct LeasedCallback(CallbackLease, Option<Closing>);

/// What came of a lease.
pub(crate) enum Settled {
    Acknowledged(CallbackId),
    /// Retention has removed its message.
    MessageGone(CallbackId),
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
    /// Null for a closing.
    topic: Option<Topic>,
    /// Null for a reply.
    message_id: Option<MessageId>,
    reply_id: Option<ReplyId>,
    /// The state that it reports. Null for a reply.
    state: Option<State>,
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
    let due = "SELECT id, message_id, topic, tries, due_at, outcome FROM remito_owed_callbacks \
        WHERE subscriber = ? AND due_at <= ? ORDER BY due_at LIMIT ?";
    let read = |row: &mut Row| {
        let (id, message_id, topic) = (row.get()?, row.or(MessageId::default()), row.or_none());
        let lease = CallbackLease {
            id,
            message_id,
            topic,
            tries: row.or(0),
            was_due_at: row.or(tx.now()),
            leased_until: until,
        };
        let outcome = if lease.reply().is_some() { None } else { row.or_none::<Json<_>>() };
        Ok((LeasedCallback(lease, outcome.map(|json| json.0)), row.damaged))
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
            Settled::Acknowledged(id) | Settled::MessageGone(id) => done.push(*id),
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

/// Has `render` write each callback's reply, or its message as it stood, if it still exists. A reply whose key this
/// process lacks is left out, and comes due again when its lease lapses.
pub(crate) async fn describe<T>(
    database: &Database,
    leased: Vec<LeasedCallback>,
    render: impl Fn(Payload) -> T,
) -> Result<Vec<(CallbackLease, Option<T>)>, StoreError> {
    if leased.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = leased.iter().map(|LeasedCallback(lease, _)| lease.message_id).collect();
    let reply_ids: Vec<_> = leased.iter().filter_map(|LeasedCallback(lease, _)| lease.reply()).collect();
    let tx = database.begin_for(Purpose::Work).await?;
    let (records, replies) = (envelopes::records(&tx, &ids).await?, replies::among(&tx, &reply_ids).await?);
    drop(tx);
    let records: BTreeMap<_, _> = records.into_iter().map(|record| (record.envelope.id, record)).collect();
    let describe = |LeasedCallback(lease, outcome): LeasedCallback| {
        if let Some(id) = lease.reply() {
            let reply = replies.get(&id).cloned().transpose().ok()?;
            return Some((lease, reply.map(|reply| render(Payload::Reply(Box::new(reply))))));
        }
        let present = records.get(&lease.message_id).map(|record| MessageView::from(record.clone()));
        let closed = match outcome {
            Some(outcome) => present.map(|present| outcome.laid_over(present)),
            None => present.filter(|present| present.state.is_closed()),
        };
        Some((lease, closed.map(|message| render(Payload::Message(lease.topic, Box::new(message))))))
    };
    Ok(leased.into_iter().filter_map(describe).collect())
}

pub(crate) async fn backlog(database: &Database, subscriber: &str) -> Result<Backlog, StoreError> {
    let tx = database.read().await?;
    let rows = |due: &str| sql!(format!("remito_owed_callbacks WHERE subscriber = ? AND due_at {due}"), subscriber);
    Ok(Backlog {
        waiting: tx.count_capped(rows("IS NOT NULL")).await?,
        given_up: tx.count_capped(rows("IS NULL")).await?,
        oldest_due_at: oldest_due(&tx, subscriber, database.clock().now()).await?,
    })
}

/// A callback that its subscriber has not acknowledged.
#[derive(Debug, Serialize)]
pub(crate) struct Unacknowledged {
    id: CallbackId,
    subscriber: String,
    created_at: Timestamp,
    tries: u32,
    /// Null once it is given up.
    next_try_at: Option<Timestamp>,
}

pub(crate) async fn unacknowledged(database: &Database, message: MessageId) -> Result<Vec<Unacknowledged>, StoreError> {
    let query = "SELECT id, subscriber, created_at, tries, due_at FROM remito_owed_callbacks WHERE message_id = ?";
    let read = |row: &mut Row| {
        let (id, subscriber, created_at, tries) = (row.get()?, row.get()?, row.get()?, row.get()?);
        Ok(Unacknowledged { id, subscriber, created_at, tries, next_try_at: row.optional()? })
    };
    database.read().await?.readable(sql!(query, message), read).await
}

/// Oldest first.
pub(crate) async fn given_up(
    database: &Database,
    subscriber: &str,
    after: Option<CallbackId>,
    limit: usize,
) -> Result<Vec<GivenUp>, StoreError> {
    let query = "SELECT id, topic, message_id, outcome, created_at, tries, last_error FROM remito_owed_callbacks \
        WHERE subscriber = ? AND due_at IS NULL AND id > ? ORDER BY id LIMIT ?";
    let read = |row: &mut Row| {
        let (id, topic, about) = (row.get()?, row.optional()?, row.get()?);
        let is_reply = topic == Some(Topic::Reply);
        Ok(GivenUp {
            id,
            subscriber: subscriber.to_owned(),
            topic,
            message_id: (!is_reply).then_some(MessageId(about)),
            reply_id: is_reply.then_some(ReplyId(about)),
            state: row.or_none::<Json<Closing>>().map(|json| json.0.state),
            created_at: row.get()?,
            tries: row.get()?,
            last_error: row.optional()?,
        })
    };
    database.read().await?.readable(sql!(query, subscriber, after.unwrap_or_default(), limit), read).await
}
