//! Replay jobs, and the dead letters that each has taken.

use serde::Serialize;
use utoipa::ToSchema;

use super::cell::stored_as;
use super::sql::{Sql, Table, sql};
use super::transaction::{Job, Row, Tx};
use super::{Store, StoreError, Unit};
use crate::domain::ids::{Actor, MessageId, ProviderName, ReplayId};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Reason, words};

const COLUMNS: &str = "id, status, automatic, actor, total, released, skipped, created_at, next_batch_at, ended_at";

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
}

fn replay(row: &mut Row) -> Result<Replay, StoreError> {
    Ok(Replay {
        id: row.get()?,
        status: row.get()?,
        automatic: row.get()?,
        actor: row.get()?,
        count: row.get()?,
        released: row.get()?,
        skipped: row.get()?,
        created_at: row.get()?,
        next_batch_at: row.optional()?,
        ended_at: row.optional()?,
    })
}

/// Which dead letters to replay.
#[derive(Clone, Debug, Default)]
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

/// The IDs that match, less those that another replay has taken.
fn matching(selection: &Selection, max_replays: u32, now: Timestamp) -> Sql {
    let query = "SELECT s.id FROM remito_states s WHERE s.replays IS NOT NULL AND s.reason IN ? \
        AND (s.expires_at IS NULL OR s.expires_at > ?) \
        AND NOT EXISTS (SELECT 1 FROM remito_replay_items taken WHERE taken.message_id = s.id AND taken.released = 0)";
    sql!(query, Table::of(&selection.reasons), now)
        .and("s.id IN ?", selection.ids.as_ref().map(Table::of))
        .and("s.provider = ?", selection.provider.as_ref())
        .and("s.error = ?", selection.error.as_ref())
        .and("s.replays < ?", selection.automatic.then_some(max_replays))
        .and("s.due_at <= ?", selection.automatic.then_some(now))
}

/// The oldest of those, up to the limit. Materialised, so that the order is not got by walking every message.
fn selected(selection: &Selection, max_replays: u32, now: Timestamp) -> Sql {
    let oldest =
        sql!(") SELECT id FROM matching ORDER BY id LIMIT ?) AS selected", selection.limit.unwrap_or(u64::MAX));
    sql!("(WITH matching AS MATERIALIZED (").then(matching(selection, max_replays, now)).then(oldest)
}

async fn open_replays(tx: &Tx) -> Result<Vec<Replay>, StoreError> {
    tx.all(sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE ended_at IS NULL ORDER BY id")), replay).await
}

async fn find(tx: &Tx, id: ReplayId) -> Result<Option<Replay>, StoreError> {
    tx.first(sql!(format!("SELECT {COLUMNS} FROM remito_replays WHERE id = ?"), id), replay).await
}

impl Store {
    pub(crate) async fn count_replayable(&self, selection: &Selection) -> Result<u64, StoreError> {
        let matching = matching(selection, self.rules().replay.max_replays, self.clock().now());
        let count =
            self.read().await?.value(sql!("SELECT count(*) FROM (").then(matching).then(sql!(") AS matching"))).await?;
        Ok(count.unwrap_or(0).min(selection.limit.unwrap_or(u64::MAX)))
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
        open_replays(&self.read().await?).await
    }
}

impl Unit<'_> {
    /// Takes this unit's turn at the replays, and returns those that have not ended, oldest first.
    pub(crate) async fn lock_replays(&mut self) -> Result<Vec<Replay>, StoreError> {
        self.tx.exclude_others(Job::Replays).await?;
        open_replays(&self.tx).await
    }

    pub(crate) async fn replay(&self, id: ReplayId) -> Result<Option<Replay>, StoreError> {
        find(&self.tx, id).await
    }

    /// Gives the selected dead letters to a replay, and returns how many there were.
    pub(crate) async fn take_for_replay(&self, id: ReplayId, selection: &Selection) -> Result<u64, StoreError> {
        let take = sql!("INSERT INTO remito_replay_items (message_id, replay_id, released) SELECT id, ?, 0 FROM", id)
            .then(selected(selection, self.rules().replay.max_replays, self.now))
            // It may have died again since an earlier replay released it.
            .then(sql!(
                "WHERE true ON CONFLICT (message_id) DO UPDATE SET replay_id = excluded.replay_id, released = 0"
            ));
        self.tx.run(take).await
    }

    pub(crate) async fn save_replay(&self, r: &Replay) -> Result<(), StoreError> {
        let upsert = format!(
            "INSERT INTO remito_replays ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE \
             SET status = excluded.status, released = excluded.released, skipped = excluded.skipped, \
             next_batch_at = excluded.next_batch_at, ended_at = excluded.ended_at"
        );
        let (id, at) = (r.id, r.created_at);
        self.tx
            .run(sql!(
                upsert,
                id,
                r.status,
                r.automatic,
                &r.actor,
                r.count,
                r.released,
                r.skipped,
                at,
                r.next_batch_at,
                r.ended_at
            ))
            .await?;
        if r.ended_at.is_some() {
            self.tx.run(sql!("DELETE FROM remito_replay_items WHERE replay_id = ?", id)).await?;
        }
        Ok(())
    }

    /// A replay's record lasts as long as a message that it closed could.
    pub(crate) async fn forget_old_replays(&self) -> Result<(), StoreError> {
        let too_old = self.now - self.rules().retention.messages;
        self.tx.run(sql!("DELETE FROM remito_replays WHERE ended_at < ?", too_old)).await.map(drop)
    }

    /// Locks the messages of a replay's next batch.
    pub(crate) async fn lock_next_batch(&mut self, id: ReplayId) -> Result<Vec<MessageId>, StoreError> {
        let query = "SELECT message_id FROM remito_replay_items WHERE replay_id = ? AND released = 0 ORDER BY message_id LIMIT ?";
        let ids = self.tx.all(sql!(query, id, self.rules().replay.batch_size), Row::get).await?;
        self.lock(ids.iter().copied()).await?;
        Ok(ids)
    }

    pub(crate) async fn mark_released(&self, ids: &[MessageId]) -> Result<(), StoreError> {
        self.tx.run_among("UPDATE remito_replay_items SET released = 1 WHERE message_id IN ?", ids).await
    }

    /// Locks the messages that a replay has released and that have not been tried since.
    pub(crate) async fn lock_released_untried(&mut self, id: ReplayId) -> Result<Vec<MessageId>, StoreError> {
        let query = "SELECT s.id FROM remito_replay_items taken CROSS JOIN remito_states s \
            WHERE taken.replay_id = ? AND taken.released = 1 AND s.id = taken.message_id AND s.state = 'PENDING'";
        let mut ids: Vec<MessageId> = self.tx.all(sql!(query, id), Row::get).await?;
        self.lock(ids.iter().copied()).await?;
        ids.retain(|message| {
            self.message(*message)
                .and_then(|message| message.progress.replaying)
                .is_some_and(|replaying| replaying.replay == id)
        });
        Ok(ids)
    }
}
