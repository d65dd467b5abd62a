//! Bringing what is stored under the first key, a page of one table at a time.
//!
//! A page is read and encrypted outside any lock, and a value is replaced only if it is still what was read.

use std::time::Instant;

use uuid::Uuid;

use super::db::cell::Cell;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, cells, sql};
use super::db::{Database, StoreError};
use super::encrypted::{self, ContentColumn, keyed_fingerprint, keyed_key};
use super::unit::within_bytes;

const ROWS_AT_ONCE: usize = 500;
/// A value that is changed while its page is encrypted is read again, this often.
const ROUNDS: usize = 4;

/// One walk through a table.
#[derive(Clone, Copy)]
pub(crate) struct Pass(Option<ContentColumn>);

impl Pass {
    /// Each column that holds content, and then the fingerprints.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        encrypted::ALL.into_iter().map(Some).chain([None]).map(Self)
    }

    pub(crate) fn table(self) -> &'static str {
        self.0.unwrap_or(encrypted::HASHES).table
    }
}

/// What a page came to.
#[derive(Default)]
pub(crate) struct PageResult {
    /// Where to go on from.
    pub(crate) next: Option<Uuid>,
    pub(crate) changed: u64,
    /// The key of each value that could not be decrypted, and is left as it was.
    pub(crate) unreadable: Vec<String>,
}

/// Deals with the rows that follow `after`, as far as one page goes.
pub(crate) async fn page(database: &Database, pass: Pass, after: Uuid) -> Result<PageResult, StoreError> {
    let ContentColumn { table, id, .. } = pass.0.unwrap_or(encrypted::HASHES);
    let ids = sql!(format!("SELECT {id} FROM {table} WHERE {id} > ? ORDER BY {id} LIMIT ?"), after, ROWS_AT_ONCE);
    let ids = database.begin_for(Purpose::Search).await?.readable(ids, Row::get::<Uuid>).await?;
    let mut page = PageResult { next: ids.last().copied(), ..PageResult::default() };
    let Some(through) = page.next else { return Ok(page) };
    let range = sql!(format!("FROM {table} WHERE {id} > ? AND {id} <= ?"), after, through);
    match pass.0 {
        Some(column) => encrypt_range(database, &column, range, &mut page).await?,
        None => page.changed = key_hashes(database, range).await?,
    }
    Ok(page)
}

async fn encrypt_range(
    database: &Database,
    column: &ContentColumn,
    range: Sql,
    page: &mut PageResult,
) -> Result<(), StoreError> {
    let ContentColumn { name, id, part, condition, .. } = column;
    let wanted = format!("AND {name} IS NOT NULL AND {condition} AND coalesce(key_id, '') <> ?");
    let query = sql!(format!("SELECT {id}, {part}, CAST(octet_length({name}) AS bigint)"))
        .then(range)
        .then(sql!(wanted, database.keyring().first()));
    let mut left = Vec::new();
    for _ in 0..ROUNDS {
        let read = |row: &mut Row| Ok(((row.get()?, row.get()?), row.get()?));
        let mut found: Vec<((Uuid, String), usize)> =
            database.begin_for(Purpose::Search).await?.readable(query.clone(), read).await?;
        found.retain(|(place, _)| !left.contains(place));
        if found.is_empty() {
            return Ok(());
        }
        while !found.is_empty() {
            let mut some: Vec<_> = found.iter().take(ROWS_AT_ONCE).cloned().collect();
            within_bytes(&mut some, |(_, size)| *size);
            let places = found.drain(..some.len()).map(|((id, part), _)| cells![id, part]);
            let Some(places) = Table::new("row_id, row_part", places) else { break };
            left.extend(encrypt_values(database, column, places, page).await?);
        }
    }
    Err(StoreError::Locked)
}

/// Returns the places of those that cannot be read.
async fn encrypt_values(
    database: &Database,
    column: &ContentColumn,
    places: Table,
    page: &mut PageResult,
) -> Result<Vec<(Uuid, String)>, StoreError> {
    let ContentColumn { table, name, id, part, .. } = column;
    let same_row = format!("{id} = given.row_id AND {part} = given.row_part");
    let query = format!("SELECT row_id, row_part, key_id, {name} FROM ? AS given CROSS JOIN {table} WHERE {same_row}");
    let tx = database.begin_for(Purpose::Search).await?;
    let found = tx.all(sql!(query, places), |row| Ok((row.get()?, row.get::<String>()?, column.stored(row)))).await?;
    let (mut rows, mut left) = (Vec::new(), Vec::new());
    for (id, part, stored) in found {
        let (place, key_id, old) = (column.at(id, &part), stored.key_id.clone(), column.cell(stored.value.clone()));
        match place.read(&tx, stored) {
            Ok(plain @ Some(_)) => {
                let (key_id, new) = place.write(&tx, plain)?;
                rows.push(cells![id, part, key_id, new, old]);
            }
            Err(missing @ StoreError::MissingKey(_)) => return Err(missing),
            unreadable => {
                page.unreadable.extend(key_id.filter(|_| unreadable.is_err()));
                left.push((id, part));
            }
        }
    }
    drop(tx);
    page.changed += rows.len() as u64;
    let update = format!(
        "UPDATE {table} SET key_id = given.new_key, {name} = given.new_value FROM ? AS given \
         WHERE {same_row} AND {name} = given.old_value"
    );
    write(database, &update, "row_id, row_part, new_key, new_value, old_value", rows).await.map(|()| left)
}

async fn key_hashes(database: &Database, range: Sql) -> Result<u64, StoreError> {
    let wanted = sql!("AND keyed IS NULL AND (fingerprint IS NOT NULL OR idempotency_key IS NOT NULL)");
    let tx = database.begin_for(Purpose::Search).await?;
    let keyed = |row: &mut Row| {
        let (id, key, fingerprint) = (row.get::<Uuid>()?, row.or_none::<String>(), row.or_none());
        Ok(cells![
            id,
            key.and_then(|key| keyed_key(&tx, &key)),
            fingerprint.and_then(|it| keyed_fingerprint(tx.keyring(), it))
        ])
    };
    let rows = tx.readable(sql!("SELECT id, idempotency_key, fingerprint").then(range).then(wanted), keyed).await?;
    drop(tx);
    // What an erasure has taken meanwhile stays gone. An instance that had no keys may have stored a repeat, and then
    // the key stays with the other message.
    let update = "UPDATE remito_messages SET keyed = 1, \
        fingerprint = CASE WHEN fingerprint IS NOT NULL THEN given.new_fingerprint END, \
        idempotency_key = CASE WHEN idempotency_key IS NULL OR given.new_key IS NULL THEN idempotency_key \
        WHEN (SELECT 1 FROM remito_messages other \
        WHERE other.source = remito_messages.source AND other.idempotency_key = given.new_key) IS NULL \
        THEN given.new_key END FROM ? AS given WHERE id = given.row_id AND keyed IS NULL";
    let count = rows.len() as u64;
    write(database, update, "row_id, new_key, new_fingerprint", rows).await.map(|()| count)
}

async fn write<const N: usize>(
    database: &Database,
    update: &str,
    columns: &'static str,
    rows: Vec<[Cell; N]>,
) -> Result<(), StoreError> {
    if !rows.is_empty() {
        let (tx, began) = (database.begin_for(Purpose::Write).await?, Instant::now());
        tx.run_over(update, columns, rows).await?;
        tx.commit().await?;
        // Resting as long as it worked leaves the database to the senders, and to the application.
        tokio::time::sleep(began.elapsed()).await;
    }
    Ok(())
}
