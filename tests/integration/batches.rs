//! A mailing is counted, listed and cancelled as one, by its label.

use remito::{Channel, NewMessage};
use serde_json::{Value, json};

use crate::harness::{App, Client, email, eventually, hours};
use crate::production::subscriber::Subscriber;

fn labelled(to: &str, label: &str) -> Value {
    let mut message = email(to);
    message["batch"] = label.into();
    message
}

fn waiting(label: &str) -> Value {
    let mut message = labelled("ana@example.com", label);
    message["send_at"] = "2099-01-01T09:00:00Z".into();
    message
}

/// The IDs on every page of a list.
async fn listed(client: &Client, query: &str) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("/v1/messages?{query}&cursor={cursor}")).await.expect(200);
        ids.extend(page["messages"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()));
        match page["next_cursor"].as_str() {
            Some(next) => cursor = next.to_owned(),
            None => return ids,
        }
    }
}

on_both_databases! {
    async fn the_label_comes_in_by_every_way_and_goes_out_in_callbacks_and_exports(database: &Database) {
        let shop = Subscriber::answering(Some(200)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        let id = app.submit(labelled("ana@example.com", " =año 2030/02 ")).await;
        let mut message = NewMessage::text(Channel::Email, "bea@example.com", "Hi");
        message.batch = Some("=año 2030/02".into());
        remito::enqueue(database.connection().await, message).await.unwrap();
        database.run(
            r#"INSERT INTO pending_notifications (channel, recipient, text_body, extra) VALUES
               ('email', 'cruz@example.com', 'Hi', '{"batch": "=año 2030/02"}'),
               ('fax', 'dana@example.com', 'Hi', '{"batch": "=año 2030/02"}')"#,
        ).await;
        app.submit(email("unlabelled@example.com")).await;

        let path = "/v1/batches/%3Da%C3%B1o%202030%2F02";
        let ended = async || Some(app.get(path).await.expect(200)).filter(|it| it["total"] == 4 && it["open"] == 0);
        let states = json!({"PENDING": 0, "QUEUED": 0, "SENT": 3, "BOUNCED": 0, "DEAD_LETTER": 1, "SUPPRESSED": 0, "CANCELLED": 0});
        assert_eq!(
            eventually("the batch ends", ended).await,
            json!({"batch": "=año 2030/02", "total": 4, "open": 0, "states": states, "sources": {"admin": 1, "sql": 3}})
        );
        assert_eq!(shop.calls(5).await.iter().filter(|call| call.body["data"]["batch"] == "=año 2030/02").count(), 4);
        let export = app.command(&["dead-letters", "export", "--batch", "=año 2030/02"]).await.succeeded();
        assert!(export.contains(",batch\n") && export.ends_with(",'=año 2030/02\n"), "{export}");
        assert_eq!(app.post(&format!("/v1/messages/{id}/resend"), json!({})).await.expect(202)["batch"], "=año 2030/02");
        assert!(app.sandbox.ledger().iter().all(|call| !call.request.to_string().contains("2030/02")));
    }

    async fn a_label_is_checked_and_is_no_part_of_what_a_key_was_used_for(database: &Database) {
        let app = App::start(database).await;
        for label in ["x".repeat(256), "a\nb".into(), "a\tb".into(), "a\0b".into()] {
            assert_eq!(app.post("/v1/messages", waiting(&label)).await.field_at_fault(422), "batch");
        }
        assert_eq!(app.get("/v1/batches/a%00b").await.field_at_fault(422), "batch");
        assert_eq!(app.message(&app.submit(waiting(" ")).await).await["batch"], Value::Null);
        let mut message = waiting("first");
        message["idempotency_key"] = "k".into();
        app.submit(message.clone()).await;
        message["batch"] = "second".into();
        assert_eq!(app.post("/v1/messages", message).await.expect(200)["batch"], "first");
        app.get("/v1/batches/second").await.expect(404);
    }

    async fn a_list_by_label_pages_and_narrows(database: &Database) {
        let app = App::start(database).await;
        let (sent, other) = (labelled("bea@example.com", "b"), waiting("a"));
        let ids = app.submit_all([waiting("b"), other, sent, waiting("c"), waiting("b"), email("bea@example.com")]).await;
        app.reaches(&ids[2], "SENT").await;
        for (query, places) in [
            ("batch=b&limit=1", &[4, 2, 0][..]),
            ("batch=b&state=PENDING&limit=1", &[4, 0]),
            ("batch=b&to=bea@example.com", &[2]),
            ("batch=B", &[]),
        ] {
            assert_eq!(listed(&app, query).await, places.iter().map(|place| &*ids[*place]).collect::<Vec<_>>(), "{query}");
        }
        let page = app.get("/console/messages?batch=b").await.text;
        assert_eq!(ids.iter().map(|id| page.contains(id)).collect::<Vec<_>>(), [true, false, true, false, true, false]);
        assert!(app.get(&format!("/console/messages/{}", ids[0])).await.text.contains("/console/batches/b?source=admin"));
    }

    async fn a_cancel_takes_every_waiting_message_in_steps_and_none_that_may_have_left(database: &Database) {
        let app = App::start(database).await;
        app.reaches(&app.submit(labelled("bea@example.com", "feb")).await, "SENT").await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        let in_flight = app.submit(labelled("cruz@example.com", "feb")).await;
        app.settle().await;
        let ids = app.submit_all(vec![waiting("feb"); 1100]).await;
        let others = app.submit_all([waiting("fe"), waiting("feb2")]).await;
        app.post(&format!("/v1/messages/{}/cancel", ids[7]), json!({})).await.expect(200);

        let cancelled = app.post("/v1/batches/feb/cancel", Value::Null).await.expect(200);
        assert_eq!(cancelled, json!({"count": 1099, "already_cancelled": 1, "too_late": 2, "fallback_cancelled": 0}));
        let counts = app.get("/v1/batches/feb").await.expect(200);
        assert_eq!(json!([counts["total"], counts["open"], counts["states"]["CANCELLED"]]), json!([1102, 1, 1100]));
        assert_eq!(app.timeline(&ids[1099]).await, "submitted cancelled");
        assert!(app.timeline(&in_flight).await.ends_with("cancel_missed"));
        for id in &others {
            assert_eq!(app.standing(id).await, "PENDING");
        }
        assert_eq!(app.get("/v1/trace?q=feb").await.expect(200)["notices"], json!([]));
    }

    async fn a_cancel_that_cancels_nothing_leaves_a_notice(database: &Database) {
        let app = App::start(database).await;
        app.submit(waiting("feb")).await;
        for (label, count) in [("feb", 1), ("feb", 0), ("fbe", 0)] {
            assert_eq!(app.post(&format!("/v1/batches/{label}/cancel"), json!({})).await.expect(200)["count"], count);
        }
        for (label, why) in [("feb", "batch_not_waiting"), ("fbe", "no_such_batch")] {
            let notices = &app.get(&format!("/v1/trace?q={label}")).await.expect(200)["notices"];
            assert_eq!(json!([notices[0]["why"], notices[0]["source"], notices[1]]), json!([why, "admin", null]));
        }
    }

    async fn a_sending_key_reaches_only_its_own_and_support_only_reads(database: &Database) {
        let app = App::start(database).await;
        let [shop, billing] = [app.key("shop", "send").await, app.key("billing", "send").await];
        let [stranger, desk] = [app.key("stranger", "send").await, app.key("desk", "support").await];
        // A whole step of another source's messages comes first.
        billing.submit_all(vec![waiting("feb"); 501]).await;
        let own = shop.submit(waiting("feb")).await;
        app.submit(waiting("feb")).await;

        assert_eq!(shop.get("/v1/batches/feb").await.expect(200)["sources"], json!({"shop": 1}));
        assert_eq!(listed(&shop, "batch=feb").await, [own]);
        assert_eq!(desk.get("/v1/batches/feb").await.expect(200)["total"], 503);
        assert_eq!(desk.get("/v1/batches/feb?source=billing").await.expect(200)["total"], 501);
        stranger.get("/v1/batches/feb").await.expect(404);
        shop.get("/v1/batches/feb?source=billing").await.expect(403);

        let cancel = async |by: &Client, body| by.post("/v1/batches/feb/cancel", body).await;
        cancel(&desk, json!({})).await.expect(403);
        cancel(&shop, json!({"source": "billing"})).await.expect(403);
        assert_eq!(cancel(&app, json!({"source": " "})).await.field_at_fault(422), "source");
        assert_eq!(app.post("/v1/batches/feb/cancel?source=shop", json!({})).await.field_at_fault(422), "source");
        assert_eq!(cancel(&stranger, json!({})).await.expect(200), json!({"count": 0, "already_cancelled": 0, "too_late": 0, "fallback_cancelled": 0}));
        assert_eq!(cancel(&shop, json!({})).await.expect(200)["count"], 1);
        assert_eq!(cancel(&app, json!({"source": "admin"})).await.expect(200)["count"], 1);
        assert_eq!(cancel(&app, json!({})).await.expect(200)["count"], 501);
        app.jump(hours(1)).await;
        assert!(app.sandbox.ledger().is_empty());
    }

    async fn erasure_takes_a_label_that_was_made_out_of_the_address(database: &Database) {
        let app = App::start(database).await;
        let ids = app.submit_all([waiting("for-ana@example.com"), waiting("feb")]).await;
        app.command(&["erase", "ana@example.com"]).await.succeeded();
        assert_eq!(json!([app.message(&ids[0]).await["batch"], app.message(&ids[1]).await["batch"]]), json!([null, "feb"]));
    }
}
