//! What every HTTP adapter must do, whatever its provider.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::bench::{self, ACCOUNT_FAILED, Bench, MESSAGE_FAILED, PROVIDER_FAILED, REJECTED, changed, kinds};
use super::counterparts::account::Account;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::signing::{Key, Post};
use super::counterparts::stand_in::{Answer, Seen, reserved_port};
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::message::needs::Need;
use crate::domain::message::submission::numbers;
use crate::domain::receipt::{LookupAnswer, ReceiptKind};
use crate::providers::{Diagnosis, Item};

/// What an adapter must make of its provider's samples.
pub(super) struct Expected {
    pub(super) account: Account,
    /// For every `send-2*` and `error-*`.
    pub(super) replies: Vec<(&'static str, Outcome)>,
    /// For every `webhook-*` and `event-*`. `None` is an event that is kept aside.
    pub(super) events: Vec<(&'static str, Vec<Option<ReceiptKind>>)>,
    /// The code and the cause of every one of those samples that reports a failure.
    pub(super) failures: &'static [(&'static str, &'static str, Cause)],
    /// A JSON pointer to the list of events, if a webhook can bring several.
    pub(super) batch: Option<&'static str>,
    /// The setting that turns lookups on, if one has to.
    pub(super) lookups_on: &'static str,
}

/// Declares the suite's tests for the adapter that the function `$expected` describes.
macro_rules! conforms {
    ($expected:ident) => {
        conforms!($expected:
            every_sample_reply_has_its_outcome
            every_sample_failure_has_its_code_and_cause
            no_field_can_put_a_quotation_in_a_code
            a_bare_status_has_its_outcome
            a_broken_call_is_unknown_only_if_it_left
            what_it_claims_to_carry_is_in_the_request
            tracking_is_turned_off_only_when_asked
            options_are_merged_into_the_request
            no_option_can_replace_the_message_or_our_id
            a_long_number_reaches_the_provider_whole
            every_sample_event_is_translated
            a_lasting_refusal_of_a_real_recipient_is_soft
            an_unknown_event_harms_no_other
            a_missing_or_wrong_signature_is_refused
            keys_rotate_and_none_verifies_nothing
            a_failed_lookup_proves_nothing
            diagnosis_sends_nothing_and_tells_a_bad_key
            an_unknown_setting_is_named
        );
    };
    ($expected:ident: $($check:ident)+) => {$(
        #[tokio::test]
        async fn $check() {
            super::suite::$check($expected()).await;
        }
    )+};
}

fn assert_covers<T>(table: &[(&str, T)], samples: &[String]) {
    let mut listed: Vec<_> = table.iter().map(|(sample, _)| *sample).collect();
    listed.sort_unstable();
    assert_eq!(listed, samples, "every sample needs an expectation");
}

pub(super) async fn every_sample_reply_has_its_outcome(Expected { account, replies, .. }: Expected) {
    assert_covers(&replies, &fixtures::names(&account.kind(), &["send-2", "error-"]));
    let bench = Bench::new(account);
    for (sample, outcome) in replies {
        let reply = bench.reply(account.answer(sample)).await;
        assert_eq!(reply.outcome, outcome, "{sample}");
        assert!(reply.detail.is_some() || sample.starts_with("send-"), "{sample} loses the provider's words");
        // Logs show the label.
        assert!(!reply.label().contains('@'), "{sample}: {}", reply.label());
    }
}

pub(super) async fn every_sample_failure_has_its_code_and_cause(expected: Expected) {
    let (account, bench) = (expected.account, Bench::new(expected.account));
    let mut failures = Vec::new();
    for (sample, _) in expected.replies {
        let reply = bench.reply(account.answer(sample)).await;
        failures.extend(reply.cause().map(|cause| (sample, reply.code.unwrap_or_default(), cause)));
    }
    for (sample, _) in expected.events {
        for item in bench.read(account.event(sample)).await {
            let Item::Receipt(receipt) = item else { continue };
            assert!(receipt.code.is_some(), "{sample} has no code");
            failures.extend(receipt.cause().map(|cause| (sample, receipt.code.unwrap_or_default(), cause)));
        }
    }
    let failures: Vec<_> = failures.iter().map(|(sample, code, cause)| (*sample, code.as_str(), *cause)).collect();
    assert_eq!(failures, expected.failures);
}

/// A body with each of its values in turn replaced by part of a message.
fn with_quotations(body: &str) -> Vec<String> {
    fn each(value: &Value, path: &str) -> Vec<String> {
        match value {
            Value::Array(items) => {
                items.iter().zip(0..).flat_map(|(item, n)| each(item, &format!("{path}/{n}"))).collect()
            }
            Value::Object(fields) => {
                fields.iter().flat_map(|(name, field)| each(field, &format!("{path}/{name}"))).collect()
            }
            _ => vec![path.to_owned()],
        }
    }
    let quotations = ["QX7KZP", "48219377"];
    let Ok(json) = serde_json::from_str::<Value>(body) else {
        let fields = body.split('&').filter_map(|field| Some((field, field.split_once('=')?.0)));
        let replaced = |(field, name)| quotations.map(|quoted| body.replace(field, &format!("{name}={quoted}")));
        return fields.flat_map(replaced).collect();
    };
    let replaced = |path: String| {
        quotations.map(|quoted| {
            let mut json = json.clone();
            *json.pointer_mut(&path).unwrap() = quoted.parse().unwrap_or_else(|_| json!(quoted));
            json.to_string()
        })
    };
    each(&json, "").into_iter().flat_map(replaced).collect()
}

/// Everyone may read a code, while the message is for some keys only.
pub(super) async fn no_field_can_put_a_quotation_in_a_code(Expected { account, replies, events, .. }: Expected) {
    let bench = Bench::new(account);
    let check = |code: Option<String>, body: &str| {
        assert!(!code.is_some_and(|code| code.contains("QX7") || code.contains("4821")), "{body}");
    };
    for (sample, _) in replies {
        let Answer::Http { status, body, .. } = account.answer(sample) else { continue };
        for body in with_quotations(&body) {
            check(bench.reply(Answer::new(status, &body).with_header("x-amzn-errortype", "QX7KZP")).await.code, &body);
        }
    }
    for body in events.iter().flat_map(|(sample, _)| with_quotations(&account.event(sample))) {
        for item in bench.read(&body).await {
            if let Item::Receipt(receipt) = item {
                check(receipt.code, &body);
            }
        }
    }
}

pub(super) async fn a_bare_status_has_its_outcome(Expected { account, .. }: Expected) {
    let bench = Bench::new(account);
    let outcomes = [
        (&[200, 202][..], Outcome::Unknown, Cause::UnclearAnswer),
        (&[504], Outcome::Unknown, Cause::Timeout),
        (&[400, 422], REJECTED, Cause::MessageRefused),
        (&[413], REJECTED, Cause::TooLarge),
        (&[401], Outcome::Blocked, Cause::CredentialsRefused),
        (&[402], ACCOUNT_FAILED, Cause::QuotaSpent),
        (&[403], ACCOUNT_FAILED, Cause::AccessRefused),
        (&[301, 307, 404, 405], ACCOUNT_FAILED, Cause::Misconfigured),
        (&[409], MESSAGE_FAILED, Cause::ProviderError),
        (&[429], Outcome::Throttled, Cause::RateLimited),
        (&[408], PROVIDER_FAILED, Cause::Timeout),
        (&[500, 502, 503], PROVIDER_FAILED, Cause::ProviderError),
    ];
    for (statuses, outcome, cause) in outcomes {
        for &status in statuses {
            let calls = bench.api.requests().len();
            let page = Answer::new(status, "<html>\0</html>").with_header("location", "/elsewhere");
            let reply = bench.reply(page.with_header("retry-after", 30)).await;
            assert_eq!((&reply.outcome, reply.status, reply.cause()), (&outcome, Some(status), Some(cause)));
            assert_eq!(reply.retry_after, (status == 429).then_some(Duration::from_secs(30)), "{status}");
            assert_eq!(bench.api.requests().len(), calls + 1, "{status} led to a second request");
        }
    }
    let dated = Answer::new(429, "").with_header("retry-after", "Thu, 01 Jan 2026 00:02:00 GMT");
    assert_eq!(bench.reply(dated).await.retry_after, Some(Duration::from_mins(2)));
}

pub(super) async fn a_broken_call_is_unknown_only_if_it_left(Expected { account, .. }: Expected) {
    assert_eq!(Bench::new(account).meaning(Answer::HangUp).await, (Outcome::Unknown, Cause::ConnectionLost));
    let impatient = Bench::with(account, "timeout = '500ms'");
    assert_eq!(impatient.meaning(Answer::Hang).await, (Outcome::Unknown, Cause::Timeout));
    let (_reserved, closed) = reserved_port();
    let bench = Bench::configured(account, |_| account.settings(&format!("http://{closed}"), &[]));
    assert_eq!(bench.meaning(account.acceptance()).await, (PROVIDER_FAILED, Cause::NoConnection));
}

/// Whatever else a message asks for, the facade refuses.
pub(super) async fn what_it_claims_to_carry_is_in_the_request(Expected { account, .. }: Expected) {
    const MARK: &str = "marked";
    let template = |variables: Value| json!({"name": "t", "language": "es", "variables": variables});
    let alone = |template: Value| json!({"subject": null, "text": null, "template": template});
    let file = |name, id| json!([{"filename": name, "content_type": "image/png", "content": "AA==", "content_id": id}]);
    let media = |names: &[&str]| {
        Value::from_iter(names.iter().map(|name| json!({"url": format!("https://example.org/{name}.png")})))
    };
    let crowd = (0..60).map(|n| format!("copy{n}@example.com")).chain(["marked@example.com".to_owned()]);
    let bench = Bench::new(account);
    let mut carried = 0;
    for changes in [
        json!({"text": MARK}),
        json!({"subject": MARK}),
        json!({"html": MARK}),
        json!({"from": "marked@example.org"}),
        json!({"reply_to": "marked@example.org"}),
        json!({"cc": ["marked@example.com"]}),
        json!({"bcc": ["marked@example.com"]}),
        json!({"headers": {"X-Note": MARK}}),
        json!({"text": null, "attachments": file(MARK, None::<&str>)}),
        json!({"html": "<img>", "attachments": file("logo.png", Some(MARK))}),
        json!({"reply_to": "marked@example.org, desk@example.org"}),
        json!({"reply_to": "desk@example.org, marked@example.org"}),
        json!({"bcc": Value::from_iter(crowd)}),
        json!({"subject": null, "text": MARK}),
        json!({"tags": [MARK]}),
        json!({"tags": ["first", MARK]}),
        json!({"tags": ["not plain: marked"]}),
        json!({"text": null, "media": media(&[MARK])}),
        json!({"text": MARK, "media": media(&["logo"])}),
        json!({"subject": null, "text": null, "template": template(Value::Null), "media": media(&[MARK])}),
        alone(json!({"name": MARK})),
        alone(json!({"name": MARK, "language": "es"})),
        alone(template(json!([MARK]))),
        alone(template(json!({"name": MARK}))),
        json!({"subject": null, "text": MARK, "template": template(Value::Null)}),
        json!({"subject": MARK, "text": null, "template": template(Value::Null)}),
    ] {
        if takes(&bench, &changes) {
            let request = bench.request_for(&changes).await.text();
            assert!(request.contains(MARK) && request.contains(OUR_ID), "{changes} became {request}");
            carried += 1;
        }
    }
    assert!(carried >= 4, "every provider carries text and templates");
}

/// Only email is tracked, so on another channel there may be nothing to turn off.
pub(super) async fn tracking_is_turned_off_only_when_asked(Expected { account, .. }: Expected) {
    let bench = Bench::new(account);
    if is_for_email(account) && bench.provider.abilities().carries.contains(Need::NoTracking) {
        for tracking in [true, false] {
            let request = bench.request_for(&json!({"tracking": tracking})).await.text();
            assert_eq!(request.to_lowercase().contains("track"), !tracking, "{request}");
        }
        let on = json!({
            "tracking_settings": {"open_tracking": {"enable": "turned on"}}, "TrackOpens": "turned on",
            "o:tracking-opens": "turned on", "ConfigurationOverrides": {"Tracking": {"OpenTrackingEnabled": "turned on"}},
        });
        let off = bench.request_for(&json!({"tracking": false})).await.text();
        for (name, option) in on.as_object().unwrap().iter().filter(|(name, _)| off.contains(*name)) {
            let message = changed(with_options(&json!({name: option})), &json!({"tracking": false}));
            assert!(!bench.request_for(&message).await.text().contains("turned on"), "{name}");
        }
    }
}

fn is_for_email(account: Account) -> bool {
    account.message()["channel"] == "email"
}

/// The changes that give a message these options.
pub(super) fn with_options(options: &Value) -> Value {
    json!({"provider_options": {"main": options}})
}

/// Each part of a multipart form, from its name on, with `=` for the empty line before its value.
pub(super) fn parts(request: &Seen) -> Vec<String> {
    let boundary = request.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = |part: &str| {
        let named = part.strip_prefix("\r\nContent-Disposition: form-data; name=")?.strip_suffix("\r\n")?;
        Some(named.replacen("\r\n\r\n", "=", 1))
    };
    request.text().split(&format!("--{boundary}")).filter_map(part).collect()
}

/// A request's body as an object, however it is encoded.
fn fields(request: &Seen) -> Value {
    match request.header("content-type") {
        "application/json" => request.json(),
        "application/x-www-form-urlencoded" => request.form(),
        _ => parts(request).iter().filter_map(|part| part[1..].split_once('"')).collect(),
    }
}

pub(super) async fn options_are_merged_into_the_request(Expected { account, .. }: Expected) {
    let bench = Bench::new(account);
    let Some(reserved) = bench.provider.abilities().reserved_fields else { return };
    let options = json!({"added_next_year": "yes"});
    assert_eq!(reserved.first_in(options.as_object().unwrap()), None, "a field that is unknown must pass");
    let usual = fields(&bench.request_for(&json!({})).await);
    let mut sent = fields(&bench.request_for(&with_options(&options)).await);
    let added = sent.as_object_mut().unwrap().remove("added_next_year").unwrap_or_default();
    assert!(added.to_string().contains("yes"), "{added}");
    assert_eq!(sent, usual);
}

/// For each place in `sent` that holds `text`, an option that would replace it.
fn options_against(sent: &Value, text: &str) -> Vec<Value> {
    let Value::Object(fields) = sent else { return Vec::from_iter(sent.to_string().contains(text).then(|| json!([]))) };
    let below = |(name, field): (&String, &Value)| {
        Vec::from_iter(options_against(field, text).into_iter().map(|option| json!({name: option})))
    };
    fields.iter().flat_map(below).collect()
}

pub(super) async fn no_option_can_replace_the_message_or_our_id(Expected { account, .. }: Expected) {
    let bench = Bench::new(account);
    let Some(reserved) = bench.provider.abilities().reserved_fields else { return };
    let is_reserved = |option: &Value| reserved.first_in(option.as_object().unwrap()).is_some();
    let sender = if is_for_email(account) { "marked@example.org" } else { "+12025550199" };
    let file = json!({"filename": "marked", "content_type": "image/png", "content": "AA=="});
    let template = json!({"name": "marked", "language": "es", "variables": {"name": "marked"}});
    for changes in [
        json!({"text": "marked"}),
        json!({"from": sender}),
        json!({"subject": "marked", "html": "marked", "headers": {"X-Note": "marked"}, "attachments": [file]}),
        json!({"cc": ["marked@example.com"], "bcc": ["marked@example.net"], "reply_to": "marked@example.org"}),
        json!({"reply_to": "marked@example.org, desk@example.org"}),
        json!({"media": [{"url": "https://example.org/marked.png"}]}),
        json!({"subject": null, "text": null, "template": template}),
    ] {
        if takes(&bench, &changes) {
            let sent = fields(&bench.request_for(&changes).await);
            let options = ["marked", "ada@", "202555"].map(|text| options_against(&sent, text)).concat();
            assert!(!options.is_empty() && options.iter().all(is_reserved), "not all are reserved: {options:?}");
        }
    }
    let against_our_id = options_against(&fields(&bench.request_for(&json!({})).await), OUR_ID);
    for option in against_our_id.iter().filter(|option| !is_reserved(option)) {
        assert!(bench.request_for(&with_options(option)).await.text().contains(OUR_ID), "{option}");
    }
}

/// Each field of `reserved` is refused as an option, and none of `free` is.
#[track_caller]
pub(super) fn assert_reserves(bench: &Bench, reserved: &[Value], free: &Value) {
    let fields = bench.provider.abilities().reserved_fields.expect("it takes no options");
    for (name, option) in reserved.iter().flat_map(|options| options.as_object().unwrap()) {
        assert!(fields.first_in(&Map::from_iter([(name.clone(), option.clone())])).is_some(), "{name}: {option}");
    }
    assert_eq!(fields.first_in(free.as_object().unwrap()), None);
}

/// Whether the facade would let the usual message through with these changes.
pub(super) fn takes(bench: &Bench, changes: &Value) -> bool {
    bench::carries(&*bench.provider, &bench.message(changes))
}

/// An email with each of the fields that not every provider has, and these changes.
pub(super) fn rich_email(changes: &Value) -> Value {
    let logo = json!({"filename": "l.png", "content_type": "image/png", "content": "AA==", "content_id": "logo"});
    let rich = json!({
        "reply_to": "\"Desk, Front\" <desk@example.org>, club@example.org, DESK@example.org",
        "attachments": [logo],
        "tags": ["receipt", "shop-2"],
        "tracking": false,
    });
    changed(rich, changes)
}

pub(super) async fn a_long_number_reaches_the_provider_whole(Expected { account, .. }: Expected) {
    const LONG: &str = "123456789012345678901234567890.5";
    let variables = numbers::parse(&format!(r#"{{"n": {LONG}}}"#)).unwrap();
    let template = json!({"name": "t", "language": "es", "variables": variables});
    let request = Bench::new(account).request_for(&json!({"subject": null, "text": null, "template": template})).await;
    let written = match account {
        Account::Whatsapp => format!(r#""text":"{LONG}""#),
        Account::Twilio => format!("%22n%22%3A%22{LONG}%22"),
        Account::Ses => format!(r#"{{\"n\":{LONG}}}"#),
        _ => format!(r#"{{"n":{LONG}}}"#),
    };
    assert!(request.text().contains(&written), "{}", request.text());
}

pub(super) async fn every_sample_event_is_translated(Expected { account, events, .. }: Expected) {
    assert_covers(&events, &account.event_samples());
    let bench = Bench::new(account);
    for (sample, expected) in events {
        let event = account.event(sample);
        let items = bench.read(&event).await;
        assert_eq!(kinds(&items), expected, "{sample}");
        for item in items {
            let Item::Receipt(receipt) = item else { continue };
            assert_eq!(receipt.correlation_id, Some(account.correlation_id().into()), "{sample}");
            let echoed = event.contains(OUR_ID) || account == Account::Twilio;
            assert_eq!(receipt.message_id, echoed.then(|| OUR_ID.parse().unwrap()), "{sample}");
            // An email may have copies, whose fate is not the message's.
            if event.contains("ada@example.com") && receipt.kind == ReceiptKind::HardBounce {
                assert_eq!(receipt.recipient.as_deref(), Some("ada@example.com"), "{sample}");
            }
        }
    }
}

/// A hard bounce suppresses its recipient, so the provider's word "permanent" is not enough.
pub(super) async fn a_lasting_refusal_of_a_real_recipient_is_soft(Expected { account, events, .. }: Expected) {
    let bench = Bench::new(account);
    let samples = events.iter().filter(|(_, kinds)| *kinds == [Some(ReceiptKind::HardBounce)]);
    let mut hard = Vec::from_iter(samples.map(|(sample, _)| account.event(sample)));
    hard.retain(|event| event.contains("no such mailbox"));
    assert_eq!(!hard.is_empty(), is_for_email(account), "an email provider needs a sample of a hard bounce");
    for (status, words, cause) in [
        ("5.7.1", "this message looks like spam", Cause::SpamPolicy),
        ("5.0.0", "your server is on a block list", Cause::SpamPolicy),
        ("5.0.0", "rejected because of DMARC", Cause::SpamPolicy),
        ("5.3.4", "message too large", Cause::TooLarge),
        ("5.2.2", "user is over quota", Cause::MailboxFull),
        ("5.4.6", "mail loop detected", Cause::RecipientUnreachable),
    ] {
        // Servers also give these with a status that says nothing, and with that of an unknown recipient.
        for (event, status) in hard.iter().flat_map(|event| [status, "5.0.0", "5.1.1"].map(|status| (event, status))) {
            let receipt = bench.receipt(event.replace("5.1.1", status).replace("no such mailbox", words)).await;
            assert_eq!((receipt.kind, receipt.cause()), (ReceiptKind::SoftBounce, Some(cause)), "{status} {words}");
        }
    }
}

pub(super) async fn an_unknown_event_harms_no_other(Expected { account, batch, .. }: Expected) {
    let (bench, good) = (Bench::new(account), account.delivery());
    let unknown = good.replace("delivered", "brand_new").replace("\"Delivery\"", "\"BrandNew\"");
    assert_eq!(bench.receipt(&unknown).await.kind, ReceiptKind::Note);
    for nonsense in ["7", "{}", r#"{"type": ["brand_new"]}"#] {
        assert_eq!(kinds(&bench.read(nonsense).await), [None], "{nonsense}");
    }

    let Some(pointer) = batch else { return };
    let first = |body: &str| serde_json::from_str::<Value>(body).unwrap().pointer(pointer).unwrap()[0].clone();
    let mut body: Value = serde_json::from_str(&good).unwrap();
    *body.pointer_mut(pointer).unwrap() =
        json!([first(&good), first(&unknown), 7, {"type": "brand_new"}, "HALF A SURROGATE", first(&good)]);
    let items = bench.read(body.to_string().replace("HALF A SURROGATE", r"\ud83d")).await;
    let delivered = Some(ReceiptKind::Delivered);
    assert_eq!(kinds(&items), [delivered, Some(ReceiptKind::Note), None, None, None, delivered]);
}

pub(super) async fn a_missing_or_wrong_signature_is_refused(Expected { account, .. }: Expected) {
    let (bench, event) = (Bench::new(account), account.delivery());
    let signed = bench.sign(Key::Current, &event);
    assert!(bench.post(signed.clone()).await.is_ok());
    assert!(bench.refuses(Post::new([], &event)).await);
    assert!(bench.refuses(Post::default()).await);
    assert!(bench.refuses(bench.sign(Key::Stranger, &event)).await);
    for (place, (name, value)) in signed.headers.iter().enumerate() {
        let mut post = signed.clone();
        for wrong in ["", "ñ", &value[..value.len() - 4]] {
            post.headers[place].1 = wrong.to_owned();
            assert!(bench.refuses(post.clone()).await, "{name}: {wrong}");
        }
        post.headers.remove(place);
        assert!(bench.refuses(post).await, "without {name}");
    }
    let altered = signed.replacing(account.correlation_id(), "another");
    assert_eq!(bench.refuses(altered).await, signs_the_body(account));
}

pub(super) fn signs_the_body(account: Account) -> bool {
    !matches!(account, Account::Mailgun | Account::Postmark)
}

pub(super) async fn keys_rotate_and_none_verifies_nothing(Expected { account, .. }: Expected) {
    for (trusted, verdicts) in [
        (&[Key::Current, Key::Previous][..], [true, true, false]),
        (&[Key::Current], [true, false, false]),
        (&[], [false, false, false]),
    ] {
        let bench = Bench::configured(account, |url| account.settings(url, trusted));
        for (key, verifies) in [Key::Current, Key::Previous, Key::Stranger].into_iter().zip(verdicts) {
            assert_eq!(!bench.refuses(bench.sign(key, account.delivery())).await, verifies, "{key:?} of {trusted:?}");
        }
    }
}

/// "Not found" would have the message sent again.
pub(super) async fn a_failed_lookup_proves_nothing(Expected { account, lookups_on, .. }: Expected) {
    let looks_up = |bench: &Bench| bench.provider.abilities().looks_up_correlation_id;
    assert!(lookups_on.is_empty() || !looks_up(&Bench::new(account)), "a paid lookup must be asked for");
    let bench = Bench::with(account, lookups_on);
    assert_eq!(looks_up(&bench), account != Account::Whatsapp);
    let errors = [401, 404, 422, 429, 500].map(|status| Answer::new(status, json!({"status": "not_found"})));
    let nonsense = ["", "{}", "[]", "<html>"].map(|body| Answer::new(200, body));
    for answer in errors.into_iter().chain(nonsense).chain([Answer::HangUp]) {
        assert_eq!(bench.look_up([answer.clone()]).await, LookupAnswer::CannotSay, "{answer:?}");
    }
}

pub(super) async fn diagnosis_sends_nothing_and_tells_a_bad_key(Expected { account, .. }: Expected) {
    let bench = Bench::new(account);
    bench.api.answer_once(Answer::new(200, "{}"));
    assert!(matches!(bench.provider.diagnose().await[..], [Diagnosis::Fine(_)]));
    for answer in [Answer::new(401, ""), Answer::HangUp] {
        bench.api.answer_once(answer);
        assert!(matches!(bench.provider.diagnose().await[..], [Diagnosis::Broken(_) | Diagnosis::Doubtful(_)]));
    }
    assert!(bench.api.lines().iter().all(|line| line.starts_with("GET ")));
}

pub(super) async fn an_unknown_setting_is_named(Expected { account, .. }: Expected) {
    bench::assert_fault_in("api_token", &(account.settings(&Bench::new(account).api.url, &[]) + "api_token = 'x'"));
}
