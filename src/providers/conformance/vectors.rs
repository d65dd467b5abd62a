//! Signatures that the providers' own libraries made. Twilio's and SigV4's are beside their code.

use serde_json::{Value, json};

use super::bench::Bench;
use super::counterparts::account::Account;
use super::counterparts::fixtures;
use super::counterparts::signing::{Key, Post, sendgrid_post};
use crate::providers::json::list;
use crate::providers::standard_webhooks::Secret;

fn vectors(scheme: &str) -> Value {
    fixtures::json("signature-vectors.json")[scheme].take()
}

fn field(case: &Value, name: &str) -> String {
    case[name].as_str().unwrap().to_owned()
}

/// An adapter that trusts the vectors' key.
fn trusting(account: Account, secret: &Value) -> Bench {
    let secrets = format!("webhook_secrets = [{secret}]");
    Bench::configured(account, |url| account.settings(url, &[]).replace("webhook_secrets = []", &secrets))
}

async fn assert_verdicts(bench: &Bench, vectors: &Value, post: impl Fn(&Value) -> Post) {
    let cases = list(&vectors["cases"]);
    assert!(cases.iter().any(|case| case["valid"] == true) && cases.iter().any(|case| case["valid"] == false));
    for case in cases {
        assert_eq!(bench.post(post(case)).await.is_ok(), case["valid"], "{}", case["name"]);
    }
}

#[tokio::test]
async fn sendgrid() {
    let vectors = vectors("sendgrid");
    let post = |case: &Value| sendgrid_post(field(case, "timestamp"), field(case, "signature"), field(case, "body"));
    assert_verdicts(&trusting(Account::Sendgrid, &vectors["public_key"]), &vectors, post).await;
}

#[tokio::test]
async fn standard_webhooks_under_both_sets_of_header_names() {
    let vectors = vectors("standard_webhooks");
    for (account, [id, timestamp, signature]) in [
        (Account::Gateway, ["webhook-id", "webhook-timestamp", "webhook-signature"]),
        (Account::Resend, ["svix-id", "svix-timestamp", "svix-signature"]),
    ] {
        let post = |case: &Value| {
            let headers = [(id, "id"), (timestamp, "timestamp"), (signature, "signature")];
            Post::new(headers.map(|(header, name)| (header, field(case, name))), field(case, "body"))
        };
        assert_verdicts(&trusting(account, &vectors["secret"]), &vectors, post).await;
    }
}

#[test]
fn our_own_standard_webhooks_signature() {
    let vectors = vectors("standard_webhooks");
    let (secret, case) = (Secret::parse(&field(&vectors, "secret").into()).unwrap(), &vectors["cases"][0]);
    let signature = secret.sign(&field(case, "id"), &field(case, "timestamp"), field(case, "body").as_bytes());
    assert_eq!(signature, case["signature"]);
}

#[tokio::test]
async fn mailgun_and_its_samples_as_they_were_signed() {
    let vectors = vectors("mailgun");
    let bench = trusting(Account::Mailgun, &vectors["signing_key"]);
    assert_verdicts(&bench, &vectors, |case| Post::new([], json!({"signature": case}).to_string())).await;
    for sample in Account::Mailgun.event_samples() {
        assert!(bench.post(Post::new([], fixtures::text(&format!("mailgun/{sample}")))).await.is_ok(), "{sample}");
    }
}

#[tokio::test]
async fn whatsapp() {
    let vectors = vectors("whatsapp");
    let post = |case: &Value| Post::new([("x-hub-signature-256", field(case, "signature"))], field(case, "body"));
    assert_verdicts(&trusting(Account::Whatsapp, &vectors["app_secret"]), &vectors, post).await;
}

#[tokio::test]
async fn sns() {
    let (vectors, bench) = (vectors("sns"), Bench::new(Account::Ses));
    assert!(field(&vectors["cases"][0], "body").contains(Key::Current.topic()));
    assert_verdicts(&bench, &vectors, |case| Post::new([], field(case, "body"))).await;
}
