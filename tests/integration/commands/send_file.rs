//! `remito send --file`: all or nothing, and nothing twice.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{Cli, assert_says, in_real_time, line_with, project_file};
use crate::harness::{Database, Process, eventually};

fn counts(report: &Value) -> Value {
    json!([report["new"], report["repeats"]])
}

fn numbered_rows(count: usize) -> String {
    (0..count).fold("channel,to,text\n".to_owned(), |csv, n| csv + &format!("email,player{}@example.com,Hi\n", n / 2))
}

on_both_databases! {
    async fn a_file_is_sent_once_however_often_it_is_run(database: &Database) {
        let app = in_real_time(database, json!({})).await;
        let file = database.write_file("list.csv", numbered_rows(6));
        let send = ["send", "--file", file.to_str().unwrap()];
        let first = app.command(&send).await;
        assert_says(&first.stderr, &["line 3: note: it is the same as line 2", "`remito serve` does the sending"]);
        assert_eq!(first.succeeded(), "Stored 6 messages: 6 PENDING.\n");
        assert_says(&app.command(&send).await.succeeded(), &["Stored 0 messages", "6 rows stored before", "--batch"]);
        eventually("all are sent", async || (app.count("SENT").await == 6).then_some(())).await;
        assert_eq!(app.sandbox.ledger().len(), 6);
    }

    async fn a_run_that_was_killed_is_finished_by_the_next(database: &Database) {
        const ROWS: usize = 3000;
        let cli = Cli::on(database);
        cli.run(&["migrate"]).await.succeeded();
        database.write_file("list.csv", numbered_rows(ROWS));
        let mut first = Process::spawn(&mut cli.command(&["send", "--file", "list.csv"]));
        eventually("some rows are stored", async || (cli.stored().await > 0).then_some(())).await;
        first.child.kill().await.unwrap();

        let report = cli.run(&["send", "--file", "list.csv", "--json"]).await.json();
        let [new, repeats] = ["new", "repeats"].map(|count| report[count].as_u64().unwrap() as usize);
        assert!(repeats > 0 && new + repeats == ROWS, "{report}");
        let twice = "(SELECT recipient FROM remito_messages GROUP BY recipient HAVING count(*) = 2) AS pairs";
        assert_eq!((cli.stored().await, database.count(twice).await), (ROWS as i64, ROWS as i64 / 2));
    }

    async fn a_rows_own_key_decides_and_a_clash_is_found_before_anything_is_stored(database: &Database) {
        let cli = Cli::on(database);
        let file = |rows: &str| format!("channel,to,text,idempotency_key\n{rows}");
        let twins = file("sms,+525500000101,Hi,a\nsms,+525500000101,Hi,a\nsms,+525500000101,Hi,b");
        assert_eq!(counts(&cli.send_file(&twins, &["--json"]).await.json()), json!([2, 1]));
        assert_eq!(counts(&cli.send_file(&twins, &["--json", "--batch=2"]).await.json()), json!([0, 3]));

        let clashes = file("sms,+525500000102,Hi,c\nsms,+525500000103,Hi,c\nsms,+525500000101,Bye,a");
        let complaint = cli.send_file(clashes, &[]).await.failed();
        assert_says(&complaint, &["line 3: idempotency_key: is on line 2", "line 4: idempotency_key: was already used"]);
        assert_eq!(cli.stored().await, 2);
    }
}

#[tokio::test]
async fn only_new_rows_of_an_edited_file_are_sent_until_the_batch_changes() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let flags = ["--channel=sms", "--text=Courts are closed", "--json"];
    cli.send_file("to\n+525500000101\n+525500000102", &flags).await.succeeded();
    let edited = "to\n+525500000103\n+525500000102\n+525500000101\n+525500000101";
    for (flag, expected) in [
        ("--dry-run", [2, 2]),
        ("--priority=normal", [2, 2]),
        ("--batch=february", [4, 0]),
        ("--batch=february", [0, 4]),
    ] {
        let report = cli.send_file(edited, &[&flags[..], &[flag]].concat()).await.json();
        assert_eq!(counts(&report), json!(expected), "{flag}");
    }
    assert_eq!(cli.stored().await, 8);
}

#[tokio::test]
async fn every_bad_line_is_named_and_no_good_one_is_stored() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let faults = [
        ("sms,5.2555E+11,Hi,", "to", "scientific notation"),
        ("sms,\"5,2555E+11\",Hi,", "to", "scientific notation"),
        ("sms,525500000101,Hi,", "to", "drops the +"),
        ("email,ana@example,Hi,", "to", "top-level domain"),
        ("sms,+525500000101,#N/A,", "text", "formula"),
        ("sms,+525500000101,,", "text", "some content is required"),
        ("fax,+525500000101,Hi,", "channel", "`whatsapp`"),
        ("sms,+525500000101,Hi,01/02/2030 18:00", "send_at", "--date-order"),
        ("sms,+525500000101,Hi,,Ana", "row", "in quotes"),
        ("sms,+525500000101,Hi", "row", "3 of the header's 4 cells"),
        ("sms,+525500000101,\"Hi,\r\nsms,+525500000102,Bye,", "row", "quote"),
    ];
    let good = "sms,+525500000101,\"Two\r\nlines\",\r\n".repeat(300);
    let file = format!("Title\r\n\r\nchannel,to,text,send_at\r\n{good}{}", faults.map(|(row, ..)| row).join("\r\n"));
    let ran = cli.send_file(file, &["--json"]).await;
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let complaints = ran.failed();
    for (index, (_, field, cause)) in faults.into_iter().enumerate() {
        let (line, problem) = (604 + index, &report["problems"][index]);
        assert_says(line_with(&complaints, &format!("line {line}: {field}: ")), &[cause]);
        assert_eq!((&problem["line"], &problem["field"]), (&json!(line), &json!(field)));
    }
    assert_says(&complaints, &["nothing was stored", "11 bad lines"]);
    assert_eq!((cli.stored().await, &report["new"]), (0, &json!(0)));
}

#[tokio::test]
async fn a_dry_run_shows_how_the_file_was_read() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let shown = cli.send_file(project_file("fixtures/send/bookings.csv"), &["--dry-run"]).await.succeeded();
    assert_says(line_with(&shown, "+525500000101"), &["4 ", "2030-02-03T15:30:00.000Z", "Mañana a las 9; pista 1"]);
    assert_says(&shown, &["Would store 3 messages"]);
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn the_report_says_which_messages_will_never_leave() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    cli.run(&["suppressions", "add", "player1@example.com"]).await.succeeded();
    let report = cli.send_file(numbered_rows(3), &[]).await.succeeded();
    assert_eq!(report, "Stored 3 messages: 2 PENDING, 1 SUPPRESSED/list.\n");
}

#[tokio::test]
async fn standard_input_is_read_like_a_file() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let mut child = cli
        .command(&["send", "--file", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(project_file("fixtures/send/bookings.jsonl").as_bytes()).await.unwrap();
    assert!(child.wait().await.unwrap().success());
    assert_eq!(cli.stored().await, 3);
}
