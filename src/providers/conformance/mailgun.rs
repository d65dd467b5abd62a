//! The `mailgun` provider.

use std::time::Duration;

use serde_json::json;

use super::bench::{Bench, NOW, RECIPIENT_FAILED, REJECTED, accepted, email_template, found, full_email};
use super::counterparts::account::Account::Mailgun;
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::signing::{Key, Post};
use super::counterparts::stand_in::{Answer, Seen};
use super::suite::Expected;
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::LookupAnswer;
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, SoftBounce};
use crate::providers::Webhook;

fn expected() -> Expected {
    Expected {
        account: Mailgun,
        replies: vec![
            ("send-200.json", accepted(Mailgun)),
            ("error-200-wrong-path.json", Outcome::Blocked),
            ("error-400.json", REJECTED),
            ("error-401.json", Outcome::Blocked),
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

/// Each part of a multipart form, from its name on, with `=` for the empty line before its value.
fn parts(request: &Seen) -> Vec<String> {
    let boundary = request.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = |part: &str| {
        let named = part.strip_prefix("\r\nContent-Disposition: form-data; name=")?.strip_suffix("\r\n")?;
        Some(named.replacen("\r\n\r\n", "=", 1))
    };
    request.text().split(&format!("--{boundary}")).filter_map(part).collect()
}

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
async fn a_template_takes_its_variables_as_json_text() {
    let request = Bench::new(Mailgun).request_for(&email_template("booked")).await;
    assert_eq!(parts(&request)[2..4], [r#""template"=booked"#, r#""t:variables"={"court":2,"name":"Ana"}"#]);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_however_it_is_given() {
    let bench = Bench::new(Mailgun);
    let resets =
        [NOW + 60, (NOW + 60) * 1000].map(|reset| Answer::new(429, "").with_header("x-ratelimit-reset", reset));
    for answer in resets.into_iter().chain([Mailgun.answer("error-429.json")]) {
        assert_eq!(bench.reply(answer).await.retry_after, Some(Duration::from_mins(1)));
    }
}

#[tokio::test]
async fn the_words_tell_a_restricted_domain_from_a_restricted_recipient() {
    let bench = Bench::new(Mailgun);
    for (status, words, outcome, cause) in [
        (400, "Sandbox subdomains are for test purposes only.", RECIPIENT_FAILED, Cause::RecipientNotAllowed),
        (400, "Domain mg is not allowed to send: it is disabled", Outcome::Blocked, Cause::AccessRefused),
        (403, "Domain mg is not allowed to send: daily limit exceeded", Outcome::Blocked, Cause::QuotaSpent),
        (404, "Domain not found: mg", Outcome::Blocked, Cause::Misconfigured),
    ] {
        assert_eq!(bench.meaning(Answer::new(status, json!({"message": words}))).await, (outcome, cause));
    }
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
    let mut body: serde_json::Value = serde_json::from_slice(&bench.sign(Key::Current, "{}").body).unwrap();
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
        ("5.1.1", "5.7.1", SoftBounce),
        ("permanent", "internal", Deferred),
    ] {
        assert_eq!(bench.kind_when("webhook-failed-permanent.json", old, new).await, kind, "{new}");
    }
}

#[tokio::test]
async fn a_lookup_takes_only_this_messages_events_and_prefers_its_own_recipients() {
    let (bench, events) = (Bench::new(Mailgun), Mailgun.answer("lookup-events-200.json"));
    assert_eq!(found(bench.look_up([events.clone()]).await).kind, Delivered);
    let query = "message-id=20260101000000.5f1c9a7be2d04c33%40mg.example.org&limit=300";
    assert_eq!(bench.api.lines(), [format!("GET /v3/mg.example.org/events?{query}")]);
    assert_eq!(bench.look_up([events.replacing("5f1c9a7be2d04c33", "other")]).await, LookupAnswer::CannotSay);

    let copys = Mailgun.event("webhook-failed-permanent.json").replace("ada@", "coach@");
    let both = Answer::new(200, format!(r#"{{"items": [{}, {copys}]}}"#, Mailgun.delivery()));
    assert_eq!(found(bench.look_up([both]).await).kind, Delivered);
}
