//! A file's `attachment` column.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{Cli, assert_says, line_with};
use crate::harness::{Database, Process, eventually};

const EMAIL: [&str; 3] = ["--channel=email", "--subject=Statement", "--text=Attached"];

fn file(name: &str, content_type: &str, bytes: &str) -> Value {
    json!(remito::Attachment::new(name, content_type, bytes.as_bytes()))
}

on_both_databases! {
    async fn each_row_gets_its_own_files_from_beside_the_list(database: &Database) {
        let cli = Cli::on(database);
        for (name, bytes) in [("job/pdf/Núñez, Ana.pdf", "ana"), ("job/pdf/b.pdf", "bea"), ("job/b.txt", "note"), ("terms.pdf", "terms")] {
            cli.write(name, bytes);
        }
        cli.write("job/list.csv", "to,attachment\nana@example.com,\"pdf/Núñez, Ana.pdf\"\nbea@example.com,pdf/b.pdf; b.txt\ncruz@example.com,\n");
        let send = async |list: &str| cli.run(&[&["send", "--json", "--attachment=terms.pdf", "--file", list][..], &EMAIL].concat()).await.json();
        assert_eq!(send("job/list.csv").await["new"], 3);
        let pdf = |name, bytes| file(name, "application/pdf", bytes);
        let stored: Vec<_> = cli.contents().await.iter().map(|content| content["attachments"].clone()).collect();
        assert_eq!(stored, [
            json!([pdf("terms.pdf", "terms"), pdf("Núñez, Ana.pdf", "ana")]),
            json!([pdf("terms.pdf", "terms"), pdf("b.pdf", "bea"), file("b.txt", "text/plain", "note")]),
            json!([pdf("terms.pdf", "terms")]),
        ]);

        // What counts is a file's name and bytes, and not the way to it.
        let absolute = database.folder().join("job/b.txt");
        cli.write("list.jsonl", json!({"to": "bea@example.com", "attachment": ["job/pdf/b.pdf", absolute]}).to_string());
        assert_eq!(send("list.jsonl").await["repeats"], 1);
        cli.write("job/b.txt", "another note");
        assert_eq!(send("list.jsonl").await["new"], 1);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_attached_is_its_rows_fault() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    cli.write("folder/empty.pdf", "");
    cli.write("good.pdf", "pdf");
    std::fs::File::create(database.folder().join("half.pdf")).unwrap().set_len(12 * 1024 * 1024).unwrap();
    let faults = [
        ("good.pdf;absent.pdf", "absent.pdf: No such file"),
        ("folder", "is not a file"),
        ("folder/empty.pdf", "is empty"),
        ("half.pdf;half.pdf", "at most 30 MB"),
        ("a\0.pdf", "NUL"),
    ];
    let rows: String = faults.iter().map(|(cell, _)| format!("ana@example.com,{cell}\n")).collect();
    let flags = [&EMAIL[..], &["--column=PDF=attachment"]].concat();
    let complaints = cli.send_file(format!("to,PDF\n{rows}ana@example.com,good.pdf"), &flags).await.failed();
    for (line, (_, cause)) in (2..).zip(faults) {
        assert_says(line_with(&complaints, &format!("line {line}: attachment: ")), &[cause, "(column PDF)"]);
    }
    let misnamed = cli.send_file("to,attachments\nana@example.com,good.pdf", &EMAIL).await.failed();
    assert_says(&misnamed, &["line 2: attachments", "name the column `attachment`"]);
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn an_accent_is_matched_in_either_form() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    cli.write("Núñez.pdf", "composed");
    cli.write("Pe\u{301}rez.pdf", "decomposed");
    cli.send_file("to,attachment\nana@example.com,Nu\u{301}n\u{303}ez.pdf|Pérez.pdf", &EMAIL).await.succeeded();
    let files = &cli.contents().await[0]["attachments"];
    assert_eq!([&files[0]["content"], &files[1]["content"]], ["Y29tcG9zZWQ=", "ZGVjb21wb3NlZA=="]);
}

/// The list comes through a pipe, which holds the check open while the file is changed.
#[tokio::test]
async fn a_file_that_changes_after_the_check_is_not_sent() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    cli.write("a.pdf", "checked");
    let mut command = cli.command(&[&["send", "--file", "-", "--skip-bad=bad.csv"][..], &EMAIL].concat());
    let mut send = Process::spawn(command.stdin(Stdio::piped()));
    let mut input = send.child.stdin.take().unwrap();
    let rest: String = (0..248).map(|n| format!("player{n}@example.com,\n")).collect();
    input.write_all(format!("to,attachment\nana@example.com,a.pdf\nnobody,\n{rest}").as_bytes()).await.unwrap();
    eventually("the first rows are checked", async || send.output().contains("line 3: to").then_some(())).await;
    cli.write("a.pdf", "changed");
    drop(input);
    assert!(send.child.wait().await.unwrap().success());
    assert_eq!(cli.stored().await, 248);
    let bad = cli.read("bad.csv");
    assert_says(&bad, &["line 3: to", "line 2: attachment: a file changed after it was checked,ana@example.com,a.pdf"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_pipe_is_not_waited_for() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    assert!(std::process::Command::new("mkfifo").arg(database.folder().join("a.pdf")).status().unwrap().success());
    assert_says(&cli.send_file("to,attachment\nana@example.com,a.pdf", &EMAIL).await.failed(), &["is not a file"]);
}
