//! A real backup and restore, as the manual gives them, and what the provider is sent afterwards.

use std::path::Path;
use std::time::SystemTime;

use remito::sandbox::{Options, Sandbox};
use remito::{Clock, Timestamp};
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use tokio::process::Command;

use super::emails;
use super::servers::postgres_binaries;
use crate::harness::{
    App, Database, Ran, Setup, connect, email, eventually, gateway, hours, lay_over, minutes, remito, seconds,
};

/// On a connection that is closed again, so that nothing holds the file when it is replaced.
async fn run_sql(database: &Database, sql: &str) {
    let connection = connect(&database.url).await;
    connection.execute_unprepared(sql).await.unwrap();
    connection.close().await.unwrap();
}

async fn run_postgres_tool(name: &str, database: &Database, arguments: &[&str]) {
    // `initdb` may be a link in a folder that lacks the other programs.
    let initdb = postgres_binaries().and_then(|folder| folder.join("initdb").canonicalize().ok());
    let mut tool = Command::new(initdb.unwrap_or_default().with_file_name(name));
    Ran::of(tool.current_dir(database.folder()).args(["--dbname", &database.url]).args(arguments)).await.succeeded();
}

async fn back_up(database: &Database) {
    match database.is_postgres() {
        true => run_postgres_tool("pg_dump", database, &["--format=custom", "--file=backup"]).await,
        false => run_sql(database, &format!("VACUUM INTO '{}/backup'", database.folder().display())).await,
    }
}

async fn restore(database: &Database) {
    if database.is_postgres() {
        let arguments = ["--clean", "--if-exists", "--single-transaction", "backup"];
        return run_postgres_tool("pg_restore", database, &arguments).await;
    }
    for log in ["test.db-wal", "test.db-shm"] {
        let _ = std::fs::remove_file(database.folder().join(log));
    }
    std::fs::copy(database.folder().join("backup"), database.folder().join("test.db")).unwrap();
}

/// Its clock is an hour behind, so that its future can be the command's past.
async fn an_hour_ago(database: &Database, changes: Value, idempotent: bool) -> App {
    let mut settings = json!({"retry": {"transport_retries": 0}, "breaker": {"failures": 100}});
    lay_over(&mut settings, &changes);
    let mut setup = Setup::new(settings);
    setup.sandbox.clock = Clock::stopped_at((SystemTime::now() - hours(1)).into());
    setup.sandbox.idempotent = idempotent;
    setup.start(database).await
}

/// Stops the service, restores the backup, runs the command with each of `runs`, and starts the service at the present
/// time. Returns the counts that each run printed, less those of nothing.
async fn restored(app: App, database: &Database, runs: &[&[&str]]) -> (App, Vec<Value>) {
    let (clock, mut printed) = (app.clock.clone(), Vec::new());
    let meanwhile = async |settings: &Path| {
        restore(database).await;
        for flags in runs {
            let mut counts =
                Ran::of(remito().args(["after-restore", "--json", "--config"]).arg(settings).args(*flags)).await.json();
            counts.as_object_mut().unwrap().retain(|_, count| *count != 0 && *count != false);
            printed.push(counts);
        }
        let behind = Timestamp::from(SystemTime::now()).millis() - clock.now().millis();
        clock.advance(std::time::Duration::from_millis(behind as u64));
    };
    let app = app.restart_after(json!({}), meanwhile).await;
    (app, printed)
}

async fn set_paused(app: &App, paused: bool) {
    app.post(&format!("/v1/providers/main/{}", if paused { "pause" } else { "resume" }), json!({})).await.expect(200);
    app.settle().await;
}

fn copies(sandbox: &Sandbox, id: &str) -> usize {
    sandbox.ledger().iter().filter(|entry| entry.reference == id).count()
}

fn copies_to(sandbox: &Sandbox, to: &str) -> usize {
    sandbox.ledger().iter().filter(|entry| entry.request["to"] == to).count()
}

fn with(mut message: Value, fields: Value) -> Value {
    lay_over(&mut message, &fields);
    message
}

#[tokio::test]
async fn a_backup_of_its_own_tables_leaves_those_of_the_application_alone() {
    let Some(database) = Database::postgres().await else { return };
    let app = an_hour_ago(&database, json!({}), false).await;
    let kept = app.submit(email("kept@example.com")).await;
    app.reaches(&kept, "SENT").await;
    database.run("CREATE TABLE bookings (id int)").await;
    let own_tables = ["--format=custom", "--file=backup", "--table=remito_*", "--table=pending_notifications"];
    run_postgres_tool("pg_dump", &database, &own_tables).await;
    database.run("INSERT INTO bookings VALUES (1)").await;
    app.reaches(&app.submit(email("undone@example.com")).await, "SENT").await;

    let (app, _) = restored(app, &database, &[&[]]).await;
    assert_eq!((database.count("bookings").await, database.count("remito_messages").await), (1, 1));
    assert_eq!(app.standing(&kept).await, "SENT");
    database
        .run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'a')")
        .await;
    app.jump(seconds(1)).await;
    super::all_sent(&app, 2).await;
    database.finish().await;
}

/// One message of each kind that leaves after the backup, and two that do not.
struct Undone {
    app: App,
    /// Leased, due, scheduled, about to expire, and replayed.
    left: Vec<String>,
    /// A message that is `QUEUED` in the backup, and its step, which leaves later.
    chain: [String; 2],
    /// It was due, and cancelled after the backup.
    never_left: String,
    tomorrow: String,
}

async fn undone(database: &Database, changes: Value) -> Undone {
    let mut settings = json!({"retry": {"max_attempts": 2}});
    lay_over(&mut settings, &changes);
    let app = an_hour_ago(database, settings, false).await;
    app.sandbox.change_faults(|faults| faults.fail = 1.0).await;
    let exhausted = app.submit(email("exhausted@example.com")).await;
    app.pass(seconds(10), seconds(5)).await;
    app.reaches(&exhausted, "DEAD_LETTER/exhausted").await;
    app.sandbox.change_faults(|faults| (faults.fail, faults.lose_webhooks) = (0.0, 1.0)).await;
    let step = json!([{"channel": "sms", "to": "+525500000101", "after": "5m", "text": "Second"}]);
    let first = app.submit(with(email("silent@example.com"), json!({"fallback": step}))).await;
    app.reaches(&first, "QUEUED").await;
    let leased = app.submit(email("hang@example.com")).await;
    eventually("the call is out", async || (app.sandbox.calls_hanging() == 1).then_some(())).await;
    app.sandbox.change_faults(|faults| faults.lose_webhooks = 0.0).await;
    set_paused(&app, true).await;
    let at = |field: &str, ahead| with(email("ana@example.com"), json!({field: app.time_in(ahead)}));
    let mut left =
        app.submit_all([at("send_at", minutes(2)), at("expires_at", minutes(2)), email("b@example.com")]).await;
    let (never_left, tomorrow) = (app.submit(email("c@example.com")).await, app.submit(at("send_at", hours(24))).await);
    app.post("/v1/dead-letters/replay", json!({})).await.expect(202);

    back_up(database).await;

    app.post(&format!("/v1/messages/{never_left}/cancel"), json!({})).await.expect(200);
    set_paused(&app, false).await;
    let delivered = json!({"type": "message.delivered", "data": {"reference": leased, "correlation_id": "theirs"}});
    app.webhook(delivered).await.expect(200);
    app.pass(minutes(6), minutes(1)).await;
    let step =
        eventually("the step is out", async || app.message(&first).await["fell_back_to"].as_str().map(str::to_owned));
    let step = step.await;
    left.extend([leased, exhausted]);
    for id in left.iter().chain([&step]) {
        app.reaches(id, "SENT").await;
    }
    assert_eq!(app.sandbox.ledger().len(), 7);
    Undone { app, left, chain: [first, step], never_left, tomorrow }
}

on_both_databases! {
    async fn what_has_left_since_the_backup_is_looked_up_and_not_sent_again(database: &Database) {
        let Undone { app, left, chain, never_left, tomorrow } = undone(database, json!({})).await;
        let (app, printed) = restored(app, database, &[&[], &[]]).await;
        assert_eq!(printed, [json!({"to_look_up": 5, "queued": 1, "dead_letters": 1}), json!({"already_done": 7})]);
        set_paused(&app, false).await;
        app.pass(minutes(2), seconds(30)).await;

        for id in left.iter().chain([&chain[1], &never_left]) {
            let marked = app.reaches(id, "SENT").await["possible_duplicate"].clone();
            assert_eq!((copies(&app.sandbox, id), marked), (1, json!(false)), "{}", app.timeline(id).await);
        }
        assert_eq!(app.timeline(&never_left).await, "submitted restored not_found accepted delivered");
        assert_eq!((app.timeline(&tomorrow).await.as_str(), app.sandbox.ledger().len()), ("submitted", 8));
        let audit = app.get("/v1/audit").await.expect(200)["actions"].to_string();
        assert!(audit.contains("after_restore_finished") && audit.contains("5 to look up"), "{audit}");
    }

    async fn with_no_lookup_each_second_copy_is_marked(database: &Database) {
        let no_lookup = json!({"providers": {"main": {"lookup": false}}});
        let Undone { app, left, chain, never_left, .. } = undone(database, no_lookup).await;
        let (app, printed) = restored(app, database, &[&[]]).await;
        assert_eq!(printed, [json!({"to_mark": 5, "queued": 1, "dead_letters": 1})]);
        set_paused(&app, false).await;
        app.pass(minutes(2), seconds(30)).await;

        // The second had expired by then.
        assert_eq!((app.standing(&left[1]).await.as_str(), copies(&app.sandbox, &left[1])), ("DEAD_LETTER/expired", 1));
        for id in left.iter().chain([&chain[1]]).filter(|id| **id != left[1]) {
            let marked = app.reaches(id, "SENT").await["possible_duplicate"].clone();
            assert_eq!((copies(&app.sandbox, id), marked), (2, json!(true)), "{}", app.timeline(id).await);
        }
        assert_eq!([&never_left, &chain[0]].map(|id| copies(&app.sandbox, id)), [1, 1]);
    }

    async fn what_is_held_leaves_only_by_a_replay_which_looks_it_up_first(database: &Database) {
        let Undone { app, left, chain, never_left, tomorrow } = undone(database, json!({})).await;
        let (app, printed) = restored(app, database, &[&["--hold"], &["--hold"], &[]]).await;
        assert_eq!(printed[0], json!({"held": 6, "queued": 1, "replays_stopped": 1}));
        // The one that has expired can no longer be replayed.
        assert_eq!(printed[1..], [json!({"already_done": 6}), json!({"already_done": 6})]);
        set_paused(&app, false).await;
        app.pass(minutes(2), seconds(30)).await;
        app.reaches(&chain[0], "QUEUED").await;
        eventually("the step is held", async || (app.count("DEAD_LETTER").await == 7).then_some(())).await;
        for id in left.iter().chain([&chain[1], &never_left]) {
            assert_eq!(app.reaches(id, "DEAD_LETTER/unconfirmed").await["cause"], "restored");
        }
        assert_eq!((app.standing(&tomorrow).await.as_str(), app.sandbox.ledger().len()), ("PENDING", 7));

        app.post("/v1/dead-letters/replay", json!({"reasons": ["unconfirmed"]})).await.expect(202);
        app.pass(minutes(1), seconds(30)).await;
        assert_eq!((app.count("SENT").await, app.sandbox.ledger().len()), (6, 8));
        assert_eq!(copies(&app.sandbox, &never_left), 1);
    }

    async fn rows_that_waited_in_the_backup_had_other_ids_and_so_are_marked(database: &Database) {
        let rows = "INSERT INTO pending_notifications (action, channel, recipient, text_body, external_id, send_at) VALUES \
            (NULL, 'sms', '+525500000101', 'a', 'sent', NULL), (NULL, 'sms', '+525500000102', 'b', 'withdrawn', NULL), \
            ('cancel', NULL, NULL, NULL, 'withdrawn', NULL), (NULL, 'sms', '+525500000103', 'c', 'later', '2999-01-01')";
        let app = an_hour_ago(database, json!({"providers": {"main": {"idempotent": true}}}), true).await;
        let back_up_rows = async |_: &Path| {
            run_sql(database, rows).await;
            back_up(database).await;
        };
        let app = app.restart_after(json!({}), back_up_rows).await;
        super::all_sent(&app, 1).await;

        let (app, printed) = restored(app, database, &[&[]]).await;
        assert_eq!(printed, [json!({"to_mark": 1})]);
        app.pass(minutes(1), seconds(30)).await;
        super::all_sent(&app, 1).await;
        assert_eq!(app.trace("sent").await[0]["possible_duplicate"], true);
        assert_eq!(app.trace("withdrawn").await[0]["state"], "CANCELLED");
        assert_eq!(app.trace("later").await[0]["cancellable"], true);
        assert_eq!((copies_to(&app.sandbox, "+525500000101"), app.sandbox.ledger().len()), (2, 2));
    }

    async fn every_provider_on_the_route_is_asked(database: &Database) {
        let mut silent = Options::default();
        silent.faults.lose_webhooks = 1.0;
        let backup = Sandbox::start(silent).await.unwrap();
        let route = ["main", "backup"];
        let settings = json!({"providers": {"backup": gateway(&backup)}, "routes": {"email": route, "sms": route, "whatsapp": route}});
        let app = an_hour_ago(database, settings, false).await;
        let id = app.submit(with(email("ana@example.com"), json!({"send_at": app.time_in(minutes(1))}))).await;
        back_up(database).await;
        set_paused(&app, true).await;
        app.jump(minutes(1)).await;
        app.reaches(&id, "QUEUED").await;

        let (app, _) = restored(app, database, &[&[]]).await;
        app.pass(minutes(1), seconds(30)).await;
        assert_eq!(app.reaches(&id, "SENT").await["provider"], "backup");
        assert_eq!(app.timeline(&id).await, "submitted restored not_found delivered");
        assert_eq!((copies(&app.sandbox, &id), copies(&backup, &id)), (0, 1));
    }

    async fn a_backlog_of_several_steps_is_deduplicated_by_a_provider_that_can(database: &Database) {
        let main = json!({"idempotent": true, "lookup": false, "rate": 1000, "burst": 1000});
        let app = an_hour_ago(database, json!({"providers": {"main": main}}), true).await;
        set_paused(&app, true).await;
        let ids = app.submit_all(emails(520)).await;
        back_up(database).await;
        set_paused(&app, false).await;
        super::all_sent(&app, 520).await;

        let (app, printed) = restored(app, database, &[&[]]).await;
        assert_eq!(printed, [json!({"to_mark": 520})]);
        set_paused(&app, false).await;
        app.pass(minutes(1), seconds(30)).await;
        assert_eq!((app.count("QUEUED").await, app.sandbox.ledger().len()), (520, 520));
        assert_eq!(app.message(&ids[519]).await["possible_duplicate"], false);
    }
}
