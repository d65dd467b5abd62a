//! The `smtp` provider, against a real server.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::bench::{self, PROVIDER_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, changed, full_email, outgoing};
use super::counterparts::authority::Authority;
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::mail_server::MailServer;
use super::counterparts::stand_in::reserved_port;
use crate::clock::Clock;
use crate::domain::attempt::{Outcome, OutcomeKind, Reply};
use crate::domain::cause::Cause;
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::{Diagnosis, Provider};

const LOGIN: &str = "ana%40example.org:p%40ss%2Fword";

struct Client {
    provider: Arc<dyn Provider>,
    clock: Clock,
}

impl Client {
    fn new(url: &str, trusted: Option<&Authority>) -> Self {
        let ca_file = trusted.map(|authority| format!("ca_file = {:?}", authority.file())).unwrap_or_default();
        let (settings, clock) =
            (format!("kind = 'smtp'\nurl = '{url}'\nfrom = 'notify@example.org'\n{ca_file}"), bench::clock());
        Self { provider: bench::build(&settings, &clock).unwrap(), clock }
    }

    async fn send(&self, changes: Value) -> Reply {
        let usual = json!({"channel": "email", "to": "ada@example.com", "text": "Thanks."});
        bench::send(&*self.provider, &outgoing(&changed(usual, &changes))).await
    }

    async fn send_to(&self, local_part: &str) -> Outcome {
        self.send(json!({"to": format!("{local_part}@example.com")})).await.outcome
    }
}

async fn plain(options: &[&OsStr]) -> Option<(MailServer, Client)> {
    let server = MailServer::start(options).await?;
    let client = Client::new(&format!("smtp://127.0.0.1:{}", server.port), None);
    Some((server, client))
}

/// A server that wants a login, with TLS of the given `mode`.
async fn secure(mode: &str, authority: &Authority) -> Option<MailServer> {
    let [certificate, key] = authority.issue_files("127.0.0.1");
    let login = "--login=ana@example.org:p@ss/word";
    MailServer::start(&[mode.as_ref(), certificate.as_ref(), key.as_ref(), login.as_ref()]).await
}

#[tokio::test]
async fn accents_and_an_attachment_are_parsed_back() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let reply = client.send(full_email()).await;
    assert_eq!(reply.outcome, Outcome::Accepted(format!("{OUR_ID}@example.org").as_str().into()));
    assert_eq!(reply.detail.unwrap(), "2.0.0 Queued as 4F2A");

    let mail = server.next_report().await;
    assert_eq!(mail["sender"], "club@example.org");
    let recipients = ["ana@xn--seal-hqa.example", "coach@example.com", "captain@example.com", "audit@example.org"];
    assert_eq!(mail["recipients"], json!(recipients));
    let headers = json!({
        "Date": "Thu, 01 Jan 2026 00:00:00 +0000",
        "Message-ID": format!("<{OUR_ID}@example.org>"),
        "From": "Club Ñandú <club@example.org>",
        "To": "\"Núñez, Ana\" <ana@xn--seal-hqa.example>",
        "Cc": "coach@example.com, captain@example.com",
        "Reply-To": "desk@example.org",
        "Subject": "Cancha \"2\" a las 18:00 ✓",
        "X-Booking": "812",
        "X-Outbox-Id": OUR_ID,
        "MIME-Version": "1.0",
    });
    assert_eq!(changed(mail["headers"].clone(), &json!({"Content-Type": null})), headers);
    assert_eq!((&mail["text"], &mail["html"]), (&json!("Hola, señora.\r\n.\r\nAdiós"), &full_email()["html"]));
    assert_eq!((&mail["attachments"], &mail["defects"]), (&full_email()["attachments"], &json!([])));
}

#[tokio::test]
async fn awkward_text_stays_text() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let subjects =
        ["ñ".repeat(700), "word ".repeat(300) + "end", "x".repeat(2000), "=?utf-8?q?hi?= ñ  two spaces".to_owned()];
    let filenames =
        ["a\"; filename=\"b.exe", "back\\slash; x=y.txt", &"año ".repeat(40).replace(' ', "_"), "100%25.txt"];
    for (subject, filename) in subjects.iter().zip(filenames) {
        let text = format!(".\r.\rMAIL FROM:<a@example.com>\r\n.\r\n{} ", "long".repeat(2000));
        let file = json!([{"filename": filename, "content_type": "text/plain", "content": "YQpiDQ=="}]);
        let to = r#""Bcc: \"x\" <y@example.com>, z" <ada@example.com>"#;
        let message = json!({"to": to, "subject": subject, "text": text, "attachments": file});
        let reply = client.send(message).await;
        assert_eq!(reply.outcome.kind(), OutcomeKind::Accepted, "{reply:?}");
        let mail = server.next_report().await;
        assert_eq!((&mail["recipients"], &mail["headers"]["To"]), (&json!(["ada@example.com"]), &json!(to)));
        assert_eq!(mail["headers"]["Subject"], *subject);
        assert_eq!((&mail["text"], &mail["attachments"]), (&json!(text), &file));
    }
}

#[tokio::test]
async fn each_refusal_has_its_outcome_and_the_next_message_is_unharmed() {
    let Some((_server, client)) = plain(&[]).await else { return };
    for (recipient, outcome, label, cause) in [
        ("nobody", Outcome::Rejected(Some(SuppressionCause::HardBounce)), "550 5.1.1", Cause::NoSuchRecipient),
        ("policy", REJECTED, "550 5.7.1", Cause::SpamPolicy),
        ("greylisted", RECIPIENT_FAILED, "450 4.7.1", Cause::RecipientUnreachable),
        ("disk", PROVIDER_FAILED, "451 4.3.0", Cause::ProviderError),
        ("hurried", Outcome::Throttled, "454", Cause::RateLimited),
        ("quota", Outcome::Blocked, "554", Cause::QuotaSpent),
        ("hang-up", Outcome::Unknown, "connection lost", Cause::ConnectionLost),
    ] {
        let reply = client.send(json!({"to": format!("{recipient}@example.com")})).await;
        assert_eq!((&reply.outcome, &*reply.label(), reply.cause()), (&outcome, label, Some(cause)), "{recipient}");
        assert_eq!(client.send_to("ada").await.kind(), OutcomeKind::Accepted, "after {recipient}");
    }
    assert_eq!(client.send(json!({"from": "impostor@example.net"})).await.outcome, SENDER_FAILED);
}

#[tokio::test]
async fn a_refused_copy_is_reported_and_does_not_stop_the_message() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let reply = client.send(json!({"cc": ["nobody@example.com", "coach@example.com"]})).await;
    assert_eq!(reply.outcome.kind(), OutcomeKind::Accepted);
    assert_eq!(reply.refused_copies, [("nobody@example.com".parse().unwrap(), Cause::NoSuchRecipient)]);
    assert_eq!(server.next_report().await["recipients"], json!(["ada@example.com", "coach@example.com"]));
}

#[tokio::test]
async fn silence_after_the_message_has_left_is_unknown() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let time_passes = async {
        server.next_report().await;
        client.clock.advance(Duration::from_secs(10));
    };
    assert_eq!(tokio::join!(client.send_to("hang"), time_passes).0, Outcome::Unknown);
}

#[tokio::test]
async fn a_server_that_is_down_or_never_greets_is_a_failure() {
    let (socket, address) = reserved_port();
    let client = Client::new(&format!("smtp://{address}"), None);
    assert_eq!(client.send_to("ada").await, PROVIDER_FAILED);

    let listener = socket.listen(1).unwrap();
    let time_passes = async {
        let connection = listener.accept().await;
        client.clock.advance(Duration::from_secs(8));
        connection
    };
    assert_eq!(tokio::join!(client.send_to("ada"), time_passes).0, PROVIDER_FAILED);
}

#[tokio::test]
async fn a_connection_is_reused_until_it_is_closed_or_old() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let mut connection_of = async |recipient| {
        assert_eq!(client.send_to(recipient).await.kind(), OutcomeKind::Accepted);
        server.next_report().await["client_port"].take()
    };
    let first = connection_of("ada").await;
    assert_eq!(connection_of("last").await, first);
    let second = connection_of("ada").await;
    assert_ne!(second, first);
    client.clock.advance(Duration::from_mins(1));
    assert_ne!(connection_of("ada").await, second);
}

#[tokio::test]
async fn accents_before_the_at_sign_need_a_server_with_smtputf8() {
    let Some((_server, client)) = plain(&[]).await else { return };
    assert_eq!(client.send_to("señora").await, REJECTED);
    let Some((mut server, client)) = plain(&["--smtputf8".as_ref()]).await else { return };
    assert_eq!(client.send_to("señora").await.kind(), OutcomeKind::Accepted);
    assert_eq!(server.next_report().await["recipients"], json!(["señora@example.com"]));
}

#[tokio::test]
async fn both_kinds_of_tls_carry_a_login_and_check_the_certificate() {
    let authority = Authority::new();
    for (mode, scheme, query) in
        [("--tls", "smtps", ""), ("--starttls", "smtp", "?tls=required"), ("--starttls", "smtp", "")]
    {
        let Some(mut server) = secure(mode, &authority).await else { return };
        let url = format!("{scheme}://{LOGIN}@127.0.0.1:{}{query}", server.port);
        let client = Client::new(&url, Some(&authority));
        assert!(matches!(client.provider.diagnose().await[..], [Diagnosis::Fine(_)]), "{url}");
        assert_eq!(client.send_to("ada").await.kind(), OutcomeKind::Accepted, "{url}");
        let mail = server.next_report().await;
        assert!(mail["encrypted"] == true && mail["logged_in"] == true, "{url}");

        assert_eq!(Client::new(&url, None).send_to("ada").await, PROVIDER_FAILED, "{url}");
        for wrong in [url.replace("word", "ward"), url.replace(&format!("{LOGIN}@"), "")] {
            assert_eq!(Client::new(&wrong, Some(&authority)).send_to("ada").await, Outcome::Blocked, "{wrong}");
        }
    }
}

#[tokio::test]
async fn required_tls_never_falls_back_to_the_clear() {
    let Some(server) = MailServer::start(&[]).await else { return };
    let client = |tls| Client::new(&format!("smtp://127.0.0.1:{}?tls={tls}", server.port), None);
    assert_eq!(client("required").send_to("ada").await, Outcome::Blocked);
    assert_eq!(client("opportunistic").send_to("ada").await.kind(), OutcomeKind::Accepted);
}

#[test]
fn a_malformed_url_is_named_without_its_password() {
    for url in [
        "127.0.0.1:25",
        "http://u:hunter2@127.0.0.1",
        "smtp://u:hunter2@127.0.0.1?tls=yes",
        "smtp://u:25#hunter2@127.0.0.1",
        "smtp://u:25/hunter2@127.0.0.1",
    ] {
        let fault = bench::build(&format!("kind = 'smtp'\nurl = '{url}'"), &bench::clock()).err().unwrap().to_string();
        assert!(fault.starts_with("providers.main.url: ") && !fault.contains("hunter2"), "{fault}");
    }
}
