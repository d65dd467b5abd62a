//! `[retention.sources.NAME]`.

use remito::Channel;
use serde_json::json;

use super::DAY;
use crate::harness::{App, Client, hours};

/// What is left of a message, and of the reply to it.
async fn kept(app: &Client, id: &str) -> [&'static str; 2] {
    let replies = app.get("/v1/replies").await.expect(200);
    let reply = replies["replies"].as_array().unwrap().iter().find(|reply| reply["in_reply_to"] == id).cloned();
    let message = Some(app.get(&format!("/v1/messages/{id}")).await).filter(|it| it.status == 200).map(|it| it.json);
    [message, reply].map(|found| found.map_or("nothing", |it| if it["text"].is_null() { "record" } else { "all" }))
}

on_both_databases! {
    async fn each_source_keeps_its_messages_and_their_replies_for_its_own_time(database: &Database) {
        let sources = json!({"Statements.v2": {"content": "1825d"}, "codes": {"content": "1h", "messages": "2d"}});
        let app = App::with(database, json!({"retention": {"sources": sources}})).await;
        assert!(app.command(&["doctor"]).await.stdout.contains("retention.sources names Statements.v2"));
        let mut ids = Vec::new();
        for (name, to) in [("codes", "+12025550121"), ("shop", "+12025550122"), ("Statements.v2", "+12025550123")] {
            let id = app.key(name, "send").await.submit(json!({"channel": "sms", "to": to, "text": "Hola"})).await;
            app.reaches(&id, "SENT").await;
            app.sandbox.reply(Channel::Sms, to, "Gracias").await;
            ids.push(id);
        }
        for (wait, expected) in [
            (hours(1), ["record", "all", "all"]),
            (7 * DAY, ["nothing", "record", "all"]),
            (1800 * DAY, ["nothing", "nothing", "all"]),
            (25 * DAY, ["nothing"; 3]),
        ] {
            app.jump(wait).await;
            for (id, expected) in ids.iter().zip(expected) {
                assert_eq!(kept(&app, id).await, [expected; 2], "after {wait:?}");
            }
        }
    }

    async fn a_shorter_time_applies_to_what_is_stored_already(database: &Database) {
        let keeping = |content| json!({"retention": {"sources": {"admin": {"content": content}}}});
        let app = App::with(database, keeping("1825d")).await;
        let id = app.submit(json!({"channel": "sms", "to": "+12025550123", "text": "Hola"})).await;
        app.jump(30 * DAY).await;
        assert_eq!(kept(&app, &id).await[0], "all");
        let app = app.restart(keeping("10d")).await;
        app.reconcile().await;
        assert_eq!(kept(&app, &id).await[0], "record");
    }
}
