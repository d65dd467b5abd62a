//! The `ses` provider, apart from its SNS envelope.

use serde_json::json;

use super::bench::{
    self, Bench, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, accepted, email_template, found, full_email, kinds,
};
use super::counterparts::account::Account::Ses;
use super::counterparts::fixtures;
use super::counterparts::stand_in::Answer;
use super::suite::Expected;
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, Note, SoftBounce};

fn expected() -> Expected {
    Expected {
        account: Ses,
        replies: vec![
            ("send-200.json", accepted(Ses)),
            ("error-400-BadRequestException.json", REJECTED),
            ("error-400-MessageRejected.json", SENDER_FAILED),
            ("error-400-SendingPausedException.json", Outcome::Blocked),
            ("error-429-TooManyRequestsException.json", Outcome::Throttled),
        ],
        events: vec![
            ("event-bounce-permanent.json", vec![Some(HardBounce)]),
            ("event-bounce-suppressed.json", vec![Some(SoftBounce)]),
            ("event-bounce-transient.json", vec![Some(SoftBounce)]),
            ("event-complaint.json", vec![Some(Complained)]),
            ("event-delivery-delay.json", vec![Some(Deferred)]),
            ("event-delivery.json", vec![Some(Delivered)]),
            ("event-identity-notification-delivery.json", vec![Some(Delivered)]),
            ("event-reject.json", vec![Some(SoftBounce)]),
            ("event-rendering-failure.json", vec![Some(SoftBounce)]),
            ("event-send.json", vec![Some(InTransit)]),
        ],
        failures: &[
            ("error-400-BadRequestException.json", "BadRequestException", Cause::MessageRefused),
            ("error-400-MessageRejected.json", "MessageRejected", Cause::SenderRefused),
            ("error-400-SendingPausedException.json", "SendingPausedException", Cause::AccountSuspended),
            ("error-429-TooManyRequestsException.json", "TooManyRequestsException", Cause::RateLimited),
            ("event-bounce-permanent.json", "5.1.1", Cause::NoSuchRecipient),
            ("event-bounce-suppressed.json", "5.1.1", Cause::ProviderSuppressed),
            ("event-bounce-transient.json", "4.2.2", Cause::MailboxFull),
            ("event-delivery-delay.json", "4.2.2", Cause::MailboxFull),
            ("event-reject.json", "Reject", Cause::MessageRefused),
            ("event-rendering-failure.json", "Rendering Failure", Cause::TemplateRefused),
        ],
        batch: None,
        lookups_on: "lookup = true",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let bench = Bench::new(Ses);
    let request = bench.request_for(&json!({})).await;
    assert_eq!(request.line, "POST /v2/email/outbound-emails");
    assert_eq!(request.header("x-amz-date"), "20260101T000000Z");
    let signed =
        "Credential=THROWAWAYKEYID/20260101/us-east-1/ses/aws4_request, SignedHeaders=content-type;host;x-amz-date,";
    assert!(request.header("authorization").contains(signed));
    assert_eq!(request.json(), fixtures::json("ses/send-request.json"));

    let template = json!({"Template": {"TemplateName": "booked", "TemplateData": r#"{"court":2,"name":"Ana"}"#}});
    assert_eq!(bench.request_for(&email_template("booked")).await.json()["Content"], template);
}

#[tokio::test]
async fn addresses_and_headers_are_written_in_ascii() {
    let message = bench::changed(full_email(), &json!({"headers": {"X-Court": "Año 2"}}));
    let sent = Bench::new(Ses).request_for(&message).await.json();
    assert_eq!(sent["FromEmailAddress"], "=?utf-8?b?Q2x1YiDDkWFuZMO6?= <club@example.org>");
    assert_eq!(sent["ReplyToAddresses"], json!(["desk@example.org"]));
    let destination = json!({
        "ToAddresses": ["=?utf-8?b?TsO6w7FleiwgQW5h?= <ana@xn--seal-hqa.example>"],
        "CcAddresses": ["coach@example.com", "captain@example.com"],
        "BccAddresses": ["audit@example.org"],
    });
    assert_eq!(sent["Destination"], destination);
    let utf8 = |text| json!({"Data": text, "Charset": "UTF-8"});
    let simple = json!({
        "Subject": utf8("Cancha \"2\" a las 18:00 ✓"),
        "Body": {"Text": utf8("Hola, señora.\n.\nAdiós"), "Html": utf8("<p>Hola, señora.</p>")},
        "Headers": [{"Name": "X-Court", "Value": "=?utf-8?b?QcOxbw==?= 2"}],
        "Attachments": [{
            "RawContent": "JVBERi0AAf8=",
            "FileName": "recibo año.pdf",
            "ContentType": "application/pdf",
            "ContentDisposition": "ATTACHMENT",
            "ContentTransferEncoding": "BASE64",
        }],
    });
    assert_eq!(sent["Content"], json!({"Simple": simple}));
}

#[tokio::test]
async fn the_errors_type_and_words_decide_and_not_its_status() {
    let bench = Bench::new(Ses);
    for (kind, words, outcome) in [
        ("ThrottlingException:http://internal/", "Maximum sending rate exceeded.", Outcome::Throttled),
        ("TooManyRequestsException", "Daily message quota exceeded.", Outcome::Blocked),
        ("com.amazon#AccountSuspendedException", "", Outcome::Blocked),
        ("BadRequestException", "Configuration set <outbox> does not exist.", Outcome::Blocked),
        ("MessageRejected", "Email address is not verified. It failed the check: ada@example.com", RECIPIENT_FAILED),
        ("MessageRejected", "Message contains a virus.", REJECTED),
    ] {
        let answer = Answer::new(400, json!({"Message": words})).with_header("x-amzn-errortype", kind);
        assert_eq!(bench.reply(answer).await.outcome, outcome, "{kind} {words}");
    }
    let missing =
        Answer::new(404, json!({"__type": "NotFoundException", "message": "Template booked does not exist."}));
    assert_eq!(bench.reply_to(&email_template("booked"), missing).await.outcome, REJECTED);
    bench.assert_refuses_sender(Ses.answer("error-400-MessageRejected.json")).await;
}

#[tokio::test]
async fn credentials_come_whole_from_the_settings_or_else_from_the_variables() {
    let variables = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "FROMVARIABLES"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_SESSION_TOKEN", "session"),
    ];
    let bare: fn(&str) -> String = |url| format!("kind = 'ses'\nbase_url = '{url}'\nfrom = 'notify@example.org'");
    for (settings, credential, token) in [
        (bare, "=FROMVARIABLES/20260101/eu-west-1/", "session"),
        (|url| Ses.settings(url, &[]), "=THROWAWAYKEYID/20260101/us-east-1/", ""),
    ] {
        let request = Bench::with_variables(Ses, settings, &variables).request_for(&json!({})).await;
        assert!(request.header("authorization").contains(credential));
        assert_eq!(request.header("x-amz-security-token"), token);
    }
}

#[test]
fn a_faulty_setting_is_named() {
    let keys = "kind = 'ses'\naccess_key_id = 'id'\nsecret_access_key = 'secret'";
    bench::assert_fault_in("secret_access_key", "kind = 'ses'\nregion = 'us-east-1'\naccess_key_id = 'id'");
    bench::assert_fault_in("region", &format!("{keys}\nregion = 'us-east-1.example.com/'"));
    bench::assert_fault_in("topic_arns", &format!("{keys}\nregion = 'us-east-1'\ntopic_arns = ['ses-events']"));
}

#[tokio::test]
async fn one_event_gives_each_recipient_their_own_verdict() {
    let mut event = fixtures::json("ses/event-bounce-permanent.json");
    let copy = json!({"emailAddress": "coach@example.com", "status": "5.7.1"});
    event["bounce"]["bouncedRecipients"].as_array_mut().unwrap().push(copy);
    assert_eq!(kinds(&Bench::new(Ses).read(event.to_string()).await), [Some(HardBounce), Some(SoftBounce)]);
}

#[tokio::test]
async fn an_events_words_are_repeated_for_a_bounded_number_of_recipients() {
    let mut event = fixtures::json("ses/event-delivery.json");
    event["delivery"]["recipients"] = json!(vec!["a"; 5000]);
    assert_eq!(Bench::new(Ses).read(event.to_string()).await.len(), 256);
}

#[tokio::test]
async fn not_every_complaint_is_one() {
    let bench = Bench::new(Ses);
    assert_eq!(bench.kind_when("event-complaint.json", "abuse", "not-spam").await, Note);
    assert_eq!(bench.kind_when("event-complaint.json", "null", r#""OnAccountSuppressionList""#).await, SoftBounce);
}

#[tokio::test]
async fn a_lookup_reads_the_messages_insights() {
    let bench = Bench::with(Ses, "lookup = true");
    assert_eq!(found(bench.look_up([Ses.answer("lookup-insights-200.json")]).await).kind, HardBounce);
    let request = bench.api.last_request();
    assert_eq!(request.line, format!("GET /v2/email/insights/{}/", Ses.correlation_id()));
    assert!(request.header("authorization").contains("SignedHeaders=host;x-amz-date,"));
}
