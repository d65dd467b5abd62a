//! Leases are decided in memory, and checked by the statement that writes them.

use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::json;

use crate::fault_scopes::{email_with, with_backup};
use crate::guarantees::{all_sent, emails};
use crate::harness::{App, Database, email, eventually, seconds};

on_both_databases! {
    async fn a_message_that_can_leave_at_once_is_stored_with_its_lease(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        // Only a claim updates a waiting message.
        let (trigger, log) = ("CREATE TRIGGER watch AFTER UPDATE ON remito_open FOR EACH ROW", "INSERT INTO updates VALUES (1)");
        database.run("CREATE TABLE updates (one bigint)").await;
        database.run(&match database.is_postgres() {
            true => format!("CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {log}; RETURN NULL; END'; {trigger} EXECUTE FUNCTION log()"),
            false => format!("{trigger} BEGIN {log}; END"),
        }).await;
        let mut leased = 0;
        // A draw that is slow, as on a busy machine, leaves that message to a claim.
        for submitted in 1..=3 {
            app.submit(email("ana@example.com")).await;
            eventually("it is being sent", async || (app.sandbox.calls_hanging() == submitted).then_some(())).await;
            leased = submitted as i64 - database.count("updates").await;
            app.clock.advance(seconds(1));
        }
        assert!(leased > 0);
        assert_eq!(database.count("remito_open WHERE waits_for = 'result' AND source = 'admin' AND channel = 'email'").await, 3);
    }

    async fn a_pause_or_suppression_elsewhere_stops_the_very_next_message(database: &Database) {
        let one = App::start(database).await;
        let other = one.another(json!({})).await;
        for round in 1..=5 {
            let (listed, stopped) = (format!("listed{round}@example.com"), async |to: &str| other.submit(email(to)).await);
            one.post("/v1/suppressions", json!({"recipient": listed})).await.expect(201);
            assert_eq!(other.standing(&stopped(&listed).await).await, "SUPPRESSED/list");

            one.post("/v1/providers/main/pause", json!({})).await.expect(200);
            let id = stopped("ana@example.com").await;
            assert_eq!(database.count("remito_open WHERE waits_for = 'send'").await, 1);
            other.post("/v1/providers/main/resume", json!({})).await.expect(200);
            one.reaches(&id, "SENT").await;
            one.clock.advance(seconds(1));
        }
        assert_eq!(one.sandbox.calls().len(), 5);
    }

    async fn a_result_does_not_overwrite_what_happened_during_the_call(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        let id = app.submit(email("ana@example.com")).await;
        eventually("it is being sent", async || (app.sandbox.calls_hanging() == 1).then_some(())).await;
        let other = app.another(json!({})).await;
        other.webhook(json!({"type": "message.delivered", "data": {"reference": id}})).await.expect(200);
        app.jump(seconds(15)).await;
        eventually("the result is recorded", async || (app.outcomes(&id).await == "unknown").then_some(())).await;
        assert_eq!((&*app.standing(&id).await, database.count("remito_open").await), ("SENT", 0));
    }

    async fn a_higher_rate_counts_from_the_restart(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 0.1, "burst": 6}}})).await;
        app.submit_all(emails(7)).await;
        all_sent(&app, 6).await;
        let app = app.restart(json!({"providers": {"main": {"rate": 10, "burst": 10}}})).await;
        let refilled = async || {
            app.clock.advance(std::time::Duration::from_millis(1));
            (app.count("SENT").await == 7).then_some(())
        };
        let restarted_at = app.clock.now();
        eventually("the last has left", refilled).await;
        assert!(app.clock.now() < restarted_at + seconds(5));
    }

    async fn a_healthy_providers_row_is_never_written(database: &Database) {
        let app = App::start(database).await;
        app.submit_all(emails(40)).await;
        all_sent(&app, 40).await;
        assert_eq!(database.count("remito_provider_states").await, 0);
        let main = app.provider("main").await;
        assert!(main["last_accepted_at"].is_string() && main["last_webhook_at"].is_string(), "{main}");
    }
}

#[tokio::test]
async fn a_lock_on_one_providers_rows_stops_no_other_provider_and_no_submission() {
    let Some(database) = Database::postgres().await else { return };
    let (app, _backup) = with_backup(&database, json!({"routes": {"sms": ["backup"]}})).await;
    app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
    app.post("/v1/providers/main/resume", json!({})).await.expect(200);
    let lock = database.connection().await.begin().await.unwrap();
    lock.execute_unprepared("SELECT 1 FROM remito_buckets FOR UPDATE; SELECT 1 FROM remito_provider_states FOR UPDATE")
        .await
        .unwrap();

    let held = app.submit(email("ana@example.com")).await;
    app.reaches(&app.submit(json!({"channel": "sms", "to": "+525500000101", "text": "Hi"})).await, "SENT").await;
    assert_eq!(app.standing(&held).await, "PENDING");
    lock.rollback().await.unwrap();
    app.reaches(&held, "SENT").await;
    database.finish().await;
}

#[tokio::test]
async fn a_pause_returns_only_once_a_lease_that_is_being_written_has_been() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    app.submit(email_with("ana@example.com", json!({"send_at": app.time_in(seconds(60))}))).await;
    let writer = database.connection().await.begin().await.unwrap();
    writer.execute_unprepared("UPDATE remito_open SET version = version").await.unwrap();

    let mut pause = std::pin::pin!(app.post("/v1/providers/main/pause", json!({})));
    let stored =
        eventually("the pause is stored", async || (app.provider("main").await["state"] == "paused").then_some(()));
    tokio::select! {
        biased;
        _ = &mut pause => panic!("the pause returned while a transaction could still take a lease"),
        () = async { stored.await; tokio::time::sleep(std::time::Duration::from_millis(200)).await } => {}
    }
    writer.commit().await.unwrap();
    pause.await.expect(200);
    database.finish().await;
}

#[tokio::test]
async fn counts_stay_exact_as_old_shards_are_added_up() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    for sent in 1..=4 {
        app.submit(email("ana@example.com")).await;
        all_sent(&app, sent).await;
        app.jump(crate::harness::minutes(11)).await;
    }
    assert_eq!(
        (app.count("SENT").await, database.count("remito_tallies WHERE minute = 0 AND shard <> 0").await),
        (4, 0)
    );
    assert_eq!(database.count("remito_provider_activity").await, 2);
    database.finish().await;
}
