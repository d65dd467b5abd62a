//! Who may send, and how much.

use serde_json::json;

use super::{Served, Session, login};
use crate::harness::{Database, eventually};

const MAIL_FROM: &str = "MAIL FROM:<club@example.org>\r\n";

#[tokio::test]
async fn it_takes_a_key_that_may_send_and_nobody_else() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({"smtp": {"networks": {"10.0.4.0/24": "shop"}}})).await;
    let support = served.command(&["keys", "create", "desk", "--role", "support"]).await.succeeded();
    let mut stranger = served.stranger().await;
    stranger.expect(MAIL_FROM, "530 5.7.0").await;
    stranger.expect("RCPT TO:<ana@example.com>\r\n", "503").await;
    stranger.expect("DATA\r\n", "503").await;
    for token in ["wrong", support.trim(), ""] {
        stranger.expect(login(token), "535 5.7.8").await;
    }
    stranger.expect("", "421").await;
    assert_eq!(served.metric("smtp_failed_logins_total").await, 3);

    let mut shop = served.shop().await;
    shop.send(&["ana@example.com"], "Hello").await;
    served.command(&["keys", "revoke", "shop"]).await.succeeded();
    shop.expect(MAIL_FROM, "530").await;
    assert!(!served.process.output().contains(&served.token));
}

#[tokio::test]
async fn a_listed_network_needs_no_login_once_its_key_exists() {
    let database = Database::sqlite();
    let networks = json!({"127.0.0.0/8": "shop", "127.0.0.1": "statements"});
    let served = Served::start(&database, json!({"smtp": {"networks": networks}})).await;
    let mut module = served.stranger().await;
    module.expect(MAIL_FROM, "451").await;
    assert!(served.command(&["doctor"]).await.stdout.contains("remito keys create statements"));
    served.command(&["keys", "create", "statements", "--role", "send"]).await.succeeded();
    eventually("the key is seen", async || module.say(MAIL_FROM).await.starts_with("250").then_some(())).await;
    module.expect("RSET\r\n", "250").await;
    assert_eq!(served.message(&module.send(&["ana@example.com"], "Hello").await).await["source"], "statements");
    module.expect(format!("POST / HTTP/1.1\r\n\r\n{MAIL_FROM}"), "421").await;
    assert_eq!(module.say("").await, "");
}

#[tokio::test]
async fn each_limit_has_a_clear_refusal_and_the_session_goes_on() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({"smtp": {"max_connections": 2}})).await;
    let (mut shop, mut other) = (served.shop().await, served.shop().await);
    Session::open(served.port).await.expect("", "421 4.3.2").await;
    let offered = shop.expect("EHLO again\r\n", "250").await;
    for extension in ["PIPELINING", "SIZE 31457280", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", "AUTH PLAIN LOGIN"]
    {
        assert!(offered.contains(extension), "{offered}");
    }
    shop.expect(format!("NOOP {}\r\n", "x".repeat(20_000)), "500 5.5.2").await;
    shop.expect("MAIL FROM:<> SIZE=31457281\r\n", "552 5.3.4").await;
    let large = format!("{}\r\n", "x".repeat(998)).repeat(31_500);
    assert!(shop.offer(&["ana@example.com"], large).await.starts_with("552 5.3.4"));

    shop.expect(MAIL_FROM, "250").await;
    for number in 0..=1000 {
        shop.expect(format!("RCPT TO:<{number}@example.com>\r\n"), if number < 1000 { "250" } else { "452 4.5.3" })
            .await;
    }
    shop.expect("DATA\r\n", "354").await;
    shop.expect("X-Remito-Send-At: 2099-01-01T00:00:00Z\r\n\r\nHello\r\n.\r\n", "250").await;
    assert_eq!(database.count("remito_messages").await, 1000);

    for _ in 0..20 {
        other.expect("WHAT\r\n", "500").await;
    }
    other.expect("", "421 4.7.0").await;
}

#[tokio::test]
async fn an_idle_client_is_closed_and_a_stop_finishes_the_mail_in_progress() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({"smtp": {"idle_timeout": "1ms"}})).await;
    let mut idle = Session::open(served.port).await;
    idle.expect("", "220").await;
    idle.expect("", "421 4.4.2").await;

    let database = Database::sqlite();
    let mut served = Served::start(&database, json!({})).await;
    let (mut sending, mut waiting) = (served.shop().await, served.shop().await);
    sending.address(&["ana@example.com"]).await;
    served.process.signal("TERM").await;
    waiting.expect("", "421 4.3.2").await;
    sending.expect("Hello\r\n.\r\n", "250 2.0.0 queued as").await;
    assert!(served.process.child.wait().await.unwrap().success());
}

#[test]
fn settings_that_would_open_the_relay_are_refused() {
    for (networks, why) in
        [("'0.0.0.0/0' = 'a'", "without a login"), ("'10.0.4/24' = 'a'", "10.0.4/24"), ("'::1' = 'cli'", "reserved")]
    {
        let fault = remito::Config::from_toml(&format!("smtp.networks = {{ {networks} }}")).unwrap_err().to_string();
        assert!(fault.starts_with("smtp.networks: ") && fault.contains(why), "{fault}");
    }
    remito::Config::from_toml("smtp.networks = '10.0.4.0/24=statements, fd00::/8=shop'").unwrap();
}
