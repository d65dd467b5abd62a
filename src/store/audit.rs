//! Who did what, for the actions that belong to no one message's timeline.

use sea_orm::{EntityTrait, IntoActiveModel, QueryOrder, QuerySelect};
use serde::Serialize;
use utoipa::ToSchema;

use self::row::{Column, Entity, Model};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::ids::Actor;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

words! {
    /// Something that an operator or support did.
    pub(crate) enum Action {
        KeyCreated = "key_created",
        KeyRevoked = "key_revoked",
        KeyRotated = "key_rotated",
        PersonSignedIn = "person_signed_in",
        ProviderPaused = "provider_paused",
        ProviderResumed = "provider_resumed",
        SuppressionAdded = "suppression_added",
        SuppressionLifted = "suppression_lifted",
        ListLeft = "list_left",
        ListRejoined = "list_rejoined",
        ReplayStarted = "replay_started",
        ReplayStopped = "replay_stopped",
        RecipientErased = "recipient_erased",
        CallbacksRetried = "callbacks_retried",
    }
}

mod row {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, DeriveEntityModel)]
    #[sea_orm(table_name = "remito_audit_trail")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub at: i64,
        pub actor: String,
        pub action: String,
        pub subject: Option<String>,
        pub recipient_key: Option<Uuid>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// One action on record.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct AuditEntry {
    pub(crate) at: Timestamp,
    pub(crate) actor: Actor,
    pub(crate) action: Action,
    /// The key, provider, recipient or replay acted on. Null once a recipient is erased.
    pub(crate) subject: Option<String>,
}

/// `recipient` is given when `subject` is an address, so that erasure can find it.
pub(crate) async fn add(
    tx: &Tx,
    by: &Actor,
    action: Action,
    subject: &str,
    recipient: Option<RecipientKey>,
) -> Result<(), StoreError> {
    let entry = Model {
        id: tx.new_id(),
        at: tx.now().millis(),
        actor: by.to_string(),
        action: action.to_string(),
        subject: Some(subject.to_owned()),
        recipient_key: recipient.map(|key| key.0),
    };
    tx.change(Entity::insert(entry.into_active_model())).await.map(drop)
}

/// An entry for each of these recipients, in one statement. One that has been erased is `None`.
pub(crate) async fn add_for_each(
    tx: &Tx,
    by: &Actor,
    action: Action,
    recipients: Vec<Option<(String, RecipientKey)>>,
) -> Result<(), StoreError> {
    let (at, actor, action) = (tx.now().millis(), by.to_string(), action.to_string());
    let entry = |recipient: Option<(String, RecipientKey)>| {
        let (subject, recipient_key) = recipient.map(|(address, key)| (address, key.0)).unzip();
        Model { id: tx.new_id(), at, actor: actor.clone(), action: action.clone(), subject, recipient_key }
            .into_active_model()
    };
    if !recipients.is_empty() {
        tx.change(Entity::insert_many(recipients.into_iter().map(entry).collect::<Vec<_>>())).await?;
    }
    Ok(())
}

/// Newest first.
pub(crate) async fn latest(database: &Database, limit: usize) -> Result<Vec<AuditEntry>, StoreError> {
    let entry = |Model { at, actor, action, subject, .. }| {
        Some(AuditEntry {
            at: Timestamp::from_millis(at),
            actor: actor.as_str().into(),
            action: action.parse().ok()?,
            subject,
        })
    };
    database.read().await?.models(Entity::find().order_by_desc(Column::Id).limit(limit as u64), entry).await
}
