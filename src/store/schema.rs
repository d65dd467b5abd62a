//! Bringing a database's schema up to date.

use std::time::{Duration, Instant};

use remito_migration::{MIGRATION_TABLE, Migrator, MigratorTrait, Move};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DbErr, RuntimeErr, SqliteTransactionMode, TransactionOptions, TransactionTrait,
};

use super::db::advisory::AdvisoryLock;
use super::db::pools::{Engine, Purpose};
use super::db::row::Row;
use super::db::sql::{Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};

pub(super) async fn has_table(tx: &Tx, name: &str) -> Result<bool, StoreError> {
    let exists = tx.dialect("SELECT name FROM sqlite_master WHERE name = ?", "SELECT CAST(to_regclass(?) AS text)");
    Ok(tx.value::<String>(sql!(exists, name)).await?.is_some())
}

/// The names of the migrations that this database has yet to get.
pub(super) async fn missing_migrations(tx: &Tx) -> Result<Vec<String>, StoreError> {
    let applied: Vec<String> = match has_table(tx, MIGRATION_TABLE).await? {
        true => tx.all(sql!(format!("SELECT version FROM {MIGRATION_TABLE}")), Row::get).await?,
        false => Vec::new(),
    };
    let known: Vec<_> = Migrator::migrations().iter().map(|migration| migration.name().to_owned()).collect();
    let mut newer: Vec<_> = applied.iter().filter(|name| !known.contains(name)).collect();
    let missing: Vec<_> = known.iter().filter(|name| !applied.contains(name)).cloned().collect();
    // A later migration can say that this version may run beside it.
    if !newer.is_empty() && missing.is_empty() {
        let query = sql!("SELECT migration FROM remito_compatibility WHERE needs IN ?", Table::of(&known));
        let compatible: Vec<String> = tx.all(query, Row::get).await?;
        newer.retain(|name| !compatible.contains(name));
    }
    newer.first().map_or(Ok(missing), |name| Err(StoreError::NewerSchema((*name).clone())))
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
    Ok(!tx.is_postgres() && tx.value::<String>(sql!(FOREIGN)).await?.is_some())
}

/// Looks again at whether an application has made its own tables in our SQLite file.
pub(crate) async fn look_for_other_writers(database: &Database) -> Result<(), StoreError> {
    if !database.pools.is_postgres() && is_shared_file(&database.begin_for(Purpose::Work).await?).await? {
        database.pools.note_other_writer();
    }
    Ok(())
}

/// Creates or upgrades the tables, and returns the migrations that were missing. Any number of processes may do
/// so at once, and each may be killed at any point. `progress` is told how many messages have been moved to new
/// tables, and of how many.
pub(crate) async fn migrate(
    database: &Database,
    mut progress: impl FnMut(u64, u64) + Send,
) -> Result<Vec<String>, StoreError> {
    let tx = database.begin_for(Purpose::Work).await?;
    let missing = missing_migrations(&tx).await?;
    let is_new = missing.len() == Migrator::migrations().len();
    match narrow_encoding(&tx).await?.map(StoreError::Encoding) {
        Some(fault) if is_new => return Err(fault),
        // It holds messages already, and they must still be sent.
        Some(fault) => tracing::warn!("{fault}"),
        None => {}
    }
    if is_new {
        super::pending_table::check_existing(&tx).await?;
    }
    tx.commit().await?;
    look_for_other_writers(database).await?;
    if !is_new && missing.iter().any(|name| name == Move::BEFORE) {
        retrying(|| in_turn(database, MigrationStep::ApplyUpToTheMove)).await?;
        let (total, mut moved, mut next) =
            (retrying(|| in_turn(database, MigrationStep::Count)).await?.0, 0, Some(Move::default()));
        while let Some(step) = next {
            (moved < total).then(|| progress(moved, total));
            let count;
            (count, next) = retrying(|| in_turn(database, MigrationStep::Move(step))).await?;
            moved += count;
        }
        progress(total, total);
    }
    if !missing.is_empty() {
        retrying(|| in_turn(database, MigrationStep::ApplyAll)).await?;
    }
    super::rekeying::finish(database).await?;
    Ok(missing)
}

#[derive(Clone, Copy)]
enum MigrationStep {
    ApplyUpToTheMove,
    Count,
    Move(Move),
    ApplyAll,
}

/// A table is waited for only briefly, since the application's inserts queue up behind that wait. An old instance
/// that is still at work can also meet it in a deadlock.
async fn retrying<T, F: Future<Output = Result<T, DbErr>>>(step: impl Fn() -> F) -> Result<T, StoreError> {
    const TRIES: u32 = 40;
    let is_about_a_lock = |error: &DbErr| match error {
        DbErr::Exec(RuntimeErr::SqlxError(error)) | DbErr::Query(RuntimeErr::SqlxError(error)) => error
            .as_database_error()
            .and_then(|error| error.code())
            .is_some_and(|code| ["55P03", "40P01"].contains(&&*code)),
        _ => false,
    };
    for _ in 0..TRIES {
        match step().await {
            Err(error) if is_about_a_lock(&error) => tokio::time::sleep(Duration::from_secs(1)).await,
            done => return Ok(done?),
        }
    }
    Err(StoreError::Locked)
}

/// Makes a step in a transaction of its own, while no other process makes one. It takes as long as its data needs.
/// Returns a number of messages, and the move if that is to go on.
async fn in_turn(database: &Database, step: MigrationStep) -> Result<(u64, Option<Move>), DbErr> {
    let (connection, sqlite_transaction_mode) = match &database.pools.engine {
        Engine::Sqlite { write, .. } => {
            (DatabaseConnection::from(write.clone()), Some(SqliteTransactionMode::Immediate))
        }
        Engine::Postgres(pool) => (pool.clone().into(), None),
    };
    let tx =
        connection.begin_with_options(TransactionOptions { sqlite_transaction_mode, ..Default::default() }).await?;
    let began = Instant::now();
    if sqlite_transaction_mode.is_none() {
        let take_turn = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'; \
             SELECT pg_advisory_xact_lock({}); SET LOCAL lock_timeout = '500ms'; SET LOCAL jit = off",
            AdvisoryLock::Migration.key()
        );
        tx.execute_unprepared(&take_turn).await?;
    }
    // Another process may have got further meanwhile.
    let before_the_move = Migrator::get_pending_migrations(&tx).await?.iter().position(|it| it.name() == Move::BEFORE);
    let done = match (step, before_the_move) {
        (MigrationStep::ApplyAll, _) => Migrator::up(&tx, None).await.map(|()| (0, None))?,
        (MigrationStep::ApplyUpToTheMove, Some(count @ 1..)) => {
            Migrator::up(&tx, Some(count as u32)).await.map(|()| (0, None))?
        }
        (MigrationStep::Count, Some(0)) => (Move::remaining(&tx).await?, None),
        (MigrationStep::Move(mut step), Some(0)) => {
            step.step(&tx).await?.map_or((0, None), |moved| (moved, Some(step)))
        }
        _ => (0, None),
    };
    tx.commit().await?;
    // An application that waits for SQLite's lock only tries now and then, so it is left free for a while.
    if let (Some(_), MigrationStep::Move(_)) = (sqlite_transaction_mode, step) {
        tokio::time::sleep(began.elapsed().min(Duration::from_millis(200)) / 2).await;
    }
    Ok(done)
}
