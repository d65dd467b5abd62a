//! Connections to PostgreSQL that freeze, fall silent, turn read-only or run out.

use std::panic::{AssertUnwindSafe, resume_unwind};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use futures_util::future::join_all;
use remito::sandbox::{Options, Sandbox};
use sea_orm::ConnectionTrait;
use serde_json::json;

use super::{comes_to, readiness_becomes, row};
use crate::guarantees::servers::Postgres;
use crate::guarantees::{all_sent, config_file, emails};
use crate::harness::{App, Database, Process, Ran, Relay, connect, email, eventually, minutes, remito, seconds};

const MEGABYTE: usize = 1024 * 1024;

/// Enough reads and writes at once to open several connections for each.
async fn open_connections(app: &App) {
    let reads = join_all((0..8).map(|_| async { app.get("/v1/messages").await.expect(200) }));
    tokio::join!(reads, join_all(emails(8).map(|message| app.submit(message))));
    all_sent(app, 8).await;
}

/// As a client does, it repeats the submission under its key while the answer is 503.
async fn submit_patiently(app: &App, name: &str) {
    let mut message = email("ana@example.com");
    (message["external_id"], message["idempotency_key"]) = (name.into(), name.into());
    let stored = async || {
        let answer = app.post("/v1/messages", message.clone()).await;
        assert!(matches!(answer.status, 200 | 202 | 503), "{answer:?}");
        (answer.status != 503).then_some(())
    };
    eventually("a submission is stored", stored).await;
}

async fn both_ways_in_work(app: &App, database: &Database) {
    database.run(&row("by-sql")).await;
    tokio::join!(submit_patiently(app, "by-http"), readiness_becomes(app, 200), comes_to(app, "by-sql", "SENT"));
    comes_to(app, "by-http", "SENT").await;
    // More than there are connections, so that a spoilt one which is still in use is met.
    let all_stored = async || {
        for message in emails(16) {
            (app.post("/v1/messages", message).await.status == 202).then_some(())?;
        }
        Some(())
    };
    eventually("submission after submission is stored", all_stored).await;
}

#[tokio::test]
async fn an_instance_frozen_while_it_reads_a_large_message_holds_up_no_other() {
    let Some(database) = Database::postgres().await else { return };
    let (relay, sandbox) = (Relay::to(&database).await, Sandbox::start(Options::default()).await.unwrap());
    let (frozen, client) = Process::serve(&config_file(&database, &sandbox, &json!({"database_url": relay.url}))).await;
    // It is more than the sockets can buffer, so the server is left in the middle of its answer.
    let mut large = email("large@example.com");
    let content = BASE64_STANDARD.encode(vec![7; 8 * MEGABYTE]);
    large["attachments"] = json!([{"filename": "statement.pdf", "content": content}]);
    client.post("/v1/providers/main/pause", json!({})).await.expect(200);
    let large = client.submit(large).await;
    relay.silence_after(MEGABYTE / 2);
    // Not through the relay, where the answer could be caught in the silence.
    let direct = config_file(&database, &sandbox, &json!({}));
    Ran::of(remito().arg("--config").arg(direct).args(["providers", "resume", "main"])).await.succeeded();
    eventually("the message is being read", async || relay.is_silent().then_some(())).await;
    frozen.signal("STOP").await;

    let other = App::start(&database).await;
    for message in emails(5) {
        other.reaches(&other.submit(message).await, "SENT").await;
    }
    other.pass(minutes(2), seconds(30)).await;
    other.reaches(&large, "SENT").await;
    drop(frozen);
    database.finish().await;
}

/// This one waits for the deadlines, in real time.
#[tokio::test]
async fn new_connections_take_over_from_silent_ones() {
    let Some(database) = Database::postgres().await else { return };
    let relay = Relay::to(&database).await;
    let app = App::with(&database, json!({"database_url": relay.url})).await;
    open_connections(&app).await;
    app.settle().await;

    relay.silence();
    both_ways_in_work(&app, &database).await;
    database.finish().await;
}

/// Reaches open connections too, as a demotion does, but for those whose database had a setting of its own.
async fn make_server_read_only(database: &Database, on: bool) {
    let session = connect(&database.url).await;
    session.execute_unprepared(&format!("ALTER SYSTEM SET default_transaction_read_only = {on}")).await.unwrap();
    session.execute_unprepared("SELECT pg_reload_conf()").await.unwrap();
}

#[tokio::test]
async fn new_connections_take_over_from_those_to_a_demoted_primary() {
    let Some((_server, database)) = Postgres::with_database().await else { return };
    let app = App::start(&database).await;
    open_connections(&app).await;
    app.settle().await;

    let old = connect(&database.url).await;
    let writable = format!("ALTER DATABASE {} SET default_transaction_read_only = off", database.name());
    old.execute_unprepared(&writable).await.unwrap();
    make_server_read_only(&database, true).await;
    let refuses = async || old.execute_unprepared("DELETE FROM pending_notifications WHERE false").await.err();
    eventually("open connections are read-only", refuses).await;
    // Alone, since more traffic at once would open new connections anyway.
    database.run(&row("alone")).await;
    comes_to(&app, "alone", "SENT").await;
    both_ways_in_work(&app, &database).await;
}

#[tokio::test]
async fn an_instance_is_not_ready_while_its_database_is_read_only() {
    let Some((_server, database)) = Postgres::with_database().await else { return };
    let app = App::start(&database).await;
    open_connections(&app).await;

    make_server_read_only(&database, true).await;
    readiness_becomes(&app, 503).await;
    app.post("/v1/messages", email("refused@example.com")).await.expect(503);
    app.get("/readyz").await.expect(503);
    app.get("/healthz").await.expect(200);

    make_server_read_only(&database, false).await;
    readiness_becomes(&app, 200).await;
    both_ways_in_work(&app, &database).await;
    database.finish().await;
}

#[tokio::test]
async fn a_role_with_four_connections_has_every_submission_stored() {
    let Some(database) = Database::postgres().await else { return };
    let role = database.name();
    database.run(&format!("CREATE ROLE {role} LOGIN PASSWORD 'test' CONNECTION LIMIT 4")).await;
    database.run(&format!("GRANT ALL ON SCHEMA public TO {role}")).await;
    let mut url: url::Url = database.url.parse().unwrap();
    url.set_username(role).and_then(|()| url.set_password(Some("test"))).unwrap();
    let settings = json!({"database_url": url, "providers": {"main": {"burst": 1000}}});

    // The role belongs to the whole server, so it is dropped even if the test fails.
    let ended = AssertUnwindSafe(async {
        let app = App::with(&database, settings).await;
        for _ in 0..3 {
            // Reads come first, and would keep every connection that they open.
            join_all((0..16).map(|_| app.get("/v1/messages"))).await;
            join_all(emails(32).map(|message| app.submit(message))).await;
        }
        database.run(&row("by-sql")).await;
        comes_to(&app, "by-sql", "SENT").await;
        let sent = async || (app.get("/v1/stats").await.json["states"]["SENT"] == 97).then_some(());
        eventually("all are sent", sent).await;
        app.service.shutdown().await;
    })
    .catch_unwind()
    .await;
    database.run(&format!("REASSIGN OWNED BY {role} TO CURRENT_USER; DROP OWNED BY {role}; DROP ROLE {role}")).await;
    ended.unwrap_or_else(|panic| resume_unwind(panic));
    database.finish().await;
}
