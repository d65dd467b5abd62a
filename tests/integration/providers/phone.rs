//! WhatsApp and SMS, in the ways that trip up other systems.

use serde_json::json;

use super::counterparts::account::Account::{Twilio, Whatsapp};
use super::counterparts::signing::Key;
use super::counterparts::stand_in::{Answer, StandIn};
use super::rig::{Rig, deliver_to, signed, suppressed, table, traced};
use crate::harness::{App, minutes, seconds};

const ADA: &str = "+12025550123";
const BEN: &str = "+12025550124";

on_both_databases! {
    async fn whatsapp_statuses_close_a_message_in_any_order(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let statuses = ["sent", "delivered", "read"];
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let message = rig.queue_for(ADA).await;
            for (place, status) in order.map(|index| statuses[index]).into_iter().enumerate() {
                let standing = rig.report(&rig.event(&format!("webhook-{status}.json"), &message), &message).await;
                assert_eq!(standing, if (place, status) == (0, "sent") { "QUEUED" } else { "SENT" }, "{order:?}");
            }
        }
    }

    async fn a_limit_on_one_recipient_holds_one_message_and_a_limit_on_the_number_holds_all(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        for status in [400, 429] {
            let refusal = |code: u32| Answer::new(status, json!({"error": {"code": code, "type": "OAuthException"}}));
            rig.api.answer_once(refusal(131_056));
            let held = rig.send_to(ADA).await;
            rig.queue_for(BEN).await;
            assert_eq!((&*rig.standing(&held).await, &*rig.outcomes(&held).await), ("PENDING", "failed"));
            assert_eq!(rig.provider("main").await["state"], "healthy");

            rig.api.answer_once(refusal(130_429));
            let (throttled, behind) = (rig.send_to(BEN).await, rig.send_to(BEN).await);
            assert_eq!((&*rig.outcomes(&throttled).await, &*rig.outcomes(&behind).await), ("throttled", ""));
            assert_eq!(rig.provider("main").await["state"], "throttled");

            rig.pass(minutes(1), seconds(5)).await;
            for id in [held, throttled, behind] {
                assert_eq!(rig.standing(&id).await, "QUEUED");
            }
        }
    }

    async fn a_throttle_in_a_failed_status_slows_the_provider_and_sends_again(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let first = rig.queue_for(ADA).await;
        let throttled = rig.event("webhook-failed-131026.json", &first).replace("131026", "130429");
        assert_eq!(rig.report(&throttled, &first).await, "PENDING");
        assert_eq!(rig.provider("main").await["state"], "throttled");

        rig.pass(seconds(30), seconds(5)).await;
        let second = rig.once_queued(&first.id).await;
        assert_ne!(second.correlation_id, first.correlation_id);
        assert_eq!(rig.report(&throttled, &first).await, "QUEUED", "Meta repeats its webhooks");
        assert_eq!(rig.report(&rig.event("webhook-delivered.json", &second), &second).await, "SENT");
        assert_eq!((rig.api.requests().len(), &rig.message(&first.id).await["possible_duplicate"]), (2, &json!(false)));
    }

    async fn a_closed_window_bounces_softly(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let message = rig.queue_for(ADA).await;
        assert_eq!(rig.report(&rig.event("webhook-failed-131047.json", &message), &message).await, "BOUNCED/soft");
        assert!(rig.message(&message.id).await["events"].to_string().contains("131047"));
        assert!(suppressed(&rig).await.is_empty());
    }

    async fn a_number_is_known_in_the_form_that_whatsapp_reports(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let countries = [
            ("+525500000101", "5215500000101"),
            ("+541100000101", "5491100000101"),
            ("+5511980000101", "551180000101"),
        ];
        for (sent_to, reported) in countries {
            let message = rig.queue_for(sent_to).await;
            assert_eq!(rig.api.last_request().json()["to"], sent_to);
            let delivered = rig.event("webhook-delivered.json", &message).replace(&ADA[1..], reported);
            assert_eq!(rig.report(&delivered, &message).await, "SENT");
            assert_eq!([traced(&rig, sent_to).await, traced(&rig, reported).await], [&*message.id; 2]);

            rig.post("/v1/suppressions", json!({"recipient": reported})).await.expect(201);
            for spelling in [sent_to, &format!("+{reported}")] {
                assert_eq!(rig.standing(&rig.send_to(spelling).await).await, "SUPPRESSED/list");
            }
        }
    }

    async fn what_whatsapp_cannot_carry_is_refused_at_submission(database: &Database) {
        let rig = Rig::start(database, Whatsapp).await;
        let files = json!([{"filename": "a.pdf", "content": "AA=="}]);
        for (field, value) in [("html", json!("<p>Hi</p>")), ("attachments", files)] {
            let mut message = Whatsapp.message();
            message[field] = value;
            assert_eq!(rig.post("/v1/messages", message).await.field_at_fault(422), field);
        }
    }

    async fn two_numbers_of_one_meta_app_share_either_callback_url(database: &Database) {
        const NUMBERS: [(&str, &str); 2] = [("main", "100000000000002"), ("second", "100000000000003")];
        let api = StandIn::start(None);
        api.answer_with(|_| Whatsapp.acceptance());
        let settings = |number| table(&Whatsapp.settings(&api.url, &[Key::Current]).replace(NUMBERS[0].1, number));
        let providers: serde_json::Value = NUMBERS.map(|(name, number)| (name, settings(number))).into_iter().collect();
        let app = App::with(database, json!({"providers": providers, "routes": {"whatsapp": ["second", "main"]}})).await;
        let queued = async |app: &App| {
            let id = app.submit(Whatsapp.message()).await;
            app.reaches(&id, "QUEUED").await;
            id
        };
        let (id, held) = (queued(&app).await, queued(&app).await);
        let app = app.restart(json!({"routes": {"whatsapp": ["main", "second"]}})).await;
        let report = async |url, event: &str, number, id: &str| {
            let post = signed(Whatsapp, &event.replace(NUMBERS[0].1, number), id, 0);
            let stored = deliver_to(url, &app, post).await.expect(200);
            app.settle().await;
            (stored["applied"].clone(), stored["unmatched"].clone(), app.standing(id).await)
        };

        assert_eq!(report("main", &Whatsapp.delivery(), NUMBERS[1].1, &id).await, (json!(1), json!(0), "SENT".into()));
        assert!(app.provider("second").await["last_webhook_at"].is_string());
        assert!(app.provider("main").await["last_webhook_at"].is_null());

        let id = queued(&app).await;
        assert_eq!(report("main", &Whatsapp.delivery(), "100000000000009", &id).await, (json!(0), json!(0), "QUEUED".into()));
        assert_eq!(report("second", &Whatsapp.delivery(), NUMBERS[0].1, &id).await, (json!(1), json!(0), "SENT".into()));

        let throttled = Whatsapp.event("webhook-failed-131026.json").replace("131026", "130429");
        assert_eq!(report("main", &throttled, NUMBERS[1].1, &held).await.2, "PENDING");
        assert_eq!(app.provider("second").await["state"], "throttled");
        assert_eq!(app.provider("main").await["state"], "healthy");
    }

    async fn twilios_callbacks_hand_back_a_senders_fault_and_suppress_after_stop(database: &Database) {
        let rig = Rig::start(database, Twilio).await;
        let failed = |code, message| rig.event("webhook-undelivered.form", message).replace("30003", code);
        let (refused, stopped) = (rig.queue_for(BEN).await, rig.queue_for(ADA).await);
        assert_eq!(rig.report(&failed("30034", &refused), &refused).await, "PENDING");
        assert_eq!(rig.provider("main").await["state"], "healthy");
        assert_eq!(rig.report(&failed("21610", &stopped), &stopped).await, "BOUNCED/soft");
        assert_eq!(rig.standing(&rig.send_to(ADA).await).await, "SUPPRESSED/list");
        assert_eq!(suppressed(&rig).await.len(), 1);
    }

    async fn a_recipient_who_sent_stop_is_not_tried_again(database: &Database) {
        let rig = Rig::start(database, Twilio).await;
        rig.api.answer_once(Twilio.answer("error-400-21610.json"));
        for standing in ["DEAD_LETTER/rejected", "SUPPRESSED/list"] {
            assert_eq!(rig.standing(&rig.send_to(ADA).await).await, standing);
        }
        assert_eq!(rig.api.requests().len(), 1);
    }
}
