//! Cancels that cancelled nothing. They belong to no message, so they have a record of their own.

use serde::Serialize;
use utoipa::ToSchema;

use super::db::cell::stored_as;
use super::db::sql::{Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::ids::Source;
use crate::domain::time::Timestamp;
use crate::domain::timeline::note::Missed;

stored_as!(words: Missed);

/// A cancel by external ID or batch label that cancelled nothing.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Notice {
    pub(crate) at: Timestamp,
    /// Who asked for the cancel.
    pub(crate) source: Source,
    /// The external ID or batch label that it named.
    pub(crate) external_id: String,
    pub(crate) why: Missed,
    pub(crate) detail: String,
}

pub(crate) async fn add(tx: &Tx, source: &Source, external_id: &str, why: Missed) -> Result<(), StoreError> {
    let insert = "INSERT INTO remito_notices (id, at, source, external_id, why) VALUES (?, ?, ?, ?, ?)";
    tx.run(sql!(insert, tx.new_id(), tx.now(), source, external_id, why)).await.map(drop)
}

/// A notice lasts as long as a message would. Removes up to `limit`, and returns how many.
pub(crate) async fn forget_old(tx: &Tx, before: Timestamp, limit: usize) -> Result<usize, StoreError> {
    let delete =
        "DELETE FROM remito_notices WHERE at < ? AND id IN (SELECT id FROM remito_notices ORDER BY id LIMIT ?)";
    Ok(tx.run(sql!(delete, before, limit)).await? as usize)
}

/// Newest first. With a `source`, only its own, which say nothing of other sources.
pub(crate) async fn about(
    database: &Database,
    external_ids: &[String],
    source: Option<&Source>,
    limit: usize,
) -> Result<Vec<Notice>, StoreError> {
    let query =
        sql!("SELECT at, source, external_id, why FROM remito_notices WHERE external_id IN ?", Table::of(external_ids))
            .and("source = ?", source)
            // Sorted by an expression, so that no plan walks every notice to get the order.
            .then(sql!("ORDER BY at + 0 DESC, id DESC LIMIT ?", limit));
    let (tx, confined) = (database.read().await?, source.is_some());
    tx.readable(query, |row| {
        let (at, source, external_id, why) = (row.get()?, row.get()?, row.get()?, row.get::<Missed>()?);
        let why = if confined { why.without_others() } else { why };
        Ok(Notice { detail: why.in_english(&source), at, source, external_id, why })
    })
    .await
}
