//! Pages of messages, by any filter, in a time that does not grow with the history.
//!
//! Messages that no filter could tell apart share a list key. There are few different keys, so a list finds those
//! that match, and merges the newest messages of each.

use std::cmp::Reverse;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::sizes::{self, Extent};
use super::states::{ListKey, Place, column_of_m};
use super::{envelopes, queues};
use crate::domain::cause::Cause;
use crate::domain::ids::{BatchLabel, MessageId, ProviderName, Source};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::view::Record;
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// Keys whose messages are read in one statement.
const KEYS_AT_ONCE: usize = 8;
/// Keys whose newest message is, and messages of one recipient, external ID or batch.
const ROWS_AT_ONCE: usize = 1024;
/// The messages of a batch that are read before an outcome is taken to be rare in it.
const READ_OF_A_BATCH: usize = 2 * ROWS_AT_ONCE;

/// Which messages to list. Everything given must match.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageFilter {
    pub(crate) state: Option<State>,
    pub(crate) reason: Option<Reason>,
    pub(crate) cause: Option<Cause>,
    pub(crate) channel: Option<Channel>,
    pub(crate) priority: Option<Priority>,
    pub(crate) provider: Option<ProviderName>,
    /// Only those that were never tried on a provider.
    pub(crate) no_provider: bool,
    /// The label of the last failed attempt.
    pub(crate) error: Option<String>,
    /// Only those that have no such label.
    pub(crate) no_error: bool,
    pub(crate) source: Option<Source>,
    pub(crate) external_id: Option<String>,
    pub(crate) batch: Option<BatchLabel>,
    pub(crate) recipient: Option<RecipientKey>,
    /// The first instant that is listed, and the first that is left out.
    pub(crate) created_after: Option<Timestamp>,
    pub(crate) created_before: Option<Timestamp>,
    /// Only messages older than this one.
    pub(crate) before: Option<MessageId>,
}

impl MessageFilter {
    /// What it asks of each part of a list key.
    fn wanted(&self) -> [Option<&str>; 8] {
        [
            self.source.as_ref().map(Source::as_str),
            self.channel.map(Channel::as_str),
            self.priority.map(Priority::as_str),
            self.state.map(State::as_str),
            self.reason.map(Reason::as_str),
            self.cause.map(Cause::as_str),
            self.provider.as_ref().map(ProviderName::as_str),
            self.error.as_deref(),
        ]
    }

    fn names_few(&self) -> bool {
        self.recipient.is_some() || self.external_id.is_some()
    }

    fn asks_nothing_of_keys(&self) -> bool {
        self.wanted() == [None; 8] && !self.no_provider && !self.no_error
    }

    pub(super) fn matches(&self, key: &str) -> bool {
        let ListKey { source, channel, priority, state, reason, cause, provider, error } = ListKey::read(key);
        let parts = [source, channel, priority, state, reason, cause, provider, error];
        (!self.no_provider || provider.is_empty())
            && (!self.no_error || error.is_empty())
            && self
                .wanted()
                .into_iter()
                .zip(parts)
                .all(|(wanted, part)| wanted.is_none_or(|wanted| wanted == part && !part.is_empty()))
    }

    fn may_match_in(&self, place: Place) -> bool {
        self.state.or(self.reason.map(Reason::state)).is_none_or(|state| state.is_closed() == (place == Place::History))
    }
}

/// Newest first.
pub(crate) async fn page(database: &Database, filter: &MessageFilter, limit: usize) -> Result<Vec<Record>, StoreError> {
    // An ID starts with its message's time, so a period is a range of IDs.
    let before = filter.before.into_iter().chain(filter.created_before.map(MessageId::before_all_at)).min();
    let (filter, oldest) =
        (&MessageFilter { before, ..filter.clone() }, filter.created_after.map(MessageId::before_all_at));
    let (tx, mut newest) = (database.begin_for(Purpose::Search).await?, Newest { ids: Vec::new(), limit, oldest });
    if filter.names_few() || filter.batch.is_some() || filter.asks_nothing_of_keys() {
        by_envelope(&tx, filter, &mut newest).await?;
    } else {
        for place in Place::BOTH.into_iter().filter(|place| filter.may_match_in(*place)) {
            by_list_key(&tx, place, filter, &mut newest).await?;
        }
    }
    envelopes::records(&sizes::with_room_for(database, tx, &newest.ids, Extent::Record).await?, &newest.ids).await
}

/// The newest matches so far.
struct Newest {
    ids: Vec<MessageId>,
    limit: usize,
    oldest: Option<MessageId>,
}

impl Newest {
    fn add(&mut self, ids: impl IntoIterator<Item = MessageId>) {
        self.ids.extend(ids.into_iter().filter(|id| Some(*id) >= self.oldest));
        self.ids.sort_unstable_by_key(|id| Reverse(*id));
        self.ids.dedup();
        self.ids.truncate(self.limit);
    }

    /// Nothing older than this can be on the page.
    fn floor(&self) -> MessageId {
        self.ids.last().filter(|_| self.ids.len() == self.limit).copied().or(self.oldest).unwrap_or_default()
    }

    fn add_matches(&mut self, filter: &MessageFilter, rows: Vec<(MessageId, String)>) {
        self.add(rows.into_iter().filter(|(_, key)| filter.matches(key)).map(|(id, _)| id));
    }
}

fn id_and_key(row: &mut Row) -> Result<(MessageId, String), StoreError> {
    Ok((row.get()?, row.or(String::new())))
}

/// Walks back through one recipient's, external ID's or batch's messages, or through all where nothing is asked.
async fn by_envelope(tx: &Tx, filter: &MessageFilter, newest: &mut Newest) -> Result<(), StoreError> {
    let (mut before, mut at_once, mut read) = (filter.before, newest.limit, 0);
    while newest.ids.len() < newest.limit {
        let query = sql!(format!("SELECT m.id, {} FROM remito_messages m WHERE true", column_of_m("list_key")))
            .and("m.external_id = ?", filter.external_id.as_ref())
            .and("m.recipient_key = ?", filter.recipient)
            // These two are asked again of the list key. Here they save reading it.
            .and("m.source || '' = ?", filter.source.as_ref())
            .and("m.channel = ?", filter.channel);
        let query = match &filter.batch {
            // The row comparison keeps the planner on the batch's index, which it would leave for the primary key.
            Some(label) if !filter.names_few() => query.then(sql!(
                "AND m.batch >= ? AND (m.batch, m.id) < (?, ?) ORDER BY m.batch DESC, m.id DESC",
                label,
                label,
                before.unwrap_or(MessageId(uuid::Uuid::max()))
            )),
            label => {
                query.and("m.batch || '' = ?", label.as_ref()).and("m.id < ?", before).then(sql!("ORDER BY m.id DESC"))
            }
        };
        let rows = tx.all(query.then(sql!("LIMIT ?", at_once)), id_and_key).await?;
        before = rows.last().map(|(id, _)| *id).filter(|id| rows.len() == at_once && Some(*id) >= newest.oldest);
        newest.add_matches(filter, rows);
        if before.is_none() {
            break;
        }
        read += at_once;
        let asks_outcome = filter.state.is_some() || filter.reason.is_some() || filter.cause.is_some();
        if let Some(label) =
            filter.batch.as_ref().filter(|_| asks_outcome && !filter.names_few() && read > READ_OF_A_BATCH)
        {
            return rest_of_batch(tx, label, &MessageFilter { before, ..filter.clone() }, newest).await;
        }
        at_once = ROWS_AT_ONCE;
    }
    Ok(())
}

/// Finds an outcome that is rare in a large batch among the messages with that outcome, from the batch's first on.
async fn rest_of_batch(
    tx: &Tx,
    label: &BatchLabel,
    filter: &MessageFilter,
    newest: &mut Newest,
) -> Result<(), StoreError> {
    let first = sql!("SELECT id FROM remito_messages WHERE batch >= ? ORDER BY batch, id LIMIT 1", label);
    newest.oldest = newest.oldest.max(tx.value(first).await?);
    for place in Place::BOTH.into_iter().filter(|place| filter.may_match_in(*place)) {
        by_list_key(tx, place, filter, newest).await?;
    }
    Ok(())
}

/// The list keys that some of `rows` have, and that match.
pub(super) async fn matching_keys(tx: &Tx, rows: &str, filter: &MessageFilter) -> Result<Vec<String>, StoreError> {
    let range = filter.source.as_ref().map(ListKey::range_of);
    let ends = range.as_ref().map_or(("", None), |(after, before)| (after, Some(before.as_str())));
    let keys = queues::distinct(rows, "list_key", ends, usize::MAX)
        .then(sql!("SELECT value FROM found WHERE value IS NOT NULL"));
    let mut keys: Vec<String> = tx.readable(keys, Row::get).await?;
    keys.retain(|key| filter.matches(key));
    Ok(keys)
}

async fn by_list_key(tx: &Tx, place: Place, filter: &MessageFilter, newest: &mut Newest) -> Result<(), StoreError> {
    let in_batch =
        |query: Sql| query.and("(SELECT m.batch FROM remito_messages m WHERE m.id = s.id) = ?", filter.batch.as_ref());
    let rows = match place {
        Place::History => "remito_history s WHERE true",
        Place::Open => {
            // Those in flight are few and soon gone, and so are kept out of the index.
            let in_flight = in_batch(sql!("SELECT id, list_key FROM remito_open s WHERE queue = 'result'"));
            let mut in_flight = tx.all(in_flight, id_and_key).await?;
            in_flight.retain(|(id, _)| filter.before.is_none_or(|before| *id < before));
            newest.add_matches(filter, in_flight);
            "remito_open s WHERE s.waits_for <> 'result'"
        }
    };
    let keys = matching_keys(tx, rows, filter).await?;

    // The row comparisons keep the planner on this index, which it would leave for the primary key.
    let before = filter.before.unwrap_or(MessageId(uuid::Uuid::max()));
    let ids_of = |key: &dyn Fn() -> Sql, floor: MessageId, limit: usize| {
        in_batch(sql!(format!("SELECT s.id FROM {rows}")))
            .then(sql!("AND (s.list_key, s.id) >= ("))
            .then(key())
            .then(sql!(", ?) AND (s.list_key, s.id) < (", floor))
            .then(key())
            .then(sql!(", ?) ORDER BY s.list_key DESC, s.id DESC LIMIT ?", before, limit))
    };
    let mut tops: Vec<(MessageId, String)> = Vec::new();
    for keys in keys.chunks(ROWS_AT_ONCE) {
        let top = ids_of(&|| sql!("given.item"), newest.floor(), 1);
        let query = sql!("SELECT (").then(top).then(sql!("), given.item FROM ? AS given", Table::of(keys)));
        tops.extend(tx.all(query, |row| Ok(row.or_none().zip(row.or_none()))).await?.into_iter().flatten());
    }
    newest.add(tops.iter().map(|(id, _)| *id));
    tops.sort_unstable_by_key(|(id, _)| Reverse(*id));
    for tops in tops.chunks(KEYS_AT_ONCE) {
        let floor = newest.floor();
        let of_key = |(_, key): &(_, String)| {
            sql!("SELECT * FROM (").then(ids_of(&|| sql!("?", key), floor, newest.limit)).then(sql!(") AS own"))
        };
        let in_reach: Vec<_> = tops.iter().filter(|(top, _)| *top >= floor).map(of_key).collect();
        if in_reach.is_empty() {
            break;
        }
        newest.add(tx.all(Sql::joined(in_reach, "UNION ALL"), Row::get).await?);
    }
    Ok(())
}
