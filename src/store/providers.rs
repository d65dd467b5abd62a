//! Each provider's pauses and breaker, which are written only when they change, and when it was last heard from.

use std::collections::BTreeMap;
use std::time::Duration;

use super::db::cell::Json;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use super::set_aside::{self, OriginTable};
use crate::domain::attempt::Outcome;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::rules::{BreakerRules, Rules};
use crate::domain::schedule::{Bucket, Observation, Pause, ProviderState, ProviderStates};
use crate::domain::time::Timestamp;

const STATES: OriginTable =
    OriginTable { table: "remito_provider_states", columns: "name, version, stops, paused, state" };
/// How often a change is made anew because another instance's came first.
const TRIES: usize = 4;

/// All that is stored about a provider. One that has never been used is open to all.
pub(super) struct StoredProvider {
    pub(super) name: ProviderName,
    pub(super) state: ProviderState,
    pub(super) bucket: Bucket,
    /// As [`Draw::fill`](crate::domain::schedule::Draw::fill), for the last draw.
    pub(super) bucket_fill: Option<i64>,
    version: u64,
    /// One that is not starts afresh, but stays paused if it was.
    pub(super) readable: bool,
}

fn select<'a>(names: impl IntoIterator<Item = &'a ProviderName>) -> Sql {
    let heard =
        |kind| format!("(SELECT max(at) FROM remito_provider_activity WHERE name = given.name AND kind = '{kind}')");
    let (accepted, webhook) = (heard("accepted"), heard("webhook"));
    sql!(format!(
        "SELECT given.name, p.state, p.version, p.stops, p.paused, {accepted}, {webhook}, \
         b.full_at, b.fill FROM ("
    ))
    .then(Sql::joined(names.into_iter().map(|name| sql!("SELECT CAST(? AS text) AS name", name)), "UNION ALL"))
    .then(sql!(
        ") AS given LEFT JOIN remito_provider_states p ON p.name = given.name \
            LEFT JOIN remito_buckets b ON b.name = given.name"
    ))
}

fn stored(row: &mut Row, now: Timestamp) -> Result<StoredProvider, StoreError> {
    let (name, state) = (row.get()?, row.or_none::<Json<ProviderState>>());
    let (version, stops, paused) = (row.or_none().unwrap_or(0), row.or_none().unwrap_or(0), row.or_none());
    let (mut state, readable) = (state.map(|json| json.0).unwrap_or_default(), !row.damaged);
    if paused == Some(true) && state.pause.is_none() {
        let reason = Pause::STATE_LOST.to_owned();
        state.pause = Some(Pause { reason, by: Actor::dispatcher(), at: now });
    }
    state.stops = stops;
    state.heard_from(row.or_none(), row.or_none());
    Ok(StoredProvider {
        name,
        state,
        version,
        readable,
        bucket: Bucket(row.or_none().unwrap_or(0)),
        bucket_fill: row.or_none(),
    })
}

pub(super) async fn read<'a>(
    tx: &Tx,
    names: impl IntoIterator<Item = &'a ProviderName>,
) -> Result<Vec<StoredProvider>, StoreError> {
    tx.all(select(names), |row| stored(row, tx.now())).await
}

pub(super) async fn states_in(tx: &Tx, rules: &Rules) -> Result<ProviderStates, StoreError> {
    Ok(read(tx, rules.providers.keys()).await?.into_iter().map(|stored| (stored.name, stored.state)).collect())
}

/// Every configured provider's state.
pub(crate) async fn states(database: &Database, rules: &Rules) -> Result<ProviderStates, StoreError> {
    states_in(&database.begin_for(Purpose::Work).await?, rules).await
}

impl StoredProvider {
    /// Takes a new state, and returns the statement that writes it unless someone else has written meanwhile.
    fn replace(&mut self, tx: &Tx, mut state: ProviderState) -> Sql {
        state.stops = self.state.stops.saturating_add(state.stops_more_than(&self.state).into());
        let upsert = "INSERT INTO remito_provider_states (name, version, stops, paused, state) VALUES (?, ?, ?, ?, ?) \
            ON CONFLICT (name) DO UPDATE SET version = excluded.version, stops = excluded.stops, \
            paused = excluded.paused, state = excluded.state WHERE true";
        let upsert = sql!(upsert, &self.name, self.version + 1, state.stops, state.pause.is_some(), Json(&state));
        // On SQLite nobody can have.
        let unchanged = tx.dialect(None, Some(self.version));
        (self.state, self.version) = (state, self.version + 1);
        upsert.and("remito_provider_states.version = ?", unchanged).then(sql!("RETURNING version"))
    }

    /// For one that `tx` has locked.
    pub(super) async fn change(&mut self, tx: &Tx, change: impl FnOnce(&mut ProviderState)) -> Result<(), StoreError> {
        let mut state = self.state.clone();
        change(&mut state);
        tx.run(self.replace(tx, state)).await.map(drop)
    }
}

/// Locks a provider's row, and sets it aside if it cannot be read. `None` if it is not to `wait` and someone holds it.
pub(super) async fn lock(tx: &Tx, name: &ProviderName, wait: bool) -> Result<Option<StoredProvider>, StoreError> {
    let row = sql!("SELECT name FROM remito_provider_states WHERE name = ?", name);
    if wait {
        let create =
            "INSERT INTO remito_provider_states (name, stops, state) VALUES (?, 0, '{}') ON CONFLICT DO NOTHING";
        tx.run(sql!(create, name)).await?;
    }
    if tx.value::<String>(if wait { tx.locking(row) } else { tx.locking_free_rows(row) }).await?.is_none() {
        return Ok(None);
    }
    let Some(mut stored) = read(tx, [name]).await?.pop() else { return Ok(None) };
    if !stored.readable {
        set_aside::keep_original(tx, &STATES, name, None).await?;
        stored.change(tx, |_| ()).await?;
    }
    Ok(Some(stored))
}

/// Applies news to a provider's stored state, in statements of their own, and returns that state. `None` if
/// other instances kept changing it first.
pub(super) async fn observe(
    tx: &Tx,
    name: &ProviderName,
    (news, at): (&[Observation], Timestamp),
    rules: BreakerRules,
) -> Result<Option<ProviderState>, StoreError> {
    for _ in 0..TRIES {
        let found = tx.apart(select([name]), |row| stored(row, at)).await?.pop();
        let Some(mut stored) = found.filter(|stored| stored.readable) else { break };
        let mut state = stored.state.clone();
        news.iter().for_each(|observation| state.observe(observation, rules, at));
        if !state.differs_in_health(&stored.state) {
            return Ok(Some(state));
        }
        if !tx.apart(stored.replace(tx, state), Row::get::<u64>).await?.is_empty() {
            return Ok(Some(stored.state));
        }
    }
    Ok(None)
}

/// Notes the providers that accepted a message or posted a webhook, in rows that only this writer has.
pub(super) fn write_activity(
    writes: &mut Writes,
    news: &BTreeMap<ProviderName, Vec<Observation>>,
    shard: i64,
    now: Timestamp,
) {
    let accepted = |it: &Observation| matches!(it, Observation::Call { reply, .. } if matches!(reply.outcome, Outcome::Accepted(_)));
    let rows = news.iter().flat_map(|(name, news)| {
        let kinds = [
            ("accepted", news.iter().any(accepted)),
            ("webhook", news.iter().any(|it| matches!(it, Observation::Webhook))),
        ];
        kinds.into_iter().filter(|(_, heard)| *heard).map(move |(kind, _)| cells![name, kind, shard, now])
    });
    let upsert = || {
        format!(
            "INSERT INTO remito_provider_activity (name, kind, shard, at) SELECT * FROM ? AS given WHERE {CHECKED} \
             ON CONFLICT (name, kind, shard) DO UPDATE SET at = excluded.at WHERE remito_provider_activity.at < excluded.at"
        )
    };
    writes.add(upsert, "name, kind, shard, at", rows);
}

/// Removes what the shards before `shard` say, where another says more.
pub(super) async fn forget_old_activity(tx: &Tx, shard: i64) -> Result<(), StoreError> {
    let old = "SELECT name, kind, shard FROM remito_provider_activity a WHERE shard < ? AND EXISTS (SELECT 1 \
        FROM remito_provider_activity b WHERE (b.name, b.kind) = (a.name, a.kind) AND (b.at, b.shard) > (a.at, a.shard))";
    let delete = sql!("DELETE FROM remito_provider_activity WHERE (name, kind, shard) IN (");
    tx.run(delete.then(tx.locking_free_rows(sql!(old, shard))).then(sql!(")"))).await.map(drop)
}

/// Waits for the transactions that are writing open messages now. Any that starts to later will see what has
/// been committed so far, such as a pause. The server ends one of ours that stalls well within the wait.
pub(crate) async fn wait_for_leases_being_written(database: &Database) -> Result<(), StoreError> {
    const WRITERS: &str = "SELECT virtualtransaction FROM pg_locks WHERE granted AND mode = 'RowExclusiveLock' \
        AND relation = CAST('remito_open' AS regclass) \
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    const LONGEST_WAIT: Duration = Duration::from_secs(15);
    let (started, mut writers) = (tokio::time::Instant::now(), None::<Vec<String>>);
    while database.pools.is_postgres() && started.elapsed() < LONGEST_WAIT {
        let query = sql!(WRITERS).and("virtualtransaction IN ?", writers.map(Table::of));
        let still = database.read().await?.all(query, Row::get).await?;
        if still.is_empty() {
            break;
        }
        writers = Some(still);
        tokio::time::sleep(started.elapsed().min(Duration::from_millis(200))).await;
    }
    Ok(())
}
