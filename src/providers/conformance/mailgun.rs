//! The `mailgun` provider.

use std::time::Duration;

use serde_json::{Value, json};

use super::bench::{
    Bench, MESSAGE_FAILED, NOW, RECIPIENT_FAILED, REJECTED, accepted, changed, email_template, found, full_email,
};
use super::counterparts::account::Account::Mailgun;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::signing::{Key, Post};
use super::counterparts::stand_in::Answer;
use super::suite::{Expected, assert_reserves, parts, rich_email, with_options};
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::LookupAnswer;
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, SoftBounce};
use crate::providers::{Lookup, Webhook};

fn expected() -> Expected {
    Expected {
        account: Mailgun,
        replies: vec![
            ("send-200.json", accepted(Mailgun)),
            ("error-200-wrong-path.json", Outcome::Blocked),
            ("error-400.json", REJECTED),
            ("error-401.json", Outcome::Blocked),
            ("error-420.json", Outcome::Throttled),
            ("error-429.json", Outcome::Throttled),
        ],
        events: vec![
            ("webhook-accepted.json", vec![Some(InTransit)]),
            ("webhook-complained.json", vec![Some(Complained)]),
            ("webhook-delivered.json", vec![Some(Delivered)]),
            ("webhook-failed-delayed-bounce.json", vec![Some(HardBounce)]),
            ("webhook-failed-permanent.json", vec![Some(HardBounce)]),
            ("webhook-failed-suppressed.json", vec![Some(SoftBounce)]),
            ("webhook-failed-temporary.json", vec![Some(Deferred)]),
        ],
        failures: &[
            ("error-200-wrong-path.json", "wrong path", Cause::Misconfigured),
            ("error-400.json", "", Cause::InvalidAddress),
            ("error-401.json", "", Cause::CredentialsRefused),
            ("error-420.json", "", Cause::RateLimited),
            ("error-429.json", "", Cause::RateLimited),
            ("webhook-failed-delayed-bounce.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-failed-permanent.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-failed-suppressed.json", "suppress-bounce", Cause::ProviderSuppressed),
            ("webhook-failed-temporary.json", "4.2.2", Cause::MailboxFull),
        ],
        batch: None,
        lookups_on: "",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let request = Bench::new(Mailgun).request_for(&full_email()).await;
    assert_eq!(request.line, "POST /v3/mg.example.org/messages");
    assert_eq!(request.header("authorization"), "Basic YXBpOnRoZS1hcGkta2V5");
    let whole = [
        r#""from"=Club Ñandú <club@example.org>"#,
        r#""to"="Núñez, Ana" <ana@xn--seal-hqa.example>"#,
        r#""h:Reply-To"=desk@example.org"#,
        r#""subject"=Cancha "2" a las 18:00 ✓"#,
        "\"text\"=Hola, señora.\n.\nAdiós",
        r#""html"=<p>Hola, señora.</p>"#,
        r#""cc"=coach@example.com"#,
        r#""cc"=captain@example.com"#,
        r#""bcc"=audit@example.org"#,
        r#""h:X-Booking"=812"#,
        &format!(r#""v:outbox_id"={OUR_ID}"#),
        "\"attachment\"; filename=\"recibo año.pdf\"\r\nContent-Type: application/pdf=%PDF-\0\u{1}\u{fffd}",
    ];
    assert_eq!(parts(&request), whole);
    assert!(request.body.windows(8).any(|bytes| bytes == b"%PDF-\0\x01\xff"));
}

#[tokio::test]
async fn inline_parts_reply_addresses_tags_and_tracking_have_their_fields() {
    let headers = json!({"X-Mailgun-Track-Opens": "yes", "X-Mailgun-Drop-Message": "yes", "x-mailgun-variables": "{}"});
    let sent = parts(&Bench::new(Mailgun).request_for(&rich_email(&json!({"headers": headers}))).await);
    assert_eq!(sent[2], r#""h:Reply-To"="Desk, Front" <desk@example.org>, club@example.org"#);
    let rest = [
        r#""o:tag"=receipt"#,
        r#""o:tag"=shop-2"#,
        &format!(r#""v:outbox_id"={OUR_ID}"#),
        r#""o:tracking"=no"#,
        r#""o:tracking-clicks"=no"#,
        r#""o:tracking-opens"=no"#,
        "\"inline\"; filename=\"logo\"\r\nContent-Type: image/png=\0",
    ];
    assert_eq!(sent[5..], rest);
}

#[tokio::test]
async fn options_join_the_form_and_cannot_steer_the_message() {
    let bench = Bench::new(Mailgun);
    let free = json!({"o:tag": ["a", "b"], "o:require-tls": true, "o:deliver-within": "1h", "v:order": 812});
    let reserved = json!({
        "o:testmode": "yes", "o:deliverytime": "x", "o:deliverytime-optimize-period": "24h", "o:archive-to": "x",
        "o:time-zone-localize": "9:00", "recipient-variables": "{}", "h:Bcc": "x", "to[1]": "x", "V:outbox_id": "x",
    });
    assert_reserves(&bench, &[reserved], &free);
    let sent = parts(&bench.request_for(&changed(with_options(&free), &json!({"tags": ["ours"]}))).await);
    let merged =
        [r#""o:deliver-within"=1h"#, r#""o:require-tls"=true"#, r#""o:tag"=a"#, r#""o:tag"=b"#, r#""v:order"=812"#];
    assert_eq!(sent[5..], merged);
    let disguised = with_options(&json!({"h\\:Bcc": "eve@example.com"}));
    assert_eq!(bench.reply_to(&disguised, Mailgun.acceptance()).await.outcome, REJECTED);
}

#[tokio::test]
async fn a_template_takes_its_variables_as_json_text() {
    let request = Bench::new(Mailgun).request_for(&email_template("booked")).await;
    assert_eq!(parts(&request)[2..4], [r#""template"=booked"#, r#""t:variables"={"court":2,"name":"Ana"}"#]);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_however_it_is_given() {
    let bench = Bench::new(Mailgun);
    let resets =
        [NOW + 60, (NOW + 60) * 1000].map(|reset| Answer::new(429, "").with_header("x-ratelimit-reset", reset));
    let in_words =
        |status, wait| Answer::new(status, json!({"message": format!("limit exceeded, try again after {wait}")}));
    let others = [
        Mailgun.answer("error-420.json"),
        Mailgun.answer("error-429.json"),
        in_words(429, "Thu, 01 Jan 2026 00:01:00 UTC. Upgrade for more"),
        in_words(429, "2026-01-01T00:01:00Z"),
        in_words(403, "1 minute."),
        Answer::new(420, "Try again after 60 seconds"),
        Answer::new(420, "").with_header("retry-after", "Thu, 01 Jan 2026 00:01:00 UTC"),
    ];
    for answer in resets.into_iter().chain(others) {
        let reply = bench.reply(answer.clone()).await;
        assert_eq!(
            (reply.outcome, reply.retry_after),
            (Outcome::Throttled, Some(Duration::from_mins(1))),
            "{answer:?}"
        );
    }
    for wait in ["", "Wed, 31 Dec 2025 00:00:00 UTC", "NaN hours", "a while"] {
        let reply = bench.reply(in_words(420, wait)).await;
        assert_eq!((reply.outcome, reply.retry_after), (Outcome::Throttled, None), "{wait}");
    }
}

#[tokio::test]
async fn the_words_tell_a_restricted_domain_from_a_restricted_recipient() {
    let bench = Bench::new(Mailgun);
    for (status, words, outcome, cause) in [
        (400, "Sandbox subdomains are for test purposes only.", RECIPIENT_FAILED, Cause::RecipientNotAllowed),
        (400, "Domain mg is not allowed to send: it is disabled", Outcome::Blocked, Cause::AccessRefused),
        (403, "Domain mg is not allowed to send: daily limit exceeded", Outcome::Blocked, Cause::QuotaSpent),
        (403, "Domain mg is not allowed to send large batches yet", MESSAGE_FAILED, Cause::MessageRefused),
        (404, "Domain not found: mg", Outcome::Blocked, Cause::Misconfigured),
    ] {
        assert_eq!(bench.meaning(Answer::new(status, json!({"message": words}))).await, (outcome, cause));
    }
    bench.assert_refuses_sender(Answer::new(400, json!({"message": "from parameter is not a valid address"}))).await;
}

#[tokio::test]
async fn a_signature_on_another_body_shows_the_same_nonce() {
    let bench = Bench::new(Mailgun);
    let nonce = async |post| match bench.post(post).await.unwrap() {
        Webhook::Events { nonce, .. } => nonce.unwrap(),
        Webhook::Handshake(_) => panic!("Mailgun has no handshake"),
    };
    let captured = bench.sign(Key::Current, Mailgun.delivery());
    let first = nonce(captured.clone()).await;
    assert_eq!(nonce(captured.replacing("delivered", "complained")).await, first);
    assert_ne!(nonce(bench.sign(Key::Current, Mailgun.delivery())).await, first);
}

#[tokio::test]
async fn a_digit_moved_from_the_time_to_the_token_makes_no_new_nonce() {
    let bench = Bench::new(Mailgun);
    let mut body: Value = serde_json::from_slice(&bench.sign(Key::Current, "{}").body).unwrap();
    let block = &mut body["signature"];
    block["token"] = format!("0{}", block["token"].as_str().unwrap()).into();
    block["timestamp"] = (NOW / 10).to_string().into();
    assert!(bench.refuses(Post::new([], body.to_string())).await);
}

#[tokio::test]
async fn a_signature_outlasts_mailguns_retries_but_not_the_memory_of_its_token() {
    let bench = Bench::new(Mailgun);
    let post = bench.sign(Key::Current, Mailgun.delivery());
    bench.clock.advance(Duration::from_hours(9));
    assert!(bench.post(post.clone()).await.is_ok());
    bench.clock.advance(Duration::from_hours(16));
    assert!(bench.refuses(post).await);
}

#[tokio::test]
async fn only_a_refusal_of_the_recipient_is_a_hard_bounce() {
    let bench = Bench::new(Mailgun);
    for (old, new, kind) in [
        (r#""bounce""#, r#""espblock""#, SoftBounce),
        ("5.1.1 no such mailbox", "5.7.1 refused", SoftBounce),
        ("permanent", "internal", Deferred),
    ] {
        assert_eq!(bench.kind_when("webhook-failed-permanent.json", old, new).await, kind, "{new}");
    }
}

#[tokio::test]
async fn a_bounce_is_read_from_whichever_field_has_the_servers_answer() {
    let bench = Bench::new(Mailgun);
    let gave_up = json!({"code": 602, "message": "Too old", "last-code": 452, "last-message": "4.2.2 no room"});
    for (reason, status, kind, cause) in [
        ("old", gave_up, SoftBounce, Cause::MailboxFull),
        ("generic", json!({"code": 550, "bounce-code": "5.1.1", "message": "no"}), HardBounce, Cause::NoSuchRecipient),
        (
            "bounce",
            json!({"message": "550 5.1.1 no", "last-message": "greylisted"}),
            HardBounce,
            Cause::NoSuchRecipient,
        ),
        ("bounce", json!({"message": "550 5.1.1 no", "bounce-type": "soft"}), SoftBounce, Cause::Undeliverable),
    ] {
        let event = fixtures::json("mailgun/webhook-failed-permanent.json")["event-data"].take();
        let receipt =
            bench.receipt(changed(event, &json!({"reason": reason, "delivery-status": status})).to_string()).await;
        assert_eq!((receipt.kind, receipt.cause()), (kind, Some(cause)), "{status}");
    }
}

#[tokio::test]
async fn a_lookup_takes_only_this_messages_events_and_prefers_its_own_recipients() {
    let (bench, logs) = (Bench::new(Mailgun), Mailgun.answer("lookup-logs-200.json"));
    let receipt = found(bench.look_up([logs.clone()]).await);
    assert_eq!((receipt.kind, receipt.message_id), (Delivered, OUR_ID.parse().ok()));
    assert_eq!(bench.api.lines(), ["POST /v1/analytics/logs"]);
    assert_eq!(bench.look_up([logs.replacing("5f1c9a7be2d04c33", "other")]).await, LookupAnswer::CannotSay);
    for items in [json!([]), Value::Null] {
        assert_eq!(bench.look_up([Answer::new(200, json!({"items": items}))]).await, LookupAnswer::CannotSay);
    }

    let copys = Mailgun.event("webhook-failed-permanent.json").replace("ada@", "coach@");
    let both = Answer::new(200, format!(r#"{{"items": [{}, {copys}]}}"#, Mailgun.delivery()));
    assert_eq!(found(bench.look_up([both]).await).kind, Delivered);
}

#[tokio::test]
async fn logs_are_searched_from_before_the_message_was_made_as_far_as_they_are_kept() {
    let bench = Bench::new(Mailgun);
    let equal =
        |name, value| json!({"attribute": name, "comparator": "=", "values": [{"label": value, "value": value}]});
    let filter = json!({"AND": [equal("domain", "mg.example.org"), equal("message_id", Mailgun.correlation_id())]});
    for (days_old, start) in [(2, "Mon, 29 Dec 2025 23:00:00 -0000"), (90, "Tue, 02 Dec 2025 00:00:00 -0000")] {
        let made = format!("{:012x}", (NOW - days_old * 86_400) * 1000);
        let message_id = format!("{}-{}{}", &made[..8], &made[8..], &OUR_ID[13..]).parse().unwrap();
        bench.provider.look_up(&Lookup { message_id, ..bench.question(Some(Mailgun.correlation_id())) }).await;
        let asked = json!({"start": start, "filter": filter, "pagination": {"sort": "timestamp:asc", "limit": 100}});
        assert_eq!(bench.api.last_request().json(), asked);
    }
}

#[tokio::test]
async fn logs_are_read_page_by_page_but_not_for_ever() {
    let bench = Bench::new(Mailgun);
    let accepted = Mailgun.event("webhook-accepted.json");
    let page = Answer::new(200, format!(r#"{{"items": [{accepted}], "pagination": {{"next": "more"}}}}"#));
    assert_eq!(found(bench.look_up([page.clone(), Mailgun.answer("lookup-logs-200.json")]).await).kind, Delivered);
    assert_eq!(bench.api.last_request().json()["pagination"]["token"], "more");
    bench.api.answer_with(move |_| page.clone());
    assert_eq!((found(bench.look_up([]).await).kind, bench.api.requests().len()), (InTransit, 2 + 5));
}

#[tokio::test]
async fn the_events_api_is_asked_only_where_logs_are_not_to_be_had() {
    let query = "message-id=20260101000000.5f1c9a7be2d04c33%40mg.example.org&limit=300";
    for (status, falls_back) in [(403, true), (404, true), (400, false), (401, false), (429, false), (500, false)] {
        let bench = Bench::new(Mailgun);
        let finding = bench.look_up([Answer::new(status, ""), Mailgun.answer("lookup-events-200.json")]).await;
        assert_eq!(finding != LookupAnswer::CannotSay, falls_back, "{status}");
        let asked = falls_back.then(|| format!("GET /v3/mg.example.org/events?{query}"));
        assert_eq!(bench.api.lines().get(1), asked.as_ref());
    }
}
