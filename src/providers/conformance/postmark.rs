//! The `postmark` provider.

use serde_json::json;

use super::bench::{
    self, Bench, PROVIDER_FAILED, RECIPIENT_FAILED, REJECTED, SENDER_FAILED, accepted, changed, email_template, found,
    full_email,
};
use super::counterparts::account::Account::Postmark;
use super::counterparts::fixtures::{self, OUR_ID};
use super::counterparts::stand_in::Answer;
use super::suite::{Expected, assert_reserves, rich_email, takes, with_options};
use crate::domain::attempt::Outcome;
use crate::domain::cause::Cause;
use crate::domain::receipt::LookupAnswer;
use crate::domain::receipt::ReceiptKind::{Complained, Deferred, Delivered, HardBounce, InTransit, Note, SoftBounce};

fn expected() -> Expected {
    Expected {
        account: Postmark,
        replies: vec![
            ("send-200.json", accepted(Postmark)),
            ("send-200-no-errorcode.json", accepted(Postmark)),
            ("error-401-10-token.json", Outcome::Blocked),
            ("error-422-300-invalid.json", REJECTED),
            ("error-422-400-sender.json", SENDER_FAILED),
            ("error-422-406-inactive.json", REJECTED),
        ],
        events: vec![
            ("webhook-bounce-autoresponder.json", vec![Some(Note)]),
            ("webhook-bounce-hard.json", vec![Some(HardBounce)]),
            ("webhook-bounce-soft.json", vec![Some(SoftBounce)]),
            ("webhook-bounce-transient.json", vec![Some(Deferred)]),
            ("webhook-delivery.json", vec![Some(Delivered)]),
            ("webhook-spam-complaint.json", vec![Some(Complained)]),
            ("webhook-subscription-change.json", vec![Some(Note)]),
        ],
        failures: &[
            ("error-401-10-token.json", "10", Cause::CredentialsRefused),
            ("error-422-300-invalid.json", "300", Cause::InvalidAddress),
            ("error-422-400-sender.json", "400", Cause::SenderRefused),
            ("error-422-406-inactive.json", "406", Cause::ProviderSuppressed),
            ("webhook-bounce-hard.json", "5.1.1", Cause::NoSuchRecipient),
            ("webhook-bounce-soft.json", "5.2.2", Cause::MailboxFull),
            ("webhook-bounce-transient.json", "4.7.1", Cause::RecipientUnreachable),
        ],
        batch: None,
        lookups_on: "",
    }
}

conforms!(expected);

#[tokio::test]
async fn the_request_is_the_documented_one() {
    let (bench, documented) = (Bench::new(Postmark), fixtures::json("postmark/send-request.json"));
    let request = bench.request_for(&json!({})).await;
    assert_eq!((&*request.line, request.header("accept")), ("POST /email", "application/json"));
    assert_eq!(request.header("x-postmark-server-token"), "the-api-key");
    assert_eq!(request.json(), documented);

    let whole = json!({
        "From": "Club Ñandú <club@example.org>",
        "To": "\"Núñez, Ana\" <ana@xn--seal-hqa.example>",
        "Cc": "coach@example.com, captain@example.com",
        "Bcc": "audit@example.org",
        "ReplyTo": "desk@example.org",
        "Subject": "Cancha \"2\" a las 18:00 ✓",
        "TextBody": "Hola, señora.\n.\nAdiós",
        "HtmlBody": "<p>Hola, señora.</p>",
        "Headers": [{"Name": "X-Booking", "Value": "812"}],
        "Attachments": [{"Name": "recibo año.pdf", "Content": "JVBERi0AAf8=", "ContentType": "application/pdf"}],
    });
    assert_eq!(bench.request_for(&full_email()).await.json(), changed(documented, &whole));
}

#[tokio::test]
async fn inline_parts_reply_addresses_one_tag_and_tracking_have_their_fields() {
    let bench = Bench::new(Postmark);
    let headers = json!({"X-PM-Message-Stream": "other", "X-PM-TrackOpens": "true"});
    let sent = bench.request_for(&rich_email(&json!({"tags": ["a receipt"], "headers": headers}))).await.json();
    let more = json!({
        "ReplyTo": "\"Desk, Front\" <desk@example.org>, club@example.org",
        "Attachments": [{"Name": "l.png", "Content": "AA==", "ContentType": "image/png", "ContentID": "cid:logo"}],
        "Tag": "a receipt",
        "TrackOpens": false,
        "TrackLinks": "None",
    });
    assert_eq!(sent, changed(fixtures::json("postmark/send-request.json"), &more));
    let copies = |count| json!({"bcc": Vec::from_iter((0..count).map(|n| format!("copy{n}@example.com")))});
    assert_eq!(
        [json!({"tags": ["a", "b"]}), copies(50), copies(49)].map(|it| takes(&bench, &it)),
        [false, false, true]
    );
}

#[tokio::test]
async fn metadata_in_any_spelling_joins_our_id() {
    let (bench, free) = (Bench::new(Postmark), json!({"metadata": {"order": "812"}, "TrackLinks": "HtmlOnly"}));
    let reserved = json!({"MessageStream": "x", "TemplateId": 1, "METADATA": {"Outbox_Id": "x"}, "Metadata": null});
    assert_reserves(&bench, &[reserved], &free);
    let sent = bench.request_for(&with_options(&free)).await.json();
    assert_eq!((&sent["Metadata"], sent.get("metadata")), (&json!({"outbox_id": OUR_ID, "order": "812"}), None));
}

#[tokio::test]
async fn a_template_has_its_own_path_and_goes_by_alias_or_number() {
    let bench = Bench::with(Postmark, "message_stream = 'notices'");
    let model = json!({"name": "Ana", "court": 2});
    let templated = json!({"Subject": null, "TextBody": null, "TemplateModel": model, "MessageStream": "notices"});
    let templated = changed(fixtures::json("postmark/send-request.json"), &templated);
    for (name, field) in [("booked", json!({"TemplateAlias": "booked"})), ("1234", json!({"TemplateId": 1234}))] {
        let request = bench.request_for(&email_template(name)).await;
        assert_eq!(request.line, "POST /email/withTemplate");
        assert_eq!(request.json(), changed(templated.clone(), &field));
    }
}

#[tokio::test]
async fn the_error_code_decides_what_a_422_means() {
    let bench = Bench::new(Postmark);
    for (code, outcome, cause) in [
        (405, Outcome::Blocked, Cause::QuotaSpent),
        (413, Outcome::Blocked, Cause::AccountSuspended),
        (1235, Outcome::Blocked, Cause::Misconfigured),
        (412, RECIPIENT_FAILED, Cause::RecipientNotAllowed),
        (100, PROVIDER_FAILED, Cause::ProviderError),
        (411, REJECTED, Cause::MessageRefused),
        (1101, REJECTED, Cause::TemplateRefused),
    ] {
        assert_eq!(bench.meaning(Answer::new(422, json!({"ErrorCode": code}))).await, (outcome, cause), "{code}");
    }
    bench.assert_refuses_sender(Postmark.answer("error-422-400-sender.json")).await;
    bench
        .assert_refuses_sender(Answer::new(422, json!({"ErrorCode": 300, "Message": "Invalid 'From' address."})))
        .await;
}

#[tokio::test]
async fn a_success_that_skipped_the_recipient_is_a_rejection() {
    let bench = Bench::new(Postmark);
    for (skipped, outcome) in [("ada@example.com", REJECTED), ("nevada@example.com", accepted(Postmark))] {
        let words = format!("Message OK, but will not deliver to these inactive addresses: {skipped}. More text.");
        assert_eq!(bench.reply(Postmark.acceptance().replacing("OK", &words)).await.outcome, outcome);
    }
}

#[tokio::test]
async fn inbound_mail_is_left_out() {
    let inbound = json!({"FromFull": {"Email": "ada@example.com"}, "MessageID": Postmark.correlation_id()});
    assert_eq!(Bench::new(Postmark).read(inbound.to_string()).await, []);
}

#[tokio::test]
async fn a_lookup_reads_the_events_and_then_the_bounces_own_record() {
    let (bench, details) = (Bench::new(Postmark), Postmark.answer("lookup-details-200-bounced.json"));
    for (record, kind) in
        [(Answer::new(200, json!({"Type": "Blocked"})), SoftBounce), (Answer::new(500, ""), HardBounce)]
    {
        assert_eq!(found(bench.look_up([details.clone(), record]).await).kind, kind);
    }
    let asked = [&format!("GET /messages/outbound/{}/details", Postmark.correlation_id()), "GET /bounces/5000000001"];
    assert_eq!(bench.api.lines()[..2], asked);
    assert_eq!(found(bench.look_up([details.clone().replacing("Bounced", "Delivered")]).await).kind, Delivered);
    // Its `Status` of `Sent` is no delivery.
    assert_eq!(found(bench.look_up([details.replacing("Bounced", "Other")]).await).kind, InTransit);
}

#[tokio::test]
async fn a_lookup_by_our_id_recovers_postmarks_and_never_takes_anothers() {
    let bench = Bench::new(Postmark);
    let search = async |messages| {
        bench.api.answer_once(Answer::new(200, json!({"Messages": messages})));
        bench.provider.look_up(&bench.question(None)).await
    };
    let receipt = found(search(json!([{"MessageID": "p-1", "Metadata": {"outbox_id": OUR_ID}}])).await);
    assert_eq!((receipt.kind, receipt.correlation_id), (InTransit, Some("p-1".into())));
    let query = format!("count=1&offset=0&messageStream=outbound&metadata_outbox_id={OUR_ID}");
    assert_eq!(bench.api.lines()[0], format!("GET /messages/outbound?{query}"));
    assert_eq!(search(json!([{"MessageID": "p-2", "Metadata": {}}])).await, LookupAnswer::CannotSay);
    assert_eq!(search(json!([])).await, LookupAnswer::CannotSay);
}

#[test]
fn a_webhook_login_needs_a_password() {
    bench::assert_fault_in("webhook_secrets", "kind = 'postmark'\napi_key = 'k'\nwebhook_secrets = ['hooks:']");
}
