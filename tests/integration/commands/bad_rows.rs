//! `--skip-bad`: the good rows are stored, and the others can be mended and sent again.

use serde_json::{Value, json};

use super::{Cli, assert_says};
use crate::harness::{Database, Ran};

fn counts(report: &Value) -> Value {
    json!([report["new"], report["repeats"], report["bad"]])
}

on_both_databases! {
    async fn mended_rows_complete_the_mailing_and_nothing_goes_twice(database: &Database) {
        let cli = Cli::on(database);
        cli.write("job/a.pdf", "a");
        cli.write("out/.keep", "");
        let list = "Estados\nCorreo;Nombre;text;external_id;attachment\n\
                    ana@example.com;Ana;Hola;0041;a.pdf\n\
                    bea@example;=Bea;\"- Añade;=1+1\n'=2\";0042;a.pdf\n\
                    cruz@example.com;Cruz;Hola;0043;c.pdf\n";
        let write_list = |list: &str| cli.write("job/list.csv", encoding_rs::WINDOWS_1252.encode(list).0);
        write_list(list);
        let flags = ["--channel=email", "--subject=Hi", "--batch=feb", "--column=Correo=to", "--ignore-column=Nombre", "--encoding=latin1", "--json"];
        let send = async |file: &str, bad: &str| cli.run(&[&["send", "--file", file, "--skip-bad", bad][..], &flags].concat()).await;

        let report = send("job/list.csv", "out/bad.csv").await.json();
        assert_eq!((counts(&report), &report["bad_file"]), (json!([1, 0, 2]), &json!("out/bad.csv")));
        let (bad, job) = (cli.read("out/bad.csv"), database.folder().canonicalize().unwrap().join("job"));
        assert!(bad.starts_with("\u{feff}remito_error;Correo;Nombre;text;external_id;attachment\n"), "{bad}");
        let row = format!(";bea@example;'=Bea;\"'- Añade;'=1+1\n'=2\";'0042;{}\n", job.join("a.pdf").display());
        assert_says(&bad, &["line 4: to: ", &row, "line 6: attachment: "]);

        // One row is mended, and the other is set aside once more, with one reason.
        cli.write("out/bad.csv", bad.replace(";bea@example;", ";bea@example.com;"));
        assert_eq!(counts(&send("out/bad.csv", "out/still.csv").await.json()), json!([1, 0, 1]));
        let still = cli.read("out/still.csv");
        assert_eq!(["remito_error", "line ", ";'0043;"].map(|text| still.matches(text).count()), [1; 3], "{still}");
        cli.write("job/c.pdf", "c");
        assert_eq!(counts(&send("out/still.csv", "out/none.csv").await.json()), json!([1, 0, 0]));
        assert_eq!(cli.contents().await[1]["text"], "- Añade;=1+1\n'=2");
        let ids: Vec<String> = database.column("SELECT external_id FROM remito_messages WHERE batch = 'feb' ORDER BY id").await;
        assert_eq!(ids, ["0041", "0042", "0043"]);

        // The mended original holds the same three messages, and leaves no bad rows behind.
        write_list(&list.replace("bea@example;", "bea@example.com;"));
        assert_eq!(counts(&send("job/list.csv", "out/bad.csv").await.json()), json!([0, 3, 0]));
        assert!(!database.folder().join("out/bad.csv").exists() && !database.folder().join("out/none.csv").exists());
    }

    async fn bad_json_lines_keep_their_values_letter_for_letter(database: &Database) {
        let cli = Cli::on(database);
        cli.write("job/a.pdf", "a");
        let lines = [
            r#"{"to": "cruz@example.com", "text": "Hi""#,
            r#"{"to": "ana@example.com", "text": "Hi"}"#,
            r#"{"to": "bea@example", "text": "'=Hi", "metadata": {"n":12345678901234567890123}, "attachment": ["a.pdf"]}"#,
        ];
        cli.write("job/list.jsonl", lines.join("\n"));
        let send = async |flags: &[&str]| cli.run(&[&["send", "--channel=email", "--subject=Hi", "--json"], flags].concat()).await;
        let first = ["--file=job/list.jsonl", "--skip-bad=bad.jsonl"];
        assert_eq!(counts(&send(&first).await.json()), json!([1, 0, 2]));
        assert_eq!(counts(&send(&first).await.json()), json!([0, 1, 2]));
        let bad = cli.read("bad.jsonl");
        assert_says(&bad, &[r#"{"remito_error": "line 1: row: "#, lines[0], r#"{"n":12345678901234567890123}"#]);
        assert_says(&send(&["--file=bad.jsonl"]).await.failed(), &["2 bad lines"]);

        cli.write("bad.jsonl", bad.replace(lines[0], &format!("{}}}", lines[0])).replace("\"bea@example\"", "\"bea@example.com\""));
        assert_eq!(counts(&send(&["--file=bad.jsonl"]).await.json()), json!([2, 0, 0]));
        let last = &cli.contents().await[2];
        assert_eq!(json!([last["text"], last["attachments"][0]["filename"]]), json!(["'=Hi", "a.pdf"]));
    }
}

#[tokio::test]
async fn a_row_that_is_not_mended_is_still_bad() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let rows = [
        "sms,+525500000102,Hi,Ana,",
        "sms,+525500000103",
        "sms,+525500000104,\"Say \"hi\" now\",",
        "sms,5.2555E+11,Hi,",
        "sms,525500000105,Hi,",
        "sms,+525500000106,#N/A,",
        "sms,+525500000107,Hi,01/02/2030 18:00",
        "sms,'+525500000108,,",
    ];
    let file = format!("channel,to,text,send_at\nsms,+525500000101,Hi,\n{}\n", rows.join("\n"));
    let shown = cli.send_file(file, &["--skip-bad=bad.csv"]).await.succeeded();
    assert_eq!(shown, "Stored 1 message: 1 PENDING.\nWrote 8 bad rows to bad.csv, with the reasons.\n");
    assert_says(&cli.read("bad.csv"), &[",sms,'+525500000108,,"]);
    let again = cli.run(&["send", "--file=bad.csv", "--skip-bad=again.csv"]).await.failed();
    assert_says(&again, &["nothing was stored", "8 bad lines"]);
    assert_eq!((cli.stored().await, cli.read("again.csv").lines().count()), (1, 9));
}

#[tokio::test]
async fn nothing_is_stored_where_it_is_not_clear_where_rows_end() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let file = "channel,to,text\nsms,+525500000101,Hi\nsms,+525500000102,\"Hi\nsms,+525500000103,Hi\n";
    assert_says(&cli.send_file(file, &["--skip-bad=bad.csv"]).await.failed(), &["nothing was stored", "line 3 to 4"]);
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn a_dry_run_writes_no_file() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let file = "channel,to,text\nsms,+525500000101,Hi\nsms,nobody,Hi\n";
    let shown = cli.send_file(file, &["--skip-bad=bad.csv", "--dry-run"]).await.succeeded();
    assert_says(&shown, &["Would store 1 message", "Would skip 1 bad row"]);
    assert!(!database.folder().join("bad.csv").exists());
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn only_an_earlier_runs_bad_rows_are_ever_overwritten() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let (rows, folder) = ("remito_error,channel,to,text\n,sms,+525500000101,Hi\n,sms,nobody,Hi\n", database.folder());
    cli.write("bad.csv", rows);
    cli.write("list.csv", "channel,to,text\n");
    std::fs::hard_link(folder.join("bad.csv"), folder.join("link.csv")).unwrap();
    for (target, cause) in [
        ("./bad.csv", "is being read"),
        #[cfg(unix)]
        ("link.csv", "is being read"),
        ("list.csv", "does not hold an earlier run's bad rows"),
        (".", "does not hold an earlier run's bad rows"),
        ("absent/bad.csv", "cannot find its folder"),
        ("bad.jsonl", "end its name with .csv"),
        ("-", "a file's name"),
    ] {
        assert_says(&cli.run(&["send", "--file=bad.csv", "--skip-bad", target]).await.failed(), &["--skip-bad", cause]);
    }
    if cfg!(unix) {
        let mut redirected = cli.command(&["send", "--file=-", "--skip-bad=bad.csv"]);
        redirected.stdin(std::fs::File::open(folder.join("bad.csv")).unwrap());
        assert_says(&Ran::of(&mut redirected).await.failed(), &["is being read"]);
    }
    assert_eq!((cli.read("bad.csv"), cli.read("list.csv")), (rows.to_owned(), "channel,to,text\n".to_owned()));
    assert_eq!(cli.stored().await, 0);
}
