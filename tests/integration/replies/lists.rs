//! Optional mail, and leaving it by its link.

use remito::{Channel, NewMessage};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::fate;
use crate::harness::{Answer, App, Client, Database, email, eventually, hours, minutes, seconds};
use crate::providers::counterparts::account::{Account, PUBLIC_URL};
use crate::providers::counterparts::stand_in::Answer as Canned;
use crate::providers::rig::Rig;

const ANA: &str = "ana@example.com";

async fn start(database: &Database) -> App {
    App::with(database, json!({"public_url": PUBLIC_URL})).await
}

fn on(list: &str, to: &str) -> Value {
    let mut message = email(to);
    message["list"] = list.into();
    message
}

/// Sends an email of a list, and returns its ID and the path of its link.
async fn link(app: &App, list: &str, to: &str) -> (String, String) {
    let id = app.submit(on(list, to)).await;
    app.reaches(&id, "SENT").await;
    let headers = app.sandbox.ledger().pop().unwrap().request["headers"].take();
    assert_eq!(headers["List-Unsubscribe-Post"], "List-Unsubscribe=One-Click");
    let path = headers["List-Unsubscribe"].as_str().unwrap().strip_prefix(&format!("<{PUBLIC_URL}")).unwrap();
    (id, path.strip_suffix('>').unwrap().to_owned())
}

async fn one_click(client: &Client, path: &str) -> Answer {
    Answer::to(client.http.post(format!("{}{path}", client.url)).form(&[("List-Unsubscribe", "One-Click")])).await
}

async fn left(client: &Client, query: &str) -> Vec<Value> {
    client.get(&format!("/v1/unsubscribes?{query}")).await.expect(200)["unsubscribes"].as_array().unwrap().clone()
}

on_both_databases! {
    async fn get_asks_and_post_leaves_that_list_alone(database: &Database) {
        let app = start(database).await;
        let (id, path) = link(&app, "Reminders <b>", "Ana <ana@example.com>").await;
        let mut waiting = on("reminders <b>", ANA);
        waiting["send_at"] = json!(app.time_in(minutes(5)));
        let waiting = app.submit(waiting).await;
        for (language, asks) in [("en-GB", "Unsubscribe from"), ("fr, es-MX;q=0.8", "darte de baja")] {
            let page = Answer::to(app.http.get(format!("{}{path}", app.url)).header("accept-language", language)).await;
            assert!(page.status == 200 && page.text.contains(asks) && page.text.contains("<form method=\"post\">"), "{}", page.text);
            assert!(![ANA, "<b>", "src=", "href=", "url("].iter().any(|text| page.text.contains(text)), "{}", page.text);
        }
        let (start, token) = path.rsplit_once('/').unwrap();
        for forged in [&token[..token.len() - 4], &token.to_lowercase(), "AAAA", "%ff"] {
            assert_eq!(one_click(&app, &format!("{start}/{forged}")).await.status, 404);
        }
        assert_eq!(fate(&app, on("reminders <b>", ANA)).await, "sent");

        for _ in 0..2 {
            assert!(one_click(&app, &path).await.text.contains("You have unsubscribed"));
        }
        assert!(app.timeline(&id).await.ends_with("delivered list_left"));
        for message in [email(ANA), on("news", ANA), on("reminders <b>", "ben@example.com")] {
            assert_eq!(fate(&app, message).await, "sent");
        }
        assert_eq!(fate(&app, on("REMINDERS <b>", "ANA@example.com")).await, "left_list");
        app.jump(minutes(5)).await;
        assert_eq!(app.reaches(&waiting, "SUPPRESSED/list").await["cause"], "left_list");
        assert!(app.get(&format!("/console/messages/{waiting}")).await.text.contains("they had left its list"));
        let resent = app.post(&format!("/v1/messages/{id}/resend"), json!({})).await.json;
        assert_eq!(app.message(resent["id"].as_str().unwrap()).await["cause"], "left_list");
    }

    async fn support_sees_and_undoes_it_on_record(database: &Database) {
        let app = start(database).await;
        let (shop, desk) = (app.key("shop", "send").await, app.key("desk", "support").await);
        for (list, to) in [("news", ANA), ("offers", ANA), ("news", "ben@example.com")] {
            one_click(&app, &link(&app, list, to).await.1).await.expect(200);
        }
        assert_eq!([left(&desk, "recipient=Ana@example.com").await.len(), left(&desk, "list=News").await.len()], [2, 2]);
        let cursor = desk.get("/v1/unsubscribes?limit=2").await.expect(200)["next_cursor"].take();
        let [first] = &left(&desk, &format!("cursor={}", cursor.as_str().unwrap())).await[..] else { panic!("not one") };
        assert_eq!([&first["recipient"], &first["list"]], [ANA, "news"]);
        let undo = format!("/v1/unsubscribes/{ANA}?list=news");
        assert_eq!([shop.get("/v1/unsubscribes").await.status, shop.delete(&undo).await.status], [403, 403]);

        assert_eq!([desk.delete(&undo).await.status, desk.delete(&undo).await.status], [200, 404]);
        assert_eq!([fate(&app, on("news", ANA)).await, fate(&app, on("offers", ANA)).await], ["sent", "left_list"]);
        let actions = app.get("/v1/audit").await.expect(200)["actions"].take();
        let done = |action| actions.as_array().unwrap().iter().filter(move |entry| entry["action"] == action);
        assert_eq!(done("list_left").count(), 3);
        let rejoined = done("list_rejoined").next().unwrap();
        assert_eq!([&rejoined["actor"], &rejoined["subject"]], ["desk", "ana@example.com (news)"]);

        assert!(app.command(&["unsubscribes", "list", ANA]).await.succeeded().contains("offers"));
        app.command(&["unsubscribes", "remove", ANA]).await.succeeded();
        assert_eq!(fate(&app, on("offers", ANA)).await, "sent");

        app.command(&["erase", "ben@example.com"]).await.succeeded();
        assert_eq!(left(&desk, "").await[0]["recipient"], Value::Null);
        assert!(!app.get("/v1/audit").await.text.contains("ben@"));
        assert_eq!(fate(&app, on("news", "ben@example.com")).await, "left_list");
    }

    async fn a_link_works_on_another_instances_webhook_port_after_its_message_is_gone(database: &Database) {
        let app = start(database).await;
        let (id, path) = link(&app, "news", ANA).await;
        app.jump(hours(91 * 24)).await;
        assert_eq!(app.get(&format!("/v1/messages/{id}")).await.status, 404);

        let (other, listener) = (app.another(json!({})).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, router) = (format!("http://{}{path}", listener.local_addr().unwrap()), other.service.webhook_router());
        let _serving = AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, router).await.unwrap() }));
        let form = reqwest::multipart::Form::new().text("List-Unsubscribe", "One-Click");
        Answer::to(app.http.post(url).multipart(form)).await.expect(200);
        assert_eq!(left(&app, "recipient=ana@example.com").await[0]["list"], "news");
        assert_eq!(fate(&app, on("news", ANA)).await, "left_list");
    }

    async fn a_list_is_taken_from_sql_files_flags_and_rust(database: &Database) {
        let app = start(database).await;
        database.run(r#"INSERT INTO pending_notifications (channel, recipient, text_body, extra) VALUES ('email', 'a@example.com', 'Hi', '{"list": "news"}')"#).await;
        let mut message = NewMessage::text(Channel::Email, "b@example.com", "Hi");
        message.list = Some("news".into());
        remito::enqueue(database.connection().await, message).await.unwrap();
        // The clock must not jump while they are leased.
        eventually("the first two have left", async || (app.sandbox.ledger().len() == 2).then_some(())).await;
        let file = database.write_file("rows.csv", "channel,to,text,list\nemail,c@example.com,Hi,news\n");
        app.command(&["send", "--file", file.to_str().unwrap()]).await.succeeded();
        app.command(&["send", "--channel", "email", "--to", "d@example.com", "--text", "Hi", "--list", "news"]).await.succeeded();
        // The commands go by the real time.
        app.clock.advance(hours(1));
        eventually("all four have left", async || (app.sandbox.ledger().len() == 4).then_some(())).await;
        for entry in app.sandbox.ledger() {
            assert!(entry.request["headers"]["List-Unsubscribe"].is_string(), "{}", entry.request);
            assert_eq!(app.message(&entry.reference).await["list"], "news");
        }
    }
}

#[tokio::test]
async fn every_email_provider_gets_the_headers_and_the_same_on_each_attempt() {
    let accounts = [Account::Gateway, Account::Mailgun, Account::Postmark, Account::Resend, Account::Sendgrid];
    for account in accounts.into_iter().chain(cfg!(feature = "aws").then_some(Account::Ses)) {
        let database = Database::sqlite();
        let rig = Rig::start(&database, account).await;
        rig.api.answer_once(Canned::new(429, "{}"));
        let id = rig.submit(on("news", ANA)).await;
        rig.pass(minutes(2), seconds(20)).await;
        rig.reaches(&id, "QUEUED").await;
        let token = |text: String| {
            assert!(text.contains("List-Unsubscribe=One-Click"), "{text}");
            let link = text.split_once("unsubscribe").unwrap().1;
            link[..link.find('>').unwrap()].to_owned()
        };
        let sends = rig.api.requests().into_iter().filter(|seen| seen.line.starts_with("POST"));
        let sends = sends.map(|seen| {
            if seen.header("content-type").contains("urlencoded") { seen.form().to_string() } else { seen.text() }
        });
        let tokens: Vec<_> = sends.map(token).collect();
        assert!(tokens.len() == 2 && tokens[0] == tokens[1], "{account:?}: {tokens:?}");
    }
}

#[tokio::test]
async fn a_list_that_could_not_be_left_is_refused() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let refusal = app.post("/v1/messages", on("news", ANA)).await;
    assert!(refusal.text.contains("public_url"));
    assert_eq!(refusal.field_at_fault(422), "list");
    assert_eq!(fate(&app, json!({"channel": "sms", "to": super::ADA, "text": "Hi", "list": "news"})).await, "sent");

    let app = app.restart(json!({"public_url": PUBLIC_URL})).await;
    let mut with_a_copy = on("news", ANA);
    with_a_copy["cc"] = json!(["ben@example.com"]);
    for message in [with_a_copy, on("a\r\nBcc: b@example.com", ANA), on(&"x".repeat(101), ANA)] {
        assert_eq!(app.post("/v1/messages", message).await.field_at_fault(422), "list");
    }
    let app = app.restart(json!({"providers": {"main": {"send": {"fields": {"headers": ""}}}}})).await;
    assert_eq!(app.post("/v1/messages", on("news", ANA)).await.field_at_fault(422), "list");
}
