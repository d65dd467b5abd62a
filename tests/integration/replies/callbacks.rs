//! Callbacks for more than closings.

use remito::{Channel, Config};
use serde_json::{Value, json};

use super::{ADA, BEN, all_posted, asking_for, sms};
use crate::harness::{App, to_toml};
use crate::production::subscriber::Subscriber;
use crate::providers::counterparts::account::Account::{Twilio, Whatsapp};
use crate::providers::rig::Rig;

const EVERYTHING: [&str; 4] = ["message.queued", "message.read", "message.complained", "reply.received"];

/// In the order of their types.
async fn bodies(subscriber: &Subscriber) -> Vec<Value> {
    let mut bodies: Vec<_> = subscriber.calls(1).await.into_iter().map(|call| call.body).collect();
    bodies.sort_by_key(|body| body["type"].to_string());
    bodies
}

fn types(bodies: &[Value]) -> String {
    bodies.iter().map(|body| body["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

on_both_databases! {
    async fn each_subscriber_gets_once_what_it_asked_for_about_its_sources(database: &Database) {
        let subscriber = || Subscriber::answering(Some(200));
        let (old, all, shop) = (subscriber().await, subscriber().await, subscriber().await);
        let mut callbacks = json!({"old": old.settings(), "all": asking_for(&all, &EVERYTHING), "shop": asking_for(&shop, &["reply.received"])});
        callbacks["shop"]["sources"] = json!(["shop"]);
        let app = App::with(database, json!({"callbacks": callbacks})).await;
        let (silent, mut message) = ("+15005559013", sms("+15005559013"));
        message["external_id"] = json!("booking-812");
        let id = app.key("shop", "send").await.submit(message).await;
        app.reaches(&id, "QUEUED").await;
        for kind in ["delivered", "read", "complained"].repeat(2) {
            app.webhook(json!({"type": format!("message.{kind}"), "data": {"reference": id}})).await.expect(200);
        }
        app.sandbox.reply(Channel::Sms, silent, "Gracias").await;
        app.sandbox.reply(Channel::Sms, BEN, "Wrong number").await;
        all_posted(database).await;

        assert_eq!(types(&bodies(&old).await), "message.sent");
        let all = bodies(&all).await;
        assert_eq!(types(&all), "message.complained message.queued message.read message.sent reply.received reply.received");
        assert_eq!([&all[1]["data"]["state"], &all[2]["data"]["id"]], ["QUEUED", &id]);
        let shop = bodies(&shop).await;
        assert_eq!(types(&shop), "message.sent reply.received");
        for (field, value) in [("channel", "sms"), ("from", silent), ("text", "Gracias"), ("in_reply_to", &id), ("external_id", "booking-812")] {
            assert_eq!(shop[1]["data"][field], value);
        }
    }

    async fn a_read_after_the_delivery_is_recorded_once(database: &Database) {
        for (account, read) in [(Whatsapp, "webhook-read.json"), (Twilio, "webhook-whatsapp-read.form")] {
            let rig = Rig::start(database, account).await;
            let message = rig.queue_for(ADA).await;
            let delivered = account.delivery().replace(account.correlation_id(), &message.correlation_id);
            for event in [delivered, rig.event(read, &message), rig.event(read, &message)] {
                assert_eq!(rig.report(&event, &message).await, "SENT");
            }
            assert_eq!(rig.timeline(&message.id).await, "submitted accepted delivered read");
        }
    }
}

#[test]
fn an_unknown_name_in_also_stops_the_start() {
    let shop = json!({"url": "http://127.0.0.1/hooks", "secret": "whsec_c2VjcmV0", "also": ["message.opened"]});
    let refusal = Config::from_toml(&to_toml(&json!({"callbacks": {"shop": shop}}))).err().unwrap().to_string();
    assert!(refusal.contains("callbacks.shop.also") && refusal.contains("reply.received"), "{refusal}");
}
