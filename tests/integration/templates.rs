//! Template files, on every way in.

use serde_json::{Value, json};

use crate::harness::{App, Database, eventually};
use crate::providers::counterparts::account::Account::{Twilio, Whatsapp};
use crate::providers::counterparts::signing::Key;
use crate::providers::counterparts::stand_in::StandIn;
use crate::providers::rig::table;

pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/templates");
const PHONE: &str = "+525500000101";

fn booking(channel: &str, language: &str) -> Value {
    let variables = json!({"name": "Ana <A&B>", "court": 2, "starts_at": "2030-02-01T00:00:00Z"});
    let template = json!({"name": "booking_confirmed", "language": language, "variables": variables});
    json!({"channel": channel, "to": if channel == "email" { "ana@example.com" } else { PHONE }, "template": template})
}

/// Writes the template `note`, and gives the settings that read it.
fn note(database: &Database, file: &str) -> Value {
    std::fs::create_dir_all(database.folder().join("templates/note")).unwrap();
    database.write_file("templates/note/en.toml", file);
    json!({"templates": {"dir": database.folder().join("templates")}})
}

fn a_note(channel: &str, name: &str) -> Value {
    json!({"channel": channel, "to": PHONE, "template": {"name": "note", "variables": {"name": name}}})
}

/// What the sandbox was given for a message.
async fn sent(app: &App, id: &str) -> Value {
    app.reaches(id, "SENT").await;
    app.sandbox.ledger().into_iter().find(|entry| entry.request["reference"] == id).unwrap().request
}

async fn insert(database: &Database, message: &Value) {
    database.run(&format!("INSERT INTO pending_notifications (extra) VALUES ('{message}')")).await;
    eventually("the row is taken", async || (database.count("pending_notifications").await == 0).then_some(())).await;
}

async fn resent(app: &App, id: &str) -> String {
    let copy = app.post(&format!("/v1/messages/{id}/resend"), json!({})).await.expect(202);
    copy["id"].as_str().unwrap().to_owned()
}

/// Meta, then Twilio, then the sandbox.
async fn with_three_providers(database: &Database, mut settings: Value) -> (App, StandIn, StandIn) {
    let [meta, twilio] = [("meta", Whatsapp), ("twilio", Twilio)].map(|(name, account)| {
        let (api, mut accepted) = (StandIn::start(None), 0);
        api.answer_with(move |_| {
            accepted += 1;
            account.acceptance().replacing(account.correlation_id(), &format!("{name}{accepted}"))
        });
        settings["providers"][name] = table(&(account.settings(&api.url, &[Key::Current]) + "rate = 100"));
        api
    });
    settings["public_url"] = "https://outbox.example.com".into();
    settings["routes"] = json!({"whatsapp": ["meta", "twilio", "main"], "sms": ["main"]});
    (App::with(database, settings).await, meta, twilio)
}

on_both_databases! {
    async fn one_name_gives_each_channel_its_text_and_a_name_with_no_file_is_the_providers(database: &Database) {
        let app = App::with(database, json!({"templates": {"dir": SAMPLES}})).await;
        let id = app.submit(booking("email", "es_MX")).await;
        let email = sent(&app, &id).await;
        assert_eq!((&email["subject"], &email["template"]), (&json!("Cancha 2 reservada para el 31 de enero de 2030"), &Value::Null));
        let html = email["html"].as_str().unwrap();
        assert!(html.starts_with("<!doctype html>\n<html lang=\"es-MX\">") && html.contains("Ana &lt;A&amp;B&gt;"), "{html}");
        let content = &app.message(&id).await;
        assert_eq!((&content["template"], &content["html"]), (&json!({"name": "booking_confirmed", "language": "es"}), &email["html"]));

        let sms = sent(&app, &app.submit(booking("sms", "fr")).await).await;
        assert_eq!(sms["text"], "Ana <A&B>, court 2 is yours on January 31, 2030 at 6:00 PM.");

        let held = json!({"name": "held_there", "language": "es_MX", "variables": ["Ana"]});
        let id = app.submit(json!({"channel": "whatsapp", "to": PHONE, "template": held})).await;
        assert_eq!(sent(&app, &id).await["template"], held);
    }

    async fn a_messages_own_subject_or_body_takes_the_place_of_the_templates(database: &Database) {
        let app = App::with(database, json!({"templates": {"dir": SAMPLES}})).await;
        let with = async |field: &str| {
            let mut message = booking("email", "en");
            message[field] = "Our own".into();
            sent(&app, &app.submit(message).await).await
        };
        let (subject, text) = (with("subject").await, with("text").await);
        assert!(subject["subject"] == "Our own" && subject["html"].is_string(), "{subject}");
        assert!(text["text"] == "Our own" && text["html"].is_null() && text["subject"].is_string(), "{text}");

        let mut code = json!({"channel": "email", "to": "ana@example.com", "template": {"name": "login_code"}});
        assert_eq!(app.post("/v1/messages", code.clone()).await.field_at_fault(422), "template.name");
        code["text"] = "Our own".into();
        assert_eq!(sent(&app, &app.submit(code).await).await["template"], Value::Null);
    }

    async fn a_missing_variable_is_named_over_http_and_to_support_from_sql(database: &Database) {
        let app = App::with(database, json!({"templates": {"dir": SAMPLES}})).await;
        let mut message = booking("sms", "en");
        message["template"]["variables"]["court"].take();
        assert_eq!(app.post("/v1/messages", message.clone()).await.field_at_fault(422), "template.variables.court");
        assert_eq!(database.count("remito_messages").await, 0);

        insert(database, &message).await;
        let [dead] = &app.key("desk", "support").await.trace(PHONE).await[..] else { panic!("expected one message") };
        assert_eq!((&dead["state"], &dead["reason"]), (&json!("DEAD_LETTER"), &json!("invalid")));
        assert!(dead["events"].to_string().contains("template.variables.court: is missing"), "{dead}");
    }

    async fn sql_rust_and_the_command_line_render_too(database: &Database) {
        let app = App::with(database, note(database, "sms.text = 'Hi {{ name }}'")).await;
        let message = serde_json::from_value(a_note("sms", "Rust")).unwrap();
        remito::enqueue(database.connection().await, message).await.unwrap();
        insert(database, &a_note("sms", "SQL")).await;
        let flags = ["send", "--channel", "sms", "--to", PHONE, "--template", "note", "--template-variable", "name=flags"];
        app.command(&flags).await.succeeded();
        let file = database.write_file("notes.csv", format!("channel,to,template,template.variables.name\nsms,{PHONE},note,file\n"));
        app.command(&["send", "--file", file.to_str().unwrap()]).await.succeeded();
        let mut texts = Vec::new();
        for found in app.trace(PHONE).await {
            texts.push(app.message(found["id"].as_str().unwrap()).await["text"].as_str().unwrap().to_owned());
        }
        texts.sort();
        assert_eq!(texts, ["Hi Rust", "Hi SQL", "Hi file", "Hi flags"]);
    }

    async fn a_changed_file_changes_no_repeat_and_no_resend(database: &Database) {
        let mut app = App::with(database, json!({})).await;
        let unrendered = app.submit(a_note("sms", "Ben")).await;
        let held = sent(&app, &unrendered).await["template"].take();
        app = app.restart(note(database, "sms.text = 'Hi {{ name }}'")).await;
        let mut message = a_note("sms", "Ana");
        message["idempotency_key"] = "note-1".into();
        let id = app.submit(message.clone()).await;
        app.reaches(&id, "SENT").await;
        for file in ["sms.text = 'Bye {{ name }}'", "sms.text = 'Bye {{ name }} from {{ club }}'"] {
            app = app.restart(note(database, file)).await;
            assert_eq!(app.post("/v1/messages", message.clone()).await.expect(200)["id"], id);
        }
        message["template"]["variables"]["name"] = "Eva".into();
        assert_eq!(app.post("/v1/messages", message).await.field_at_fault(422), "template.variables.club");
        assert_eq!(sent(&app, &resent(&app, &id).await).await["text"], "Hi Ana");
        assert_eq!(sent(&app, &resent(&app, &unrendered).await).await["template"], held);
    }

    async fn a_row_or_a_command_is_still_a_repeat_once_the_file_needs_another_variable(database: &Database) {
        let mut app = App::start(database).await;
        let mut row = a_note("sms", "Ana");
        row["idempotency_key"] = "row".into();
        let flags = ["send", "--channel", "sms", "--to", PHONE, "--template", "note", "--idempotency-key", "flags"];
        for file in ["sms.text = 'Hi'", "sms.text = 'Hi from {{ club }}'"] {
            app = app.restart(note(database, file)).await;
            insert(database, &row).await;
            app.command(&flags).await.succeeded();
            assert_eq!(database.count("remito_messages").await, 2);
        }
    }

    async fn whatsapp_fails_over_with_each_providers_own_template(database: &Database) {
        let (app, meta, twilio) = with_three_providers(database, json!({"templates": {"dir": SAMPLES}})).await;
        let code = json!({"channel": "whatsapp", "to": PHONE, "template": {"name": "login_code", "language": "es", "variables": {"code": "042917"}}});
        let id = app.submit(code.clone()).await;
        assert_eq!(app.reaches(&id, "QUEUED").await["provider_templates"]["meta"]["name"], "login_code");
        let page = app.get(&format!("/console/messages/{id}")).await.text;
        assert!(page.contains("<code>login_code</code> (es)") && page.contains("Template (twilio)"), "{page}");
        let filled = json!([{"type": "text", "text": "042917"}]);
        let components = json!([{"type": "body", "parameters": filled}, {"type": "button", "sub_type": "url", "index": "0", "parameters": filled}]);
        assert_eq!(meta.last_request().json()["template"], json!({"name": "login_code", "language": {"code": "es_MX"}, "components": components}));

        app.post("/v1/providers/meta/pause", json!({})).await.expect(200);
        assert_eq!(app.reaches(&app.submit(code.clone()).await, "QUEUED").await["provider"], "twilio");
        let form = twilio.last_request().form();
        assert_eq!([&form["ContentSid"], &form["ContentVariables"]], ["HX00000000000000000000000000000004", r#"{"1":"042917"}"#]);
        assert_eq!(form["Body"], Value::Null);

        app.post("/v1/providers/twilio/pause", json!({})).await.expect(200);
        let id = app.submit(code).await;
        let plain = sent(&app, &id).await;
        assert_eq!((&plain["text"], &plain["template"]), (&json!("042917 es tu clave de acceso. No la compartas."), &Value::Null));

        app.post("/v1/providers/meta/resume", json!({})).await.expect(200);
        assert_eq!(app.reaches(&resent(&app, &id).await, "QUEUED").await["provider"], "meta");
        assert_eq!(meta.requests()[1].json()["template"], meta.requests()[0].json()["template"]);
    }

    async fn a_message_goes_only_to_a_provider_that_has_a_rendering_and_can_carry_it(database: &Database) {
        let own = |provider: &str| format!("[whatsapp.providers.{provider}]\nname = 'own'\nvariables = ['{{{{ name }}}}']\n");
        let (mut app, meta, twilio) = with_three_providers(database, note(database, &own("twilio"))).await;
        assert_eq!(app.post("/v1/messages", a_note("whatsapp", "two\nlines")).await.field_at_fault(422), "template.variables");
        app.post("/v1/providers/twilio/pause", json!({})).await.expect(200);
        let waiting = app.submit(a_note("whatsapp", "Ana")).await;
        app = app.restart(note(database, &(own("meta") + &own("main")))).await;
        app.settle().await;
        assert_eq!(app.standing(&waiting).await, "PENDING");
        app.post("/v1/providers/twilio/resume", json!({})).await.expect(200);
        assert_eq!(app.reaches(&waiting, "QUEUED").await["provider"], "twilio");

        // Meta takes no line break, and Twilio now has no rendering.
        let id = app.submit(a_note("whatsapp", "two\nlines")).await;
        let expected = json!({"name": "own", "language": "en", "variables": ["two\nlines"]});
        assert_eq!(sent(&app, &id).await["template"], expected);
        let again = sent(&app, &resent(&app, &id).await).await;
        assert_eq!((&again["template"], &again["text"]), (&expected, &Value::Null));
        assert_eq!((meta.requests().len(), twilio.requests().len()), (0, 1));
    }
}
