//! Reading messages: one, or all that a support query could mean.

use std::collections::BTreeSet;

use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::envelopes::records;
use super::sizes::{self, Extent};
use super::{events, states};
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::timeline::event::Event;
use crate::domain::view::Record;

/// A message with its timeline.
pub(crate) struct History {
    pub(crate) record: Record,
    pub(crate) events: Vec<Event>,
}

pub(crate) async fn history(database: &Database, id: MessageId) -> Result<Option<History>, StoreError> {
    Ok(histories(&database.read().await?, &[id]).await?.pop())
}

pub(crate) async fn record(database: &Database, id: MessageId) -> Result<Option<Record>, StoreError> {
    Ok(records(&database.read().await?, &[id]).await?.pop())
}

/// The newest `limit` messages that match any term, newest first.
pub(crate) async fn trace(
    database: &Database,
    terms: &SearchTerms,
    source: Option<&Source>,
    limit: usize,
) -> Result<Vec<History>, StoreError> {
    let tx = database.read().await?;
    // Each search is ordered by the column of its own index, so that it can stop at the limit.
    let through = |table: &str, column: &str| {
        format!(
            "SELECT m.id FROM {table} found CROSS JOIN remito_messages m \
             WHERE m.id = found.message_id AND found.{column} = ?"
        )
    };
    let by = |column: &str| format!("SELECT m.id FROM remito_messages m WHERE m.{column} = ?");
    let mut searches = vec![
        (sql!(by("recipient_key"), terms.recipient), "m.id"),
        (sql!(through("remito_copies", "recipient_key"), terms.recipient), "found.message_id"),
    ];
    searches.extend(terms.id.map(|id| (sql!(by("id"), id), "m.id")));
    searches.extend(terms.external_ids.iter().map(|id| (sql!(by("external_id"), id), "m.id")));
    let correlated = |id| (sql!(through("remito_events", "correlation_id"), id), "found.message_id");
    searches.extend(terms.correlation_ids.iter().map(correlated));
    let mut ids = BTreeSet::<MessageId>::new();
    for (search, id) in searches {
        let newest = sql!(format!("ORDER BY {id} DESC LIMIT ?"), limit);
        ids.extend(tx.all(search.and("m.source = ?", source).then(newest), Row::get::<MessageId>).await?);
    }
    let newest = |ids: &BTreeSet<_>| ids.iter().copied().rev().take(limit).collect::<Vec<_>>();
    // A chain is one story, whichever of its messages matched.
    let chains = states::find(&tx, &newest(&ids)).await?.into_iter().filter_map(|found| found.message.progress.chain);
    let others: Vec<_> = chains.flat_map(|chain| [chain.earlier, chain.later].concat()).collect();
    ids.extend(tx.all_among("SELECT id FROM remito_messages WHERE id IN ?", &others, Row::get::<MessageId>).await?);
    let ids = newest(&ids);
    histories(&sizes::with_room_for(database, tx, &ids, Extent::Timeline).await?, &ids).await
}

async fn histories(tx: &Tx, ids: &[MessageId]) -> Result<Vec<History>, StoreError> {
    let mut events = events::of(tx, ids).await?;
    let with_events =
        |record: Record| History { events: events.remove(&record.envelope.id).unwrap_or_default(), record };
    Ok(records(tx, ids).await?.into_iter().map(with_events).collect())
}
