//! Counting each source's messages, by the filter and the indexes that list them.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::sql::{Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::lists::{self, MessageFilter};
use super::states::ListKey;
use crate::domain::ids::{MessageId, Source};
use crate::domain::outcomes::{Count, Outcomes};

/// The index entries that each round may read. They are shared among the list keys whose end has not been reached, so
/// rare outcomes are exact even where common ones are cut short.
const ROUNDS: [usize; 2] = [10_000, 50_000];
const KEYS_AT_ONCE: usize = 1024;

/// Those in flight are kept out of the open messages' index.
const INDEXED: [&str; 2] = ["remito_history s WHERE true", "remito_open s WHERE s.waits_for <> 'result'"];

/// The filter must ask for no more than a period and the parts of a list key.
pub(crate) async fn by_source(
    database: &Database,
    filter: &MessageFilter,
) -> Result<BTreeMap<Source, Outcomes>, StoreError> {
    let from = filter.created_after.map_or(MessageId::default(), MessageId::before_all_at);
    let period = (from, filter.created_before.map_or(MessageId(uuid::Uuid::max()), MessageId::before_all_at));
    let (tx, mut sources) = (database.begin_for(Purpose::Search).await?, BTreeMap::<Source, Outcomes>::new());
    let in_flight = tx.readable(sql!("SELECT id, list_key FROM remito_open WHERE queue = 'result'"), |row| {
        Ok((row.get::<MessageId>()?, row.get::<String>()?))
    });
    let in_flight =
        in_flight.await?.into_iter().filter(|(id, key)| (from..period.1).contains(id) && filter.matches(key));
    let mut counts: Vec<_> = in_flight.map(|(_, key)| (key, Count::exactly(1))).collect();
    for rows in INDEXED {
        let keys = lists::matching_keys(&tx, rows, filter).await?;
        counts.extend(count(&tx, rows, keys, period).await?);
    }
    for (key, count) in counts.into_iter().filter(|(_, count)| count.number > 0) {
        let ListKey { source, state, cause, .. } = ListKey::read(&key);
        if let Ok(state) = state.parse() {
            sources.entry(source.into()).or_default().add(state, cause.parse().ok(), count);
        }
    }
    Ok(sources)
}

async fn count(
    tx: &Tx,
    rows: &str,
    mut unfinished: Vec<String>,
    (from, to): (MessageId, MessageId),
) -> Result<BTreeMap<String, Count>, StoreError> {
    // The row comparisons and the order keep the planner on the index of list keys.
    let query = format!(
        "SELECT given.item, (SELECT count(*) FROM (SELECT 1 FROM {rows} \
         AND (s.list_key, s.id) >= (given.item, ?) AND (s.list_key, s.id) < (given.item, ?) \
         ORDER BY s.list_key DESC, s.id DESC LIMIT ?) AS own) FROM ? AS given"
    );
    let mut counts = BTreeMap::new();
    for entries in ROUNDS {
        let Some(most) = entries.checked_div(unfinished.len()).map(|share| share.max(1) as u64) else { break };
        for keys in std::mem::take(&mut unfinished).chunks(KEYS_AT_ONCE) {
            let query = sql!(query.clone(), from, to, most + 1, Table::of(keys));
            for (key, found) in tx.all(query, |row| Ok((row.get::<String>()?, row.get::<u64>()?))).await? {
                unfinished.extend((found > most).then(|| key.clone()));
                counts.insert(key, Count { number: found.min(most), cut_short: found > most });
            }
        }
    }
    Ok(counts)
}
