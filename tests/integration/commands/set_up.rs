//! Getting started and upgrading: migrate, the first key, the sandbox, the settings and completions.

use remito::sandbox::API_KEY;
use serde_json::json;

use super::{Cli, assert_says, project_file};
use crate::harness::{Client, Database, Process, Ran, email, minutes, remito};

on_both_databases! {
    async fn migrate_applies_each_migration_once(database: &Database) {
        let cli = Cli::on(database);
        assert_says(&cli.run(&["migrate"]).await.succeeded(), &["Applied m0001_outbox"]);
        assert_eq!(database.count("pending_notifications").await, 0);
        assert_eq!(cli.run(&["migrate", "--json"]).await.json(), json!({"applied": []}));
    }

    async fn a_command_says_when_it_upgrades_the_database(database: &Database) {
        crate::releases::install_first_release(database).await;
        let cli = Cli::on(database);
        assert_says(&cli.run(&["keys", "list"]).await.stderr, &["Applied m0002_new_tables"]);
        assert!(!cli.run(&["keys", "list"]).await.stderr.contains("Applied"));
    }

    async fn serve_prints_an_admin_key_the_first_time_only(database: &Database) {
        let cli = Cli::with(database, json!({"listen": "127.0.0.1:0"}));
        let mut first = Process::spawn(&mut cli.command(&["serve"]));
        let token = format!("rmt_{}", first.word_after("rmt_").await);
        first.word_after("listening address=").await;
        assert!(first.terminate().await);

        let mut second = Process::spawn(&mut cli.command(&["serve"]));
        let admin = Client::new(&format!("http://{}", second.word_after("listening address=").await), &token);
        admin.reaches(&admin.submit(email("ana@example.com")).await, "SENT/handed_over").await;
        second.word_after("Court 2 is yours").await;
        assert!(!second.output().contains("rmt_"), "{}", second.output());
        assert!(second.terminate().await);
    }

    async fn every_command_refuses_a_database_from_a_newer_version(database: &Database) {
        let cli = Cli::with(database, json!({"listen": "127.0.0.1:0"}));
        cli.run(&["migrate"]).await.succeeded();
        database.run("INSERT INTO remito_migrations (version, applied_at) VALUES ('m9999_future', 0)").await;
        for command in [
            "serve",
            "migrate",
            "send --channel=sms --to=+525500000101 --text=Hi",
            "trace ana@example.com",
            "reconcile",
            "keys create shop --role=send",
            "dead-letters list",
            "providers pause console",
            "suppressions add ana@example.com",
            "erase ana@example.com",
            "doctor",
        ] {
            let ran = cli.run(&command.split(' ').collect::<Vec<_>>()).await;
            assert_says(&(ran.stdout.clone() + &ran.failed()), &["newer version of Remito", "m9999_future"]);
        }
        for table in ["remito_messages", "remito_keys", "remito_suppressions", "remito_reconciliations"] {
            assert_eq!(database.count(table).await, 0, "{table}");
        }
    }
}

#[tokio::test]
async fn the_example_settings_send_through_the_sandbox_command() {
    let (database, port) = (Database::sqlite(), "127.0.0.1:0");
    let mut sandbox = Process::spawn(remito().args(["sandbox", "--listen", port, "--lose-webhooks", "1"]));
    let base_url = sandbox.word_after("base_url = ").await.replace('"', "");
    assert_eq!(sandbox.word_after("api_key = ").await, format!("{API_KEY:?}"));

    database.write_file("remito.toml", project_file("remito.example.toml"));
    let command = |name: &str| {
        let mut command = remito();
        command.current_dir(database.folder()).arg(name).env("REMITO_PROVIDERS__MAIN__BASE_URL", &base_url);
        command.env("REMITO_LISTEN", port).env("REMITO_ADMIN_TOKEN", "token");
        command.env("REMITO_RECONCILE__QUEUED_AFTER", "1ms").env("REMITO_RECONCILE__SCHEDULE", "* * * * * *");
        command
    };
    assert_says(&Ran::of(&mut command("doctor")).await.succeeded(), &["accepts the credentials"]);
    let mut service = Process::spawn(&mut command("serve"));
    let admin = Client::new(&format!("http://{}", service.word_after("listening address=").await), "token");
    admin.reaches(&admin.submit(email("ana@example.com")).await, "SENT").await;
    assert_eq!(admin.standing(&admin.submit(email("ana@example.org")).await).await, "SUPPRESSED/environment");
    assert!(service.terminate().await && sandbox.terminate().await);
}

#[tokio::test]
async fn a_bad_setting_stops_a_command_and_is_named() {
    let database = Database::sqlite();
    let misspelt = Cli::with(&database, json!({"retry": {"max_atempts": 3}}));
    assert_says(&misspelt.run(&["keys", "list"]).await.failed(), &["retry.max_atempts"]);
    let ran = Ran::of(Cli::on(&database).command(&["migrate"]).env("REMITO_RETRY__MAX_AGE", "soon")).await;
    assert_says(&ran.failed(), &["retry.max_age", "REMITO_RETRY__MAX_AGE"]);
    assert_says(&Ran::of(remito().args(["migrate", "--config", "absent.toml"])).await.failed(), &["absent.toml"]);
}

#[tokio::test]
async fn completions_need_no_settings() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Ran::of(remito().args(["completions", shell, "--config", "absent.toml"])).await.succeeded();
        assert_says(&script, &["dead-letters", "time-zone"]);
        assert!(shell == "powershell" || script.contains("mailbox_full"), "{shell} is offered no causes");
    }
}

#[tokio::test]
async fn a_sqlite_url_that_cannot_keep_messages_is_refused_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |url: &str, arguments: &[&str]| {
        let settings = [("REMITO_DATABASE_URL", &*format!("sqlite://{url}")), ("REMITO_LISTEN", "127.0.0.1:0")];
        let mut command = remito();
        let ran = Ran::of(command.current_dir(&folder).envs(settings).args(arguments));
        tokio::time::timeout(minutes(1), ran).await.unwrap_or_else(|_| panic!("it serves on {url}"))
    };
    run("a.db", &["migrate"]).await.succeeded();
    for (url, words) in [
        ("a.db?vfs=unix-none", "locks"),
        ("file:a.db%3Fnolock=1", "locks"),
        ("a.db?mode=%6demory", "must name a file"),
        ("%3Amemory%3A", "must name a file"),
        ("a.db?mode=ro", "has to store"),
        ("a.db?immutable=0&immutable=1", "has to store"),
        ("absent/a.db", "absent/a.db"),
    ] {
        assert_says(&run(url, &["serve"]).await.failed(), &["database_url", words]);
        let checked = run(url, &["doctor"]).await;
        assert!(!checked.success && checked.stdout.contains(words), "{checked:?}");
    }
    run("a.db?mode=ro", &["keys", "list"]).await.succeeded();
}

#[tokio::test]
async fn a_command_says_when_it_makes_a_database_and_some_refuse_to() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str]| Ran::of(remito().current_dir(&folder).args(arguments)).await;
    for command in [&["after-restore"][..], &["erase", "ana@example.com"], &["encrypt"]] {
        assert_says(&run(command).await.failed(), &["there is no database at", "remito.db", "--config"]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_says(&run(&["keys", "list"]).await.stderr, &["Created the database", "remito.db"]);
    let again = run(&["after-restore"]).await;
    assert_eq!((again.success, &*again.stderr), (true, ""));
}
