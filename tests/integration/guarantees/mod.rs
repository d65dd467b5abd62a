//! Nothing is lost: the application's own transaction, outages, crashes and several instances.

mod chaos;
mod crashes;
mod database_failover;
mod examples;
mod failover;
mod instances;
mod library;
mod load;
mod outage;
mod pending_rows;
mod pgbouncer;
mod restore;
pub mod servers;
mod unknown_outcomes;
mod upgrade;

use std::path::PathBuf;

use remito::sandbox::Sandbox;
use serde_json::{Value, json};

use crate::harness::{ADMIN_TOKEN, Client, Database, email, eventually, gateway, lay_over, to_toml};

/// Emails to different recipients.
pub fn emails(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| email(&format!("player{number}@example.com")))
}

/// Waits until the drain has taken every committed row.
async fn drained(database: &Database) {
    eventually("the rows are drained", async || (database.count("pending_notifications").await == 0).then_some(()))
        .await;
}

pub async fn all_sent(client: &Client, count: usize) {
    eventually(&format!("{count} are sent"), async || (client.count("SENT").await == count as u64).then_some(())).await;
}

/// Settings for a real process, with the sandbox as provider `main`.
pub fn config_file(database: &Database, sandbox: &Sandbox, changes: &Value) -> PathBuf {
    let mut settings = json!({
        "database_url": database.url,
        "listen": "127.0.0.1:0",
        "environment": "production",
        "admin_token": ADMIN_TOKEN,
        "providers": {"main": gateway(sandbox)},
    });
    lay_over(&mut settings, changes);
    database.write_file("process.toml", to_toml(&settings))
}

pub fn webhook_url(client: &Client) -> String {
    format!("{}/v1/webhooks/main", client.url)
}

/// A size that the Makefile sets for a full run.
fn variable(name: &str) -> Option<usize> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
