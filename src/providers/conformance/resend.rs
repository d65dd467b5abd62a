//! The `resend` provider.

use std::time::Duration;

use serde_json::{Value, json};

use super::bench::{
    Bench, MESSAGE_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, accepted, changed, email_template, found,
    full_email, kinds,
};
use super::counterparts::account::Account::Resend;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::stand_in::Answer;
use super::suite::{Expected, assert_reserves, rich_email, takes, with_options};
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::ReceiptKind::{
    Complained, Deferred, Delivered, HardBounce, InTransit, Note, Returned, SoftBounce,
};
use crate::domain::receipt::{Handback, LookupAnswer};

fn expected() -> Expected {
    Expected {
        account: Resend,
        replies: vec![
            ("send-200.json", accepted(Resend)),
            ("error-403-validation_error.json", SENDER_FAILED),
            ("error-409-concurrent_idempotent_requests.json", MESSAGE_FAILED),
            ("error-409-invalid_idempotent_request.json", Outcome::Unknown),
            ("error-422-missing_required_field.json", REJECTED),
            ("error-429-rate_limit_exceeded.json", Outcome::Throttled),
        ],
        events: vec![
            ("webhook-bounced-permanent.json", vec![Some(HardBounce)]),
            ("webhook-bounced-transient.json", vec![Some(SoftBounce)]),
            ("webhook-complained.json", vec![Some(Complained)]),
            ("webhook-delivered.json", vec![Some(Delivered)]),
            ("webhook-delivery_delayed.json", vec![Some(Deferred)]),
            ("webhook-failed.json", vec![Some(Returned(Handback::Blocked))]),
            ("webhook-sent.json", vec![Some(InTransit)]),
            ("webhook-suppressed.json", vec![Some(SoftBounce)]),
        ],
        failures: &[
            ("error-403-validation_error.json", "validation_error", Cause::SenderRefused),
            ("error-409-concurrent_idempotent_requests.json", "concurrent_idempotent_requests", Cause::ProviderError),
            ("error-409-invalid_idempotent_request.json", "invalid_idempotent_request", Cause::UnclearAnswer),
            ("error-422-missing_required_field.json", "missing_required_field", Cause::MessageRefused),
            ("error-429-rate_limit_exceeded.json", "rate_limit_exceeded", Cause::RateLimited),
            ("webhook-bounced-permanent.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-bounced-transient.json", "4.2.2", Cause::MailboxFull),
            ("webhook-delivery_delayed.json", "delivery_delayed", Cause::RecipientUnreachable),
            ("webhook-failed.json", "failed", Cause::QuotaSpent),
            ("webhook-suppressed.json", "suppressed", Cause::ProviderSuppressed),
        ],
        batch: None,
        lookups_on: "",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let (bench, documented) = (Bench::new(Resend), fixtures::json("resend/send-request.json"));
    let request = bench.request_for(&json!({})).await;
    assert_eq!((&*request.line, request.header("authorization")), ("POST /emails", "Bearer the-api-key"));
    assert_eq!(request.header("idempotency-key"), "the-idempotency-key");
    assert!(request.header("user-agent").starts_with("remito/"));
    assert_eq!(request.json(), documented);

    let sent = bench.request_for(&full_email()).await.json();
    let respelled = json!({
        "to": ["\"Núñez, Ana\" <ana@xn--seal-hqa.example>"],
        "cc": ["coach@example.com", "captain@example.com"],
        "tags": [documented["tags"][0], {"name": "outbox_to", "value": sent["tags"][1]["value"]}],
    });
    assert_eq!(sent, changed(full_email(), &respelled));

    let templated =
        json!({"subject": null, "text": null, "template": {"id": "booked", "variables": {"name": "Ana", "court": 2}}});
    assert_eq!(bench.request_for(&email_template("booked")).await.json(), changed(documented, &templated));
}

#[tokio::test]
async fn inline_parts_reply_addresses_and_plain_tags_have_their_fields() {
    let bench = Bench::new(Resend);
    let changes = json!({"tracking": null, "headers": {"X-SES-Configuration-Set": "other"}});
    let more = json!({
        "reply_to": ["\"Desk, Front\" <desk@example.org>", "club@example.org"],
        "attachments": [{"filename": "l.png", "content": "AA==", "content_type": "image/png", "content_id": "logo"}],
        "tags": [
            {"name": "outbox_id", "value": OUR_ID},
            {"name": "receipt", "value": "true"},
            {"name": "shop-2", "value": "true"},
        ],
    });
    let sent = bench.request_for(&rich_email(&changes)).await.json();
    assert_eq!(sent, changed(fixtures::json("resend/send-request.json"), &more));
    for changes in [json!({"tags": ["a b"]}), json!({"tracking": false}), json!({"subject": null})] {
        assert!(!takes(&bench, &changes), "{changes}");
    }
}

#[tokio::test]
async fn a_file_of_no_known_type_is_left_for_resend_to_name() {
    let file = json!({"filename": "a.pdf", "content": "AA=="});
    let untyped = changed(file.clone(), &json!({"content_type": "application/octet-stream"}));
    assert_eq!(Bench::new(Resend).request_for(&json!({"attachments": [untyped]})).await.json()["attachments"][0], file);
}

#[tokio::test]
async fn our_id_outlasts_any_tags() {
    let bench = Bench::new(Resend);
    let (ours, order) = (json!({"name": "outbox_id", "value": OUR_ID}), json!({"name": "order", "value": "812"}));
    let free = json!({"topic_id": "t", "tags": [{"name": "outbox_id", "value": "x"}, {"name": "outbox_to"}, order]});
    assert_reserves(&bench, &[json!({"scheduled_at": "in 1 hour"})], &free);
    for (changes, tags) in [
        (with_options(&free), json!([ours, order])),
        (changed(with_options(&free), &json!({"tags": ["a"]})), json!([ours, order, {"name": "a", "value": "true"}])),
        (with_options(&json!({"Tags": null})), json!([ours])),
        (json!({"tags": ["outbox_id"]}), json!([ours])),
    ] {
        assert_eq!(bench.request_for(&changes).await.json()["tags"], tags, "{changes}");
    }
}

#[tokio::test]
async fn an_event_that_may_be_a_copys_suppresses_nobody() {
    let bench = Bench::new(Resend);
    let sent = bench.request_for(&json!({"cc": ["coach@example.com"]})).await.json();
    let echoed: Value = sent["tags"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tag| (tag["name"].as_str().unwrap(), tag["value"].clone()))
        .collect();
    for (sample, certain, in_doubt) in
        [("webhook-bounced-permanent.json", HardBounce, SoftBounce), ("webhook-complained.json", Complained, Note)]
    {
        for (named, kind) in [
            (&["Ada <ADA@example.com>"][..], in_doubt),
            (&["ada@example.com", "coach@example.com"], in_doubt),
            (&["coach@example.com"], certain),
        ] {
            let mut event = fixtures::json(&format!("resend/{sample}"));
            (event["data"]["to"], event["data"]["tags"]) = (json!(named), echoed.clone());
            assert_eq!(kinds(&bench.read(event.to_string()).await), vec![Some(kind); named.len()], "{named:?}");
        }
    }
}

#[tokio::test]
async fn resends_advice_counts_only_where_it_is_all_there_is_and_is_plain() {
    let (bench, advice) = (Bench::new(Resend), "Sending here again can harm your reputation.");
    for (message, replies, cause) in [
        (advice, json!(["smtp; 550 5.1.1 no"]), Cause::NoSuchRecipient),
        (advice, Value::Null, Cause::Undeliverable),
        ("The address does not exist.", json!(["smtp; 550 no"]), Cause::Undeliverable),
        ("The address does not exist.", json!([]), Cause::NoSuchRecipient),
    ] {
        let mut event = fixtures::json("resend/webhook-bounced-permanent.json");
        let bounce = &mut event["data"]["bounce"];
        (bounce["message"], bounce["diagnosticCode"]) = (message.into(), replies);
        assert_eq!(bench.receipt(event.to_string()).await.cause(), Some(cause), "{event}");
    }
}

#[tokio::test]
async fn a_trial_account_is_refused_one_recipient_at_a_time() {
    let refusal = json!({"name": "validation_error", "message": "You can only send testing emails to yourself."});
    let meaning = Bench::new(Resend).meaning(Answer::new(403, refusal)).await;
    assert_eq!(meaning, (RECIPIENT_FAILED, Cause::RecipientNotAllowed));
}

/// Resend refuses a key that comes again with another payload.
#[tokio::test]
async fn a_later_attempt_is_the_same_to_the_byte() {
    let bench = Bench::new(Resend);
    let first = bench.request_for(&full_email()).await;
    bench.clock.advance(Duration::from_hours(1));
    assert_eq!(bench.request_for(&full_email()).await.body, first.body);
    assert_eq!(bench.provider.abilities().deduplicates_for, Some(Duration::from_hours(24)));
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_and_a_quota_blocks() {
    let bench = Bench::new(Resend);
    let used_up = Resend.acceptance().with_header("ratelimit-remaining", 0).with_header("ratelimit-reset", 1);
    for answer in [Resend.answer("error-429-rate_limit_exceeded.json"), used_up] {
        assert_eq!(bench.reply(answer).await.retry_after, Some(Duration::from_secs(1)));
    }
    for name in ["daily_quota_exceeded", "monthly_quota_exceeded"] {
        assert_eq!(bench.reply(Answer::new(429, json!({"name": name}))).await.outcome, Outcome::Blocked);
    }
}

#[tokio::test]
async fn a_refused_sender_of_one_message_holds_up_no_other() {
    Bench::new(Resend).assert_refuses_sender(Resend.answer("error-403-validation_error.json")).await;
}

#[tokio::test]
async fn inbound_mail_and_account_events_are_left_out() {
    let bench = Bench::new(Resend);
    for kind in ["email.received", "domain.updated"] {
        assert_eq!(bench.read(Resend.delivery().replace("email.delivered", kind)).await, []);
    }
}

#[tokio::test]
async fn a_lookup_reads_the_last_event_unless_it_could_be_a_copys() {
    let (bench, opened) = (Bench::new(Resend), Resend.answer("lookup-200.json"));
    for (last, kind) in [("opened", Delivered), ("complained", Delivered), ("sent", InTransit), ("bounced", SoftBounce)]
    {
        assert_eq!(found(bench.look_up([opened.clone().replacing("opened", last)]).await).kind, kind, "{last}");
    }
    assert_eq!(bench.api.last_request().line, format!("GET /emails/{}", Resend.correlation_id()));
    let with_copy = opened.replacing(r#""cc":null"#, r#""cc":["coach@example.com"]"#);
    assert_eq!(bench.look_up([with_copy]).await, LookupAnswer::CannotSay);
}
