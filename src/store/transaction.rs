//! A database transaction, and the rows that it reads.

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, QueryResult, SqliteTransactionMode,
    TransactionOptions, TransactionTrait,
};

use super::StoreError;
use super::cell::{Cell, FromColumn, ToCell};
use super::sql::{Sql, Table, sql};

/// Rows in one statement. On SQLite each size is a prepared statement that stays in memory.
const ROWS_AT_ONCE_ON_SQLITE: usize = 64;
const ROWS_AT_ONCE_ON_POSTGRES: usize = 512;
/// Values in one `IN` list, well inside SQLite's limit on parameters.
const KEYS_AT_ONCE: usize = 1024;

/// A queue's tables go from empty to large faster than statistics follow, and a plan made while
/// they were small would go on scanning them. Every query here has an index, so PostgreSQL is told
/// to use it. `SET LOCAL` leaves no session state behind.
const PLANNING: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off";
/// The timeout frees the locks of an instance that froze or lost its network mid-transaction.
const WRITING: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL idle_in_transaction_session_timeout = '15s'";
const READING: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";

/// Dropping it rolls it back.
pub(super) struct Tx {
    inner: DatabaseTransaction,
    backend: DbBackend,
}

impl Tx {
    pub(super) async fn write(pool: &DatabaseConnection) -> Result<Self, StoreError> {
        // A deferred SQLite transaction that turns into a write fails as locked, whatever the busy timeout.
        Self::begin(pool, SqliteTransactionMode::Immediate, WRITING).await
    }

    /// One consistent view.
    pub(super) async fn read(pool: &DatabaseConnection) -> Result<Self, StoreError> {
        Self::begin(pool, SqliteTransactionMode::Deferred, READING).await
    }

    async fn begin(
        pool: &DatabaseConnection,
        on_sqlite: SqliteTransactionMode,
        on_postgres: &str,
    ) -> Result<Self, StoreError> {
        let backend = pool.get_database_backend();
        let sqlite_transaction_mode = (backend == DbBackend::Sqlite).then_some(on_sqlite);
        let inner =
            pool.begin_with_options(TransactionOptions { sqlite_transaction_mode, ..Default::default() }).await?;
        if backend == DbBackend::Postgres {
            inner.execute_unprepared(&format!("{on_postgres}; {PLANNING}")).await?;
        }
        Ok(Self { inner, backend })
    }

    pub(super) async fn commit(self) -> Result<(), StoreError> {
        Ok(self.inner.commit().await?)
    }

    pub(super) fn connection(&self) -> &DatabaseTransaction {
        &self.inner
    }

    /// Whichever of two spellings this database takes.
    pub(super) fn dialect<T>(&self, on_sqlite: T, on_postgres: T) -> T {
        if self.backend == DbBackend::Postgres { on_postgres } else { on_sqlite }
    }

    /// The condition that `text` contains the next argument.
    pub(super) fn contains(&self, text: &str) -> String {
        format!("{}({text}, ?) > 0", self.dialect("instr", "strpos"))
    }

    /// Locks the rows that a query reads. A SQLite write already holds the whole database.
    pub(super) fn locking(&self, query: Sql) -> Sql {
        query.then(sql!(self.dialect("", "FOR UPDATE")))
    }

    /// As [`Tx::locking`], leaving out rows that someone else holds.
    pub(super) fn locking_free_rows(&self, query: Sql) -> Sql {
        query.then(sql!(self.dialect("", "FOR UPDATE SKIP LOCKED")))
    }

    /// Makes this the only transaction at `job` until it ends.
    pub(super) async fn exclude_others(&self, job: Job) -> Result<(), StoreError> {
        if self.backend == DbBackend::Postgres {
            const REMITO: i64 = 0x7265_6d69_746f_0000;
            self.run(sql!("SELECT pg_advisory_xact_lock(?)", REMITO + job as i64)).await?;
        }
        Ok(())
    }

    /// Returns the number of rows changed.
    pub(super) async fn run(&self, sql: Sql) -> Result<u64, StoreError> {
        Ok(self.inner.execute_raw(sql.into_statement(self.backend)).await?.rows_affected())
    }

    pub(super) async fn all<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = self.inner.query_all_raw(sql.into_statement(self.backend)).await?;
        rows.into_iter().map(|inner| read(&mut Row { inner, next: 0 })).collect()
    }

    pub(super) async fn first<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.all(sql, read).await?.into_iter().next())
    }

    /// The single value that a query gives, or `None` for a null or no row.
    pub(super) async fn value<T: FromColumn>(&self, sql: Sql) -> Result<Option<T>, StoreError> {
        Ok(self.first(sql, Row::optional).await?.flatten())
    }

    /// Counts `rows`, a table and any condition, up to 100,000. Others decide how many of these there
    /// are, and the statistics must stay quick.
    pub(super) async fn count_within_reason(&self, rows: Sql) -> Result<u64, StoreError> {
        let count =
            sql!("SELECT count(*) FROM (SELECT 1 AS one FROM").then(rows).then(sql!("LIMIT 100000) AS counted"));
        Ok(self.value(count).await?.unwrap_or(0))
    }

    /// Runs a query with `keys` as its one argument, in as many pieces as it takes.
    pub(super) async fn all_among<K: ToCell + Clone, T>(
        &self,
        text: &str,
        keys: &[K],
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut found = Vec::new();
        for piece in keys.chunks(KEYS_AT_ONCE) {
            found.extend(self.all(sql!(text.to_owned(), Table::of(piece)), &read).await?);
        }
        Ok(found)
    }

    /// Runs a statement with `keys` as its one argument, in as many pieces as it takes.
    pub(super) async fn run_among<K: ToCell + Clone>(&self, text: &'static str, keys: &[K]) -> Result<(), StoreError> {
        for piece in keys.chunks(KEYS_AT_ONCE) {
            self.run(sql!(text, Table::of(piece))).await?;
        }
        Ok(())
    }

    /// Runs an `INSERT` or `UPDATE` with `rows` as its one argument, in as many pieces as it takes.
    pub(super) async fn run_over<const N: usize>(
        &self,
        text: &str,
        columns: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<(), StoreError> {
        // A statement that fails takes its whole transaction with it, so SQLite need not journal each one's pages.
        let text = text.replacen(' ', self.dialect(" OR FAIL ", " "), 1);
        let (mut rows, at_once) = (rows.into_iter(), self.dialect(ROWS_AT_ONCE_ON_SQLITE, ROWS_AT_ONCE_ON_POSTGRES));
        while let Some(table) = Table::new(columns, rows.by_ref().take(at_once)) {
            self.run(sql!(text.clone(), table)).await?;
        }
        Ok(())
    }

    pub(super) async fn insert<const N: usize>(
        &self,
        table: &str,
        columns: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<(), StoreError> {
        if rows.is_empty() {
            return Ok(());
        }
        self.run_over(&format!("INSERT INTO {table} ({columns}) SELECT * FROM ? AS given"), columns, rows).await
    }
}

/// Work that instances take turns at.
#[derive(Clone, Copy)]
pub(super) enum Job {
    Migration = 0,
    FirstKey = 1,
    PendingRows = 2,
    Replays = 3,
}

/// A row, read from left to right.
pub(super) struct Row {
    inner: QueryResult,
    next: usize,
}

impl Row {
    pub(super) fn optional<T: FromColumn>(&mut self) -> Result<Option<T>, StoreError> {
        self.next += 1;
        T::read(&self.inner, self.next - 1)
    }

    pub(super) fn get<T: FromColumn>(&mut self) -> Result<T, StoreError> {
        self.optional()?.ok_or(StoreError::Unreadable(std::any::type_name::<T>()))
    }
}
