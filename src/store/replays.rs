//! Replay jobs, and the dead letters that each has taken.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cell::{Json, stored_as};
use super::pools::Purpose;
use super::sql::{Sql, Table, sql};
use super::transaction::{Job, Row, Tx};
use super::{Store, StoreError, Unit, rows};
use crate::domain::ids::{Actor, MessageId, ProviderName, ReplayId};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Reason, words};

const COLUMNS: &str = "id, status, automatic, actor, total, released, skipped, created_at, next_batch_at, ended_at, \
    taken_through, stopped_by";

words! {
    /// How far a replay has got.
    pub(crate) enum ReplayStatus {
        Waiting = "waiting",
        Running = "running",
        Done = "done",
        Stopped = "stopped",
    }
}

stored_as!(Text(String): ReplayStatus; |value| value.as_str().to_owned(), |column| column.parse().ok());

/// A job that puts dead letters back in the queue, a batch at a time.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Replay {
    pub(crate) id: ReplayId,
    pub(crate) status: ReplayStatus,
    /// Started by `replay.schedule`, and not by a person.
    pub(crate) automatic: bool,
    pub(crate) actor: Actor,
    /// The dead letters that it took.
    pub(crate) count: u64,
    /// Those put back in the queue so far.
    pub(crate) released: u64,
    /// Those that could no longer be replayed when their turn came.
    pub(crate) skipped: u64,
    pub(crate) created_at: Timestamp,
    pub(crate) next_batch_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    /// While it is still taking its dead letters, the last so far.
    #[serde(skip)]
    pub(crate) taken_through: Option<MessageId>,
    #[serde(skip)]
    pub(crate) stopped_by: Option<Actor>,
}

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
        created_at: row.or(Timestamp::EARLIEST),
        next_batch_at: row.or_none(),
        ended_at: row.or_none(),
        taken_through: row.or_none(),
        stopped_by: row.or_none(),
    };
    Ok(if row.damaged { Replay { status: ReplayStatus::Stopped, ..replay } } else { replay })
}

/// Which dead letters to replay.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub(crate) reasons: Vec<Reason>,
    pub(crate) ids: Option<Vec<MessageId>>,
    pub(crate) provider: Option<ProviderName>,
    /// The label of the last failed attempt.
    pub(crate) error: Option<String>,
    pub(crate) limit: Option<u64>,
    /// Only those whose next automatic replay is due.
    pub(crate) automatic: bool,
}

/// Adds what a dead letter must be to match. One that another replay has taken does not.
fn matching(start: Sql, selection: &Selection, max_replays: u32, now: Timestamp) -> Sql {
    let untaken = "AND (s.expires_at IS NULL OR s.expires_at > ?) \
        AND NOT EXISTS (SELECT 1 FROM remito_replay_items taken WHERE taken.message_id = s.id AND taken.released = 0)";
    start
        .then(sql!(untaken, now))
        .and("s.id IN ?", selection.ids.as_ref().map(Table::of))
        .and("s.provider = ?", selection.provider.as_ref())
        .and("s.error = ?", selection.error.as_ref())
        .and("s.replays + 0 < ?", selection.automatic.then_some(max_replays))
        .and("s.due_at <= ?", selection.automatic.then_some(now))
}

async fn find(tx: &Tx, id: ReplayId) -> Result<Option<Replay>, StoreError> {
    tx.first(sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE id = ?"), id), replay).await
}

impl Store {
    pub(crate) async fn count_replayable(&self, selection: &Selection) -> Result<u64, StoreError> {
        let start = "SELECT count(*) FROM remito_states s WHERE s.replays IS NOT NULL AND s.reason IN ?";
        let start = sql!(start, Table::of(&selection.reasons));
        let query = matching(start, selection, self.rules().replay.max_replays, self.clock().now());
        let count = self.read_for(Purpose::Search).await?.value(query).await?;
        Ok(count.unwrap_or(0).min(selection.limit.unwrap_or(u64::MAX)))
    }

    /// The next `limit` dead letters for a replay that is still taking them, oldest first. They are
    /// found outside any lock, by one walk along the dead letters that the steps share between them.
    pub(crate) async fn next_to_take(&self, replay: &Replay, limit: u64) -> Result<Vec<MessageId>, StoreError> {
        let tx = self.read_for(Purpose::Search).await?;
        let stored = sql!("SELECT selection FROM remito_replays WHERE id = ?", replay.id);
        let selection = tx.first(stored, |row| Ok(row.or_none::<Json<Selection>>())).await?.flatten();
        let Some((Json(selection), after)) = selection.zip(replay.taken_through) else { return Ok(Vec::new()) };
        // The sums and the `||` keep the planner off the other indexes, whose rows it would have to sort.
        let (walk, order) = match selection.ids {
            Some(_) => ("s.id > ?", "s.id"),
            None => (
                "s.closed_at IS NOT NULL AND s.state <> 'SENT' AND (s.state, s.id) > ('DEAD_LETTER', ?) \
                 AND s.state <= 'DEAD_LETTER'",
                "s.state, s.id",
            ),
        };
        let start = format!(
            "SELECT s.id FROM remito_states s WHERE {walk} AND s.replays + 0 >= 0 AND s.reason || '' IN ? AND s.closed_at + 0 <= ?"
        );
        // Instances' clocks differ a little, and what died a moment ago is meant too.
        let start =
            sql!(start, after, Table::of(&selection.reasons), replay.created_at + std::time::Duration::from_secs(2));
        let limit = limit.min(selection.limit.unwrap_or(u64::MAX).saturating_sub(replay.count));
        let query = matching(start, &selection, self.rules().replay.max_replays, self.clock().now());
        tx.all(query.then(sql!(format!("ORDER BY {order} LIMIT ?"), limit)), Row::get).await
    }

    pub(crate) async fn replay(&self, id: ReplayId) -> Result<Option<Replay>, StoreError> {
        find(&self.read().await?, id).await
    }

    /// Newest first.
    pub(crate) async fn replays(&self, limit: usize) -> Result<Vec<Replay>, StoreError> {
        self.read()
            .await?
            .all(sql!(format!("SELECT {COLUMNS} FROM remito_replays ORDER BY id DESC LIMIT ?"), limit), replay)
            .await
    }

    /// Those that have not ended, oldest first.
    pub(crate) async fn open_replays(&self) -> Result<Vec<Replay>, StoreError> {
        let query = sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE ended_at IS NULL ORDER BY id"));
        self.read_for(Purpose::Work).await?.all(query, replay).await
    }
}

impl Unit<'_> {
    /// Takes this unit's turn at the replays, and reads one.
    pub(crate) async fn lock_replay(&mut self, id: ReplayId) -> Result<Option<Replay>, StoreError> {
        self.tx.exclude_others(Job::Replays).await?;
        self.never_wait_for_messages();
        find(&self.tx, id).await
    }

    pub(crate) async fn add_replay(&self, replay: &Replay, selection: &Selection) -> Result<(), StoreError> {
        let insert = "INSERT INTO remito_replays (id, status, automatic, actor, total, released, skipped, created_at, \
            taken_through, selection) VALUES (?, ?, ?, ?, 0, 0, 0, ?, ?, ?)";
        let Replay { id, status, automatic, actor, created_at, taken_through, .. } = replay;
        self.tx
            .run(sql!(insert, id, status, automatic, actor, created_at, taken_through, Json(selection)))
            .await
            .map(drop)
    }

    pub(crate) async fn save_replay(&self, r: &Replay) -> Result<(), StoreError> {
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
        self.tx.run(update).await.map(drop)
    }

    /// Gives dead letters to a replay, and returns how many no other had taken meanwhile.
    pub(crate) async fn take_for_replay(&self, id: ReplayId, messages: &[MessageId]) -> Result<u64, StoreError> {
        // It may have died again since an earlier replay released it.
        let take = "INSERT INTO remito_replay_items (message_id, replay_id, released) SELECT item, ?, 0 FROM ? AS given \
            WHERE true ON CONFLICT (message_id) DO UPDATE SET replay_id = excluded.replay_id, released = 0 \
            WHERE remito_replay_items.released = 1";
        self.tx.run(sql!(take, id, Table::of(messages))).await
    }

    /// A replay's record lasts as long as a message that it closed could. Removes up to `limit`, and returns how many.
    pub(crate) async fn forget_old_replays(&self, limit: usize) -> Result<usize, StoreError> {
        let delete =
            "DELETE FROM remito_replays WHERE id IN (SELECT id FROM remito_replays WHERE ended_at < ? LIMIT ?)";
        Ok(self.tx.run(sql!(delete, self.now - self.rules().retention.messages, limit)).await? as usize)
    }

    /// The first `limit` of a replay's messages that it has, or has not, released.
    pub(crate) async fn replay_items(
        &self,
        id: ReplayId,
        released: bool,
        limit: usize,
    ) -> Result<Vec<MessageId>, StoreError> {
        let query = "SELECT message_id FROM remito_replay_items WHERE replay_id = ? AND released = ? ORDER BY message_id LIMIT ?";
        self.tx.all(sql!(query, id, released, limit), Row::get).await
    }

    /// Those of these messages that a replay has released, and that have not been tried since.
    pub(crate) async fn still_replaying(
        &self,
        id: ReplayId,
        messages: &[MessageId],
    ) -> Result<Vec<MessageId>, StoreError> {
        let query = format!("SELECT {} FROM remito_states s WHERE s.id IN ?", rows::MESSAGE);
        let mut found = self.tx.all_among(&query, messages, rows::message).await?;
        found.retain(|message| message.progress.replaying.is_some_and(|replaying| replaying.replay == id));
        Ok(found.into_iter().map(|message| message.id).collect())
    }

    pub(crate) async fn mark_released(&self, ids: &[MessageId]) -> Result<(), StoreError> {
        self.tx.run_among("UPDATE remito_replay_items SET released = 1 WHERE message_id IN ?", ids).await
    }

    pub(crate) async fn remove_replay_items(&self, ids: &[MessageId]) -> Result<(), StoreError> {
        self.tx.run_among("DELETE FROM remito_replay_items WHERE message_id IN ?", ids).await
    }
}
