//! `remito send` with `replace`, as a flag and as a column.

use serde_json::{Value, json};

use super::{Cli, assert_says, in_real_time};
use crate::harness::Database;

const SMS: [&str; 5] = ["send", "--channel=sms", "--to=+525500000101", "--text=Court 2", "--external-id=812"];

/// The text of each waiting message, oldest first.
async fn waiting(cli: &Cli<'_>) -> Vec<Value> {
    let states = cli.database.column::<String>("SELECT state FROM (SELECT id, state FROM remito_open UNION ALL SELECT id, state FROM remito_history) AS states ORDER BY id").await;
    let contents = cli.contents().await.into_iter().zip(states);
    contents.filter(|(_, state)| state == "PENDING").map(|(content, _)| content["text"].clone()).collect()
}

/// Reminders for one booking, from each one's text, `replace` cell and key.
fn reminders(rows: &[[&str; 3]]) -> String {
    let row = |cells: &[&str; 3]| format!("sms,+525500000101,812,2090-01-31T18:00:00Z,{}\n", cells.join(","));
    "channel,to,external_id,send_at,text,Replace,idempotency_key\n".to_owned()
        + &rows.iter().map(row).collect::<String>()
}

on_both_databases! {
    async fn the_flag_cancels_what_is_scheduled_and_names_what_has_left(database: &Database) {
        let app = in_real_time(database, json!({})).await;
        let send = async |flags: &[&str]| app.command(&[&SMS[..], flags].concat()).await;
        let id = |stored: Value| stored["id"].as_str().unwrap().to_owned();
        let left = id(send(&["--send-at=2020-01-31T18:00:00Z", "--json"]).await.json());
        app.reaches(&left, "SENT").await;
        let first = id(send(&["--send-at=2090-01-31T18:00:00Z", "--json"]).await.json());

        let second = send(&["--send-at=2090-01-31T19:00:00Z", "--replace", "--json"]).await.json();
        assert_eq!([&second["replaced"], &second["too_late"]], [&json!([first]), &json!([left])]);
        let third = send(&["--send-at=2090-01-31T18:00:00Z", "--replace"]).await;
        assert_says(&third.stderr, &[&format!("It replaced {}.", id(second)), &format!("too late for {left}")]);
        assert_eq!([app.count("PENDING").await, app.count("CANCELLED").await], [1, 2]);
        assert_says(&app.command(&[&SMS[..4], &["--replace"]].concat()).await.failed(), &["external_id: is required"]);
    }

    async fn rows_replace_in_order_and_a_second_run_changes_nothing(database: &Database) {
        let cli = Cli::on(database);
        let moved = reminders(&[["18:00", "yes", ""], ["19:00", "yes", ""]]);
        assert_says(&cli.send_file(&moved, &[]).await.succeeded(), &["Stored 2 messages", "Replaced 1 earlier message."]);
        assert_says(&cli.send_file(&moved, &["--dry-run"]).await.succeeded(), &["Would store 0 messages"]);
        assert_says(&cli.send_file(&moved, &[]).await.succeeded(), &["Stored 0 messages", "2 rows stored before"]);
        assert_eq!((waiting(&cli).await, cli.stored().await), (vec![json!("19:00")], 2));

        let and_back = reminders(&[["20:00", "", "a"], ["21:00", "", "b"], ["20:00", "", "a"]]);
        for _ in 0..2 {
            cli.send_file(&and_back, &["--replace"]).await.succeeded();
            assert_eq!((waiting(&cli).await, cli.stored().await), (vec![json!("20:00")], 5));
        }
    }
}

#[tokio::test]
async fn a_cell_says_yes_or_no_in_any_letter_case_and_anything_else_is_named() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let yes = reminders(&[["a", "", ""], ["b", "TRUE", ""], ["c", " Yes ", ""], ["d", "1", ""]]);
    assert_eq!(cli.send_file(yes, &["--json"]).await.json()["replaced"], 3);
    cli.send_file(reminders(&[["e", "False", ""], ["f", "NO", ""], ["g", "0", ""]]), &["--replace"]).await.succeeded();
    assert_eq!(waiting(&cli).await, ["d", "e", "f", "g"]);

    let complaint = cli.send_file(reminders(&[["h", "yes", ""], ["i", "maybe", ""]]), &[]).await.failed();
    assert_says(&complaint, &[r#"line 3: replace: "maybe" is not one of true, false, yes, no, 1, 0"#]);

    let line = |replace: Value| json!({"channel": "sms", "to": "+525500000101", "external_id": "812", "text": replace.to_string(), "replace": replace});
    assert_says(&cli.send_file(line(json!(2)).to_string(), &[]).await.failed(), &[r#"line 1: replace: "2" is not"#]);
    cli.send_file(format!("{}\n{}", line(json!(false)), line(json!(1))), &[]).await.succeeded();
    assert_eq!(waiting(&cli).await, ["false", "1"]);
}
