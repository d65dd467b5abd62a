//! What the simulation reads and does behind the store's back.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use super::{envelopes, providers};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::rules::Rules;
use crate::domain::schedule::Bucket;
use crate::domain::view::Record;

/// One consistent view of everything that has been accepted.
pub(crate) struct Holdings {
    pub(crate) records: Vec<Record>,
    /// The external IDs in `pending_notifications`.
    pub(crate) undrained: Vec<String>,
}

pub(crate) async fn holdings(database: &Database) -> Result<Holdings, StoreError> {
    let tx = database.read().await?;
    let ids = tx.all(sql!("SELECT id FROM remito_messages"), Row::get).await?;
    let mut records = envelopes::records(&tx, &ids).await?;
    records.reverse();
    Ok(Holdings { records, undrained: tx.all(sql!("SELECT external_id FROM pending_notifications"), Row::get).await? })
}

pub(crate) async fn buckets(database: &Database, rules: &Rules) -> Result<BTreeMap<ProviderName, Bucket>, StoreError> {
    let stored = providers::read(&database.read().await?, rules.providers.keys()).await?;
    Ok(stored.into_iter().map(|stored| (stored.name, stored.bucket)).collect())
}

/// While this is on, a transaction that moves a message fails at its last write, and commits none.
pub(crate) async fn fail_before_commits(database: &Database, on: bool) -> Result<(), StoreError> {
    let (from, to) = if on { ("remito_tallies", "remito_hidden") } else { ("remito_hidden", "remito_tallies") };
    let tx = database.begin_for(Purpose::Write).await?;
    tx.run(sql!(format!("ALTER TABLE {from} RENAME TO {to}"))).await?;
    tx.commit().await
}

/// Damages a message's content or else its progress, as a bad disk or a careless hand might.
pub(crate) async fn spoil(database: &Database, id: MessageId, content: bool) -> Result<(), StoreError> {
    let tx = database.begin_for(Purpose::Write).await?;
    let changes = match content {
        true => &["remito_contents SET data = '{spoilt' WHERE message_id"][..],
        false => &["remito_open SET progress = '{spoilt' WHERE id", "remito_history SET progress = '{spoilt' WHERE id"],
    };
    for change in changes {
        tx.run(sql!(format!("UPDATE {change} = ?"), id)).await?;
    }
    tx.commit().await
}

/// The steps that wait, and the content that belongs to no message.
pub(crate) async fn left_of_steps(database: &Database) -> Result<u64, StoreError> {
    let query = "SELECT (SELECT count(*) FROM remito_steps) + count(*) FROM remito_contents \
        WHERE message_id NOT IN (SELECT id FROM remito_messages)";
    Ok(database.read().await?.value(sql!(query)).await?.unwrap_or(0))
}
