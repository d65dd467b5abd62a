//! Outcomes reach applications: signed, at least once, and whatever other subscribers do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::subscriber::Subscriber;
use crate::harness::{App, Database, Ran, email, eventually, hours, remito, seconds, to_toml};

async fn app_with(database: &Database, shop: &Subscriber) -> App {
    let settings = json!({"callbacks": {"shop": shop.settings()}, "providers": {"main": {"rate": 10_000}}});
    App::with(database, settings).await
}

async fn rows_reach(database: &Database, condition: &str, count: i64) {
    let rows = format!("remito_owed_callbacks WHERE {condition}");
    eventually(&format!("{count} in {rows}"), async || (database.count(&rows).await == count).then_some(())).await;
}

/// Messages that close as they are submitted.
async fn close_at_once(app: &App, count: usize) {
    app.post("/v1/suppressions", json!({"recipient": "no@example.com"})).await;
    app.submit_all(vec![email("no@example.com"); count]).await;
}

on_both_databases! {
    async fn each_closing_is_posted_as_it_stood_and_without_content(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = app_with(database, &shop).await;
        let mut message = email("silent@example.com");
        (message["external_id"], message["metadata"]) = (json!("booking-812"), json!({"court": 2}));
        let id = app.submit(message).await;
        let queued = app.reaches(&id, "QUEUED").await;
        let event = |kind: &str| json!({"type": kind, "data": {"correlation_id": queued["correlation_id"], "bounce": "hard"}});
        for kind in ["message.delivered", "message.delivered", "message.bounced"] {
            app.webhook(event(kind)).await.expect(200);
        }
        rows_reach(database, "tries = 1", 2).await;
        shop.answer(204);
        app.clock.advance(seconds(2));
        rows_reach(database, "true", 0).await;

        let mut calls = shop.calls(4).await;
        calls.sort_by_key(|call| call.body["data"]["updated_at"].to_string());
        let [sent, sent_again, bounced, _] = &calls[..] else { panic!("{calls:?}") };
        assert_eq!((&sent.id, &sent.body), (&sent_again.id, &sent_again.body));
        assert_ne!(sent.id, bounced.id);
        assert_eq!([&sent.body["type"], &sent.body["data"]["state"]], ["message.sent", "SENT"]);
        assert_eq!([&bounced.body["type"], &bounced.body["data"]["reason"]], ["message.bounced", "hard"]);
        let now = app.message(&id).await;
        for (field, value) in bounced.body["data"].as_object().unwrap() {
            assert_eq!(value, &now[field], "{field}");
        }
        assert_eq!(sent.body["data"]["metadata"], json!({"court": 2}));
        assert!(!["Your booking", "Court 2"].iter().any(|content| sent.body.to_string().contains(content)));
    }

    async fn a_subscriber_hears_only_of_its_sources(database: &Database) {
        let shop = Subscriber::answering(Some(200)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        let app = app.restart(json!({"callbacks": {"shop": {"sources": ["shop"]}}})).await;
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        let own = app.key("shop", "send").await.submit(email("reject@example.com")).await;
        let calls = shop.calls(1).await;
        rows_reach(database, "true", 0).await;
        assert_eq!([&calls[0].body["type"], &calls[0].body["data"]["id"]], ["message.dead_letter", own.as_str()]);
        assert_eq!(shop.calls(1).await.len(), 1);
    }

    async fn after_a_day_it_is_given_up_listed_and_can_be_retried(database: &Database) {
        let shop = Subscriber::answering(Some(302)).await;
        let app = app_with(database, &shop).await;
        close_at_once(&app, 3).await;
        rows_reach(database, "tries = 1", 3).await;
        // The schedule has its own test. This goes straight to the last try.
        database.run("UPDATE remito_owed_callbacks SET tries = 38").await;
        app.clock.advance(hours(24));
        rows_reach(database, "due_at IS NULL", 3).await;
        let backlog = json!([{"subscriber": "shop", "waiting": 0, "given_up": 3, "oldest_due_at": null}]);
        assert_eq!(app.stats().await["callbacks"], backlog);

        let support = app.key("desk", "support").await;
        let page = support.get("/v1/callbacks/given-up?limit=2").await.expect(200);
        let first = &page["callbacks"][0];
        assert_eq!([&first["last_error"], &first["state"]], ["HTTP 302", "SUPPRESSED"]);
        let next = format!("/v1/callbacks/given-up?subscriber=shop&cursor={}", page["next_cursor"].as_str().unwrap());
        let last = support.get(&next).await.expect(200);
        assert_eq!((last["callbacks"].as_array().unwrap().len(), &last["next_cursor"]), (1, &Value::Null));

        shop.answer(200);
        support.post("/v1/callbacks/retry", json!({})).await.expect(403);
        app.post("/v1/callbacks/retry", json!({"subscriber": "nobody"})).await.expect(404);
        for (retry, count) in [(json!({"ids": []}), 0), (json!({"ids": [first["id"]]}), 1), (json!({}), 2)] {
            assert_eq!(app.post("/v1/callbacks/retry", retry).await.expect(200)["count"], count);
        }
        rows_reach(database, "true", 0).await;
        let calls = shop.calls(9).await;
        assert_eq!((calls.len(), calls.iter().filter(|call| call.id == first["id"]).count()), (9, 3));
        assert!(app.get("/v1/audit").await.text.contains("callbacks_retried"));
    }

    async fn a_subscriber_that_hangs_holds_up_neither_sending_nor_another(database: &Database) {
        let (stuck, shop) = (Subscriber::answering(None).await, Subscriber::answering(Some(200)).await);
        let callbacks = json!({"a-stuck": stuck.settings(), "shop": shop.settings()});
        let app = App::with(database, json!({"callbacks": callbacks, "providers": {"main": {"rate": 10_000}}})).await;
        app.submit_all(vec![email("ana@example.com"); 100]).await;
        shop.calls(100).await;
        assert_eq!((app.count("SENT").await, stuck.calls(64).await.len()), (100, 64));
        app.clock.advance(seconds(10));
        rows_reach(database, "last_error = 'no answer within 10s'", 64).await;
        stuck.answer(200);
        app.clock.advance(seconds(2));
        rows_reach(database, "true", 0).await;
    }

    async fn two_instances_post_each_callback_once(database: &Database) {
        let shop = Subscriber::answering(Some(200)).await;
        let app = app_with(database, &shop).await;
        let _other = app.another(json!({})).await;
        close_at_once(&app, 1000).await;
        rows_reach(database, "true", 0).await;
        let calls = shop.calls(1000).await;
        let messages: BTreeSet<_> = calls.iter().map(|call| call.body["data"]["id"].to_string()).collect();
        assert_eq!((calls.len(), messages.len()), (1000, 1000));
    }

    async fn a_callback_outlives_a_killed_instance(database: &Database) {
        let shop = Subscriber::answering(None).await;
        let callbacks = json!({"shop": shop.settings()});
        let (mut server, client) = super::serve(database, json!({"callbacks": callbacks})).await;
        client.submit(email("ana@example.com")).await;
        shop.calls(1).await;
        server.child.kill().await.unwrap();
        shop.answer(200);
        let app = app_with(database, &shop).await;
        app.clock.advance(seconds(31));
        rows_reach(database, "true", 0).await;
        let calls = shop.calls(2).await;
        assert_eq!((&calls[0].id, &calls[0].body), (&calls[1].id, &calls[1].body));
    }

    async fn a_waiting_callback_keeps_its_message_only_while_its_subscriber_is_configured(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = app_with(database, &shop).await;
        close_at_once(&app, 2).await;
        rows_reach(database, "tries = 1", 2).await;
        database.run(&format!("UPDATE remito_owed_callbacks SET due_at = {}", app.time_in(hours(24 * 365)).millis())).await;
        database.run("UPDATE remito_owed_callbacks SET subscriber = 'gone' WHERE id = (SELECT id FROM remito_owed_callbacks LIMIT 1)").await;
        app.clock.advance(hours(24 * 91));
        assert_eq!(app.reconcile().await["purged"], 1);
        assert_eq!(database.column::<String>("SELECT subscriber FROM remito_owed_callbacks").await, ["shop"]);
    }
}

#[tokio::test]
async fn a_bad_secret_stops_the_start_and_is_named_but_not_shown() {
    let database = Database::sqlite();
    let shop = json!({"url": "http://127.0.0.1:1/", "secret": "whsec_not base64!"});
    let settings = json!({"database_url": database.url, "listen": "127.0.0.1:0", "callbacks": {"shop": shop}});
    let file = database.write_file("remito.toml", to_toml(&settings));
    let complaint = Ran::of(remito().arg("serve").arg("--config").arg(file)).await.failed();
    assert!(complaint.contains("callbacks.shop.secret") && !complaint.contains("not base64!"), "{complaint}");
}
