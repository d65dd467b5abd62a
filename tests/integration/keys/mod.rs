//! What a key may send, how much, and for how long.

mod lifetime;
mod quotas;
mod scopes;
mod sign_ins;

use serde_json::Value;

use crate::harness::{App, Client, lay_over};

/// Runs `remito keys` with these words, and returns a client with the token that it printed.
async fn key(app: &App, words: &str) -> Client {
    let printed = app.command(&["keys"].into_iter().chain(words.split(' ')).collect::<Vec<_>>()).await.succeeded();
    assert!(printed.starts_with("rmt_") && printed.lines().count() == 1, "{printed}");
    app.with_token(printed.trim())
}

/// What `keys list` says of the one key.
async fn listed(app: &App) -> Value {
    let keys = app.command(&["keys", "list", "--json"]).await.json()["keys"].take();
    assert_eq!(keys.as_array().unwrap().len(), 1, "{keys}");
    keys[0].clone()
}

fn with(mut message: Value, fields: Value) -> Value {
    lay_over(&mut message, &fields);
    message
}

async fn metric(app: &App, name: &str) -> u64 {
    let page = app.get("/metrics").await.text;
    page.lines().find_map(|line| line.strip_prefix("remito_")?.strip_prefix(name)).unwrap().trim().parse().unwrap()
}
