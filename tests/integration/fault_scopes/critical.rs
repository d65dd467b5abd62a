//! `critical` never waits for other traffic.

use remito::sandbox::Outage;
use serde_json::{Value, json};

use super::{email_with, emails, with_backup};
use crate::harness::{App, email, eventually, minutes, seconds};

fn code() -> Value {
    email_with("ana@example.com", json!({"priority": "critical"}))
}

/// The calls so far hang, and later ones will not.
async fn hang_and_recover(app: &App, messages: impl Iterator<Item = Value>) -> usize {
    app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
    app.submit_all(messages).await;
    eventually("a call hangs", async || (app.sandbox.calls_hanging() > 0).then_some(())).await;
    let mut hanging = 0;
    while hanging != app.sandbox.calls_hanging() {
        hanging = app.sandbox.calls_hanging();
        app.reconcile().await;
    }
    app.sandbox.change_faults(|faults| faults.outage = None).await;
    hanging
}

on_both_databases! {
    async fn slow_bulk_calls_leave_it_a_slot(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"concurrency": 8}}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        app.submit_all(emails(40, &json!({"priority": "high"}))).await;
        app.settle().await;
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.reaches(&app.submit(code()).await, "SENT").await;
        assert_eq!((app.sandbox.calls_hanging(), app.sandbox.ledger().len()), (7, 1));
    }

    async fn a_large_one_leaves_next_although_others_fill_the_bytes_in_flight(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"concurrency": 100, "rate": 1000}}})).await;
        let file = |bytes: usize| json!([{"filename": "a.bin", "content_type": "application/pdf", "content": "AAAA".repeat(bytes / 3)}]);
        let bulk = json!({"priority": "low", "attachments": file(200_000)});
        assert!(hang_and_recover(&app, emails(45, &bulk)).await < 45);
        let large = email_with("ana@example.com", json!({"priority": "critical", "attachments": file(6_500_000)}));
        let id = app.submit(large).await;
        app.reaches(&id, "SENT").await;
        assert!(app.count("PENDING").await >= 30);
    }

    async fn it_takes_the_backup_while_a_low_one_waits_out_a_retry_after(database: &Database) {
        let (app, _backup) = with_backup(database, json!({})).await;
        app.sandbox.change_faults(|faults| (faults.outage, faults.retry_after) = (Some(Outage::Throttle), Some(25))).await;
        let low = app.submit(email_with("luis@example.com", json!({"priority": "low"}))).await;
        app.settle().await;
        assert_eq!(app.reaches(&app.submit(code()).await, "SENT").await["provider"], "backup");
        assert_eq!((&*app.outcomes(&low).await, app.sandbox.calls().len()), ("throttled", 1));
    }

    async fn after_its_own_failure_it_takes_the_backup(database: &Database) {
        let (app, _backup) = with_backup(database, json!({})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        let id = app.submit(code()).await;
        app.pass(seconds(3), seconds(1) / 4).await;
        assert_eq!(app.outcomes(&id).await, "failed accepted");
    }

    async fn with_no_healthy_provider_it_probes_at_once_but_only_once_a_second(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unauthorized)).await;
        app.submit(email("luis@example.com")).await;
        app.pass(minutes(3), seconds(5)).await;
        let before = app.sandbox.calls().len();
        app.submit_all(emails(20, &json!({"priority": "critical"}))).await;
        app.pass(seconds(5), seconds(1) / 4).await;
        let probes = &app.sandbox.calls()[before..];
        assert!(probes.len() >= 5 && probes.windows(2).all(|pair| pair[0].at + seconds(1) <= pair[1].at), "{probes:?}");

        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(seconds(3), seconds(1)).await;
        assert!(app.count("SENT").await >= 20);
    }

    async fn its_sql_row_is_drained_ahead_of_a_backlog_but_not_of_its_own_cancel(database: &Database) {
        let app = App::start(database).await;
        let later = "'2999-01-01 00:00:00+00:00'";
        database.run(&format!(
            "BEGIN; WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000) \
             INSERT INTO pending_notifications (channel, recipient, text_body, send_at) \
             SELECT 'email', 'player' || n || '@example.com', 'News', {later} FROM numbers; \
             INSERT INTO pending_notifications (action, external_id) VALUES ('cancel', 'again'); \
             INSERT INTO pending_notifications (channel, recipient, text_body, external_id, priority, extra, send_at) VALUES \
             ('email', 'ana@example.com', 'Code', 'again', 'critical', NULL, {later}), \
             ('email', 'ana@example.com', 'Code', 'column', ' Critical', NULL, NULL), \
             ('email', 'ana@example.com', 'Code', 'extra', NULL, '{{\"priority\": \"critical\"}}', NULL); COMMIT"
        )).await;
        eventually("all are drained", async || (database.count("pending_notifications").await == 0).then_some(())).await;
        for code in ["column", "extra"] {
            // IDs rise in the order of admission.
            let ahead = format!("remito_messages WHERE id < (SELECT id FROM remito_messages WHERE external_id = '{code}')");
            assert!(database.count(&ahead).await < 1000, "{code}");
        }
        assert_eq!(app.trace("again").await[0]["state"], "PENDING");
    }
}
