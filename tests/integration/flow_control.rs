//! Priorities, the token bucket, backoff, and a provider that throttles or blocks us.

use std::time::Duration;

use remito::sandbox::{Call, Outage};
use serde_json::{Value, json};

use crate::harness::{App, email, hours, minutes, seconds};

fn emails(count: usize, priority: &str) -> impl Iterator<Item = Value> {
    (0..count).map(move |n| json!({"channel": "email", "to": format!("{priority}{n}@example.com"), "text": "Hi", "priority": priority}))
}

/// No span of time holds more calls than the burst and the rate allow.
#[track_caller]
fn assert_within_rate(calls: &[Call], per_second: i64, burst: i64) {
    for (index, first) in calls.iter().enumerate() {
        for (count, last) in (1..).zip(&calls[index..]) {
            let allowed = burst + per_second * (last.at.millis() - first.at.millis()) / 1000;
            assert!(count <= allowed, "{count} calls from {} to {}", first.at, last.at);
        }
    }
}

on_both_databases! {
    async fn a_critical_message_overtakes_a_backlog(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 10, "burst": 10}}})).await;
        app.submit_all(emails(5000, "low")).await;
        app.pass(seconds(2), Duration::from_millis(100)).await;
        let critical = app.submit_all(emails(1, "critical")).await;
        app.jump(Duration::from_millis(100)).await;
        assert_eq!(app.standing(&critical[0]).await, "SENT");
        assert_eq!(app.sandbox.calls().len(), 31);
        assert_within_rate(&app.sandbox.calls(), 10, 10);
    }

    async fn the_lower_queues_share_four_two_one_even_in_a_flood(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 10, "burst": 1}}})).await;
        app.submit_all(emails(300, "high").chain(emails(300, "normal")).chain(emails(10, "low"))).await;
        app.pass(Duration::from_millis(6900), Duration::from_millis(100)).await;
        let ledger = app.sandbox.ledger();
        let sent = |priority| ledger.iter().filter(|entry| entry.request["to"].as_str().unwrap().starts_with(priority)).count();
        assert_eq!(["high", "normal", "low"].map(sent), [40, 20, 10]);
    }

    async fn a_failed_call_is_repeated_and_then_backs_off_in_its_queue(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 3}})).await;
        let id = app.submit(email("fail@example.com")).await;
        app.pass(seconds(17), Duration::from_millis(100)).await;
        let calls = app.sandbox.calls();
        let gaps: Vec<_> = calls.windows(2).map(|pair| pair[1].at.millis() - pair[0].at.millis()).collect();
        assert!(matches!(gaps[..], [100, 200, 3750..=5000, 100, 200, 7500..=10_000, 100, 200]), "{gaps:?}");
        assert_eq!(app.timeline(&id).await, "submitted failed failed failed exhausted");
        assert_eq!(app.provider("main").await["state"], "healthy");
    }

    async fn a_long_throttle_pauses_the_provider_and_costs_no_message(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 3}})).await;
        app.sandbox.change_faults(|faults| (faults.outage, faults.retry_after) = (Some(Outage::Throttle), Some(30))).await;
        app.submit_all(emails(500, "normal")).await;
        app.pass(minutes(10), seconds(10)).await;
        let calls = app.sandbox.calls();
        let gaps = calls.windows(2).map(|pair| pair[1].at.millis() - pair[0].at.millis());
        assert!(gaps.into_iter().all(|gap| gap == 0 || gap >= 30_000), "a call was made during a pause");
        assert_eq!((app.count("PENDING").await, &app.provider("main").await["state"]), (500, &json!("throttled")));

        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(minutes(2), seconds(1)).await;
        assert_eq!((app.count("SENT").await, app.sandbox.ledger().len()), (500, 500));
        assert_within_rate(&app.sandbox.calls(), 50, 50);
    }

    async fn a_wrong_key_brings_slow_probes_and_no_dead_letters(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 3}, "providers": {"main": {"api_key": "wrong"}}})).await;
        app.submit_all(emails(100, "normal")).await;
        app.settle().await;
        let before_the_breaker = app.sandbox.calls().len();
        app.pass(minutes(10), seconds(5)).await;
        let probes = app.sandbox.calls().len() - before_the_breaker;
        assert!((19..=25).contains(&probes), "{probes} probes");
        let provider = app.provider("main").await;
        assert_eq!((&provider["state"], &provider["last_error"]["error"]), (&json!("blocked"), &json!("401")));
        assert_eq!((app.count("PENDING").await, database.count("remito_suppressions").await), (100, 0));

        let mended = app.restart(json!({"providers": {"main": {"api_key": remito::sandbox::API_KEY}}})).await;
        mended.pass(minutes(2), seconds(2)).await;
        assert_eq!(mended.count("SENT").await, 100);
    }

    async fn a_code_that_expires_in_an_outage_is_never_sent_even_by_replay(database: &Database) {
        let app = App::start(database).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        let expiring = |life| json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "expires_at": app.time_in(life)});
        let ids = app.submit_all([expiring(minutes(5)), expiring(hours(24))]).await;
        app.pass(hours(2), minutes(2)).await;
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        assert_eq!(app.post("/v1/dead-letters/replay", json!({"ids": [ids[0]]})).await.expect(202)["count"], 0);
        let named = app.post("/v1/dead-letters/replay", json!({"reasons": ["expired"]})).await;
        assert_eq!(named.field_at_fault(422), "reasons");
        app.pass(minutes(2), seconds(10)).await;
        assert_eq!((&*app.standing(&ids[0]).await, &*app.standing(&ids[1]).await), ("DEAD_LETTER/expired", "SENT"));
        assert_eq!(app.sandbox.ledger().len(), 1);
    }

    async fn no_more_calls_are_in_flight_than_concurrency_allows(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"concurrency": 3}}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        for (priority, calls) in [("normal", 2), ("critical", 3)] {
            app.submit_all(emails(10, priority)).await;
            app.jump(seconds(1)).await;
            assert_eq!(app.sandbox.calls().len(), calls);
        }
    }
}
