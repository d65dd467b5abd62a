//! What applications test and build with: `remito test-server`, `remito schema pending` and generated clients.

mod clients;
mod clock;
mod databases;
mod document;
mod pending_table;
mod providers;
mod server;

use std::ops::Deref;
use std::path::Path;

use remito::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Answer, Client, Database, Process, remito, to_toml};

/// A running `remito test-server`. It derefs to a [`Client`] with its token.
struct TestServer {
    process: Process,
    client: Client,
}

impl Deref for TestServer {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

fn test_server() -> Command {
    let mut command = remito();
    command.args(["test-server", "--listen", "127.0.0.1:0"]);
    command
}

/// The command, with these settings in a file in `folder`.
fn test_server_with(folder: &Path, settings: &Value) -> Command {
    let (mut command, file) = (test_server(), folder.join("settings.toml"));
    std::fs::write(&file, to_toml(settings)).unwrap();
    command.arg("--config").arg(file);
    command
}

fn on(database: &Database, mut command: Command) -> Command {
    command.env("REMITO_DATABASE_URL", &database.url);
    command
}

impl TestServer {
    async fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let client = Client::new(&process.word_after("url=").await, &process.word_after("token=").await);
        Self { process, client }
    }

    async fn on(database: &Database) -> Self {
        Self::start(&mut on(database, test_server())).await
    }

    /// Ends it as a script would, so that it removes its folder.
    async fn stop(mut self) {
        assert!(self.process.terminate().await, "{}", self.process.output());
    }

    async fn advance(&self, by: &str) -> Timestamp {
        time_in(&self.post("/sandbox/clock", json!({"advance": by})).await.expect(200))
    }

    async fn now(&self) -> Timestamp {
        time_in(&self.get("/sandbox/clock").await.expect(200))
    }

    async fn reset(&self) {
        Answer::to(self.request(Method::POST, "/sandbox/reset")).await.expect(200);
    }

    async fn set_faults(&self, faults: Value) -> Answer {
        Answer::to(self.request(Method::PUT, "/sandbox/faults").json(&faults)).await
    }

    /// The requests that the sandbox accepted.
    async fn received(&self) -> Vec<Value> {
        let ledger = self.get("/sandbox/ledger").await.expect(200);
        ledger.as_array().unwrap().iter().map(|entry| entry["request"].clone()).collect()
    }
}

fn time_in(reading: &Value) -> Timestamp {
    reading["now"].as_str().unwrap().parse().unwrap()
}

/// A message with more fields.
fn with(mut message: Value, fields: Value) -> Value {
    crate::harness::lay_over(&mut message, &fields);
    message
}
