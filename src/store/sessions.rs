//! Browsers that are signed in to the console. Only a hash of each session's token is kept.

use std::time::Duration;

use super::sql::sql;
use super::{Store, StoreError, Unit};

impl Unit<'_> {
    /// Also forgets the sessions that have run out.
    pub(crate) async fn add_session(&self, token_hash: &str, key_hash: &str, life: Duration) -> Result<(), StoreError> {
        self.tx.run(sql!("DELETE FROM remito_sessions WHERE expires_at <= ?", self.now)).await?;
        let insert = "INSERT INTO remito_sessions (token_hash, key_hash, created_at, expires_at) VALUES (?, ?, ?, ?)";
        self.tx.run(sql!(insert, token_hash, key_hash, self.now, self.now + life)).await.map(drop)
    }

    pub(crate) async fn remove_session(&self, token_hash: &str) -> Result<(), StoreError> {
        self.tx.run(sql!("DELETE FROM remito_sessions WHERE token_hash = ?", token_hash)).await.map(drop)
    }
}

impl Store {
    /// The hash of the key that opened a session, unless the session has run out.
    pub(crate) async fn session_key(&self, token_hash: &str) -> Result<Option<String>, StoreError> {
        let query = "SELECT key_hash FROM remito_sessions WHERE token_hash = ? AND expires_at > ?";
        self.read().await?.value(sql!(query, token_hash, self.clock().now())).await
    }
}
