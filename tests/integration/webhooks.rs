//! Webhooks that are signed, early, repeated, reordered, unmatched or unreadable.

use remito::sandbox::WEBHOOK_SECRET;
use serde_json::{Value, json};

use crate::harness::{Answer, App, email, hours, minutes, seconds};

const NEW_SECRET: &str = "whsec_YS1uZXctc2VjcmV0LWFmdGVyLXJvdGF0aW9u";

fn delivered(correlation_id: &str) -> Value {
    json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}})
}

fn bounced(correlation_id: &str, bounce: &str, detail: &str) -> Value {
    json!({"type": "message.bounced", "data": {"correlation_id": correlation_id, "bounce": bounce, "detail": detail}})
}

async fn is_suppressed(app: &App, part: &str) -> bool {
    app.get(&format!("/v1/suppressions?q={part}")).await.expect(200)["suppressions"] != json!([])
}

on_both_databases! {
    async fn a_webhook_before_the_answer_is_not_undone_by_it(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(email("hurry@example.com")).await;
        app.settle().await;
        assert_eq!((&*app.standing(&id).await, &*app.timeline(&id).await), ("SENT", "submitted delivered accepted"));
        assert_eq!(app.message(&id).await["correlation_id"], app.sandbox.ledger()[0].correlation_id);
    }

    async fn an_early_event_with_only_a_correlation_id_waits_for_it(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.hang = 1.0).await;
        let id = app.submit(email("silent@example.com")).await;
        app.settle().await;
        let kept = app.webhook(delivered(&app.sandbox.ledger()[0].correlation_id)).await.expect(200);
        assert_eq!((&kept["unmatched"], &*app.standing(&id).await), (&json!(1), "PENDING"));
        // The lookup after the unknown outcome is what brings the ID.
        app.pass(minutes(1), seconds(5)).await;
        assert_eq!((&*app.standing(&id).await, database.count("remito_unmatched_events").await), ("SENT", 0));
    }

    async fn the_highest_receipt_stands_in_either_order(database: &Database) {
        let app = App::start(database).await;
        for (bounce, standing, suppressed) in [("hard", "BOUNCED/hard", true), ("soft", "SENT", false)] {
            for order in [[0, 1, 0, 1], [1, 1, 0, 0]] {
                let tag = format!("{bounce}{}", order[0]);
                let (id, correlation_id) = app.queued(&tag).await;
                let events = [delivered(&correlation_id), bounced(&correlation_id, bounce, "no")];
                for which in order {
                    app.webhook(&events[which]).await.expect(200);
                }
                assert_eq!((&*app.standing(&id).await, is_suppressed(&app, &tag).await), (standing, suppressed), "{tag}");
                assert_eq!(app.timeline(&id).await.split(' ').count(), 4, "a repeat must add no event");
            }
        }
    }

    async fn odd_events_are_kept_aside_and_do_not_fail_their_batch(database: &Database) {
        let app = App::start(database).await;
        let ((first, first_id), (last, last_id)) = (app.queued("a").await, app.queued("b").await);
        let anothers = json!({"type": "message.delivered", "data": {"correlation_id": "x\u{0}", "reference": "theirs-1"}});
        let batch = json!([delivered(&first_id), {"type": "brand_new"}, 7, anothers, delivered(&last_id)]);
        assert_eq!(app.webhook(batch).await.expect(200), json!({"applied": 2, "duplicates": 0, "unmatched": 1, "unreadable": 2}));
        assert_eq!((&*app.standing(&first).await, &*app.standing(&last).await), ("SENT", "SENT"));
        app.webhook("not JSON").await.expect(200);
        assert_eq!(app.stats().await["events_kept_aside"], 4);
        app.jump(hours(73)).await;
        assert_eq!(app.stats().await["events_kept_aside"], 0);
    }

    async fn the_signature_covers_the_exact_bytes(database: &Database) {
        let app = App::start(database).await;
        for (tag, name) in [("escaped", r"Pe\u00f1a"), ("raw", "Peña")] {
            let (id, correlation_id) = app.queued(tag).await;
            let event = format!(r#"{{"type": "message.delivered", "data": {{"correlation_id": "{correlation_id}", "detail": "{name}"}}}}"#);
            let body = format!("[{event},\r\n{event}]\r\n");
            let reserialised = serde_json::from_str::<Value>(&body).unwrap().to_string();
            Answer::to(app.signed_webhook(WEBHOOK_SECRET, &body).body(reserialised)).await.expect(401);
            assert_eq!(app.standing(&id).await, "QUEUED");
            app.webhook(body).await.expect(200);
            assert_eq!(app.reaches(&id, "SENT").await["events"][2]["detail"], "Peña");
        }
    }

    async fn only_a_fresh_signature_by_a_configured_secret_counts(database: &Database) {
        let secrets = |list: &[&str]| json!({"providers": {"main": {"webhook_secrets": list}}});
        let signed_by = async |app: &App, secret| Answer::to(app.signed_webhook(secret, "[]").body("[]")).await.status;
        let mut app = App::start(database).await;
        let captured = app.signed_webhook(WEBHOOK_SECRET, "[]").body("[]");
        app.jump(minutes(6)).await;
        Answer::to(captured).await.expect(401);
        app.post("/v1/webhooks/main", json!([])).await.expect(401);
        for (configured, expected) in [(&[NEW_SECRET, WEBHOOK_SECRET][..], [200, 200]), (&[NEW_SECRET], [401, 200]), (&[], [401, 401])] {
            app = app.restart(secrets(configured)).await;
            assert_eq!([signed_by(&app, WEBHOOK_SECRET).await, signed_by(&app, NEW_SECRET).await], expected);
        }
    }

    async fn only_a_recipient_who_does_not_exist_or_complains_is_suppressed(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 1, "transport_retries": 0}})).await;
        let ids = app.submit_all(["policy", "bounce", "fail", "complain"].map(|name| email(&format!("{name}@example.com")))).await;
        let (_, called_hard) = app.queued("reputation").await;
        app.webhook(bounced(&called_hard, "hard", "550 5.7.1 blocked")).await.expect(200);
        app.settle().await;
        let mut listed = database.column::<String>("SELECT recipient FROM remito_suppressions").await;
        listed.sort();
        assert_eq!(listed, ["bounce@example.com", "complain@example.com"]);
        assert_eq!(app.standing(&app.submit(email("Bounce@Example.com")).await).await, "SUPPRESSED/list");

        let support = app.key("desk", "support").await;
        support.delete("/v1/suppressions/BOUNCE@example.com").await.expect(200);
        support.delete("/v1/suppressions/bounce@example.com").await.expect(404);
        let lifted = app.message(&ids[1]).await["events"].as_array().unwrap().last().unwrap().clone();
        assert_eq!((&lifted["kind"], &lifted["actor"]), (&json!("suppression_lifted"), &json!("desk")));
        let audit = app.get("/v1/audit").await.expect(200);
        let action = audit["actions"].as_array().unwrap().iter().find(|entry| entry["action"] == "suppression_lifted").unwrap();
        assert_eq!((&action["subject"], &action["actor"]), (&json!("BOUNCE@example.com"), &json!("desk")));
        app.reaches(&app.submit(email("bounce@example.com")).await, "BOUNCED/hard").await;
    }

    async fn an_event_about_a_copy_never_changes_the_state(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(json!({"channel": "email", "to": "silent@example.com", "cc": ["gone@example.com"], "text": "Hi"})).await;
        app.reaches(&id, "QUEUED").await;
        let data = json!({"reference": id, "recipient": "gone@example.com", "bounce": "hard"});
        app.webhook(json!({"type": "message.bounced", "data": data})).await.expect(200);
        assert_eq!((&*app.standing(&id).await, &*app.timeline(&id).await), ("QUEUED", "submitted accepted copy_reported"));
        assert_eq!((is_suppressed(&app, "gone").await, is_suppressed(&app, "silent").await), (true, false));
    }
}
