//! Values as other languages write them, from every way in to the provider and the subscriber.

use remito::sandbox::WEBHOOK_SECRET;
use reqwest::Method;
use serde_json::json;

use super::counterparts::stand_in::{self, StandIn};
use crate::harness::{Answer, App, Database, eventually, seconds};

const NUMBERS: &str = r#"{"long":[123456789012345678901234567890,-0.1234567890123456789012345678]}"#;
const NEVER: &str = "9999-12-30T00:00:00.000Z";

/// An email with these fields besides, as text.
fn email(fields: &str) -> String {
    format!(r#"{{"channel":"email","to":"ana@example.com","external_id":"x",{fields}}}"#)
}

async fn post(app: &App, path: &str, body: String) -> Answer {
    Answer::to(app.request(Method::POST, path).body(body)).await
}

async fn send_file(app: &App, database: &Database, name: &str, contents: String) {
    app.command(&["send", "--file", database.write_file(name, contents).to_str().unwrap()]).await.succeeded();
}

/// Submits over HTTP, in a batch, in `extra`, from Rust and in a file.
pub async fn submit_every_way(app: &App, database: &Database, message: &str) {
    post(app, "/v1/messages", message.to_owned()).await.expect(202);
    let batch = post(app, "/v1/messages/batch", format!(r#"{{"messages":[{message}]}}"#)).await;
    assert_eq!(batch.expect(200)["results"][0]["status"], 202);
    database.run(&format!("INSERT INTO pending_notifications (extra) VALUES ('{message}')")).await;
    remito::enqueue(database.connection().await, serde_json::from_str(message).unwrap()).await.unwrap();
    send_file(app, database, "messages.jsonl", message.to_owned()).await;
}

/// The API's answer about each of the `count` messages, once they are sent.
pub async fn sent(app: &App, count: usize) -> Vec<Answer> {
    let all_closed = async || {
        // The command goes by the real time, which the service's clock has to pass.
        app.jump(seconds(1)).await;
        let found = app.trace("x").await;
        (found.len() == count && found.iter().all(|message| message["closed_at"].is_string())).then_some(found)
    };
    let mut answers = Vec::new();
    for message in eventually("every message has closed", all_closed).await {
        assert_eq!(message["state"], "SENT", "{message}");
        answers.push(app.get(&format!("/v1/messages/{}", message["id"].as_str().unwrap())).await);
    }
    answers
}

on_both_databases! {
    async fn a_long_number_loses_no_digit(database: &Database) {
        let subscriber = StandIn::start(None);
        subscriber.answer_with(|_| stand_in::Answer::new(200, ""));
        let app = App::with(database, json!({"callbacks": {"shop": {"url": subscriber.url, "secret": WEBHOOK_SECRET}}})).await;
        let (metadata, variables) = (format!(r#""metadata":{NUMBERS}"#), format!(r#""variables":{NUMBERS}"#));
        submit_every_way(&app, database, &email(&format!(r#"{metadata},"template":{{"name":"t",{variables}}}"#))).await;
        let cell = NUMBERS.replace('"', "\"\"");
        let rows = format!("channel,to,external_id,template,template.variables,metadata\nemail,bea@example.com,x,t,\"{cell}\",\"{cell}\"");
        send_file(&app, database, "messages.csv", rows).await;
        let first = sent(&app, 6).await.remove(0).json;
        assert!(app.post(&format!("/v1/messages/{}/resend", first["id"].as_str().unwrap()), json!({})).await.status < 300);

        for answer in sent(&app, 7).await {
            assert!(answer.text.contains(&metadata) && answer.text.contains(&variables), "{}", answer.text);
        }
        let ledger = Answer::to(app.http.get(format!("{}/sandbox/ledger", app.sandbox.url()))).await;
        assert_eq!(ledger.text.matches(&variables).count(), 7, "{}", ledger.text);
        let calls = eventually("every callback has come", async || Some(subscriber.requests()).filter(|calls| calls.len() >= 7));
        assert!(calls.await.iter().all(|call| call.text().contains(&metadata)));
    }

    async fn a_last_digit_makes_other_content_under_one_key(database: &Database) {
        let app = App::start(database).await;
        for (last, status) in [(1, 202), (1, 200), (2, 409)] {
            let fields = format!(r#""text":"Hi","idempotency_key":"k","metadata":{{"n":12345678901234567890123456789{last}}}"#);
            post(&app, "/v1/messages", email(&fields)).await.expect(status);
        }
    }

    async fn an_empty_list_is_an_empty_map(database: &Database) {
        let app = App::start(database).await;
        submit_every_way(&app, database, &email(r#""text":"Hi","metadata":[],"headers":[]"#)).await;
        database.run("INSERT INTO pending_notifications (channel, recipient, external_id, text_body, extra) \
            VALUES ('email', 'ana@example.com', 'x', 'Hi', '[]')").await;
        assert!(sent(&app, 6).await.iter().all(|answer| answer.json["metadata"] == json!({})));
        for field in ["metadata", "headers"] {
            let listed = email(&format!(r#""text":"Hi","{field}":["a"]"#));
            assert_eq!(post(&app, "/v1/messages", listed).await.field_at_fault(422), field);
        }
    }

    async fn the_last_day_never_expires_and_the_first_is_due(database: &Database) {
        let app = App::start(database).await;
        let as_dotnet = r#""text":"Hi","send_at":"0001-01-01T00:00:00","expires_at":"9999-12-31T23:59:59.9999999Z""#;
        submit_every_way(&app, database, &email(as_dotnet)).await;
        for (first, last) in [("", ""), ("+14:00", "-12:00"), ("", ".9999999Z")] {
            database.run(&format!(
                "INSERT INTO pending_notifications (channel, recipient, external_id, text_body, send_at, expires_at) \
                 VALUES ('email', 'ana@example.com', 'x', 'Hi', '0001-01-01 00:00:00{first}', '9999-12-31 23:59:59{last}')"
            )).await;
        }
        let rows = "channel,to,external_id,text,expires_at\nemail,bea@example.com,x,Hi,12/31/9999 11:59:59 PM";
        send_file(&app, database, "messages.csv", rows.to_owned()).await;
        assert!(sent(&app, 9).await.iter().all(|answer| answer.json["expires_at"] == NEVER));
    }
}
