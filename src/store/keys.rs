//! API keys. Only a hash of each token is kept.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ColumnTrait, Condition, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, Select};
use serde::Serialize;

use self::row::{Column, Entity, Model};
use super::db::advisory::AdvisoryLock;
use super::db::pools::Purpose;
use super::db::sql::cells;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::access::scope::{KeyScope, listed};
use crate::domain::access::{Caller, Role};
use crate::domain::ids::Source;
use crate::domain::limit::Limit;
use crate::domain::text;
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
        pub expires_at: Option<i64>,
        pub replaced_at: Option<i64>,
        pub last_used_at: Option<i64>,
        pub channels: Option<String>,
        pub max_priority: Option<String>,
        pub senders: Option<String>,
        pub quota: Option<String>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// A key, without its tokens.
#[derive(Debug, Serialize)]
pub(crate) struct Key {
    pub(crate) name: Source,
    pub(crate) role: Role,
    pub(crate) created_at: Timestamp,
    pub(crate) revoked_at: Option<Timestamp>,
    pub(crate) expires_at: Option<Timestamp>,
    /// With any of its tokens.
    pub(crate) last_used_at: Option<Timestamp>,
    pub(crate) rotated_at: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) scope: KeyScope,
    pub(crate) quota: Option<Limit>,
    /// Those that were rotated out and still work.
    pub(crate) old_tokens: Vec<OldToken>,
    /// That of its newest token.
    #[serde(skip)]
    pub(crate) version: String,
}

impl Key {
    pub(crate) fn works_at(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && lasts_past(self.expires_at, now)
    }
}

fn lasts_past(expires_at: Option<Timestamp>, now: Timestamp) -> bool {
    expires_at.is_none_or(|at| now < at)
}

#[derive(Debug, Serialize)]
pub(crate) struct OldToken {
    pub(crate) expires_at: Timestamp,
    pub(crate) last_used_at: Option<Timestamp>,
}

/// A token that has not been revoked.
#[derive(Clone)]
pub(crate) struct Token {
    pub(crate) hash: String,
    pub(crate) holder: Caller,
    pub(crate) expires_at: Option<Timestamp>,
}

impl Token {
    pub(crate) fn works_at(&self, now: Timestamp) -> bool {
        lasts_past(self.expires_at, now)
    }

    /// Tells it from every other token, and may be shown.
    pub(crate) fn version(&self) -> String {
        hex::encode(text::digest(&["version", &self.hash]))
    }
}

fn time(millis: Option<i64>) -> Option<Timestamp> {
    millis.map(Timestamp::from_millis)
}

/// `None` if any part cannot be read, so that damage never widens a scope.
fn token(key: Model) -> Option<Token> {
    fn one<T: FromStr>(text: Option<String>) -> Option<Option<T>> {
        text.map(|text| text.parse()).transpose().ok()
    }
    fn several<T: FromStr>(text: Option<String>) -> Option<Option<Vec<T>>> {
        text.map(|text| text.split(',').map(str::parse).collect()).transpose().ok()
    }
    let scope = KeyScope {
        channels: several(key.channels)?,
        max_priority: one(key.max_priority)?,
        from: several(key.senders)?,
    };
    let holder =
        Caller { scope, quota: one(key.quota)?, ..Caller::new(key.name.as_str().into(), key.role.parse().ok()?) };
    Some(Token { hash: key.token_hash, holder, expires_at: time(key.expires_at) })
}

/// False if a key in use already has this name.
pub(crate) async fn add(tx: &Tx, Token { hash, holder, expires_at }: &Token) -> Result<bool, StoreError> {
    let key = Model {
        token_hash: hash.clone(),
        name: holder.name.to_string(),
        role: holder.role.to_string(),
        created_at: tx.now().millis(),
        revoked_at: None,
        expires_at: expires_at.map(Timestamp::millis),
        replaced_at: None,
        last_used_at: None,
        channels: holder.scope.channels.as_deref().map(listed),
        max_priority: holder.scope.max_priority.map(|priority| priority.to_string()),
        senders: holder.scope.from.as_deref().map(listed),
        quota: holder.quota.map(String::from),
    };
    let insert = Entity::insert(key.into_active_model()).on_conflict(OnConflict::new().do_nothing().to_owned());
    Ok(tx.change(insert).await? == 1)
}

fn unrevoked(name: &str) -> Condition {
    Condition::all().add(Column::Name.eq(name)).add(Column::RevokedAt.is_null())
}

fn newest_token(name: &str) -> Select<Entity> {
    Entity::find().filter(unrevoked(name)).filter(Column::ReplacedAt.is_null())
}

/// The newest token of a key that has not been revoked. Until the transaction ends, nobody else rotates or revokes a key.
pub(crate) async fn lock(tx: &Tx, name: &str) -> Result<Option<Token>, StoreError> {
    tx.exclude_others(AdvisoryLock::Keys).await?;
    Ok(tx.models(newest_token(name), token).await?.pop())
}

/// Gives a [locked](lock) key a new token, and ends all its others by `old_until`.
pub(crate) async fn rotate(tx: &Tx, new: &Token, old_until: Timestamp) -> Result<(), StoreError> {
    let name = new.holder.name.as_str();
    let key = tx.models(newest_token(name), Some).await?.pop().ok_or(StoreError::Unreadable("key"))?;
    let set = |column, at: Timestamp| {
        Entity::update_many().col_expr(column, Expr::value(at.millis())).filter(unrevoked(name))
    };
    let ends_later = Condition::any().add(Column::ExpiresAt.is_null()).add(Column::ExpiresAt.gt(old_until.millis()));
    tx.change(set(Column::ExpiresAt, old_until).filter(ends_later)).await?;
    tx.change(set(Column::ReplacedAt, tx.now()).filter(Column::ReplacedAt.is_null())).await?;
    let expires_at = new.expires_at.map(Timestamp::millis);
    let key = Model { token_hash: new.hash.clone(), expires_at, last_used_at: None, ..key };
    tx.change(Entity::insert(key.into_active_model())).await.map(drop)
}

/// Ends all its tokens. False if no key in use has this name.
pub(crate) async fn revoke(tx: &Tx, name: &str) -> Result<bool, StoreError> {
    tx.exclude_others(AdvisoryLock::Keys).await?;
    let update = Entity::update_many().col_expr(Column::RevokedAt, Expr::value(tx.now().millis()));
    Ok(tx.change(update.filter(unrevoked(name))).await? > 0)
}

/// Whether a key with this name was made at that time or later, even if it has been revoked since.
pub(crate) async fn was_made_since(tx: &Tx, name: &Source, since: Timestamp) -> Result<bool, StoreError> {
    tx.exclude_others(AdvisoryLock::Keys).await?;
    let made = Entity::find().filter(Column::Name.eq(name.as_str())).filter(Column::CreatedAt.gte(since.millis()));
    Ok(!tx.models(made.limit(1), Some).await?.is_empty())
}

/// Instances that start together ask in turn.
pub(crate) async fn none_was_ever_made(tx: &Tx) -> Result<bool, StoreError> {
    tx.exclude_others(AdvisoryLock::Keys).await?;
    Ok(tx.models(Entity::find().limit(1), Some).await?.is_empty())
}

async fn working(database: &Database, select: Select<Entity>) -> Result<Vec<Token>, StoreError> {
    let tx = database.begin_for(Purpose::Work).await?;
    Ok(tx.models(select, token).await?.into_iter().filter(|token| token.works_at(tx.now())).collect())
}

/// Those of these tokens that work now, by their hashes.
pub(crate) async fn tokens(database: &Database, hashes: Vec<String>) -> Result<HashMap<String, Token>, StoreError> {
    let select = Entity::find().filter(Column::TokenHash.is_in(hashes)).filter(Column::RevokedAt.is_null());
    Ok(working(database, select).await?.into_iter().map(|token| (token.hash.clone(), token)).collect())
}

pub(crate) async fn working_hashes(database: &Database) -> Result<HashSet<String>, StoreError> {
    let all = working(database, Entity::find().filter(Column::RevokedAt.is_null())).await?;
    Ok(all.into_iter().map(|token| token.hash).collect())
}

pub(crate) async fn with_hash(database: &Database, hash: &str) -> Result<Option<Token>, StoreError> {
    Ok(tokens(database, vec![hash.to_owned()]).await?.remove(hash))
}

/// The newest token of the key in use that has this name.
pub(crate) async fn named(database: &Database, name: &Source) -> Result<Option<Token>, StoreError> {
    Ok(working(database, newest_token(name.as_str())).await?.pop())
}

/// Records when the tokens with these hashes were last used. Writers take turns, so that none deadlocks with another.
pub(crate) async fn note_uses(database: &Database, uses: &[(String, Timestamp)]) -> Result<(), StoreError> {
    let tx = database.begin_for(Purpose::Write).await?;
    tx.exclude_others(AdvisoryLock::Keys).await?;
    let update = "UPDATE remito_keys SET last_used_at = given.at FROM ? AS given \
        WHERE token_hash = given.hash AND coalesce(last_used_at, 0) < given.at";
    tx.run_over(update, "hash, at", uses.iter().map(|(hash, at)| cells![hash, at]).collect()).await?;
    tx.commit().await
}

pub(crate) async fn all(database: &Database) -> Result<Vec<Key>, StoreError> {
    all_in(&database.read().await?).await
}

pub(super) async fn all_in(tx: &Tx) -> Result<Vec<Key>, StoreError> {
    let select = Entity::find().order_by_asc(Column::Name).order_by_asc(Column::CreatedAt);
    let rows = tx.models(select.order_by_asc(Column::ExpiresAt), Some).await?;
    let key = |rows: &[Model]| {
        let newest = rows.iter().find(|row| row.replaced_at.is_none())?;
        let newest_token = token(newest.clone())?;
        let (version, Token { holder, expires_at, .. }) = (newest_token.version(), newest_token);
        let old = rows.iter().filter(|row| row.replaced_at.is_some() && row.revoked_at.is_none());
        let old = old.filter_map(|row| {
            let expires_at = time(row.expires_at).filter(|at| tx.now() < *at)?;
            Some(OldToken { expires_at, last_used_at: time(row.last_used_at) })
        });
        Some(Key {
            name: holder.name,
            role: holder.role,
            created_at: Timestamp::from_millis(newest.created_at),
            revoked_at: time(newest.revoked_at),
            expires_at,
            last_used_at: time(rows.iter().filter_map(|row| row.last_used_at).max()),
            rotated_at: time(rows.iter().filter_map(|row| row.replaced_at).max()),
            scope: holder.scope,
            quota: holder.quota,
            old_tokens: old.collect(),
            version,
        })
    };
    Ok(rows.chunk_by(|a, b| (&a.name, a.created_at) == (&b.name, b.created_at)).filter_map(key).collect())
}
