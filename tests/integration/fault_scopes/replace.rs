//! Moving a scheduled message.

use remito::{Channel, NewMessage};
use serde_json::{Value, json};

use super::{email_with, insert};
use crate::harness::{App, hours};

/// A reminder for so many hours ahead, keyed by its time.
fn reminder(app: &App, ahead: u64) -> Value {
    let key = format!("booking-1-{ahead}");
    let more = json!({"external_id": "booking-1", "idempotency_key": key, "send_at": app.time_in(hours(ahead)), "replace": true});
    email_with("ana@example.com", more)
}

/// Oldest first.
async fn states(app: &App) -> Vec<Value> {
    app.trace("booking-1").await.iter().rev().map(|message| message["state"].clone()).collect()
}

async fn only_the_first_time_is_left(app: &App) {
    app.jump(hours(18)).await;
    assert_eq!(states(app).await, ["CANCELLED", "CANCELLED", "SENT"]);
    app.jump(hours(2)).await;
    assert_eq!(app.sandbox.ledger().len(), 1);
}

on_both_databases! {
    async fn a_reminder_that_moves_and_moves_back_leaves_exactly_one(database: &Database) {
        let app = App::start(database).await;
        let first = app.submit(reminder(&app, 18)).await;
        let moved = app.post("/v1/messages", reminder(&app, 19)).await.expect(202);
        assert_eq!(json!([moved["replaced"], moved["too_late"]]), json!([[first], []]));
        let back = app.submit(reminder(&app, 18)).await;
        assert_eq!(app.post("/v1/messages", reminder(&app, 18)).await.expect(200)["id"], back);
        assert_eq!(app.message(&first).await["cause"], "replaced");
        only_the_first_time_is_left(&app).await;

        let late = app.post("/v1/messages", reminder(&app, 5)).await.expect(202);
        assert_eq!(json!([late["replaced"], late["too_late"]]), json!([[], [back]]));
    }

    async fn in_one_batch_they_apply_in_order(database: &Database) {
        let app = App::start(database).await;
        app.submit_all([18, 19, 18].map(|ahead| reminder(&app, ahead))).await;
        only_the_first_time_is_left(&app).await;
    }

    async fn sql_rows_of_one_commit_apply_in_order(database: &Database) {
        let app = App::start(database).await;
        let row = |ahead| format!("('replace', 'email', 'ana@example.com', 'Soon', 'booking-1', 'at-{ahead}', '{}')", app.time_in(hours(ahead)));
        let columns = "(action, channel, recipient, text_body, external_id, idempotency_key, send_at)";
        insert(database, &format!("{columns} VALUES {}", [18, 19, 18].map(row).join(", "))).await;
        only_the_first_time_is_left(&app).await;
    }

    async fn the_library_replaces_too(database: &Database) {
        let app = App::start(database).await;
        for ahead in [18, 19, 18] {
            let mut message = NewMessage::text(Channel::Email, "ana@example.com", "Soon");
            (message.external_id, message.idempotency_key) = (Some("booking-1".to_owned()), Some(format!("at-{ahead}")));
            (message.send_at, message.replace) = (Some(app.time_in(hours(ahead))), true);
            remito::enqueue(database.connection().await, message).await.unwrap();
        }
        crate::harness::eventually("all are in", async || (states(&app).await.len() == 3).then_some(())).await;
        only_the_first_time_is_left(&app).await;
    }

    async fn it_leaves_other_recipients_sources_and_unscheduled_messages_and_a_refusal_cancels_nothing(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let varied = |field: &str, value: Value| {
            let mut message = reminder(&app, 18);
            (message["idempotency_key"], message[field]) = (Value::Null, value);
            message
        };
        app.submit_all([varied("to", json!("luis@example.com")), varied("send_at", Value::Null)]).await;
        app.key("shop", "send").await.submit(reminder(&app, 18)).await;
        app.submit(reminder(&app, 19)).await;

        let mut reused = reminder(&app, 19);
        reused["text"] = json!("Other words");
        app.post("/v1/messages", reused).await.expect(409);
        assert_eq!(app.post("/v1/messages", varied("priority", json!("top"))).await.field_at_fault(422), "priority");
        assert_eq!(app.post("/v1/messages", varied("external_id", Value::Null)).await.field_at_fault(422), "external_id");
        assert_eq!(states(&app).await, ["PENDING"; 4]);
    }

    async fn replacements_that_race_on_two_instances_leave_one(database: &Database) {
        let app = App::start(database).await;
        let other = app.another(json!({})).await;
        let move_to = async |ahead: u64| [&app, &other][ahead as usize % 2].submit(reminder(&app, ahead)).await;
        futures_util::future::join_all((1..=20).map(move_to)).await;
        assert_eq!((app.count("PENDING").await, app.count("CANCELLED").await), (1, 19));
    }
}
