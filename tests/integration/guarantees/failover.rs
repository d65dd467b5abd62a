//! Moving along a route, and keeping one bad message from closing the road.

use axum::Json;
use axum::http::StatusCode;
use remito::sandbox::{Options, Outage, Sandbox};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{all_sent, emails};
use crate::harness::{App, Database, Setup, email, eventually, gateway, hours, minutes, seconds};

/// Email goes to `main`, which is down in this way, and then to `backup`.
async fn with_backup(database: &Database, outage: Option<Outage>) -> (App, Sandbox) {
    let mut setup = Setup::new(Value::Null);
    let mut options = Options::default();
    options.clock = setup.sandbox.clock.clone();
    let backup = Sandbox::start(options).await.unwrap();
    setup.settings = json!({"providers": {"backup": gateway(&backup)}, "routes": {"email": ["main", "backup"]}});
    setup.sandbox.faults.outage = outage;
    let app = setup.start(database).await;
    report_to(&app, &backup);
    (app, backup)
}

fn report_to(app: &App, backup: &Sandbox) {
    backup.send_webhooks_to(vec![format!("{}/v1/webhooks/backup", app.url)]);
}

/// Sends a good message now and then, and each must be taken within `patience` seconds.
async fn good_ones_go_within(app: &App, patience: u64) {
    for (message, gap) in emails(6).zip([0, 1, 7, 20, 45, 100]) {
        app.pass(seconds(gap), seconds(2)).await;
        let id = app.submit(message).await;
        app.pass(seconds(patience), seconds(1)).await;
        assert_eq!(app.outcomes(&id).await, "accepted", "{gap} s after the last");
    }
}

on_both_databases! {
    async fn a_backlog_fails_over_and_traffic_returns_when_the_first_provider_does(database: &Database) {
        let (app, backup) = with_backup(database, Some(Outage::Refuse)).await;
        app.submit_all(emails(20)).await;
        app.pass(seconds(30), seconds(1)).await;
        assert_eq!(backup.ledger().len(), 20);
        all_sent(&app, 20).await;

        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(seconds(30), seconds(5)).await;
        let id = app.submit(email("ana@example.com")).await;
        app.pass(seconds(2), seconds(1)).await;
        assert_eq!(app.reaches(&id, "SENT").await["provider"], "main");
    }

    async fn a_lone_message_fails_over_too(database: &Database) {
        let (app, _backup) = with_backup(database, Some(Outage::Refuse)).await;
        let id = app.submit(email("ana@example.com")).await;
        app.pass(minutes(3), seconds(2)).await;
        let sent = app.reaches(&id, "SENT").await;
        assert_eq!(json!([sent["provider"], sent["possible_duplicate"]]), json!(["backup", false]));
    }

    async fn after_a_timeout_the_grace_and_the_lookup_come_before_the_backup(database: &Database) {
        let (app, backup) = with_backup(database, Some(Outage::Hang)).await;
        let ids = app.submit_all(emails(5)).await;
        eventually("the calls are out", async || (app.sandbox.calls_hanging() == 5).then_some(())).await;
        app.clock.advance(seconds(11));
        eventually("it opens", async || (app.provider("main").await["state"] == "failing").then_some(())).await;
        app.pass(seconds(29), seconds(5)).await;
        assert!(backup.calls().is_empty());

        app.pass(minutes(3), seconds(2)).await;
        for id in ids {
            let sent = app.reaches(&id, "SENT").await;
            assert_eq!(json!([sent["provider"], sent["possible_duplicate"]]), json!(["backup", true]));
        }
    }

    async fn a_pause_or_a_long_retry_after_diverts_and_a_short_one_is_waited_out(database: &Database) {
        for (retry_after, taken_by) in [(5, "main"), (600, "backup")] {
            let (app, _backup) = with_backup(database, Some(Outage::Throttle)).await;
            app.sandbox.change_faults(|faults| faults.retry_after = Some(retry_after)).await;
            // Each service has a new clock, which must pass where the last one left the bucket.
            app.jump(seconds(retry_after)).await;
            let id = app.submit(email("ana@example.com")).await;
            app.settle().await;
            app.sandbox.change_faults(|faults| faults.outage = None).await;
            app.pass(seconds(10), seconds(1)).await;
            assert_eq!(app.reaches(&id, "SENT").await["provider"], taken_by);

            app.post("/v1/providers/main/pause", json!({})).await.expect(200);
            let id = app.submit(email("ana@example.com")).await;
            assert_eq!(app.reaches(&id, "SENT").await["provider"], "backup");
            app.post("/v1/providers/main/resume", json!({})).await.expect(200);
            app.service.shutdown().await;
        }
    }

    async fn messages_of_a_provider_that_left_the_configuration_are_rerouted_or_closed(database: &Database) {
        let (app, backup) = with_backup(database, None).await;
        let (queued, _) = app.queued("before").await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        let in_doubt = app.submit(email("ana@example.com")).await;
        eventually("the call is out", async || (app.sandbox.calls_hanging() == 1).then_some(())).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Throttle)).await;
        app.clock.advance(seconds(11));
        let waiting = app.submit(email("luis@example.com")).await;
        app.settle().await;

        let app = app.restart(json!({"providers": {"main": null}, "routes": {"email": ["backup"]}})).await;
        report_to(&app, &backup);
        app.pass(minutes(1), seconds(10)).await;
        assert_eq!(app.reaches(&waiting, "SENT").await["possible_duplicate"], false);
        assert_eq!(app.reaches(&in_doubt, "SENT").await["possible_duplicate"], true);
        app.jump(hours(73)).await;
        assert_eq!((&*app.standing(&queued).await, backup.ledger().len()), ("DEAD_LETTER/unconfirmed", 2));
    }

    async fn a_message_that_always_gets_500_holds_up_nobody(database: &Database) {
        let app = App::start(database).await;
        let poison = app.submit(email("fail@example.com")).await;
        good_ones_go_within(&app, 0).await;
        assert!(app.outcomes(&poison).await.starts_with("failed failed failed failed failed"));
    }

    async fn a_sender_that_the_provider_refuses_holds_up_nobody(database: &Database) {
        let send = async |Json(request): Json<Value>| match request["from"].is_null() {
            true => (StatusCode::ACCEPTED, Json(json!({"correlation_id": request["reference"]}))),
            false => (StatusCode::FORBIDDEN, Json(json!({"error": "this sender is not verified"}))),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}", listener.local_addr().unwrap());
        let provider = axum::serve(listener, axum::Router::new().route("/v1/messages", axum::routing::post(send)));
        let _serving = AbortOnDropHandle::new(tokio::spawn(provider.into_future()));
        let app = App::with(database, json!({"providers": {"main": {"base_url": base_url}}})).await;
        let mut poison = email("ana@example.com");
        poison["from"] = "stranger@example.org".into();
        let poison = app.submit(poison).await;

        good_ones_go_within(&app, 1).await;
        assert_eq!(app.message(&poison).await["error"], "403");
    }
}
