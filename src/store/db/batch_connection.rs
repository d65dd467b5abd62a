//! The connection that takes SQLite's group commits.
//!
//! sqlx hands each statement to a connection's thread and waits for it. A group commit has about twenty, and while the
//! cores are busy those waits take as long as the work. This connection's thread takes a list of statements at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::StoreError;
use super::cell::Cell;
use super::pools::SQLITE_BUSY_TIMEOUT;
use super::sql::{Bound, Sql};

/// Each statement is kept in a few sizes. Past this many, all are prepared anew.
const MOST_PREPARED: usize = 256;

/// What the last statement that was run gave.
#[derive(Default)]
pub(super) struct Output {
    pub(super) rows: Vec<Vec<Cell>>,
    pub(super) changed: u64,
}

type Job = (Vec<Sql>, oneshot::Sender<rusqlite::Result<Output>>);

/// Opens the one connection, and keeps it between transactions. Its user must hold the permit to write.
pub(in crate::store) struct BatchPool {
    uri: String,
    pragmas: String,
    idle: Mutex<Option<mpsc::Sender<Job>>>,
    threads: TaskTracker,
}

/// Dropping it closes it once its present statement has ended, which rolls back what it has not committed.
pub(in crate::store) struct BatchConnection {
    jobs: mpsc::Sender<Job>,
    pool: Arc<BatchPool>,
}

impl BatchPool {
    pub(super) fn new(uri: String, pragmas: String) -> Arc<Self> {
        Arc::new(Self { uri, pragmas, idle: Mutex::default(), threads: TaskTracker::new() })
    }

    fn take_idle(&self) -> Option<mpsc::Sender<Job>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub(super) async fn acquire(self: &Arc<Self>) -> Result<BatchConnection, StoreError> {
        if self.threads.is_closed() {
            return Err(sqlx::Error::PoolClosed.into());
        }
        if let Some(jobs) = self.take_idle() {
            return Ok(BatchConnection { jobs, pool: self.clone() });
        }
        let ((jobs, queue), (tell, opened)) = (mpsc::channel::<Job>(), oneshot::channel());
        let (uri, pragmas, running) = (self.uri.clone(), self.pragmas.clone(), self.threads.token());
        let serve = move || {
            let _until_it_is_closed = running;
            match open(&uri, &pragmas) {
                Ok(connection) => {
                    let _ = tell.send(Ok(()));
                    let mut prepared = HashMap::new();
                    for (statements, answer) in queue {
                        let output = run(&connection, &mut prepared, statements);
                        // Some errors, such as a full disk, roll back. Later statements would then commit one by one.
                        let rolled_back = output.is_err() && connection.is_autocommit();
                        let _ = answer.send(output);
                        if rolled_back {
                            break;
                        }
                    }
                }
                Err(error) => drop(tell.send(Err(error))),
            }
        };
        std::thread::Builder::new().name("sqlite-batches".to_owned()).spawn(serve).map_err(sqlx::Error::Io)?;
        opened.await.map_err(|_| StoreError::Unresponsive)??;
        Ok(BatchConnection { jobs, pool: self.clone() })
    }

    /// Waits for a connection that is in use.
    pub(super) async fn close(&self) {
        self.threads.close();
        drop(self.take_idle());
        self.threads.wait().await;
    }
}

impl BatchConnection {
    /// Stops at the first statement that fails or gives rows.
    pub(super) async fn run(&mut self, statements: Vec<Sql>) -> Result<Output, StoreError> {
        let (answer, output) = oneshot::channel();
        self.jobs.send((statements, answer)).map_err(|_| StoreError::Unresponsive)?;
        Ok(output.await.map_err(|_| StoreError::Unresponsive)??)
    }

    /// For one that is in no transaction.
    pub(super) fn return_to_pool(self) {
        let mut idle = self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner);
        *idle = Some(self.jobs).filter(|_| !self.pool.threads.is_closed());
    }
}

fn open(uri: &str, pragmas: &str) -> rusqlite::Result<Connection> {
    let connection = Connection::open(uri)?;
    connection.busy_timeout(SQLITE_BUSY_TIMEOUT)?;
    connection.execute_batch(pragmas)?;
    Ok(connection)
}

fn run<'a>(
    connection: &'a Connection,
    prepared: &mut HashMap<String, Statement<'a>>,
    statements: Vec<Sql>,
) -> rusqlite::Result<Output> {
    if prepared.len() > MOST_PREPARED {
        prepared.clear();
    }
    let mut output = Output::default();
    for sql in statements {
        let (text, values) = sql.render(false);
        let statement = match prepared.entry(text) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let statement = connection.prepare(new.key())?;
                new.insert(statement)
            }
        };
        let ran = bind_and_run(statement, values, &mut output.rows);
        statement.clear_bindings();
        output.changed = ran.map(|()| connection.changes())?;
        if !output.rows.is_empty() {
            break;
        }
    }
    Ok(output)
}

fn bind_and_run(statement: &mut Statement<'_>, values: Vec<Bound>, found: &mut Vec<Vec<Cell>>) -> rusqlite::Result<()> {
    for (place, value) in (1usize..).zip(values) {
        match value {
            Bound::Value(Cell::Int(Some(number))) => statement.raw_bind_parameter(place, number)?,
            Bound::Value(Cell::Text(Some(text))) => statement.raw_bind_parameter(place, text)?,
            Bound::Value(Cell::Id(Some(id))) => statement.raw_bind_parameter(place, &id.as_bytes()[..])?,
            Bound::Value(Cell::Bytes(Some(bytes))) => statement.raw_bind_parameter(place, bytes)?,
            // A parameter is null until it is bound.
            _ => {}
        }
    }
    let (width, mut rows) = (statement.column_count(), statement.raw_query());
    while let Some(row) = rows.next()? {
        found.push((0..width).map(|index| row.get_ref(index).map(cell)).collect::<Result<_, _>>()?);
    }
    Ok(())
}

/// A damaged value becomes a cell of another kind than its column's, which its reader refuses.
fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Null => Cell::Int(None),
        ValueRef::Integer(number) => Cell::Int(Some(number)),
        ValueRef::Real(number) => Cell::Text(Some(number.to_string())),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Cell::Text(Some(text.to_owned())),
            Err(_) => Cell::Bytes(Some(bytes.to_vec())),
        },
        ValueRef::Blob(bytes) => Cell::Bytes(Some(bytes.to_vec())),
    }
}
