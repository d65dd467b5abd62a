//! TLS, passwords and tokens.

use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::super::bench::{NOW, PROVIDER_FAILED};
use super::super::counterparts::authority::Authority;
use super::super::counterparts::mail_server::MailServer;
use super::super::counterparts::stand_in::{Answer, StandIn};
use super::Client;
use crate::domain::attempt::{Outcome, OutcomeKind};
use crate::providers::Diagnosis;

const LOGIN: &str = "ana%40example.org:p%40ss%2Fword";

/// A server that wants a login, with TLS of the given `mode`.
async fn secure(mode: &str, authority: &Authority, login: &str) -> Option<MailServer> {
    let [certificate, key] = authority.issue_files("127.0.0.1");
    MailServer::start(&[mode.as_ref(), certificate.as_ref(), key.as_ref(), login.as_ref()]).await
}

#[tokio::test]
async fn both_kinds_of_tls_carry_a_login_and_check_the_certificate() {
    let authority = Authority::new();
    for (mode, scheme, query) in
        [("--tls", "smtps", ""), ("--starttls", "smtp", "?tls=required"), ("--starttls", "smtp", "")]
    {
        let Some(mut server) = secure(mode, &authority, "--login=ana@example.org:p@ss/word").await else { return };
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

/// A server that takes only tokens that start with `good`, an issuer, and a client with these lines in `oauth2`.
async fn with_tokens(oauth2: &str) -> Option<((MailServer, Authority), StandIn, Client)> {
    let (authority, issuer) = (Authority::new(), StandIn::start(None));
    let server = secure("--starttls", &authority, "--token=good").await?;
    let settings = format!(
        "ca_file = {:?}\n[providers.main.oauth2]\ntoken_url = '{}/token'\n{oauth2}",
        authority.file(),
        issuer.url
    );
    let client = Client::with(&format!("smtp://ana%40example.org@127.0.0.1:{}", server.port), &settings);
    Some(((server, authority), issuer, client))
}

fn token(token: &str) -> Answer {
    Answer::new(200, json!({"access_token": token, "expires_in": 3600, "refresh_token": "newer"}))
}

fn asked(issuer: &StandIn, field: &str) -> Vec<String> {
    let value = |body: &[u8]| url::form_urlencoded::parse(body).find(|(name, _)| name == field).unwrap().1.into_owned();
    issuer.requests().iter().map(|request| value(&request.body)).collect()
}

#[tokio::test]
async fn a_token_is_kept_for_new_connections_and_renewed_before_it_ends() {
    let Some((_server, issuer, client)) = with_tokens("client_id = 'app'\nrefresh_token = 'first'").await else {
        return;
    };
    // Microsoft's are too long for a command.
    issuer.answer_with(|_| token(&"good".repeat(150)));
    for (minutes, expected) in [(0, &["first"][..]), (50, &["first"]), (5, &["first", "newer"])] {
        client.clock.advance(Duration::from_mins(minutes));
        assert_eq!(client.send_to("ada").await.kind(), OutcomeKind::Accepted);
        assert_eq!(asked(&issuer, "refresh_token"), expected);
    }
}

#[tokio::test]
async fn a_refused_token_blocks_and_is_replaced_at_the_next_try() {
    let Some((_server, issuer, client)) = with_tokens("client_id = 'app'\nclient_secret = 's'").await else { return };
    for answer in [Answer::new(401, json!({"error": "invalid_client"})), token("revoked"), token("good")] {
        issuer.answer_once(answer);
    }
    for (outcome, code) in
        [(OutcomeKind::Blocked, "no token"), (OutcomeKind::Blocked, "535 5.7.8"), (OutcomeKind::Accepted, "250")]
    {
        let reply = client.send(json!({})).await;
        assert_eq!((reply.outcome.kind(), reply.label().as_str()), (outcome, code));
    }
    assert_eq!(asked(&issuer, "grant_type"), ["client_credentials"; 3]);
}

#[tokio::test]
async fn a_service_account_signs_its_claim_to_act_for_the_mailbox() {
    let (key, file) = (KeyPair::generate(KeySize::Rsa2048).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let encoded = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n");
    std::fs::write(&file, json!({"client_email": "robot@example.org", "private_key": pem}).to_string()).unwrap();
    let settings = format!("service_account_file = {:?}\nscope = 'mail'", file.path());
    let Some((_server, issuer, client)) = with_tokens(&settings).await else { return };
    issuer.answer_once(token("good"));
    assert_eq!(client.send_to("ada").await.kind(), OutcomeKind::Accepted);

    let assertion = asked(&issuer, "assertion").remove(0);
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let decoded = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    public.verify(signed.as_bytes(), &decoded(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decoded(signed.split_once('.').unwrap().1)).unwrap();
    let (audience, mailbox) = (format!("{}/token", issuer.url), "ana@example.org");
    let expected = json!({"iss": "robot@example.org", "sub": mailbox, "scope": "mail", "aud": audience, "iat": NOW, "exp": NOW + 600});
    assert_eq!(claims, expected);
}

#[tokio::test]
async fn a_password_for_a_server_that_takes_only_tokens_is_named() {
    let Some(server) = MailServer::start(&["--token=good".as_ref()]).await else { return };
    let reply = Client::new(&format!("smtp://{LOGIN}@127.0.0.1:{}", server.port), None).send(json!({})).await;
    assert!(reply.outcome == Outcome::Blocked && reply.detail.unwrap().contains("set oauth2"));
}
