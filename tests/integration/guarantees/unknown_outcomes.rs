//! A call that got no answer: the three defences against a duplicate, and the mark when they fail.

use remito::sandbox::Outage;
use serde_json::{Value, json};

use crate::harness::{App, Database, Setup, email, eventually, minutes, seconds};

/// A provider that takes the message and neither answers nor posts a webhook, the first time.
async fn taken_unheard(database: &Database, provider: Value) -> (App, String) {
    let mut setup = Setup::new(json!({"providers": {"main": provider}}));
    setup.sandbox.idempotent = provider["idempotent"] == true;
    (setup.sandbox.faults.hang, setup.sandbox.faults.lose_webhooks) = (1.0, 1.0);
    let app = setup.start(database).await;
    let id = app.submit(email("ana@example.com")).await;
    time_out(&app, &id).await;
    (app, id)
}

/// Lets the call that is hanging time out, and mends the provider.
async fn time_out(app: &App, id: &str) {
    eventually("the call is out", async || (app.sandbox.calls_hanging() == 1).then_some(())).await;
    app.sandbox.change_faults(|faults| *faults = Default::default()).await;
    app.clock.advance(seconds(11));
    eventually("it times out", async || (app.outcomes(id).await == "unknown").then_some(())).await;
}

on_both_databases! {
    async fn a_webhook_with_our_id_closes_it_after_one_call(database: &Database) {
        let (app, id) = taken_unheard(database, json!({"lookup": false})).await;
        app.webhook(json!({"type": "message.delivered", "data": {"reference": id}})).await.expect(200);
        app.pass(minutes(5), seconds(30)).await;
        assert_eq!((&*app.standing(&id).await, &*app.outcomes(&id).await), ("SENT", "unknown"));
        assert_eq!(app.sandbox.calls().len(), 1);
    }

    async fn a_lookup_that_finds_it_closes_it_after_one_call(database: &Database) {
        let (app, id) = taken_unheard(database, json!({})).await;
        app.pass(minutes(1), seconds(10)).await;
        assert_eq!(app.reaches(&id, "SENT").await["correlation_id"], app.sandbox.ledger()[0].correlation_id);
        assert_eq!(app.sandbox.calls().len(), 1);
    }

    async fn a_lookup_that_finds_nothing_makes_the_second_send_no_duplicate(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        let id = app.submit(email("ana@example.com")).await;
        time_out(&app, &id).await;
        app.pass(minutes(1), seconds(10)).await;
        assert_eq!(app.reaches(&id, "SENT").await["possible_duplicate"], false);
        assert_eq!(app.sandbox.ledger().len(), 1);
    }

    async fn a_provider_that_honours_the_key_gets_the_same_one_and_delivers_once(database: &Database) {
        let (app, id) = taken_unheard(database, json!({"lookup": false, "idempotent": true})).await;
        app.pass(minutes(1), seconds(10)).await;
        assert_eq!(app.reaches(&id, "QUEUED").await["possible_duplicate"], false);
        assert_eq!((app.sandbox.calls().len(), app.sandbox.ledger().len()), (2, 1));
    }

    async fn with_no_defence_it_is_sent_again_after_the_grace_and_marked(database: &Database) {
        let (app, id) = taken_unheard(database, json!({"lookup": false})).await;
        app.pass(seconds(29), seconds(10)).await;
        assert_eq!(app.sandbox.calls().len(), 1);
        app.jump(seconds(1)).await;
        assert_eq!(app.reaches(&id, "SENT").await["possible_duplicate"], true);
        assert_eq!(app.sandbox.ledger().len(), 2);
    }

    async fn one_that_may_have_left_cannot_be_cancelled_and_is_not_sent_again_once_expired(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"lookup": false}}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        let mut code = email("ana@example.com");
        code["expires_at"] = json!(app.time_in(seconds(20)));
        let id = app.submit(code).await;
        time_out(&app, &id).await;
        app.post(&format!("/v1/messages/{id}/cancel"), json!({})).await.expect(409);
        app.pass(minutes(2), seconds(30)).await;
        assert_eq!((&*app.standing(&id).await, app.sandbox.calls().len()), ("DEAD_LETTER/expired", 1));
    }
}
