//! A provider's words are content. Everyone gets the cause.

use serde_json::json;

use super::{Scripted, email_with, insert, metric};
use crate::harness::{App, email, hours, seconds};
use crate::production::subscriber::Subscriber;

on_both_databases! {
    async fn support_reads_the_cause_and_never_a_quotation(database: &Database) {
        let quoting = |_: &_| Some((422, r#"{"error": "no me gusta \"Tu c\u00f3digo es QX7KZP\", ni QX7K..."}"#.to_owned()));
        let gateway = Scripted::start(quoting).await;
        let app = gateway.serve(database, json!({})).await;
        let id = app.submit(email_with("ana@example.com", json!({"text": "Tu código es QX7KZP"}))).await;
        assert!(app.reaches(&id, "DEAD_LETTER/rejected").await["attempts"][0]["detail"].to_string().contains("ni QX7K"));

        let support = app.key("desk", "support").await;
        let seen = support.message(&id).await;
        assert_eq!(json!([seen["cause"], seen["attempts"][0]["detail"]]), json!(["message_refused", "422 message_refused"]));
        let pages = [&format!("/v1/messages/{id}"), "/v1/trace?q=ana@example.com", "/v1/messages", "/v1/providers", "/v1/stats"];
        for path in pages {
            let answer = support.get(path).await;
            assert!(answer.status == 200 && !answer.text.contains("QX7K"), "{path}: {}", answer.text);
        }
        assert_eq!(support.get("/v1/messages?cause=message_refused").await.expect(200)["messages"][0]["id"], id);
        assert_eq!(support.get("/v1/messages?cause=timeout").await.expect(200)["messages"], json!([]));
    }

    async fn retention_removes_the_words_and_keeps_the_cause_whatever_the_text(database: &Database) {
        let app = App::start(database).await;
        let text = format!("mailbox\n{}", "[con\ntent\n".repeat(30));
        let id = app.submit(email_with("silent@example.com", json!({"text": text}))).await;
        app.reaches(&id, "QUEUED").await;
        let bounce = json!({"reference": id, "bounce": "soft", "detail": "552 5.2.2 mailbox full"});
        app.webhook(json!({"type": "message.bounced", "data": bounce})).await.expect(200);
        app.jump(8 * hours(24)).await;
        assert_eq!(app.reaches(&id, "BOUNCED/soft").await["cause"], "mailbox_full");
        assert_eq!(database.count("remito_events WHERE detail IS NOT NULL").await, 0);
    }

    async fn callbacks_carry_the_cause_and_a_bad_row_keeps_its_metadata(database: &Database) {
        let shop = Subscriber::answering(Some(204)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        app.submit(email("softbounce@example.com")).await;
        shop.calls(1).await;
        let row = r#"(channel, recipient, text_body, extra) VALUES ('fax', '1', 'Hi', '{"metadata": {"order": 7}}')"#;
        insert(database, row).await;
        let calls = shop.calls(2).await;
        let told: Vec<_> = calls.iter().map(|call| json!([call.body["data"]["cause"], call.body["data"]["metadata"]])).collect();
        assert_eq!(told, [json!(["mailbox_full", {}]), json!(["invalid_field", {"order": 7}])]);
    }

    async fn outcomes_are_measured_by_cause_and_priority(database: &Database) {
        let app = App::start(database).await;
        app.reaches(&app.submit(email("bounce@example.com")).await, "BOUNCED/hard").await;
        let id = app.submit(email_with("silent@example.com", json!({"priority": "critical"}))).await;
        app.reaches(&id, "QUEUED").await;
        app.clock.advance(seconds(7));
        app.webhook(json!({"type": "message.delivered", "data": {"reference": id}})).await.expect(200);
        assert_eq!(metric(&app, "messages_failed_total{cause='no_such_recipient'}").await, 1.0);
        assert_eq!(metric(&app, "acceptance_to_delivery_seconds_sum{priority='critical'}").await, 7.0);
        assert_eq!(metric(&app, "acceptance_to_delivery_seconds_count{priority='low'}").await, 0.0);
    }
}
