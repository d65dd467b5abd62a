//! The SNS envelope of the `ses` provider: what it fetches, and from where.

use serde_json::{Value, json};

use super::bench::{Bench, items, kinds};
use super::counterparts::account::Account::Ses;
use super::counterparts::fixtures;
use super::counterparts::signing::{Key, Post};
use super::counterparts::sns::{self, HOST};
use super::counterparts::stand_in::Answer;
use crate::domain::receipt::ReceiptKind::Delivered;
use crate::providers::{Webhook, WebhookError};

fn sample(name: &str) -> Post {
    Post::new([], fixtures::text(&format!("ses/{name}")))
}

fn confirmation(kind: &str, key: Key, subscribe_url: &str) -> Post {
    let envelope =
        json!({"Type": kind, "TopicArn": key.topic(), "Message": "", "Token": "t", "SubscribeURL": subscribe_url});
    Post::new([], sns::signed(envelope).to_string())
}

/// URLs that are not SNS's own. Every name in them leads to the stand-in.
fn elsewhere(bench: &Bench) -> [String; 8] {
    [
        format!("http://{HOST}"),
        format!("https://{HOST}:{}", bench.sns.address.port()),
        format!("https://user@{HOST}"),
        format!("https://{HOST}.example.com"),
        format!("https://{HOST}@example.com"),
        "https://sns.eu-west-1.amazonaws.com".to_owned(),
        bench.sns.url.clone(),
        bench.api.url.clone(),
    ]
}

#[tokio::test]
async fn both_signature_versions_verify_with_one_fetch_of_the_certificate() {
    let bench = Bench::new(Ses);
    for name in ["sns-notification-v1.json", "sns-notification-v2-no-subject.json"] {
        assert_eq!(kinds(&items(bench.post(sample(name)).await.unwrap())), [Some(Delivered)], "{name}");
    }
    assert_eq!(items(bench.post(sample("sns-notification-not-json.json")).await.unwrap()), []);
    assert_eq!(bench.sns.requests().len(), 1);
}

#[tokio::test]
async fn a_subscription_is_confirmed_and_an_unsubscription_is_not_undone() {
    let bench = Bench::new(Ses);
    let confirmed = || bench.sns.lines().into_iter().filter(|line| line.contains("Confirm")).collect::<Vec<_>>();
    let resubscribe = format!("https://{HOST}/?Action=ConfirmSubscription&Token=t");
    let notice = bench.post(confirmation("UnsubscribeConfirmation", Key::Current, &resubscribe)).await;
    assert_eq!((items(notice.unwrap()), confirmed()), (vec![], vec![]));

    let handshake = bench.post(sample("sns-subscription-confirmation.json")).await.unwrap();
    assert_eq!(handshake, Webhook::Handshake(String::new()));
    let query = format!("Action=ConfirmSubscription&TopicArn={}&Token=sampletoken0001", Key::Current.topic());
    assert_eq!(confirmed(), [format!("GET /?{query}")]);
}

#[tokio::test]
async fn someone_elses_topic_causes_no_request() {
    let bench = Bench::new(Ses);
    let subscribe = format!("https://{HOST}/?Action=ConfirmSubscription&Token=t");
    assert!(bench.refuses(confirmation("SubscriptionConfirmation", Key::Stranger, &subscribe)).await);
    assert!(bench.refuses(bench.sign(Key::Stranger, Ses.delivery())).await);
    assert!(bench.sns.requests().is_empty());
}

#[tokio::test]
async fn a_certificate_is_fetched_only_from_the_regions_sns_host() {
    let bench = Bench::new(Ses);
    let on_host =
        ["/current.pem?Action=Publish", "/?Action=Publish&x=.pem"].map(|path| format!("https://{HOST}{path}"));
    for url in elsewhere(&bench).map(|origin| origin + "/current.pem").into_iter().chain(on_host) {
        let mut envelope: Value = sns::notification(Key::Current.topic(), &Ses.delivery());
        envelope["SigningCertURL"] = url.as_str().into();
        assert!(bench.refuses(Post::new([], envelope.to_string())).await, "{url}");
    }
    assert!(bench.sns.requests().is_empty() && bench.api.requests().is_empty());
}

#[tokio::test]
async fn even_a_signed_subscription_is_confirmed_only_there() {
    let bench = Bench::new(Ses);
    for origin in elsewhere(&bench) {
        let url = format!("{origin}/?Action=ConfirmSubscription&Token=t");
        assert!(bench.refuses(confirmation("SubscriptionConfirmation", Key::Current, &url)).await, "{url}");
    }
    assert_eq!((bench.sns.lines(), bench.api.lines()), (vec!["GET /current.pem".to_owned()], vec![]));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let bench = Bench::new(Ses);
    bench.sns.answer_once(Answer::new(302, "").with_header("location", format!("https://{HOST}/current.pem")));
    assert!(bench.refuses(bench.sign(Key::Current, Ses.delivery())).await);
    assert_eq!(bench.sns.requests().len(), 1);
}

/// SNS takes a 401 for a delivery, and would not try again.
#[tokio::test]
async fn a_certificate_that_cannot_be_had_just_now_asks_for_a_retry() {
    let bench = Bench::new(Ses);
    let post = bench.sign(Key::Current, Ses.delivery());
    for answer in [Answer::new(503, ""), Answer::HangUp, Answer::new(200, "-----BEGIN CERTIFICATE-----\nMIICtzCC")] {
        bench.sns.answer_once(answer);
        assert!(matches!(bench.post(post.clone()).await, Err(WebhookError::Unavailable(_))));
    }
    assert!(bench.post(post).await.is_ok());
}
