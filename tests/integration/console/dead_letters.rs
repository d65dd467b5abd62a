//! Dead letters by cause, their export, and a replay from its preview to its stop.

use serde_json::json;

use super::visitor::Visitor;
use crate::harness::{App, email, seconds};

on_both_databases! {
    async fn a_group_is_previewed_replayed_watched_and_stopped(database: &Database) {
        let app = App::with(database, json!({
            "retry": {"max_attempts": 1, "transport_retries": 0},
            "breaker": {"failures": 100},
            "replay": {"batch_size": 2, "stagger": "10s"},
        })).await;
        let mut admin = Visitor::signed_in(&app).await;
        admin.open("/console/dead-letters").await.says("No dead letters");
        app.sandbox.change_faults(|faults| faults.fail = 1.0).await;
        app.submit_all((0..6).map(|number| email(&format!("ana{number}@example.com")))).await;
        app.submit(email("reject@example.com")).await;
        app.post("/v1/messages", email("ana@gmial.com")).await.expect(422);
        app.settle().await;
        app.sandbox.change_faults(|faults| faults.fail = 0.0).await;

        let page = admin.open("/console/dead-letters").await;
        page.says("Out of attempts 6").says("6 messages main 500").says("1 message main 422").says("1 message Never tried");
        assert_eq!(page.text.matches("Replay…").count(), 2, "an invalid message is never replayed");
        Visitor::support(&app).await.open("/console/dead-letters").await.says("6 messages").lacks("Replay…");
        admin.open(&page.link("6 messages")).await.says("ana5@").lacks("reject@");

        let preview = admin.open(&page.link("Replay…")).await;
        preview.says("Messages 6 Takes about 1 min");
        assert_eq!(app.count("DEAD_LETTER").await, 8);
        admin.submit(&preview, "/replays", &[("limit", "5")]).await.says("2 of 5 back in the queue By admin About 50 s");
        app.pass(seconds(20), seconds(10)).await;
        app.reconcile().await;
        app.settle().await;
        let running = admin.open("/console/dead-letters").await;
        running.says("A replay is running").says("4 of 5 back in the queue");
        admin.submit(&running, "/stop", &[]).await.says("Stopped · 3 of 5").says("Out of attempts 3");
        assert_eq!(app.count("SENT").await, 3);
    }

    async fn the_export_holds_every_dead_letter_and_no_formula_or_content(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@gmial.com");
        message["external_id"] = json!("=1+1;@A1");
        app.post("/v1/messages/batch", json!({"messages": vec![message; 1000]})).await.expect(200);
        app.reaches(&app.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/dead-letters").await;
        let file = marta.open(&page.link("Export CSV")).await;
        assert_eq!(file.headers["content-type"], "text/csv; charset=utf-8");
        let mut reader = csv::Reader::from_reader(file.lacks("Court 2").html.as_bytes());
        let column = reader.headers().unwrap().iter().position(|name| name == "external_id").unwrap();
        let cells: Vec<_> = reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
        assert_eq!((cells.len(), cells.iter().filter(|cell| *cell == "'=1+1;'@A1").count()), (1001, 1000));
        let group = marta.open("/console/dead-letters/export?reason=rejected&provider=main").await;
        assert_eq!(group.html.lines().count(), 2);
    }
}
