//! The `gateway` provider, mapped to a gateway that differs from the default in every way.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac::HMAC_SHA256;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::bench::{self, NOW, PROVIDER_FAILED, arriving, changed, found, full_email, items, kinds, outgoing};
use super::counterparts::account::Account;
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::in_house::{self, InHouse, TICKET};
use super::counterparts::signing::{Key, Post};
use super::counterparts::stand_in::Answer;
use crate::clock::Clock;
use crate::domain::attempt::{Outcome, Reply};
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, Note, SoftBounce};
use crate::domain::receipt::{LookupAnswer, Receipt};
use crate::providers::{Item, Lookup, Outgoing, Provider};

struct Mapped {
    gateway: InHouse,
    provider: Arc<dyn Provider>,
    clock: Clock,
}

impl Mapped {
    fn new() -> Self {
        Self::edited(|settings| settings)
    }

    fn edited(edit: impl FnOnce(String) -> String) -> Self {
        let (gateway, clock) = (InHouse::start(), bench::clock());
        Self { provider: bench::build(&edit(gateway.settings()), &clock).unwrap(), gateway, clock }
    }

    async fn send(&self) -> Reply {
        bench::send(&*self.provider, &text_message(&json!({}))).await
    }

    async fn read(&self, post: Post) -> Option<Vec<Item>> {
        self.provider.read_webhook(&arriving(post)).await.ok().map(items)
    }

    fn tokens_issued(&self) -> usize {
        self.gateway.issuer.requests().len()
    }
}

fn text_message(changes: &Value) -> Outgoing {
    outgoing(&changed(json!({"channel": "sms", "to": "+12025550123", "text": "Hello"}), changes))
}

fn accepted() -> Outcome {
    Outcome::Accepted(TICKET.into())
}

fn without(settings: &str, prefix: &str) -> String {
    settings.lines().filter(|line| !line.starts_with(prefix)).flat_map(|line| [line, "\n"]).collect()
}

#[tokio::test]
async fn the_request_is_in_the_gateways_own_words() {
    let mapped = Mapped::new();
    let template = json!({"name": "booked", "language": "es_MX", "variables": ["Ana"]});
    let message = changed(full_email(), &json!({"channel": "email", "headers": null, "template": template}));
    assert_eq!(bench::send(&*mapped.provider, &outgoing(&message)).await.outcome, accepted());

    let request = mapped.gateway.api.last_request();
    let headers = ["x-tenant", "x-api-version", "x-request-id", "idempotency-key"].map(|name| request.header(name));
    assert_eq!(headers, ["retail", "7", "the-idempotency-key", ""]);
    let whole = json!({
        "clientRef": OUR_ID,
        "medium": "MAIL",
        "costCentre": 4100,
        "recipients": [{"address": message["to"]}],
        "origin": message["from"],
        "answerTo": message["reply_to"],
        "copies": {"open": message["cc"], "blind": message["bcc"]},
        "payload": {
            "locale": "es-MX",
            "title": message["subject"],
            "plain": message["text"],
            "rich": message["html"],
            "files": [{"name": "recibo año.pdf", "mime": "application/pdf", "data": {"base64": "JVBERi0AAf8="}}],
        },
        "layout": {"code": "booked", "lang": "es_MX", "values": ["Ana"]},
    });
    assert_eq!(request.json(), whole);
}

#[tokio::test]
async fn what_the_gateway_lacks_is_left_to_the_facade_to_refuse() {
    let mapped = Mapped::new();
    for changes in [json!({"channel": "whatsapp"}), json!({"headers": {"X-Booking": "812"}})] {
        assert!(!bench::carries(&*mapped.provider, &text_message(&changes)), "{changes}");
    }
}

#[tokio::test]
async fn the_correlation_id_is_found_only_where_it_is_mapped() {
    let mapped = Mapped::new();
    let usual = Answer::new(202, json!({"correlation_id": "x"})).with_header("x-correlation-id", "x");
    for (answer, outcome) in
        [(Answer::new(204, "").with_header("x-ticket", TICKET), accepted()), (usual, Outcome::Unknown)]
    {
        mapped.gateway.api.answer_once(answer);
        assert_eq!(mapped.send().await.outcome, outcome);
    }
}

#[tokio::test]
async fn nothing_leaves_without_the_authority_or_the_client_certificate() {
    for (missing, outcome) in [("ca_file", PROVIDER_FAILED), ("client_", Outcome::Blocked)] {
        for login in ["", "oauth2."] {
            let mapped = Mapped::edited(|settings| {
                let settings = without(&settings, missing);
                if login.is_empty() { settings } else { without(&settings, login) }
            });
            let reply = mapped.send().await;
            assert_eq!(reply.outcome, outcome, "without {missing} {login}: {reply:?}");
            assert!(mapped.gateway.api.requests().is_empty() && mapped.tokens_issued() == 0);
        }
    }
}

#[tokio::test]
async fn a_token_is_asked_for_as_the_standard_says_or_in_the_body() {
    let grant = json!({"grant_type": "client_credentials", "scope": "notify.send"});
    let in_body = json!({"client_id": "outbox app", "client_secret": "s3cret:+/", "audience": "bus"});
    for (settings, authorization, form) in [
        ("", "Basic b3V0Ym94JTIwYXBwOnMzY3JldCUzQSUyQiUyRg==", grant.clone()),
        ("oauth2.credentials_in_body = true\noauth2.audience = 'bus'", "", changed(grant, &in_body)),
    ] {
        let mapped = Mapped::edited(|usual| usual + settings);
        assert_eq!(mapped.send().await.outcome, accepted());
        let request = mapped.gateway.issuer.last_request();
        assert_eq!(
            (&*request.line, request.header("authorization"), request.form()),
            ("POST /token", authorization, form)
        );
        assert_eq!(request.header("x-tenant"), "", "the gateway's headers are not the issuer's business");
    }
}

#[tokio::test]
async fn a_token_is_shared_renewed_in_time_and_replaced_when_revoked() {
    let mapped = Mapped::new();
    let tokens_after_a_burst = async || {
        let replies = join_all((0..8).map(|_| mapped.send())).await;
        assert!(replies.iter().all(|reply| reply.outcome == accepted()), "{replies:?}");
        mapped.tokens_issued()
    };
    assert_eq!(tokens_after_a_burst().await, 1);
    mapped.clock.advance(Duration::from_mins(50));
    assert_eq!(tokens_after_a_burst().await, 1);
    mapped.clock.advance(Duration::from_mins(9));
    assert_eq!(tokens_after_a_burst().await, 2);
    mapped.gateway.revoke_token();
    assert_eq!(tokens_after_a_burst().await, 3);

    mapped.gateway.api.answer_with(|_| Answer::new(401, ""));
    assert_eq!((mapped.send().await.outcome, mapped.tokens_issued()), (Outcome::Blocked, 4));
}

#[tokio::test]
async fn without_a_token_the_message_is_neither_rejected_nor_in_doubt() {
    let mapped = Mapped::new();
    for (answer, outcome) in [
        (
            Answer::new(400, json!({"error": "invalid_client", "error_description": "s3cret:+/ is wrong"})),
            Outcome::Blocked,
        ),
        (Answer::new(200, "<html>"), Outcome::Blocked),
        (Answer::new(429, ""), Outcome::Throttled),
        (Answer::new(504, ""), PROVIDER_FAILED),
        (Answer::HangUp, PROVIDER_FAILED),
    ] {
        mapped.gateway.issuer.answer_once(answer);
        let reply = mapped.send().await;
        assert_eq!(reply.outcome, outcome);
        assert!(!reply.detail.unwrap_or_default().contains("s3cret"));
    }
    mapped.gateway.issuer.answer_once(Answer::Hang);
    let time_passes = async { mapped.clock.advance(Duration::from_secs(5)) };
    assert_eq!(tokio::join!(biased; mapped.send(), time_passes).0.outcome, PROVIDER_FAILED);
    assert!(mapped.gateway.api.requests().is_empty());
}

#[tokio::test]
async fn lookups_use_the_gateways_paths_and_words() {
    let mapped = Mapped::new();
    let ask = async |id: Option<&str>, stage: Value| {
        mapped.gateway.api.answer_once(Answer::new(200, json!({"ticket": {"number": 90071, "stage": stage}})));
        let question =
            Lookup { message_id: OUR_ID.parse().unwrap(), correlation_id: id.map(Into::into), recipient: None };
        mapped.provider.look_up(&question).await
    };
    assert_eq!(found(ask(Some("a/b?c"), json!(4)).await).kind, HardBounce);
    assert_eq!(
        found(ask(None, json!("2")).await),
        Receipt::new(InTransit).with_code("2").with_correlation_id(Some(TICKET))
    );
    let asked = ["GET /bus/tickets/a%2Fb%3Fc/state", &format!("GET /bus/tickets?clientRef={OUR_ID}")];
    assert_eq!(mapped.gateway.api.lines(), asked);
    assert_eq!(ask(None, json!(0)).await, LookupAnswer::NotFound);
    assert_eq!(ask(None, json!("not_found")).await, LookupAnswer::CannotSay);
    assert_eq!(ask(Some(".."), json!(0)).await, LookupAnswer::CannotSay);
}

#[tokio::test]
async fn webhooks_are_read_by_the_gateways_fields_and_words() {
    let mapped = Mapped::new();
    let outcomes = [
        (json!({"code": "ROUTED"}), Some(InTransit)),
        (json!({"code": "RETRYING"}), Some(Deferred)),
        (json!({"code": "DELIVRD"}), Some(Delivered)),
        (json!({"code": "SEEN"}), Some(Delivered)),
        (json!({"code": "UNDELIV", "cause": "FULL"}), Some(SoftBounce)),
        (json!({"code": "UNDELIV", "cause": "NO_SUCH_USER"}), Some(HardBounce)),
        (json!({"code": "NO_SUCH_USER"}), Some(HardBounce)),
        (json!({"code": "ABUSE"}), Some(Complained)),
        (json!({"code": "message.delivered"}), Some(Note)),
        (json!(7), None),
    ];
    let updates = outcomes.iter().map(|(outcome, _)| json!({"ticket": 90071, "outcome": outcome})).collect();
    let read = mapped.read(in_house::updates(Key::Current, &updates, NOW)).await.unwrap();
    assert_eq!(kinds(&read), outcomes.map(|(_, kind)| kind));

    let outcome = json!({"code": "RETRYING", "text": "busy"});
    let single = json!({"clientRef": OUR_ID, "address": "ada@example.com", "sequence": 12, "outcome": outcome});
    let receipt = Receipt::new(Deferred).with_message_id(Some(OUR_ID)).with_recipient(Some("ada@example.com"));
    let receipt = receipt.with_event_id(Some("12")).with_code("RETRYING").with_detail("busy");
    assert_eq!(mapped.read(in_house::updates(Key::Current, &single, NOW)).await.unwrap(), [Item::Receipt(receipt)]);
}

#[tokio::test]
async fn the_gateways_own_signature_covers_its_time_id_and_body() {
    let mapped = Mapped::new();
    let sealed = |key, age: i64| in_house::sealed(key, b"[]", NOW - age);
    for post in [sealed(Key::Current, 600), sealed(Key::Previous, -600)] {
        assert!(mapped.read(post).await.is_some());
    }
    let with_header = |place: usize, edit: &dyn Fn(&str) -> String| {
        let mut post = sealed(Key::Current, 0);
        post.headers[place].1 = edit(&post.headers[place].1);
        post
    };
    for post in [
        sealed(Key::Stranger, 0),
        sealed(Key::Current, 601),
        sealed(Key::Current, -601),
        sealed(Key::Current, 0).replacing("[]", "[ ]"),
        with_header(0, &|_| "d-2".to_owned()),
        with_header(1, &|seal| seal.replace("000,", "001,")),
        with_header(1, &|seal| seal.split(',').next().unwrap().to_owned()),
        Post::new([], "[]"),
        Account::Gateway.sign(Key::Current, "[]", NOW),
    ] {
        assert!(mapped.read(post.clone()).await.is_none(), "{post:?}");
    }
}

#[tokio::test]
async fn the_simplest_scheme_is_the_hex_of_the_bodys_hmac() {
    let scheme = "webhook_secrets = ['current-signing-key']\nsignature.header = 'X-Signature'";
    let mapped = Mapped::edited(|settings| without(&without(&settings, "signature."), "webhook_secrets") + scheme);
    for (key, verifies) in [(Key::Current, true), (Key::Stranger, false)] {
        let post = Post::new([("x-signature", hex::encode_upper(key.hmac(HMAC_SHA256, &[b"[]"])))], "[]");
        assert_eq!(mapped.read(post).await.is_some(), verifies);
    }
}

#[tokio::test]
async fn a_mapping_that_would_lose_content_or_trust_the_unsigned_is_refused() {
    let gateway = InHouse::start();
    let settings = gateway.settings();
    for (key, value) in [
        ("send.path", "'submit'"),
        ("send.fields.text", "''"),
        ("send.fields.html", "'payload.title'"),
        ("send.fields.body", "'text'"),
        ("query.by_reference", "'/tickets'"),
        ("signature.signed", "'{timestamp}.{id}'"),
        ("signature.header", "'X Seal'"),
        ("signature.algorithm", "'md5'"),
        ("webhook_secrets", "['not hex']"),
        ("api_key", "'beside oauth2'"),
        ("ca_file", concat!("'", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml'")),
        ("client_key_file", "'absent.key'"),
    ] {
        bench::assert_fault_in(key, &format!("{}{key} = {value}", without(&settings, &format!("{key} ="))));
    }
    bench::assert_fault_in("signature.timestamp_header", &settings.replace("|{timestamp}", ""));
}
