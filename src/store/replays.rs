//! Replay jobs, and the dead letters that each has taken.

use super::db::advisory::AdvisoryLock;
use super::db::cell::{Json, stored_as};
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::{group_counts, states};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ReplayId, Source};
use crate::domain::replay::{Outcomes, PreviewId, Replay, ReplayStatus, Selection};
use crate::domain::rules::{Rules, Traffic};
use crate::domain::state::REPLAYABLE;
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Reason};

const COLUMNS: &str = "id, status, automatic, actor, total, released, skipped, created_at, next_batch_at, ended_at, \
    taken_through, stopped_by, taken_from";
/// The messages on each side of a replay's place that stand for all that it has left.
const SAMPLED: usize = 100;
/// The replays since a preview that are looked at. With more, the preview is too old to go by.
const MOST_SINCE: usize = 1000;
const READ_FOR_A_PAGE: usize = 1000;

stored_as!(words: ReplayStatus);

/// One that cannot be read is as good as stopped, and so gives its messages back.
fn replay(row: &mut Row) -> Result<Replay, StoreError> {
    let replay = Replay {
        id: row.get()?,
        status: row.or(ReplayStatus::Stopped),
        automatic: row.or(false),
        actor: row.or(Actor::reconciler()),
        count: row.or(0),
        released: row.or(0),
        skipped: row.or(0),
        outcomes: Outcomes::default(),
        created_at: row.or(Timestamp::EARLIEST),
        next_batch_at: row.or_none(),
        ended_at: row.or_none(),
        taken_through: row.or_none(),
        stopped_by: row.or_none(),
        // A later version may know more causes.
        taken_from: row.optional().ok().flatten().map(|Json(selection)| selection),
    };
    Ok(if row.damaged { Replay { status: ReplayStatus::Stopped, ..replay } } else { replay })
}

/// Adds what a dead letter must be to match. One that another replay has taken does not. For an automatic
/// replay this finds those that are due, and `Message::awaits_automatic_replay` decides as each is released.
fn matching(start: Sql, selection: &Selection, max_replays: u32, now: Timestamp) -> Sql {
    let untaken = "AND (s.expires_at IS NULL OR s.expires_at > ?) \
        AND NOT EXISTS (SELECT 1 FROM remito_replay_items taken WHERE taken.message_id = s.id AND taken.released = 0)";
    // A row of the first release has no cause, and is read with the one that its reason implies.
    let cause = selection.cause.map_or(sql!(""), |cause| {
        let implying = Reason::ALL.iter().filter(|reason| Cause::implied_by(**reason) == Some(cause));
        sql!("AND (s.cause = ? OR s.cause IS NULL AND s.reason || '' IN ?)", cause, Table::of(implying))
    });
    start
        .then(sql!(untaken, now))
        .then(cause)
        .then(sql!(if selection.no_provider { "AND s.provider IS NULL" } else { "" }))
        .then(sql!(if selection.no_error { "AND s.error IS NULL" } else { "" }))
        .and("s.channel = ?", selection.channel)
        .and("s.source || '' = ?", selection.source.as_ref())
        .and("s.id >= ?", selection.created_after.map(MessageId::before_all_at))
        .and("s.id < ?", selection.created_before.map(MessageId::before_all_at))
        .and("s.id < ?", selection.preview.map(PreviewId::first_later_message))
        .and("s.closed_at + 0 <= ?", selection.preview.map(PreviewId::made_at))
        .and("s.id IN ?", selection.ids.as_ref().map(Table::of))
        .and("s.provider = ?", selection.provider.as_ref())
        .and("s.error = ?", selection.error.as_ref())
        .and("s.replays + 0 < ?", selection.automatic.then_some(max_replays))
        .and("s.due_at <= ?", selection.automatic.then_some(now))
}

async fn find(tx: &Tx, id: ReplayId) -> Result<Option<Replay>, StoreError> {
    tx.first(sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE id = ?"), id), replay).await
}

pub(crate) async fn count_replayable(
    database: &Database,
    rules: &Rules,
    selection: &Selection,
) -> Result<u64, StoreError> {
    let start = "SELECT count(*) FROM remito_history s WHERE s.replays IS NOT NULL AND s.reason IN ?";
    let start = sql!(start, Table::of(&selection.reasons));
    let query = matching(start, selection, rules.replay.max_replays, database.clock().now());
    let count = database.begin_for(Purpose::Search).await?.value(query).await?;
    Ok(count.unwrap_or(0).min(selection.limit.unwrap_or(u64::MAX)))
}

/// All that match, whatever the selection's limit, counted by the traffic that they are.
pub(crate) async fn replayable_by_lane(
    database: &Database,
    rules: &Rules,
    selection: &Selection,
) -> Result<Vec<(Lane, u64)>, StoreError> {
    let start = "SELECT s.channel, s.priority, s.source, s.country, count(*) FROM remito_history s \
        WHERE s.replays IS NOT NULL AND s.reason IN ?";
    let start = sql!(start, Table::of(&selection.reasons));
    let query = matching(start, selection, rules.replay.max_replays, database.clock().now());
    let read = |row: &mut Row| {
        let traffic =
            Traffic { channel: row.get()?, priority: row.get()?, source: &row.get()?, country: row.or_none() };
        Ok((Lane::plain(traffic), row.get()?))
    };
    database.begin_for(Purpose::Search).await?.readable(query.then(sql!("GROUP BY 1, 2, 3, 4")), read).await
}

/// The lanes of some of the messages that a replay has yet to have tried: those released last, and those next.
pub(crate) async fn lanes_ahead(database: &Database, id: ReplayId) -> Result<Vec<(Lane, u64)>, StoreError> {
    let tx = database.read().await?;
    let last = "SELECT message_id FROM remito_replay_items WHERE replay_id = ? AND released = 1 \
        ORDER BY message_id DESC LIMIT ?";
    let mut released = states::find(&tx, &tx.all(sql!(last, id, SAMPLED), Row::get).await?).await?;
    released.retain(|found| found.message.progress.replaying.is_some());
    let next = states::find(&tx, &items(&tx, id, false, SAMPLED).await?).await?;
    Ok(released.into_iter().chain(next).map(|found| (found.message.lane(), 1)).collect())
}

/// The next `limit` dead letters for a replay that is still taking them, oldest first. They are
/// found outside any lock, by one walk along the dead letters that the steps share between them.
pub(crate) async fn next_to_take(
    database: &Database,
    rules: &Rules,
    replay: &Replay,
    limit: u64,
) -> Result<Vec<MessageId>, StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let stored = sql!("SELECT selection FROM remito_replays WHERE id = ?", replay.id);
    let selection = tx.first(stored, |row| Ok(row.or_none::<Json<Selection>>())).await?.flatten();
    let Some((Json(selection), after)) = selection.zip(replay.taken_through) else { return Ok(Vec::new()) };
    // The sums and the `||` keep the planner off the other indexes, whose rows it would have to sort.
    let walk = if selection.ids.is_some() { "s.id > ?" } else { "s.state = 'DEAD_LETTER' AND s.id > ?" };
    let start = format!(
        "SELECT s.id FROM remito_history s WHERE {walk} AND s.replays + 0 >= 0 AND s.reason || '' IN ? AND s.closed_at + 0 <= ?"
    );
    // Instances' clocks differ a little, and what died a moment ago is meant too.
    let start =
        sql!(start, after, Table::of(&selection.reasons), replay.created_at + std::time::Duration::from_secs(2));
    let limit = limit.min(selection.limit.unwrap_or(u64::MAX).saturating_sub(replay.count));
    let query = matching(start, &selection, rules.replay.max_replays, database.clock().now());
    tx.all(query.then(sql!("ORDER BY s.id LIMIT ?", limit)), Row::get).await
}

async fn with_outcomes(tx: &Tx, mut replays: Vec<Replay>) -> Result<Vec<Replay>, StoreError> {
    let mut outcomes = group_counts::outcomes(tx, &replays.iter().map(|replay| replay.id).collect::<Vec<_>>()).await?;
    replays.iter_mut().for_each(|replay| replay.outcomes = outcomes.remove(&replay.id).unwrap_or_default());
    Ok(replays)
}

/// With its outcomes.
pub(crate) async fn get(database: &Database, id: ReplayId) -> Result<Option<Replay>, StoreError> {
    let tx = database.read().await?;
    Ok(with_outcomes(&tx, find(&tx, id).await?.into_iter().collect()).await?.pop())
}

/// Newest first, with their outcomes.
pub(crate) async fn latest(database: &Database, limit: usize) -> Result<Vec<Replay>, StoreError> {
    let (tx, query) =
        (database.read().await?, format!("SELECT {COLUMNS} FROM remito_replays ORDER BY id DESC LIMIT ?"));
    with_outcomes(&tx, tx.all(sql!(query, limit), replay).await?).await
}

/// Which replays to list.
pub(crate) struct ReplayFilter {
    /// Started at this time or later, and before that one.
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// Each leaves out the replays that were limited to another.
    pub(crate) source: Option<Source>,
    pub(crate) channel: Option<Channel>,
    pub(crate) cause: Option<Cause>,
    pub(crate) before: Option<ReplayId>,
}

/// Up to `limit`, newest first and with their outcomes, and the `before` of the next page if there may be one.
pub(crate) async fn page(
    database: &Database,
    filter: &ReplayFilter,
    limit: usize,
) -> Result<(Vec<Replay>, Option<ReplayId>), StoreError> {
    let ReplayFilter { since, until, ref source, channel, cause, before } = *filter;
    let query = sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE true"))
        .and("id >= ?", since.map(before_all_at))
        .and("id < ?", until.map(before_all_at))
        .and("id < ?", before)
        .then(sql!("ORDER BY id DESC LIMIT ?", READ_FOR_A_PAGE));
    let tx = database.begin_for(Purpose::Search).await?;
    let mut found = tx.all(query, replay).await?;
    let last_read = found.get(READ_FOR_A_PAGE - 1).map(|replay| replay.id);
    let wanted =
        Selection { reasons: REPLAYABLE.into(), source: source.clone(), channel, cause, ..Selection::default() };
    found.retain(|replay| replay.may_have_taken(&wanted));
    let more = found.len() > limit;
    found.truncate(limit);
    let next = if more { found.last().map(|replay| replay.id) } else { last_read };
    Ok((with_outcomes(&tx, found).await?, next))
}

fn before_all_at(at: Timestamp) -> ReplayId {
    ReplayId(MessageId::before_all_at(at).0)
}

/// The latest `limit`, and the first `limit` that have not ended. Newest first, with their outcomes.
pub(crate) async fn open_and_latest(database: &Database, limit: usize) -> Result<Vec<Replay>, StoreError> {
    let query = format!(
        "SELECT {COLUMNS} FROM remito_replays WHERE id IN (\
         SELECT id FROM (SELECT id FROM remito_replays WHERE ended_at IS NULL ORDER BY id LIMIT ?) AS going UNION ALL \
         SELECT id FROM (SELECT id FROM remito_replays ORDER BY id DESC LIMIT ?) AS latest) ORDER BY id DESC"
    );
    let tx = database.read().await?;
    with_outcomes(&tx, tx.all(sql!(query, limit, limit), replay).await?).await
}

/// Takes this unit's turn at the replays, and finds one that a person started after the selection's preview, and that
/// forestalls it.
pub(crate) async fn lock_forestalling(tx: &Tx, selection: &Selection) -> Result<Option<Replay>, StoreError> {
    let Some(preview) = selection.preview else { return Ok(None) };
    tx.exclude_others(AdvisoryLock::Replays).await?;
    let query = format!("SELECT {COLUMNS} FROM remito_replays WHERE id >= ? AND automatic = 0 ORDER BY id LIMIT ?");
    let since = tx.all(sql!(query, preview.first_later_replay(), MOST_SINCE), replay).await?;
    Ok(since.iter().find(|replay| replay.forestalls(selection)).or(since.get(MOST_SINCE - 1)).cloned())
}

/// Those that have not ended, oldest first.
pub(crate) async fn open(database: &Database) -> Result<Vec<Replay>, StoreError> {
    let query = sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE ended_at IS NULL ORDER BY id"));
    database.begin_for(Purpose::Work).await?.all(query, replay).await
}

/// Takes this unit's turn at the replays, and reads one.
pub(crate) async fn lock(tx: &Tx, id: ReplayId) -> Result<Option<Replay>, StoreError> {
    tx.exclude_others(AdvisoryLock::Replays).await?;
    find(tx, id).await
}

pub(crate) async fn add(tx: &Tx, replay: &Replay, selection: &Selection) -> Result<(), StoreError> {
    let insert = "INSERT INTO remito_replays (id, status, automatic, actor, total, released, skipped, created_at, \
        taken_through, selection, taken_from) VALUES (?, ?, ?, ?, 0, 0, 0, ?, ?, ?, ?)";
    let taken_from = Json(Selection { ids: None, ..selection.clone() });
    let Replay { id, status, automatic, actor, created_at, taken_through, .. } = replay;
    tx.run(sql!(insert, id, status, automatic, actor, created_at, taken_through, Json(selection), taken_from))
        .await
        .map(drop)
}

pub(crate) async fn save(tx: &Tx, r: &Replay) -> Result<(), StoreError> {
    let update = "UPDATE remito_replays SET status = ?, total = ?, released = ?, skipped = ?, next_batch_at = ?, \
        ended_at = ?, taken_through = ?, stopped_by = ?, selection = CASE WHEN ? = 1 THEN selection END WHERE id = ?";
    let taking = r.taken_through.is_some();
    let update = sql!(
        update,
        r.status,
        r.count,
        r.released,
        r.skipped,
        r.next_batch_at,
        r.ended_at,
        r.taken_through,
        &r.stopped_by,
        taking,
        r.id
    );
    tx.run(update).await.map(drop)
}

/// Gives dead letters to a replay, and returns how many no other had taken meanwhile.
pub(crate) async fn take(tx: &Tx, id: ReplayId, messages: &[MessageId]) -> Result<u64, StoreError> {
    // It may have died again since an earlier replay released it.
    let take = "INSERT INTO remito_replay_items (message_id, replay_id, released) SELECT item, ?, 0 FROM ? AS given \
        WHERE true ON CONFLICT (message_id) DO UPDATE SET replay_id = excluded.replay_id, released = 0 \
        WHERE remito_replay_items.released = 1";
    tx.run(sql!(take, id, Table::of(messages))).await
}

/// A replay's record lasts as long as a message that it closed could. Removes up to `limit`, and returns how many.
pub(crate) async fn forget_old(tx: &Tx, before: Timestamp, limit: usize) -> Result<usize, StoreError> {
    let delete = "DELETE FROM remito_replays WHERE id IN (SELECT id FROM remito_replays WHERE ended_at < ? LIMIT ?)";
    let removed = tx.run(sql!(delete, before, limit)).await? as usize;
    // One that is being started is not seen here, and is newer than `before`.
    let (oldest, recent) = (sql!("SELECT id FROM remito_replays ORDER BY id LIMIT 1"), before_all_at(before));
    group_counts::forget_replays_before(tx, tx.value(oldest).await?.unwrap_or(recent).min(recent)).await?;
    Ok(removed)
}

/// The first `limit` of a replay's messages that it has, or has not, released.
pub(crate) async fn items(tx: &Tx, id: ReplayId, released: bool, limit: usize) -> Result<Vec<MessageId>, StoreError> {
    let query =
        "SELECT message_id FROM remito_replay_items WHERE replay_id = ? AND released = ? ORDER BY message_id LIMIT ?";
    tx.all(sql!(query, id, released, limit), Row::get).await
}

/// Those of these messages that a replay has released, and that have not been tried since.
pub(crate) async fn still_replaying(
    tx: &Tx,
    id: ReplayId,
    messages: &[MessageId],
) -> Result<Vec<MessageId>, StoreError> {
    let mut found: Vec<_> = states::find(tx, messages).await?.into_iter().map(|found| found.message).collect();
    found.retain(|message| message.progress.replaying.is_some_and(|replaying| replaying.replay == id));
    Ok(found.into_iter().map(|message| message.id).collect())
}

pub(crate) async fn mark_released(tx: &Tx, ids: &[MessageId]) -> Result<(), StoreError> {
    tx.run_among("UPDATE remito_replay_items SET released = 1 WHERE message_id IN ?", ids).await
}

pub(crate) async fn remove_items(tx: &Tx, ids: &[MessageId]) -> Result<(), StoreError> {
    tx.run_among("DELETE FROM remito_replay_items WHERE message_id IN ?", ids).await
}

/// Those of these messages that a replay has taken, and has yet to release.
pub(crate) async fn unreleased_among(database: &Database, ids: &[MessageId]) -> Result<Vec<MessageId>, StoreError> {
    let query = "SELECT message_id FROM remito_replay_items WHERE released + 0 = 0 AND message_id IN ?";
    database.read().await?.all_among(query, ids, Row::get).await
}
