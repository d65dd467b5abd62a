//! `send --batch` and `--source`, and `remito batches`.

use serde_json::json;

use super::{Cli, assert_says, in_real_time, line_with};
use crate::harness::{Database, Process, eventually, remito};

const ROWS: &str = "channel,to,text\nsms,+525500000101,Hi\nsms,+525500000102,Hi\n";

on_both_databases! {
    async fn a_mailing_is_labelled_counted_and_cancelled_by_source(database: &Database) {
        let cli = Cli::on(database);
        for source in ["statements", "cli"] {
            let report = cli.send_file(ROWS, &["--batch=2030-02", "--source", source, "--json"]).await.json();
            assert_eq!(report["new"], 2);
        }
        let one = ["send", "--channel=sms", "--to=+525500000103", "--text=Hi", "--batch=2030-02", "--source=statements", "--json"];
        let one = cli.run(&one).await.json();
        assert_eq!(json!([one["batch"], one["source"]]), json!(["2030-02", "statements"]));
        assert_says(&cli.run(&["trace", "+525500000103"]).await.succeeded(), &["Batch", "2030-02"]);

        let cancel = ["batches", "cancel", "2030-02", "--source=statements"];
        assert_eq!(cli.run(&cancel).await.succeeded(), "Cancelled 3 messages.\n");
        assert_says(&cli.run(&cancel).await.succeeded(), &["Cancelled 0 messages", "3 had been cancelled before"]);
        let shown = cli.run(&["batches", "show", "2030-02"]).await.succeeded();
        for (name, count) in [("PENDING", " 2"), ("CANCELLED", " 3"), ("statements", " 3"), ("closed", "3 of 5 messages closed.")] {
            assert!(line_with(&shown, name).ends_with(count), "{shown}");
        }
        assert_says(&cli.run(&["batches", "show", "2030-2"]).await.failed(), &["2030-2", "no such batch"]);
        assert_says(&cli.run(&["batches", "cancel", "2030-2"]).await.succeeded(), &["No message has this label"]);
        assert_says(&cli.run(&["trace", "2030-2"]).await.succeeded(), &["had this batch label"]);
    }

    /// The keys and fingerprints are those that the first release's binary stored for this file and flag.
    async fn what_the_first_release_sent_under_a_batch_is_still_a_repeat(database: &Database) {
        let cli = Cli::on(database);
        let file = "channel,to,text,idempotency_key\nsms,+525500000101,Hi,\nsms,+525500000102,Hi,own\n";
        cli.send_file(file, &["--batch= 2030-02"]).await.succeeded();
        for (key, fingerprint) in [
            ("file:6ee475e5e1ff3e6dcd970603dff2d91a:1", "92f381b9d11a616c11ebf9f0d31d6544"),
            ("own", "a1a5efa8bf410f54247b2ffb6c07facf"),
        ] {
            let literal = format!("{}'{fingerprint}'", if database.is_postgres() { "" } else { "x" });
            let same = format!("idempotency_key = '{key}' AND fingerprint = {literal} AND batch = '2030-02'");
            assert_eq!(database.count(&format!("remito_messages WHERE {same}")).await, 1, "{key}");
        }
        database.run("UPDATE remito_messages SET batch = NULL").await;
        let report = cli.send_file(file, &["--batch= 2030-02", "--json"]).await.json();
        assert_eq!(json!([report["new"], report["repeats"], report["bad"]]), json!([0, 2, 0]));
    }

    async fn a_watch_ends_when_the_last_message_has_closed(database: &Database) {
        let app = in_real_time(database, json!({})).await;
        app.command(&["providers", "pause", "main"]).await.succeeded();
        let file = database.write_file("list.csv", ROWS);
        app.command(&["send", "--file", file.to_str().unwrap(), "--batch=feb"]).await.succeeded();
        let mut command = remito();
        let mut watch = Process::spawn(command.arg("--config").arg(&app.config_file).args(["batches", "show", "feb", "--watch"]));
        eventually("it is waiting", async || watch.output().contains("0 of 2 messages closed").then_some(())).await;
        app.command(&["providers", "resume", "main"]).await.succeeded();
        assert!(eventually("it ends", async || watch.child.try_wait().unwrap()).await.success());
        assert_eq!(app.get("/v1/batches/feb").await.expect(200)["states"]["SENT"], 2);
    }
}

#[tokio::test]
async fn a_rows_own_label_names_its_mailing_as_the_flag_does() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let file = |label: &str| format!("channel,to,text,batch\nsms,+525500000101,Hi,{label}\n");
    let long = format!("--batch={}\n.", "x".repeat(300));
    for (label, flag, new) in [
        ("", "--batch=jan", 1),
        ("jan", "--priority=normal", 0),
        ("jan", "--batch=jan", 0),
        ("feb", "--priority=normal", 1),
        ("feb", "--batch=again", 1),
        ("", &long, 1),
    ] {
        assert_eq!(cli.send_file(file(label), &[flag, "--json"]).await.json()["new"], new, "{label} {flag}");
    }
    let labels: Vec<String> = database.column("SELECT batch FROM remito_messages ORDER BY id").await;
    assert_eq!(labels, ["jan", "feb", "feb", &"x".repeat(255)]);
}

#[tokio::test]
async fn a_source_is_named_as_a_key_is() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    for (name, fault) in [("", "1 to 100 letters"), ("sql:shop", "1 to 100 letters"), ("dispatcher", "reserved")] {
        assert_says(&cli.send_file(ROWS, &["--source", name]).await.failed(), &["--source", fault]);
    }
}
