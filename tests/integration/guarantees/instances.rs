//! Several instances on one database.

use futures_util::future::join_all;
use remito::sandbox::{Options, Outage, Sandbox};
use serde_json::json;

use super::{all_sent, config_file, emails, webhook_url};
use crate::harness::{App, Process, Ran, email, eventually, minutes, remito, seconds};

async fn settle(instances: [&App; 2]) {
    for instance in instances {
        instance.settle().await;
    }
}

on_both_databases! {
    async fn two_instances_and_a_slow_provider_make_exactly_one_call_a_message(database: &Database) {
        let one = App::with(database, json!({"providers": {"main": {"burst": 400, "concurrency": 8}}})).await;
        let other = one.another(json!({})).await;
        one.sandbox.change_faults(|faults| faults.latency_ms = 200).await;
        one.sandbox.send_webhooks_to(vec![webhook_url(&one), webhook_url(&other)]);
        tokio::join!(one.submit_all(emails(100)), other.submit_all(emails(100)));

        all_sent(&one, 200).await;
        settle([&one, &other]).await;
        assert_eq!(one.sandbox.calls().len(), 200);
    }

    async fn instances_share_one_rate(database: &Database) {
        let one = App::with(database, json!({"providers": {"main": {"rate": 10, "burst": 10}}})).await;
        let other = one.another(json!({})).await;
        tokio::join!(one.submit_all(emails(40)), other.submit_all(emails(40)));

        for allowed in [10, 20, 30, 40] {
            eventually("the tokens are used", async || (one.sandbox.calls().len() >= allowed).then_some(())).await;
            settle([&one, &other]).await;
            assert_eq!(one.sandbox.calls().len(), allowed);
            one.clock.advance(seconds(1));
        }
    }

    async fn a_pause_holds_across_instances_and_restarts(database: &Database) {
        let one = App::start(database).await;
        let other = one.another(json!({})).await;
        one.post("/v1/providers/main/pause", json!({"reason": "invoice unpaid"})).await.expect(200);
        let id = other.submit(email("ana@example.com")).await;
        other.jump(minutes(5)).await;
        let one = one.restart(json!({})).await;
        one.jump(minutes(5)).await;

        assert!(one.sandbox.calls().is_empty());
        let pause = &one.provider("main").await["pause"];
        assert_eq!(json!([pause["reason"], pause["by"]]), json!(["invoice unpaid", "admin"]));
        // The instance that resumes it is gone at once, so the other must notice by itself.
        other.post("/v1/providers/main/resume", json!({})).await.expect(200);
        other.service.shutdown().await;
        one.reaches(&id, "SENT").await;
    }

    async fn instances_share_one_breaker_and_one_probe(database: &Database) {
        let one = App::with(database, json!({"retry": {"transport_retries": 0}})).await;
        let other = one.another(json!({})).await;
        one.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        one.submit_all(emails(5)).await;
        eventually("it opens", async || (other.provider("main").await["state"] == "failing").then_some(())).await;
        other.submit_all(emails(20)).await;
        settle([&one, &other]).await;
        assert_eq!(one.sandbox.calls().len(), 5);

        for probes in 1..=3 {
            one.clock.advance(seconds(30));
            eventually("a probe goes", async || (one.sandbox.calls().len() >= 5 + probes).then_some(())).await;
            settle([&one, &other]).await;
            assert_eq!(one.sandbox.calls().len(), 5 + probes);
        }
        one.sandbox.change_faults(|faults| faults.outage = None).await;
        one.clock.advance(seconds(30));
        all_sent(&other, 25).await;
    }

    async fn one_key_given_to_two_instances_at_once_makes_one_message(database: &Database) {
        let one = App::start(database).await;
        let other = one.another(json!({})).await;
        for (key, mut message) in emails(20).enumerate() {
            message["idempotency_key"] = key.to_string().into();
            let (first, second) = tokio::join!(one.post("/v1/messages", message.clone()), other.post("/v1/messages", message));
            assert_eq!((first.status + second.status, &first.json["id"]), (200 + 202, &second.json["id"]));
        }
    }

    async fn processes_that_start_together_on_an_empty_database_migrate_once_and_make_one_key(database: &Database) {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        let file = config_file(database, &sandbox, &json!({"admin_token": null}));
        let migrate = async || Ran::of(remito().arg("migrate").arg("--config").arg(&file)).await.succeeded();
        let (servers, ..) = tokio::join!(join_all([(); 4].map(|()| Process::serve(&file))), migrate(), migrate());

        for (_, client) in &servers {
            client.get("/readyz").await.expect(200);
        }
        assert_eq!(database.count("remito_keys").await, 1);
    }
}
