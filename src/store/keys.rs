//! API keys. Only a hash of each token is kept.

use serde::Serialize;

use super::pools::Purpose;
use super::sql::sql;
use super::transaction::Job;
use super::{Store, StoreError, Unit};
use crate::domain::ids::Source;
use crate::domain::key::{Caller, Role};
use crate::domain::time::Timestamp;

/// A key, without its token.
#[derive(Debug, Serialize)]
pub(crate) struct Key {
    pub(crate) name: Source,
    pub(crate) role: Role,
    pub(crate) created_at: Timestamp,
    pub(crate) revoked_at: Option<Timestamp>,
}

impl Unit<'_> {
    /// False if a key in use already has this name.
    pub(crate) async fn add_key(&self, holder: &Caller, token_hash: &str) -> Result<bool, StoreError> {
        let insert =
            "INSERT INTO remito_keys (token_hash, name, role, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
        Ok(self.tx.run(sql!(insert, token_hash, &holder.name, holder.role, self.now)).await? == 1)
    }

    /// False if no key in use has this name.
    pub(crate) async fn revoke_key(&self, name: &str) -> Result<bool, StoreError> {
        let update = "UPDATE remito_keys SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL";
        Ok(self.tx.run(sql!(update, self.now, name)).await? == 1)
    }

    /// Whether no key was ever made. Instances that start together ask in turn.
    pub(crate) async fn has_never_had_a_key(&self) -> Result<bool, StoreError> {
        self.tx.exclude_others(Job::FirstKey).await?;
        Ok(self.tx.value::<u64>(sql!("SELECT count(*) FROM remito_keys")).await? == Some(0))
    }
}

impl Store {
    pub(crate) async fn key_holder(&self, token_hash: &str) -> Result<Option<Caller>, StoreError> {
        let query = sql!("SELECT name, role FROM remito_keys WHERE token_hash = ? AND revoked_at IS NULL", token_hash);
        self.read_for(Purpose::Work).await?.first(query, |row| Ok(Caller { name: row.get()?, role: row.get()? })).await
    }

    pub(crate) async fn keys(&self) -> Result<Vec<Key>, StoreError> {
        let query = sql!("SELECT name, role, created_at, revoked_at FROM remito_keys ORDER BY name, created_at");
        let tx = self.read().await?;
        tx.readable(query, |row| {
            Ok(Key { name: row.get()?, role: row.get()?, created_at: row.get()?, revoked_at: row.optional()? })
        })
        .await
    }
}
