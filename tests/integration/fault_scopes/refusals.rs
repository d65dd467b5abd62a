//! A refusal holds up only what it is about.

use serde_json::{Value, json};

use super::{Scripted, email_with, emails};
use crate::harness::{App, email, seconds};

/// A bare 403 for each recipient who is `barred`, and a sender's 403 for a message with its own `from`.
fn forbid(request: &Value) -> Option<(u16, String)> {
    let barred = request["to"].as_str()?.starts_with("barred") || !request["from"].is_null();
    barred.then(|| (403, "Forbidden".to_owned()))
}

/// It must be accepted without the clock moving.
async fn a_good_one_leaves_at_once(app: &App) {
    let id = app.submit(email("ana@example.com")).await;
    app.settle().await;
    assert_eq!(app.outcomes(&id).await, "accepted");
}

on_both_databases! {
    async fn a_recipient_that_always_gets_403_holds_up_nobody(database: &Database) {
        let gateway = Scripted::start(forbid).await;
        let app = gateway.serve(database, json!({})).await;
        let ids = app.submit_all(vec![email("barred@example.com"); 8]).await;
        for gap in [0, 1, 7, 20, 100] {
            app.pass(seconds(gap), seconds(2)).await;
            assert_eq!(app.provider("main").await["state"], "healthy");
            a_good_one_leaves_at_once(&app).await;
        }
        let waiting = app.message(&ids[0]).await;
        assert_eq!(json!([waiting["state"], waiting["error"], waiting["cause"]]), json!(["PENDING", "403", "access_refused"]));
    }

    async fn a_refused_sender_never_counts_toward_the_breaker(database: &Database) {
        let gateway = Scripted::start(forbid).await;
        let app = gateway.serve(database, json!({})).await;
        let ids = app.submit_all(emails(20, &json!({"from": "stranger@example.org"}))).await;
        app.pass(seconds(20), seconds(2)).await;
        a_good_one_leaves_at_once(&app).await;
        assert_eq!(app.message(&ids[0]).await["cause"], "sender_refused");
    }

    async fn a_bare_403_for_five_recipients_in_a_row_is_about_us(database: &Database) {
        let gateway = Scripted::start(forbid).await;
        let app = gateway.serve(database, json!({})).await;
        for number in 1..=5 {
            assert_eq!(app.provider("main").await["state"], "healthy");
            app.submit(email_with(&format!("barred{number}@example.com"), json!({}))).await;
            app.settle().await;
        }
        assert_eq!(app.provider("main").await["state"], "blocked");
    }

    async fn a_sender_that_twilio_refuses_for_one_country_holds_up_no_other(database: &Database) {
        let send = async |form: String| match form.contains("To=%2B44") {
            true => (axum::http::StatusCode::BAD_REQUEST, json!({"code": 21606, "message": "not SMS-capable"}).to_string()),
            false => (axum::http::StatusCode::CREATED, json!({"sid": "SM1", "status": "queued"}).to_string()),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let twilio = json!({
            "kind": "twilio", "base_url": format!("http://{}", listener.local_addr().unwrap()),
            "account_sid": "AC1", "auth_token": "token", "from": "+15005550006", "rate": 100,
        });
        let serving = axum::serve(listener, axum::Router::new().fallback(send));
        let _serving = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
        let settings = json!({"public_url": "https://remito.example.com", "providers": {"twilio": twilio}, "routes": {"sms": ["twilio"]}});
        let app = App::with(database, settings).await;
        let sms = |to: &str| json!({"channel": "sms", "to": to, "text": "Hi"});
        let ids = app.submit_all((10..30).map(|n| sms(&format!("+4474001234{n}")))).await;
        app.pass(seconds(20), seconds(2)).await;

        let good = app.submit(sms("+525500000101")).await;
        app.settle().await;
        assert_eq!((&*app.outcomes(&good).await, &app.message(&ids[0]).await["error"]), ("accepted", &json!("400 21606")));
    }
}
