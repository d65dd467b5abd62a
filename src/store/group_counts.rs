//! Counts that every commit keeps exact: of the dead letters in each group, and of the outcomes of each replay.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::db::StoreError;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::states::ListKey;
use crate::domain::ids::{MessageId, ReplayId};
use crate::domain::replay::{Outcome, Outcomes};
use crate::domain::state::Message;
use crate::domain::vocabulary::State;

const COLUMNS: &str = "scope, name, shard, amount";
/// Dead letters are counted by period: the IDs that differ only in these last bits, which are 4 h 40 min of them.
const BITS_WITHIN_PERIOD: u32 = 104;
const MERGED_AT_ONCE: usize = 10_000;

fn period_of(id: MessageId) -> u128 {
    id.0.as_u128() >> BITS_WITHIN_PERIOD
}

fn start_of(period: u128) -> MessageId {
    MessageId(Uuid::from_u128(period << BITS_WITHIN_PERIOD))
}

fn dead_scope(period: u128) -> String {
    format!("dead/{period:06x}")
}

fn replay_scope(replay: ReplayId) -> String {
    format!("replay/{replay}")
}

/// A unit's changes to the counts, by scope and name.
#[derive(Default)]
pub(super) struct GroupCounts(BTreeMap<(String, String), i64>);

impl GroupCounts {
    pub(super) fn count(&mut self, before: Option<&Message>, after: &Message) {
        self.add_dead_letter(after, 1);
        self.add_outcome(after, 1);
        let Some(before) = before else { return };
        self.add_dead_letter(before, -1);
        // When another replay takes a message, how it ended in the earlier one stands.
        if after.progress.replayed_by.is_none_or(|replay| before.progress.replayed_by == Some(replay)) {
            self.add_outcome(before, -1);
        }
    }

    /// The message is being deleted.
    pub(super) fn forget(&mut self, message: &Message) {
        self.add_dead_letter(message, -1);
    }

    fn add_dead_letter(&mut self, message: &Message, amount: i64) {
        if message.state == State::DeadLetter {
            *self.0.entry((dead_scope(period_of(message.id)), ListKey::text_for(message))).or_default() += amount;
        }
    }

    fn add_outcome(&mut self, message: &Message, amount: i64) {
        if let Some(replay) = message.progress.replayed_by {
            *self.0.entry((replay_scope(replay), Outcome::of(message).to_string())).or_default() += amount;
        }
    }

    pub(super) fn write(self, writes: &mut Writes, shard: i64) {
        let changes = self.0.into_iter().filter(|(_, amount)| *amount != 0);
        let rows = changes.map(|((scope, name), amount)| cells![scope, name, shard, amount]);
        writes.add(|| add_amounts(CHECKED), COLUMNS, rows);
    }
}

fn add_amounts(condition: &str) -> String {
    format!(
        "INSERT INTO remito_group_counts ({COLUMNS}) SELECT * FROM ? AS given WHERE {condition} \
         ON CONFLICT (scope, name, shard) DO UPDATE SET amount = remito_group_counts.amount + excluded.amount"
    )
}

/// The whole periods between two IDs, as their first ID and the first after them. Equal if there is none.
pub(super) fn whole_periods(from: MessageId, before: MessageId) -> (MessageId, MessageId) {
    let (first, end) = (period_of(from) + u128::from(start_of(period_of(from)) < from), period_of(before));
    if first < end { (start_of(first), start_of(end)) } else { (from, from) }
}

/// The dead letters in these whole periods, by list key. One key may have several spellings, and any of them a
/// negative count, since a row of the first release is stored without its cause.
pub(super) async fn dead_letters(
    tx: &Tx,
    (from, before): (MessageId, MessageId),
) -> Result<Vec<(String, i64)>, StoreError> {
    let query = "SELECT name, CAST(sum(amount) AS bigint) FROM remito_group_counts \
        WHERE scope >= ? AND scope < ? GROUP BY name";
    let query = sql!(query, dead_scope(period_of(from)), dead_scope(period_of(before)));
    tx.readable(query, |row| Ok((row.get()?, row.get()?))).await
}

pub(super) async fn outcomes(tx: &Tx, replays: &[ReplayId]) -> Result<BTreeMap<ReplayId, Outcomes>, StoreError> {
    let query = "SELECT scope, name, CAST(sum(amount) AS bigint) FROM remito_group_counts \
        WHERE scope IN ? GROUP BY scope, name";
    let query = sql!(query, Table::of(replays.iter().copied().map(replay_scope)));
    let rows = tx.readable(query, |row| Ok((row.get::<String>()?, row.get::<String>()?, row.get()?))).await?;
    let mut found = BTreeMap::<_, Outcomes>::new();
    for (scope, name, amount) in rows {
        if let (Ok(replay), Ok(outcome)) = (scope.trim_start_matches("replay/").parse(), name.parse()) {
            *found.entry(replay).or_default().of(outcome) = amount;
        }
    }
    Ok(found)
}

/// Removes the outcomes of replays older than this one.
pub(super) async fn forget_replays_before(tx: &Tx, oldest: ReplayId) -> Result<(), StoreError> {
    let old = "SELECT scope, name, shard FROM remito_group_counts WHERE scope > 'replay/' AND scope < ? LIMIT ?";
    let delete = sql!("DELETE FROM remito_group_counts WHERE (scope, name, shard) IN (")
        .then(tx.locking_free_rows(sql!(old, replay_scope(oldest), MERGED_AT_ONCE)));
    tx.run(delete.then(sql!(")"))).await.map(drop)
}

/// Adds up the shards that nobody writes any more, and removes the counts that have come to nothing.
pub(super) async fn merge(tx: &Tx, unused_below: i64) -> Result<(), StoreError> {
    let remove = |which| {
        let rows = sql!("SELECT scope, name, shard FROM remito_group_counts WHERE").then(which);
        sql!("DELETE FROM remito_group_counts WHERE (scope, name, shard) IN (")
            .then(tx.locking_free_rows(rows.then(sql!("LIMIT ?", MERGED_AT_ONCE))))
            .then(sql!(")"))
    };
    let take = remove(sql!("shard > 0 AND shard < ?", unused_below)).then(sql!("RETURNING scope, name, amount"));
    let mut sums = BTreeMap::<(String, String), i64>::new();
    for (key, amount) in tx.readable(take, |row| Ok(((row.get()?, row.get()?), row.get::<i64>()?))).await? {
        sums.entry(key).and_modify(|sum| *sum = sum.saturating_add(amount)).or_insert(amount);
    }
    let rows = sums.into_iter().map(|((scope, name), sum)| cells![scope, name, 0i64, sum]).collect();
    tx.run_over(&add_amounts("true"), COLUMNS, rows).await?;
    tx.run(remove(sql!("shard = 0 AND amount = 0"))).await.map(drop)
}
