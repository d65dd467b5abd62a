//! One connection, with a deadline on every wait. It goes back to its pool only if it is sound.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, AssertSqlSafe, Executor, Postgres, Row, Sqlite};
use tokio::time::{Instant, timeout};

use super::StoreError;
use super::cell::Cell;
use super::pools::ConnectionPermit;
use super::sql::{Bound, Column, Sql};

/// The server gives a statement up after this long.
pub(in crate::store) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(12);
/// A connection that has said nothing for longer than any statement may take is dead.
const DEADLINE: Duration = Duration::from_secs(14);

pub(in crate::store) enum PooledConnection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

/// A row as its driver gave it.
pub(in crate::store) enum RawRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl RawRow {
    /// `None` for a null.
    pub(in crate::store) fn get<T>(&self, index: usize) -> Result<Option<T>, StoreError>
    where
        T: for<'r> sqlx::Decode<'r, Sqlite>
            + sqlx::Type<Sqlite>
            + for<'r> sqlx::Decode<'r, Postgres>
            + sqlx::Type<Postgres>,
    {
        let value = match self {
            Self::Sqlite(row) => row.try_get(index),
            Self::Postgres(row) => row.try_get(index),
        };
        value.map_err(|_| StoreError::Unreadable(std::any::type_name::<T>()))
    }
}

/// Dropping it rolls back whatever it has not committed.
pub(in crate::store) struct Connection {
    /// `None` once it has been found unsound.
    pooled: Option<PooledConnection>,
    permit: Option<ConnectionPermit>,
    ended: bool,
    interruptible: bool,
}

/// Runs a query on whichever driver the connection has.
macro_rules! with_query {
    ($pooled:expr, $sql:expr, |$query:ident, $connection:ident, $wrap:pat_param| $run:expr) => {
        match $pooled {
            PooledConnection::Sqlite($connection) => {
                let ((text, values), $wrap) = ($sql.render(false), RawRow::Sqlite);
                let $query = sqlx::query_with(AssertSqlSafe(text), sqlite_arguments(values)?);
                $run
            }
            PooledConnection::Postgres($connection) => {
                let ((text, values), $wrap) = ($sql.render(true), RawRow::Postgres);
                let $query = sqlx::query_with(AssertSqlSafe(text), postgres_arguments(values)?);
                $run
            }
        }
    };
}

impl Connection {
    pub(in crate::store) fn new(pooled: PooledConnection, permit: ConnectionPermit) -> Self {
        Self { pooled: Some(pooled), permit: Some(permit), ended: false, interruptible: false }
    }

    async fn within<T>(
        &mut self,
        deadline: Duration,
        work: impl AsyncFnOnce(&mut PooledConnection) -> Result<T, sqlx::Error>,
    ) -> Result<T, StoreError> {
        let pooled = self.pooled.as_mut().ok_or(StoreError::Unresponsive)?;
        let done = timeout(deadline, work(pooled)).await.map_or(Err(StoreError::Unresponsive), |done| Ok(done?));
        if let Err(StoreError::Unresponsive | StoreError::ReadOnly) = done {
            self.give_up();
        }
        done
    }

    /// Closes it, and has every other connection that is open now replaced.
    pub(super) fn give_up(&mut self) {
        if let Some(pooled) = self.pooled.take() {
            pooled.close();
            self.permit.iter().for_each(ConnectionPermit::replace_open_connections);
        }
    }

    /// Statements that PostgreSQL makes one transaction of, in one round trip.
    pub(super) async fn run_at_once(&mut self, script: String, deadline: Duration) -> Result<Vec<RawRow>, StoreError> {
        let run = async |pooled: &mut PooledConnection| match pooled {
            PooledConnection::Postgres(connection) => {
                sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut **connection).await
            }
            PooledConnection::Sqlite(_) => Err(sqlx::Error::Protocol("SQLite has no round trips to save".to_owned())),
        };
        let rows = self.within(deadline, run).await?;
        self.ended = true;
        Ok(rows.into_iter().map(RawRow::Postgres).collect())
    }

    pub(in crate::store) async fn begin(
        &mut self,
        statements: &'static str,
        deadline: Duration,
    ) -> Result<(), StoreError> {
        self.within(deadline, async |pooled| pooled.script(statements).await).await?;
        self.permit.iter_mut().for_each(ConnectionPermit::begin);
        Ok(())
    }

    /// SQLite has no statement timeout, so it is asked between its steps whether to go on.
    pub(in crate::store) async fn interrupt_long_statements(&mut self) -> Result<(), StoreError> {
        let until = Instant::now() + STATEMENT_TIMEOUT;
        self.interruptible = true;
        let set = async |pooled: &mut PooledConnection| {
            if let PooledConnection::Sqlite(connection) = pooled {
                connection.lock_handle().await?.set_progress_handler(100_000, move || Instant::now() < until);
            }
            Ok(())
        };
        self.within(DEADLINE, set).await
    }

    pub(in crate::store) async fn end(mut self, how: &'static str) -> Result<(), StoreError> {
        self.within(DEADLINE, async |pooled| pooled.script(how).await).await?;
        self.ended = true;
        Ok(())
    }

    /// Returns the number of rows changed.
    pub(in crate::store) async fn execute(&mut self, sql: Sql) -> Result<u64, StoreError> {
        let run = async |pooled: &mut PooledConnection| {
            with_query!(pooled, sql, |query, connection, _| Ok(query.execute(&mut **connection).await?.rows_affected()))
        };
        self.within(DEADLINE, run).await
    }

    pub(in crate::store) async fn fetch(&mut self, sql: Sql) -> Result<Vec<RawRow>, StoreError> {
        let run = async |pooled: &mut PooledConnection| {
            with_query!(pooled, sql, |query, connection, wrap| {
                Ok(query.fetch_all(&mut **connection).await?.into_iter().map(wrap).collect())
            })
        };
        self.within(DEADLINE, run).await
    }
}

impl PooledConnection {
    async fn script(&mut self, statements: &'static str) -> Result<(), sqlx::Error> {
        match self {
            Self::Sqlite(connection) => connection.execute(sqlx::query(statements)).await.map(drop),
            Self::Postgres(connection) => connection.execute(statements).await.map(drop),
        }
    }

    /// Closes the socket without a word, since the other end may never answer.
    fn close(self) {
        match self {
            Self::Sqlite(connection) => drop(connection.detach()),
            Self::Postgres(connection) => drop(connection.detach()),
        }
    }

    /// False if it cannot be used again.
    async fn roll_back(&mut self, interruptible: bool) -> bool {
        if let (Self::Sqlite(connection), true) = (&mut *self, interruptible) {
            let Ok(mut handle) = connection.lock_handle().await else { return false };
            handle.remove_progress_handler();
        }
        // SQLite has rolled back by itself after some errors, and then refuses to again.
        let ended = self.script("ROLLBACK").await;
        ended.is_ok()
            || matches!(self, Self::Sqlite(_)) && ended.is_err_and(|error| error.to_string().contains("no transaction"))
    }
}

/// sqlx's own return to the pool tests the connection with no deadline, so one that had gone silent
/// would keep its place for ever.
impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return pooled.close() };
        // A statement that was abandoned goes on, and keeps its permit until it ends.
        let (permit, interruptible) = (self.permit.take().filter(|_| !self.ended), self.interruptible);
        runtime.spawn(async move {
            if permit.is_some() && timeout(DEADLINE, pooled.roll_back(interruptible)).await != Ok(true) {
                return pooled.close();
            }
            drop(permit);
            let _ = match &mut pooled {
                PooledConnection::Sqlite(connection) => timeout(DEADLINE, connection.return_to_pool()).await,
                PooledConnection::Postgres(connection) => timeout(DEADLINE, connection.return_to_pool()).await,
            };
        });
    }
}

fn sqlite_arguments(values: Vec<Bound>) -> Result<SqliteArguments, sqlx::Error> {
    let mut arguments = SqliteArguments::default();
    arguments.reserve(values.len(), 0);
    for value in values {
        match value {
            Bound::Value(Cell::Int(number)) => arguments.add(number),
            Bound::Value(Cell::Text(text)) => arguments.add(text),
            Bound::Value(Cell::Id(id)) => arguments.add(id),
            Bound::Value(Cell::Bytes(bytes)) => arguments.add(bytes),
            Bound::Array(_) => Err("SQLite has no arrays".into()),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

fn postgres_arguments(values: Vec<Bound>) -> Result<PgArguments, sqlx::Error> {
    let mut arguments = PgArguments::default();
    for value in values {
        match value {
            Bound::Value(Cell::Int(number)) => arguments.add(number),
            Bound::Value(Cell::Text(text)) => arguments.add(text),
            Bound::Value(Cell::Id(id)) => arguments.add(id),
            Bound::Value(Cell::Bytes(bytes)) => arguments.add(bytes),
            Bound::Array(Column::Bytes(all)) => arguments.add(all),
            Bound::Array(Column::Int(numbers)) => arguments.add(numbers),
            Bound::Array(Column::Text(texts)) => arguments.add(texts),
            Bound::Array(Column::Id(ids)) => arguments.add(ids),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}
