//! Upgrading a database, and running beside a later version.

use std::process::Stdio;

use sea_orm::ConnectionTrait;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::{App, Database, Ran, email, remito};
use crate::releases::install_first_release;

fn migrate(database: &Database) -> tokio::process::Command {
    let mut command = remito();
    command.env("REMITO_DATABASE_URL", &database.url).arg("migrate");
    command
}

/// Copies every message of the first release's database, under new IDs.
async fn multiply(database: &Database, times: usize) {
    let new_id = match database.is_postgres() {
        true => "CAST(lpad(to_hex(n), 4, '0') || substr(replace(CAST(id AS text), '-', ''), 5) AS uuid)",
        false => "unhex(printf('%04x', n) || substr(hex(id), 5))",
    };
    let numbers =
        format!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {times})");
    for (table, columns) in [
        ("remito_messages", "source, channel, recipient, recipient_key, created_at, content"),
        (
            "remito_states",
            "state, reason, channel, priority, due_at, due_since, closed_at, updated_at, progress, queue",
        ),
    ] {
        database
            .run(&format!(
                "INSERT INTO {table} (id, {columns}) {numbers} SELECT {new_id}, {columns} FROM numbers, {table}"
            ))
            .await;
    }
}

on_both_databases! {
    async fn an_upgrade_that_is_killed_is_finished_by_the_next_with_nothing_lost(database: &Database) {
        install_first_release(database).await;
        multiply(database, 150).await;
        let (messages, open) = (database.count("remito_messages").await, database.count("remito_states WHERE closed_at IS NULL").await);
        let (contents, files) = (database.count("remito_messages WHERE content IS NOT NULL").await, "remito_messages WHERE content LIKE '%filename%'");
        let with_files = database.count(files).await;

        let mut first = migrate(database).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(first.stderr.take().unwrap()).lines();
        assert_eq!(progress.next_line().await.unwrap().unwrap(), format!("Moving messages to their new tables: 0 of {messages}"));
        while database.count("remito_messages").await == 0 {}
        first.kill().await.unwrap();
        assert!(database.count("remito_old_messages").await > 0, "it ended before it could be killed");
        database.run("INSERT INTO pending_notifications (channel) VALUES ('sms')").await;

        let (one, other) = tokio::join!(async { Ran::of(&mut migrate(database)).await }, async { Ran::of(&mut migrate(database)).await });
        assert!(one.success && other.success, "{one:?} {other:?}");
        let after = ["remito_messages", "remito_open", "remito_history", "remito_contents WHERE part = 'body'", "remito_contents WHERE part = 'attachment/0'"];
        let after = futures_util::future::join_all(after.map(|rows| database.count(rows))).await;
        assert_eq!(after, [messages, open, messages - open, contents, with_files]);
        assert_eq!(database.count("remito_open WHERE channel <> 'email' AND country IS NULL").await, 0);
        // The copies were never counted.
        database.run(&format!("INSERT INTO remito_tallies VALUES (0, '{{\"in\":\"SENT\"}}', 99, {})", messages / 151 * 150)).await;
    }

    /// `make upgrade` tries the same with that release's own binary.
    async fn every_table_that_the_first_release_needs_for_a_write_is_gone(database: &Database) {
        install_first_release(database).await;
        let needed = ["states", "providers", "audit", "sessions", "callbacks", "strays"].map(|name| format!("SELECT 1 FROM remito_{name}"));
        let needed: Vec<_> = needed.into_iter().chain(["SELECT content FROM remito_messages".to_owned()]).collect();
        for query in &needed {
            database.run(query).await;
        }
        database.run("CREATE VIEW report AS SELECT count(*) AS messages FROM remito_states").await;
        Ran::of(&mut migrate(database)).await.succeeded();
        for query in &needed {
            assert!(database.connection().await.execute_unprepared(query).await.is_err(), "{query}");
        }
    }

    async fn a_later_migration_stops_the_start_unless_it_says_that_this_version_may_run(database: &Database) {
        Ran::of(&mut migrate(database)).await.succeeded();
        database.run("INSERT INTO remito_migrations VALUES ('m0098_later', 0); ALTER TABLE remito_open ADD COLUMN later text").await;
        database.run("INSERT INTO remito_compatibility VALUES ('m0098_later', 'm0097_unknown')").await;
        assert!(Ran::of(&mut migrate(database)).await.failed().contains("newer version of Remito"));

        database.run("UPDATE remito_compatibility SET needs = 'm0003_moved_messages'").await;
        let app = App::start(database).await;
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
    }
}
