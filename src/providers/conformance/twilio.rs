//! The `twilio` provider.

use serde_json::{Value, json};

use super::bench::{self, Bench, RECIPIENT_FAILED, REJECTED, accepted, changed, found};
use super::counterparts::account::Account::Twilio;
use super::counterparts::account::TWILIO_ACCOUNT;
use super::counterparts::fixtures;
use super::counterparts::signing::{Key, Post, twilio_post};
use super::counterparts::stand_in::Answer;
use super::suite::Expected;
use crate::domain::attempt::{Outcome, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::Handback;
use crate::domain::receipt::ReceiptKind::{Delivered, InTransit, Returned, SoftBounce};
use crate::domain::vocabulary::SuppressionCause;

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
