//! One crash at a time, at a chosen moment: the process, and then the database.

use remito::sandbox::{Options, Outage, Sandbox};
use serde_json::json;

use super::servers::Postgres;
use super::{all_sent, config_file};
use crate::harness::{App, Process, email, eventually, minutes, seconds};

on_both_databases! {
    async fn a_message_whose_sender_is_killed_is_rescued_and_sent(database: &Database) {
        let hanging = Sandbox::start(Options::default()).await.unwrap();
        hanging.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        let patient = json!({"providers": {"main": {"timeout": "4m"}}, "reconcile": {"lease": "5m"}});
        let (mut process, client) = Process::serve(&config_file(database, &hanging, &patient)).await;
        let id = client.submit(email("ana@example.com")).await;
        eventually("the call is out", async || (hanging.calls_hanging() == 1).then_some(())).await;
        process.child.kill().await.unwrap();

        let app = App::start(database).await;
        app.jump(minutes(1)).await;
        assert_eq!(app.outcomes(&id).await, "in_flight");
        app.pass(minutes(6), seconds(30)).await;
        assert_eq!(app.reaches(&id, "SENT").await["possible_duplicate"], false);
        assert!(app.timeline(&id).await.starts_with("submitted rescued not_found"));
        assert_eq!(app.outcomes(&id).await, "unknown accepted");
    }
}

#[tokio::test]
async fn while_the_database_is_away_the_answer_is_503_and_afterwards_all_goes_on() {
    let Some((server, database)) = Postgres::with_database().await else { return };
    let app = App::start(&database).await;
    let (queued, correlation_id) = app.queued("before").await;
    let mut reminder = email("ana@example.com");
    reminder["send_at"] = json!(app.time_in(seconds(1)));
    let reminder = app.submit(reminder).await;
    let delivered = json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}});

    server.crash().await;
    app.clock.advance(seconds(1));
    let (submission, webhook, ready, stats) = tokio::join!(
        app.post("/v1/messages", email("refused@example.com")),
        app.webhook(&delivered),
        app.get("/readyz"),
        app.get("/v1/stats"),
    );
    assert_eq!([submission.status, webhook.status, ready.status, stats.status], [503; 4]);
    assert!(submission.headers.contains_key("retry-after"));
    app.get("/healthz").await.expect(200);

    server.start().await;
    eventually("it is ready", async || (app.get("/readyz").await.status == 200).then_some(())).await;
    eventually("a webhook is taken", async || (app.webhook(&delivered).await.status == 200).then_some(())).await;
    database
        .run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'a')")
        .await;
    app.submit(email("after@example.com")).await;
    all_sent(&app, 4).await;
    assert_eq!([app.standing(&queued).await, app.standing(&reminder).await], ["SENT"; 2]);
    assert!(app.trace("refused@example.com").await.is_empty());
    database.finish().await;
}
