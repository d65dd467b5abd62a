//! The real binary as a server: the demo, its logs, and stopping it.

use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::harness::{ADMIN_TOKEN, Client, Database, Process, Ran, email, eventually, gateway, remito, to_toml};

on_both_databases! {
    async fn sigterm_finishes_the_calls_in_flight_and_logs_hold_ids_but_no_content(database: &Database) {
        let mut options = Options::default();
        options.faults.latency_ms = 1500;
        let sandbox = Sandbox::start(options).await.unwrap();
        let settings = json!({
            "database_url": database.url, "listen": "127.0.0.1:0", "environment": "production", "log_format": "json",
            "admin_token": ADMIN_TOKEN, "providers": {"main": gateway(&sandbox)},
        });
        let mut server = Process::spawn(remito().arg("serve").arg("--config").arg(database.write_file("remito.toml", to_toml(&settings))));
        let address = server.word_after(r#""address":""#).await;
        let client = Client::new(&format!("http://{}", address.split('"').next().unwrap()), ADMIN_TOKEN);
        let id = client.submit(email("ana@example.com")).await;
        eventually("the call is in flight", async || sandbox.ledger().pop()).await;
        assert!(server.terminate().await);
        assert_eq!(database.column::<String>("SELECT state FROM remito_open").await, ["QUEUED"]);

        server.word_after("stopped").await;
        let log = server.output();
        let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let correlation_id = &sandbox.ledger()[0].correlation_id;
        assert!(lines.iter().any(|line| line["message_id"] == id && line["correlation_id"] == *correlation_id), "{log}");
        for secret in [ADMIN_TOKEN, "whsec_", "ana@", "Court 2", "Your booking"] {
            assert!(!log.contains(secret), "{log}");
        }
    }
}

#[tokio::test]
async fn the_demo_shows_each_fate_and_its_printed_commands_work() {
    let empty = Database::sqlite();
    let mut demo = Process::spawn(remito().current_dir(empty.folder()).args(["demo", "--listen", "127.0.0.1:0"]));
    demo.word_after("Ctrl-C").await;
    let printed = demo.output();
    let line = |part: &str| {
        printed.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part} in {printed}"))
    };
    for (recipient, standing) in [
        ("lost@", "SENT"),
        ("flaky@", "SENT"),
        (" bounce@", "BOUNCED/hard"),
        ("fail@", "DEAD_LETTER/exhausted"),
        ("in Spanish", "SENT"),
        ("in English", "BOUNCED/soft"),
        ("ben@", "SENT"),
    ] {
        assert!(line(recipient).contains(standing), "{printed}");
    }
    let paste = async |command: &str| Ran::of(tokio::process::Command::new("sh").args(["-c", command])).await;
    if !paste("command -v curl").await.success {
        return crate::harness::skip("curl is not installed");
    }
    let accepted = paste(line("curl ")).await.json();
    assert_eq!(accepted["state"], "PENDING");
    let trace = format!("{} --json", line("trace you@"));
    let sent =
        async || Some(paste(&trace).await.json()["messages"][0].take()).filter(|message| message["state"] == "SENT");
    let sent = eventually("it is sent", sent).await;
    let by_correlation_id = line("trace you@").replace("you@example.com", sent["correlation_id"].as_str().unwrap());
    assert!(paste(&by_correlation_id).await.succeeded().contains(accepted["id"].as_str().unwrap()));
    assert!(demo.terminate().await);
}
