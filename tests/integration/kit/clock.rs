//! Moving the test server's clock. Nothing here polls: each answer must come after the work.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use axum::http::{HeaderMap, StatusCode};
use remito::Timestamp;
use remito::sandbox::WEBHOOK_SECRET;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{TestServer, on, test_server_with, with};
use crate::harness::{Database, email, hours, minutes};

on_both_databases! {
    async fn what_comes_due_on_the_way_happens_in_its_order(database: &Database) {
        let server = TestServer::on(database).await;
        let start = server.now().await;
        let between = |from, to| with(email("ana@example.com"), json!({"send_at": start + from, "expires_at": start + to}));
        let ids = server.submit_all([between(hours(1), minutes(61)), between(hours(3), hours(4))]).await;
        assert!(server.advance("2h").await >= start + hours(2));
        assert_eq!([server.standing(&ids[0]).await, server.standing(&ids[1]).await], ["SENT", "PENDING"]);

        server.post("/v1/providers/sandbox/pause", json!({})).await.expect(200);
        server.advance("3h").await;
        let expired = server.message(&ids[1]).await;
        assert_eq!(expired["reason"], "expired");
        assert!(expired["closed_at"].as_str().unwrap().parse::<Timestamp>().unwrap() < start + hours(5));

        assert_eq!(server.message(&ids[0]).await["subject"], "Your booking");
        server.advance("8d").await;
        assert_eq!(server.message(&ids[0]).await["subject"], Value::Null);
    }

    async fn each_fate_has_reached_its_end_by_the_answer(database: &Database) {
        let server = TestServer::on(database).await;
        for (name, at_once, time, in_the_end) in [
            ("bounce", Some("BOUNCED/hard"), "0s", "BOUNCED/hard"),
            ("hurry", Some("SENT"), "0s", "SENT"),
            ("flaky", None, "10s", "SENT"),
            ("throttle", None, "5m", "SENT"),
            ("hang", None, "5m", "SENT"),
            ("lost", Some("QUEUED"), "16m", "SENT"),
            ("forget", Some("QUEUED"), "1d", "SENT"),
            ("silent", Some("QUEUED"), "8d", "DEAD_LETTER/unconfirmed"),
        ] {
            let id = server.submit(email(&format!("{name}@example.com"))).await;
            server.advance("0s").await;
            if let Some(standing) = at_once {
                assert_eq!(server.standing(&id).await, standing, "{name}");
            }
            server.advance(time).await;
            assert_eq!(server.standing(&id).await, in_the_end, "{name}: {}", server.timeline(&id).await);
        }
    }

    async fn rows_and_backlogs_are_sent_by_the_answer(database: &Database) {
        let server = TestServer::on(database).await;
        for round in 1..=5 {
            database.run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'Hi')").await;
            server.submit_all(vec![email("ana@example.com"); 59]).await;
            server.advance("0s").await;
            assert_eq!(server.count("SENT").await, 60 * round);
        }
    }
}

#[tokio::test]
async fn a_message_waits_out_each_kind_of_outage_and_a_slow_delivery() {
    let database = Database::sqlite();
    let server = TestServer::on(&database).await;
    for outage in ["refuse", "unavailable", "throttle", "unauthorized", "hang"] {
        server.set_faults(json!({"outage": outage})).await.expect(200);
        let id = server.submit(email("ana@example.com")).await;
        server.advance("3m").await;
        assert_eq!(server.standing(&id).await, "PENDING", "{outage}");
        server.set_faults(json!({})).await.expect(200);
        server.advance("15m").await;
        assert_eq!(server.standing(&id).await, "SENT", "{outage}");
        server.reset().await;
    }
    server.set_faults(json!({"latency_ms": 5000, "delivery_ms": 3_600_000})).await.expect(200);
    let id = server.submit(email("ana@example.com")).await;
    server.advance("50m").await;
    assert_eq!(server.standing(&id).await, "QUEUED");
    server.advance("11m").await;
    assert_eq!(server.standing(&id).await, "SENT");
}

#[tokio::test]
async fn a_dead_letter_is_replayed_on_its_schedule() {
    let database = Database::sqlite();
    let settings = json!({"retry": {"max_attempts": 1, "transport_retries": 0}});
    let server = TestServer::start(&mut on(&database, test_server_with(database.folder(), &settings))).await;
    let id = server.submit(email("flaky@example.com")).await;
    server.advance("20m").await;
    assert_eq!(server.standing(&id).await, "DEAD_LETTER/exhausted");
    server.advance("80m").await;
    assert_eq!(server.outcomes(&id).await, "failed failed accepted");
}

#[tokio::test]
async fn a_callback_is_posted_and_retried_by_the_answer_and_signed_at_the_real_time() {
    let signed_at = Arc::<Mutex<Vec<i64>>>::default();
    let record = signed_at.clone();
    let refuse_twice = async move |headers: HeaderMap| {
        let mut times = record.lock().unwrap();
        times.push(headers["webhook-timestamp"].to_str().unwrap().parse().unwrap());
        if times.len() > 2 { StatusCode::OK } else { StatusCode::BAD_GATEWAY }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let subscriber = axum::serve(listener, axum::Router::new().fallback(refuse_twice));
    let _subscriber = AbortOnDropHandle::new(tokio::spawn(subscriber.into_future()));
    let (database, settings) =
        (Database::sqlite(), json!({"callbacks": {"shop": {"url": url, "secret": WEBHOOK_SECRET}}}));
    let server = TestServer::start(&mut on(&database, test_server_with(database.folder(), &settings))).await;

    server.submit(with(email("ana@example.com"), json!({"send_at": server.now().await + hours(1)}))).await;
    server.advance("2h").await;
    assert_eq!(server.stats().await["callbacks"][0]["waiting"], 0);
    let (times, real) = (signed_at.lock().unwrap(), Timestamp::from(SystemTime::now()).millis() / 1000);
    assert!(times.len() == 3 && times.iter().all(|time| *time <= real), "{times:?}");
}

#[tokio::test]
async fn a_key_made_after_the_clock_has_moved_expires_by_that_clock() {
    let database = crate::harness::Database::sqlite();
    let server = TestServer::on(&database).await;
    server.advance("30d").await;
    let mut create = super::on(&database, crate::harness::remito());
    create.args(["keys", "create", "shop", "--role", "send", "--expires", "1h"]);
    let shop = server.with_token(crate::harness::Ran::of(&mut create).await.succeeded().trim());
    shop.get("/v1/messages").await.expect(200);
    server.advance("61m").await;
    shop.get("/v1/messages").await.expect(401);
    server.stop().await;
}
