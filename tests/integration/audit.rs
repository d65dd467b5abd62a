//! The audit trail, lists by date, erasure over HTTP, and the export of a message.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, App, Client, email, hours, minutes};

async fn entries(client: &Client, query: &str) -> Vec<Value> {
    client.get(&format!("/v1/audit?{query}")).await.expect(200)["actions"].as_array().unwrap().clone()
}

/// Such as `shop content_read`, oldest first.
async fn told(client: &Client, query: &str) -> String {
    let tell = |entry: &Value| format!("{} {}", entry["actor"], entry["action"]).replace('"', "");
    entries(client, query).await.iter().rev().map(tell).collect::<Vec<_>>().join(", ")
}

fn waiting(app: &App, to: &str, name: &str) -> Value {
    let mut message = email(to);
    (message["send_at"], message["external_id"], message["batch"]) =
        (json!(app.time_in(hours(9))), json!(name), json!(name));
    message
}

on_both_databases! {
    async fn each_change_and_each_read_of_content_says_who_and_from_where(database: &Database) {
        let app = App::start(database).await;
        let (shop, desk) = (app.key("shop", "send").await, app.key("desk", "support").await);
        let ids = shop.submit_all(["a", "b", "c"].map(|name| waiting(&app, "ana@example.com", name))).await;
        let read = shop.request(Method::GET, &format!("/v1/messages/{}", ids[0]));
        Answer::to(read.header("x-forwarded-for", "10.0.0.1, 203.0.113.9:4711")).await.expect(200);
        desk.message(&ids[0]).await;
        shop.trace("a").await;
        desk.post(&format!("/v1/messages/{}/cancel", ids[0]), json!({})).await.expect(200);
        desk.post(&format!("/v1/messages/{}/resend", ids[0]), json!({})).await.expect(202);
        app.get(&format!("/console/messages/{}", ids[0])).await;
        let of_first = format!("message_id={}", ids[0]);
        assert_eq!(told(&app, &of_first).await, "shop content_read, desk message_cancelled, desk message_resent, admin content_read");
        let found = entries(&app, &of_first).await;
        assert_eq!(json!([found[3]["via"], found[3]["address"], found[3]["forwarded_for"], found[0]["via"]]), json!(["api", "127.0.0.1", "203.0.113.9", "console"]));

        shop.post("/v1/messages/cancel", json!({"external_id": "b"})).await.expect(200);
        shop.post("/v1/batches/c/cancel", json!({})).await.expect(200);
        assert_eq!(told(&app, "actor=shop&action=message_cancelled").await, "shop message_cancelled, shop message_cancelled");
        for export in ["dead-letters", "suppressions", "audit"] {
            app.command(&[export, "export"]).await.succeeded();
        }
        let by_commands = "cli key_created, cli key_created, cli dead_letters_exported, cli suppressions_exported, cli audit_exported";
        assert_eq!(told(&app, "actor=cli").await, by_commands);
        assert!(entries(&app, "actor=cli").await.iter().all(|entry| entry["via"] == "cli" && entry["hash"].is_string()));
    }

    async fn content_is_not_shown_while_its_reading_cannot_be_recorded(database: &Database) {
        let app = App::start(database).await;
        let (id, desk) = (app.submit(email("ana@example.com")).await, app.key("desk", "support").await);
        database.run("ALTER TABLE remito_audit_trail RENAME TO away").await;
        let shown = app.message(&id).await;
        assert_eq!(json!([shown["content_withheld"], shown["text"], shown["to"]]), json!([true, null, "ana@example.com"]));
        assert_eq!(app.get(&format!("/console/messages/{id}")).await.status, 503);
        desk.reaches(&id, "SENT").await;
        database.run("ALTER TABLE away RENAME TO remito_audit_trail").await;
    }

    async fn the_trail_and_the_messages_are_paged_and_listed_by_date(database: &Database) {
        let app = App::start(database).await;
        let (mut times, mut ids) = (Vec::new(), Vec::new());
        for _ in 0..4 {
            app.jump(minutes(1)).await;
            times.push(app.clock.now());
            ids.push(app.submit(waiting(&app, "ana@example.com", "x")).await);
            app.message(ids.last().unwrap()).await;
        }
        let period = format!("action=content_read&since={}&until={}&limit=1", times[1], times[3].to_string().replace('Z', "+00:00"));
        let first = app.get(&format!("/v1/audit?{period}")).await.expect(200);
        let second = app.get(&format!("/v1/audit?{period}&cursor={}", first["next_cursor"].as_str().unwrap())).await.expect(200);
        assert_eq!(json!([first["actions"][0]["message_id"], second["actions"][0]["message_id"], second["next_cursor"]]), json!([ids[2], ids[1], null]));
        for filter in ["", "state=PENDING", "batch=x", "to=ana@example.com", "source=admin&channel=email"] {
            let page = app.get(&format!("/v1/messages?created_after={}&created_before={}&{filter}", times[1], times[3])).await.expect(200);
            let listed: Vec<_> = page["messages"].as_array().unwrap().iter().map(|message| &message["id"]).collect();
            assert_eq!(json!(listed), json!([ids[2], ids[1]]), "{filter}");
        }
        assert_eq!(app.get("/v1/messages?created_before=2020-01-01").await.expect(200)["messages"], json!([]));
        assert_eq!(app.get("/v1/audit?since=2030-01-31T18:00").await.field_at_fault(422), "since");
    }

    async fn the_chain_survives_erasure_and_retention_and_shows_any_other_change(database: &Database) {
        let app = App::with(database, json!({"retention": {"audit": "1h"}})).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.clock.advance(hours(2));
        app.submit(email("eva@example.com")).await;
        for name in ["ana", "ben", "cruz", "dan"] {
            app.post("/v1/suppressions", json!({"recipient": format!("{name}@example.com")})).await.expect(201);
        }
        let verify = async |more: &[&str]| app.command(&[&["audit", "verify"], more].concat()).await;
        let head = verify(&["--json"]).await.json()["head"].take();
        let head = format!("{}:{}", head["position"], head["hash"].as_str().unwrap());
        app.post("/v1/erasures", json!({"recipient": "ana@example.com"})).await.expect(200);
        app.reconcile().await;
        assert!(verify(&["--head", &head]).await.succeeded().contains("retention: the first 1\n"));
        assert_eq!(database.count("remito_audit_trail WHERE salt IS NOT NULL").await, 3);

        database.run("UPDATE remito_audit_trail SET actor = 'nobody' WHERE position = 3").await;
        database.run("DELETE FROM remito_audit_trail WHERE position IN (5, 7)").await;
        database.run("INSERT INTO remito_audit_trail (id, at, actor, action, position) SELECT id, 0, 'x', 'signed_in', 0 FROM remito_messages").await;
        let ran = verify(&["--head", &head.replacen('5', "4", 1)]).await;
        for fault in ["put in at 0", "entry 3 was altered", "entry 4 does not have", "entry 5 was removed", "entry 7 was removed"] {
            assert!(!ran.success && ran.stdout.contains(fault), "{}", ran.stdout);
        }
    }

    async fn a_dry_run_counts_what_the_erasure_then_removes(database: &Database) {
        let app = App::start(database).await;
        let mut copied = email("ben@example.com");
        copied["cc"] = json!(["ana@example.com"]);
        let ids = app.submit_all([email("ana@example.com"), waiting(&app, "ANA@example.com", "x"), copied]).await;
        app.reaches(&ids[0], "SENT").await;
        let erase = async |reference: &str, dry_run: bool| {
            app.post("/v1/erasures", json!({"recipient": "ana@example.com", "reference": reference, "dry_run": dry_run})).await
        };
        assert_eq!(erase("for-Ana@example.com", false).await.field_at_fault(422), "reference");
        for (body, field) in [(json!({"recipient": "5500000101"}), "recipient"), (json!({"recipient": "+525500000101", "reference": "tel 55 0000 0101"}), "reference")] {
            assert_eq!(app.post("/v1/erasures", body).await.field_at_fault(422), field);
        }
        let mut foreseen = erase("GDPR-17", true).await.expect(200);
        assert_eq!(json!([foreseen["messages"], foreseen["cancelled"], foreseen["copies"]]), json!([2, 1, 1]));
        assert!(app.command(&["erase", "ana@example.com", "--dry-run"]).await.succeeded().starts_with("Would erase 2"));
        assert_eq!(foreseen.as_object_mut().unwrap().remove("dry_run"), Some(json!(true)));
        assert_eq!(erase("GDPR-17", false).await.expect(200), foreseen);
        assert_eq!(app.trace("ana@example.com").await.len(), 0);
        let [entry] = &entries(&app, "action=recipient_erased").await[..] else { panic!("expected one entry") };
        assert_eq!(entry["subject"], "2 messages, 1 copies, reference GDPR-17");
    }

    async fn an_export_holds_all_that_is_known_of_a_message(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@example.com");
        message["attachments"] = json!([{"filename": "bill.txt", "content": "T3dlZDogMTI="}]);
        let id = app.submit(message).await;
        app.reaches(&id, "SENT").await;
        app.sandbox.reply(remito::Channel::Email, "ana@example.com", "I never agreed").await;
        let all = app.command(&["export", &id]).await.json();
        let picked = json!([all["message"]["state"], all["attachments"][0]["content"], all["replies"][0]["text"]]);
        assert_eq!(picked, json!(["SENT", "T3dlZDogMTI=", "I never agreed"]));
        assert!(all["audit"].as_array().unwrap().iter().any(|entry| entry["action"] == "message_exported"));
        app.get("/v1/replies").await.expect(200);
        assert_eq!(told(&app, &format!("message_id={id}&action=reply_read")).await, "admin reply_read");
    }
}
