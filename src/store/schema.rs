//! Bringing a database's schema up to date.

use remito_migration::{MIGRATION_TABLE, Migrator, MigratorTrait};
use sea_orm::{ConnectionTrait, DatabaseConnection, SqliteTransactionMode, TransactionOptions, TransactionTrait};

use super::StoreError;
use super::pools::{Engine, Pools, Purpose};
use super::sql::sql;
use super::transaction::{Job, Row, Tx};

/// The names of the migrations that this database has yet to get.
pub(super) async fn missing_migrations(tx: &Tx) -> Result<Vec<String>, StoreError> {
    let exists = tx.dialect("SELECT name FROM sqlite_master WHERE name = ?", "SELECT CAST(to_regclass(?) AS text)");
    let applied: Vec<String> = match tx.value::<String>(sql!(exists, MIGRATION_TABLE)).await? {
        Some(_) => tx.all(sql!(format!("SELECT version FROM {MIGRATION_TABLE}")), Row::get).await?,
        None => Vec::new(),
    };
    let known: Vec<_> = Migrator::migrations().iter().map(|migration| migration.name().to_owned()).collect();
    match applied.iter().find(|name| !known.contains(name)) {
        Some(newer) => Err(StoreError::NewerSchema(newer.clone())),
        None => Ok(known.into_iter().filter(|name| !applied.contains(name)).collect()),
    }
}

/// The database's encoding, if it cannot hold every character. SQL_ASCII keeps whatever it is given.
pub(super) async fn narrow_encoding(tx: &Tx) -> Result<Option<String>, StoreError> {
    let encoding = tx.dialect("SELECT 'UTF8'", "SELECT current_setting('server_encoding')");
    Ok(tx.value::<String>(sql!(encoding)).await?.filter(|name| !["UTF8", "SQL_ASCII"].contains(&name.as_str())))
}

/// Whether a SQLite file holds tables that are not ours.
pub(super) async fn is_shared_file(tx: &Tx) -> Result<bool, StoreError> {
    const FOREIGN: &str = "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'pending_notifications' \
        AND substr(name, 1, 7) NOT IN ('remito_', 'sqlite_') LIMIT 1";
    Ok(tx.dialect(true, false) && tx.value::<String>(sql!(FOREIGN)).await?.is_some())
}

/// Returns the migrations that were missing. Safe to run from several processes at once.
pub(super) async fn migrate(pools: &Pools) -> Result<Vec<String>, StoreError> {
    let tx = Tx::begin(pools, Purpose::Work).await?;
    let missing = missing_migrations(&tx).await?;
    match narrow_encoding(&tx).await?.map(StoreError::Encoding) {
        Some(fault) if missing.len() == Migrator::migrations().len() => return Err(fault),
        // It holds messages already, and they must still be sent.
        Some(fault) => tracing::warn!("{fault}"),
        None => {}
    }
    if is_shared_file(&tx).await? {
        pools.note_other_writer();
    }
    tx.commit().await?;
    if !missing.is_empty() {
        apply(&pools.engine).await?;
    }
    Ok(missing)
}

/// It takes as long as the data needs, and so does the wait for another process that is at it. Only
/// the wait for a table has a deadline, since the application's inserts queue up behind that.
async fn apply(engine: &Engine) -> Result<(), StoreError> {
    let (database, sqlite_transaction_mode) = match engine {
        Engine::Sqlite { write, .. } => {
            (DatabaseConnection::from(write.clone()), Some(SqliteTransactionMode::Immediate))
        }
        Engine::Postgres(pool) => (pool.clone().into(), None),
    };
    let tx = database.begin_with_options(TransactionOptions { sqlite_transaction_mode, ..Default::default() }).await?;
    if sqlite_transaction_mode.is_none() {
        let take_turn = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'; \
             SELECT pg_advisory_xact_lock({}); SET LOCAL lock_timeout = '10s'",
            Job::Migration.key()
        );
        tx.execute_unprepared(&take_turn).await?;
    }
    Migrator::up(&tx, None).await?;
    Ok(tx.commit().await?)
}
