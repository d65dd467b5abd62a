//! The email providers' IDs, quotas and signatures.

use serde_json::{Value, json};

use super::counterparts::account::Account::{self, Mailgun, Postmark, Resend, Sendgrid};
use super::counterparts::mail_server::MailServer;
use super::counterparts::stand_in::Answer;
use super::rig::{Rig, app_with, deliver, suppressed, traced};
use crate::harness::{App, Database, email, seconds};

const ADA: &str = "ada@example.com";

async fn assert_blocked(app: &App, id: &str) {
    assert_eq!((&*app.standing(id).await, &*app.outcomes(id).await), ("PENDING", "blocked"));
    assert_eq!(app.provider("main").await["state"], "blocked");
    assert!(suppressed(app).await.is_empty());
}

async fn blocks_until_the_quota_is_back(database: &Database, account: Account, spent: Answer) {
    let rig = Rig::start(database, account).await;
    rig.api.answer_once(spent);
    let id = rig.send_to(ADA).await;
    assert_blocked(&rig, &id).await;
    rig.pass(seconds(30), seconds(5)).await;
    assert_eq!(rig.outcomes(&id).await, "blocked accepted");
}

on_both_databases! {
    async fn sendgrids_events_match_and_trace_by_every_form_of_the_id(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        for suffixes in [&[".filter01.0"][..], &[".recvd-9.0", ".filter01.0"], &[]] {
            let message = rig.queue_for(ADA).await;
            let long_ids = Vec::from_iter(suffixes.iter().map(|suffix| message.correlation_id.clone() + suffix));
            let delivered = |id| json!({"event": "delivered", "sg_message_id": id});
            let mut events = Vec::from_iter(long_ids.iter().map(delivered));
            if events.is_empty() {
                events.push(json!({"event": "delivered", "outbox_id": message.id}));
            }
            assert_eq!(rig.report(&json!(events).to_string(), &message).await, "SENT");
            for form in long_ids.iter().chain([&message.correlation_id, &message.id]) {
                assert_eq!(traced(&rig, form).await, message.id);
            }
        }
    }

    async fn a_copys_bounce_leaves_the_message_alone(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        let mut copied = email(ADA);
        copied["cc"] = json!(["coach@example.com"]);
        let message = rig.once_queued(&rig.submit(copied).await).await;
        let bounce = rig.event("webhook-bounce.json", &message).replace(ADA, "coach@example.com");
        assert_eq!(rig.report(&bounce, &message).await, "QUEUED");
        assert_eq!(rig.report(&rig.event("webhook-delivered.json", &message), &message).await, "SENT");
        let [entry] = &suppressed(&rig).await[..] else { panic!("expected one suppression") };
        assert_eq!(entry["recipient"], "coach@example.com");
    }

    async fn resend_suppresses_only_whom_a_complaint_is_certainly_about(database: &Database) {
        let rig = Rig::start(database, Resend).await;
        let mut copied = email(ADA);
        copied["cc"] = json!(["coach@example.com"]);
        let message = rig.once_queued(&rig.submit(copied).await).await;
        let mut complaint: Value = rig.event("webhook-complained.json", &message).parse().unwrap();
        complaint["data"]["tags"]["outbox_to"] = rig.api.last_request().json()["tags"][1]["value"].take();
        assert_eq!(rig.report(&complaint.to_string(), &message).await, "QUEUED");
        assert!(suppressed(&rig).await.is_empty());
        rig.report(&complaint.to_string().replace(ADA, "coach@example.com"), &message).await;
        let [entry] = &suppressed(&rig).await[..] else { panic!("expected one suppression") };
        assert_eq!(entry["recipient"], "coach@example.com");
    }

    async fn options_reach_the_provider_and_what_it_cannot_take_is_refused_by_name(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        let with = |field: &str, value: Value| {
            let mut message = email(ADA);
            message[field] = value;
            message
        };
        rig.once_queued(&rig.submit(with("provider_options", json!({"main": {"ip_pool_name": "p"}}))).await).await;
        assert_eq!(rig.api.last_request().json()["ip_pool_name"], "p");
        for (message, field) in [
            (with("provider_options", json!({"main": {"send_at": 1}})), "provider_options.main.send_at"),
            (with("subject", Value::Null), "subject"),
        ] {
            assert_eq!(rig.post("/v1/messages", message).await.field_at_fault(422), field);
        }
    }

    async fn mailguns_420_is_waited_out(database: &Database) {
        let rig = Rig::start(database, Mailgun).await;
        let words = format!("recipient limit exceeded, try again after {}", rig.clock.now() + seconds(120));
        rig.api.answer_once(Answer::new(420, json!({"message": words})));
        let id = rig.send_to(ADA).await;
        rig.pass(seconds(100), seconds(20)).await;
        assert_eq!(rig.outcomes(&id).await, "throttled");
        rig.pass(seconds(60), seconds(20)).await;
        assert_eq!(rig.outcomes(&id).await, "throttled accepted");
    }

    async fn a_spent_quota_blocks_as_sendgrids_401(database: &Database) {
        blocks_until_the_quota_is_back(database, Sendgrid, Sendgrid.answer("error-401-credits.json")).await;
    }

    async fn a_spent_quota_blocks_as_postmarks_422(database: &Database) {
        let spent = Answer::new(422, json!({"ErrorCode": 405, "Message": "You have run out of credits."}));
        blocks_until_the_quota_is_back(database, Postmark, spent).await;
    }

    async fn a_spent_quota_blocks_as_an_smtp_554(database: &Database) {
        let Some(server) = MailServer::start(&[]).await else { return };
        let settings = format!("kind = 'smtp'\nurl = 'smtp://127.0.0.1:{}'\nfrom = 'notify@example.org'", server.port);
        let app = app_with(database, &settings).await;
        let id = app.submit(email("quota@example.com")).await;
        app.settle().await;
        assert_blocked(&app, &id).await;
        assert_eq!(app.message(&id).await["attempts"][0]["status"], 554);
    }

    async fn a_captured_mailgun_signature_is_worthless_on_another_body(database: &Database) {
        let rig = Rig::start(database, Mailgun).await;
        let (seen, target) = (rig.queue_for(ADA).await, rig.queue_for("ben@example.com").await);
        let delivery = rig.event("webhook-delivered.json", &seen);
        let captured = rig.sign(&delivery, &seen);
        deliver(&rig, captured.clone()).await.expect(200);
        assert_eq!(rig.standing(&seen.id).await, "SENT");

        let about_target = captured.replacing(&seen.id, &target.id);
        let about_target = about_target.replacing(&seen.correlation_id, &target.correlation_id);
        let before = rig.message(&target.id).await;
        for forged in [about_target.clone(), about_target.replacing("delivered", "complained")] {
            assert_eq!(deliver(&rig, forged).await.expect(200)["applied"], 0);
        }
        assert_eq!(rig.message(&target.id).await, before);
        assert!(suppressed(&rig).await.is_empty());
    }
}
