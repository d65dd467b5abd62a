//! The metrics, and the alert rules and runbook that go with them.

use std::collections::BTreeMap;

use serde_json::json;
use tokio::process::Command;

use super::subscriber::Subscriber;
use crate::harness::{Answer, App, Database, Ran, email, eventually, minutes, seconds, skip};

const RULES: &str = include_str!("../../../monitoring/alerts.yml");
const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

async fn samples(app: &App) -> BTreeMap<String, f64> {
    let page = app.get("/metrics").await.text;
    let sample = |line: &str| {
        let (series, value) = line.strip_prefix("remito_")?.rsplit_once(' ')?;
        Some((series.replace('"', "'"), value.parse().unwrap()))
    };
    page.lines().filter_map(sample).collect()
}

on_both_databases! {
    async fn the_metrics_say_what_happened(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = App::with(database, json!({"callbacks": {"shop": shop.settings()}})).await;
        assert_eq!(samples(&app).await["provider_last_webhook_age_seconds{provider='main'}"], f64::INFINITY);
        app.reaches(&app.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
        let (_, correlation_id) = app.queued("late").await;
        let failed = r"callback_calls_total{subscriber='shop',result='failed'}";
        eventually("a callback has failed", async || (samples(&app).await[failed] == 1.0).then_some(())).await;
        app.clock.advance(seconds(7));
        let delivered = |id: &str| json!({"type": "message.delivered", "data": {"correlation_id": id}});
        app.webhook(json!([delivered(&correlation_id), delivered("nobody's"), 7])).await.expect(200);
        app.post("/v1/webhooks/main", json!({})).await.expect(401);
        app.post("/v1/webhooks/invented", json!({})).await.expect(404);
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.submit(email("ana@example.com")).await;
        app.clock.advance(minutes(1));

        let found = samples(&app).await;
        for (series, value) in [
            ("messages{state='SENT'}", 1),
            ("messages{state='PENDING'}", 1),
            ("messages_closed_total{state='DEAD_LETTER'}", 1),
            ("queue_depth{priority='normal'}", 1),
            ("queue_oldest_due_age_seconds{priority='normal'}", 60),
            ("queue_oldest_due_age_seconds{priority='low'}", 0),
            ("attempts_total{provider='main',outcome='accepted'}", 1),
            ("attempts_total{provider='main',outcome='rejected'}", 1),
            ("provider_call_duration_seconds_bucket{provider='main',le='+Inf'}", 2),
            ("time_to_delivery_seconds_bucket{le='5'}", 0),
            ("time_to_delivery_seconds_bucket{le='10'}", 1),
            ("time_to_delivery_seconds_sum", 7),
            ("provider_state{provider='main',state='paused'}", 1),
            ("provider_breaker_open{provider='main'}", 0),
            ("provider_last_webhook_age_seconds{provider='main'}", 60),
            ("provider_last_accepted_age_seconds{provider='main'}", 67),
            ("webhook_signature_failures_total{provider='main'}", 1),
            ("webhook_events_total{provider='main',result='unmatched'}", 1),
            ("events_kept_aside", 2),
            ("last_reconciliation_age_seconds", 67),
            ("callback_backlog{subscriber='shop'}", 2),
        ] {
            assert_eq!(found.get(series), Some(&f64::from(value)), "{series}");
        }
        assert!(!found.keys().any(|series| series.contains("invented")));

        let other = samples(&app.another(json!({})).await).await;
        assert_eq!([other["messages{state='SENT'}"], other["attempts_total{provider='main',outcome='accepted'}"]], [1.0, 0.0]);
    }
}

#[tokio::test]
async fn any_key_reads_the_metrics_and_promtool_accepts_them_and_the_rules() {
    let (database, shop) = (Database::sqlite(), Subscriber::answering(Some(200)).await);
    let app = App::with(&database, json!({"callbacks": {"a\"b": shop.settings()}})).await;
    Answer::to(app.http.get(format!("{}/metrics", app.url))).await.expect(401);
    let page = app.key("prometheus", "send").await.get("/metrics").await.text;

    let exported: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE remito_")?.split(' ').next()).collect();
    let words = RULES.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for word in words {
        let name = word.strip_prefix("remito_").map(|name| name.trim_end_matches("_bucket").trim_end_matches("_count"));
        assert!(name.is_none_or(|name| exported.contains(&name)), "a rule uses {word}");
        assert!(!word.starts_with("Remito") || RUNBOOK.contains(&format!("### {word}\n")), "the runbook lacks {word}");
    }
    for (priority, bound) in [("critical", 60), ("high", 300), ("normal", 900), ("low", 3600)] {
        assert!(RULES.contains(&format!("priority=\"{priority}\", le=~\"{bound}(")), "{priority}");
        assert!(page.contains(&format!("_bucket{{priority=\"{priority}\",le=\"{bound}\"}}")), "{priority}");
    }
    assert!(exported.len() > 10);
    for name in exported {
        assert!(RUNBOOK.contains(&format!("`{name}`")), "the runbook lacks {name}");
    }

    if Command::new("promtool").arg("--version").output().await.is_err() {
        return skip("promtool is not installed (it comes with Prometheus)");
    }
    let page = std::fs::File::open(database.write_file("metrics.txt", page)).unwrap();
    Ran::of(Command::new("promtool").args(["check", "metrics"]).stdin(page)).await.succeeded();
    for arguments in [["check", "rules", "monitoring/alerts.yml"], ["test", "rules", "monitoring/alerts.test.yml"]] {
        Ran::of(Command::new("promtool").current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments)).await.succeeded();
    }
}
