//! Starting the test server, its routes, and resets.

use std::path::Path;
use std::process::Stdio;
use std::time::SystemTime;

use remito::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::{TestServer, on, test_server, with};
use crate::harness::{Answer, App, Client, Database, Process, Ran, email, remito};

#[tokio::test]
async fn with_no_settings_it_says_where_it_is_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = TestServer::start(test_server().current_dir(&folder).env("TMPDIR", folder.path())).await;
    let id = server.submit(email("ana@example.com")).await;
    server.advance("0s").await;
    assert_eq!(server.standing(&id).await, "SENT");
    assert_eq!(server.received().await[0]["subject"], "Your booking");
    assert_eq!(server.get("/sandbox/calls").await.expect(200)[0]["reference"], id);
    let database_url = server.process.word_after("database_url=").await;
    assert!(Path::new(database_url.strip_prefix("sqlite://").unwrap()).exists());

    server.stop().await;
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn it_renders_templates_and_plays_replies() {
    let (folder, templates) =
        (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/templates"));
    let server =
        TestServer::start(&mut super::test_server_with(folder.path(), &json!({"templates": {"dir": templates}}))).await;
    let mut code = json!({"channel": "sms", "to": "+525500000101", "template": {"name": "login_code"}, "fallback": [{"channel": "whatsapp"}]});
    assert_eq!(server.post("/v1/messages", code.clone()).await.field_at_fault(422), "template.variables.code");
    code["template"]["variables"] = json!({"code": "007"});
    server.submit(code.clone()).await;
    server.advance("0s").await;
    assert_eq!(server.received().await[0]["text"], "007 is your login code. Do not share it.");

    server
        .post("/sandbox/replies", json!({"channel": "sms", "from": "+525500000101", "text": "STOP"}))
        .await
        .expect(200);
    let held = server.post("/v1/messages", code).await.expect(202);
    assert_eq!([&held["cause"], &held["fell_back_to"]], [&json!("opted_out"), &Value::Null]);

    server.post("/v1/suppressions", json!({"recipient": "+525500000101", "channel": "sms"})).await;
    server.delete("/v1/suppressions/+525500000101").await.expect(200);
    assert_eq!(server.get("/v1/suppressions").await.expect(200)["suppressions"][0]["reason"], "opt_out");
}

#[tokio::test]
async fn as_json_it_prints_one_line_and_takes_its_address_and_token_from_variables() {
    let database = Database::sqlite();
    let mut command = on(&database, remito());
    command.env("REMITO_LISTEN", "127.0.0.1:0").env("REMITO_ADMIN_TOKEN", "ours").args(["test-server", "--json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let ready: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(ready, json!({"url": ready["url"], "token": "ours"}));
    Client::new(ready["url"].as_str().unwrap(), "ours").submit(email("ana@example.com")).await;
}

#[tokio::test]
async fn bad_input_is_refused_by_name_and_changes_nothing() {
    let database = Database::sqlite();
    let server = TestServer::on(&database).await;
    for (body, field) in [
        (json!({}), "advance"),
        (json!({"advance": "soon"}), "advance"),
        (json!({"advance": 7200}), "advance"),
        (json!({"advance": "-2h"}), "advance"),
        (json!({"advance": "40000d"}), "advance"),
        (json!({"advance": "99999999999999999999h"}), "advance"),
        (json!({"advance": "2h", "to": "noon"}), "to"),
        (json!(["2h"]), "body"),
    ] {
        assert_eq!(server.post("/sandbox/clock", body.clone()).await.field_at_fault(422), field, "{body}");
    }
    Answer::to(server.request(Method::POST, "/sandbox/clock").body("{")).await.field_at_fault(422);
    assert!(server.now().await <= Timestamp::from(SystemTime::now()));
    for (faults, field) in
        [(json!({"outage": "often"}), "outage"), (json!({"fail": 50}), "fail"), (json!({"x": 1}), "x")]
    {
        assert_eq!(server.set_faults(faults).await.field_at_fault(422), field);
    }
    assert_eq!(server.get("/sandbox/faults").await.expect(200)["fail"], 0.0);
    assert_eq!(server.get("/sandbox/reset").await.expect(405)["status"], 405);
    assert_eq!(server.get("/sandbox/other").await.expect(404)["status"], 404);
    assert!(Ran::of(test_server().args(["--like", "pigeon"])).await.failed().contains("postmark"));
}

#[tokio::test]
async fn serve_has_none_of_its_routes() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let (_process, client) = Process::serve(&app.config_file).await;
    for path in ["/sandbox/reset", "/sandbox/clock", "/sandbox/ledger", "/sandbox/faults"] {
        client.post(path, json!({"advance": "2h"})).await.expect(404);
    }
}

#[tokio::test]
async fn the_example_test_passes() {
    let binaries = Path::new(env!("CARGO_BIN_EXE_remito")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/test_orders.py")).env("PATH", path);
    match python.env("PYTHONDONTWRITEBYTECODE", "1").output().await {
        Ok(ran) => {
            let report = String::from_utf8_lossy(&ran.stderr);
            assert!(ran.status.success() && report.contains("Ran 3 tests"), "{report}");
        }
        Err(_) => crate::harness::skip("there is no python3"),
    }
}

on_both_databases! {
    async fn a_reset_leaves_only_the_keys_and_the_applications_own_tables(database: &Database) {
        database.run("CREATE TABLE remito_items (id bigint); INSERT INTO remito_items VALUES (1)").await;
        let server = TestServer::on(database).await;
        let token = Ran::of(on(database, remito()).args(["keys", "create", "shop", "--role", "send"])).await.succeeded();
        let (shop, keyed) = (server.with_token(token.trim()), |to| with(email(to), json!({"idempotency_key": "one"})));
        let bounced = shop.submit(keyed("bounce@example.com")).await;
        server.advance("2h").await;
        server.submit(email("hang@example.com")).await;
        server.advance("0s").await;
        server.set_faults(json!({"outage": "unauthorized"})).await.expect(200);
        server.submit(email("ana@example.com")).await;
        server.advance("0s").await;
        assert_eq!(server.provider("sandbox").await["state"], "blocked");
        server.post("/v1/providers/sandbox/pause", json!({})).await.expect(200);
        database.run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'Hi')").await;

        server.reset().await;
        assert!(server.advance("0s").await <= Timestamp::from(SystemTime::now()));
        server.get(&format!("/v1/messages/{bounced}")).await.expect(404);
        assert!(server.stats().await["states"].as_object().unwrap().values().all(|count| count == 0));
        assert_eq!(server.get("/v1/suppressions").await.expect(200)["suppressions"], json!([]));
        assert_eq!(server.get("/sandbox/calls").await.expect(200), json!([]));
        assert_eq!(server.get("/sandbox/faults").await.expect(200)["outage"], Value::Null);
        assert_eq!(server.provider("sandbox").await["state"], "healthy");
        let id = shop.submit(keyed("ana@example.com")).await;
        server.advance("0s").await;
        assert_eq!((server.standing(&id).await.as_str(), server.received().await.len()), ("SENT", 1));
        assert_eq!(database.count("remito_items").await, 1);
    }

    async fn requests_that_meet_a_reset_or_a_move_of_the_clock_are_all_answered(database: &Database) {
        let server = TestServer::on(database).await;
        let submit = async { for _ in 0..60 { server.submit(email("ana@example.com")).await; } };
        let reset = async { for _ in 0..4 { server.reset().await; } };
        let advance = async { for _ in 0..4 { server.advance("0s").await; } };
        tokio::join!(submit, reset, advance);
        server.advance("0s").await;
        let stats = server.stats().await;
        assert_eq!((&stats["states"]["SENT"], &stats["events_kept_aside"]), (&json!(server.received().await.len()), &json!(0)));
    }
}

#[tokio::test]
async fn it_takes_mail_before_and_after_a_reset() {
    let mut server = TestServer::start(test_server().env("REMITO_SMTP__LISTEN", "127.0.0.1:0")).await;
    let port = server.process.word_after("smtp=127.0.0.1:").await.parse().unwrap();
    for _ in 0..2 {
        let mut session = crate::smtp_in::Session::open(port).await;
        session.expect("", "220").await;
        session.expect(crate::smtp_in::login(&server.token), "235").await;
        session.send(&["ana@example.com"], "Message-ID: <1@club>\r\n\r\nHello").await;
        server.advance("0s").await;
        assert_eq!(server.count("SENT").await, 1);
        server.post("/sandbox/reset", json!({})).await.expect(200);
    }
    server.stop().await;
}
