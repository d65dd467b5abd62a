//! The `gateway` provider in its default protocol.

use std::time::Duration;

use serde_json::json;

use super::bench::{ACCOUNT_FAILED, Bench, REJECTED, SENDER_FAILED, accepted, changed, found, full_email};
use super::counterparts::account::Account::Gateway;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::signing::Key;
use super::counterparts::stand_in::Answer;
use super::suite::Expected;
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
