//! What people write back, their opt-outs, the lists that they leave, and the callbacks that tell of it.

mod callbacks;
mod inbound;
mod lists;
mod opt_outs;
mod privacy;

use remito::Timestamp;
use serde_json::{Value, json};

use crate::harness::{App, Client, Database, eventually};
use crate::production::subscriber::Subscriber;
use crate::providers::counterparts::account::PUBLIC_URL;
use crate::providers::counterparts::signing::{Key, Post, twilio_post};

const ADA: &str = "+12025550123";
const BEN: &str = "+12025550124";

fn sms(to: &str) -> Value {
    json!({"channel": "sms", "to": to, "text": "Court 2 is yours"})
}

/// A gateway's event for an SMS from `ADA`.
fn reply_event(id: &str, text: &str, at: Timestamp) -> Value {
    json!({"type": "reply.received", "timestamp": at, "data": {"id": id, "channel": "sms", "from": ADA, "text": text}})
}

/// An inbound message as Twilio posts it. It is an SMS from `ADA`, unless `fields` say otherwise.
fn from_twilio(key: Key, sid: &str, fields: &[(&str, &str)]) -> Post {
    let usual = [("MessageSid", sid), ("SmsStatus", "received"), ("From", ADA), ("To", "+12025550100")];
    let usual = usual.iter().filter(|(name, _)| fields.iter().all(|(given, _)| given != name));
    let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(usual.chain(fields)).finish();
    twilio_post(key, &format!("{PUBLIC_URL}/v1/webhooks/main"), form.as_bytes())
}

async fn replies(client: &Client, query: &str) -> Vec<Value> {
    client.get(&format!("/v1/replies?{query}")).await.expect(200)["replies"].as_array().unwrap().clone()
}

/// Submits a message, and returns the cause for which it is suppressed, or else `sent`.
async fn fate(app: &App, message: Value) -> String {
    let id = app.submit(message).await;
    app.settle().await;
    let message = app.message(&id).await;
    match message["state"].as_str().unwrap() {
        "SUPPRESSED" if message["reason"] == "list" => message["cause"].as_str().unwrap().to_owned(),
        "SENT" | "QUEUED" => "sent".to_owned(),
        _ => panic!("{message}"),
    }
}

fn asking_for(subscriber: &Subscriber, also: &[&str]) -> Value {
    let mut settings = subscriber.settings();
    settings["also"] = json!(also);
    settings
}

async fn all_posted(database: &Database) {
    eventually("no callback is owed", async || (database.count("remito_owed_callbacks").await == 0).then_some(()))
        .await;
}
