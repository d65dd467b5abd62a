//! Opening a database, and bringing its schema up to date.

use std::path::PathBuf;
use std::time::Duration;

use remito_migration::{MIGRATION_TABLE, Migrator, MigratorTrait};
use sea_orm::{DatabaseConnection, DbErr, RuntimeErr};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::StoreError;
use super::sql::sql;
use super::transaction::{Job, Row, Tx};

/// How long an application may hold SQLite's write lock before our writes fail.
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(15);

/// SQLite has one connection for writing, so that writers queue in order and never spin on the
/// lock, and others for reading. On PostgreSQL reads have their own so that they cannot starve writes.
pub(super) struct Pools {
    pub(super) write: DatabaseConnection,
    pub(super) read: DatabaseConnection,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        DbErr::Conn(RuntimeErr::SqlxError(error.into())).into()
    }
}

/// `None` for PostgreSQL.
pub(super) fn sqlite_file(url: &str) -> Result<Option<PathBuf>, StoreError> {
    let options = url.starts_with("sqlite:").then(|| url.parse::<SqliteConnectOptions>()).transpose()?;
    Ok(options.map(|options| options.get_filename().to_owned()))
}

impl Pools {
    pub(super) async fn open(url: &str) -> Result<Self, StoreError> {
        if url.starts_with("sqlite:") { Self::open_sqlite(url).await } else { Self::open_postgres(url).await }
    }

    async fn open_sqlite(url: &str) -> Result<Self, StoreError> {
        let options = url.parse::<SqliteConnectOptions>()?.create_if_missing(true).disable_statement_logging();
        let options = options
            .busy_timeout(SQLITE_BUSY_TIMEOUT)
            .synchronous(SqliteSynchronous::Full)
            // A whole batch fits, so SQLite's thread never waits for its reader.
            .row_buffer_size(512)
            .statement_cache_capacity(256);
        // Two processes that switch a new file to WAL at once are not made to wait: one is refused.
        let mut tries = 0;
        let first = loop {
            match options.clone().journal_mode(SqliteJournalMode::Wal).connect().await {
                Err(sqlx::Error::Database(error)) if error.message().contains("locked") && tries < 20 => tries += 1,
                connected => break connected?,
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..50))).await;
        };
        first.close().await?;
        let pool = |connections| {
            SqlitePoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false)
                .acquire_timeout(2 * SQLITE_BUSY_TIMEOUT)
        };
        let writing = options
            .clone()
            // What retention and erasure remove is overwritten, not only unlinked.
            .pragma("secure_delete", "ON")
            // With a long history each index page is a separate write, and a longer log merges more of them.
            .pragma("wal_autocheckpoint", "8000")
            .pragma("journal_size_limit", "67108864");
        // Every commit empties a reader's cache, so a large one would only hold memory.
        let reading = options.pragma("cache_size", "-500");
        Ok(Self { write: pool(1).connect_lazy_with(writing).into(), read: pool(4).connect_lazy_with(reading).into() })
    }

    /// Connects without making or changing anything. `None` for a SQLite file that does not exist.
    pub(super) async fn open_to_look(url: &str) -> Result<Option<Self>, StoreError> {
        let Some(file) = sqlite_file(url)? else { return Self::open_postgres(url).await.map(Some) };
        if matches!(file.try_exists(), Ok(false)) {
            return Ok(None);
        }
        // Opened read-only, SQLite would leave its -wal and -shm files behind.
        let options = url.parse::<SqliteConnectOptions>()?.disable_statement_logging().pragma("query_only", "true");
        let pool: DatabaseConnection = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?.into();
        Ok(Some(Self { write: pool.clone(), read: pool }))
    }

    async fn open_postgres(url: &str) -> Result<Self, StoreError> {
        // PgBouncer refuses `extra_float_digits` at start-up, and no column here is a float.
        let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None).disable_statement_logging();
        let options =
            if options.get_application_name().is_some() { options } else { options.application_name("remito") };
        // A pool would only say that it timed out; a direct connection says why.
        let first = tokio::time::timeout(Duration::from_secs(10), options.connect()).await;
        first.map_err(|_| StoreError::Unresponsive)??.close().await?;
        let pool = |connections| {
            let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(Duration::from_secs(3));
            // Only a connection that sat idle, perhaps through a restart, is worth a round trip to test.
            pool.test_before_acquire(false).before_acquire(|connection, about| {
                Box::pin(
                    async move { Ok(about.idle_for < Duration::from_millis(500) || connection.ping().await.is_ok()) },
                )
            })
        };
        Ok(Self {
            write: pool(6).connect_lazy_with(options.clone()).into(),
            read: pool(4).connect_lazy_with(options).into(),
        })
    }

    /// The names of the migrations that this database has yet to get.
    pub(super) async fn missing_migrations(&self) -> Result<Vec<String>, StoreError> {
        let tx = Tx::read(&self.read).await?;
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

    /// Returns the migrations that were missing. Safe to run from several processes at once.
    pub(super) async fn migrate(&self) -> Result<Vec<String>, StoreError> {
        let missing = self.missing_migrations().await?;
        if !missing.is_empty() {
            let tx = Tx::write(&self.write).await?;
            tx.exclude_others(Job::Migration).await?;
            Migrator::up(tx.connection(), None).await?;
            tx.commit().await?;
        }
        Ok(missing)
    }
}
