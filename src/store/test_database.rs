//! Emptying a database for the test server, and making sure that it is one for tests.
//!
//! The test server marks a database that holds nothing, and empties only one that is marked. A real service takes
//! the mark away as it starts.

use std::time::Duration;

use remito_migration::{Migrator, MigratorTrait};

use super::db::pools::Purpose;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::{pending_table, schema};

/// A table that no migration makes. Its one row, if any, says how far the test server's clock has been moved.
const MARK: &str = "remito_test_server";

/// Each is named, since an application's own table could start with `remito_` too. Keys and sessions stay.
const EMPTIED: &[&str] = &[
    "pending_notifications",
    "remito_messages",
    "remito_suppressions",
    "remito_reconciliations",
    "remito_contents",
    "remito_copies",
    "remito_steps",
    "remito_replies",
    "remito_keywords",
    "remito_unsubscribes",
    "remito_open",
    "remito_history",
    "remito_events",
    "remito_notices",
    "remito_unmatched_events",
    "remito_nonces",
    "remito_provider_states",
    "remito_provider_activity",
    "remito_buckets",
    "remito_counters",
    "remito_tallies",
    "remito_group_counts",
    "remito_batch_counts",
    "remito_replays",
    "remito_replay_items",
    "remito_owed_callbacks",
    "remito_set_aside",
    "remito_rekeying",
    "remito_audit_trail",
    "remito_audit_chain",
];
/// Making a key writes to these tables, and a database may be prepared with keys.
const AUDIT_TABLES: &str = "remito_audit_";

/// Brings a test database up to date and empties it. Any other is refused, and left as it was.
pub(crate) async fn prepare(database: &Database) -> Result<(), StoreError> {
    check(&database.begin_for(Purpose::Work).await?).await?;
    schema::migrate(database, |_, _| ()).await?;
    let tx = database.begin_for(Purpose::Write).await?;
    if !is_marked(&tx).await? {
        // It is not emptied, so nothing that has arrived since the check is lost.
        tx.run(sql!(format!("CREATE TABLE {MARK} (ahead bigint)"))).await?;
        return tx.commit().await;
    }
    for table in EMPTIED.iter().copied().chain([MARK]) {
        tx.run(sql!(format!("DELETE FROM {table}"))).await?;
    }
    tx.commit().await
}

/// For a real service. True if there was a mark.
pub(crate) async fn remove_mark(database: &Database) -> Result<bool, StoreError> {
    if !is_marked(&database.begin_for(Purpose::Work).await?).await? {
        return Ok(false);
    }
    let tx = database.begin_for(Purpose::Write).await?;
    tx.run(sql!(format!("DROP TABLE IF EXISTS {MARK}"))).await?;
    tx.commit().await.map(|()| true)
}

/// Tells commands how far the test server's clock is ahead of the real time.
pub(crate) async fn note_clock(database: &Database, ahead: Duration) -> Result<(), StoreError> {
    let tx = database.begin_for(Purpose::Write).await?;
    if is_marked(&tx).await? {
        tx.run(sql!(format!("DELETE FROM {MARK}"))).await?;
        tx.run(sql!(format!("INSERT INTO {MARK} VALUES (?)"), ahead.as_millis() as u64)).await?;
    }
    tx.commit().await
}

/// Zero for a real database.
pub(crate) async fn clock_ahead(database: &Database) -> Result<Duration, StoreError> {
    let tx = database.begin_for(Purpose::Work).await?;
    let ahead = if is_marked(&tx).await? { tx.value(sql!(format!("SELECT * FROM {MARK}"))).await? } else { None };
    Ok(Duration::from_millis(ahead.unwrap_or(0)))
}

async fn is_marked(tx: &Tx) -> Result<bool, StoreError> {
    schema::has_table(tx, MARK).await
}

async fn check(tx: &Tx) -> Result<(), StoreError> {
    if is_marked(tx).await? {
        return Ok(());
    }
    let present: &[&str] = match schema::missing_migrations(tx).await?.len() {
        0 => EMPTIED,
        missing if missing < Migrator::migrations().len() => {
            return Err(StoreError::NotForTests("it is an older version's".to_owned()));
        }
        _ if pending_table::columns(tx).await?.is_empty() => &[],
        _ => &["pending_notifications"],
    };
    for table in present.iter().filter(|table| !table.starts_with(AUDIT_TABLES)) {
        if tx.first(sql!(format!("SELECT 1 FROM {table} LIMIT 1")), |_| Ok(())).await?.is_some() {
            return Err(StoreError::NotForTests(format!("{table} has rows that no test server wrote")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;
    use crate::store::db::pools::Pools;
    use crate::store::db::row::Row;

    #[tokio::test]
    async fn every_table_is_emptied_or_is_kept_on_purpose() {
        let folder = tempfile::tempdir().unwrap();
        let pools = Pools::open(&format!("sqlite://{}/test.db", folder.path().display())).await.unwrap();
        let database = Database::new(pools, Clock::system());
        prepare(&database).await.unwrap();
        let tables = sql!("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name");
        let mut kept: Vec<String> = database.read().await.unwrap().all(tables, Row::get).await.unwrap();
        kept.retain(|table| !EMPTIED.contains(&table.as_str()));
        let own = [
            "remito_compatibility",
            "remito_console_sessions",
            "remito_encryption_keys",
            "remito_keys",
            "remito_migrations",
            "remito_secrets",
        ];
        assert_eq!(kept, [&own[..], &[MARK]].concat());
    }
}
