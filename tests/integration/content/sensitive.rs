//! `sensitive: true`.

use serde_json::{Value, json};

use super::{DAY, columns_holding, email_with};
use crate::harness::{App, Database, eventually};
use crate::smtp_in::Served;

const CODE: &str = "QX7KZP";

fn code_for(to: &str, mut fields: Value) -> Value {
    crate::harness::lay_over(
        &mut fields,
        &json!({"sensitive": true, "subject": CODE, "text": format!("Your code is {CODE}")}),
    );
    email_with(to, fields)
}

async fn assert_gone(database: &Database) {
    assert_eq!(columns_holding(database, CODE).await, [""; 0]);
    assert_eq!(database.count("remito_contents").await, 0);
}

on_both_databases! {
    async fn nobody_reads_it_and_it_goes_when_the_message_closes(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(code_for("silent@example.com", json!({"html": format!("<b>{CODE}</b>")}))).await;
        app.reaches(&id, "QUEUED").await;
        assert_eq!(app.sandbox.ledger()[0].request["subject"], CODE);
        let event = |kind: &str| json!({"type": kind, "data": {"reference": id, "bounce": "soft", "detail": format!("552 5.2.2 full: {CODE}")}});
        app.webhook(event("message.deferred")).await.expect(200);
        assert_eq!(columns_holding(database, CODE).await, ["remito_contents.data"]);
        for path in ["/v1/messages/ID", "/v1/trace?q=ID", "/console/messages/ID", "/console/messages/ID/html"] {
            assert!(!app.get(&path.replace("ID", &id)).await.text.contains(CODE), "{path}");
        }
        assert!(app.get(&format!("/console/messages/{id}")).await.text.contains("This message is sensitive"));
        let resend = format!("/v1/messages/{id}/resend");
        assert!(app.post(&resend, json!({})).await.expect(409)["detail"].to_string().contains("sensitive"));

        app.webhook(event("message.bounced")).await.expect(200);
        let closed = app.reaches(&id, "BOUNCED/soft").await;
        assert_eq!(json!([closed["sensitive"], closed["cause"], closed["content_sha256"]]), json!([true, "mailbox_full", null]));
        assert_gone(database).await;
        assert_eq!(database.count("remito_messages WHERE content_sha256 IS NOT NULL").await, 0);
    }

    async fn it_goes_however_the_message_closes_and_is_never_replayed(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 1, "transport_retries": 0}})).await;
        app.post("/v1/suppressions", json!({"recipient": "listed@example.com"})).await.expect(201);
        let later = json!({"send_at": app.time_in(DAY), "external_id": "x", "replace": true});
        let ids = app.submit_all([
            code_for("fail@example.com", json!({})),
            code_for("listed@example.com", json!({})),
            code_for("ana@example.com", later.clone()),
            code_for("ana@example.com", later),
        ]).await;
        app.post("/v1/messages", code_for("nobody", json!({}))).await.expect(422);
        app.post(&format!("/v1/messages/{}/cancel", ids[3]), json!({})).await.expect(200);
        for (id, standing) in ids.iter().zip(["DEAD_LETTER/exhausted", "SUPPRESSED/list", "CANCELLED", "CANCELLED"]) {
            app.reaches(id, standing).await;
        }
        assert_gone(database).await;
        let refusal = app.command(&["dead-letters", "replay", &ids[0]]).await.failed();
        assert!(refusal.contains("sensitive"), "{refusal}");
        assert!(app.command(&["dead-letters", "replay", "--dry-run", "--json"]).await.json()["count"] == 0);
    }

    async fn a_step_is_sensitive_too_and_outlasts_the_message_before_it(database: &Database) {
        let app = App::start(database).await;
        let step = json!({"channel": "email", "to": "silent@example.com", "subject": "Again", "text": CODE});
        let first = app.submit(code_for("bounce@example.com", json!({"fallback": [step]}))).await;
        let second = app.reaches(&first, "BOUNCED/hard").await["fell_back_to"].as_str().unwrap().to_owned();
        let waiting = app.reaches(&second, "QUEUED").await;
        assert!(waiting["sensitive"] == true && !waiting.to_string().contains(CODE), "{waiting}");
        assert_eq!(app.sandbox.ledger()[1].request["text"], CODE);
        app.webhook(json!({"type": "message.delivered", "data": {"reference": second}})).await.expect(200);
        assert_gone(database).await;
    }

    async fn its_key_still_tells_a_repeat_from_other_content(database: &Database) {
        let app = App::start(database).await;
        let mut message = code_for("ana@example.com", json!({"idempotency_key": "login-7"}));
        let id = app.submit(message.clone()).await;
        app.reaches(&id, "SENT").await;
        assert_eq!(app.post("/v1/messages", message.clone()).await.expect(200)["id"], id);
        message["text"] = json!("Your code is 000000");
        app.post("/v1/messages", message).await.expect(409);
    }

    async fn it_comes_by_every_way_in_and_a_bad_row_keeps_no_content(database: &Database) {
        let app = App::start(database).await;
        let row = |extra: &str| format!("('sms', '+12025550123', '{CODE}', '{extra}')");
        let rows = [r#"{"sensitive": true}"#, r#"{"sensitive": "yes"}"#, r#"{"sensitive": true,"#].map(row).join(", ");
        database.run(&format!("INSERT INTO pending_notifications (channel, recipient, text_body, extra) VALUES {rows}")).await;
        let mut message = remito::NewMessage::text(remito::Channel::Sms, "+12025550123", CODE);
        message.sensitive = true;
        remito::enqueue(database.connection().await, message).await.unwrap();
        app.command(&["send", "--channel", "sms", "--to", "+12025550123", "--text", CODE, "--sensitive"]).await.succeeded();
        let file = database.write_file("codes.csv", format!("channel,to,text,sensitive\nsms,+12025550124,{CODE},yes\n"));
        app.command(&["send", "--file", file.to_str().unwrap()]).await.succeeded();
        // The commands go by the real time.
        app.clock.advance(DAY);
        eventually("all have closed", async || (database.count("remito_history").await == 6).then_some(())).await;
        assert_eq!((app.count("SENT").await, database.count("remito_messages WHERE sensitive = 1").await), (4, 6));
        assert_gone(database).await;
    }

    async fn a_mail_asks_for_it_with_a_header(database: &Database) {
        let served = Served::start(database, json!({})).await;
        let mut session = served.shop().await;
        for (value, standing) in [("true", "SENT"), ("perhaps", "DEAD_LETTER/invalid")] {
            let mail = format!("From: club@example.org\r\nX-Remito-Sensitive: {value}\r\nSubject: Code\r\n\r\n{CODE}");
            let id = session.send(&["ana@example.com"], mail).await;
            assert_eq!(served.reaches(&id, standing).await["sensitive"], true);
        }
        assert_gone(database).await;
    }
}
