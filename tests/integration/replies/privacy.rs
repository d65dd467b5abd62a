//! A reply is content.

use remito::Channel;
use serde_json::{Value, json};

use super::{ADA, BEN, all_posted, asking_for, fate, replies, reply_event, sms};
use crate::harness::{App, eventually, hours};
use crate::production::subscriber::Subscriber;

const SECRET: &str = "My card ends in 4821";

on_both_databases! {
    async fn support_sees_that_there_was_a_reply_and_a_sender_sees_only_its_own(database: &Database) {
        let app = App::start(database).await;
        let (shop, desk) = (app.key("shop", "send").await, app.key("desk", "support").await);
        let id = shop.submit(sms(ADA)).await;
        app.reaches(&id, "SENT").await;
        app.reaches(&app.submit(sms(BEN)).await, "SENT").await;
        for who in [BEN, "+12025550199", ADA] {
            app.sandbox.reply(Channel::Sms, who, SECRET).await;
        }
        let [own] = &replies(&shop, "").await[..] else { panic!("not one reply") };
        assert_eq!([&own["text"], &own["in_reply_to"]], [SECRET, &id]);
        assert_eq!(shop.get("/v1/replies?source=admin").await.status, 403);

        assert_eq!(replies(&desk, "").await.len(), 3);
        assert!(desk.timeline(&id).await.ends_with("replied"));
        for path in ["/v1/replies".to_owned(), format!("/v1/messages/{id}"), format!("/console/messages/{id}")] {
            let answer = desk.get(&path).await;
            assert!(answer.status == 200 && !answer.text.contains(SECRET), "{}", answer.text);
        }
    }

    async fn retention_takes_the_text_and_then_the_reply_with_its_callback(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = App::with(database, json!({"callbacks": {"shop": asking_for(&shop, &["reply.received"])}})).await;
        app.sandbox.reply(Channel::Sms, ADA, SECRET).await;
        assert_eq!(shop.calls(1).await[0].body["data"]["text"], SECRET);
        let failed = async || (database.count("remito_owed_callbacks WHERE tries = 1").await == 1).then_some(());
        eventually("the failure is recorded", failed).await;
        database.run("UPDATE remito_owed_callbacks SET due_at = NULL").await;
        let given_up = &app.get("/v1/callbacks/given-up").await.expect(200)["callbacks"][0];
        assert_eq!([&given_up["reply_id"], &given_up["message_id"]], [&replies(&app, "").await[0]["id"], &Value::Null]);

        app.jump(hours(6 * 24)).await;
        assert_eq!(replies(&app, "").await[0]["text"], SECRET);
        app.jump(hours(2 * 24)).await;
        assert_eq!(replies(&app, "").await[0]["text"], Value::Null);
        app.post("/v1/callbacks/retry", json!({})).await.expect(200);
        let again = &shop.calls(2).await[1].body["data"];
        assert_eq!([&again["from"], &again["text"]], [&json!(ADA), &Value::Null]);

        app.jump(hours(83 * 24)).await;
        assert_eq!([database.count("remito_replies").await, database.count("remito_owed_callbacks").await], [0, 0]);
    }

    async fn erasure_takes_replies_and_their_callbacks_for_good_and_keeps_the_opt_out(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let app = App::with(database, json!({"callbacks": {"shop": asking_for(&shop, &["reply.received"])}})).await;
        let events = json!([reply_event("1", SECRET, app.clock.now()), reply_event("2", "STOP", app.clock.now())]);
        app.webhook(&events).await.expect(200);
        shop.calls(2).await;

        assert_eq!(app.command(&["erase", ADA, "--json"]).await.json()["replies"], 2);
        all_posted(database).await;
        assert_eq!(app.webhook(&events).await.expect(200)["duplicates"], 2);
        assert!(replies(&app, "").await.is_empty());
        let left = "remito_replies WHERE sender IS NOT NULL OR content IS NOT NULL OR recipient_key IS NOT NULL";
        assert_eq!(database.count(left).await, 0);
        assert_eq!(fate(&app, sms(ADA)).await, "opted_out");
    }
}
