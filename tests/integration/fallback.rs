//! A message that fails, or has not arrived in time, is followed by its next step.

use serde_json::{Value, json};

use crate::harness::{App, eventually, hours, minutes, seconds};
use crate::production::subscriber::Subscriber;

const PHONE: &str = "+525500000101";
/// The sandbox bounces the first, and never reports on the second.
const BOUNCES: &str = "+15005559002";
const SILENT: &str = "+15005559013";

fn chain(name: &str, to: &str, steps: Value) -> Value {
    json!({"channel": "whatsapp", "to": to, "text": "First", "external_id": name, "metadata": {"court": 2}, "fallback": steps})
}

fn sms(to: &str, after: Option<&str>) -> Value {
    json!({"channel": "sms", "to": to, "after": after, "text": "Second"})
}

/// Such as `whatsapp BOUNCED, sms SENT`, from the first message.
async fn story(app: &App, query: &str) -> String {
    let step = |message: &Value| format!("{} {}", message["channel"], message["state"]).replace('"', "");
    app.trace(query).await.iter().rev().map(step).collect::<Vec<_>>().join(", ")
}

async fn comes_to(app: &App, query: &str, expected: &str) {
    eventually(expected, async || (story(app, query).await == expected).then_some(())).await;
}

async fn deliver(app: &App, id: &str) {
    let correlation_id = app.reaches(id, "QUEUED").await["correlation_id"].clone();
    app.webhook(json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}})).await.expect(200);
}

on_both_databases! {
    async fn the_steps_of_a_scheduled_message_that_is_suppressed_wait_for_its_time(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/suppressions", json!({"recipient": PHONE, "channel": "whatsapp"})).await.expect(201);
        for name in ["kept", "cancelled"] {
            let mut message = chain(name, PHONE, json!([sms(SILENT, None), sms(PHONE, Some("10m"))]));
            message["send_at"] = json!(app.time_in(hours(2)));
            app.submit(message).await;
        }
        app.jump(hours(1)).await;
        assert_eq!(story(&app, "kept").await, "whatsapp SUPPRESSED, sms PENDING");
        app.post("/v1/messages/cancel", json!({"external_id": "cancelled"})).await.expect(200);
        assert!(app.sandbox.calls().is_empty());

        app.jump(hours(1)).await;
        comes_to(&app, "kept", "whatsapp SUPPRESSED, sms QUEUED").await;
        app.jump(minutes(10)).await;
        eventually("the last step has arrived", async || story(&app, "kept").await.ends_with("sms SENT").then_some(())).await;
        assert_eq!(story(&app, "cancelled").await, "whatsapp SUPPRESSED, sms CANCELLED");
    }

    async fn each_failure_releases_the_next_step_and_a_delivery_drops_the_rest(database: &Database) {
        let shop = Subscriber::answering(Some(200)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        let email = |to: &str| json!({"channel": "email", "to": to, "subject": "Court 2", "text": "Third"});
        let mut message = chain("b-1", BOUNCES, json!([email("reject@example.com"), sms(PHONE, None), email("ana@example.com")]));
        (message["priority"], message["idempotency_key"]) = (json!("high"), json!("k"));
        let first = app.submit(message.clone()).await;
        comes_to(&app, &first, "whatsapp BOUNCED, email DEAD_LETTER, sms SENT").await;
        assert_eq!(story(&app, PHONE).await, story(&app, "b-1").await);

        let found = app.trace("b-1").await;
        assert_eq!([&found[0]["fallback_of"], &found[2]["fell_back_to"]], [&found[1]["id"]; 2]);
        assert_eq!([&found[0]["priority"], &found[0]["metadata"]], [&json!("high"), &json!({"court": 2})]);
        assert_eq!(app.sandbox.ledger()[1].request["text"], "Second");
        for call in shop.calls(3).await {
            assert_eq!(call.body["data"]["fell_back_to"].is_null(), call.body["type"] == "message.sent", "{}", call.body);
        }
        assert_eq!((database.count("remito_steps").await, database.count("remito_contents").await), (0, 3));
        assert!(app.command(&["trace", "b-1"]).await.succeeded().contains("whatsapp BOUNCED/soft, then email DEAD_LETTER/rejected, then sms SENT"));

        app.post("/v1/messages", message).await.expect(200);
        app.post("/v1/dead-letters/replay", json!({"reasons": ["rejected"]})).await;
        app.jump(minutes(1)).await;
        assert_eq!(app.sandbox.calls().len(), 3);
    }

    async fn a_wait_counts_from_when_the_step_before_was_due(database: &Database) {
        let app = App::start(database).await;
        let mut message = chain("b-1", SILENT, json!([sms(SILENT, Some("5m")), sms(PHONE, Some("10m"))]));
        message["send_at"] = json!(app.time_in(hours(1)));
        app.submit(message).await;
        for (time, expected) in [
            (hours(1), "whatsapp QUEUED"),
            (seconds(299), "whatsapp QUEUED"),
            (seconds(1), "whatsapp QUEUED, sms QUEUED"),
            (seconds(599), "whatsapp QUEUED, sms QUEUED"),
            (seconds(1), "whatsapp QUEUED, sms QUEUED, sms SENT"),
        ] {
            app.jump(time).await;
            app.reconcile().await;
            comes_to(&app, "b-1", expected).await;
        }
    }

    async fn a_step_that_has_not_left_gives_way_to_the_next_and_to_a_late_delivery(database: &Database) {
        let app = App::start(database).await;
        let left = app.submit(chain("left", SILENT, json!([sms(PHONE, Some("5m")), sms(PHONE, Some("5m"))]))).await;
        app.reaches(&left, "QUEUED").await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let held = app.submit(chain("held", PHONE, json!([sms(PHONE, Some("5m"))]))).await;
        app.clock.advance(minutes(5));
        comes_to(&app, "held", "whatsapp CANCELLED, sms PENDING").await;
        assert_eq!(app.message(&held).await["cause"], "fell_back");

        comes_to(&app, "left", "whatsapp QUEUED, sms PENDING").await;
        deliver(&app, &left).await;
        app.jump(hours(1)).await;
        assert_eq!(story(&app, "left").await, "whatsapp SENT, sms CANCELLED");
        assert_eq!(app.trace("left").await[0]["cause"], "earlier_step_delivered");
    }

    async fn a_cancel_an_expiry_and_an_erasure_each_end_the_chain(database: &Database) {
        let app = App::start(database).await;
        let mut ids = Vec::new();
        for name in ["by-id", "by-name", "by-row", "in-batch", "replaced", "expired", "erased"] {
            let mut message = chain(name, SILENT, json!([sms(if name == "erased" { "+525500000102" } else { PHONE }, Some("5m"))]));
            (message["batch"], message["send_at"]) = (json!(name), json!(app.time_in(seconds(0))));
            message["expires_at"] = json!(app.time_in(minutes(if name == "expired" { 4 } else { 90 })));
            if name == "by-row" {
                database.run(&format!("INSERT INTO pending_notifications (extra) VALUES ('{message}')")).await;
            } else {
                ids.push(app.submit(message).await);
            }
            comes_to(&app, name, "whatsapp QUEUED").await;
        }
        let cancelled = app.post(&format!("/v1/messages/{}/cancel", ids[0]), json!({})).await.expect(200);
        assert_eq!([&cancelled["state"], &cancelled["steps_waiting"]], [&json!("QUEUED"), &json!(0)]);
        app.post(&format!("/v1/messages/{}/cancel", ids[0]), json!({})).await.expect(409);
        let withdrawn = app.post("/v1/messages/cancel", json!({"external_id": "by-name"})).await.expect(200);
        assert_eq!(withdrawn["fallback_cancelled"], json!([ids[1]]));
        database.run("INSERT INTO pending_notifications (action, external_id) VALUES ('cancel', 'by-row')").await;
        app.post("/v1/batches/in-batch/cancel", json!({})).await.expect(200);
        let later = app.time_in(hours(9));
        app.submit(json!({"channel": "sms", "to": SILENT, "text": "Moved", "external_id": "replaced", "replace": true, "send_at": later})).await;
        app.command(&["erase", "+525500000102"]).await.succeeded();
        assert_eq!(database.count("remito_steps").await, 1);

        app.jump(minutes(6)).await;
        assert_eq!((database.count("remito_steps").await, database.count("remito_messages").await), (0, 8));
        assert_eq!(database.count("remito_events WHERE kind = 'fallback_dropped'").await, 7);
        assert_eq!(database.count("remito_contents").await, 8);
    }

    async fn an_opt_out_or_a_list_that_was_left_ends_the_chain(database: &Database) {
        let app = App::with(database, json!({"public_url": "https://notify.example.com"})).await;
        let email = json!({"channel": "email", "to": "silent@example.com", "subject": "Court 2", "text": "Second"});
        let mut optional = chain("left", BOUNCES, json!([email, sms(PHONE, Some("5m"))]));
        optional["list"] = json!("reminders");
        app.submit(optional).await;
        comes_to(&app, "left", "whatsapp BOUNCED, email QUEUED").await;
        let link = app.sandbox.ledger()[1].request["headers"]["List-Unsubscribe"].as_str().unwrap().replace(['<', '>'], "");
        let link = link.replace("https://notify.example.com", &app.url);
        assert_eq!(app.http.post(link).form(&[("List-Unsubscribe", "One-Click")]).send().await.unwrap().status(), 200);

        app.submit(chain("stopped", SILENT, json!([sms(PHONE, Some("5m"))]))).await;
        comes_to(&app, "stopped", "whatsapp QUEUED").await;
        app.sandbox.reply(remito::Channel::Whatsapp, SILENT, "STOP").await;
        app.jump(minutes(6)).await;
        assert_eq!((database.count("remito_steps").await, database.count("remito_messages").await), (0, 3));
    }

    async fn a_replacement_that_has_fallen_back_is_still_repeated_by_its_key(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let mut message = chain("b-1", PHONE, json!([sms(PHONE, Some("5m"))]));
        (message["replace"], message["idempotency_key"]) = (json!(true), json!("k"));
        app.submit(message.clone()).await;
        app.clock.advance(minutes(5));
        comes_to(&app, "b-1", "whatsapp CANCELLED, sms PENDING").await;
        app.post("/v1/messages", message).await.expect(200);
    }

    async fn a_cancel_that_meets_a_call_stops_the_next_attempt(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        let first = app.submit(chain("b-1", PHONE, json!([sms(PHONE, Some("1h"))]))).await;
        eventually("it is called", async || (!app.sandbox.calls().is_empty()).then_some(())).await;
        let met = app.post("/v1/messages/cancel", json!({"external_id": "b-1"})).await.expect(200);
        assert_eq!([&met["too_late"], &met["fallback_cancelled"]], [&json!([first]); 2]);
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(minutes(3), seconds(10)).await;
        assert_eq!((story(&app, "b-1").await.as_str(), app.sandbox.ledger().len()), ("whatsapp CANCELLED", 0));
    }

    async fn a_cancel_of_the_first_message_reaches_the_step_that_is_out(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.post("/v1/suppressions", json!({"recipient": PHONE, "channel": "whatsapp"})).await;
        let steps = json!([{"channel": "sms", "text": "Second"}, sms(PHONE, Some("1m"))]);
        let first = app.post("/v1/messages", chain("b-1", PHONE, steps)).await.expect(202);
        assert_eq!(app.message(first["fell_back_to"].as_str().unwrap()).await["to"], PHONE);
        app.post(&format!("/v1/messages/{}/cancel", first["id"].as_str().unwrap()), json!({})).await.expect(200);
        app.jump(minutes(2)).await;
        assert_eq!(story(&app, "b-1").await, "whatsapp SUPPRESSED, sms CANCELLED");
    }

    async fn a_bad_step_is_refused_at_once_by_name(database: &Database) {
        let app = App::start(database).await;
        for (steps, field) in [
            (json!([sms(PHONE, None), {"channel": "email", "text": "Hi"}]), "fallback[1].to"),
            (json!([sms("5500", None)]), "fallback[0].to"),
            (json!([sms(PHONE, Some("5"))]), "fallback[0].after"),
            (json!([sms(PHONE, Some("0s"))]), "fallback[0].after"),
            (json!([{"channel": "sms"}]), "fallback[0].text"),
            (json!([{"channel": "sms", "text": "Hi", "fallback": []}]), "fallback[0].fallback"),
            (json!(vec![sms(PHONE, None); 4]), "fallback"),
        ] {
            assert_eq!(app.post("/v1/messages", chain("b-1", PHONE, steps)).await.field_at_fault(422), field);
        }
        app.post("/v1/messages", chain("b-1", "5500", json!([sms(PHONE, None)]))).await.expect(422);
        assert_eq!(story(&app, "b-1").await, "whatsapp DEAD_LETTER");
    }

    async fn flags_and_files_give_steps_in_words(database: &Database) {
        let app = App::start(database).await;
        let step = format!("sms to {PHONE} after 5m");
        app.command(&["send", "--channel", "whatsapp", "--to", BOUNCES, "--template", "hello", "--external-id", "flag", "--fallback", &step]).await.succeeded();
        let file = database.write_file("rows.csv", format!("channel,to,template,external_id,Fallback\nwhatsapp,{BOUNCES},hello,file,{step}\n"));
        app.command(&["send", "--file", file.to_str().unwrap()]).await.succeeded();
        app.clock.advance(minutes(2));
        for name in ["flag", "file"] {
            comes_to(&app, name, "whatsapp BOUNCED, sms SENT").await;
        }
        assert!(app.sandbox.ledger().iter().all(|entry| entry.request["template"]["name"] == "hello"));
    }
}
