//! The facade: what it takes, what it records as invalid, and what it refuses.

use futures_util::future::join_all;
use reqwest::Method;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};

use crate::harness::{Answer, App, Database, email, hours, minutes, seconds};

fn with(field: &str, value: Value) -> Value {
    let mut message = email("ana@example.com");
    message[field] = value;
    message
}

on_both_databases! {
    async fn unusual_addresses_are_taken_and_broken_ones_refused(database: &Database) {
        let app = App::start(database).await;
        for to in ["d'arcy+r1@example.com", "ana@señal.mx", "a@club.fitness"] {
            let id = app.submit(email(to)).await;
            assert_eq!(app.reaches(&id, "SENT").await["to"], to);
        }
        let sms = app.submit(json!({"channel": "sms", "to": "+52 (55) 0000-0101", "text": "Hi"})).await;
        assert_eq!(app.reaches(&sms, "SENT").await["to"], "+525500000101");

        let injected = app.post("/v1/messages", email("a@example.com\r\nBcc: b@example.com")).await;
        assert_eq!(injected.field_at_fault(422), "to");
        let bad_number = json!({"channel": "sms", "to": "5500000101", "text": "Hi"});
        for message in [email("a@@example.com"), email("a@gmial.com"), email("a@example.con"), bad_number] {
            let problem = app.post("/v1/messages", message.clone()).await.expect(422);
            assert_eq!(problem["field"], "to");
            assert_eq!(app.standing(problem["id"].as_str().unwrap()).await, "DEAD_LETTER/invalid");
            assert_eq!(app.trace(message["to"].as_str().unwrap()).await[0]["id"], problem["id"]);
        }
        app.settle().await;
        assert_eq!(app.sandbox.calls().len(), 4);
    }

    async fn a_malformed_message_names_its_field_and_leaves_no_trace(database: &Database) {
        let app = App::with(database, json!({"routes": {"email": ["main"], "sms": []}})).await;
        let faults = [
            ("channel", with("channel", json!("fax"))),
            ("channel", json!({"channel": "sms", "to": "+525500000101", "text": "No route"})),
            ("to", json!({"channel": "email", "text": "Hi"})),
            ("to", with("to", json!(["a@example.com"]))),
            ("text", json!({"channel": "email", "to": "a@example.com"})),
            ("text", with("text", json!("a\u{0}b"))),
            ("subject", with("subject", json!("a\nb"))),
            ("colour", with("colour", json!("red"))),
            ("priority", with("priority", json!("urgent"))),
            ("send_at", with("send_at", json!("2030-01-31T18:00:00"))),
            ("headers.Bcc", with("headers", json!({"Bcc": "b@example.com"}))),
            ("headers.X-Tag", with("headers", json!({"X-Tag": "a\r\nBcc: b@example.com"}))),
            ("attachments[0].content", with("attachments", json!([{"filename": "a.pdf", "content": "not base64!"}]))),
            ("attachments[0].filename", with("attachments", json!([{"content": ""}]))),
            ("metadata", with("metadata", json!({"note": "x".repeat(16 * 1024)}))),
            ("metadata", with("metadata", json!({"note": "\u{0}"}))),
            ("external_id", with("external_id", json!("x".repeat(256)))),
            ("idempotency_key", with("idempotency_key", json!("ñ".repeat(128)))),
            ("body", json!("a message")),
        ];
        for (field, message) in faults {
            assert_eq!(app.post("/v1/messages", message).await.field_at_fault(422), field);
        }
        for body in [&b"{\"channel\""[..], b"", b"\xff\xfe"] {
            let answer = Answer::to(app.request(Method::POST, "/v1/messages").body(body)).await;
            assert_eq!((answer.status, &answer.json["status"]), (422, &json!(422)));
        }
        assert_eq!(database.count("remito_messages").await, 0);
        app.submit(with("external_id", json!("x".repeat(255)))).await;
    }

    async fn each_message_of_a_batch_stands_alone(database: &Database) {
        let app = App::start(database).await;
        let keyed = with("idempotency_key", json!("k"));
        let mut reused = keyed.clone();
        reused["text"] = "Other".into();
        let messages = json!([keyed, 7, email("a@@example.com"), keyed, reused, with("colour", json!(1)), email("b@example.com")]);
        let answer = app.post("/v1/messages/batch", json!({"messages": messages})).await.expect(200);
        let results = answer["results"].as_array().unwrap();
        assert_eq!(results.iter().map(|result| &result["status"]).collect::<Vec<_>>(), [202, 422, 422, 200, 409, 422, 202]);
        assert_eq!((&results[3]["id"], &results[5]["field"]), (&results[0]["id"], &json!("colour")));
        assert_eq!(database.count("remito_messages").await, 3);

        let too_many = json!({"messages": vec![email("a@example.com"); 1001]});
        assert_eq!(app.post("/v1/messages/batch", too_many).await.field_at_fault(422), "messages");
        assert_eq!(database.count("remito_messages").await, 3);
    }

    async fn a_blank_key_in_a_batch_gives_way_to_the_header(database: &Database) {
        let app = App::start(database).await;
        let batch = json!({"messages": [with("idempotency_key", json!(" ")), email("b@example.com")]});
        for _ in 0..2 {
            Answer::to(app.request(Method::POST, "/v1/messages/batch").header("idempotency-key", "k").json(&batch)).await.expect(200);
        }
        assert_eq!(database.count("remito_messages").await, 2);
    }

    async fn an_idempotency_key_makes_one_message_per_source(database: &Database) {
        let app = App::start(database).await;
        let post = |message: Value| Answer::to(app.request(Method::POST, "/v1/messages").header("idempotency-key", "k").json(&message));
        assert_eq!(post(email("a@gmial.com")).await.status, 422, "a refusal must not use up the key");
        let answers = join_all((0..16).map(|_| post(email("ana@example.com")))).await;
        assert_eq!(answers.iter().filter(|answer| answer.status == 202).count(), 1);
        assert!(answers.iter().all(|answer| answer.json["id"] == answers[0].json["id"] && answer.status < 300));

        let in_the_body = with("idempotency_key", json!("k"));
        assert_eq!(app.post("/v1/messages", in_the_body.clone()).await.expect(200)["id"], answers[0].json["id"]);
        assert_eq!(post(email("bea@example.com")).await.field_at_fault(409), "idempotency_key");
        assert_eq!(post(with("idempotency_key", json!("other"))).await.field_at_fault(422), "idempotency_key");
        app.key("shop", "send").await.submit(in_the_body).await;
        app.settle().await;
        assert_eq!(app.sandbox.ledger().len(), 2);
    }

    async fn a_message_leaves_at_its_send_at_whatever_the_offset(database: &Database) {
        let app = App::start(database).await;
        let due = app.time_in(hours(2));
        let local = jiff::Timestamp::from_millisecond(due.millis()).unwrap().display_with_offset(jiff::tz::offset(-6));
        let id = app.submit(with("send_at", json!(local.to_string()))).await;
        app.jump(hours(2) - seconds(1)).await;
        assert_eq!((&*app.standing(&id).await, app.sandbox.calls().len()), ("PENDING", 0));
        app.jump(seconds(1)).await;
        assert_eq!(app.sandbox.calls()[0].at, due);
    }

    async fn outside_production_only_allowed_recipients_are_written_to(database: &Database) {
        let app = App::with(database, json!({"environment": "staging", "facade": {"allow": ["*@example.com"]}})).await;
        let filtered = app.submit(email("ana@example.org")).await;
        assert_eq!(app.standing(&filtered).await, "SUPPRESSED/environment");
        let copied = app.submit(with("cc", json!(["qa@example.com", "boss@example.org"]))).await;
        app.reaches(&copied, "SENT").await;
        assert!(app.timeline(&copied).await.contains("copy_dropped"));
        let ledger = app.sandbox.ledger();
        assert_eq!((ledger.len(), &ledger[0].request["cc"]), (1, &json!(["qa@example.com"])));
    }

    async fn the_filter_and_the_list_are_checked_again_before_sending(database: &Database) {
        let app = App::start(database).await;
        let later = |to| json!({"channel": "email", "to": to, "text": "Hi", "send_at": app.time_in(minutes(5))});
        let ids = app.submit_all([later("ana@example.org"), later("bea@example.com")]).await;
        app.post("/v1/suppressions", json!({"recipient": "BEA@example.com"})).await.expect(201);
        let restored = app.restart(json!({"environment": "staging", "facade": {"allow": ["*@example.com"]}})).await;
        restored.jump(minutes(5)).await;
        assert_eq!(restored.standing(&ids[0]).await, "SUPPRESSED/environment");
        assert_eq!(restored.standing(&ids[1]).await, "SUPPRESSED/list");
        assert!(restored.sandbox.calls().is_empty());
    }
}

#[tokio::test]
async fn writers_wait_while_another_program_holds_sqlites_lock() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let other_program = database.connection().await.begin().await.unwrap();
    other_program.execute_unprepared("CREATE TABLE bookings (id integer)").await.unwrap();
    let writers = join_all((0..32).map(|n| app.submit(email(&format!("user{n}@example.com")))));
    let holding = async {
        // SQLite's busy timeout runs on the real clock.
        tokio::time::sleep(seconds(2)).await;
        other_program.commit().await.unwrap();
    };
    let (ids, ()) = tokio::join!(writers, holding);
    app.settle().await;
    assert_eq!((ids.len(), app.count("SENT").await), (32, 32));
}
