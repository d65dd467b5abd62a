//! Reports that come back by mail.

use serde_json::{Value, json};

use super::{Served, through_relay};
use crate::harness::{Database, Ran, email, lay_over, remito};
use crate::providers::counterparts::fixtures;
use crate::providers::counterparts::mail_server::MailServer;
use crate::providers::counterparts::postfix::Postfix;

fn report(name: &str, sender: &str) -> String {
    std::fs::read_to_string(fixtures::path(&format!("smtp/reports/{name}.eml"))).unwrap().replace("@SENDER@", sender)
}

/// A message to Ana that the relay has taken: its ID, and its envelope's sender.
async fn handed_over(served: &Served, server: &mut MailServer) -> (String, String) {
    let id = served.submit(email("ana@example.com")).await;
    let sender = server.next_report().await["sender"].as_str().unwrap().to_owned();
    served.reaches(&id, "SENT/handed_over").await;
    (id, sender)
}

async fn suppressed(served: &Served) -> Vec<Value> {
    let page = served.get("/v1/suppressions").await.expect(200);
    page["suppressions"].as_array().unwrap().iter().map(|entry| entry["recipient"].clone()).collect()
}

async fn pipe(served: &Served, database: &Database, report: &str) -> Value {
    let input = std::fs::File::open(database.write_file("report.eml", report)).unwrap();
    Ran::of(remito().arg("--config").arg(&served.config_file).args(["bounce", "--json"]).stdin(input)).await.json()
}

on_both_databases! {
    async fn a_report_corrects_its_message_and_only_a_hard_bounce_suppresses(database: &Database) {
        let Some(mut server) = MailServer::start(&[]).await else { return };
        let served = Served::start(database, through_relay(server.port)).await;
        let mut relay = served.stranger().await;
        for (name, standing) in [
            ("status-delayed", "SENT/handed_over"),
            ("automatic-reply", "SENT/handed_over"),
            ("from-a-person", "SENT/handed_over"),
            ("status-full", "BOUNCED/soft"),
            ("status-someone-else", "BOUNCED/soft"),
            ("plain-exim", "BOUNCED/hard"),
        ] {
            assert_eq!(suppressed(&served).await, [""; 0]);
            let (id, sender) = handed_over(&served, &mut server).await;
            assert!(relay.offer(&[&sender.to_uppercase()], report(name, "")).await.starts_with("250"));
            assert_eq!(served.standing(&id).await, standing, "{name}");
        }
        assert_eq!(suppressed(&served).await, ["ana@example.com"]);
        assert_eq!(served.metric("bounce_reports_total{result=\"unreadable\"}").await, 1);
    }

    async fn a_forged_report_is_counted_and_a_complaint_finds_the_address_that_it_quotes(database: &Database) {
        let Some(mut server) = MailServer::start(&[]).await else { return };
        let served = Served::start(database, through_relay(server.port)).await;
        let (id, sender) = handed_over(&served, &mut server).await;
        let forged = format!("bounces+{}-{}@notify.example.org", id.replace('-', ""), "0".repeat(16));
        let mut stranger = served.stranger().await;
        stranger.expect("MAIL FROM:<>\r\n", "250").await;
        stranger.expect(format!("RCPT TO:<{forged}>\r\n"), "550").await;
        stranger.expect("RCPT TO:<ana@example.com>\r\n", "530").await;
        stranger.expect("DATA\r\n", "554").await;
        stranger.expect("RSET\r\n", "250").await;
        stranger.offer(&["bounces@notify.example.org"], report("complaint", &forged)).await;
        assert_eq!(served.metric("bounce_reports_total{result=\"forged\"}").await, 2);
        assert_eq!(pipe(&served, database, &report("status-unknown-user", &forged)).await["result"], "forged");
        assert_eq!(database.count("remito_unmatched_events").await, 1);
        assert_eq!(suppressed(&served).await, [""; 0]);

        stranger.offer(&["bounces@notify.example.org"], report("complaint", &sender)).await;
        assert_eq!(suppressed(&served).await, ["ana@example.com"]);
        assert_eq!(served.standing(&id).await, "SENT/handed_over");
        for result in ["applied", "duplicate"] {
            let piped = pipe(&served, database, &report("status-unknown-user", &sender)).await;
            assert_eq!(piped, json!({"result": result, "message_id": id}));
        }
        assert_eq!(served.standing(&id).await, "BOUNCED/hard");
    }
}

#[tokio::test]
async fn a_mail_server_is_told_to_keep_a_report_that_could_not_be_stored() {
    let mut command = remito();
    let ran = command.arg("bounce").env("REMITO_DATABASE_URL", "sqlite:///no/such/folder/remito.db").output().await;
    assert_eq!(ran.unwrap().status.code(), Some(75));
}

#[tokio::test]
async fn a_real_postfix_bounces_a_message_back() {
    let Some(server) = MailServer::start(&[]).await else { return };
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings =
        format!("relay_recipient_maps=\ntransport_maps=inline:{{notify.example.org=smtp:[127.0.0.1]:{port}}}");
    let Some(postfix) = Postfix::with(server.port, &settings).await else { return };
    let (database, mut settings) = (Database::sqlite(), through_relay(postfix.port));
    lay_over(&mut settings, &json!({"smtp": {"listen": format!("127.0.0.1:{port}")}}));
    let served = Served::start(&database, settings).await;
    for (to, standing, cause) in
        [("nobody", "BOUNCED/hard", "no_such_recipient"), ("policy", "BOUNCED/soft", "spam_policy")]
    {
        let id = served.submit(email(&format!("{to}@example.com"))).await;
        assert_eq!(served.reaches(&id, standing).await["cause"], cause);
    }
    assert_eq!(suppressed(&served).await, ["nobody@example.com"]);
}
