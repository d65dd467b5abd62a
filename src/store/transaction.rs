//! A database transaction, and the rows that it reads.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::Mutex;

use super::StoreError;
use super::cell::{Cell, FromColumn, ToCell};
use super::connection::{Connection, RawRow};
use super::pools::{Pools, Purpose, SQLITE_BUSY_TIMEOUT};
use super::sql::{Sql, Table, sql};

/// Rows in one statement. On SQLite each size is a prepared statement that stays in memory.
const ROWS_AT_ONCE_ON_SQLITE: usize = 64;
const ROWS_AT_ONCE_ON_POSTGRES: usize = 512;
/// Values in one `IN` list, well inside SQLite's limit on parameters.
const KEYS_AT_ONCE: usize = 1024;

/// PostgreSQL's `BEGIN` waits for nothing, so it shows a dead connection sooner than a statement would.
const TIME_TO_BEGIN: Duration = Duration::from_secs(5);

/// Begins a transaction on PostgreSQL, in one round trip. `SET LOCAL` leaves no session state behind.
///
/// The timeouts free the locks of an instance that froze or lost its network, whether it is silent
/// (the first) or has stopped reading (the second), before anyone's wait for them runs out.
///
/// A queue's tables go from empty to large faster than statistics follow, and a plan made while they
/// were small would go on scanning them. Every query here has an index, so PostgreSQL is told to use it.
macro_rules! begin_on_postgres {
    ($mode:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL ",
            $mode,
            "; SET LOCAL idle_in_transaction_session_timeout = '8s'; SET LOCAL tcp_user_timeout = '8s'; \
            SET LOCAL lock_timeout = '10s'; SET LOCAL statement_timeout = '12s'; \
            SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
            SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off"
        )
    };
}

/// Dropping it rolls it back.
pub(super) struct Tx {
    connection: Mutex<Connection>,
    postgres: bool,
}

impl Tx {
    /// One that only reads has one consistent view.
    pub(super) async fn begin(pools: &Pools, purpose: Purpose) -> Result<Self, StoreError> {
        let postgres = pools.is_postgres();
        let (statements, deadline) = match (postgres, purpose) {
            // A deferred SQLite transaction that turns into a write fails as locked, whatever the busy timeout.
            (false, _) if purpose.writes() => ("BEGIN IMMEDIATE", SQLITE_BUSY_TIMEOUT + TIME_TO_BEGIN),
            (false, _) => ("BEGIN", TIME_TO_BEGIN),
            (true, _) if purpose.writes() => {
                (begin_on_postgres!("READ COMMITTED; SET LOCAL plan_cache_mode = force_generic_plan"), TIME_TO_BEGIN)
            }
            (true, Purpose::Work) => (
                begin_on_postgres!("REPEATABLE READ, READ ONLY; SET LOCAL plan_cache_mode = force_generic_plan"),
                TIME_TO_BEGIN,
            ),
            (true, _) => (begin_on_postgres!("REPEATABLE READ, READ ONLY"), TIME_TO_BEGIN),
        };
        let mut connection = pools.connection(purpose).await?;
        connection.begin(statements, deadline).await?;
        if purpose == Purpose::Search {
            connection.interrupt_long_statements().await?;
        }
        Ok(Self { connection: Mutex::new(connection), postgres })
    }

    pub(super) async fn commit(self) -> Result<(), StoreError> {
        self.connection.into_inner().commit().await
    }

    /// Whichever of two spellings this database takes.
    pub(super) fn dialect<T>(&self, on_sqlite: T, on_postgres: T) -> T {
        if self.postgres { on_postgres } else { on_sqlite }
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
        self.take_advisory_locks([job.key()]).await
    }

    /// As [`Tx::exclude_others`], for work that is divided into 256 parts.
    pub(super) async fn exclude_others_from(&self, parts: BTreeSet<u8>) -> Result<(), StoreError> {
        self.take_advisory_locks(parts.into_iter().map(|part| ADVISORY_LOCKS + 0x100 + i64::from(part))).await
    }

    async fn take_advisory_locks(&self, keys: impl IntoIterator<Item = i64>) -> Result<(), StoreError> {
        if self.postgres {
            self.run(sql!("SELECT pg_advisory_xact_lock(item) FROM ? AS given", Table::of(keys))).await?;
        }
        Ok(())
    }

    /// Returns the number of rows changed.
    pub(super) async fn run(&self, sql: Sql) -> Result<u64, StoreError> {
        self.connection.lock().await.execute(sql).await
    }

    async fn rows(&self, sql: Sql) -> Result<impl Iterator<Item = Row>, StoreError> {
        let rows = self.connection.lock().await.fetch(sql).await?;
        Ok(rows.into_iter().map(|inner| Row { inner, next: 0, damaged: false }))
    }

    pub(super) async fn all<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.rows(sql).await?.map(|mut row| read(&mut row)).collect()
    }

    /// As [`Tx::all`], for records that nothing depends on: one that cannot be read is left where it
    /// is, and the rest are given.
    pub(super) async fn readable<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        static LOG: std::sync::LazyLock<crate::log_limit::LogLimit> = std::sync::LazyLock::new(Default::default);
        let note = |error: &StoreError| {
            if let Some(left_out) = LOG.allow() {
                tracing::warn!(%error, record = std::any::type_name::<T>(), left_out, "a row was passed over");
            }
        };
        Ok(self.rows(sql).await?.filter_map(|mut row| read(&mut row).inspect_err(note).ok()).collect())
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
    pub(super) async fn run_among<K: ToCell + Clone>(&self, text: &str, keys: &[K]) -> Result<(), StoreError> {
        for piece in keys.chunks(KEYS_AT_ONCE) {
            self.run(sql!(text.to_owned(), Table::of(piece))).await?;
        }
        Ok(())
    }

    /// Runs a statement with `rows` as its one argument, in as many pieces as it takes.
    pub(super) async fn run_over<const N: usize>(
        &self,
        text: &str,
        columns: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<(), StoreError> {
        // A statement that fails takes its whole transaction with it, so SQLite need not journal each one's pages.
        let text = text.replacen(' ', if self.postgres || text.starts_with("DELETE") { " " } else { " OR FAIL " }, 1);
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

/// "remito" in ASCII, which keeps our advisory locks apart from an application's.
const ADVISORY_LOCKS: i64 = 0x7265_6d69_746f_0000;

/// Work that instances take turns at.
#[derive(Clone, Copy)]
pub(super) enum Job {
    Migration = 0,
    FirstKey = 1,
    Replays = 3,
}

impl Job {
    pub(super) fn key(self) -> i64 {
        ADVISORY_LOCKS + self as i64
    }
}

/// A row, read from left to right.
pub(super) struct Row {
    inner: RawRow,
    next: usize,
    /// Whether [`Row::or`] or [`Row::or_none`] has met a value that it could not read.
    pub(super) damaged: bool,
}

impl Row {
    pub(super) fn optional<T: FromColumn>(&mut self) -> Result<Option<T>, StoreError> {
        self.next += 1;
        T::read(&self.inner, self.next - 1)
    }

    pub(super) fn get<T: FromColumn>(&mut self) -> Result<T, StoreError> {
        self.optional()?.ok_or(StoreError::Unreadable(std::any::type_name::<T>()))
    }

    /// As [`Row::optional`], for a row that must be shown or set aside whatever it holds.
    pub(super) fn or_none<T: FromColumn>(&mut self) -> Option<T> {
        self.optional().inspect_err(|_| self.damaged = true).ok().flatten()
    }

    /// As [`Row::get`], likewise.
    pub(super) fn or<T: FromColumn>(&mut self, stand_in: T) -> T {
        self.get().inspect_err(|_| self.damaged = true).unwrap_or(stand_in)
    }
}
