//! The outage scenario, on the default settings and a moved clock: the provider is down for ten
//! minutes, and every message leaves within two minutes of its return.

use remito::sandbox::Outage;
use serde_json::Value;

use super::emails;
use crate::harness::{App, Database, minutes, seconds};

const PRIORITIES: [&str; 4] = ["critical", "high", "normal", "low"];

fn messages<'a>(count: usize, priorities: &'a [&str]) -> impl Iterator<Item = Value> + 'a {
    emails(count).zip(priorities.iter().cycle()).map(|(mut message, priority)| {
        message["priority"] = (*priority).into();
        message
    })
}

async fn survives(database: &Database, outage: Outage, retry_after: Option<u64>) {
    let app = App::start(database).await;
    let go_down =
        || app.sandbox.change_faults(|faults| (faults.outage, faults.retry_after) = (Some(outage), retry_after));
    for priority in PRIORITIES {
        go_down().await;
        let lone = app.submit_all(messages(1, &[priority])).await;
        app.pass(minutes(10), seconds(10)).await;
        // The worst time to come back is just after a try.
        let last_try = app.message(&lone[0]).await["updated_at"].clone();
        while app.message(&lone[0]).await["updated_at"] == last_try {
            app.jump(seconds(2)).await;
        }
        all_leave_in_time(&app, &lone, priority).await;
    }

    go_down().await;
    let mut backlog = app.submit_all(messages(60, &PRIORITIES)).await;
    for _ in 0..10 {
        app.pass(minutes(1), seconds(5)).await;
        backlog.extend(app.submit_all(messages(8, &PRIORITIES)).await);
    }
    all_leave_in_time(&app, &backlog, "the backlog").await;
    assert_eq!(app.count("DEAD_LETTER").await, 0);
}

async fn all_leave_in_time(app: &App, ids: &[String], form: &str) {
    app.settle().await;
    app.sandbox.change_faults(|faults| faults.outage = None).await;
    let deadline = app.time_in(minutes(2));
    while app.clock.now() < deadline && app.count("PENDING").await > 0 {
        app.jump(seconds(4)).await;
    }
    let ledger = app.sandbox.ledger();
    for id in ids {
        let copies = ledger.iter().filter(|entry| entry.reference == *id).count();
        assert_eq!(copies, 1, "{form}: {:#}", app.message(id).await);
    }
}

on_both_databases! {
    async fn a_provider_that_refuses_connections(database: &Database) {
        survives(database, Outage::Refuse, None).await;
    }

    async fn a_provider_that_answers_503(database: &Database) {
        survives(database, Outage::Unavailable, None).await;
    }

    async fn a_provider_that_answers_429(database: &Database) {
        survives(database, Outage::Throttle, None).await;
    }

    async fn a_provider_that_answers_429_with_retry_after(database: &Database) {
        survives(database, Outage::Throttle, Some(60)).await;
    }

    async fn a_provider_that_hangs(database: &Database) {
        survives(database, Outage::Hang, None).await;
    }
}
