//! Callbacks, metrics, the API reference, and an endpoint that faces the internet.

mod callbacks;
#[cfg(feature = "traces")]
pub mod collector;
mod exposure;
mod limits;
mod memory;
mod monitoring;
mod openapi;
pub mod subscriber;
#[cfg(feature = "traces")]
mod traces;

use serde_json::{Value, json};

use crate::harness::{ADMIN_TOKEN, Client, Database, Process, to_toml};

const MEGABYTE: usize = 1024 * 1024;

/// The real binary, with the `console` provider and these settings.
async fn serve(database: &Database, mut settings: Value) -> (Process, Client) {
    (settings["database_url"], settings["listen"]) = (json!(database.url), json!("127.0.0.1:0"));
    settings["admin_token"] = json!(ADMIN_TOKEN);
    Process::serve(&database.write_file("remito.toml", to_toml(&settings))).await
}
