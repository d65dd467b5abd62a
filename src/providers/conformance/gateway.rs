//! The `gateway` provider in its default protocol.

use std::time::Duration;

use serde_json::json;

use super::bench::{self, ACCOUNT_FAILED, Bench, REJECTED, SENDER_FAILED, accepted, changed, found, full_email};
use super::counterparts::account::Account::Gateway;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::signing::Key;
use super::counterparts::stand_in::Answer;
use super::suite::{Expected, assert_reserves, rich_email, takes, with_options};
use crate::domain::cause::Cause;
use crate::domain::receipt::LookupAnswer;
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, SoftBounce};

fn expected() -> Expected {
    Expected {
        account: Gateway,
        replies: vec![
            ("send-202.json", accepted(Gateway)),
            ("send-202-header.json", accepted(Gateway)),
            ("error-422.json", REJECTED),
        ],
        events: vec![
            ("webhook-bounced-hard.json", vec![Some(HardBounce)]),
            ("webhook-bounced.json", vec![Some(SoftBounce)]),
            ("webhook-complained.json", vec![Some(Complained)]),
            ("webhook-deferred.json", vec![Some(Deferred)]),
            ("webhook-delivered.json", vec![Some(Delivered)]),
        ],
        failures: &[
            ("error-422.json", "", Cause::MessageRefused),
            ("webhook-bounced-hard.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-bounced.json", "message.bounced", Cause::MailboxFull),
            ("webhook-deferred.json", "4.7.1", Cause::RecipientUnreachable),
        ],
        batch: Some(""),
        lookups_on: "",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_message_as_it_was_submitted() {
    let bench = Bench::new(Gateway);
    let request = bench.request_for(&json!({})).await;
    assert_eq!(request.line, "POST /v1/messages");
    assert_eq!(request.header("authorization"), "Bearer the-api-key");
    assert_eq!(request.header("idempotency-key"), "the-idempotency-key");
    assert_eq!(request.json(), fixtures::json("gateway/send-request.json"));

    let template = json!({"template": {"name": "booked", "language": "es_MX", "variables": ["Ana", 2]}});
    let message = changed(full_email(), &template);
    let sent = bench.request_for(&message).await.json();
    assert_eq!(sent, changed(message, &json!({"channel": "email", "reference": OUR_ID})));
}

#[tokio::test]
async fn media_tags_tracking_and_inline_parts_go_as_they_were_submitted() {
    let media =
        json!([{"url": "https://example.org/a.pdf", "filename": "a.pdf"}, {"url": "https://example.org/b.png"}]);
    let changes = rich_email(&json!({"media": media}));
    let sent = Bench::new(Gateway).request_for(&changes).await.json();
    assert_eq!(sent, changed(fixtures::json("gateway/send-request.json"), &changes));
}

#[tokio::test]
async fn they_and_the_options_can_be_mapped_or_removed() {
    let settings = |[media, tags, tracking, options, id]: [&str; 5]| {
        format!(
            "send.fields = {{ media = '{media}', tags = '{tags}', tracking = '{tracking}', \
             provider_options = '{options}' }}\nsend.attachment_fields.content_id = '{id}'\n"
        )
    };
    let media = json!({"media": [{"url": "https://example.org/a.png"}]});
    let mapped = settings(["x.links", "x.labels", "x.track", "extra", "cid"]) + "send.constants.extra.tenant = 7";
    let (bench, options) = (Bench::with(Gateway, &mapped), json!({"to": "elsewhere"}));
    assert_reserves(&bench, &[json!({"tenant": 8})], &options);
    let sent = bench.request_for(&rich_email(&changed(with_options(&options), &media))).await.json();
    assert_eq!(sent["x"], json!({"links": media["media"], "labels": ["receipt", "shop-2"], "track": false}));
    assert_eq!([&sent["attachments"][0]["cid"], &sent["to"]], ["logo", "ada@example.com"]);
    assert_eq!(sent["extra"], json!({"tenant": 7, "to": "elsewhere"}));

    let (bench, rich) = (Bench::with(Gateway, &settings([""; 5])), rich_email(&media));
    for field in ["media", "tags", "tracking", "attachments"] {
        assert!(!takes(&bench, &json!({field: rich[field]})), "{field}");
    }
    assert!(bench.provider.abilities().reserved_fields.is_none());
    for (key, path) in [("send.fields.tags", "text"), ("send.attachment_fields.content_id", "content")] {
        bench::assert_fault_in(key, &format!("{}{key} = '{path}'", Gateway.settings(&bench.api.url, &[])));
    }
}

#[tokio::test]
async fn settings_that_have_another_use_for_a_usual_path_keep_it() {
    let settings = "send.fields = { channel = 'media', reference = 'tracking.id' }\n\
        send.constants.tags = ['outbox']\nsend.attachment_fields.filename = 'content_id'";
    let (bench, rich) =
        (Bench::with(Gateway, settings), rich_email(&json!({"media": [{"url": "https://example.org"}]})));
    let sent = bench.request_for(&json!({})).await.json();
    assert_eq!([&sent["media"], &sent["tracking"]["id"], &sent["tags"][0]], ["email", OUR_ID, "outbox"]);
    for field in ["media", "tags", "tracking", "attachments"] {
        assert!(!takes(&bench, &json!({field: rich[field]})), "{field}");
    }
}

#[tokio::test]
async fn mapped_paths_and_constants_are_reserved() {
    let settings = "send.fields = { to = 'people.0.address', text = 'payload.plain', cc = 'copies[]' }\n\
        send.constants = { events = { url = 'https://example.org' } }";
    let (bench, free) = (Bench::with(Gateway, settings), json!({"payload": {"urgent": true}, "events": {"all": true}}));
    let reserved = [
        json!({"people": {"1": "x"}, "payload": {"plain": "x"}, "events": {"url": "x"}, "copies[]": "x"}),
        json!({"payload": 7, "tags": [], "reference": "x"}),
    ];
    assert_reserves(&bench, &reserved, &free);
    let sent = bench.request_for(&with_options(&free)).await.json();
    assert_eq!(sent["payload"], json!({"plain": "Thanks.", "urgent": true}));
}

#[tokio::test]
async fn a_refused_sender_of_one_message_holds_up_no_other() {
    let bench = Bench::new(Gateway);
    for (from, outcome) in [("sales@example.net", SENDER_FAILED), ("notify@example.org", ACCOUNT_FAILED)] {
        assert_eq!(bench.reply_to(&json!({"from": from}), Answer::new(403, "")).await.outcome, outcome);
    }
}

#[tokio::test]
async fn a_refusals_cause_comes_from_its_error_and_not_from_an_echo() {
    let bench = Bench::new(Gateway);
    for (field, cause) in [("error", Cause::MailboxFull), ("text", Cause::MessageRefused)] {
        assert_eq!(bench.meaning(Answer::new(422, json!({field: "mailbox full"}))).await, (REJECTED, cause));
    }
}

#[tokio::test]
async fn a_lookup_goes_by_either_id() {
    let bench = Bench::new(Gateway);
    assert_eq!(found(bench.look_up([Gateway.answer("lookup-200-bounced.json")]).await).kind, HardBounce);

    bench.api.answer_once(Answer::new(200, json!({"correlation_id": "c-1", "status": "queued"})));
    let receipt = found(bench.provider.look_up(&bench.question(None)).await);
    assert_eq!((receipt.kind, receipt.correlation_id), (InTransit, Some("c-1".into())));

    bench.api.answer_once(Answer::new(200, json!({"status": "not_found"})));
    assert_eq!(bench.provider.look_up(&bench.question(Some("a&b=c #ñ"))).await, LookupAnswer::NotFound);
    let asked = ["correlation_id=gw-7f3a9c", &format!("reference={OUR_ID}"), "correlation_id=a%26b%3Dc%20%23%C3%B1"];
    assert_eq!(bench.api.lines(), asked.map(|query| format!("GET /v1/messages?{query}")));
}

#[tokio::test]
async fn lookups_and_idempotency_follow_their_settings() {
    let abilities = |settings| {
        let abilities = Bench::with(Gateway, settings).provider.abilities();
        (abilities.looks_up_correlation_id, abilities.looks_up_our_id, abilities.deduplicates_for.is_some())
    };
    assert_eq!(abilities(""), (true, true, false));
    assert_eq!(abilities("lookup = false\nidempotent = true"), (false, false, true));
    assert_eq!(abilities("send.fields.reference = ''"), (true, false, false));
}

#[tokio::test]
async fn a_signature_is_good_for_five_minutes_either_way() {
    let bench = Bench::new(Gateway);
    let [present, future] =
        [0, 301].map(|ahead| Gateway.sign(Key::Current, Gateway.delivery(), bench.clock.now().seconds() + ahead));
    assert!(bench.refuses(future).await);
    bench.clock.advance(Duration::from_mins(5));
    assert!(bench.post(present.clone()).await.is_ok());
    bench.clock.advance(Duration::from_secs(1));
    assert!(bench.refuses(present).await);
}
