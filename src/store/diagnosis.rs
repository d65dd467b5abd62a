//! What `remito doctor` reads from a database. It makes no file, table or row.

use std::path::PathBuf;
use std::time::Duration;

use super::db::pools::{CONNECTION_LIMIT, Pools, sqlite_file};
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::keys::{self, Key};
use super::{encryption_keys, providers, queues, schema, set_aside};
use crate::clock::Clock;
use crate::domain::ids::Actor;
use crate::domain::rules::Rules;
use crate::domain::schedule::ProviderStates;
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;
use crate::encryption::Keyring;

/// A locked table must not hold the doctor up for ever.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

/// What is at the database's URL.
pub(crate) enum Found {
    NoFile(PathBuf),
    Database(Box<Examined>),
}

pub(crate) struct Examined {
    pub(crate) version: String,
    pub(crate) engine: EngineDetails,
    /// The migrations that it has yet to get.
    pub(crate) missing: Result<Vec<String>, StoreError>,
    /// Read only if the schema is ours, and there are rules to read it by.
    pub(crate) activity: Option<Activity>,
    /// The keys that its content may be encrypted with, and those of them that the settings must have and do not.
    pub(crate) encryption_keys: Vec<String>,
    pub(crate) lacking: Vec<String>,
}

pub(crate) enum EngineDetails {
    /// With whether it holds an application's tables too.
    Sqlite(PathBuf, bool),
    Postgres(PostgresServer),
}

pub(crate) struct PostgresServer {
    pub(crate) read_only: bool,
    /// Whether this user may add tables.
    pub(crate) may_create: bool,
    /// Remito's tables that this user may not both read and change.
    pub(crate) forbidden_tables: u64,
    /// Whether a commit is on disk before it is answered.
    pub(crate) durable: bool,
    /// How far its clock is from ours at least, given how long its answer took.
    pub(crate) clock_gap: Duration,
    /// Its encoding, if that cannot hold every character.
    pub(crate) narrow_encoding: Option<String>,
    /// The lower of the role's and the database's limits on connections.
    pub(crate) connection_limit: Option<u32>,
}

pub(crate) struct Activity {
    pub(crate) providers: ProviderStates,
    /// The rows that could not be read.
    pub(crate) set_aside: u64,
    /// The lanes that hold messages which no provider on their route can carry.
    pub(crate) unrouted: Vec<Lane>,
    pub(crate) keys: Vec<Key>,
    /// When a running service last reconciled.
    pub(crate) reconciled_at: Option<Timestamp>,
    /// The latest time at which any process stored a message or reconciled, by that process's clock.
    pub(crate) written_at: Option<Timestamp>,
}

pub(crate) async fn look_at(
    url: &str,
    rules: Option<&Rules>,
    keyring: Keyring,
    clock: &Clock,
) -> Result<Found, StoreError> {
    let file = sqlite_file(url)?;
    let Some(pools) = Pools::open_to_look(url).await? else { return Ok(Found::NoFile(file.unwrap_or_default())) };
    let database = Database::new(pools, clock.clone()).with_keyring(keyring);
    let examined = tokio::time::timeout(TIME_TO_ANSWER, read(&database, file, rules, clock)).await;
    database.close().await;
    Ok(Found::Database(Box::new(examined.map_err(|_| StoreError::Unresponsive)??)))
}

async fn read(
    database: &Database,
    file: Option<PathBuf>,
    rules: Option<&Rules>,
    clock: &Clock,
) -> Result<Examined, StoreError> {
    let missing = schema::missing_migrations(&database.read().await?).await;
    let tx = database.read().await?;
    let version = tx.dialect("SELECT sqlite_version()", "SELECT split_part(current_setting('server_version'), ' ', 1)");
    let version = tx.value(sql!(version)).await?.unwrap_or_default();
    let engine = match file {
        Some(file) => EngineDetails::Sqlite(file, schema::is_shared_file(&tx).await?),
        None => EngineDetails::Postgres(server(&tx, clock).await?),
    };
    let permitted = !matches!(&engine, EngineDetails::Postgres(server) if server.forbidden_tables > 0);
    let activity = match rules.filter(|_| permitted && missing.as_ref().is_ok_and(Vec::is_empty)) {
        Some(rules) => Some(activity(&tx, rules).await?),
        None => None,
    };
    tx.commit().await?;
    let listed = if activity.is_some() { encryption_keys::all(database).await? } else { Vec::new() };
    let lacking = encryption_keys::lacking(database, &listed).await.needed;
    let encryption_keys = listed.into_iter().map(|key| key.id).collect();
    Ok(Examined { version, engine, missing, activity, encryption_keys, lacking })
}

async fn server(tx: &Tx, clock: &Clock) -> Result<PostgresServer, StoreError> {
    let flag = |condition: &str| format!("CAST(CASE WHEN {condition} THEN 1 ELSE 0 END AS bigint)");
    let allowed = ["SELECT", "INSERT", "UPDATE", "DELETE"].map(|right| format!("has_table_privilege(oid, '{right}')"));
    let query = format!(
        "SELECT {}, {}, {}, CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint), \
         (SELECT count(*) FROM pg_class WHERE relkind = 'r' AND pg_table_is_visible(oid) \
          AND (starts_with(relname, 'remito_') OR relname = 'pending_notifications') \
          AND relname <> 'remito_migrations' AND NOT ({})), CAST({CONNECTION_LIMIT} AS bigint)",
        flag("pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'"),
        flag("has_schema_privilege(current_schema(), 'CREATE')"),
        flag("current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'"),
        allowed.join(" AND ")
    );
    let narrow_encoding = schema::narrow_encoding(tx).await?;
    let asked_at = clock.now();
    let server = tx.first(sql!(query), |row| {
        let (read_only, may_create, durable, its_time) = (row.get()?, row.get()?, row.get()?, row.get::<Timestamp>()?);
        let clock_gap = asked_at.since(its_time).max(its_time.since(clock.now()));
        Ok(PostgresServer {
            read_only,
            may_create,
            durable,
            clock_gap,
            narrow_encoding: narrow_encoding.clone(),
            forbidden_tables: row.get()?,
            connection_limit: row.optional()?,
        })
    });
    server.await?.ok_or(StoreError::Unreadable("setting"))
}

async fn activity(tx: &Tx, rules: &Rules) -> Result<Activity, StoreError> {
    let scheduled = "SELECT ended_at FROM remito_reconciliations WHERE actor = ? ORDER BY id DESC LIMIT 1";
    let reconciled_at = tx.value(sql!(scheduled, Actor::reconciler())).await?;
    let stored_at = tx.value(sql!("SELECT created_at FROM remito_messages ORDER BY id DESC LIMIT 1")).await?;
    let (heads, _) = queues::heads(tx, None).await?;
    let unrouted =
        heads.lanes().filter(|(lane, _)| lane.carriers(rules).next().is_none()).map(|(lane, _)| lane.clone());
    Ok(Activity {
        unrouted: unrouted.collect(),
        keys: keys::all_in(tx).await?,
        providers: providers::states_in(tx, rules).await?,
        set_aside: set_aside::count_in(tx).await?,
        reconciled_at,
        written_at: stored_at.max(reconciled_at),
    })
}
