//! The test server's providers: what they refuse, and that none is real.

use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use super::{TestServer, on, test_server, test_server_with, with};
use crate::harness::{App, Database, email, gateway};

fn sms(text: &str) -> Value {
    json!({"channel": "sms", "to": "+525500000101", "text": text})
}

#[tokio::test]
async fn like_a_kind_it_answers_as_that_provider_does_in_production() {
    let (letter, chat) = (email("ana@example.com"), with(sms("Hi"), json!({"channel": "whatsapp"})));
    let unused = Sandbox::start(Options::default()).await.unwrap();
    let (base_url, from) = (unused.url(), "club@example.com");
    for (kind, keys) in [
        ("postmark", json!({"base_url": base_url, "api_key": "k", "from": from})),
        ("resend", json!({"base_url": base_url, "api_key": "k", "from": from})),
        ("smtp", json!({"url": base_url.replace("http", "smtp"), "from": from})),
        ("twilio", json!({"base_url": base_url, "account_sid": "AC", "auth_token": "k", "from": "+15005550006"})),
        ("whatsapp", json!({"base_url": base_url, "api_key": "k", "phone_number_id": "1"})),
    ] {
        let (real, pretended) = (Database::sqlite(), Database::sqlite());
        let settings = json!({"providers": {"main": null, kind: with(keys, json!({"kind": kind}))}});
        let production = App::with(&real, settings).await;
        production.post(&format!("/v1/providers/{kind}/pause"), json!({})).await.expect(200);
        let server = TestServer::start(on(&pretended, test_server()).args(["--like", kind])).await;
        let mut accepted = 0;
        let messages = [
            letter.clone(),
            with(letter.clone(), json!({"tags": ["one", "two"]})),
            with(letter.clone(), json!({"tracking": false, "subject": null})),
            with(letter.clone(), json!({"to": "añil@example.com"})),
            with(letter.clone(), json!({"provider_options": {kind: {"to": "bob@example.com"}}})),
            with(letter.clone(), json!({"provider_options": {kind: {"reference": "harmless there"}}})),
            sms("Hi"),
            sms(&"long ".repeat(400)),
            chat.clone(),
            with(chat.clone(), json!({"text": null, "template": {"name": "booked"}})),
        ];
        for message in &messages {
            let real = production.post("/v1/messages", message.clone()).await;
            let here = server.post("/v1/messages", message.clone()).await;
            assert_eq!((here.status, &here.json["detail"]), (real.status, &real.json["detail"]), "{kind}: {message}");
            accepted += u64::from(here.status == 202);
        }
        assert!((1..messages.len() as u64).contains(&accepted), "{kind}");
        server.advance("0s").await;
        assert_eq!(server.count("SENT").await, accepted, "{kind}");
    }
}

#[tokio::test]
async fn several_kinds_cover_their_channels_and_one_in_the_settings_keeps_its_name() {
    let database = Database::sqlite();
    let settings =
        json!({"environment": "test", "providers": {"mail": {"kind": "postmark", "from": "club@example.com"}}});
    let mut command = on(&database, test_server_with(database.folder(), &settings));
    let server = TestServer::start(command.args(["--like", "whatsapp,twilio", "--like", "postmark"])).await;
    let letter = with(email("ana@example.com"), json!({"provider_options": {"mail": {"TrackLinks": "HtmlOnly"}}}));
    let ids = server.submit_all([letter, sms("Hi"), with(sms("Hi"), json!({"channel": "whatsapp"}))]).await;
    server.advance("0s").await;
    for (id, provider) in ids.iter().zip(["mail", "twilio", "whatsapp"]) {
        let message = server.message(id).await;
        assert_eq!([&message["state"], &message["provider"]], ["SENT", provider]);
    }
    let letter = server.received().await.into_iter().find(|request| request["channel"] == "email").unwrap();
    assert_eq!([&letter["from"], &letter["provider_options"]["TrackLinks"]], ["club@example.com", "HtmlOnly"]);
}

#[tokio::test]
async fn the_providers_in_the_settings_keep_their_routes_and_rules_and_are_never_called() {
    let (database, real) = (Database::sqlite(), Sandbox::start(Options::default()).await.unwrap());
    let settings = json!({
        "environment": "staging",
        "facade": {"allow": ["*@example.com", "+52*"]},
        "providers": {"main": with(gateway(&real), json!({"send": {"fields": {"html": ""}}})), "texts": gateway(&real)},
        "routes": {"email": ["main"], "sms": ["texts"]},
    });
    let server = TestServer::start(&mut on(&database, test_server_with(database.folder(), &settings))).await;
    let html = with(email("ana@example.com"), json!({"html": "<p>Hi</p>"}));
    assert_eq!(server.post("/v1/messages", html).await.field_at_fault(422), "html");
    let ids = server.submit_all([email("ana@example.com"), sms("Hi"), email("ana@example.org")]).await;
    server.advance("0s").await;
    assert_eq!(server.message(&ids[1]).await["provider"], "texts");
    assert_eq!(server.standing(&ids[2]).await, "SUPPRESSED/environment");
    assert_eq!((server.count("SENT").await, server.received().await.len(), real.calls().len()), (2, 2, 0));
}
