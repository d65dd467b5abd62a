//! The `sendgrid` provider.

use std::time::Duration;

use serde_json::json;

use super::bench::{self, Bench, NOW, REJECTED, accepted, email_template, found, full_email, kinds};
use super::counterparts::account::Account::Sendgrid;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::signing::Key;
use super::counterparts::stand_in::Answer;
use super::suite::{Expected, assert_reserves, rich_email, takes, with_options};
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::ReceiptKind::{
    Complained, Deferred, Delivered, HardBounce, InTransit, Returned, SoftBounce,
};
use crate::domain::receipt::{Handback, LookupAnswer};

const LONG_ID: &str = "Qm7k-2PzT_aV0cLw9xYh1g.recvd-6c9d7f5b8-k2x4q-1-6955B900-2A.0";

fn expected() -> Expected {
    Expected {
        account: Sendgrid,
        replies: vec![
            ("send-202.json", accepted(Sendgrid)),
            ("error-400-bad-address.json", REJECTED),
            ("error-401-credits.json", Outcome::Blocked),
            ("error-413-html.json", REJECTED),
            ("error-429.json", Outcome::Throttled),
        ],
        events: vec![
            ("webhook-batch-out-of-order.json", vec![Some(Delivered), Some(InTransit), Some(Deferred)]),
            ("webhook-blocked.json", vec![Some(SoftBounce)]),
            ("webhook-bounce-async-no-ids.json", vec![None]),
            ("webhook-bounce.json", vec![Some(HardBounce)]),
            ("webhook-deferred.json", vec![Some(Deferred)]),
            ("webhook-delivered.json", vec![Some(Delivered)]),
            ("webhook-dropped.json", vec![Some(SoftBounce)]),
            ("webhook-processed.json", vec![Some(InTransit)]),
            ("webhook-spamreport.json", vec![Some(Complained)]),
        ],
        failures: &[
            ("error-400-bad-address.json", "personalizations.0.to.0.email", Cause::InvalidAddress),
            ("error-401-credits.json", "quota", Cause::QuotaSpent),
            ("error-413-html.json", "", Cause::TooLarge),
            ("error-429.json", "", Cause::RateLimited),
            ("webhook-batch-out-of-order.json", "4.7.1", Cause::RecipientUnreachable),
            ("webhook-blocked.json", "5.7.1", Cause::SpamPolicy),
            ("webhook-bounce.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-deferred.json", "4.7.1", Cause::RecipientUnreachable),
            ("webhook-dropped.json", "dropped", Cause::ProviderSuppressed),
        ],
        batch: Some(""),
        lookups_on: "lookup = true",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let bench = Bench::new(Sendgrid);
    let request = bench.request_for(&json!({"to": "Ada <ada@example.com>", "html": "<p>Thanks.</p>"})).await;
    assert_eq!((&*request.line, request.header("authorization")), ("POST /v3/mail/send", "Bearer the-api-key"));
    assert_eq!(request.json(), fixtures::json("sendgrid/send-request.json"));

    let whole = json!({
        "personalizations": [{
            "to": [{"email": "ana@xn--seal-hqa.example", "name": "\"Núñez, Ana\""}],
            "cc": [{"email": "coach@example.com"}, {"email": "captain@example.com"}],
            "bcc": [{"email": "audit@example.org"}],
            "custom_args": {"outbox_id": OUR_ID},
        }],
        "from": {"email": "club@example.org", "name": "Club Ñandú"},
        "reply_to": {"email": "desk@example.org"},
        "subject": "Cancha \"2\" a las 18:00 ✓",
        "content": [
            {"type": "text/plain", "value": "Hola, señora.\n.\nAdiós"},
            {"type": "text/html", "value": "<p>Hola, señora.</p>"},
        ],
        "headers": {"X-Booking": "812"},
        "attachments": [{
            "content": "JVBERi0AAf8=",
            "filename": "recibo año.pdf",
            "type": "application/pdf",
            "disposition": "attachment",
        }],
    });
    assert_eq!(bench.request_for(&full_email()).await.json(), whole);
}

#[tokio::test]
async fn inline_parts_reply_addresses_tags_and_tracking_have_their_fields() {
    let sent = Bench::new(Sendgrid).request_for(&rich_email(&json!({}))).await.json();
    let inline = json!({
        "content": "AA==",
        "filename": "l.png",
        "type": "image/png",
        "disposition": "inline",
        "content_id": "logo",
    });
    assert_eq!(sent["attachments"], json!([inline]));
    let list = json!([{"email": "desk@example.org", "name": "Desk, Front"}, {"email": "club@example.org"}]);
    assert_eq!((&sent["reply_to_list"], sent.get("reply_to")), (&list, None));
    assert_eq!(sent["categories"], json!(["receipt", "shop-2"]));
    let off = json!({"click_tracking": {"enable": false, "enable_text": false}, "open_tracking": {"enable": false}});
    assert_eq!(sent["tracking_settings"], off);
}

#[tokio::test]
async fn what_sendgrid_would_refuse_is_not_sent() {
    let bench = Bench::new(Sendgrid);
    let changes = json!({
        "from": "\"Shop, Inc\" <shop@example.org>",
        "cc": ["\"Ruiz; Ana\" <ana@example.com>", "Ben Ruiz <ben@example.com>"],
        "headers": {"Received": "x", "DKIM-Signature": "x", "X-SG-ID": "x", "x-sg-eid": "x", "X-Kept": "x"},
        "attachments": [{"filename": "a.csv", "content_type": "text/csv; charset=utf-8", "content": "AA=="}],
    });
    let sent = bench.request_for(&changes).await.json();
    let copies = &sent["personalizations"][0]["cc"];
    assert_eq!(
        [&copies[0]["name"], &copies[1]["name"], &sent["from"]["name"]],
        ["\"Ruiz; Ana\"", "Ben Ruiz", "Shop, Inc"]
    );
    assert_eq!((&sent["headers"], &sent["attachments"][0]["type"]), (&json!({"X-Kept": "x"}), &json!("text/csv")));
    assert!(!takes(&bench, &json!({"subject": null})));
}

#[tokio::test]
async fn options_join_our_settings_and_cannot_steer_the_message() {
    let bench = Bench::new(Sendgrid);
    let free = json!({
        "asm": {"group_id": 7},
        "custom_args": {"order": "812"},
        "tracking_settings": {"ganalytics": {"enable": false}},
    });
    let reserved = [
        json!({"send_at": 1, "custom_args": {"outbox_id": "x"}, "mail_settings": {"sandbox_mode": {"enable": true}}}),
        json!({"mail_settings": {"bypass_list_management": {"enable": true}}, "custom_args": {"email": "x"}}),
        json!({"Mail_Settings": {"bcc": {"email": "eve@example.com"}}}),
    ];
    assert_reserves(&bench, &reserved, &free);
    let sent = bench.request_for(&rich_email(&with_options(&free))).await.json();
    assert_eq!(["ganalytics", "open_tracking"].map(|name| &sent["tracking_settings"][name]["enable"]), [false; 2]);
}

#[tokio::test]
async fn a_template_goes_without_content_or_subject() {
    let bench = Bench::new(Sendgrid);
    let sent = bench.request_for(&email_template("d-123")).await.json();
    assert_eq!((&sent["template_id"], sent.get("content")), (&json!("d-123"), None));
    assert_eq!(sent["personalizations"][0]["dynamic_template_data"], json!({"name": "Ana", "court": 2}));
    // SendGrid would take it, and ignore the subject.
    assert!(!bench::carries(&*bench.provider, &bench.message(&json!({"text": null, "template": {"name": "d-123"}}))));
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_until_its_reset_time() {
    let bench = Bench::new(Sendgrid);
    assert_eq!(bench.reply(Sendgrid.answer("error-429.json")).await.retry_after, Some(Duration::from_mins(1)));
    for (remaining, wait) in [(0, Some(Duration::from_secs(7))), (1, None)] {
        let answer = Sendgrid.acceptance().with_header("x-ratelimit-remaining", remaining);
        let reply = bench.reply(answer.with_header("x-ratelimit-reset", NOW + 7)).await;
        assert_eq!((reply.outcome, reply.retry_after), (accepted(Sendgrid), wait));
    }
}

#[tokio::test]
async fn a_refused_sender_of_one_message_holds_up_no_other() {
    let unverified = json!({"errors": [{"message": "It is no verified Sender Identity.", "field": "from"}]});
    Bench::new(Sendgrid).assert_refuses_sender(Answer::new(403, unverified)).await;
    let invalid = json!({"errors": [{"message": "It is no valid address.", "field": "from.email"}]});
    Bench::new(Sendgrid).assert_refuses_sender(Answer::new(400, invalid)).await;
}

#[tokio::test]
async fn an_event_brings_the_long_id_as_an_alias() {
    assert_eq!(Bench::new(Sendgrid).receipt(Sendgrid.delivery()).await.alias, Some(LONG_ID.into()));
}

#[tokio::test]
async fn what_is_not_the_recipients_fault_is_no_hard_bounce() {
    let bench = Bench::new(Sendgrid);
    assert_eq!(bench.kind_when("webhook-bounce.json", "5.1.1", "5.7.26").await, SoftBounce);
    assert_eq!(bench.kind_when("webhook-bounce.json", "Invalid Address", "Content").await, SoftBounce);
    assert_eq!(bench.kind_when("webhook-bounce.json", r#""type": "bounce""#, r#""type": "expired""#).await, SoftBounce);
    let over_quota = bench.kind_when("webhook-dropped.json", "Bounced Address", "Recipient List over Package Quota");
    assert_eq!(over_quota.await, Returned(Handback::Blocked));
    assert_eq!(bench.kind_when("webhook-dropped.json", r#""dropped""#, r#""cancel_drop""#).await, SoftBounce);
}

#[tokio::test]
async fn a_mail_servers_words_in_latin_1_cost_no_event() {
    let delivery = Sendgrid.delivery();
    let (before, after) = delivery.split_once("accepted").unwrap();
    let items = Bench::new(Sendgrid).read([before.as_bytes(), b"re\xe7u", after.as_bytes()].concat()).await;
    assert_eq!(kinds(&items), [Some(Delivered)]);
}

#[tokio::test]
async fn a_retry_of_the_next_day_is_still_taken() {
    let bench = Bench::new(Sendgrid);
    let post = bench.sign(Key::Current, Sendgrid.delivery());
    bench.clock.advance(Duration::from_hours(25));
    assert!(bench.post(post).await.is_ok());
}

#[tokio::test]
async fn a_lookup_searches_by_prefix_and_reads_the_events_before_it_closes() {
    let bench = Bench::with(Sendgrid, "lookup = true");
    let activity = Sendgrid.answer("lookup-activity-200.json");
    assert_eq!(found(bench.look_up([activity.clone()]).await).kind, Delivered);
    assert_eq!(bench.api.lines(), ["GET /v3/messages?limit=1000&query=msg_id+LIKE+%22Qm7k-2PzT_aV0cLw9xYh1g%25%22"]);

    let bounced = json!({"event_name": "bounced", "bounce_type": "hard", "reason": "550 5.1.1 no such mailbox"});
    let named = |name| json!({"event_name": name});
    for (last, kind) in [(named("deferred"), Deferred), (named("cancel_drop"), SoftBounce), (bounced, HardBounce)] {
        let history = Answer::new(200, json!({"events": [{"event_name": "processed"}, last]}));
        let finding = bench.look_up([activity.clone().replacing("delivered", "not_delivered"), history]).await;
        assert_eq!(found(finding).kind, kind);
        assert_eq!(bench.api.last_request().line, format!("GET /v3/messages/{LONG_ID}"));
    }
    // In a LIKE, `_` matches any character.
    assert_eq!(bench.look_up([activity.replacing("2PzT_", "2PzTx")]).await, LookupAnswer::CannotSay);
}

#[tokio::test]
async fn an_id_never_becomes_part_of_the_query_language() {
    let bench = Bench::with(Sendgrid, "lookup = true");
    assert_eq!(
        bench.provider.look_up(&bench.question(Some("x\" OR status=\"delivered"))).await,
        LookupAnswer::CannotSay
    );
    assert!(bench.api.requests().is_empty());
}

#[test]
fn a_verification_key_that_is_none_is_named() {
    bench::assert_fault_in("webhook_secrets", "kind = 'sendgrid'\napi_key = 'k'\nwebhook_secrets = ['SG.an-api-key']");
}
