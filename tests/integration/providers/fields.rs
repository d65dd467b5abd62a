//! Inline parts, media, tags, tracking and options, from every way in.

use serde_json::{Value, json};

use super::counterparts::account::Account::{Postmark, Resend, Sendgrid, Twilio, Whatsapp};
use super::rig::Rig;
use super::spellings::{sent, submit_every_way};
use crate::harness::{Answer, App, Database, email, lay_over, seconds};

fn with(mut message: Value, changes: Value) -> Value {
    lay_over(&mut message, &changes);
    message
}

fn phone(channel: &str, changes: Value) -> Value {
    with(json!({"channel": channel, "to": "+525500000101", "text": "Hi"}), changes)
}

on_both_databases! {
    async fn each_reaches_the_provider_from_every_way_in(database: &Database) {
        let app = App::start(database).await;
        let (reply_to, options) = ("a@example.org, b@example.org", r#"{"main": {"pool": 7}}"#);
        let message = with(email("ana@example.com"), json!({
            "external_id": "x", "reply_to": reply_to, "tags": ["one", "two"], "tracking": false,
            "provider_options": options.parse::<Value>().unwrap(),
            "attachments": [{"filename": "logo.png", "content": "AA==", "content_id": "<logo.png>"}],
        }));
        submit_every_way(&app, database, &message.to_string()).await;
        let logo = database.write_file("logo.png", [0]);
        app.command(&[
            "send", "--channel", "email", "--to", "ana@example.com", "--text", "Hi", "--external-id", "x",
            "--reply-to", "a@example.org", "--reply-to", "b@example.org", "--tag", "one", "--tag", "two",
            "--tracking", "no", "--provider-options", options, "--inline", logo.to_str().unwrap(),
        ]).await.succeeded();
        let rows = "Channel;To;External ID;Media\nsms;+525500000101;x;https://example.org/a,b.png, https://example.org/c.pdf";
        app.command(&["send", "--file", database.write_file("mms.csv", rows).to_str().unwrap()]).await.succeeded();

        sent(&app, 7).await;
        let ledger = Answer::to(app.http.get(format!("{}/sandbox/ledger", app.sandbox.url()))).await.text;
        let inline = [r#""content_id":"logo.png""#, r#""content_type":"image/png""#];
        for carried in [reply_to, r#""tags":["one","two"]"#, r#""tracking":false"#, r#""pool":7"#, inline[0], inline[1]] {
            assert_eq!(ledger.matches(carried).count(), 6, "{carried} in {ledger}");
        }
        assert!(ledger.contains("https://example.org/a,b.png\"") && ledger.contains("https://example.org/c.pdf"), "{ledger}");
    }

    async fn a_file_with_no_type_repeats_as_the_first_release_hashed_it(database: &Database) {
        let app = App::start(database).await;
        let file = json!({"filename": "a.pdf", "content": "AA=="});
        for (file, status) in [(with(file.clone(), json!({"content_type": "application/octet-stream"})), 202), (file, 200)] {
            let message = with(email("ana@example.com"), json!({"idempotency_key": "k", "attachments": [file]}));
            app.post("/v1/messages", message).await.expect(status);
        }
    }

    async fn a_text_of_three_segments_takes_three_tokens(database: &Database) {
        let api = super::counterparts::stand_in::StandIn::start(None);
        api.answer_with(|_| Twilio.acceptance());
        let app = super::rig::app_with(database, &(Twilio.settings(&api.url, &[]) + "rate = 1\n")).await;
        app.submit_all(vec![phone("sms", json!({"text": "a".repeat(400)})); 5]).await;
        app.settle().await;
        for expected in [1, 1, 1, 2, 2, 2, 3] {
            assert_eq!(api.requests().len(), expected);
            app.pass(seconds(1), seconds(1)).await;
        }
    }
}

#[tokio::test]
async fn what_cannot_be_carried_is_refused_by_its_name() {
    let mail = |changes| with(email("ana@example.com"), changes);
    let template =
        |variables| json!({"text": null, "template": {"name": "t", "language": "es", "variables": variables}});
    let (image, file) =
        (json!({"url": "https://example.org/a.png"}), json!({"filename": "a", "content": "", "content_id": "a"}));
    for (account, refused) in [
        (
            Sendgrid,
            vec![
                (mail(json!({"subject": " "})), "subject"),
                (mail(json!({"media": [image]})), "media"),
                (mail(json!({"tags": ["año"]})), "tags[0]"),
                (mail(json!({"reply_to": "a@example.org, desk"})), "reply_to"),
                (mail(json!({"attachments": [file, file]})), "attachments[1].content_id"),
                (mail(json!({"provider_options": {"mian": {"a": 1}}})), "provider_options.mian"),
                (mail(json!({"provider_options": {"main": "a"}})), "provider_options"),
                (
                    mail(json!({"provider_options": {"main": {"Personalizations": []}}})),
                    "provider_options.main.Personalizations",
                ),
            ],
        ),
        (Resend, vec![(mail(json!({"tracking": false})), "tracking"), (mail(json!({"tags": ["two words"]})), "tags")]),
        (Postmark, vec![(mail(json!({"tags": ["one", "two"]})), "tags")]),
        (
            Twilio,
            vec![
                (phone("sms", json!({"tags": ["one"]})), "tags"),
                (phone("sms", json!({"media": [{"url": "file:///etc/passwd"}]})), "media[0].url"),
                (
                    phone("sms", json!({"provider_options": {"main": {"To": "+525500000102"}}})),
                    "provider_options.main.To",
                ),
            ],
        ),
        (
            Whatsapp,
            vec![
                (phone("whatsapp", json!({"media": [image, image]})), "media"),
                (phone("whatsapp", template(json!([null]))), "template.variables"),
                (phone("whatsapp", template(json!(["two\nlines"]))), "template.variables"),
                (phone("whatsapp", template(json!({"1": "a", "3": "c"}))), "template.variables"),
            ],
        ),
    ] {
        let database = Database::sqlite();
        let rig = Rig::start(&database, account).await;
        for (message, field) in refused {
            assert_eq!(rig.post("/v1/messages", message.clone()).await.field_at_fault(422), field, "{message}");
        }
        assert!(rig.api.requests().is_empty());
    }
}
