//! `remito suppressions import` and `export`.

use serde_json::{Value, json};

use super::{Cli, assert_says, line_with, project_file};
use crate::harness::{Database, Ran};

async fn import(cli: &Cli<'_>, contents: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    cli.write("list.txt", contents);
    cli.run(&[&["suppressions", "import", "list.txt"], flags].concat()).await
}

async fn listed(cli: &Cli<'_>) -> Vec<Value> {
    cli.run(&["suppressions", "list", "--json"]).await.json()["suppressions"].as_array().unwrap().clone()
}

fn counts(report: &Value) -> Value {
    json!([report["new"], report["repeats"], report["bad"]])
}

on_both_databases! {
    async fn an_export_imports_back_the_same(database: &Database) {
        let cli = Cli::on(database);
        import(&cli, project_file("fixtures/suppressions/list.csv"), &[]).await.succeeded();
        for (who, note) in [("=a@example.com", "=HYPERLINK(\"x\");@y"), ("b@example.com", "#N/A"), ("c@example.com", "'0042"), ("gone@example.com", "x")] {
            cli.run(&["suppressions", "add", who, "--note", note]).await.succeeded();
        }
        cli.run(&["erase", "gone@example.com"]).await.succeeded();
        database.run("UPDATE remito_suppressions SET confirmed = 0 WHERE cause = 'hard_bounce'").await;
        let before = listed(&cli).await;
        assert_eq!(before.len(), 8);

        let csv = cli.run(&["suppressions", "export"]).await.succeeded();
        assert_says(&csv, &["\n'+525500000101,sms,opt_out,", "\n'=a@example.com,,manual,\"'=HYPERLINK(\"\"x\"\");'@y\","]);
        assert!(!csv.contains("gone@"));
        cli.run(&["suppressions", "export", "--output=all.jsonl"]).await.succeeded();
        for export in [csv.clone(), cli.read("all.jsonl")] {
            assert_eq!(counts(&import(&cli, &export, &["--json"]).await.json()), json!([0, 8, 0]));
            assert_eq!(database.count("remito_suppressions WHERE confirmed = 0").await, 1);
            database.run("DELETE FROM remito_suppressions").await;
            assert_eq!(counts(&import(&cli, &export, &["--json"]).await.json()), json!([8, 0, 0]));
            assert_eq!(listed(&cli).await, before);
            assert_eq!(cli.run(&["suppressions", "export"]).await.succeeded(), csv);
        }
        let erased = cli.run(&["send", "--channel=email", "--to=Gone@example.com", "--subject=Hi", "--text=Hi"]).await;
        assert_says(&erased.succeeded(), &["SUPPRESSED/list"]);

        // As a single add does, a row of someone's own takes the doubt from an entry.
        import(&cli, "luis@example.com", &["--channel=email"]).await.succeeded();
        assert_eq!(database.count("remito_suppressions WHERE confirmed = 0").await, 0);
    }

    async fn a_long_list_goes_in_steps_with_an_audit_entry_for_each_new_one(database: &Database) {
        let cli = Cli::on(database);
        cli.run(&["suppressions", "add", "player7@example.com", "--note=First"]).await.succeeded();
        let list: String = (0..1201).map(|n| format!("player{n}@example.com\n")).collect();
        let shown = import(&cli, format!("PLAYER0@example.com\n{list}"), &["--note=Moved"]).await.succeeded();
        assert_eq!(shown, "Added 1200 suppressions.\nLeft out 2 rows on the list already.\n");
        assert_eq!(database.count("remito_suppressions WHERE note = 'Moved'").await, 1200);
        let audited = "remito_audit_trail WHERE action = 'suppression_added' AND actor = 'cli' AND recipient_key IS NOT NULL";
        assert_eq!(database.count(audited).await, 1201);
        assert_eq!(database.count(&format!("{audited} AND subject = 'player1200@example.com'")).await, 1);
        let export = cli.run(&["suppressions", "export"]).await.succeeded();
        assert_eq!((export.lines().count(), export.lines().collect::<std::collections::HashSet<_>>().len()), (1202, 1202));
    }
}

#[tokio::test]
async fn another_systems_list_is_read_as_it_was_saved() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let saved = "Bajas\r\n\r\nE-mail;Motivo;Fecha;Origen\r\nana@example.com;Pidió la baja;31/01/2020 18:00;web\r\n;;;\r\n\
                 \"=\"\"+525500000101\"\"\";Hard Bounce;;\r\n";
    let flags = [
        "--encoding=latin1",
        "--column=Motivo=reason",
        "--column=Fecha=created_at",
        "--ignore-other-columns",
        "--time-zone=UTC",
    ];
    import(&cli, encoding_rs::WINDOWS_1252.encode(saved).0, &flags).await.succeeded();
    let list = listed(&cli).await;
    let facts = |entry: &Value| json!([entry["recipient"], entry["reason"], entry["note"]]);
    assert_eq!(facts(&list[0]), json!(["+525500000101", "hard_bounce", null]));
    assert_eq!(facts(&list[1]), json!(["ana@example.com", "manual", "Pidió la baja"]));
    assert_eq!(list[1]["created_at"], "2020-01-31T18:00:00.000Z");
}

#[tokio::test]
async fn every_bad_line_is_named_and_can_be_set_aside() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let faults = [
        ("nobody,,", "recipient", "is not an email address"),
        ("5.2555E+11,,", "recipient", "scientific notation"),
        ("525500000101,,", "recipient", "drops the +"),
        ("55 1234 5678 90,,", "recipient", "with + and its country code"),
        (",sms,", "recipient", "is required"),
        ("bea@example.com,fax,", "channel", "whatsapp"),
        ("bea@example.com,,0193f7a2-7c3e-7000-8000-000000000001", "recipient_hash", "is not that of the recipient"),
    ];
    let file =
        format!("recipient,channel,recipient_hash\nana@example.com,,\n{}", faults.map(|(row, ..)| row).join("\n"));
    let complaints = import(&cli, &file, &[]).await.failed();
    for (line, (_, field, cause)) in (3..).zip(faults) {
        assert_says(line_with(&complaints, &format!("line {line}: {field}: ")), &[cause]);
    }
    assert_says(&import(&cli, &file, &["--skip-bad=bad.csv", "--dry-run"]).await.succeeded(), &["Would import 1 row"]);
    assert!(listed(&cli).await.is_empty());

    assert_eq!(counts(&import(&cli, &file, &["--skip-bad=bad.csv", "--json"]).await.json()), json!([1, 0, 7]));
    let mended = cli.read("bad.csv").replace(",fax,", ",email,");
    assert_eq!(counts(&import(&cli, mended, &["--skip-bad=bad.csv", "--json"]).await.json()), json!([1, 0, 6]));
}
