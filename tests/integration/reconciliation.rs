//! The passes that rescue what went quiet.

use remito::sandbox::Outage;
use serde_json::json;

use crate::harness::{App, email, eventually, hours, minutes};

on_both_databases! {
    async fn a_lost_webhook_is_made_good_by_a_lookup(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 1000}}})).await;
        let ids = app.submit_all((0..40).map(|n| email(&format!("lost+{n}@example.com")))).await;
        app.jump(minutes(14)).await;
        assert_eq!(app.count("QUEUED").await, 40);
        app.clock.advance(minutes(1));
        let (one, other) = tokio::join!(app.reconcile(), app.reconcile());
        assert_eq!(one["closed"].as_u64().unwrap() + other["closed"].as_u64().unwrap(), 40);
        let closed = app.reaches(&ids[0], "SENT").await;
        assert_eq!((&closed["events"][2]["actor"], app.sandbox.calls().len()), (&json!("reconciler"), 40));
        assert_eq!(app.stats().await["last_reconciliation"]["actor"], "admin");
    }

    async fn lookups_come_at_doubling_gaps_and_their_failure_harms_nothing(database: &Database) {
        let app = App::start(database).await;
        let (id, _) = app.queued("a").await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        let mut asked_at = Vec::new();
        for minute in (5..=125).step_by(5) {
            app.clock.advance(minutes(5));
            asked_at.extend((app.reconcile().await["looked_up"] == 1).then_some(minute));
        }
        assert_eq!(asked_at, [15, 30, 60, 120]);
        assert_eq!((&*app.standing(&id).await, &app.provider("main").await["state"]), ("QUEUED", &json!("healthy")));
    }

    async fn a_message_that_the_provider_never_had_is_sent_again_and_traced_by_both_ids(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(email("forget@example.com")).await;
        let first = app.reaches(&id, "QUEUED").await["correlation_id"].clone();
        app.jump(minutes(15)).await;
        app.jump(minutes(1)).await;
        let sent = app.reaches(&id, "SENT").await;
        assert_eq!((sent["correlation_id"] == first, &sent["possible_duplicate"]), (false, &json!(false)));
        for correlation_id in [&first, &sent["correlation_id"]] {
            assert_eq!(app.trace(correlation_id.as_str().unwrap()).await[0]["id"], id);
        }
        let late = json!({"type": "message.bounced", "data": {"correlation_id": first}});
        app.webhook(late).await.expect(200);
        assert_eq!(app.standing(&id).await, "SENT");
    }

    async fn silence_ends_as_unconfirmed_and_a_late_receipt_corrects_it(database: &Database) {
        let app = App::start(database).await;
        let (id, correlation_id) = app.queued("a").await;
        app.pass(hours(73), hours(1)).await;
        assert_eq!((&*app.standing(&id).await, app.sandbox.calls().len()), ("DEAD_LETTER/unconfirmed", 1));
        app.webhook(json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}})).await.expect(200);
        assert_eq!((&*app.standing(&id).await, app.count("DEAD_LETTER").await), ("SENT", 0));
    }

    async fn resending_the_unconfirmed_needs_a_sign_that_webhooks_work(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"unconfirmed": "resend", "lookup": false}}})).await;
        let (in_silence, _) = app.queued("a").await;
        app.jump(hours(73)).await;
        assert_eq!(app.timeline(&in_silence).await, "submitted accepted unconfirmed");

        let (among_others, _) = app.queued("b").await;
        app.submit(email("ana@example.com")).await;
        app.pass(hours(146), hours(73)).await;
        assert_eq!(app.timeline(&among_others).await, "submitted accepted requeued possible_duplicate accepted unconfirmed");
    }

    async fn what_waits_too_long_behind_a_pause_is_closed(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({"reason": "maintenance"})).await.expect(200);
        let timed = |field: &str, at| json!({"channel": "email", "to": "a@example.com", "text": "Hi", field: app.time_in(at)});
        let ids = app.submit_all([timed("expires_at", hours(1)), timed("send_at", hours(100))]).await;
        app.submit_all((0..450).map(|n| email(&format!("user{n}@example.com")))).await;
        app.clock.advance(hours(73));
        let run = app.reconcile().await;
        assert_eq!((&run["expired"], &run["exhausted"]), (&json!(1), &json!(450)));
        assert_eq!((&*app.standing(&ids[0]).await, &*app.standing(&ids[1]).await), ("DEAD_LETTER/expired", "PENDING"));
    }

    async fn the_cron_reconciles_and_replays_unasked(database: &Database) {
        let every_second = json!({"schedule": "* * * * * *"});
        let retry = json!({"max_attempts": 2, "transport_retries": 0});
        let app = App::with(database, json!({"reconcile": every_second, "replay": every_second, "retry": retry})).await;
        let ids = app.submit_all([email("lost@example.com"), email("flaky@example.com")]).await;
        app.settle().await;
        app.clock.advance(minutes(15));
        eventually("both are sent", async || (app.count("SENT").await == 2).then_some(())).await;
        assert!(app.timeline(&ids[1]).await.starts_with("submitted failed failed exhausted replayed"));
        assert_eq!(app.sandbox.ledger().len(), 2);
    }
}
