//! Browsers that are signed in to the console. Only a hash of each session's token is kept.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use self::row::{Column, Entity, Model};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};

mod row {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, DeriveEntityModel)]
    #[sea_orm(table_name = "remito_console_sessions")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub token_hash: String,
        pub key_hash: String,
        pub created_at: i64,
        pub expires_at: i64,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// Also forgets the sessions that have run out.
pub(crate) async fn add(tx: &Tx, token_hash: &str, key_hash: &str, life: Duration) -> Result<(), StoreError> {
    let (created_at, expires_at) = (tx.now().millis(), (tx.now() + life).millis());
    tx.change(Entity::delete_many().filter(Column::ExpiresAt.lte(created_at))).await?;
    let session = Model { token_hash: token_hash.to_owned(), key_hash: key_hash.to_owned(), created_at, expires_at };
    tx.change(Entity::insert(session.into_active_model())).await.map(drop)
}

pub(crate) async fn remove(tx: &Tx, token_hash: &str) -> Result<(), StoreError> {
    tx.change(Entity::delete_many().filter(Column::TokenHash.eq(token_hash))).await.map(drop)
}

/// The hash of the key that opened a session, unless the session has run out.
pub(crate) async fn key_of(database: &Database, token_hash: &str) -> Result<Option<String>, StoreError> {
    let select = Entity::find_by_id(token_hash).filter(Column::ExpiresAt.gt(database.clock().now().millis()));
    Ok(database.read().await?.models(select, |session| Some(session.key_hash)).await?.pop())
}
