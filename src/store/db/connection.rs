//! One connection, with a deadline on every wait. It goes back to its pool only if it is sound.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe, Connection as _, Executor, Postgres, Sqlite};
use tokio::time::{Instant, timeout};

use super::StoreError;
use super::batch_connection::BatchConnection;
use super::cell::Cell;
use super::pools::ConnectionPermit;
use super::raw_row::RawRow;
use super::sql::{Bound, Column, Sql, sql};

/// The server gives a statement up after this long.
pub(in crate::store) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(12);
/// A connection that has said nothing for longer than any statement may take is dead.
const DEADLINE: Duration = Duration::from_secs(14);

pub(in crate::store) enum PooledConnection {
    Sqlite(PoolConnection<Sqlite>),
    SqliteBatches(BatchConnection),
    Postgres(PoolConnection<Postgres>),
}

/// Dropping it rolls back whatever it has not committed.
pub(in crate::store) struct Connection {
    /// `None` once it has been found unsound.
    pooled: Option<PooledConnection>,
    permit: Option<ConnectionPermit>,
    ended: bool,
    interruptible: bool,
}

impl Connection {
    pub(in crate::store) fn new(pooled: PooledConnection, permit: ConnectionPermit) -> Self {
        Self { pooled: Some(pooled), permit: Some(permit), ended: false, interruptible: false }
    }

    async fn within<T>(
        &mut self,
        deadline: Duration,
        work: impl AsyncFnOnce(&mut PooledConnection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let pooled = self.pooled.as_mut().ok_or(StoreError::Unresponsive)?;
        let done = timeout(deadline, work(pooled)).await.unwrap_or(Err(StoreError::Unresponsive));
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
                Ok(sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut **connection).await?)
            }
            _ => Err(sqlx::Error::Protocol("SQLite has no round trips to save".to_owned()).into()),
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
        self.within(DEADLINE, async |pooled| pooled.execute(sql).await).await
    }

    /// Runs statements in turn until one gives rows, and returns those.
    pub(in crate::store) async fn fetch(&mut self, statements: Vec<Sql>) -> Result<Vec<RawRow>, StoreError> {
        self.within(DEADLINE, async |pooled| pooled.fetch(statements).await).await
    }
}

impl PooledConnection {
    async fn script(&mut self, statements: &'static str) -> Result<(), StoreError> {
        match self {
            Self::Postgres(connection) => Ok(connection.execute(statements).await.map(drop)?),
            _ => self.execute(sql!(statements)).await.map(drop),
        }
    }

    async fn execute(&mut self, sql: Sql) -> Result<u64, StoreError> {
        Ok(match self {
            Self::Sqlite(connection) => sqlite_query(sql)?.execute(&mut **connection).await?.rows_affected(),
            Self::SqliteBatches(connection) => connection.run(vec![sql]).await?.changed,
            Self::Postgres(connection) => postgres_query(sql)?.execute(&mut **connection).await?.rows_affected(),
        })
    }

    async fn fetch(&mut self, statements: Vec<Sql>) -> Result<Vec<RawRow>, StoreError> {
        let mut statements = statements.into_iter();
        while let Some(sql) = statements.next() {
            let rows: Vec<_> = match self {
                Self::Sqlite(connection) => {
                    sqlite_query(sql)?.fetch_all(&mut **connection).await?.into_iter().map(RawRow::Sqlite).collect()
                }
                Self::SqliteBatches(connection) => {
                    let all = [sql].into_iter().chain(statements.by_ref()).collect();
                    connection.run(all).await?.rows.into_iter().map(RawRow::Cells).collect()
                }
                Self::Postgres(connection) => {
                    postgres_query(sql)?.fetch_all(&mut **connection).await?.into_iter().map(RawRow::Postgres).collect()
                }
            };
            if !rows.is_empty() {
                return Ok(rows);
            }
        }
        Ok(Vec::new())
    }

    /// Closes the socket without a word, since the other end may never answer.
    fn close(self) {
        match self {
            Self::Sqlite(connection) => drop(connection.detach()),
            Self::SqliteBatches(connection) => drop(connection),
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
            || !matches!(self, Self::Postgres(_))
                && ended.is_err_and(|error| error.to_string().contains("no transaction"))
    }
}

/// sqlx's own return to the pool tests the connection with no deadline, so one that had gone silent
/// would keep its place for ever.
impl Drop for Connection {
    fn drop(&mut self) {
        let mut pooled = match self.pooled.take() {
            // The next group commit may begin as soon as the permit is free.
            Some(PooledConnection::SqliteBatches(connection)) if self.ended => return connection.return_to_pool(),
            Some(pooled) => pooled,
            None => return,
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return pooled.close() };
        // A statement that was abandoned goes on, and keeps its permit until it ends.
        let (permit, interruptible) = (self.permit.take().filter(|_| !self.ended), self.interruptible);
        runtime.spawn(async move {
            if permit.is_some() && timeout(DEADLINE, pooled.roll_back(interruptible)).await != Ok(true) {
                return pooled.close();
            }
            match pooled {
                PooledConnection::Sqlite(mut connection) => drop(timeout(DEADLINE, connection.return_to_pool()).await),
                PooledConnection::SqliteBatches(connection) => connection.return_to_pool(),
                PooledConnection::Postgres(mut connection) => {
                    drop(permit);
                    // Or each connection would keep room for the largest message that it has carried.
                    connection.shrink_buffers();
                    let _ = timeout(DEADLINE, connection.return_to_pool()).await;
                }
            }
        });
    }
}

fn sqlite_query(sql: Sql) -> Result<Query<'static, Sqlite, SqliteArguments>, sqlx::Error> {
    let ((text, values), mut arguments) = (sql.render(false), SqliteArguments::default());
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
    Ok(sqlx::query_with(AssertSqlSafe(text), arguments))
}

fn postgres_query(sql: Sql) -> Result<Query<'static, Postgres, PgArguments>, sqlx::Error> {
    let ((text, values), mut arguments) = (sql.render(true), PgArguments::default());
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
    Ok(sqlx::query_with(AssertSqlSafe(text), arguments))
}
