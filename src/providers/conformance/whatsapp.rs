//! The `whatsapp` provider.

use axum::http::Method;
use serde_json::{Value, json};

use super::bench::{
    self, Bench, MESSAGE_FAILED, PROVIDER_FAILED, RECIPIENT_FAILED, REJECTED, accepted, arriving, changed,
};
use super::counterparts::account::Account::Whatsapp;
use super::counterparts::fixtures;
use super::counterparts::signing::{Key, Post};
use super::counterparts::stand_in::Answer;
use super::suite::Expected;
use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::Handback;
use crate::domain::receipt::ReceiptKind::{Delivered, InTransit, Returned, SoftBounce};
use crate::providers::{Webhook, WebhookRequest};

fn expected() -> Expected {
    Expected {
        account: Whatsapp,
        replies: vec![
            ("send-200.json", accepted(Whatsapp)),
            ("error-130429.json", Outcome::Throttled),
            ("error-131056.json", RECIPIENT_FAILED),
            ("error-132001.json", REJECTED),
            ("error-190.json", Outcome::Blocked),
        ],
        events: vec![
            ("webhook-batch-out-of-order.json", vec![Some(Delivered), Some(InTransit)]),
            ("webhook-delivered.json", vec![Some(Delivered)]),
            ("webhook-failed-131026.json", vec![Some(SoftBounce)]),
            ("webhook-failed-131047.json", vec![Some(SoftBounce)]),
            ("webhook-inbound-text.json", vec![]),
            ("webhook-read.json", vec![Some(Delivered)]),
            ("webhook-sent.json", vec![Some(InTransit)]),
        ],
        failures: &[
            ("error-130429.json", "130429", Cause::RateLimited),
            ("error-131056.json", "131056", Cause::RecipientRateLimited),
            ("error-132001.json", "132001", Cause::TemplateRefused),
            ("error-190.json", "190", Cause::CredentialsRefused),
            ("webhook-failed-131026.json", "131026", Cause::Undeliverable),
            ("webhook-failed-131047.json", "131047", Cause::WindowClosed),
        ],
        batch: Some("/entry/0/changes/0/value/statuses"),
        lookups_on: "",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let (bench, documented) = (Bench::new(Whatsapp), fixtures::json("whatsapp/send-request-template.json"));
    let template = json!({"name": "order_update", "language": "en_US", "variables": ["A-1001"]});
    let request = bench.request_for(&json!({"text": null, "template": template})).await;
    assert_eq!(request.line, "POST /v25.0/100000000000002/messages");
    assert_eq!(request.header("authorization"), "Bearer the-api-key");
    assert_eq!(request.json(), documented);

    let request = Bench::with(Whatsapp, "api_version = 'v26.0'").request_for(&json!({"to": "+1 (202) 555-0123"})).await;
    let as_text = json!({"type": "text", "text": {"body": "Your order shipped."}, "template": null});
    assert_eq!(request.line, "POST /v26.0/100000000000002/messages");
    assert_eq!(request.json(), changed(documented, &as_text));
}

#[tokio::test]
async fn variables_fill_the_body_by_name_or_place_and_components_go_beside_it() {
    let bench = Bench::new(Whatsapp);
    let button =
        json!({"type": "button", "sub_type": "url", "index": 0, "parameters": [{"type": "text", "text": "4821"}]});
    let body = |parameter| json!({"type": "body", "parameters": [parameter]});
    let price = json!({"type": "currency", "currency": {"fallback_value": "$9", "code": "USD", "amount_1000": 9000}});
    let numbered: Value = (1..=11).map(|place| (place.to_string(), place)).collect();
    let in_order: Value = (1..=11).map(|place| json!({"type": "text", "text": place.to_string()})).collect();
    for (variables, components) in [
        (json!({"court": 2}), json!([body(json!({"type": "text", "parameter_name": "court", "text": "2"}))])),
        (json!([button, "4821"]), json!([body(json!({"type": "text", "text": "4821"})), button])),
        (json!([price]), json!([body(price.clone())])),
        (json!({"total": price}), json!([body(changed(price.clone(), &json!({"parameter_name": "total"})))])),
        (numbered, json!([{"type": "body", "parameters": in_order}])),
        (json!([]), json!(null)),
    ] {
        let message = json!({"text": null, "template": {"name": "t", "language": "es_MX", "variables": variables}});
        assert_eq!(bench.request_for(&message).await.json()["template"]["components"], components);
    }
}

#[tokio::test]
async fn what_it_cannot_carry_is_left_to_the_facade_to_refuse() {
    let bench = Bench::new(Whatsapp);
    let filled = |variables| json!({"text": null, "template": {"name": "t", "language": "es", "variables": variables}});
    let media = |name: &str| json!([{"url": format!("https://example.com/{name}")}]);
    for changes in [
        filled(json!([null])),
        filled(json!(["a\nb"])),
        filled(json!([{"amount": 9}])),
        filled(json!({"1": "a", "3": "b"})),
        json!({"media": media("a.mp3")}),
        json!({"media": media("a.mp3"), "text": null, "template": {"name": "t", "language": "es"}}),
        json!({"media": media("a.png"), "text": "a".repeat(1025)}),
        json!({"text": "a".repeat(4097)}),
        json!({"tags": ["a"]}),
        json!({"text": null, "template": {"name": "without_language"}}),
        json!({"attachments": [{"filename": "a.pdf", "content": "AA=="}]}),
        json!({"from": "+12025550199"}),
        json!({"channel": "sms"}),
    ] {
        assert!(!bench::carries(&*bench.provider, &bench.message(&changes)), "{changes}");
    }
}

#[tokio::test]
async fn a_code_means_the_same_under_any_status_and_in_a_failed_status() {
    let bench = Bench::new(Whatsapp);
    for (code, outcome, kind) in [
        (130_429, Outcome::Throttled, Returned(Handback::Throttled)),
        (80_007, Outcome::Throttled, Returned(Handback::Throttled)),
        (131_056, RECIPIENT_FAILED, Returned(Handback::Passing)),
        (131_016, PROVIDER_FAILED, Returned(Handback::Passing)),
        (131_042, Outcome::Blocked, Returned(Handback::Blocked)),
        (33, Outcome::Blocked, Returned(Handback::Blocked)),
        (2_494_100, PROVIDER_FAILED, Returned(Handback::Passing)),
        (130_497, Outcome::Failed(Scope::Country), Returned(Handback::Passing)),
        (131_030, RECIPIENT_FAILED, Returned(Handback::Passing)),
        (131_063, MESSAGE_FAILED, Returned(Handback::Passing)),
        (130_403, REJECTED, SoftBounce),
        (131_050, REJECTED, SoftBounce),
        (132_015, REJECTED, SoftBounce),
    ] {
        for status in [200, 400, 429, 500] {
            let reply = bench.reply(Answer::new(status, json!({"error": {"code": code}}))).await;
            assert_eq!((&reply.outcome, reply.label()), (&outcome, format!("{status} {code}")));
        }
        assert_eq!(bench.kind_when("webhook-failed-131026.json", "131026", &code.to_string()).await, kind);
    }
    for (status, error, outcome) in [
        (400, json!({"code": 100, "error_subcode": 33}), Outcome::Blocked),
        (400, json!({"code": 100, "message": "ID '1' does not exist, cannot be loaded"}), Outcome::Blocked),
        (400, json!({"code": 1}), MESSAGE_FAILED),
        (500, json!({"code": 1}), PROVIDER_FAILED),
    ] {
        assert_eq!(bench.reply(Answer::new(status, json!({"error": error}))).await.outcome, outcome, "{error}");
    }
}

#[tokio::test]
async fn media_goes_as_its_extension_says_and_heads_a_template() {
    let bench = Bench::new(Whatsapp);
    for (path, filename, kind, more) in [
        ("a.JPG?v=1.pdf", None, "image", json!({"caption": "Look"})),
        ("get.php", Some("a.png"), "image", json!({})),
        ("a.mp4", Some("Final of 3.5"), "video", json!({"caption": "Look"})),
        ("a.ogg", None, "audio", json!({})),
        ("7", Some("bill.pdf"), "document", json!({"caption": "Look", "filename": "bill.pdf"})),
        ("v1.png/7", None, "document", json!({})),
    ] {
        let url = format!("https://example.com/{path}");
        let message = json!({"text": more["caption"], "media": [{"url": url, "filename": filename}]});
        let sent = bench.request_for(&message).await.json();
        assert_eq!((&sent["type"], &sent[kind]), (&json!(kind), &changed(more, &json!({"link": url}))), "{path}");
    }
    let media = json!([{"url": "https://example.com/7", "filename": "bill.pdf"}]);
    let message =
        json!({"text": null, "media": media, "template": {"name": "t", "language": "es", "variables": ["7"]}});
    let document = json!({"type": "document", "document": {"link": "https://example.com/7", "filename": "bill.pdf"}});
    let components = json!([
        {"type": "header", "parameters": [document]},
        {"type": "body", "parameters": [{"type": "text", "text": "7"}]},
    ]);
    assert_eq!(bench.request_for(&message).await.json()["template"]["components"], components);
}

#[tokio::test]
async fn its_own_options_are_merged() {
    let bench = Bench::new(Whatsapp);
    let options = json!({"text": {"preview_url": true}, "context": {"message_id": "wamid.1"}, "brand_new": 1});
    assert!(!bench.reserves(&options));
    let message = json!({"tracking": false, "provider_options": {"main": options}});
    let sent = bench.request_for(&message).await.json();
    assert_eq!(sent["text"], json!({"body": "Your order shipped.", "preview_url": true}));
    assert_eq!(sent["context"], options["context"]);
    let photo = changed(message, &json!({"media": [{"url": "https://example.com/a.png"}]}));
    assert_eq!(bench.request_for(&photo).await.json().get("text"), None);

    for field in ["to", "recipient", "recipient_type", "type", "text", "image", "biz_opaque_callback_data", "method"] {
        assert!(bench.reserves(&json!({field: "x"})), "{field}");
    }
    assert!(bench.reserves(&json!({"text": {"body": "x"}})));
}

#[tokio::test]
async fn it_takes_its_own_numbers_statuses_from_any_url_if_its_own_app_signed_them() {
    let (bench, ours) = (Bench::new(Whatsapp), Whatsapp.delivery());
    let theirs = ours.replace("100000000000002", "100000000000009");
    let nobodys = ours.replace("phone_number_id", "other");
    assert_eq!((bench.read(&theirs).await.len(), bench.read(&nobodys).await.len()), (0, 1));
    let shared = |key, event: &str| bench.provider.read_shared_webhook(&arriving(bench.sign(key, event))).len();
    assert_eq!([shared(Key::Current, &ours), shared(Key::Stranger, &ours)], [1, 0]);
    assert_eq!([shared(Key::Current, &theirs), shared(Key::Current, &nobodys)], [0, 0]);
}

#[tokio::test]
async fn the_handshake_echoes_its_challenge_only_for_the_verify_token() {
    let get = async |bench: &Bench, query: &str| {
        let request = WebhookRequest { method: Method::GET, query: query.to_owned(), ..arriving(Post::default()) };
        bench.provider.read_webhook(&request).await.ok()
    };
    let bench = Bench::new(Whatsapp);
    let answer = get(&bench, "hub.mode=subscribe&hub.verify_token=let%20me+in&hub.challenge=1158201444").await;
    assert_eq!(answer, Some(Webhook::Handshake("1158201444".to_owned())));
    for query in [
        "hub.mode=subscribe&hub.verify_token=let+me&hub.challenge=1",
        "hub.mode=subscribe&hub.verify_token=current-signing-key&hub.challenge=1",
        "hub.mode=unsubscribe&hub.verify_token=let+me+in&hub.challenge=1",
        "hub.mode=subscribe&hub.challenge=1",
    ] {
        assert_eq!(get(&bench, query).await, None, "{query}");
    }
    let unset = Bench::configured(Whatsapp, |url| Whatsapp.settings(url, &[]).replace("verify_token", "# "));
    assert_eq!(get(&unset, "hub.mode=subscribe&hub.verify_token=&hub.challenge=1").await, None);
}
