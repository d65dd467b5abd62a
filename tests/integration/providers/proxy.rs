//! The binary, with a proxy in its environment.

use remito::sandbox::WEBHOOK_SECRET;
use serde_json::json;

use super::counterparts::stand_in::{Answer, StandIn};
use crate::harness::{ADMIN_TOKEN, Client, Database, Process, email, eventually, remito, to_toml};

#[tokio::test]
async fn a_provider_and_a_subscriber_on_loopback_are_reached_directly() {
    let (database, [proxy, gateway, subscriber]) = (Database::sqlite(), [(); 3].map(|()| StandIn::start(None)));
    gateway.answer_with(|_| Answer::new(422, ""));
    let settings = json!({
        "database_url": database.url,
        "listen": "127.0.0.1:0",
        "environment": "production",
        "admin_token": ADMIN_TOKEN,
        "providers": {"main": {"kind": "gateway", "base_url": gateway.url}},
        "callbacks": {"shop": {"url": subscriber.url.replace("127.0.0.1", "localhost"), "secret": WEBHOOK_SECRET}},
    });
    let mut command = remito();
    command.arg("serve").arg("--config").arg(database.write_file("remito.toml", to_toml(&settings)));
    command.envs([("HTTP_PROXY", &*proxy.url), ("ALL_PROXY", &proxy.url), ("NO_PROXY", "")]);
    let mut process = Process::spawn(&mut command);
    let client = Client::new(&format!("http://{}", process.word_after("listening address=").await), ADMIN_TOKEN);

    client.submit(email("ana@example.com")).await;
    eventually("the callback is posted", async || subscriber.requests().pop().or(proxy.requests().pop())).await;
    assert_eq!((gateway.requests().len(), proxy.lines()), (1, vec![]));
}
