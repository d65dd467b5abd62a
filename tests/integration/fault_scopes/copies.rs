//! The cap on possible copies, and the last one that is saved.

use remito::sandbox::Outage;
use serde_json::json;

use super::{Scripted, emails, with_backup};
use crate::harness::{App, Database, Setup, email, hours, minutes, seconds};

/// A provider with no lookup and no idempotency key, whose webhooks are all lost.
async fn with_no_defence(database: &Database) -> App {
    let mut setup = Setup::new(json!({"providers": {"main": {"lookup": false}}}));
    setup.sandbox.faults.lose_webhooks = 1.0;
    setup.start(database).await
}

fn taken(app: &App, id: &str) -> usize {
    app.sandbox.ledger().iter().filter(|entry| entry.reference == id).count()
}

on_both_databases! {
    async fn a_gateway_that_answers_with_no_id_gets_at_most_max_copies(database: &Database) {
        let gateway = Scripted::start(|_| Some((202, "{}".to_owned()))).await;
        let timers = json!({"retry": {"max_copies": 2, "unknown_grace": "1s"}, "breaker": {"probe_every": "1s"}});
        let app = gateway.serve(database, timers).await;
        let ids = app.submit_all(emails(8, &json!({}))).await;
        app.pass(minutes(2), seconds(1)).await;
        for id in &ids {
            let closed = app.reaches(id, "DEAD_LETTER/unconfirmed").await;
            assert_eq!((gateway.calls_for(id), &closed["cause"]), (2, &json!("copies_spent")));
        }

        let replay = json!({"ids": [ids[0]], "reasons": ["unconfirmed"]});
        app.submit(email("ana@example.com")).await;
        app.pass(minutes(1), seconds(1)).await;
        assert_eq!(app.post("/v1/dead-letters/replay", replay).await.expect(202)["count"], 1);
        app.pass(minutes(1), seconds(2)).await;
        assert_eq!((&*app.standing(&ids[0]).await, gateway.calls_for(&ids[0])), ("DEAD_LETTER/unconfirmed", 3));
    }

    async fn a_provider_that_takes_each_and_answers_late_gets_three(database: &Database) {
        let app = with_no_defence(database).await;
        app.sandbox.change_faults(|faults| faults.hang = 1.0).await;
        let ids = app.submit_all(emails(8, &json!({}))).await;
        app.pass(minutes(25), seconds(11)).await;
        app.jump(hours(2)).await;
        for id in &ids {
            assert_eq!((&*app.standing(id).await, taken(&app, id)), ("DEAD_LETTER/unconfirmed", 3));
        }
    }

    async fn the_last_copy_is_saved_until_the_provider_accepts_another_message(database: &Database) {
        let app = with_no_defence(database).await;
        app.sandbox.change_faults(|faults| faults.hang = 1.0).await;
        let id = app.submit(email("ana@example.com")).await;
        app.pass(minutes(8), seconds(11)).await;
        assert_eq!((&*app.standing(&id).await, taken(&app, &id)), ("PENDING", 2));
        assert!(app.timeline(&id).await.ends_with("last_copy_saved"));

        app.sandbox.change_faults(|faults| faults.hang = 0.0).await;
        app.submit(email("luis@example.com")).await;
        app.pass(seconds(2), seconds(1)).await;
        assert_eq!((&*app.standing(&id).await, taken(&app, &id)), ("QUEUED", 3));
    }

    async fn a_provider_that_hangs_for_ten_minutes_costs_no_message_even_with_no_lookup(database: &Database) {
        let app = with_no_defence(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        let ids = app.submit_all(emails(3, &json!({}))).await;
        app.pass(minutes(10), seconds(11)).await;
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(minutes(2), seconds(4)).await;
        for id in &ids {
            assert_eq!((&*app.standing(id).await, taken(&app, id)), ("QUEUED", 1), "{:#}", app.message(id).await);
        }
    }

    async fn a_second_copy_goes_to_a_healthy_provider_that_holds_none(database: &Database) {
        let (app, backup) = with_backup(database, json!({"providers": {"main": {"lookup": false}}})).await;
        app.sandbox.change_faults(|faults| (faults.hang, faults.lose_webhooks) = (1.0, 1.0)).await;
        let id = app.submit(email("ana@example.com")).await;
        app.pass(minutes(1), seconds(11)).await;
        let sent = app.reaches(&id, "SENT").await;
        assert_eq!(json!([sent["provider"], sent["possible_duplicate"]]), json!(["backup", true]));
        assert_eq!((taken(&app, &id), backup.ledger().len()), (1, 1));
    }

    async fn what_one_message_keeps_has_a_cap(database: &Database) {
        let app = App::start(database).await;
        let (id, _) = app.queued("many").await;
        for thousand in 0..10 {
            let queued = |n| json!({"type": "message.queued", "data": {"reference": id, "correlation_id": format!("{thousand}-{n}")}});
            app.webhook(json!((0..1000).map(queued).collect::<Vec<_>>())).await.expect(200);
        }
        let delivered = json!({"type": "message.delivered", "data": {"reference": id, "correlation_id": "the last"}});
        app.webhook(delivered).await.expect(200);
        assert_eq!(app.standing(&id).await, "SENT");
        assert!(database.count("remito_events").await <= 500);
        assert_eq!(database.count("(SELECT progress FROM remito_open UNION ALL SELECT progress FROM remito_history) AS states WHERE length(progress) < 10000").await, 1);
    }
}
