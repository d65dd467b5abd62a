//! A key's scope and quota, and the limit for a recipient, hold for mail too.

use serde_json::json;

use super::{Served, Session, login};
use crate::harness::{Database, email};

/// A session with a new key that has these flags, and its token.
async fn logged_in(served: &Served, name: &str, flags: &str) -> (Session, String) {
    let words: Vec<_> = ["keys", "create", name, "--role", "send"].into_iter().chain(flags.split(' ')).collect();
    let token = served.command(&words).await.succeeded().trim().to_owned();
    let mut session = served.stranger().await;
    session.expect(login(&token), "235").await;
    (session, token)
}

fn mail(headers: &str) -> String {
    format!("{headers}\r\nSubject: Hi\r\n\r\nHello")
}

on_both_databases! {
    async fn a_mail_fits_in_the_quota_whole_or_is_deferred_whole(database: &Database) {
        let served = Served::start(database, json!({})).await;
        let (mut session, token) = logged_in(&served, "club", "--quota 3/day").await;
        let (two, first) = (["ana@example.com", "bo@example.com"], mail("Message-ID: <1@example.org>"));
        let id = session.send(&two, &first).await;
        let deferred = session.offer(&["nobody", two[0], two[1]], mail("X-Other: 1")).await;
        assert!(deferred.starts_with("451 4.7.0 this key's quota is spent"), "{deferred}");
        assert_eq!(database.count("remito_messages").await, 2);
        session.send(&["cy@example.com", two[0], two[1]], &first).await;
        assert_eq!(session.send(&two, &first).await, id);
        served.with_token(&token).post("/v1/messages", email("di@example.com")).await.expect(429);

        session.expect("MAIL FROM:<club@example.org>\r\n", "250").await;
        for (number, reply) in ["250", "250", "250", "452 4.5.3"].iter().enumerate() {
            session.expect(format!("RCPT TO:<{number}@example.com>\r\n"), reply).await;
        }
    }
}

#[tokio::test]
async fn a_mail_outside_the_scope_is_refused_wherever_it_names_its_sender() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({})).await;
    let (mut session, _) = logged_in(&served, "club", "--from news@example.org --max-priority normal").await;
    for (headers, field) in [
        ("From: ceo@example.org", "from"),
        // The envelope's sender stands in.
        ("X-Other: 1", "from"),
        ("From: news@example.org\r\nFrom: ceo@example.org", "headers.From"),
        ("From: news@example.org, ceo@example.org", "headers.From"),
        ("From: =?utf-8?q?ceo=40example=2Eorg?= <news@example.org>", "from"),
        ("From: news@example.org\r\nSender: ceo@example.org", "headers.Sender"),
        ("From: news@example.org\r\nResent-From: ceo@example.org", "headers.Resent-From"),
        ("From: news@example.org\r\nX-Remito-Priority: high", "priority"),
    ] {
        let reply = session.offer(&["ana@example.com"], mail(headers)).await;
        assert!(reply.starts_with(&format!("550 5.7.1 {field}: is outside")), "{reply} for {headers}");
    }
    let (mut texts, _) = logged_in(&served, "texts", "--channels sms").await;
    assert!(texts.offer(&["ana@example.com"], mail("X-Other: 1")).await.starts_with("550 5.7.1 channel:"));
    assert_eq!(database.count("remito_messages").await, 0);
    session.send(&["ana@example.com"], mail("From: =?utf-8?q?Club_N=C3=B3rdico?=\r\n <News@example.org>")).await;
}

#[tokio::test]
async fn a_recipient_past_their_limit_is_recorded_and_the_others_get_the_mail() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({"facade": {"per_recipient": {"email": "1/hour"}}})).await;
    let (mut session, second) = (served.shop().await, mail("Message-ID: <2@example.org>"));
    session.send(&["ana@example.com"], mail("Message-ID: <1@example.org>")).await;
    let id = session.send(&["ANA@Example.com", "bo@example.com"], &second).await;
    assert_eq!(served.message(&id).await["cause"], "recipient_limit_reached");
    assert_eq!(session.send(&["ana@example.com", "bo@example.com"], &second).await, id);
    assert_eq!((database.count("remito_messages").await, served.count("DEAD_LETTER").await), (3, 1));
}
