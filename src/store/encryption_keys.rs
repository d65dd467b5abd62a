//! Which keys this database's content may be encrypted with: the table `remito_encryption_keys`.
//!
//! A process lists its first key before it writes, so that the next one to start can tell whether it has them all.

use super::db::advisory::AdvisoryLock;
use super::db::cell::stored_as;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted;
use crate::domain::vocabulary::words;
use crate::encryption::{KEY_BYTES, Stored, random};

const HASH_KEY: &[u8] = b"hash key";

words! {
    /// Where a listed key stands.
    pub(crate) enum Status {
        InUse = "in_use",
        Retiring = "retiring",
        Lost = "lost",
    }
}

stored_as!(words: Status);

pub(crate) struct Listed {
    pub(crate) id: String,
    pub(crate) status: Status,
    hash_key: Vec<u8>,
}

/// Those that are lost come last.
async fn all_in(tx: &Tx) -> Result<Vec<Listed>, StoreError> {
    let read = |row: &mut Row| Ok(Listed { id: row.get()?, status: row.or(Status::InUse), hash_key: row.or(vec![]) });
    tx.all(sql!("SELECT id, status, hash_key FROM remito_encryption_keys ORDER BY status = 'lost', id"), read).await
}

pub(crate) async fn all(database: &Database) -> Result<Vec<Listed>, StoreError> {
    all_in(&database.begin_for(Purpose::Work).await?).await
}

/// The listed keys that this process lacks.
#[derive(Default)]
pub(crate) struct Lacking {
    pub(crate) needed: Vec<String>,
    /// Nothing is encrypted with these.
    unused: Vec<String>,
}

/// It changes nothing.
pub(crate) async fn lacking(database: &Database, listed: &[Listed]) -> Lacking {
    let (own, others): (Vec<_>, Vec<_>) =
        listed.iter().filter(|key| key.status != Status::Lost).partition(|key| database.keyring().has(&key.id));
    let mut lacking = Lacking::default();
    for Listed { id, .. } in others {
        // Without any of them, the hash key cannot be read. A search that takes too long has not shown it to be unused.
        match own.is_empty() || is_used(database, id).await.unwrap_or(true) {
            true => lacking.needed.push(id.clone()),
            false => lacking.unused.push(id.clone()),
        }
    }
    lacking
}

async fn is_used(database: &Database, id: &str) -> Result<bool, StoreError> {
    for encrypted::ContentColumn { table, name, .. } in encrypted::ALL {
        let query = sql!(format!("SELECT 1 FROM {table} WHERE key_id = ? AND {name} IS NOT NULL LIMIT 1"), id);
        if database.begin_for(Purpose::Search).await?.first(query, |_| Ok(())).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes this process's keys ready for use. It fails, with nothing changed, if the database needs another.
pub(crate) async fn load(database: &Database) -> Result<(), StoreError> {
    let (keyring, listed) = (database.keyring(), all(database).await?);
    let Lacking { needed, unused } = lacking(database, &listed).await;
    if !needed.is_empty() {
        return Err(StoreError::MissingKey(needed.join(" and the key ")));
    }
    let hash_key = match listed.iter().find(|key| keyring.first() == Some(&key.id) && key.status == Status::InUse) {
        _ if keyring.first().is_none() => None,
        Some(first) if unused.is_empty() => Some(keyring.decrypt(&first.id, HASH_KEY, first.hash_key.clone())?),
        _ => Some(list_first(database, &unused).await?),
    };
    let lost = listed.into_iter().filter(|key| key.status == Status::Lost).map(|key| key.id).collect();
    keyring.learn(Stored { hash_key, lost });
    Ok(())
}

/// Lists this process's first key as in use, and returns the hash key. The first process ever to do so makes that.
pub(crate) async fn list_first(database: &Database, in_place_of: &[String]) -> Result<Vec<u8>, StoreError> {
    let (keyring, tx) = (database.keyring(), database.begin_for(Purpose::Write).await?);
    tx.exclude_others(AdvisoryLock::EncryptionKeys).await?;
    let listed = all_in(&tx).await?;
    let (own, kept) =
        (listed.iter().find(|key| keyring.has(&key.id)), listed.first().filter(|it| it.status != Status::Lost));
    let hash_key = match (keyring.hash_key(), own.filter(|own| own.status != Status::Lost || kept.is_none()).or(kept)) {
        (Some(known), _) => known.to_vec(),
        (None, Some(key)) => keyring.decrypt(&key.id, HASH_KEY, key.hash_key.clone())?,
        (None, None) => random::<KEY_BYTES>()?.to_vec(),
    };
    let insert = "INSERT INTO remito_encryption_keys (id, status, hash_key) VALUES (?, ?, ?) \
        ON CONFLICT (id) DO UPDATE SET status = excluded.status, hash_key = excluded.hash_key";
    tx.run(sql!(insert, keyring.first(), Status::InUse, keyring.encrypt(HASH_KEY, hash_key.clone())?)).await?;
    tx.run_among("DELETE FROM remito_encryption_keys WHERE id IN ?", in_place_of).await?;
    tx.commit().await.map(|()| hash_key)
}

/// False if the key is not listed.
pub(crate) async fn set_status(tx: &Tx, id: &str, status: Status) -> Result<bool, StoreError> {
    Ok(tx.run(sql!("UPDATE remito_encryption_keys SET status = ? WHERE id = ?", status, id)).await? > 0)
}

/// Takes a key off the list, unless some process has put it back in use. True if it is no longer listed.
pub(crate) async fn retire(tx: &Tx, id: &str) -> Result<bool, StoreError> {
    tx.run(sql!("DELETE FROM remito_encryption_keys WHERE id = ? AND status = ?", id, Status::Retiring)).await?;
    Ok(all_in(tx).await?.iter().all(|key| key.id != id))
}
