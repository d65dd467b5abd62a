//! SQLite's two connections that write must behave as one.

use tempfile::TempDir;
use uuid::Uuid;

use super::cell::FromColumn;
use super::checkpoints::Checkpoints;
use super::pools::{Pools, Purpose};
use super::sql::{cells, sql};
use super::writes::Writes;
use super::{Database, StoreError};
use crate::clock::Clock;

const WRITERS: [Purpose; 2] = [Purpose::GroupCommit, Purpose::Write];

/// With an empty table `notes`. `name` is spelt as in a URL.
async fn open(name: &str) -> (Database, TempDir) {
    let folder = TempDir::new().unwrap();
    let pools = Pools::open(&format!("sqlite://{}/{name}", folder.path().display())).await.unwrap();
    let database = Database::new(pools, Clock::system());
    let tx = database.begin_for(Purpose::Write).await.unwrap();
    tx.run(sql!("CREATE TABLE notes (note text)")).await.unwrap();
    tx.commit().await.unwrap();
    (database, folder)
}

async fn value<T: FromColumn>(database: &Database, purpose: Purpose, query: &str) -> Result<Option<T>, StoreError> {
    database.begin_for(purpose).await?.value(sql!(query.to_owned())).await
}

async fn add_note(database: &Database, note: &str, checks: &[(u8, &'static str)]) -> Result<(), StoreError> {
    let (tx, mut writes) = (database.begin_for(Purpose::GroupCommit).await?, Writes::default());
    checks.iter().for_each(|(bit, fails)| writes.unless(*bit, sql!(*fails)));
    writes.insert("notes", "note", [cells![note]]);
    let applied = writes.apply(&tx).await;
    tx.commit().await.and(applied)
}

async fn notes(database: &Database) -> Option<String> {
    value(database, Purpose::Lookup, "SELECT group_concat(note) FROM notes").await.unwrap()
}

#[tokio::test]
async fn both_wait_for_the_disk_and_overwrite_what_they_remove() {
    let (database, _folder) = open("test.db").await;
    for purpose in WRITERS {
        for (pragma, expected) in [("synchronous", 2), ("secure_delete", 1), ("busy_timeout", 15_000)] {
            let found = value::<i64>(&database, purpose, &format!("PRAGMA {pragma}")).await.unwrap();
            assert_eq!(found, Some(expected), "{pragma} for {purpose:?}");
        }
    }
}

#[tokio::test]
async fn both_open_the_same_file_whatever_its_name() {
    let with_parameters = ["test.db?mode=rwc", "test.db?mode=rwc&cache=shared", "test.db?mode=rw&mode=rwc"];
    for name in ["two words.db", "se\u{f1}al%23%2541.db"].into_iter().chain(with_parameters) {
        let (database, folder) = open(name).await;
        add_note(&database, "kept", &[]).await.unwrap();
        assert_eq!(notes(&database).await.as_deref(), Some("kept"), "{name}");
        database.close().await;
        // The log is gone only if every connection has closed.
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{name}");
        assert!(add_note(&database, "late", &[]).await.is_err());
    }
}

#[tokio::test]
async fn both_read_and_refuse_the_same_values() {
    async fn read<T: FromColumn + std::fmt::Debug>(database: &Database, query: &str) {
        let [ours, theirs] = WRITERS.map(async |purpose| format!("{:?}", value::<T>(database, purpose, query).await));
        assert_eq!(ours.await, theirs.await, "{query} as {}", std::any::type_name::<T>());
    }
    let (database, _folder) = open("test.db").await;
    for stored in
        ["NULL", "7", "'7'", "''", "x''", "x'37'", "zeroblob(16)", "'sixteen letters.'", "CAST(x'ff' AS text)"]
    {
        let query = format!("SELECT {stored}");
        read::<i64>(&database, &query).await;
        read::<String>(&database, &query).await;
        read::<Vec<u8>>(&database, &query).await;
        read::<Uuid>(&database, &query).await;
    }
    read::<i64>(&database, "SELECT 7.5").await;
}

#[tokio::test]
async fn a_failed_check_or_a_dropped_transaction_writes_nothing() {
    let (database, _folder) = open("test.db").await;
    let refused = add_note(&database, "checked", &[(1, "false"), (4, "true")]).await;
    assert!(matches!(refused, Err(StoreError::Outdated(4))), "{refused:?}");
    let tx = database.begin_for(Purpose::GroupCommit).await.unwrap();
    assert_eq!(tx.run(sql!("INSERT INTO notes VALUES ('dropped')")).await.unwrap(), 1);
    drop(tx);
    add_note(&database, "kept", &[(1, "false")]).await.unwrap();
    assert_eq!(notes(&database).await.as_deref(), Some("kept"));
}

#[tokio::test]
async fn a_group_commit_that_sqlite_rolled_back_writes_nothing_more() {
    let (database, _folder) = open("test.db").await;
    let tx = database.begin_for(Purpose::GroupCommit).await.unwrap();
    assert!(tx.run(sql!("INSERT OR ROLLBACK INTO notes (rowid) VALUES (1), (1)")).await.is_err());
    assert!(tx.run(sql!("INSERT INTO notes VALUES ('alone')")).await.is_err());
    assert!(tx.commit().await.is_err());
    add_note(&database, "kept", &[]).await.unwrap();
    assert_eq!(notes(&database).await.as_deref(), Some("kept"));
}

#[tokio::test]
async fn the_log_is_copied_once_enough_has_been_written() {
    let (database, folder) = open("test.db").await;
    add_note(&database, "in the file", &[]).await.unwrap();
    let mut checkpoints = Checkpoints::default();
    for (weight, expected) in [(1000, false), (1000, true)] {
        checkpoints.note_written(weight, &database.pools);
        checkpoints.ended().await;
        let file = std::fs::read(folder.path().join("test.db")).unwrap();
        assert_eq!(String::from_utf8_lossy(&file).contains("in the file"), expected);
    }
}
