//! A fault in the database, or on the way to it, stops only what it is about.

mod connections;
mod encodings;
mod locks;
mod sqlite;

use serde_json::Value;

use crate::harness::{Client, Database, Ran, eventually, remito};

/// Runs a command on this database, with no other settings.
async fn command(database: &Database, arguments: &[&str]) -> Ran {
    Ran::of(remito().env("REMITO_DATABASE_URL", &database.url).args(arguments)).await
}

/// The statement that asks for an SMS with this external ID.
fn row(external_id: &str) -> String {
    format!(
        "INSERT INTO pending_notifications (channel, recipient, text_body, external_id) \
         VALUES ('sms', '+525500000101', 'Court 2 is yours', '{external_id}')"
    )
}

/// Waits until the message with this external ID is in `state`, through any 503 on the way.
async fn comes_to(client: &Client, external_id: &str, state: &str) -> Value {
    let found = async || {
        let mut answer = client.get(&format!("/v1/trace?q={external_id}")).await;
        answer.json.pointer_mut("/messages/0").map(Value::take).filter(|message| message["state"] == state)
    };
    eventually(&format!("{external_id} is {state}"), found).await
}

async fn readiness_becomes(client: &Client, status: u16) {
    eventually(&format!("/readyz is {status}"), async || (client.get("/readyz").await.status == status).then_some(()))
        .await;
}
