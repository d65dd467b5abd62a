//! Within one priority, sources take turns.

use serde_json::json;

use crate::fault_scopes::insert;
use crate::guarantees::emails;
use crate::harness::{App, email, seconds};

on_both_databases! {
    async fn one_sources_notice_does_not_wait_for_anothers_backlog(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 1, "burst": 1}}})).await;
        let (statements, shop) = (app.key("statements", "send").await, app.key("shop", "send").await);
        statements.submit_all(emails(500)).await;
        app.pass(seconds(3), seconds(1)).await;
        let notice = shop.submit(email("ana@example.com")).await;
        app.pass(seconds(2), seconds(1)).await;
        assert_eq!((&*app.standing(&notice).await, app.count("SENT").await), ("SENT", 6));
    }

    async fn nor_does_its_row_wait_for_anothers_rows(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        insert(database, "(channel, recipient, text_body, external_id, source) \
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n <= 3000) \
            SELECT 'email', 'ana@example.com', 'Hi', 'row' || n, \
            CASE WHEN n > 3000 THEN 'shop' WHEN n > 1500 THEN 'billing' ELSE 'notices' END FROM numbers ORDER BY n").await;
        let ahead = "remito_messages WHERE id < (SELECT id FROM remito_messages WHERE source = 'sql:shop')";
        assert!(database.count(ahead).await <= 1200, "{}", database.count(ahead).await);
        assert_eq!(app.count("PENDING").await, 3001);
    }

    async fn more_sources_than_one_poll_takes_in_are_all_served(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 100_000, "concurrency": 64}}})).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        // Those that sort first are not due, so the one that is comes only on a later page.
        insert(database, "(channel, recipient, text_body, source, extra) \
            WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3200) \
            SELECT 'email', 'ana@example.com', 'Hi', 'module' || n, \
            CASE WHEN n < 3200 THEN '{\"send_at\": \"2999-01-01T00:00:00Z\"}' END FROM numbers").await;
        let app = app.restart(json!({})).await;
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        crate::guarantees::all_sent(&app, 1).await;
    }
}
