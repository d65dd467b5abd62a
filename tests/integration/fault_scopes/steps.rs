//! Bulk work goes in small transactions. One that fails keeps what came before it, and the rest can be taken up.

use serde_json::json;

use super::{email_with, emails, literal};
use crate::harness::{App, Database, email, eventually, hours, minutes};

/// Makes the deletion of one message's rows fail. Closing a message deletes its row of `remito_open`.
async fn obstruct(database: &Database, table: &str, id: &str) {
    let (column, id) = (if table == "remito_contents" { "message_id" } else { "id" }, literal(database, id));
    let trigger = format!("CREATE TRIGGER obstacle BEFORE DELETE ON {table} FOR EACH ROW WHEN (old.{column} = {id})");
    let refuse =
        "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''no''; END'";
    database
        .run(&match database.is_postgres() {
            true => format!("{refuse}; {trigger} EXECUTE FUNCTION refuse()"),
            false => format!("{trigger} BEGIN SELECT RAISE(ABORT, 'no'); END"),
        })
        .await;
}

async fn clear(database: &Database, table: &str) {
    let on = if database.is_postgres() { format!("ON {table}") } else { String::new() };
    database.run(&format!("DROP TRIGGER obstacle {on}")).await;
}

/// Six delivered messages of a megabyte, a minute apart.
async fn large_ones(app: &App) -> Vec<String> {
    let mut ids = Vec::new();
    for _ in 0..6 {
        let file = json!({"filename": "a.pdf", "content_type": "application/pdf", "content": "AAAA".repeat(250_000)});
        ids.push(app.submit(email_with("ana@example.com", json!({"attachments": [file]}))).await);
        app.jump(minutes(1)).await;
    }
    ids
}

on_both_databases! {
    async fn a_cancel_of_many(database: &Database) {
        let app = App::start(database).await;
        let ids = app.submit_all(emails(1200, &json!({"external_id": "news", "send_at": app.time_in(hours(1))}))).await;
        obstruct(database, "remito_open", &ids[1199]).await;
        let cancel = async || app.post("/v1/messages/cancel", json!({"external_id": "news"})).await;
        assert!(cancel().await.status >= 500);
        assert_eq!(app.count("CANCELLED").await, 1000);
        clear(database, "remito_open").await;
        assert_eq!(cancel().await.expect(200)["count"], 200);
    }

    async fn a_sql_cancel_of_many_lets_later_rows_pass_while_it_fails(database: &Database) {
        let app = App::start(database).await;
        database.run("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1200) \
            INSERT INTO pending_notifications (channel, recipient, text_body, external_id, send_at) \
            SELECT 'email', 'player' || n || '@example.com', 'News', 'news', '2999-01-01 00:00:00+00:00' FROM numbers").await;
        eventually("all are in", async || (app.count("PENDING").await == 1200).then_some(())).await;
        obstruct(database, "remito_open", app.trace("news").await[0]["id"].as_str().unwrap()).await;
        database.run("INSERT INTO pending_notifications (action, external_id, channel, recipient, text_body) \
            VALUES ('cancel', 'news', NULL, NULL, NULL), (NULL, NULL, 'email', 'ana@example.com', 'Hi')").await;
        let passed = async || ((app.count("CANCELLED").await, app.count("SENT").await) == (1000, 1)).then_some(());
        eventually("two steps are made and the later row has left", passed).await;
        clear(database, "remito_open").await;
        eventually("it is finished", async || (app.count("CANCELLED").await == 1200).then_some(())).await;
    }

    async fn the_stop_of_a_long_replay_is_finished_unasked(database: &Database) {
        let settings = json!({
            "retry": {"max_attempts": 1, "transport_retries": 0}, "providers": {"main": {"rate": 10_000}},
            "replay": {"batch_size": 500, "stagger": "1ms"},
        });
        let app = App::with(database, settings).await;
        let ids = app.submit_all(vec![email("reject@example.com"); 700]).await;
        app.settle().await;
        let replay = app.post("/v1/dead-letters/replay", json!({"reasons": ["rejected"]})).await.expect(202);
        let path = format!("/v1/replays/{}", replay["id"].as_str().unwrap());
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        obstruct(database, "remito_open", &ids[499]).await;
        assert!(app.post(&format!("{path}/stop"), json!({})).await.status >= 500);
        assert_eq!(app.get(&path).await.expect(200)["status"], "stopped");

        clear(database, "remito_open").await;
        eventually("it has ended", async || app.get(&path).await.json["ended_at"].as_str().map(drop)).await;
        assert_eq!((app.count("DEAD_LETTER").await, database.count("remito_replay_items").await), (700, 0));
    }

    async fn a_sweep_is_bounded_in_bytes(database: &Database) {
        let app = App::start(database).await;
        obstruct(database, "remito_contents", &large_ones(&app).await[5]).await;
        app.clock.advance(8 * hours(24));
        assert!(app.post("/v1/reconcile", json!({})).await.status >= 500);
        let kept = database.count("remito_contents WHERE part = 'body'").await;
        assert!((1..=3).contains(&kept), "{kept}");
        clear(database, "remito_contents").await;
        assert_eq!(app.reconcile().await["swept"], kept);
    }

    async fn an_erasure_is_bounded_in_bytes(database: &Database) {
        let app = App::start(database).await;
        obstruct(database, "remito_contents", &large_ones(&app).await[5]).await;
        let erase = async || app.command(&["erase", "--json", "ana@example.com"]).await;
        erase().await.failed();
        let kept = database.count("remito_contents WHERE part = 'body'").await;
        assert!((1..=3).contains(&kept), "{kept}");
        clear(database, "remito_contents").await;
        assert_eq!(erase().await.json()["messages"], kept);
    }
}
