//! How many of each batch's messages stand where: the table `remito_batch_counts`.
//!
//! The commit that changes a message with a label changes its count, so a batch of any size is read in a few rows.

use std::collections::BTreeMap;

use super::db::cell::Cell;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use crate::domain::batch::{Batch, BatchProgress};
use crate::domain::cause::Cause;
use crate::domain::ids::{BatchLabel, MessageId, Source};
use crate::domain::outcomes::{Count, Outcomes};
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, State};

const KEY: &str = "batch, source, channel, state, cause, shard";
const COLUMNS: &str = "batch, source, channel, state, cause, shard, amount, newest";

/// A batch, source, channel, state and cause, as they are stored.
type Group = [String; 5];

/// Changes to the counts, each with the newest message that it is about.
#[derive(Default)]
pub(super) struct BatchChanges(BTreeMap<Group, (i64, MessageId)>);

impl BatchChanges {
    pub(super) fn count(&mut self, before: Option<&Message>, after: &Message) {
        // A damaged row may have lost its label, which setting it aside brings back.
        let Some(label) = &after.progress.batch else { return };
        let (left, entered) = (before.map(|before| group_of(label, before)), group_of(label, after));
        if left.as_ref() != Some(&entered) {
            left.into_iter().for_each(|left| self.add_to(left, -1, after.id));
            self.add_to(entered, 1, after.id);
        }
    }

    /// The message is being deleted, or is losing its label.
    pub(super) fn forget(&mut self, message: &Message) {
        if let Some(label) = &message.progress.batch {
            self.add_to(group_of(label, message), -1, message.id);
        }
    }

    fn add_to(&mut self, group: Group, amount: i64, id: MessageId) {
        let (sum, newest) = self.0.entry(group).or_default();
        (*sum, *newest) = (sum.saturating_add(amount), id.max(*newest));
    }

    /// One that adds up to nothing may still bring a newer message.
    fn rows(self, shard: i64) -> impl Iterator<Item = [Cell; 8]> {
        self.0.into_iter().map(move |([batch, source, channel, state, cause], (amount, newest))| {
            cells![batch, source, channel, state, cause, shard, amount, newest]
        })
    }

    pub(super) fn write(self, writes: &mut Writes, shard: i64) {
        writes.add(|| add_amounts(CHECKED), COLUMNS, self.rows(shard));
    }
}

fn group_of(label: &BatchLabel, m: &Message) -> Group {
    let cause = m.cause.or(m.reason.and_then(Cause::implied_by)).map_or("", Cause::as_str);
    [label.as_str(), m.source.as_str(), m.channel.as_str(), m.state.as_str(), cause].map(str::to_owned)
}

fn add_amounts(condition: &str) -> String {
    format!(
        "INSERT INTO remito_batch_counts AS c ({COLUMNS}) SELECT * FROM ? AS given WHERE {condition} \
         ON CONFLICT ({KEY}) DO UPDATE SET amount = c.amount + excluded.amount, \
         newest = CASE WHEN excluded.newest > c.newest THEN excluded.newest ELSE c.newest END"
    )
}

/// Adds up the shards below `unused_below`, which nobody writes any more, and removes rows that count nothing.
/// Returns how many rows it took, up to `limit`.
pub(super) async fn merge(tx: &Tx, unused_below: i64, limit: usize) -> Result<usize, StoreError> {
    let untidy = format!("SELECT {KEY} FROM remito_batch_counts WHERE (shard > 0 OR amount = 0) AND shard < ? LIMIT ?");
    let take = sql!(format!("DELETE FROM remito_batch_counts WHERE ({KEY}) IN ("))
        .then(tx.locking_free_rows(sql!(untidy, unused_below.max(1), limit)))
        .then(sql!(") RETURNING batch, source, channel, state, cause, amount, newest"));
    let read =
        |row: &mut Row| Ok(([row.get()?, row.get()?, row.get()?, row.get()?, row.get()?], row.get()?, row.get()?));
    let (taken, mut sums) = (tx.readable(take, read).await?, BatchChanges::default());
    let count = taken.len();
    taken.into_iter().for_each(|(group, amount, newest)| sums.add_to(group, amount, newest));
    let cells = |[batch, source, channel, state, cause]: &Group| cells![batch, source, channel, state, cause];
    let groups = sums.0.keys().map(cells).collect();
    tx.run_over(&add_amounts("true"), COLUMNS, sums.rows(0).collect()).await?;
    let empty = "DELETE FROM remito_batch_counts WHERE shard = 0 AND amount = 0 \
        AND (batch, source, channel, state, cause) IN (SELECT * FROM ? AS given)";
    tx.run_over(empty, "batch, source, channel, state, cause", groups).await?;
    Ok(count)
}

/// Removes every trace of those of these labels that no message has any more.
pub(super) async fn remove_unused(tx: &Tx, labels: &[BatchLabel]) -> Result<(), StoreError> {
    let delete = "DELETE FROM remito_batch_counts WHERE batch IN ? \
        AND NOT EXISTS (SELECT 1 FROM remito_messages m WHERE m.batch = remito_batch_counts.batch)";
    tx.run_among(delete, labels).await.map(drop)
}

/// Which batches to list. The period is that of a batch's newest message, and some message of it must have both the
/// channel and the cause.
pub(crate) struct BatchFilter {
    pub(crate) since: Option<Timestamp>,
    /// The first instant that is left out.
    pub(crate) until: Option<Timestamp>,
    pub(crate) source: Option<Source>,
    pub(crate) channel: Option<Channel>,
    pub(crate) cause: Option<Cause>,
    /// Only those whose newest message is older than this one.
    pub(crate) before: Option<MessageId>,
}

/// Newest first. A label that several sources have chosen is listed once for each.
pub(crate) async fn page(
    database: &Database,
    filter: &BatchFilter,
    limit: usize,
) -> Result<Vec<BatchProgress>, StoreError> {
    let own_rows = "FROM remito_batch_counts o WHERE o.batch = c.batch AND o.source = c.source";
    let before = filter.before.into_iter().chain(filter.until.map(MessageId::before_all_at)).min();
    let query = sql!("SELECT c.batch, c.source FROM remito_batch_counts c WHERE true")
        .and("c.newest >= ?", filter.since.map(MessageId::before_all_at))
        .and("c.newest < ?", before)
        .and("c.source || '' = ?", filter.source.as_ref())
        // One row stands for each batch: the first of those that have its newest message.
        .then(sql!(format!(
            "AND NOT EXISTS (SELECT 1 {own_rows} AND (o.newest, o.channel, o.state, o.cause, o.shard) \
             > (c.newest, c.channel, c.state, c.cause, c.shard)) AND (SELECT sum(o.amount) {own_rows}"
        )))
        .and("o.channel = ?", filter.channel)
        .and("o.cause = ?", filter.cause)
        .then(sql!(") > 0 ORDER BY c.newest DESC LIMIT ?", limit));
    let tx = database.begin_for(Purpose::Search).await?;
    let batches = tx.readable(query, |row| Ok(cells![row.get::<String>()?, row.get::<String>()?])).await?;
    let Some(batches) = Table::new("batch, source", batches) else { return Ok(Vec::new()) };
    let rows = "? AS given CROSS JOIN remito_batch_counts c WHERE c.batch = given.batch AND c.source = given.source";
    read(&tx, sql!(rows, batches)).await
}

/// One for each source that is meant and has the label, newest first.
pub(crate) async fn of(database: &Database, batch: &Batch) -> Result<Vec<BatchProgress>, StoreError> {
    let rows = sql!("remito_batch_counts c WHERE c.batch = ?", &batch.label).and("c.source = ?", batch.source.as_ref());
    read(&database.begin_for(Purpose::Search).await?, rows).await
}

async fn read(tx: &Tx, rows: Sql) -> Result<Vec<BatchProgress>, StoreError> {
    type Sums = BTreeMap<(Channel, State, Option<Cause>), i64>;
    let query = sql!("SELECT c.batch, c.source, c.channel, c.state, c.cause, c.amount, c.newest FROM").then(rows);
    let row = |row: &mut Row| {
        Ok(((row.get()?, row.get()?), (row.get()?, row.get()?, row.or_none()), row.get::<i64>()?, row.get()?))
    };
    let mut found = BTreeMap::<(BatchLabel, Source), (Sums, MessageId)>::new();
    for (batch, group, amount, id) in tx.readable(query, row).await? {
        let (sums, newest) = found.entry(batch).or_default();
        sums.entry(group).and_modify(|sum| *sum = sum.saturating_add(amount)).or_insert(amount);
        *newest = MessageId::max(*newest, id);
    }
    let mut batches = Vec::new();
    for ((label, source), (sums, newest)) in found {
        let (mut outcomes, mut channels) = (Outcomes::default(), Vec::new());
        for ((channel, state, cause), sum) in sums.into_iter().filter(|(_, sum)| *sum > 0) {
            outcomes.add(state, cause, Count::exactly(sum.unsigned_abs()));
            channels.push(channel);
        }
        channels.dedup();
        batches.extend((!channels.is_empty()).then_some(BatchProgress { label, source, newest, channels, outcomes }));
    }
    batches.sort_by_key(|batch| std::cmp::Reverse(batch.newest));
    Ok(batches)
}
