//! Withdrawing a message before it leaves, and sending one again.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{App, email, hours, minutes};

on_both_databases! {
    async fn a_waiting_message_can_be_cancelled_and_one_that_may_have_left_cannot(database: &Database) {
        let app = App::start(database).await;
        let cancel = async |id: &str| app.post(&format!("/v1/messages/{id}/cancel"), json!({})).await;
        let waiting = app.submit(json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "send_at": app.time_in(hours(1))})).await;
        for _ in 0..2 {
            assert_eq!(cancel(&waiting).await.expect(200)["state"], "CANCELLED");
        }
        let (queued, _) = app.queued("a").await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        let in_flight = app.submit(email("ana@example.com")).await;
        app.settle().await;
        for id in [&queued, &in_flight] {
            cancel(id).await.expect(409);
        }
        app.jump(hours(2)).await;
        cancel(&in_flight).await.expect(409);
        assert_eq!(app.timeline(&waiting).await, "submitted cancelled");
    }

    async fn cancelling_by_external_id_takes_only_the_sources_waiting_messages(database: &Database) {
        let app = App::start(database).await;
        let shop = app.key("shop", "send").await;
        let notice = |send_at| json!({"channel": "email", "to": "a@example.com", "text": "Hi", "external_id": "b-1", "send_at": send_at});
        let later = Some(app.time_in(hours(1)));
        let ids = shop.submit_all([notice(None), notice(later), notice(later)]).await;
        let anothers = app.submit(notice(later)).await;
        app.settle().await;
        let cancelled = shop.post("/v1/messages/cancel", json!({"external_id": "b-1"})).await.expect(200);
        assert_eq!(cancelled["ids"], json!(ids[1..]));
        assert_eq!((&*app.standing(&ids[0]).await, &*app.standing(&anothers).await), ("SENT", "PENDING"));
        assert_eq!(shop.post("/v1/messages/cancel", json!({})).await.field_at_fault(422), "external_id");
    }

    async fn a_resend_is_a_new_linked_message_and_a_double_click_makes_one(database: &Database) {
        let app = App::start(database).await;
        let id = app.key("shop", "send").await.submit(email("softbounce@example.com")).await;
        app.reaches(&id, "BOUNCED/soft").await;
        let (support, path) = (app.key("desk", "support").await, format!("/v1/messages/{id}/resend"));
        let clicks = join_all((0..4).map(|_| support.post(&path, json!({})))).await;
        assert_eq!(clicks.iter().filter(|click| click.status == 202).count(), 1);
        let copy = &clicks[0].json;
        assert!(clicks.iter().all(|click| click.json["id"] == copy["id"]));
        assert_eq!((&copy["resend_of"], &copy["source"]), (&json!(id), &json!("shop")));
        app.settle().await;
        let original = app.message(&id).await;
        assert_eq!(original["resent_as"], copy["id"]);
        assert_eq!(original["events"].as_array().unwrap().last().unwrap()["actor"], "desk");
        let ledger = app.sandbox.ledger();
        assert_eq!((ledger.len(), &ledger[1].request["text"]), (2, &ledger[0].request["text"]));
    }

    async fn what_is_waiting_invalid_or_expired_is_not_resent(database: &Database) {
        let app = App::start(database).await;
        let timed = |field: &str, at| json!({"channel": "email", "to": "a@example.com", "text": "Hi", field: app.time_in(at)});
        let mut ids = app.submit_all([timed("send_at", hours(1)), timed("expires_at", minutes(5))]).await;
        ids.push(app.post("/v1/messages", email("a@gmial.com")).await.expect(422)["id"].as_str().unwrap().to_owned());
        app.jump(minutes(6)).await;
        for id in ids {
            app.post(&format!("/v1/messages/{id}/resend"), json!({})).await.expect(409);
        }
    }
}
