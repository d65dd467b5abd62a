//! Counts that every commit keeps exact, so that no statistic has to scan the messages.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::batch_counts::{self, BatchChanges};
use super::db::cell::Json;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use super::group_counts::{self, GroupCounts};
use super::{providers, queues};
use crate::clock::Clock;
use crate::domain::cause::Cause;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Priority, State};

/// The `minute` under which running totals are kept.
const TOTALS: i64 = 0;
/// Each writer has shards of its own, a new one this often, so that none ever waits for another's row.
const MINUTES_PER_SHARD: i64 = 5;
const WRITERS: i64 = 1 << 30;
/// How long the counts of each minute are kept.
const HISTORY: Duration = Duration::from_hours(25);
/// The upper bounds, in seconds, of the classes that time to delivery is counted in.
pub(crate) const DELIVERY_BOUNDS: [u32; 11] = [1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, u32::MAX];

/// Something counted. It is stored as JSON under these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tally {
    /// Messages that are `PENDING` now. A total only.
    Pending(Priority),
    /// Messages in any other state now. A total only.
    In(State),
    /// Times that a message has closed so.
    Closed(State),
    /// Messages `SENT` in no more than this many seconds, and more than the bound before it.
    DeliveredWithin(u32),
    /// The sum of those times.
    DeliveryMillis,
    /// As the two above, for one priority. Totals only.
    DeliveredWithinAt(Priority, u32),
    DeliveryMillisAt(Priority),
    /// Times that a message has bounced or become a dead letter for this cause. A total only.
    Failed(Cause),
}

impl Tally {
    fn of(state: State, priority: Priority) -> Self {
        if state == State::Pending { Self::Pending(priority) } else { Self::In(state) }
    }
}

/// A unit's changes to the counts.
#[derive(Default)]
pub(super) struct Tallies {
    amounts: BTreeMap<(i64, Tally), i64>,
    groups: GroupCounts,
    pub(super) batches: BatchChanges,
}

fn minute_of(at: Timestamp) -> i64 {
    at.seconds() / 60
}

impl Tallies {
    pub(super) fn count(&mut self, before: Option<&Message>, after: &Message) {
        self.groups.count(before, after);
        self.batches.count(before, after);
        if before.is_some_and(|before| before.state == after.state) {
            return;
        }
        if let Some(before) = before {
            self.add(TOTALS, Tally::of(before.state, before.priority), -1);
        }
        self.add(TOTALS, Tally::of(after.state, after.priority), 1);
        // What a stopped replay gives back has not failed again.
        let Some(closed_at) = after.closed_at.filter(|_| !after.is_kept_from_automatic_replay()) else { return };
        let took = closed_at.since(after.first_due());
        let bound = DELIVERY_BOUNDS.into_iter().find(|bound| took <= Duration::from_secs((*bound).into()));
        let (bound, millis, sent) = (bound.unwrap_or(u32::MAX), took.as_millis() as i64, after.state == State::Sent);
        for minute in [TOTALS, minute_of(closed_at)] {
            self.add(minute, Tally::Closed(after.state), 1);
            if sent {
                self.add(minute, Tally::DeliveredWithin(bound), 1);
                self.add(minute, Tally::DeliveryMillis, millis);
            }
        }
        if sent {
            self.add(TOTALS, Tally::DeliveredWithinAt(after.priority, bound), 1);
            self.add(TOTALS, Tally::DeliveryMillisAt(after.priority), millis);
        }
        if let (State::Bounced | State::DeadLetter, Some(cause)) = (after.state, after.cause) {
            self.add(TOTALS, Tally::Failed(cause), 1);
        }
    }

    /// The message is being deleted.
    pub(super) fn forget(&mut self, message: &Message) {
        self.groups.forget(message);
        self.add(TOTALS, Tally::of(message.state, message.priority), -1);
        self.batches.forget(message);
    }

    fn add(&mut self, minute: i64, tally: Tally, amount: i64) {
        *self.amounts.entry((minute, tally)).or_default() += amount;
    }

    pub(super) fn write(self, writes: &mut Writes, shard: i64) {
        self.groups.write(writes, shard);
        self.batches.write(writes, shard);
        let changes = self.amounts.into_iter().filter(|(_, amount)| *amount != 0);
        let rows = changes.map(|((minute, tally), amount)| cells![minute, Json(tally), shard, amount]);
        writes.add(|| add_amounts(CHECKED), COLUMNS, rows);
    }
}

const COLUMNS: &str = "minute, name, shard, amount";

fn add_amounts(condition: &str) -> String {
    format!(
        "INSERT INTO remito_tallies ({COLUMNS}) SELECT * FROM ? AS given WHERE {condition} \
         ON CONFLICT (minute, name, shard) DO UPDATE SET amount = remito_tallies.amount + excluded.amount"
    )
}

/// One of those who write counts, by a number of its own.
#[derive(Clone, Copy)]
pub(super) struct ShardOwner(i64);

impl ShardOwner {
    pub(super) fn new(clock: &Clock) -> Self {
        Self(clock.chance().i64(0..WRITERS))
    }

    /// SQLite has one writer at a time.
    pub(super) fn shard(self, tx: &Tx) -> i64 {
        tx.dialect(0, first_shard_at(tx.now()) + self.0)
    }
}

fn first_shard_at(time: Timestamp) -> i64 {
    minute_of(time) / MINUTES_PER_SHARD * WRITERS
}

fn first_shard_in_use(tx: &Tx) -> i64 {
    first_shard_at(tx.now()) - WRITERS
}

/// Counts by what is counted. Anything absent is zero.
#[derive(Debug, Default)]
pub(crate) struct Counts(BTreeMap<Tally, u64>);

impl Counts {
    pub(crate) fn get(&self, tally: Tally) -> u64 {
        self.0.get(&tally).copied().unwrap_or(0)
    }

    pub(crate) fn in_state(&self, state: State) -> u64 {
        match state {
            State::Pending => Priority::ALL.iter().map(|priority| self.get(Tally::Pending(*priority))).sum(),
            _ => self.get(Tally::In(state)),
        }
    }
}

impl<'a> std::iter::Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Counts>>(parts: I) -> Self {
        let mut whole = BTreeMap::new();
        for (tally, amount) in parts.flat_map(|part| &part.0) {
            *whole.entry(*tally).or_default() += amount;
        }
        Self(whole)
    }
}

/// What closed in one stretch of time.
#[derive(Debug)]
pub(crate) struct Period {
    pub(crate) start: Timestamp,
    pub(crate) counts: Counts,
}

pub(super) async fn totals(tx: &Tx) -> Result<Counts, StoreError> {
    let query = "SELECT name, CAST(sum(amount) AS bigint) FROM remito_tallies WHERE minute = ? GROUP BY name";
    let sums = tx
        .readable(sql!(query, TOTALS), |row| Ok((row.get::<Json<_>>()?.0, row.get::<i64>()?.try_into().unwrap_or(0))))
        .await?;
    Ok(Counts(sums.into_iter().collect()))
}

/// The totals as of the last commit, and for each priority the due time of the message that
/// has been ready to send for longest.
pub(crate) async fn totals_and_oldest(
    database: &Database,
) -> Result<(Counts, BTreeMap<Priority, Timestamp>), StoreError> {
    let (tx, now) = (database.read().await?, database.clock().now());
    let mut oldest = BTreeMap::new();
    for (lane, head) in queues::heads(&tx, None).await?.0.lanes().filter(|(_, head)| *head <= now) {
        oldest.entry(lane.priority).and_modify(|oldest: &mut Timestamp| *oldest = head.min(*oldest)).or_insert(head);
    }
    Ok((totals(&tx).await?, oldest))
}

/// The last `count` periods of `minutes` each, oldest first. The last one is still running.
pub(crate) async fn periods(database: &Database, minutes: u16, count: u16) -> Result<Vec<Period>, StoreError> {
    let (length, count) = (i64::from(minutes.max(1)), i64::from(count));
    let first = (minute_of(database.clock().now()) / length - count + 1) * length;
    let query = "SELECT (minute - ?) / ?, name, CAST(sum(amount) AS bigint) FROM remito_tallies \
        WHERE minute >= ? GROUP BY 1, 2";
    let query = sql!(query, first, length, first.max(TOTALS + 1));
    let tx = database.read().await?;
    let sums = tx.readable(query, |row| Ok((row.get::<usize>()?, row.get::<Json<_>>()?.0, row.get()?))).await?;
    let start = |place| Timestamp::from_millis((first + place * length) * 60_000);
    let mut periods: Vec<_> =
        (0..count).map(|place| Period { start: start(place), counts: Counts::default() }).collect();
    for (place, tally, amount) in sums {
        if let Some(period) = periods.get_mut(place) {
            period.counts.0.insert(tally, amount);
        }
    }
    Ok(periods)
}

/// Removes the minutes that no chart shows, and adds up the shards that nobody writes any more.
pub(crate) async fn forget_old(tx: &Tx) -> Result<(), StoreError> {
    // At most a day's worth is ever kept, however long ago the last run was.
    let delete = "DELETE FROM remito_tallies WHERE minute > ? AND minute < ?";
    tx.run(sql!(delete, TOTALS, minute_of(tx.now() - HISTORY))).await?;
    let unused_below = first_shard_in_use(tx);
    let unused =
        "SELECT minute, name, shard FROM remito_tallies WHERE minute = ? AND shard > 0 AND shard < ? LIMIT 10000";
    let take = sql!("DELETE FROM remito_tallies WHERE (minute, name, shard) IN (")
        .then(tx.locking_free_rows(sql!(unused, TOTALS, unused_below)))
        .then(sql!(") RETURNING name, amount"));
    let mut sums = BTreeMap::<String, i64>::new();
    for (name, amount) in tx.readable(take, |row| Ok((row.get()?, row.get::<i64>()?))).await? {
        sums.entry(name).and_modify(|sum| *sum = sum.saturating_add(amount)).or_insert(amount);
    }
    let rows = sums.into_iter().map(|(name, sum)| cells![TOTALS, name, 0i64, sum]).collect();
    tx.run_over(&add_amounts("true"), COLUMNS, rows).await?;
    group_counts::merge(tx, unused_below).await?;
    providers::forget_old_activity(tx, unused_below).await
}

/// Adds up some shards of the batches' counts. Returns how many rows it took, up to `limit`.
pub(crate) async fn merge_batch_counts(tx: &Tx, limit: usize) -> Result<usize, StoreError> {
    batch_counts::merge(tx, first_shard_in_use(tx), limit).await
}
