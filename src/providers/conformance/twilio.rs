//! The `twilio` provider.

use serde_json::{Value, json};

use super::bench::{
    self, Bench, MESSAGE_FAILED, PROVIDER_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, accepted, changed, found,
};
use super::counterparts::account::Account::Twilio;
use super::counterparts::account::TWILIO_ACCOUNT;
use super::counterparts::fixtures;
use super::counterparts::signing::{Key, Post, twilio_post};
use super::counterparts::stand_in::{Answer, Seen};
use super::suite::Expected;
use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::Handback;
use crate::domain::receipt::ReceiptKind::{Delivered, InTransit, OptedOut, Returned, SoftBounce};
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::Diagnosis;

fn expected() -> Expected {
    Expected {
        account: Twilio,
        replies: vec![
            ("send-201.json", accepted(Twilio)),
            ("error-400-21211.json", REJECTED),
            ("error-400-21610.json", Outcome::Rejected(Some(SuppressionCause::OptOut))),
            ("error-401-20003.json", Outcome::Blocked),
            ("error-429-20429.json", Outcome::Throttled),
        ],
        events: vec![
            ("webhook-delivered.form", vec![Some(Delivered)]),
            ("webhook-failed.form", vec![Some(Returned(Handback::Throttled))]),
            ("webhook-inbound.form", vec![]),
            ("webhook-sent.form", vec![Some(InTransit)]),
            ("webhook-undelivered.form", vec![Some(SoftBounce)]),
            ("webhook-whatsapp-read.form", vec![Some(Delivered)]),
        ],
        failures: &[
            ("error-400-21211.json", "21211", Cause::InvalidNumber),
            ("error-400-21610.json", "21610", Cause::OptedOut),
            ("error-401-20003.json", "20003", Cause::CredentialsRefused),
            ("error-429-20429.json", "20429", Cause::RateLimited),
            ("webhook-failed.form", "30001", Cause::RateLimited),
            ("webhook-undelivered.form", "30003", Cause::RecipientUnreachable),
        ],
        batch: None,
        lookups_on: "",
    }
}

conforms!(expected);

fn documented_request() -> String {
    fixtures::text("twilio/send-request.form").replace("%2Fwebhooks%2Ftwilio", "%2Fv1%2Fwebhooks%2Fmain")
}

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let request = Bench::new(Twilio).request_for(&json!({})).await;
    assert_eq!(request.line, format!("POST /2010-04-01/Accounts/{TWILIO_ACCOUNT}/Messages.json"));
    let login = "QUMwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMTpjdXJyZW50LXNpZ25pbmcta2V5";
    assert_eq!(request.header("authorization"), format!("Basic {login}"));
    assert_eq!(request.text(), documented_request());
}

#[tokio::test]
async fn whatsapp_templates_services_and_expiry_have_their_fields() {
    let bench = Bench::with(Twilio, "messaging_service_sid = 'MG01'");
    let message = json!({
        "channel": "whatsapp",
        "text": null,
        "template": {"name": "HX01", "variables": ["Ana & Co", 2]},
        "expires_at": "2026-01-01T00:05:00Z",
    });
    let differences = json!({
        "To": "whatsapp:+12025550123",
        "From": "whatsapp:+12025550100",
        "MessagingServiceSid": "MG01",
        "Body": null,
        "ContentSid": "HX01",
        "ContentVariables": r#"{"1":"Ana & Co","2":"2"}"#,
        "ValidityPeriod": "300",
    });
    let usual: Value = url::form_urlencoded::parse(documented_request().as_bytes()).collect();
    assert_eq!(bench.request_for(&message).await.form(), changed(usual, &differences));
    let sent = bench.request_for(&json!({"from": "My Club", "expires_at": "2026-01-02T00:00:00Z"})).await.form();
    assert_eq!((&sent["From"], sent.get("ValidityPeriod")), (&json!("My Club"), None));
}

#[tokio::test]
async fn with_no_sender_configured_a_message_must_name_one() {
    let bench = Bench::configured(Twilio, |url| Twilio.settings(url, &[]).replace("from =", "#"));
    assert!(!bench::carries(&*bench.provider, &bench.message(&json!({}))));
    assert_eq!(bench.request_for(&json!({"from": "+1 202 555 0199"})).await.form()["From"], "+12025550199");
}

#[tokio::test]
async fn a_fault_of_one_sender_or_country_holds_up_no_other_message() {
    let bench = Bench::new(Twilio);
    bench.assert_refuses_sender(Answer::new(400, json!({"code": 21606}))).await;
    for (code, outcome, cause) in [
        (21408, Outcome::Failed(Scope::Country), Cause::CountryNotEnabled),
        (21608, RECIPIENT_FAILED, Cause::RecipientNotAllowed),
    ] {
        assert_eq!(bench.meaning(Answer::new(400, json!({"code": code}))).await, (outcome, cause));
    }
}

#[tokio::test]
async fn the_signature_covers_the_public_url_with_or_without_its_port() {
    let bench = Bench::new(Twilio);
    let signed_for = |origin: &str| {
        twilio_post(Key::Current, &format!("{origin}/v1/webhooks/main?outbox_id=1"), Twilio.delivery().as_bytes())
    };
    for origin in ["https://outbox.example.com", "https://outbox.example.com:443"] {
        assert!(bench.post(signed_for(origin)).await.is_ok(), "{origin}");
        assert!(bench.refuses(Post { query: "outbox_id=2".to_owned(), ..signed_for(origin) }).await);
    }
    let refusal = bench.post(signed_for("http://outbox.example.com")).await.unwrap_err().to_string();
    assert!(refusal.contains("https://outbox.example.com/v1/webhooks/main?outbox_id=1"), "{refusal}");
}

#[tokio::test]
async fn a_lookup_reads_the_status_and_keeps_the_code() {
    let bench = Bench::new(Twilio);
    let receipt = found(bench.look_up([Twilio.answer("lookup-200-undelivered.json")]).await);
    assert_eq!(
        (receipt.kind, receipt.detail.unwrap()),
        (SoftBounce, "undelivered: 30003: Unreachable destination".into())
    );
    let path = format!("/2010-04-01/Accounts/{TWILIO_ACCOUNT}/Messages");
    assert_eq!(bench.api.lines(), [format!("GET {path}/{}.json", Twilio.correlation_id())]);

    bench.provider.look_up(&bench.question(Some("../a?b"))).await;
    assert_eq!(bench.api.last_request().line, format!("GET {path}/..%2Fa%3Fb.json"));
}

#[tokio::test]
async fn a_code_means_the_same_in_an_answer_and_in_a_callback() {
    let bench = Bench::new(Twilio);
    let passing = Returned(Handback::Passing);
    for (codes, outcome, kind) in [
        (&[30022, 63017][..], Outcome::Throttled, Returned(Handback::Throttled)),
        (&[30002, 30037, 63038], Outcome::Blocked, Returned(Handback::Blocked)),
        (&[30500], PROVIDER_FAILED, passing),
        (&[30017, 63012], MESSAGE_FAILED, passing),
        (&[21704, 30023, 30034, 63051, 63112], SENDER_FAILED, passing),
        (&[21408], Outcome::Failed(Scope::Country), passing),
        (&[21612, 63015], RECIPIENT_FAILED, passing),
        (&[21610, 63014], Outcome::Rejected(Some(SuppressionCause::OptOut)), OptedOut),
        (&[21211, 30004, 30005, 30410, 30450, 63003, 63033, 99999], REJECTED, SoftBounce),
    ] {
        for code in codes {
            assert_eq!(bench.reply(Answer::new(400, json!({"code": code}))).await.outcome, outcome, "{code}");
            let receipt =
                bench.receipt(Twilio.event("webhook-undelivered.form").replace("30003", &code.to_string())).await;
            assert_eq!(receipt.kind, kind, "{code}");
            assert_ne!(receipt.cause(), Some(Cause::NoSuchRecipient), "{code}");
        }
    }
}

fn fields_named(name: &str, request: &Seen) -> Vec<String> {
    url::form_urlencoded::parse(&request.body).filter(|(key, _)| key == name).map(|(_, value)| value.into()).collect()
}

#[tokio::test]
async fn media_is_sent_and_no_text_is_lost_beside_it() {
    let bench = Bench::new(Twilio);
    let [photo, bill] = ["https://example.com/a.JPG?size=2", "https://example.com/b.pdf"];
    let request = bench.request_for(&json!({"media": [{"url": photo}, {"url": bill}]})).await;
    assert_eq!(fields_named("MediaUrl", &request), [photo, bill]);
    assert_eq!(request.form()["Body"], "Your order shipped.");

    let on_whatsapp = |url, text: Value| json!({"channel": "whatsapp", "text": text, "media": [{"url": url}]});
    assert_eq!(bench.request_for(&on_whatsapp(photo, json!("Look"))).await.form()["Body"], "Look");
    assert_eq!(bench.request_for(&on_whatsapp(bill, Value::Null)).await.form()["MediaUrl"], bill);
    assert!(!bench.takes(&on_whatsapp(bill, json!("Your bill"))));
    assert!(!bench.takes(&json!({"text": null, "template": {"name": "HX01"}, "media": [{"url": photo}]})));
}

#[tokio::test]
async fn it_claims_only_the_texts_and_variables_that_twilio_takes() {
    let bench = Bench::new(Twilio);
    let filled =
        |variables| json!({"channel": "whatsapp", "text": null, "template": {"name": "HX01", "variables": variables}});
    assert!(bench.takes(&filled(json!({"1": "a", "3": "b", "name": "c"}))));
    for variable in [json!(null), json!("a\nb"), json!({"type": "currency"}), json!([1])] {
        assert!(!bench.takes(&filled(json!([variable]))), "{variable}");
    }
    assert!(bench.takes(&json!({"text": "ñ".repeat(1600)})) && !bench.takes(&json!({"text": "a".repeat(1601)})));
    assert!(!bench.takes(&json!({"tags": ["a"]})) && bench.provider.abilities().counts_parts);
}

#[tokio::test]
async fn options_join_the_form_but_do_not_turn_tracking_on() {
    let bench = Bench::new(Twilio);
    let options = json!({"SmartEncoded": true, "ShortenUrls": true, "ContentRetention": "discard", "BrandNew": 1});
    assert!(!bench.reserves(&options));
    for (tracking, shortened) in [(true, json!("true")), (false, Value::Null)] {
        let sent =
            bench.request_for(&json!({"tracking": tracking, "provider_options": {"main": options}})).await.form();
        assert_eq!(
            [&sent["SmartEncoded"], &sent["BrandNew"], &sent["ShortenUrls"]],
            [&json!("true"), &json!("1"), &shortened]
        );
    }
    for field in ["To", "from", "FallbackFrom", "Body", "MediaUrl", "SendAt", "StatusCallback", "ApplicationSid"] {
        assert!(bench.reserves(&json!({field: "x"})), "{field}");
    }
}

#[tokio::test]
async fn an_api_key_signs_calls_and_the_auth_token_still_verifies_webhooks() {
    const KEY: &str = "Basic U0swMTpzZWNyZXQ=";
    let bench = Bench::with(Twilio, "api_key_sid = 'SK01'\napi_key = 'secret'");
    let request = bench.request_for(&json!({})).await;
    assert_eq!((request.header("authorization"), request.line.contains(TWILIO_ACCOUNT)), (KEY, true));
    assert_eq!(bench.receipt(Twilio.delivery()).await.kind, Delivered);

    let diagnosis = async |status, code: u32| {
        bench.api.answer_with(move |seen| {
            match (seen.header("authorization") == KEY, seen.line.contains("Messages")) {
                (true, true) => Answer::new(status, json!({"code": code})),
                (true, false) => Answer::new(401, json!({"code": 20003})),
                (false, _) => Answer::new(200, json!({"status": "active"})),
            }
        });
        bench.provider.diagnose().await
    };
    assert!(matches!(diagnosis(200, 0).await[..], [Diagnosis::Fine(_), Diagnosis::Fine(_)]));
    assert!(matches!(diagnosis(401, 70051).await[..], [Diagnosis::Doubtful(_), Diagnosis::Fine(_)]));
    assert!(matches!(&diagnosis(401, 20003).await[0], Diagnosis::Broken(why) if why.contains("api_key_sid")));

    bench::assert_fault_in("api_key", &(Twilio.settings(&bench.api.url, &[]) + "api_key_sid = 'SK01'"));
    bench::assert_fault_in("api_key_sid", &(Twilio.settings(&bench.api.url, &[]) + "api_key = 'secret'"));
}
