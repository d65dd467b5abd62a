//! Who did what, for the actions that belong to no one message's timeline.

use serde::Serialize;
use utoipa::ToSchema;

use super::cell::stored_as;
use super::sql::sql;
use super::{Store, StoreError, Unit};
use crate::domain::ids::Actor;
use crate::domain::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

words! {
    /// Something that an operator or support did.
    pub(crate) enum Action {
        KeyCreated = "key_created",
        KeyRevoked = "key_revoked",
        ProviderPaused = "provider_paused",
        ProviderResumed = "provider_resumed",
        SuppressionAdded = "suppression_added",
        SuppressionLifted = "suppression_lifted",
        ReplayStarted = "replay_started",
        ReplayStopped = "replay_stopped",
        RecipientErased = "recipient_erased",
        CallbacksRetried = "callbacks_retried",
    }
}

stored_as!(Text(String): Action; |value| value.as_str().to_owned(), |column| column.parse().ok());

/// One action on record.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct AuditEntry {
    pub(crate) at: Timestamp,
    pub(crate) actor: Actor,
    pub(crate) action: Action,
    /// The key, provider, recipient or replay acted on. Null once a recipient is erased.
    pub(crate) subject: Option<String>,
}

impl Unit<'_> {
    /// `recipient` is given when `subject` is an address, so that erasure can find it.
    pub(crate) async fn audit(
        &self,
        by: &Actor,
        action: Action,
        subject: &str,
        recipient: Option<RecipientKey>,
    ) -> Result<(), StoreError> {
        let insert =
            "INSERT INTO remito_audit (id, at, actor, action, subject, recipient_key) VALUES (?, ?, ?, ?, ?, ?)";
        self.tx.run(sql!(insert, self.shared.clock.new_id(), self.now, by, action, subject, recipient)).await.map(drop)
    }
}

impl Store {
    /// The latest actions, newest first.
    pub(crate) async fn audit_trail(&self, limit: usize) -> Result<Vec<AuditEntry>, StoreError> {
        let query = sql!("SELECT at, actor, action, subject FROM remito_audit ORDER BY id DESC LIMIT ?", limit);
        let entry = |row: &mut super::transaction::Row| {
            Ok(AuditEntry { at: row.get()?, actor: row.get()?, action: row.get()?, subject: row.optional()? })
        };
        self.read().await?.readable(query, entry).await
    }
}
