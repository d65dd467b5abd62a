//! The database's connections, shared out so that one kind of work cannot starve another.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgPool, Postgres, SqlitePool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use url::form_urlencoded;

use super::StoreError;
use super::batch_connection::BatchPool;
use super::connection::{Connection, PooledConnection};
use super::write_lock::WriteLock;

/// How long an application may hold SQLite's write lock before our writes fail.
pub(in crate::store) const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(15);
const TIME_TO_CONNECT: Duration = Duration::from_secs(3);
/// The most connections that one instance opens to PostgreSQL: all the permits together.
pub(crate) const MOST_CONNECTIONS: u32 = 13;

/// For both of SQLite's connections that write.
const WRITING: [(&str, &str); 4] = [
    ("synchronous", "FULL"),
    // What retention and erasure remove is overwritten, not only unlinked.
    ("secure_delete", "ON"),
    // With a long history each index page is a separate write, and a longer log merges more of them.
    ("wal_autocheckpoint", "8000"),
    ("journal_size_limit", "67108864"),
];

/// What a connection is wanted for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::store) enum Purpose {
    GroupCommit,
    /// Any other transaction that writes.
    Write,
    /// The short reads that sending and submitting wait for, such as keys and content.
    Work,
    /// Reads for a person or a program that go by an index.
    Lookup,
    /// Reads that may have to scan.
    Search,
}

impl Purpose {
    pub(in crate::store) fn writes(self) -> bool {
        matches!(self, Self::GroupCommit | Self::Write)
    }
}

pub(in crate::store) enum Engine {
    /// The two connections that write share one permit, so that writers queue in order and never spin on the lock.
    Sqlite {
        batches: Arc<BatchPool>,
        write: SqlitePool,
        read: SqlitePool,
        lock: Arc<WriteLock>,
    },
    Postgres(PgPool),
}

pub(in crate::store) struct Pools {
    pub(in crate::store) engine: Engine,
    /// By [`Purpose`].
    permits: [Arc<Semaphore>; 5],
    stale: Arc<StaleConnections>,
}

/// When a connection was last found dead or read-only. Those opened before then lead to the same
/// place, so none of them is used again.
#[derive(Default)]
struct StaleConnections {
    since: Mutex<Option<Instant>>,
    times: AtomicU64,
}

impl StaleConnections {
    fn begin(&self) {
        *self.since.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        self.times.fetch_add(1, Relaxed);
    }

    fn covers(&self, age: Duration) -> bool {
        self.since.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|since| age >= since.elapsed())
    }
}

/// The right to use one connection.
pub(in crate::store) struct ConnectionPermit {
    _permit: OwnedSemaphorePermit,
    stale: Arc<StaleConnections>,
    /// For a write on SQLite: its lock, and since when this has held it.
    lock: Option<(Arc<WriteLock>, Option<Instant>)>,
}

impl ConnectionPermit {
    pub(in crate::store) fn replace_open_connections(&self) {
        self.stale.begin();
    }

    pub(in crate::store) fn begin(&mut self) {
        self.lock.iter_mut().for_each(|(_, since)| *since = Some(Instant::now()));
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        if let Some((lock, Some(since))) = &self.lock {
            lock.released(since.elapsed());
        }
    }
}

/// `None` for PostgreSQL.
pub(crate) fn sqlite_file(url: &str) -> Result<Option<PathBuf>, StoreError> {
    let options = url.starts_with("sqlite:").then(|| url.parse::<SqliteConnectOptions>()).transpose()?;
    Ok(options.map(|options| options.get_filename().to_owned()))
}

/// SQLite's own URIs take the same parameters as sqlx's URLs, such as `mode` and `vfs`.
fn batch_pool(file: &[u8], url: &str) -> Arc<BatchPool> {
    let given = form_urlencoded::parse(url.split_once('?').map_or("", |(_, parameters)| parameters).as_bytes());
    // These modes are the default. SQLite refuses one that follows a narrower mode, and sqlx does not.
    let needed = given.filter(|(name, value)| !(name == "mode" && value.starts_with("rw")));
    let parameters = form_urlencoded::Serializer::new(String::new()).extend_pairs(needed).finish();
    let uri = format!("file:{}?{parameters}&cache=private", percent_encode(file, NON_ALPHANUMERIC));
    // A batch is bounded, so its statements' journals need no files.
    let pragmas = WRITING.into_iter().chain([("temp_store", "MEMORY")]);
    BatchPool::new(uri, pragmas.map(|(name, value)| format!("PRAGMA {name} = {value};")).collect())
}

impl Pools {
    fn new(engine: Engine, stale: Arc<StaleConnections>) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        let [group_commit, write] = match engine {
            Engine::Sqlite { .. } => std::array::repeat(permits(1)),
            // The two writers, and one that draws tokens while its transaction begins.
            Engine::Postgres(_) => [permits(3), permits(3)],
        };
        Self { engine, permits: [group_commit, write, permits(3), permits(2), permits(2)], stale }
    }

    pub(in crate::store) async fn open(url: &str) -> Result<Self, StoreError> {
        if url.starts_with("sqlite:") { Self::open_sqlite(url).await } else { Self::open_postgres(url).await }
    }

    async fn open_sqlite(url: &str) -> Result<Self, StoreError> {
        let options = url.parse::<SqliteConnectOptions>()?.create_if_missing(true).disable_statement_logging();
        let options = options
            .busy_timeout(SQLITE_BUSY_TIMEOUT)
            // A whole batch fits, so SQLite's thread never waits for its reader.
            .row_buffer_size(512)
            .statement_cache_capacity(256);
        // Two processes that switch a new file to WAL at once are not made to wait: one is refused.
        let mut tries = 0;
        let mut first = loop {
            match options.clone().journal_mode(SqliteJournalMode::Wal).connect().await {
                Err(sqlx::Error::Database(error)) if error.message().contains("locked") && tries < 20 => tries += 1,
                Err(error) => return Err(StoreError::CannotOpen(options.get_filename().to_owned(), error.into())),
                Ok(connection) => break connection,
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..50))).await;
        };
        let file: Vec<u8> = sqlx::query_scalar("SELECT file FROM pragma_database_list").fetch_one(&mut first).await?;
        first.close().await?;
        let pool = |connections| {
            SqlitePoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false)
                .acquire_timeout(SQLITE_BUSY_TIMEOUT)
        };
        let writing = WRITING.into_iter().fold(options.clone(), |options, (name, value)| options.pragma(name, value));
        // Every commit empties a reader's cache, so a large one would only hold memory.
        let reading = options.pragma("cache_size", "-500").pragma("synchronous", "FULL");
        // One for each permit to read, and one for checkpoints.
        let (write, read) = (pool(1).connect_lazy_with(writing), pool(8).connect_lazy_with(reading));
        let batches = batch_pool(&file, url);
        Ok(Self::new(Engine::Sqlite { batches, write, read, lock: Arc::default() }, Arc::default()))
    }

    /// Connects without making or changing anything. `None` for a SQLite file that does not exist.
    pub(in crate::store) async fn open_to_look(url: &str) -> Result<Option<Self>, StoreError> {
        let Some(file) = sqlite_file(url)? else { return Self::open_postgres(url).await.map(Some) };
        if matches!(file.try_exists(), Ok(false)) {
            return Ok(None);
        }
        // Opened read-only, SQLite would leave its -wal and -shm files behind.
        let options = url.parse::<SqliteConnectOptions>()?.disable_statement_logging().pragma("query_only", "true");
        let read = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
        let (batches, write) = (batch_pool(b"", ""), read.clone());
        batches.close().await;
        Ok(Some(Self::new(Engine::Sqlite { batches, write, read, lock: Arc::default() }, Arc::default())))
    }

    async fn open_postgres(url: &str) -> Result<Self, StoreError> {
        // PgBouncer refuses `extra_float_digits` at start-up, and no column here is a float.
        let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None).disable_statement_logging();
        let options =
            if options.get_application_name().is_some() { options } else { options.application_name("remito") };
        // A pool would only say that it timed out; a direct connection says why.
        let allowed = timeout(Duration::from_secs(10), connections_allowed(&options)).await;
        let allowed = allowed.map_err(|_| StoreError::Unresponsive)??;
        let stale = Arc::<StaleConnections>::default();
        let pool = PgPoolOptions::new()
            // One is left for a command.
            .max_connections(allowed.saturating_sub(1).clamp(1, MOST_CONNECTIONS))
            .acquire_timeout(TIME_TO_CONNECT)
            .test_before_acquire(false)
            .before_acquire({
                let stale = stale.clone();
                move |_, about| Box::pin(std::future::ready(Ok(!stale.covers(about.age))))
            });
        Ok(Self::new(Engine::Postgres(pool.connect_lazy_with(options)), stale))
    }

    pub(in crate::store) fn is_postgres(&self) -> bool {
        matches!(self.engine, Engine::Postgres(_))
    }

    /// Whether a writer can count on a second connection while it holds one.
    pub(in crate::store) fn has_connections_to_spare(&self) -> bool {
        matches!(&self.engine, Engine::Postgres(pool) if pool.options().get_max_connections() >= 6)
    }

    /// How often the open connections were given up for new ones.
    pub(in crate::store) fn replacements(&self) -> u64 {
        self.stale.times.load(Relaxed)
    }

    /// Tells SQLite's writer that another program writes to the file.
    pub(in crate::store) fn note_other_writer(&self) {
        if let Engine::Sqlite { lock, .. } = &self.engine {
            lock.share();
        }
    }

    /// The turn to use a connection. On SQLite, no other write of this process runs during that of a write.
    pub(in crate::store) async fn turn(&self, purpose: Purpose) -> Result<OwnedSemaphorePermit, StoreError> {
        let patience = match (&self.engine, purpose) {
            (Engine::Sqlite { .. }, Purpose::GroupCommit | Purpose::Write) => 2 * SQLITE_BUSY_TIMEOUT,
            _ => Duration::from_secs(10),
        };
        let permit = timeout(patience, self.permits[purpose as usize].clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or(StoreError::Overloaded)
    }

    pub(in crate::store) async fn connection(&self, purpose: Purpose) -> Result<Connection, StoreError> {
        let mut permit = ConnectionPermit { _permit: self.turn(purpose).await?, stale: self.stale.clone(), lock: None };
        let pooled = match &self.engine {
            Engine::Sqlite { batches, write, lock, .. } if purpose.writes() => {
                lock.let_others_in().await;
                permit.lock = Some((lock.clone(), None));
                if purpose == Purpose::GroupCommit {
                    let opened = timeout(SQLITE_BUSY_TIMEOUT, batches.acquire()).await;
                    PooledConnection::SqliteBatches(opened.map_err(|_| StoreError::Unresponsive)??)
                } else {
                    PooledConnection::Sqlite(write.acquire().await?)
                }
            }
            Engine::Sqlite { read, .. } => PooledConnection::Sqlite(read.acquire().await?),
            Engine::Postgres(pool) => PooledConnection::Postgres(new_or_freed(pool).await?),
        };
        Ok(Connection::new(pooled, permit))
    }

    /// Closing SQLite's last connection folds the write-ahead log into the file.
    pub(in crate::store) async fn close(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        match &self.engine {
            Engine::Sqlite { batches, write, read, .. } => {
                let _ = timeout(PATIENCE, batches.close()).await;
                for pool in [read, write] {
                    let _ = timeout(PATIENCE, pool.close()).await;
                }
            }
            Engine::Postgres(pool) => drop(timeout(PATIENCE, pool.close()).await),
        }
    }
}

/// The lower of the role's and the database's limits on connections, or null.
pub(in crate::store) const CONNECTION_LIMIT: &str = "least(\
    (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper), \
    (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))";

async fn connections_allowed(options: &PgConnectOptions) -> Result<u32, sqlx::Error> {
    let mut connection = options.connect().await?;
    let row =
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("SELECT {CONNECTION_LIMIT}"))).fetch_one(&mut connection).await?;
    connection.close().await?;
    Ok(sqlx::Row::try_get::<Option<i32>, _>(&row, 0)?.map_or(u32::MAX, i32::unsigned_abs))
}

/// A pool that is refused one more connection goes on asking the server, and overlooks those of its
/// own that come free meanwhile. The pool's own timeout ends this.
async fn new_or_freed(pool: &PgPool) -> Result<PoolConnection<Postgres>, sqlx::Error> {
    let (mut acquire, mut gap) = (Box::pin(pool.acquire()), Duration::from_millis(100));
    loop {
        match timeout(gap, &mut acquire).await {
            Ok(acquired) => return acquired,
            Err(_) if pool.num_idle() > 0 && gap < TIME_TO_CONNECT => {
                (acquire, gap) = (Box::pin(pool.acquire()), 2 * gap);
            }
            Err(_) => {}
        }
    }
}
