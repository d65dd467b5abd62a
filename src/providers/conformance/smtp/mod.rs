//! The `smtp` provider, against a real server.

mod login;
mod mime;
mod postfix;

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::bench::{self, PROVIDER_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, changed, outgoing};
use super::counterparts::authority::Authority;
use super::counterparts::mail_server::MailServer;
use super::counterparts::stand_in::reserved_port;
use crate::clock::Clock;
use crate::domain::attempt::{Outcome, OutcomeKind, Reply};
use crate::domain::cause::Cause;
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::Provider;

struct Client {
    provider: Arc<dyn Provider>,
    clock: Clock,
}

impl Client {
    fn new(url: &str, trusted: Option<&Authority>) -> Self {
        let ca_file = trusted.map(|authority| format!("ca_file = {:?}", authority.file())).unwrap_or_default();
        Self::with(url, &ca_file)
    }

    fn with(url: &str, more_settings: &str) -> Self {
        let (settings, clock) =
            (format!("kind = 'smtp'\nurl = '{url}'\nfrom = 'notify@example.org'\n{more_settings}"), bench::clock());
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

#[tokio::test]
async fn each_refusal_has_its_outcome_and_the_next_message_is_unharmed() {
    let Some((_server, client)) = plain(&[]).await else { return };
    for (recipient, outcome, label, cause) in [
        ("nobody", Outcome::Rejected(Some(SuppressionCause::HardBounce)), "550 5.1.1", Cause::NoSuchRecipient),
        ("policy", REJECTED, "550 5.7.1", Cause::SpamPolicy),
        ("greylisted", RECIPIENT_FAILED, "450 4.7.1", Cause::RecipientUnreachable),
        ("disk", PROVIDER_FAILED, "451 4.3.0", Cause::ProviderError),
        ("busy", Outcome::Throttled, "432 4.3.2", Cause::RateLimited),
        ("unverified", RECIPIENT_FAILED, "554", Cause::RecipientNotAllowed),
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
async fn a_copy_that_is_put_off_is_tried_again_until_the_last_attempt() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    assert_eq!(client.send(json!({"cc": ["greylisted@example.com"]})).await.outcome, RECIPIENT_FAILED);
    for message in
        [json!({"cc": ["greylisted@example.com"], "is_last_attempt": true}), json!({"cc": ["crowd@example.com"]})]
    {
        let reply = client.send(message).await;
        assert_eq!((reply.outcome.kind(), reply.refused_copies.len()), (OutcomeKind::Accepted, 1));
        assert_eq!(server.next_report().await["recipients"], json!(["ada@example.com"]));
    }
}

#[tokio::test]
async fn a_bare_250_is_an_acceptance() {
    let Some((_server, client)) = plain(&[]).await else { return };
    assert_eq!(client.send_to("terse").await.kind(), OutcomeKind::Accepted);
}

#[tokio::test]
async fn the_answer_to_a_message_is_awaited_for_ten_minutes() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    for (recipient, wait, outcome) in [("slow", 599, OutcomeKind::Accepted), ("hang", 600, OutcomeKind::Unknown)] {
        let time_passes = async {
            server.next_report().await;
            client.clock.advance(Duration::from_secs(wait));
            server.finish_scanning().await;
        };
        assert_eq!(tokio::join!(client.send_to(recipient), time_passes).0.kind(), outcome);
    }
}

#[tokio::test]
async fn a_server_that_is_down_or_never_greets_is_a_failure() {
    let (socket, address) = reserved_port();
    let client = Client::new(&format!("smtp://{address}"), None);
    assert_eq!(client.send_to("ada").await, PROVIDER_FAILED);

    let listener = socket.listen(1).unwrap();
    let time_passes = async {
        let _connection = listener.accept().await;
        loop {
            client.clock.advance(Duration::from_secs(30));
            tokio::task::yield_now().await;
        }
    };
    let reply = tokio::select! { reply = client.send(json!({})) => reply, never = time_passes => never };
    assert_eq!((reply.cause(), reply.outcome), (Some(Cause::Timeout), PROVIDER_FAILED));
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
    let third = connection_of("tenth").await;
    assert_ne!(third, second);
    assert_ne!(connection_of("ada").await, third);
}

#[tokio::test]
async fn accents_before_the_at_sign_need_a_server_with_smtputf8() {
    let Some((_server, client)) = plain(&[]).await else { return };
    assert_eq!(client.send_to("señora").await, REJECTED);
    let Some((mut server, client)) = plain(&["--smtputf8".as_ref()]).await else { return };
    assert_eq!(client.send_to("señora").await.kind(), OutcomeKind::Accepted);
    assert_eq!(server.next_report().await["recipients"], json!(["señora@example.com"]));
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
