//! Whatever is dropped leaves a record that `trace` finds.

use serde_json::{Value, json};

use super::{email_with, insert};
use crate::harness::{App, Client, hours};

const REMINDER: &str = "(channel, recipient, text_body, external_id, idempotency_key, source, send_at) \
    VALUES ('email', 'ana@example.com', 'Soon', 'booking-1', 'booking-1', 'shop', '2999-01-01 00:00:00+00:00')";

async fn notices(client: &Client, external_id: &str) -> Vec<Value> {
    let found = client.get(&format!("/v1/trace?q={external_id}")).await.expect(200);
    found["notices"].as_array().unwrap().iter().map(|notice| json!([notice["source"], notice["why"]])).collect()
}

on_both_databases! {
    async fn a_sql_cancel_that_matched_nothing_says_why(database: &Database) {
        let app = App::start(database).await;
        insert(database, REMINDER).await;
        insert(database, "(action, external_id) VALUES ('cancel', 'booking-1'), ('cancel', 'booking-2')").await;
        assert_eq!(notices(&app, "booking-1").await, [json!(["sql", "other_source"])]);
        assert_eq!(notices(&app, "booking-2").await, [json!(["sql", "no_such_message"])]);
        let waiting = &app.trace("booking-1").await[0];
        assert_eq!(json!([waiting["state"], waiting["events"][1]["kind"]]), json!(["PENDING", "cancel_missed"]));

        app.jump(91 * hours(24)).await;
        assert!(notices(&app, "booking-2").await.is_empty());
    }

    async fn a_key_that_cancels_too_late_is_told_and_learns_nothing_of_other_keys(database: &Database) {
        let app = App::start(database).await;
        let (shop, other) = (app.key("shop", "send").await, app.key("other", "send").await);
        let id = shop.submit(email_with("ana@example.com", json!({"external_id": "booking-1"}))).await;
        app.reaches(&id, "SENT").await;
        for key in [&shop, &other] {
            assert_eq!(key.post("/v1/messages/cancel", json!({"external_id": "booking-1"})).await.expect(200)["count"], 0);
        }
        assert_eq!(notices(&shop, "booking-1").await, [json!(["shop", "too_late"])]);
        assert_eq!(notices(&other, "booking-1").await, [json!(["other", "no_such_message"])]);
        assert!(notices(&app, "booking-1").await.contains(&json!(["other", "other_source"])), "support is told the truth");
        assert_eq!(app.timeline(&id).await.matches("cancel_missed").count(), 1);
    }

    async fn a_replacement_from_another_source_and_a_second_cancel_say_so(database: &Database) {
        let app = App::start(database).await;
        insert(database, REMINDER).await;
        insert(database, "(action, channel, recipient, text_body, external_id) VALUES ('replace', 'email', 'ana@example.com', 'Later', 'booking-1')").await;
        assert_eq!(notices(&app, "booking-1").await, [json!(["sql", "other_source"])]);
        app.jump(hours(1)).await;
        insert(database, "(action, external_id, source) VALUES ('cancel', 'booking-1', 'shop'), ('cancel', 'booking-1', 'shop')").await;
        assert_eq!(notices(&app, "booking-1").await[0], json!(["sql:shop", "already_cancelled"]));
    }

    async fn a_critical_row_takes_its_cancel_ahead_of_a_backlog_too(database: &Database) {
        let app = App::start(database).await;
        insert(database, "(action, channel, recipient, text_body, external_id, priority) \
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1002) \
            SELECT CASE n WHEN 1002 THEN 'cancel' END, 'email', 'ana@example.com', 'Hi', CASE WHEN n > 1000 THEN 'code' END, \
            CASE n WHEN 1001 THEN 'critical' END FROM numbers ORDER BY n").await;
        assert_eq!(app.trace("code").await[0]["state"], "CANCELLED");
    }

    async fn a_call_is_not_repeated_for_someone_who_was_erased_meanwhile(database: &Database) {
        let gateway = super::Scripted::start(|_| Some((500, String::new()))).await;
        let app = gateway.serve(database, json!({})).await;
        let id = app.submit(email_with("ana@example.com", json!({}))).await;
        app.settle().await;
        assert!(app.command(&["erase", "ana@example.com"]).await.succeeded().contains("1 being sent"));
        app.jump(crate::harness::seconds(5)).await;
        assert_eq!((gateway.calls_for(&id), &*app.standing(&id).await), (1, "CANCELLED"));
    }

    async fn a_row_that_repeats_a_cancelled_message_is_on_its_timeline(database: &Database) {
        let app = App::start(database).await;
        insert(database, REMINDER).await;
        insert(database, "(action, external_id, source) VALUES ('cancel', 'booking-1', 'shop')").await;
        insert(database, REMINDER).await;
        let [only] = &app.trace("booking-1").await[..] else { panic!("there should be one message") };
        assert_eq!(app.timeline(only["id"].as_str().unwrap()).await, "submitted cancelled repeated");
    }

    async fn erasure_takes_one_person_wholly_and_nobody_else(database: &Database) {
        let gateway = super::Scripted::start(|_| None).await;
        let app = gateway.serve(database, json!({})).await;
        let later = |to, key| email_with(to, json!({"idempotency_key": key, "send_at": app.time_in(hours(1))}));
        let ids = app.submit_all([later("ana@example.com", "a"), later("diana@example.com", "d")]).await;
        let bounce = |id: &str, detail| json!({"type": "message.bounced", "data": {"correlation_id": id, "bounce": "hard", "detail": detail}});
        let early = json!([bounce(&ids[1], "no diana@example.com, nor ana@example.com.mx"), {"about": "<Ana@Example.com>"}]);
        app.webhook(early).await.expect(200);

        app.command(&["erase", "ana@example.com"]).await.succeeded();
        assert_eq!(database.count("remito_unmatched_events").await, 1);
        assert_eq!(database.count("remito_messages WHERE fingerprint IS NULL AND recipient_key IS NULL").await, 1);
        app.jump(hours(1)).await;
        assert!(app.reaches(&ids[1], "BOUNCED/hard").await["events"].to_string().contains("no diana@example.com"));
    }
}
