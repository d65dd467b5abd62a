//! Browsers that are signed in to the console. Only a hash of each session's token is kept.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use self::row::{Column, Entity, Model};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::access::person::Person;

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
        pub person: Option<String>,
        pub person_groups: Option<String>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// Who opened a session.
pub(crate) struct Opener {
    /// Of the key, or of the issuer that vouched for `person`.
    pub(crate) key_hash: String,
    pub(crate) person: Option<Person>,
}

/// Also forgets the sessions that have run out.
pub(crate) async fn add(tx: &Tx, token_hash: &str, opener: Opener, life: Duration) -> Result<(), StoreError> {
    let (created_at, expires_at) = (tx.now().millis(), (tx.now() + life).millis());
    tx.change(Entity::delete_many().filter(Column::ExpiresAt.lte(created_at))).await?;
    let Opener { key_hash, person } = opener;
    let (person, person_groups) =
        person.map(|it| (it.name.to_string(), serde_json::Value::from(it.groups).to_string())).unzip();
    let session = Model { token_hash: token_hash.to_owned(), key_hash, created_at, expires_at, person, person_groups };
    tx.change(Entity::insert(session.into_active_model())).await.map(drop)
}

pub(crate) async fn remove(tx: &Tx, token_hash: &str) -> Result<(), StoreError> {
    tx.change(Entity::delete_many().filter(Column::TokenHash.eq(token_hash))).await.map(drop)
}

/// `None` if the session has run out. A person whose groups cannot be read has none.
pub(crate) async fn opener(database: &Database, token_hash: &str) -> Result<Option<Opener>, StoreError> {
    let select = Entity::find_by_id(token_hash).filter(Column::ExpiresAt.gt(database.clock().now().millis()));
    let opener = |Model { key_hash, person, person_groups, .. }| {
        let groups = person_groups.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        Some(Opener { key_hash, person: person.map(|name| Person { name: name.as_str().into(), groups }) })
    };
    Ok(database.read().await?.models(select, opener).await?.pop())
}
