//! The `ses` provider, apart from its SNS envelope. AWS's default chain reads the process's environment, so the
//! integration tests cover that.

use serde_json::{Value, json};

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
        ("ExpiredTokenException", "", Outcome::Blocked),
        ("MessageRejected", "Message contains a virus.", REJECTED),
    ] {
        let answer = Answer::new(400, json!({"Message": words})).with_header("x-amzn-errortype", kind);
        assert_eq!(bench.reply(answer).await.outcome, outcome, "{kind} {words}");
    }
    let missing =
        Answer::new(404, json!({"__type": "NotFoundException", "message": "Template booked does not exist."}));
    assert_eq!(bench.reply_to(&email_template("booked"), missing).await.outcome, REJECTED);
    let words = "Email address is not verified. It failed the check: coach@example.com";
    let about_a_copy = Answer::new(400, json!({"__type": "MessageRejected", "message": words}));
    assert_eq!(bench.reply_to(&json!({"cc": ["coach@example.com"]}), about_a_copy).await.outcome, RECIPIENT_FAILED);
    bench.assert_refuses_sender(Ses.answer("error-400-MessageRejected.json")).await;
}

#[tokio::test]
async fn inline_parts_reply_addresses_and_types_fit_its_fields() {
    let long_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
    let file = |content_type: &str| json!({"filename": "a", "content_type": content_type, "content": "AA=="});
    let message = json!({
        "reply_to": "desk@example.org, Ana <ana@example.org>",
        "attachments": [
            bench::changed(file("image/png"), &json!({"content_id": "logo"})),
            file(&format!("{long_type}; charset=utf-8")),
            file(&format!("{long_type}.and.more")),
            file("text/csv; charset=utf-8"),
        ],
    });
    let sent = Bench::new(Ses).request_for(&message).await.json();
    assert_eq!(sent["ReplyToAddresses"], json!(["desk@example.org", "Ana <ana@example.org>"]));
    let parts = sent["Content"]["Simple"]["Attachments"].as_array().unwrap().iter();
    let parts = parts.map(|part| json!([part["ContentType"], part["ContentDisposition"], part["ContentId"]]));
    let expected = json!([
        ["image/png", "INLINE", "logo"],
        [long_type, "ATTACHMENT", null],
        ["application/octet-stream", "ATTACHMENT", null],
        ["text/csv; charset=utf-8", "ATTACHMENT", null],
    ]);
    assert_eq!(parts.collect::<Value>(), expected);
}

#[tokio::test]
async fn headers_that_it_refuses_or_that_steer_it_are_dropped() {
    let headers = json!({
        "Message-ID": "<a@example.org>",
        "DATE": "Thu, 01 Jan 2026 00:00:00 GMT",
        "Return-Path": "<b@example.org>",
        "Content-Disposition": "inline",
        "X-SES-Configuration-Set": "other",
        "X-Empty": " ",
        "In-Reply-To": "<c@example.org>",
    });
    let sent = Bench::new(Ses).request_for(&json!({"headers": headers})).await.json();
    assert_eq!(sent["Content"]["Simple"]["Headers"], json!([{"Name": "In-Reply-To", "Value": "<c@example.org>"}]));
}

#[tokio::test]
async fn tags_and_options_are_added_and_neither_replaces_our_id_or_turns_tracking_on() {
    let (bench, tag) = (Bench::new(Ses), |name, value| json!({"Name": name, "Value": value}));
    let options = json!({
        "TenantName": "club",
        "EmailTags": [tag("outbox_id", "theirs"), tag("season", "2026")],
        "ConfigurationOverrides": {"Tracking": {"OpenTrackingEnabled": "ENABLED"}},
    });
    assert!(!bench.reserves(&options));
    let message = json!({"tags": ["receipt", "outbox_id"], "tracking": false, "provider_options": {"main": options}});
    let differences = json!({
        "TenantName": "club",
        "EmailTags": [tag("outbox_id", fixtures::OUR_ID), tag("season", "2026"), tag("receipt", "true")],
        "ConfigurationOverrides": {"Tracking": {"OpenTrackingEnabled": "DISABLED", "ClickTrackingEnabled": "DISABLED"}},
    });
    let usual = fixtures::json("ses/send-request.json");
    assert_eq!(bench.request_for(&message).await.json(), bench::changed(usual.clone(), &differences));
    assert_eq!(bench.request_for(&json!({"provider_options": {"main": {"EmailTags": null}}})).await.json(), usual);

    let ours = usual.as_object().unwrap().keys().map(String::as_str).filter(|field| *field != "EmailTags");
    for field in ours.chain(["ReplyToAddresses", "FromEmailAddressIdentityArn", "FeedbackForwardingEmailAddress"]) {
        assert!(bench.reserves(&json!({field: "x"})), "{field}");
    }
}

#[tokio::test]
async fn its_limits_are_left_to_the_facade_and_its_rate_counts_recipients() {
    let bench = Bench::new(Ses);
    let copies = |count| json!({"bcc": (0..count).map(|n| format!("{n}@example.com")).collect::<Value>()});
    assert!(bench.takes(&copies(49)) && !bench.takes(&copies(50)));
    assert!(bench.takes(&json!({"subject": null})) && !bench.takes(&json!({"tags": ["two words"]})));
    assert!(bench.provider.abilities().counts_parts);
}

#[tokio::test]
async fn a_complaint_that_lists_several_recipients_names_none() {
    let (bench, mut event) = (Bench::new(Ses), fixtures::json("ses/event-complaint.json"));
    assert_eq!(bench.receipt(event.to_string()).await.recipient.as_deref(), Some("ada@example.com"));
    event["complaint"]["complainedRecipients"].as_array_mut().unwrap().push(json!({"emailAddress": "b@example.com"}));
    let receipt = bench.receipt(event.to_string()).await;
    assert_eq!((receipt.kind, receipt.recipient), (Complained, None));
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
