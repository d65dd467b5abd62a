//! A row that cannot be read is set aside whole, and everything else goes on.

use serde_json::{Value, json};

use super::{email_with, emails, literal, metric};
use crate::harness::{App, Database, email, eventually, hours, minutes, seconds};
use crate::production::subscriber::Subscriber;

/// Three messages that are due in a minute.
async fn three_waiting(app: &App) -> Vec<String> {
    app.submit_all(emails(3, &json!({"send_at": app.time_in(minutes(1))}))).await
}

async fn damage(database: &Database, table: &str, change: &str, id: &str) {
    database.run(&format!("UPDATE {table} SET {change} WHERE id = {}", literal(database, id))).await;
}

async fn listed(app: &App, id: &str) -> Value {
    let page = app.get("/v1/messages").await.expect(200);
    page["messages"].as_array().unwrap().iter().find(|message| message["id"] == id).unwrap().clone()
}

on_both_databases! {
    async fn a_spoilt_state_is_listed_as_unreadable_and_kept_as_it_was_found(database: &Database) {
        let app = App::start(database).await;
        let changes = ["progress = '{\"attempts\": spoilt'", "priority = 'spoilt'", "channel = 'spoilt'", "queue = 'spoilt'"];
        for (count, change) in (1..).zip(changes) {
            let ids = three_waiting(&app).await;
            damage(database, "remito_open", change, &ids[1]).await;
            assert_eq!(listed(&app, &ids[1]).await["unreadable"], true, "{change}");
            app.jump(minutes(1)).await;

            assert_eq!((app.count("SENT").await, app.sandbox.calls().len() as u64), (2 * count, 2 * count), "{change}");
            assert_eq!(app.reaches(&ids[1], "DEAD_LETTER/unreadable").await["cause"], "unreadable");
            assert_eq!(app.timeline(&ids[1]).await, "submitted set_aside");
            assert_eq!(database.count("remito_set_aside WHERE original LIKE '%spoilt%'").await, count as i64);
        }
        assert_eq!(metric(&app, "rows_set_aside").await, 4.0);
        assert!(app.command(&["doctor"]).await.stdout.contains("set aside (4)"));
        app.get("/readyz").await.expect(200);

        app.jump(100 * hours(24)).await;
        assert_eq!(database.count("remito_contents WHERE part = 'body'").await, 4);
        assert_eq!(database.count("remito_messages").await, 4);
    }

    async fn damage_neither_makes_a_delivery_nor_undoes_one(database: &Database) {
        let app = App::start(database).await;
        let ids = three_waiting(&app).await;
        damage(database, "remito_open", "state = 'SENT'", &ids[0]).await;
        app.jump(minutes(1)).await;
        assert_eq!((&*app.standing(&ids[0]).await, app.count("PENDING").await), ("DEAD_LETTER/unreadable", 0));

        let correlation_id = app.reaches(&ids[1], "SENT").await["correlation_id"].clone();
        damage(database, "remito_history", "progress = '{'", &ids[1]).await;
        app.webhook(json!({"type": "message.bounced", "data": {"correlation_id": correlation_id, "bounce": "soft"}})).await.expect(200);
        assert_eq!(app.standing(&ids[1]).await, "SENT");
    }

    async fn spoilt_content_stays_where_it_is_and_can_be_replayed_once_mended(database: &Database) {
        let app = App::start(database).await;
        let ids = three_waiting(&app).await;
        database.edit_body(&ids[0], "'!' || body").await;
        app.jump(minutes(1)).await;
        assert_eq!((&*app.standing(&ids[0]).await, app.count("SENT").await), ("DEAD_LETTER/unreadable", 2));

        database.edit_body(&ids[0], "substr(body, 2)").await;
        let replay = json!({"reasons": ["unreadable"]});
        assert_eq!(app.post("/v1/dead-letters/replay", replay).await.expect(202)["count"], 1);
        app.jump(seconds(1)).await;
        assert_eq!(app.reaches(&ids[0], "SENT").await["text"], "Court 2 is yours at 18:00");
    }

    async fn fields_that_this_version_does_not_know_are_kept_and_stop_nothing(database: &Database) {
        let app = App::start(database).await;
        let file = json!({"filename": "a.pdf", "content_type": "application/pdf", "content": "JVBERg=="});
        let more = json!({"attachments": [file], "cc": ["luis@example.com"], "send_at": app.time_in(minutes(1))});
        let id = app.submit(email_with("ana@example.com", more)).await;
        let newer = r#"replace(body, '"filename"', '"from_later":[1.50],"filename"')"#;
        database.edit_body(&id, newer).await;
        app.command(&["erase", "luis@example.com"]).await.succeeded();
        app.jump(minutes(1)).await;
        assert_eq!((&*app.standing(&id).await, &app.sandbox.ledger()[0].request["attachments"][0]), ("SENT", &file));
        assert_eq!(database.count(&format!("remito_contents WHERE {}", database.data_like(r#"%"from_later":[1.50]%"#))).await, 1);
    }

    async fn a_spoilt_provider_row_starts_afresh_but_keeps_its_pause(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        database.run("UPDATE remito_provider_states SET state = '{x'").await;
        let id = app.submit(email("ana@example.com")).await;
        app.jump(minutes(1)).await;
        assert_eq!((&*app.standing(&id).await, &app.provider("main").await["state"]), ("PENDING", &json!("paused")));
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        app.reaches(&id, "SENT").await;
        assert_eq!(database.count("remito_set_aside WHERE origin = 'remito_provider_states'").await, 1);
    }

    async fn a_spoilt_callback_is_still_posted_and_so_are_the_others(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        let ids = app.submit_all(emails(2, &json!({}))).await;
        eventually("both have failed", async || (database.count("remito_owed_callbacks WHERE tries = 1").await == 2).then_some(())).await;
        database.run(&format!("UPDATE remito_owed_callbacks SET outcome = 'spoilt' WHERE message_id = {}", literal(database, &ids[0]))).await;
        shop.answer(204);
        app.clock.advance(seconds(2));
        let calls = shop.calls(4).await;
        assert!(calls[2..].iter().all(|call| call.body["type"] == "message.sent"), "{calls:?}");
        assert_eq!(database.count("remito_set_aside WHERE original LIKE '%spoilt%'").await, 1);
    }

    async fn a_spoilt_early_receipt_or_event_stops_neither_its_message_nor_its_timeline(database: &Database) {
        let gateway = super::Scripted::start(|_| None).await;
        let app = gateway.serve(database, json!({})).await;
        let id = app.submit(email_with("ana@example.com", json!({"send_at": app.time_in(minutes(1))}))).await;
        let delivered = json!({"type": "message.delivered", "data": {"correlation_id": id}});
        app.webhook(&delivered).await.expect(200);
        database.run("UPDATE remito_unmatched_events SET receipt = 'spoilt'").await;
        app.jump(minutes(1)).await;
        assert_eq!((&*app.standing(&id).await, metric(&app, "rows_set_aside").await), ("QUEUED", 1.0));

        database.run("UPDATE remito_events SET kind = 'spoilt'").await;
        app.webhook(&delivered).await.expect(200);
        assert_eq!(app.timeline(&id).await, "submitted unreadable delivered");
        assert_eq!(app.reaches(&id, "SENT").await["unreadable"], true);
    }
}

#[tokio::test]
async fn a_row_whose_id_is_spoilt_stops_no_other() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    damage(&database, "remito_open", "id = 'spoilt'", &three_waiting(&app).await[0]).await;
    app.jump(minutes(1)).await;
    assert_eq!(
        (app.count("SENT").await, database.count("remito_set_aside WHERE original LIKE '%spoilt%'").await),
        (2, 1)
    );
}

#[tokio::test]
async fn a_queue_that_is_not_utf8_is_set_aside_too() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let ids = three_waiting(&app).await;
    damage(&database, "remito_open", "queue = CAST(x'fffe' AS text)", &ids[1]).await;
    app.jump(minutes(1)).await;
    assert_eq!((&*app.standing(&ids[1]).await, app.count("SENT").await), ("DEAD_LETTER/unreadable", 2));
}
