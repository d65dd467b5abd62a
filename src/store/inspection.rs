//! What the simulation reads and does behind the store's back.

use super::sql::sql;
use super::transaction::Row;
use super::{Store, StoreError, rows};
use crate::domain::ids::MessageId;
use crate::domain::view::Record;

/// One consistent view of everything that has been accepted.
pub(crate) struct Holdings {
    /// Oldest first.
    pub(crate) records: Vec<Record>,
    /// The external IDs in `pending_notifications`.
    pub(crate) undrained: Vec<String>,
}

impl Store {
    pub(crate) async fn holdings(&self) -> Result<Holdings, StoreError> {
        let tx = self.read().await?;
        Ok(Holdings {
            records: tx.all(sql!(format!("{} ORDER BY m.id", rows::select_records())), rows::record).await?,
            undrained: tx.all(sql!("SELECT external_id FROM pending_notifications"), Row::get).await?,
        })
    }

    /// While this is on, a transaction that moves a message fails at its last statement, with all
    /// its other writes made and not committed.
    pub(crate) async fn fail_before_commits(&self, on: bool) -> Result<(), StoreError> {
        let (from, to) = if on { ("remito_tallies", "remito_hidden") } else { ("remito_hidden", "remito_tallies") };
        let unit = self.begin().await?;
        unit.tx.run(sql!(format!("ALTER TABLE {from} RENAME TO {to}"))).await?;
        unit.tx.commit().await
    }
}

impl Store {
    /// Damages one column of a message's rows, as a bad disk or a careless hand might.
    pub(crate) async fn spoil(&self, id: MessageId, table: &str, column: &str) -> Result<(), StoreError> {
        let unit = self.begin().await?;
        unit.tx.run(sql!(format!("UPDATE {table} SET {column} = '{{spoilt' WHERE id = ?"), id)).await?;
        unit.tx.commit().await
    }
}
