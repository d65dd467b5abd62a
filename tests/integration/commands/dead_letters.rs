//! `remito dead-letters`.

use serde_json::{Value, json};

use super::{Cli, assert_says, in_real_time, line_with};
use crate::harness::{App, Database, email};

/// Returns their IDs, oldest first.
async fn rejected(app: &App, count: usize) -> Vec<String> {
    let ids = app.submit_all((0..count).map(|n| email(&format!("reject+{n}@example.com")))).await;
    for id in &ids {
        app.reaches(id, "DEAD_LETTER/rejected").await;
    }
    ids
}

fn ids(listed: &Value) -> Vec<&str> {
    listed["messages"].as_array().unwrap().iter().map(|message| message["id"].as_str().unwrap()).collect()
}

on_both_databases! {
    async fn they_are_listed_a_page_at_a_time_and_exported(database: &Database) {
        let app = App::start(database).await;
        assert_eq!(app.command(&["dead-letters", "list"]).await.succeeded(), "No dead letters.\n");
        let letters = rejected(&app, 2).await;
        app.post("/v1/messages", email("=HYPERLINK(1)\u{1b}[2J")).await.expect(422);
        app.submit(email("ana@example.com")).await;

        let table = app.command(&["dead-letters", "list"]).await.succeeded();
        assert_says(line_with(&table, &letters[0]), &["rejected", "reject+0@example.com", "main", "422"]);
        let by_cause = app.command(&["dead-letters", "list", "--cause=Invalid_Address"]).await.succeeded();
        assert!(by_cause.lines().count() == 2 && by_cause.ends_with("invalid_address\n"), "{by_cause}");
        assert_says(&app.command(&["dead-letters", "list", "--cause=bad"]).await.failed(), &["mailbox_full"]);
        assert!(table.lines().count() == 4 && !table.contains('\u{1b}'), "{table}");
        let page = ["dead-letters", "list", "--reason=Rejected", "--provider=main", "--limit=1", "--json"];
        let first = app.command(&page).await.json();
        let second = app.command(&[&page[..], &["--cursor", first["next_cursor"].as_str().unwrap()]].concat()).await.json();
        assert_eq!([ids(&second), ids(&first)].concat(), letters);
        assert_says(&app.command(&["dead-letters", "list", "--reason=hard"]).await.failed(), &["exhausted"]);

        let csv = app.command(&["dead-letters", "export"]).await.succeeded();
        let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
        assert_eq!((rows.len(), &rows[2][0]), (3, letters[0].as_str()));
        assert!(rows[0][2].starts_with("'=HYPERLINK") && !csv.contains("Court 2"), "{csv}");
        let file = database.folder().join("letters.csv");
        app.command(&["dead-letters", "export", "--output", file.to_str().unwrap()]).await.succeeded();
        assert_eq!(std::fs::read_to_string(file).unwrap(), csv);
        let as_json = app.command(&["dead-letters", "export", "--json", "--reason=rejected"]).await.json();
        assert_eq!(ids(&as_json), [&letters[1], &letters[0]]);
    }

    async fn a_replay_is_previewed_started_and_stopped(database: &Database) {
        let app = App::with(database, json!({"replay": {"stagger": "10m"}})).await;
        let letters = rejected(&app, 3).await;
        let replay = |flags: &'static [&str]| [&["dead-letters", "replay"], flags].concat();
        assert_says(&app.command(&replay(&["--dry-run"])).await.succeeded(), &["nothing to replay", "--reason"]);
        assert_says(&app.command(&replay(&["--reason=expired"])).await.failed(), &["never replayed"]);
        let preview = app.command(&replay(&["--reason=rejected,exhausted", "--dry-run"])).await.succeeded();
        assert_says(&preview, &["3 dead letters", "30 minutes"]);
        let chosen = ["dead-letters", "replay", "--reason=rejected", "--dry-run", "--json", &letters[1]];
        assert_eq!(app.command(&chosen).await.json()["count"], 1);
        assert_eq!(app.count("DEAD_LETTER").await, 3);

        let started = app.command(&replay(&["--reason=rejected", "--limit=2"])).await.succeeded();
        let listed = app.command(&["dead-letters", "replays", "--json"]).await.json();
        let id = listed["replays"][0]["id"].as_str().unwrap();
        assert_says(&started, &[id, "2 dead letters", "`remito serve` does the sending"]);
        assert_eq!(app.standing(&letters[1]).await, "PENDING");

        assert_says(&app.command(&["dead-letters", "stop", id]).await.succeeded(), &["is stopped"]);
        assert_eq!(app.standing(&letters[1]).await, "DEAD_LETTER/rejected");
        assert_eq!(app.command(&["dead-letters", "watch", id, "--json"]).await.json()["status"], "stopped");
        assert_says(line_with(&app.command(&["dead-letters", "replays"]).await.succeeded(), id), &["cli", "stopped"]);
        assert_says(&app.command(&["dead-letters", "stop", &letters[0]]).await.failed(), &["no such replay"]);
    }

    async fn a_watched_replay_is_followed_until_the_service_has_tried_it_all(database: &Database) {
        let app = in_real_time(database, json!({"replay": {"stagger": "1ms"}})).await;
        let letters = rejected(&app, 2).await;
        let ended = app.command(&["dead-letters", "replay", "--reason=rejected", "--watch", "--json"]).await.json();
        assert_eq!(json!([ended["status"], ended["released"]]), json!(["done", 2]));
        app.reaches(&letters[1], "DEAD_LETTER/rejected").await;
        assert_eq!(app.outcomes(&letters[1]).await, "rejected rejected");
    }
}

#[tokio::test]
async fn an_export_of_nothing_is_still_a_document() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    assert_says(&cli.run(&["dead-letters", "export"]).await.succeeded(), &["id,channel,to,reason"]);
    assert_eq!(cli.run(&["dead-letters", "export", "--json"]).await.json(), json!({"messages": []}));
}
