//! API keys. Only a hash of each token is kept.

use std::collections::HashMap;

use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect};
use serde::Serialize;

use self::row::{Column, Entity, Model};
use super::db::advisory::Job;
use super::db::pools::Purpose;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::access::{Caller, Role};
use crate::domain::ids::Source;
use crate::domain::time::Timestamp;

mod row {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, DeriveEntityModel)]
    #[sea_orm(table_name = "remito_keys")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub token_hash: String,
        pub name: String,
        pub role: String,
        pub created_at: i64,
        pub revoked_at: Option<i64>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// A key, without its token.
#[derive(Debug, Serialize)]
pub(crate) struct Key {
    pub(crate) name: Source,
    pub(crate) role: Role,
    pub(crate) created_at: Timestamp,
    pub(crate) revoked_at: Option<Timestamp>,
}

/// False if a key in use already has this name.
pub(crate) async fn add(tx: &Tx, holder: &Caller, token_hash: &str) -> Result<bool, StoreError> {
    let (token_hash, name, role) = (token_hash.to_owned(), holder.name.to_string(), holder.role.to_string());
    let key = Model { token_hash, name, role, created_at: tx.now().millis(), revoked_at: None };
    let insert = Entity::insert(key.into_active_model()).on_conflict(OnConflict::new().do_nothing().to_owned());
    Ok(tx.change(insert).await? == 1)
}

/// False if no key in use has this name.
pub(crate) async fn revoke(tx: &Tx, name: &str) -> Result<bool, StoreError> {
    let update = Entity::update_many().col_expr(Column::RevokedAt, Expr::value(tx.now().millis()));
    Ok(tx.change(update.filter(Column::Name.eq(name)).filter(Column::RevokedAt.is_null())).await? == 1)
}

/// Instances that start together ask in turn.
pub(crate) async fn none_was_ever_made(tx: &Tx) -> Result<bool, StoreError> {
    tx.exclude_others(Job::FirstKey).await?;
    Ok(tx.models(Entity::find().limit(1), Some).await?.is_empty())
}

/// Those of these keys that are in use, by their hashes.
pub(crate) async fn holders(
    database: &Database,
    token_hashes: Vec<String>,
) -> Result<HashMap<String, Caller>, StoreError> {
    let select = Entity::find().filter(Column::TokenHash.is_in(token_hashes)).filter(Column::RevokedAt.is_null());
    let holder = |key: Model| Some((key.token_hash, Caller::new(key.name.as_str().into(), key.role.parse().ok()?)));
    Ok(database.begin_for(Purpose::Work).await?.models(select, holder).await?.into_iter().collect())
}

pub(crate) async fn holder(database: &Database, token_hash: &str) -> Result<Option<Caller>, StoreError> {
    Ok(holders(database, vec![token_hash.to_owned()]).await?.remove(token_hash))
}

/// The key in use that has this name.
pub(crate) async fn named(database: &Database, name: &Source) -> Result<Option<Caller>, StoreError> {
    let select = Entity::find().filter(Column::Name.eq(name.as_str())).filter(Column::RevokedAt.is_null());
    let holder = |key: Model| Some(Caller::new(name.clone(), key.role.parse().ok()?));
    Ok(database.begin_for(Purpose::Work).await?.models(select, holder).await?.pop())
}

pub(crate) async fn all(database: &Database) -> Result<Vec<Key>, StoreError> {
    all_in(&database.read().await?).await
}

pub(super) async fn all_in(tx: &Tx) -> Result<Vec<Key>, StoreError> {
    let key = |key: Model| {
        let (created_at, revoked_at) =
            (Timestamp::from_millis(key.created_at), key.revoked_at.map(Timestamp::from_millis));
        Some(Key { name: key.name.as_str().into(), role: key.role.parse().ok()?, created_at, revoked_at })
    };
    tx.models(Entity::find().order_by_asc(Column::Name).order_by_asc(Column::CreatedAt), key).await
}
