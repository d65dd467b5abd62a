//! What the simulation reads and does behind the store's back.

use super::sql::sql;
use super::transaction::Row;
use super::{Store, StoreError, Unit, rows};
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

impl Unit<'_> {
    /// This transaction, as an application's own.
    pub(crate) fn as_application(&self) -> &impl sea_orm::ConnectionTrait {
        self.tx.connection()
    }
}
