//! `remito doctor`.

use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use super::{Cli, assert_says, line_with};
use crate::harness::{App, Database, Ran, email, gateway, hours};

/// Each finding as a line of text. The exit status must agree with them.
fn findings(ran: Ran) -> String {
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let line = |found: &Value| ["verdict", "subject", "detail"].map(|part| found[part].as_str().unwrap()).join(" ");
    let lines: Vec<_> = report["findings"].as_array().unwrap().iter().map(line).collect();
    let sound = !lines.iter().any(|line| line.starts_with("broken"));
    assert_eq!((ran.success, &report["ok"]), (sound, &json!(sound)), "{ran:?}");
    lines.join("\n")
}

const DOCTOR: [&str; 2] = ["doctor", "--json"];

on_both_databases! {
    async fn a_sound_set_up_passes_and_gets_its_webhook_url(database: &Database) {
        let app = App::with(database, json!({"public_url": "https://notify.example.com/outbox/"})).await;
        let shown = app.command(&["doctor"]).await.succeeded();
        assert_says(&shown, &["https://notify.example.com/outbox/v1/webhooks/main", "Nothing is broken"]);
        let found = findings(app.command(&DOCTOR).await);
        assert_says(&found, &["ok settings", "ok schema", "ok clock", "ok service", "ok provider main"]);
        // A throwaway PostgreSQL may run without fsync, which is rightly a warning.
        assert_says(&found, &[if database.is_postgres() { " database PostgreSQL " } else { "ok database SQLite 3" }]);
        assert!(app.sandbox.ledger().is_empty());
    }

    async fn it_creates_no_table(database: &Database) {
        database.run("CREATE TABLE bookings (id integer)").await;
        let found = findings(Cli::on(database).run(&DOCTOR).await);
        assert_says(line_with(&found, "warning schema"), &["m0001_outbox", "remito migrate"]);
        assert_says(line_with(&found, "warning settings"), &["reaches anybody"]);
        let tables = if database.is_postgres() { "pg_tables WHERE schemaname = 'public'" } else { "sqlite_master" };
        assert_eq!(database.count(tables).await, 1);
    }

    async fn records_from_the_future_show_a_wrong_clock(database: &Database) {
        let app = App::start(database).await;
        app.clock.advance(hours(3));
        app.submit(email("ana@example.com")).await;
        assert_says(line_with(&findings(app.command(&DOCTOR).await), "broken clock"), &["3 hours behind", "NTP"]);
    }

    async fn it_tells_what_the_service_has_met(database: &Database) {
        let app = App::start(database).await;
        app.queued("a").await;
        assert_says(&findings(app.command(&DOCTOR).await), &["no webhook has come"]);
        app.command(&["providers", "pause", "main", "--reason=moving"]).await.succeeded();
        database.run("UPDATE remito_reconciliations SET ended_at = ended_at - 7200000").await;
        let found = findings(app.command(&DOCTOR).await);
        assert_says(&found, &["(moving); `remito providers resume main`", "warning service no instance has reconciled for 2 hours"]);
    }
}

#[tokio::test]
async fn it_leaves_a_sqlite_folder_as_it_was() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let files = || {
        let paths = std::fs::read_dir(database.folder()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (std::fs::read(&path).unwrap(), path)).collect::<std::collections::BTreeSet<_>>()
    };
    assert_says(line_with(&findings(cli.run(&DOCTOR).await), "warning database"), &["test.db does not exist"]);
    assert_eq!(files().len(), 1);
    cli.run(&["migrate"]).await.succeeded();
    let before = files();
    assert_says(&findings(cli.run(&DOCTOR).await), &["ok schema", "warning service"]);
    assert!(files() == before);
}

#[tokio::test]
async fn a_bad_setting_is_a_finding() {
    let database = Database::sqlite();
    for (settings, named) in [
        (json!({"lisen": "127.0.0.1:0"}), "lisen"),
        (json!({"callbacks": {"shop": {"url": "http://127.0.0.1:1", "secret": "whsec_!"}}}), "callbacks.shop.secret"),
        (json!({"listen": "8080"}), "listen"),
        (json!({"environment": "qa", "providers": {"main": {"kind": "pigeon"}}}), "providers.main.kind"),
    ] {
        let found = findings(Cli::with(&database, settings).run(&DOCTOR).await);
        assert_says(line_with(&found, "broken settings"), &[named]);
    }
}

#[tokio::test]
async fn a_database_out_of_reach_is_a_finding_and_the_providers_are_still_checked() {
    let database = Database::sqlite();
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let mut wrong_key = gateway(&sandbox);
    wrong_key["api_key"] = "hunter2".into();
    // Bound and not listening, so that connections to it are refused.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    database.write_file("notes.txt", "This is no database. ".repeat(100));
    for database_url in [
        format!("postgres://remito:hunter2@{}/remito", closed.local_addr().unwrap()),
        "sqlite://absent/remito.db".to_owned(),
        "sqlite://notes.txt".to_owned(),
    ] {
        let settings = json!({
            "database_url": database_url, "environment": "staging", "admin_token": "hunter2",
            "providers": {"main": wrong_key, "spare": gateway(&sandbox)}, "routes": {"email": ["main"]},
        });
        let found = findings(Cli::with(&database, settings).run(&DOCTOR).await);
        assert_says(line_with(&found, "database_url"), &["broken"]);
        assert_says(line_with(&found, "broken provider main"), &["api_key", "providers.main"]);
        assert_says(&found, &["sms is refused", "facade.allow", "spare is on no route", "admin_token is short"]);
        assert!(!found.contains("hunter2"), "{found}");
    }
}

#[tokio::test]
async fn postgres_that_cannot_keep_the_promise_is_found_out() {
    let Some(database) = Database::postgres().await else { return };
    Cli::on(&database).run(&["migrate"]).await.succeeded();
    for (option, expected) in [
        ("default_transaction_read_only=on", "broken database it is read-only"),
        ("synchronous_commit=off", "can lose accepted messages"),
        ("role=pg_read_all_data", "broken database this user may not read and change"),
    ] {
        let mut url: url::Url = database.url.parse().unwrap();
        url.query_pairs_mut().append_pair("options", &format!("-c {option}"));
        assert_says(&findings(Cli::with(&database, json!({"database_url": url})).run(&DOCTOR).await), &[expected]);
    }
    database.finish().await;
}

#[tokio::test]
async fn callbacks_outside_production_get_a_warning() {
    let database = Database::sqlite();
    let shop = json!({"shop": {"url": "http://127.0.0.1:9/hooks", "secret": remito::sandbox::WEBHOOK_SECRET}});
    for (environment, warns) in [("restore-test", true), ("production", false)] {
        let cli = Cli::with(&database, json!({"environment": environment, "callbacks": shop}));
        let restored = cli.run(&["after-restore"]).await;
        assert_eq!((restored.success, restored.stderr.contains("[callbacks]")), (true, warns), "{restored:?}");
        assert_eq!(findings(cli.run(&DOCTOR).await).contains("[callbacks]"), warns);
    }
}
