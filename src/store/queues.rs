//! Reading the queues of open messages.

use super::db::StoreError;
use super::db::row::Row;
use super::db::sql::{Sql, sql};
use super::db::transaction::Tx;
use super::set_aside;
use super::states::{self, AFTER_LANES, BEFORE_LANES, Place, StoredMessage};
use crate::domain::schedule::{Heads, QueueRead};
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;

/// The lanes that one look at the heads takes in.
const LANES_AT_ONCE: usize = 1000;
/// Each number of them is a statement that stays prepared.
const READS_AT_ONCE: usize = 8;

/// The start of a query in which `found` has each different `value` of an indexed column, between two ends. It
/// steps from each to the next in the index, so its cost does not grow with the rows that have them.
pub(super) fn distinct(rows: &str, column: &str, (after, before): (&str, Option<&str>), most: usize) -> Sql {
    let next = |after: Sql| {
        let query = sql!(format!("(SELECT s.{column} FROM {rows} AND s.{column} >")).then(after);
        query.and(&format!("s.{column} < ?"), before).then(sql!(format!("ORDER BY s.{column} LIMIT 1)")))
    };
    sql!("WITH RECURSIVE found(value, place) AS (SELECT")
        .then(next(sql!("?", after)))
        .then(sql!(", 1 UNION ALL SELECT"))
        .then(next(sql!("found.value")))
        .then(sql!(", place + 1 FROM found WHERE value IS NOT NULL AND place < ?)", most))
}

/// The first due time of the inquiries, and of the lanes that follow `after`. If there may be more lanes, the
/// last one's key comes too.
pub(super) async fn heads(tx: &Tx, after: Option<&str>) -> Result<(Heads, Option<String>), StoreError> {
    let ends = (after.unwrap_or(BEFORE_LANES), Some(AFTER_LANES));
    let query = distinct("remito_open s WHERE true", "queue", ends, LANES_AT_ONCE).then(sql!(
        "SELECT value, value, (SELECT min(s.due_at) FROM remito_open s WHERE s.queue = value) \
         FROM (SELECT value FROM found WHERE value IS NOT NULL UNION ALL SELECT 'lookup') AS queues"
    ));
    let read = |row: &mut Row| Ok((row.or_none::<String>(), row.or_none::<Queue>().zip(row.or_none::<Timestamp>())));
    let (keys, heads): (Vec<_>, Vec<_>) = tx.all(query, read).await?.into_iter().unzip();
    let last = (keys.len() > LANES_AT_ONCE).then(|| keys.into_iter().flatten().max()).flatten();
    Ok((heads.into_iter().flatten().collect(), last))
}

/// The values of the column `queue` that are in use.
#[derive(Default)]
pub(super) struct Keys {
    pub(super) known: Vec<String>,
    /// They stand for no queue, so their rows are damaged.
    pub(super) unknown: Vec<String>,
    /// Likewise, and they are not even UTF-8.
    pub(super) not_text: Vec<Vec<u8>>,
}

pub(super) async fn keys(tx: &Tx) -> Result<Keys, StoreError> {
    let query = distinct("remito_open s WHERE true", "queue", ("", None), 10 * LANES_AT_ONCE);
    let query = query.then(sql!("SELECT value, value, value FROM found WHERE value IS NOT NULL"));
    let mut keys = Keys::default();
    for found in tx.all(query, |row| Ok((row.or_none::<Queue>(), row.or_none(), row.or_none()))).await? {
        match found {
            (Some(_), Some(key), _) => keys.known.push(key),
            (None, Some(key), _) => keys.unknown.push(key),
            (_, None, bytes) => keys.not_text.extend(bytes),
        }
    }
    Ok(keys)
}

/// What a read of one queue found.
#[derive(Default)]
pub(super) struct Due {
    /// Oldest first, each with its `to` where that can be read.
    pub(super) locked: Vec<(StoredMessage, Option<String>)>,
    /// A time no later than that of the first message after them.
    pub(super) next: Option<Timestamp>,
}

/// Locks the due messages that nobody else holds, and answers for each read in order.
///
/// Starting at the known head steps over the index entries of messages already sent, which PostgreSQL cannot
/// remove while an old snapshot is open.
pub(super) async fn lock_due(tx: &Tx, reads: &[&QueueRead]) -> Result<Vec<Due>, StoreError> {
    let (columns, nulls) = (Place::Open.columns(), ", NULL".repeat(states::WIDTH + 1));
    let query = |(place, QueueRead { queue, head, due_by, limit }): (usize, &&QueueRead)| {
        // A due time outside the range that times have is read as its end.
        let from = if *head == Timestamp::EARLIEST { i64::MIN } else { head.millis() };
        let rows = format!(
            "SELECT CAST({place} AS bigint), CAST(1 AS bigint), CAST(NULL AS bigint), CAST(NULL AS bigint), due.* FROM \
             (SELECT (SELECT recipient FROM remito_messages m WHERE m.id = s.id), {columns} FROM remito_open s \
              WHERE s.queue = ? AND s.due_at >= ? AND s.due_at <= ? ORDER BY s.due_at LIMIT ?"
        );
        let next = format!(
            ") AS due UNION ALL SELECT {place}, 0, \
             (SELECT due_at FROM remito_open WHERE queue = ? AND due_at >= ? ORDER BY due_at LIMIT 1 OFFSET ?), \
             (SELECT min(due_at) FROM remito_open WHERE queue = ? AND due_at > ?){nulls}"
        );
        tx.locking_free_rows(sql!(rows, queue, from, due_by, limit)).then(sql!(next, queue, from, limit, queue, due_by))
    };
    let read = |row: &mut Row| {
        let (place, is_message): (usize, bool) = (row.get()?, row.get()?);
        let [behind, later] = [row.optional(), row.optional()].map(|time| time.ok().flatten());
        let to = row.optional().ok().flatten();
        Ok((place, if is_message { Some((states::read(row)?, to)) } else { None }, behind, later))
    };
    let mut all = Vec::with_capacity(reads.len());
    for reads in reads.chunks(READS_AT_ONCE) {
        let (mut found, mut next): (Vec<_>, _) = (reads.iter().map(|_| Due::default()).collect(), Vec::new());
        let all_due = || tx.all(Sql::joined(reads.iter().enumerate().map(query), "UNION ALL"), read);
        for (place, message, behind, later) in set_aside::past_damaged_ids(tx, Place::Open, all_due).await? {
            match (found.get_mut(place), message) {
                (Some(due), Some(message)) => due.locked.push(message),
                _ => next.push((place, behind, later)),
            }
        }
        for (place, behind, later) in next {
            if let Some((due, read)) = found.get_mut(place).zip(reads.get(place)) {
                due.locked.sort_by_key(|(found, _)| (found.message.due_at, found.message.id));
                due.next = if due.locked.len() == read.limit { behind } else { later };
            }
        }
        all.extend(found);
    }
    Ok(all)
}
