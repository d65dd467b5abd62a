//! `facade.countries` and `facade.per_recipient`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{App, eventually, hours, lay_over, minutes};

const PHONE: &str = "+525500000101";
const ABROAD: &str = "+447700900123";
/// The sandbox bounces it.
const BOUNCES: &str = "+15005559002";

fn sms(to: &str, fields: Value) -> Value {
    let mut message = json!({"channel": "sms", "to": to, "text": "Your code"});
    lay_over(&mut message, &fields);
    message
}

/// The ID of the dead letter that records a refusal.
async fn refused(app: &App, message: Value, field: &str, cause: &str) -> String {
    let problem = app.post("/v1/messages", message).await.expect(422);
    let id = problem["id"].as_str().unwrap();
    assert_eq!([&problem["field"], &app.reaches(id, "DEAD_LETTER/invalid").await["cause"]], [field, cause]);
    id.to_owned()
}

/// Waits until a search finds this many with the cause.
async fn finds(app: &App, query: &str, cause: &str, count: usize) {
    let found = async || app.trace(query).await.iter().filter(|message| message["cause"] == cause).count();
    eventually(&format!("{count} are {cause}"), async || (found().await == count).then_some(())).await;
}

on_both_databases! {
    async fn other_countries_are_refused_and_on_record_by_every_way_in(database: &Database) {
        let app = App::with(database, json!({"facade": {"countries": ["MX", "us"]}})).await;
        let cause = "country_not_allowed";
        app.submit_all([PHONE, "+1 212 555 0100"].map(|to| sms(to, json!({})))).await;
        app.submit(crate::harness::email("ana@example.com")).await;
        for to in [ABROAD, "+18765550100", "+14165550100", "+881612345678", "+9991234567"] {
            refused(&app, sms(to, json!({})), "to", cause).await;
        }
        refused(&app, sms("0044 7700 900123", json!({"channel": "whatsapp"})), "to", cause).await;
        refused(&app, sms(PHONE, json!({"fallback": [sms(ABROAD, json!({}))]})), "fallback[0].to", cause).await;
        database.run(&format!("INSERT INTO pending_notifications (extra) VALUES ('{}')", sms(ABROAD, json!({})))).await;
        let said = app.command(&["send", "--channel", "sms", "--to", ABROAD, "--text", "Hi"]).await.failed();
        assert!(said.contains("facade.countries"), "{said}");
        finds(&app, ABROAD, cause, 5).await;
        app.settle().await;
        assert_eq!(app.sandbox.ledger().len(), 3);
        assert!(app.get("/metrics").await.text.contains("remito_messages_failed_total{cause=\"country_not_allowed\"} 9\n"));
    }

    async fn a_country_that_is_taken_off_the_list_stops_what_waits_for_it(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(sms(ABROAD, json!({"send_at": app.time_in(hours(1))}))).await;
        let app = app.restart(json!({"facade": {"countries": ["MX"]}})).await;
        app.jump(hours(1)).await;
        assert_eq!(app.reaches(&id, "DEAD_LETTER/invalid").await["cause"], "country_not_allowed");
        assert!(app.sandbox.ledger().is_empty());
    }

    async fn a_loop_reaches_one_person_only_so_often_and_nothing_sends_the_rest(database: &Database) {
        let app = App::with(database, json!({"facade": {"per_recipient": {"sms": "5/hour"}}})).await;
        let (other, cause) = (app.another(json!({})).await, "recipient_limit_reached");
        let spellings = [PHONE, "+52 1 55 0000 0101", "tel:+52-55-0000-0101"];
        let offers = (0..30).map(|n| [&app, &other][n % 2].post("/v1/messages", sms(spellings[n % 3], json!({}))));
        let answers = join_all(offers).await;
        assert_eq!([202, 422].map(|status| answers.iter().filter(|it| it.status == status).count()), [5, 25]);
        app.submit_all([sms(PHONE, json!({"channel": "whatsapp"})), sms("+525500000102", json!({}))]).await;

        let keyed = sms(PHONE, json!({"idempotency_key": "k"}));
        let id = refused(&app, keyed.clone(), "to", cause).await;
        assert_eq!(refused(&other, keyed.clone(), "to", cause).await, id);
        database.run(&format!("INSERT INTO pending_notifications (extra) VALUES ('{}')", sms(PHONE, json!({})))).await;
        let said = app.command(&["send", "--channel", "sms", "--to", PHONE, "--text", "Hi"]).await.failed();
        assert!(said.contains("facade.per_recipient"), "{said}");
        eventually("the row is refused", async || (app.count("DEAD_LETTER").await == 28).then_some(())).await;
        let sent = answers.iter().find(|it| it.status == 202).unwrap().json["id"].as_str().unwrap();
        app.reaches(sent, "SENT").await;
        assert!(app.post(&format!("/v1/messages/{sent}/resend"), json!({})).await.text.contains("facade.per_recipient"));

        app.jump(minutes(65)).await;
        app.post(&format!("/v1/messages/{id}/resend"), json!({})).await.expect(409);
        app.post("/v1/dead-letters/replay", json!({})).await;
        app.pass(minutes(2), minutes(1)).await;
        assert_eq!((app.count("DEAD_LETTER").await, app.sandbox.ledger().len()), (28, 7));
        assert_ne!(app.submit(keyed).await, id);
    }

    async fn a_step_counts_when_it_is_released_and_a_refused_one_gives_way_to_the_next(database: &Database) {
        let app = App::with(database, json!({"facade": {"per_recipient": {"sms": "1/day"}}})).await;
        let email = json!({"channel": "email", "to": "ana@example.com", "text": "Third"});
        let chain = |to| sms(to, json!({"channel": "whatsapp", "fallback": [sms(PHONE, json!({})), email]}));
        app.reaches(&app.submit(chain(PHONE)).await, "SENT").await;
        app.submit_all([chain(BOUNCES), chain(BOUNCES)]).await;
        finds(&app, PHONE, "recipient_limit_reached", 1).await;
        eventually("each chain has a delivery", async || (app.count("SENT").await == 3).then_some(())).await;
        let on = |channel: &str| app.sandbox.ledger().iter().filter(|it| it.request["channel"] == channel).count();
        assert_eq!((on("sms"), on("email")), (1, 1));
    }

    async fn what_adds_no_message_does_not_count_and_erasure_takes_the_counter(database: &Database) {
        let app = App::with(database, json!({"facade": {"per_recipient": {"sms": "1/day"}}})).await;
        let reminder = |key: &str, ahead| {
            sms(PHONE, json!({"external_id": "b-1", "replace": true, "idempotency_key": key, "send_at": app.time_in(hours(ahead))}))
        };
        let first = app.submit(reminder("a", 5)).await;
        app.post("/v1/messages", reminder("a", 5)).await.expect(200);
        app.submit(reminder("b", 6)).await;
        assert_eq!(app.standing(&first).await, "CANCELLED");
        refused(&app, sms(PHONE, json!({})), "to", "recipient_limit_reached").await;

        app.post("/v1/suppressions", json!({"recipient": "+525500000102"})).await;
        app.submit_all([0, 1].map(|_| sms("+525500000102", json!({})))).await;
        assert_eq!(database.count("remito_counters").await, 1);
        app.command(&["erase", "+52 1 55 0000 0101"]).await.succeeded();
        assert_eq!(database.count("remito_counters").await, 0);
    }
}
