//! A mail that came by SMTP, at the providers that take it as it was written.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::bench::{self, Bench};
use super::counterparts::account::Account;
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::stand_in::Seen;
use crate::domain::message::content::RawMail;

const HEAD: &str = "To: coach@example.com\r\nMessage-ID: <812@club>\r\nSubject: Señal\r\n\
    X-SES-Configuration-Set: other\r\nX-Mailgun-Drop-Message: yes\r\n";

async fn request_for(account: Account, body: &[u8]) -> Seen {
    let bench = Bench::new(account);
    let mut message = bench.message(&json!({}));
    message.content.raw = Some(Arc::new(RawMail { head: HEAD.to_owned(), body: body.to_vec() }));
    assert!(bench.provider.abilities().takes_raw_mail);
    bench.api.answer_once(account.acceptance());
    bench::send(&*bench.provider, &message).await;
    bench.api.last_request()
}

fn assert_is_the_mail(sent: &str, without: &str) {
    for expected in [
        "To: coach@example.com\r\n",
        "Subject: =?utf-8?b?U2XDsWFs?=\r\n",
        "\r\nDate: ",
        "\r\nFrom: ",
        "\r\n\r\nas written\r\n",
    ] {
        assert!(sent.contains(expected), "{expected:?} is not in {sent}");
    }
    assert!(!sent.contains(without), "{sent}");
}

#[cfg(feature = "aws")]
#[tokio::test]
async fn ses_gets_it_with_one_destination_if_it_is_ascii() {
    let sent = request_for(Account::Ses, b"as written\r\n").await.json();
    assert_eq!(sent["Destination"].to_string().matches('@').count(), 1);
    let mail = BASE64_STANDARD.decode(sent["Content"]["Raw"]["Data"].as_str().unwrap()).unwrap();
    assert_is_the_mail(&String::from_utf8(mail).unwrap(), "X-SES");
    assert!(request_for(Account::Ses, b"\xf3\r\n").await.json()["Content"]["Simple"].is_object());
}

#[tokio::test]
async fn mailgun_gets_it_with_one_recipient_and_makes_its_own_id() {
    let seen = request_for(Account::Mailgun, b"as written\r\n").await;
    assert!(seen.line.ends_with("/messages.mime"));
    let sent = seen.text();
    assert_is_the_mail(&sent, "Drop-Message");
    assert!(sent.contains(&format!("\"v:outbox_id\"\r\n\r\n{OUR_ID}")) && !sent.contains("812@club"), "{sent}");
}
