//! Cancels that cancelled nothing. They belong to no message, so they have a record of their own.

use serde::Serialize;
use utoipa::ToSchema;

use super::cell::stored_as;
use super::sql::{Table, sql};
use super::{Store, StoreError, Unit};
use crate::domain::ids::Source;
use crate::domain::note::Missed;
use crate::domain::time::Timestamp;

stored_as!(Text(String): Missed; |value| value.as_str().to_owned(), |column| column.parse().ok());

/// A cancel by external ID that cancelled nothing.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Notice {
    pub(crate) at: Timestamp,
    /// Who asked for the cancel.
    pub(crate) source: Source,
    pub(crate) external_id: String,
    pub(crate) why: Missed,
    pub(crate) detail: String,
}

impl Unit<'_> {
    pub(crate) async fn add_notice(&self, source: &Source, external_id: &str, why: Missed) -> Result<(), StoreError> {
        let insert = "INSERT INTO remito_notices (id, at, source, external_id, why) VALUES (?, ?, ?, ?, ?)";
        self.tx.run(sql!(insert, self.shared.clock.new_id(), self.now, source, external_id, why)).await.map(drop)
    }

    /// A notice lasts as long as a message would. Removes up to `limit`, and returns how many.
    pub(crate) async fn forget_old_notices(&self, limit: usize) -> Result<usize, StoreError> {
        let delete =
            "DELETE FROM remito_notices WHERE at < ? AND id IN (SELECT id FROM remito_notices ORDER BY id LIMIT ?)";
        Ok(self.tx.run(sql!(delete, self.now - self.rules().retention.messages, limit)).await? as usize)
    }
}

impl Store {
    /// Newest first.
    pub(crate) async fn notices(
        &self,
        external_ids: &[String],
        source: Option<&Source>,
        limit: usize,
    ) -> Result<Vec<Notice>, StoreError> {
        let query = sql!(
            "SELECT at, source, external_id, why FROM remito_notices WHERE external_id IN ?",
            Table::of(external_ids)
        )
        .and("source = ?", source)
        // Sorted by an expression, so that no plan walks every notice to get the order.
        .then(sql!("ORDER BY at + 0 DESC, id DESC LIMIT ?", limit));
        let tx = self.read().await?;
        tx.readable(query, |row| {
            let (at, source, external_id, why) = (row.get()?, row.get()?, row.get()?, row.get::<Missed>()?);
            Ok(Notice { detail: why.in_english(&source), at, source, external_id, why })
        })
        .await
    }
}
