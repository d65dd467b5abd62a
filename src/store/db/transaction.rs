//! A database transaction.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use uuid::Uuid;

use super::StoreError;
use super::cell::{Cell, FromColumn, ToCell};
use super::connection::Connection;
use super::pools::{Pools, Purpose, SQLITE_BUSY_TIMEOUT};
use super::row::{Row, passing_over};
use super::sql::{Sql, Table, sql};
use crate::clock::Clock;
use crate::domain::time::Timestamp;
use crate::encryption::Keyring;

/// Rows in one statement. On SQLite each size is a prepared statement that stays in memory.
const ROWS_AT_ONCE_ON_SQLITE: usize = 32;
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

/// Comes before a statement of its own. Everyone wants these rows, so nobody waits long for one, and nothing
/// in them is worth waiting for a disk or a standby.
const BEFORE_ONE_STATEMENT: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '200ms'; \
    SET LOCAL statement_timeout = '4s'; SET LOCAL synchronous_commit = off; ";

/// Dropping it rolls it back.
pub(crate) struct Tx {
    pools: Arc<Pools>,
    clock: Clock,
    keyring: Arc<Keyring>,
    purpose: Purpose,
    postgres: bool,
    /// `None` until it has begun.
    connection: Mutex<Option<Connection>>,
    now: Timestamp,
}

impl Tx {
    pub(super) async fn new(
        pools: Arc<Pools>,
        clock: Clock,
        keyring: Arc<Keyring>,
        purpose: Purpose,
    ) -> Result<Self, StoreError> {
        let (postgres, now) = (pools.is_postgres(), clock.now());
        let tx = Self { pools, clock, keyring, purpose, postgres, connection: Mutex::default(), now };
        if !postgres {
            tx.begun().await?;
        }
        Ok(tx.timed_now())
    }

    pub(super) fn timed_now(mut self) -> Self {
        self.refresh_now();
        self
    }

    /// The time that its decisions are made at.
    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// For after a statement that may have waited.
    pub(in crate::store) fn refresh_now(&mut self) {
        self.now = self.clock.now();
    }

    pub(in crate::store) fn new_id(&self) -> Uuid {
        self.clock.new_id()
    }

    pub(in crate::store) fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub(in crate::store) fn is_postgres(&self) -> bool {
        self.postgres
    }

    pub(in crate::store) async fn begun(&self) -> Result<(), StoreError> {
        self.connection().await.map(drop)
    }

    pub(in crate::store) fn has_begun(&mut self) -> bool {
        self.connection.get_mut().is_some()
    }

    /// One that only reads has one consistent view.
    async fn connection(&self) -> Result<MappedMutexGuard<'_, Connection>, StoreError> {
        let mut held = self.connection.lock().await;
        if held.is_none() {
            let (statements, deadline) = match (self.postgres, self.purpose) {
                // A deferred SQLite transaction that turns into a write fails as locked, whatever the busy timeout.
                (false, purpose) if purpose.writes() => ("BEGIN IMMEDIATE", SQLITE_BUSY_TIMEOUT + TIME_TO_BEGIN),
                (false, _) => ("BEGIN", TIME_TO_BEGIN),
                (true, purpose) if purpose.writes() => (
                    begin_on_postgres!("READ COMMITTED; SET LOCAL plan_cache_mode = force_generic_plan"),
                    TIME_TO_BEGIN,
                ),
                (true, Purpose::Work) => (
                    begin_on_postgres!("REPEATABLE READ, READ ONLY; SET LOCAL plan_cache_mode = force_generic_plan"),
                    TIME_TO_BEGIN,
                ),
                (true, _) => (begin_on_postgres!("REPEATABLE READ, READ ONLY"), TIME_TO_BEGIN),
            };
            let mut connection = self.pools.connection(self.purpose).await?;
            if let Err(error) = connection.begin(statements, deadline).await {
                connection = self.in_place_of(connection, error).await?;
                connection.begin(statements, deadline).await?;
            }
            if self.purpose == Purpose::Search {
                connection.interrupt_long_statements().await?;
            }
            *held = Some(connection);
        }
        MutexGuard::try_map(held, Option::as_mut).map_err(|_| StoreError::Unresponsive)
    }

    /// A connection to PostgreSQL is not tested before use, which would cost a round trip. One that fails its
    /// first statement has most likely sat through a restart, so a new one gets a try.
    async fn in_place_of(&self, mut failed: Connection, error: StoreError) -> Result<Connection, StoreError> {
        let refused = matches!(&error, StoreError::Database(cause) if !is_about_the_connection(&**cause));
        if !self.postgres || refused || matches!(error, StoreError::Locked) {
            return Err(error);
        }
        failed.give_up();
        drop(failed);
        self.pools.connection(self.purpose).await
    }

    /// Runs a statement that is a transaction of its own on PostgreSQL, so that no lock of it waits for us. It may
    /// be run twice. On SQLite, where this transaction holds the only lock there is, it is part of this one.
    pub(in crate::store) async fn apart<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        if !self.postgres {
            return self.all(sql, read).await;
        }
        let script = format!("{BEFORE_ONE_STATEMENT}{}", sql.with_literals());
        let mut connection = self.pools.connection(self.purpose).await?;
        let rows = match connection.run_at_once(script.clone(), TIME_TO_BEGIN).await {
            Ok(rows) => rows,
            Err(error) => self.in_place_of(connection, error).await?.run_at_once(script, TIME_TO_BEGIN).await?,
        };
        rows.into_iter().map(|inner| read(&mut Row::new(inner))).collect()
    }

    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        self.end("COMMIT").await
    }

    /// As dropping it, but its locks are free by the time that this returns.
    pub(in crate::store) async fn roll_back(self) {
        let _ = self.end("ROLLBACK").await;
    }

    async fn end(self, how: &'static str) -> Result<(), StoreError> {
        match self.connection.into_inner() {
            Some(connection) => connection.end(how).await,
            None => Ok(()),
        }
    }

    /// Whichever of two spellings this database takes.
    pub(in crate::store) fn dialect<T>(&self, on_sqlite: T, on_postgres: T) -> T {
        if self.postgres { on_postgres } else { on_sqlite }
    }

    /// The condition that `text` contains the next argument.
    pub(in crate::store) fn contains(&self, text: &str) -> String {
        format!("{}({text}, ?) > 0", self.dialect("instr", "strpos"))
    }

    /// Locks the rows that a query reads. A SQLite write already holds the whole database.
    pub(in crate::store) fn locking(&self, query: Sql) -> Sql {
        query.then(sql!(self.dialect("", "FOR UPDATE")))
    }

    /// As [`Tx::locking`], leaving out rows that someone else holds.
    pub(in crate::store) fn locking_free_rows(&self, query: Sql) -> Sql {
        query.then(sql!(self.dialect("", "FOR UPDATE SKIP LOCKED")))
    }

    /// Returns the number of rows changed.
    pub(in crate::store) async fn run(&self, sql: Sql) -> Result<u64, StoreError> {
        self.connection().await?.execute(sql).await
    }

    pub(super) async fn rows(&self, sql: Sql) -> Result<impl Iterator<Item = Row>, StoreError> {
        self.run_until_rows(vec![sql]).await
    }

    /// Runs statements in turn until one gives rows, and returns those.
    pub(super) async fn run_until_rows(&self, statements: Vec<Sql>) -> Result<impl Iterator<Item = Row>, StoreError> {
        let rows = self.connection().await?.fetch(statements).await?;
        Ok(rows.into_iter().map(Row::new))
    }

    pub(in crate::store) async fn all<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.rows(sql).await?.map(|mut row| read(&mut row)).collect()
    }

    /// As [`Tx::all`], for records that nothing depends on: one that cannot be read is left where it
    /// is, and the rest are given.
    pub(in crate::store) async fn readable<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.rows(sql).await?.filter_map(|mut row| passing_over(read(&mut row))).collect())
    }

    pub(in crate::store) async fn first<T>(
        &self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.all(sql, read).await?.into_iter().next())
    }

    /// The single value that a query gives, or `None` for a null or no row.
    pub(in crate::store) async fn value<T: FromColumn>(&self, sql: Sql) -> Result<Option<T>, StoreError> {
        Ok(self.first(sql, Row::optional).await?.flatten())
    }

    /// Counts `rows`, a table and any condition, up to 100,000. Others decide how many of these there
    /// are, and the statistics must stay quick.
    pub(in crate::store) async fn count_capped(&self, rows: Sql) -> Result<u64, StoreError> {
        let count =
            sql!("SELECT count(*) FROM (SELECT 1 AS one FROM").then(rows).then(sql!("LIMIT 100000) AS counted"));
        Ok(self.value(count).await?.unwrap_or(0))
    }

    /// Runs a query with `keys` as its one argument, in as many pieces as it takes.
    pub(in crate::store) async fn all_among<K: ToCell + Clone, T>(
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
    pub(in crate::store) async fn run_among<K: ToCell + Clone>(
        &self,
        text: &str,
        keys: &[K],
    ) -> Result<(), StoreError> {
        for piece in keys.chunks(KEYS_AT_ONCE) {
            self.run(sql!(text.to_owned(), Table::of(piece))).await?;
        }
        Ok(())
    }

    /// Runs a statement with `rows` as its one argument, in as many pieces as it takes.
    pub(in crate::store) async fn run_over<const N: usize>(
        &self,
        text: &str,
        columns: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<(), StoreError> {
        for piece in Table::new(columns, rows).into_iter().flat_map(|table| self.in_pieces(text, table)) {
            self.run(piece).await?;
        }
        Ok(())
    }

    /// A statement for each piece of `rows`, which is its one argument.
    pub(super) fn in_pieces(&self, text: &str, rows: Table) -> Vec<Sql> {
        // A statement that fails takes its whole transaction with it, so SQLite need not journal each one's pages.
        let text = text.replacen(' ', if self.postgres || text.starts_with("DELETE") { " " } else { " OR FAIL " }, 1);
        let pieces = rows.pieces(self.dialect(ROWS_AT_ONCE_ON_SQLITE, ROWS_AT_ONCE_ON_POSTGRES));
        pieces.map(|piece| sql!(text.clone(), piece)).collect()
    }
}

/// A broken socket, or a server that is shutting down.
fn is_about_the_connection(error: &(dyn std::error::Error + 'static)) -> bool {
    let code = error.downcast_ref::<sqlx::Error>().and_then(|error| error.as_database_error()?.code());
    code.is_none_or(|code| code.starts_with("08") || code.starts_with("57P"))
}
