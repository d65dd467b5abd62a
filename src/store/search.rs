//! Reading messages: one, or all that a support query could mean.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::envelopes::records;
use super::lists::MessageFilter;
use super::sizes::{self, Extent};
use super::states::column_of_m;
use super::{events, states};
use crate::domain::ids::{CorrelationId, MessageId, Source};
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::timeline::event::Event;
use crate::domain::verdict::Addressee;
use crate::domain::view::Record;

/// The candidates that are read at once, when a filter has turned down some of the first.
const ROWS_AT_ONCE: usize = 1024;
const BY_FOLDED_ID: &str = "m.external_id <> lower(m.external_id) AND lower(m.external_id) = lower";

/// A message with its timeline.
#[derive(Clone)]
pub(crate) struct History {
    pub(crate) record: Record,
    pub(crate) events: Vec<Event>,
}

pub(crate) async fn history(database: &Database, id: MessageId) -> Result<Option<History>, StoreError> {
    Ok(histories_in(&database.read().await?, &[id]).await?.pop())
}

/// Those that are kept, newest first.
pub(crate) async fn histories(database: &Database, ids: &[MessageId]) -> Result<Vec<History>, StoreError> {
    histories_in(&sizes::with_room_for(database, database.read().await?, ids, Extent::Timeline).await?, ids).await
}

pub(crate) async fn record(database: &Database, id: MessageId) -> Result<Option<Record>, StoreError> {
    Ok(records(&database.read().await?, &[id]).await?.pop())
}

/// The IDs in a query that some message has.
struct KnownIds {
    external: Vec<String>,
    /// External IDs that are stored in another letter case.
    folded: Vec<String>,
    correlation: Vec<CorrelationId>,
}

impl KnownIds {
    async fn among(tx: &Tx, terms: &SearchTerms, source: Option<&Source>) -> Result<Self, StoreError> {
        // A subquery for each item, so that no plan reads the index whole.
        let known = |items: Table, rows: String| {
            sql!("SELECT given.item FROM ? AS given WHERE (SELECT 1", items)
                .then(sql!(rows))
                .and("m.source || '' = ?", source)
                .then(sql!("LIMIT 1) IS NOT NULL"))
        };
        let external = Table::of(terms.external_ids());
        let exact = known(external.clone(), "FROM remito_messages m WHERE m.external_id = given.item".to_owned());
        let folded = known(external, format!("FROM remito_messages m WHERE {BY_FOLDED_ID}(given.item)"));
        let correlated = "FROM remito_events e CROSS JOIN remito_messages m \
            WHERE e.correlation_id = given.item AND m.id = e.message_id";
        let mut folded: Vec<String> = tx.all(folded, Row::get).await?;
        folded.sort_unstable_by_key(|id| id.to_ascii_lowercase());
        folded.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
        Ok(Self {
            external: tx.all(exact, Row::get).await?,
            folded,
            correlation: tx.all(known(Table::of(terms.correlation_ids()), correlated.to_owned()), Row::get).await?,
        })
    }

    fn is_empty(&self) -> bool {
        self.external.is_empty() && self.folded.is_empty() && self.correlation.is_empty()
    }
}

/// The terms to search for: only the whole query if that is an ID of a message that `source` may see.
pub(crate) async fn narrow(
    database: &Database,
    terms: SearchTerms,
    source: Option<&Source>,
) -> Result<SearchTerms, StoreError> {
    let whole = terms.as_one_id();
    if whole.terms == terms.terms || KnownIds::among(&database.read().await?, &whole, source).await?.is_empty() {
        return Ok(terms);
    }
    Ok(whole)
}

/// The newest `limit` messages that match any term and pass the filter, and whom the terms name in each. A copy or a
/// step has a fate of its own, so the filter's state, cause and channel are not asked of those.
pub(crate) async fn matches(
    database: &Database,
    terms: &SearchTerms,
    filter: &MessageFilter,
    limit: usize,
) -> Result<BTreeMap<MessageId, Addressee>, StoreError> {
    let tx = if filter.asks_for_state() { database.begin_for(Purpose::Search).await? } else { database.read().await? };
    let any_fate = MessageFilter { state: None, reason: None, cause: None, channel: None, ..filter.clone() };
    let mut found = BTreeMap::new();
    // Where two ways lead to one message, the later says whom it is about.
    for (way, addressee) in ways(terms, &KnownIds::among(&tx, terms, filter.source.as_ref()).await?) {
        let filter = if addressee == Addressee::Main { filter } else { &any_fate };
        found.extend(walk(&tx, way, filter, limit).await?.into_iter().map(|id| (id, addressee.clone())));
    }
    Ok(found.into_iter().rev().take(limit).collect())
}

/// A way to messages along one index, and the column of that index that has their IDs.
struct Way {
    rows: Sql,
    id: &'static str,
}

fn ways(terms: &SearchTerms, known: &KnownIds) -> Vec<(Way, Addressee)> {
    let own =
        |condition: Sql| (Way { rows: sql!("remito_messages m WHERE").then(condition), id: "m.id" }, Addressee::Main);
    let through = |table: &str, id: &'static str, condition: Sql| Way {
        rows: sql!(format!("{table} found CROSS JOIN remito_messages m WHERE m.id = {id} AND")).then(condition),
        id,
    };
    let mut ways: Vec<_> = terms.ids().into_iter().map(|id| own(sql!("m.id = ?", id))).collect();
    ways.extend(known.external.iter().map(|id| own(sql!("m.external_id = ?", id))));
    ways.extend(known.folded.iter().map(|id| own(sql!(format!("{BY_FOLDED_ID}(?)"), id))));
    ways.extend(known.correlation.iter().map(|id| {
        (through("remito_events", "found.message_id", sql!("found.correlation_id = ?", id)), Addressee::Main)
    }));
    // With a plus sign before it, a national number is somebody else's.
    let invalid = "m.recipient_key = ? AND (SELECT reason FROM remito_history WHERE id = m.id) = 'invalid'";
    ways.extend(terms.national_keys().into_iter().map(|key| own(sql!(invalid, key))));
    for recipient in terms.recipients() {
        let theirs = || sql!("found.recipient_key = ?", recipient.key());
        ways.push((through("remito_steps", "found.follows", theirs()), Addressee::Step(recipient.clone())));
        ways.push((through("remito_copies", "found.message_id", theirs()), Addressee::Copy(recipient.clone())));
    }
    let mut keys: Vec<_> = terms.recipients().map(|recipient| recipient.key()).chain(terms.other_keys()).collect();
    keys.sort_unstable();
    keys.dedup();
    ways.extend(keys.into_iter().map(|key| own(sql!("m.recipient_key = ?", key))));
    ways
}

/// Newest first, until `limit` have passed the filter or the way ends.
async fn walk(
    tx: &Tx,
    Way { rows, id }: Way,
    filter: &MessageFilter,
    limit: usize,
) -> Result<Vec<MessageId>, StoreError> {
    let mut before = filter.before.into_iter().chain(filter.created_before.map(MessageId::before_all_at)).min();
    let (mut ids, mut at_once) = (Vec::new(), limit);
    let list_key = if filter.asks_for_state() { column_of_m("list_key") } else { "CAST(NULL AS text)".to_owned() };
    loop {
        let query = sql!(format!("SELECT m.id, {list_key} FROM"))
            .then(rows.clone())
            .and("m.source || '' = ?", filter.source.as_ref())
            .and("m.channel = ?", filter.channel)
            .and(&format!("{id} < ?"), before)
            .and(&format!("{id} >= ?"), filter.created_after.map(MessageId::before_all_at))
            .then(sql!(format!("ORDER BY {id} DESC LIMIT ?"), at_once));
        let read = tx.all(query, |row| Ok((row.get::<MessageId>()?, row.or(String::new())))).await?;
        before = read.last().map(|(id, _)| *id).filter(|_| read.len() == at_once);
        ids.extend(
            read.into_iter().filter(|(_, key)| !filter.asks_for_state() || filter.matches(key)).map(|(id, _)| id),
        );
        ids.dedup();
        if before.is_none() || ids.len() >= limit {
            ids.truncate(limit);
            return Ok(ids);
        }
        at_once = ROWS_AT_ONCE;
    }
}

impl MessageFilter {
    fn asks_for_state(&self) -> bool {
        self.state.is_some() || self.reason.is_some() || self.cause.is_some()
    }
}

/// These messages and the others of their chains, as far as they are kept.
pub(crate) async fn with_chains(database: &Database, mut ids: Vec<MessageId>) -> Result<Vec<MessageId>, StoreError> {
    let tx = database.read().await?;
    let chains = states::find(&tx, &ids).await?.into_iter().filter_map(|found| found.message.progress.chain);
    let others: Vec<_> = chains.flat_map(|chain| [chain.earlier, chain.later].concat()).collect();
    ids.extend(tx.all_among("SELECT id FROM remito_messages WHERE id IN ?", &others, Row::get::<MessageId>).await?);
    ids.sort_unstable_by(|one, other| other.cmp(one));
    ids.dedup();
    Ok(ids)
}

async fn histories_in(tx: &Tx, ids: &[MessageId]) -> Result<Vec<History>, StoreError> {
    let mut events = events::of(tx, ids).await?;
    let with_events =
        |record: Record| History { events: events.remove(&record.envelope.id).unwrap_or_default(), record };
    Ok(records(tx, ids).await?.into_iter().map(with_events).collect())
}
