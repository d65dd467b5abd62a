//! Replies are verified, stored once, and linked.

use remito::Channel;
use serde_json::{Value, json};

use super::{ADA, BEN, from_twilio, replies, reply_event, sms};
use crate::harness::{Answer, App, Database, hours, minutes};
use crate::providers::counterparts::account::Account::{Twilio, Whatsapp};
use crate::providers::counterparts::signing::Key;
use crate::providers::rig::{Rig, deliver, suppressed};

on_both_databases! {
    async fn twilios_reply_is_verified_stored_once_and_linked_to_the_latest_message(database: &Database) {
        let rig = Rig::start(database, Twilio).await;
        rig.queue_for(ADA).await;
        let (latest, bounced) = (rig.queue_for(ADA).await, rig.queue_for(ADA).await);
        assert_eq!(rig.report(&rig.event("webhook-undelivered.form", &bounced), &bounced).await, "BOUNCED/soft");
        rig.queue_for(BEN).await;
        let fields = [("Body", "Sí, <b>voy</b>\ny llevo pelotas"), ("MediaUrl0", "https://api.twilio.com/m/1")];
        assert_eq!(deliver(&rig, from_twilio(Key::Stranger, "SM1", &fields)).await.status, 401);
        assert!(replies(&rig, "").await.is_empty());

        let post = || deliver(&rig, from_twilio(Key::Current, "SM1", &fields));
        for answer in <[_; 3]>::from(tokio::join!(post(), post(), post())) {
            assert_eq!((answer.status, answer.headers["content-type"].to_str().unwrap()), (200, "text/xml"));
            assert!(answer.text.ends_with("<Response></Response>"));
        }
        let [reply] = &replies(&rig, "").await[..] else { panic!("not one reply") };
        assert_eq!([&reply["channel"], &reply["from"], &reply["text"]], ["sms", ADA, fields[0].1]);
        assert_eq!([&reply["in_reply_to"], &reply["linked_by"], &reply["media"][0]], [&latest.id, "latest", fields[1].1]);
        assert_eq!(rig.timeline(&latest.id).await, "submitted accepted replied");
        assert!(rig.get(&format!("/console/messages/{}", latest.id)).await.text.contains("They replied"));

        rig.clock.advance(hours(73));
        deliver(&rig, from_twilio(Key::Current, "SM2", &[("Body", "Hello?")])).await.expect(200);
        assert_eq!(replies(&rig, "").await[0]["in_reply_to"], Value::Null);
    }

    async fn whatsapps_replies_name_their_message_and_spoil_no_status(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let (quoted, later) = (rig.queue_for(ADA).await, rig.queue_for(ADA).await);
        for counted in ["applied", "duplicates"] {
            let sample = rig.sign(&rig.event("webhook-inbound-text.json", &quoted), &quoted);
            assert_eq!(deliver(&rig, sample).await.expect(200)[counted], 1);
        }
        let [reply] = &replies(&rig, &format!("message_id={}", quoted.id)).await[..] else { panic!("not one reply") };
        assert_eq!([&reply["from"], &reply["to"], &reply["text"], &reply["linked_by"]], [ADA, "+12025550100", "Thanks", "quote"]);

        let mut batch: Value = rig.event("webhook-delivered.json", &later).parse().unwrap();
        let (ada, context) = (&ADA[1..], json!({"id": quoted.correlation_id}));
        batch["entry"][0]["changes"][0]["value"]["messages"] = json!([
            {"id": "w1", "from": ada, "type": "button", "button": {"text": "Cancelar", "payload": "no"}, "context": context},
            {"id": "w2", "from": ada, "type": "reaction", "reaction": {"emoji": "👍", "message_id": quoted.correlation_id}},
            {"id": "w3", "from": ada, "type": "image", "image": {"id": "77", "caption": "Mira"}, "context": {"id": "unknown"}},
            {"id": "w4", "from": ada, "type": "location", "location": {"latitude": 19.4}},
            {"id": "w5", "from": ada, "type": "system", "system": {"body": "changed number"}},
            {"type": "text", "text": 7},
            {"id": "w6", "from": &BEN[1..], "type": "interactive", "context": context,
                "interactive": {"type": "button_reply", "button_reply": {"id": "b", "title": "Baja"}}},
        ]);
        let stored = deliver(&rig, rig.sign(&batch.to_string(), &later)).await.expect(200);
        assert_eq!([&stored["applied"], &stored["unreadable"]], [6, 1]);
        assert_eq!(rig.standing(&later.id).await, "SENT");
        let found = replies(&rig, "").await;
        let told = |id| {
            let reply = found.iter().find(|reply| reply["correlation_id"] == id).unwrap();
            json!([reply["text"], reply["button"], reply["keyword"], reply["in_reply_to"]])
        };
        assert_eq!(told("w1"), json!(["Cancelar", "no", null, quoted.id]));
        assert_eq!(told("w2"), json!(["👍", null, null, quoted.id]));
        assert_eq!(told("w3"), json!(["Mira", null, null, null]));
        assert_eq!(told("w4"), json!([null, null, null, later.id]));
        assert_eq!(told("w6"), json!(["Baja", "b", "stop", null]));
        let [entry] = &suppressed(&rig).await[..] else { panic!("not one suppression") };
        assert_eq!([&entry["recipient"], &entry["channel"], &entry["reason"]], [BEN, "whatsapp", "opt_out"]);
    }

    async fn a_reminder_that_left_last_is_the_one_answered_and_replies_come_in_pages(database: &Database) {
        let app = App::start(database).await;
        let mut reminder = sms(ADA);
        reminder["send_at"] = json!(app.time_in(minutes(5)));
        let reminder = app.submit(reminder).await;
        app.reaches(&app.submit(sms(ADA)).await, "SENT").await;
        app.jump(minutes(5)).await;
        let events: Vec<_> = (0..60).map(|n| reply_event(&n.to_string(), &format!("No. {n}"), app.clock.now())).collect();
        assert_eq!(app.webhook(json!(events)).await.expect(200)["applied"], 60);
        app.sandbox.reply(Channel::Sms, BEN, "Who is this?").await;

        let first = app.get(&format!("/v1/replies?message_id={reminder}&limit=50")).await.expect(200);
        assert_eq!(first["replies"][0]["text"], "No. 59");
        let rest = replies(&app, &format!("recipient=12025550123&cursor={}", first["next_cursor"].as_str().unwrap())).await;
        assert_eq!((rest.len(), &rest[9]["text"]), (10, &json!("No. 0")));
        assert_eq!(app.get("/v1/replies?message_id=7").await.field_at_fault(422), "message_id");
    }
}

#[tokio::test]
async fn a_gateways_own_form_of_reply_can_be_mapped() {
    let webhook = json!({
        "fields": {"status": "kind", "id": "ref", "channel": "via", "from": "msisdn", "text": "body", "sent_at": "unix"},
        "statuses": {"reply": ["MO"]},
    });
    let main = json!({"webhook": webhook, "send": {"channel_names": {"whatsapp": "WA"}}});
    let database = Database::sqlite();
    let app = App::with(&database, json!({"providers": {"main": main}})).await;
    let event =
        |via| json!({"kind": "MO", "ref": 7, "via": via, "msisdn": 12025550123u64, "body": "Hi", "unix": 1767225600});
    let stored = app.webhook(json!([event("WA"), event("FAX")])).await.expect(200);
    assert_eq!([&stored["applied"], &stored["unreadable"]], [1, 1]);
    let reply = &replies(&app, "").await[0];
    assert_eq!([&reply["channel"], &reply["from"], &reply["text"]], ["whatsapp", ADA, "Hi"]);
    assert!(reply["sent_at"].as_str().unwrap().starts_with("2026-01-01T00:00:00"));
}

#[tokio::test]
async fn the_sandbox_plays_a_stop_over_http() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let id = app.submit(sms(ADA)).await;
    app.reaches(&id, "SENT").await;
    let play = app.http.post(format!("{}/sandbox/replies", app.sandbox.url()));
    assert!(Answer::to(play.json(&json!({"channel": "sms", "from": ADA, "text": "STOP"}))).await.status < 300);
    app.settle().await;
    assert_eq!([&replies(&app, "").await[0]["in_reply_to"], &suppressed(&app).await[0]["message_id"]], [&*id; 2]);
}
