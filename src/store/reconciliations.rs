//! The record of each reconciliation run.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::db::cell::Json;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::ids::Actor;
use crate::domain::time::Timestamp;

const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// What a run did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub(crate) struct RunCounts {
    /// Kept webhook events that found their message.
    pub(crate) matched: usize,
    /// Lapsed leases.
    pub(crate) rescued: usize,
    pub(crate) expired: usize,
    pub(crate) exhausted: usize,
    /// Questions put to providers.
    pub(crate) looked_up: usize,
    /// Messages that an answer closed.
    pub(crate) closed: usize,
    /// Messages put back to be sent again.
    pub(crate) requeued: usize,
    pub(crate) unconfirmed: usize,
    /// Dead letters that a replay released.
    pub(crate) replayed: usize,
    /// Messages that passed `retention.content`.
    pub(crate) swept: usize,
    /// Messages removed after `retention.messages`.
    pub(crate) purged: usize,
}

/// One reconciliation run.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Reconciliation {
    /// `reconciler` for a scheduled run.
    pub(crate) actor: Actor,
    pub(crate) started_at: Timestamp,
    pub(crate) ended_at: Timestamp,
    #[serde(flatten)]
    pub(crate) counts: RunCounts,
}

pub(crate) async fn add(tx: &Tx, run: &Reconciliation) -> Result<(), StoreError> {
    let insert = "INSERT INTO remito_reconciliations (id, actor, started_at, ended_at, counts) VALUES (?, ?, ?, ?, ?)";
    tx.run(sql!(insert, tx.new_id(), &run.actor, run.started_at, run.ended_at, Json(&run.counts))).await?;
    let trim = "DELETE FROM remito_reconciliations WHERE ended_at < ? AND id IN (SELECT id FROM remito_reconciliations ORDER BY id LIMIT 100)";
    tx.run(sql!(trim, tx.now() - KEPT_FOR)).await.map(drop)
}

/// Newest first.
pub(crate) async fn latest(database: &Database, limit: usize) -> Result<Vec<Reconciliation>, StoreError> {
    let query =
        sql!("SELECT actor, started_at, ended_at, counts FROM remito_reconciliations ORDER BY id DESC LIMIT ?", limit);
    let tx = database.read().await?;
    tx.readable(query, |row| {
        Ok(Reconciliation {
            actor: row.get()?,
            started_at: row.get()?,
            ended_at: row.get()?,
            counts: row.get::<Json<_>>()?.0,
        })
    })
    .await
}
