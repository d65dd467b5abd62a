//! Reading messages: one, a page of them, or all that a support query could mean.

use std::collections::{BTreeMap, BTreeSet};

use super::cell::queue_number;
use super::pools::Purpose;
use super::rows::{self, EVENT_COLUMNS};
use super::sizes::Extent;
use super::sql::{Sql, Table, sql};
use super::transaction::{Row, Tx};
use super::{Store, StoreError, tallies};
use crate::domain::cause::Cause;
use crate::domain::clues::Clues;
use crate::domain::event::Event;
use crate::domain::ids::{MessageId, ProviderName, Source};
use crate::domain::queue::Queue;
use crate::domain::recipient::RecipientKey;
use crate::domain::view::Record;
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// Which messages to list. Everything given must match.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageFilter {
    pub(crate) state: Option<State>,
    pub(crate) reason: Option<Reason>,
    pub(crate) cause: Option<Cause>,
    pub(crate) channel: Option<Channel>,
    pub(crate) priority: Option<Priority>,
    pub(crate) provider: Option<ProviderName>,
    /// The label of the last failed attempt.
    pub(crate) error: Option<String>,
    pub(crate) source: Option<Source>,
    pub(crate) external_id: Option<String>,
    pub(crate) recipient: Option<RecipientKey>,
    /// Only messages older than this one.
    pub(crate) before: Option<MessageId>,
}

/// A message with its timeline.
pub(crate) struct History {
    pub(crate) record: Record,
    pub(crate) events: Vec<Event>,
}

impl Store {
    pub(crate) async fn history(&self, id: MessageId) -> Result<Option<History>, StoreError> {
        Ok(histories(&self.read().await?, &[id]).await?.pop())
    }

    pub(crate) async fn record(&self, id: MessageId) -> Result<Option<Record>, StoreError> {
        Ok(records(&self.read().await?, &[id]).await?.pop())
    }

    /// The newest `limit` messages that match any clue, newest first.
    pub(crate) async fn trace(
        &self,
        clues: &Clues,
        source: Option<&Source>,
        limit: usize,
    ) -> Result<Vec<History>, StoreError> {
        let tx = self.read().await?;
        // Each search is ordered by the column of its own index, so that it can stop at the limit.
        let through = |table: &str, column: &str| {
            format!(
                "SELECT m.id FROM {table} found CROSS JOIN remito_messages m \
                 WHERE m.id = found.message_id AND found.{column} = ?"
            )
        };
        let by = |column: &str| format!("SELECT m.id FROM remito_messages m WHERE m.{column} = ?");
        let mut searches = vec![
            (sql!(by("recipient_key"), clues.recipient), "m.id"),
            (sql!(through("remito_copies", "recipient_key"), clues.recipient), "found.message_id"),
        ];
        searches.extend(clues.id.map(|id| (sql!(by("id"), id), "m.id")));
        searches.extend(clues.external_ids.iter().map(|id| (sql!(by("external_id"), id), "m.id")));
        let correlated = |id| (sql!(through("remito_events", "correlation_id"), id), "found.message_id");
        searches.extend(clues.correlation_ids.iter().map(correlated));
        let mut ids = BTreeSet::<MessageId>::new();
        for (search, id) in searches {
            let newest = sql!(format!("ORDER BY {id} DESC LIMIT ?"), limit);
            ids.extend(tx.all(search.and("m.source = ?", source).then(newest), Row::get::<MessageId>).await?);
        }
        let ids: Vec<_> = ids.into_iter().rev().take(limit).collect();
        histories(&self.with_room_for(tx, &ids, Extent::Timeline).await?, &ids).await
    }

    /// Newest first.
    pub(crate) async fn list(&self, filter: &MessageFilter, limit: usize) -> Result<Vec<Record>, StoreError> {
        let by_envelope = filter.recipient.is_some() || filter.external_id.is_some();
        let tx = self.read_for(Purpose::Search).await?;
        // CROSS JOIN is how SQLite is told which table to start from.
        let (tables, id) = match (by_envelope, filter.source.is_some()) {
            (true, _) => ("remito_messages m CROSS JOIN remito_states s WHERE s.id = m.id", "m.id"),
            (false, true) => ("remito_states s CROSS JOIN remito_messages m WHERE s.id = m.id", "s.id"),
            (false, false) => ("remito_states s WHERE true", "s.id"),
        };
        let matching = sql!(format!("SELECT {id} FROM {tables}"))
            .and("s.reason = ?", filter.reason)
            .then(filter.cause.map_or(sql!(""), with_cause))
            .and("s.channel = ?", filter.channel)
            .then(filter.priority.map_or(sql!(""), with_priority))
            .and("s.provider = ?", filter.provider.as_ref())
            .and("s.error = ?", filter.error.as_ref())
            .and("m.source = ?", filter.source.as_ref())
            .and("m.external_id = ?", filter.external_id.as_ref())
            .and("m.recipient_key = ?", filter.recipient)
            .and(&format!("{id} < ?"), filter.before);
        let newest = sql!(format!("ORDER BY {id} DESC LIMIT ?"), limit);
        let query = match filter.state.or(filter.reason.map(Reason::state)) {
            None => matching.then(newest),
            Some(state) if by_envelope || state == State::Sent => matching.and("s.state = ?", Some(state)).then(newest),
            Some(state) if state.is_closed() => matching
                .then(sql!("AND s.closed_at IS NOT NULL AND s.state <> 'SENT' AND s.state = ?", state))
                .then(newest),
            Some(state) => open_messages(&tx, matching, state, newest, limit).await?,
        };
        let ids = tx.all(query, Row::get).await?;
        records(&self.with_room_for(tx, &ids, Extent::Record).await?, &ids).await
    }
}

/// A row of the first release has no cause, and is read with the one that its reason implies.
fn with_cause(cause: Cause) -> Sql {
    let implying = Reason::ALL.iter().filter(|reason| Cause::implied_by(**reason) == Some(cause));
    sql!("AND (s.cause = ? OR s.cause IS NULL AND s.reason IN ?)", cause, Table::of(implying))
}

/// A lane's number ends in its priority, which saves reading the row of a waiting message.
fn with_priority(priority: Priority) -> Sql {
    sql!("AND CASE WHEN s.queue >= 0 THEN (s.queue & 255) = ? ELSE s.priority = ? END", priority as u16, priority)
}

/// Open messages are indexed by queue and not by age. While they are few among the rest, sorting
/// them all is quicker than walking back through history to meet them.
async fn open_messages(tx: &Tx, matching: Sql, state: State, newest: Sql, limit: usize) -> Result<Sql, StoreError> {
    let totals = tallies::totals(tx).await?;
    let all: u64 = State::ALL.iter().map(|state| totals.in_state(*state)).sum();
    if totals.in_state(state).saturating_mul(4) > all {
        return Ok(matching.and("s.state = ?", Some(state)).then(newest));
    }
    // The queue implies the state, so SQLite need read nothing but the index.
    let [leased, receipt, follow_up] = [Queue::Leased, Queue::Receipt, Queue::FollowUp].map(queue_number);
    let queues = match state {
        State::Queued => format!("AND s.queue BETWEEN {receipt} AND {follow_up}"),
        _ => format!("AND s.queue BETWEEN {leased} AND {} AND s.queue NOT BETWEEN {receipt} AND {follow_up}", i64::MAX),
    };
    let sorted = sql!(") SELECT id FROM open ORDER BY id DESC LIMIT ?", limit);
    Ok(sql!("WITH open AS MATERIALIZED (").then(matching).then(sql!(queues)).then(sorted))
}

pub(super) async fn records(tx: &Tx, ids: &[MessageId]) -> Result<Vec<Record>, StoreError> {
    let mut records = tx.all_among(&format!("{} WHERE m.id IN ?", rows::select_records()), ids, rows::record).await?;
    records.sort_by_key(|record| std::cmp::Reverse(record.envelope.id));
    Ok(records)
}

async fn histories(tx: &Tx, ids: &[MessageId]) -> Result<Vec<History>, StoreError> {
    let query =
        format!("SELECT {EVENT_COLUMNS} FROM remito_events WHERE message_id IN ? ORDER BY message_id, position");
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for (id, event) in tx.all_among(&query, ids, rows::event).await? {
        events.entry(id).or_default().push(event);
    }
    let with_events =
        |record: Record| History { events: events.remove(&record.envelope.id).unwrap_or_default(), record };
    Ok(records(tx, ids).await?.into_iter().map(with_events).collect())
}
