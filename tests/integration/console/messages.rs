//! A message's page: its sentence, its timeline, its content and its actions.

use remito::sandbox::Outage;
use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{App, email, hours, minutes, seconds};

/// Checks the English page, and that the Spanish one has every sentence too.
pub async fn reads(app: &App, id: &str, sentence: &str, next_step: &str) {
    let path = format!("/console/messages/{id}");
    Page::new(app.get(&path).await).says(sentence).says(next_step);
    let spanish = app.request(reqwest::Method::GET, &path).header("accept-language", "es");
    Visitor::stranger(app).send(spanish).await.says("Qué hacer").lacks(sentence).lacks(next_step);
}

on_both_databases! {
    async fn each_ending_has_its_sentence_and_next_step(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 1, "transport_retries": 0}})).await;
        for (name, sentence, next_step) in [
            ("ana", "Their mail server accepted it today at", "Ask them to check spam"),
            ("complain", "they marked it as spam", "only if they ask for it"),
            ("bounce", "that address does not exist", "character by character"),
            ("bounce", "they were on the suppression list", "It can be resent once that is lifted"),
            ("softbounce", "it did not reach their mailbox", "If they still need it, resend it"),
            ("reject", "The provider refused it", "Copy the summary for whoever runs Remito"),
            ("fail", "could not get it to a provider", "will try it again by itself"),
            ("silent", "has not confirmed delivery yet", "Ask them to wait a few minutes"),
        ] {
            let id = app.submit(email(&format!("{name}@example.com"))).await;
            app.settle().await;
            reads(&app, &id, sentence, next_step).await;
        }
        let invalid = app.post("/v1/messages", email("ana@gmial.com")).await.expect(422);
        reads(&app, invalid["id"].as_str().unwrap(), "It was never sent", "correct it on their account").await;
        let mut code = email("ana@example.com");
        code["expires_at"] = json!("2020-01-01T00:00:00Z");
        let id = app.submit(code).await;
        app.reaches(&id, "DEAD_LETTER/expired").await;
        reads(&app, &id, "It expired before it could leave", "request a new one").await;

        let (id, correlation_id) = app.queued("late").await;
        app.clock.advance(minutes(16));
        reads(&app, &id, "its confirmation is overdue", "It may have arrived").await;
        app.webhook(json!({"type": "message.deferred", "data": {"correlation_id": correlation_id}})).await.expect(200);
        reads(&app, &id, "delivery is delayed at their end", "the provider keeps trying").await;
        app.jump(hours(73)).await;
        reads(&app, &id, "never said whether it arrived", "If they still need it, resend it").await;

        let app = app.restart(json!({"environment": "staging"})).await;
        reads(&app, &app.submit(email("ana@example.com")).await, "this is a test environment", "search in production").await;
        let app = app.restart(json!({"providers": null})).await;
        let id = app.submit(email("ana@example.com")).await;
        app.reaches(&id, "SENT/handed_over").await;
        reads(&app, &id, "which does not report on delivery", "follow it by its correlation ID").await;
    }

    async fn a_waiting_message_says_what_it_waits_for(database: &Database) {
        let app = App::with(database, json!({"retry": {"transport_retries": 0}})).await;
        let id = app.submit(email("fail@example.com")).await;
        app.settle().await;
        reads(&app, &id, "The last try failed. Remito tries again", "no need to send another").await;
        app.post(&format!("/v1/messages/{id}/cancel"), json!({})).await.expect(200);

        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unauthorized)).await;
        let id = app.submit(email("ana@example.com")).await;
        app.settle().await;
        reads(&app, &id, "main is refusing our key or account", "Tell whoever is on call now").await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        reads(&app, &id, "sending through main is paused", "when an admin resumes").await;

        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        while app.sandbox.calls_hanging() == 0 {
            app.jump(seconds(1)).await;
        }
        reads(&app, &id, "being handed to the provider right now", "Calling the provider").await;
        app.jump(seconds(11)).await;
        reads(&app, &id, "It may or may not have left", "tries again by itself").await;
    }

    async fn the_timeline_names_each_actor_in_the_viewers_zone(database: &Database) {
        let app = App::start(database).await;
        let id = app.key("shop", "send").await.submit(email("throttle@example.com")).await;
        let submitted = jiff::Timestamp::from_millisecond(app.clock.now().millis()).unwrap();
        app.pass(seconds(12), seconds(1)).await;
        app.reaches(&id, "SENT").await;
        let mut marta = Visitor::support(&app).await;
        for (cookie, zone) in [("Asia/Kathmandu", "Asia/Kathmandu"), ("Nowhere/Known", "UTC")] {
            marta.cookies.insert("remito_zone".into(), cookie.into());
            let time = submitted.in_tz(zone).unwrap().strftime("%-d %b").to_string();
            let clock = submitted.in_tz(zone).unwrap().strftime("%H:%M:%S").to_string();
            let page = marta.message(&id).await;
            page.says(&format!("Submitted and stored PENDING By shop {time}")).says(&clock).says(&format!("Times are in {zone}"));
            page.says("Asked to slow down by main Remito’s dispatcher Attempt 1 Status 429").says("Webhook from main");
        }
    }

    async fn only_an_admin_sees_content_and_all_text_stays_text(database: &Database) {
        let app = App::start(database).await;
        let markup = "\"><b id=injected>{ $when }";
        let id = app.submit(json!({
            "channel": "email", "to": "silent@example.com", "external_id": markup, "metadata": {markup: markup},
            "subject": format!("Code 481516 {markup}"), "text": format!("Body 234211 {markup}"),
            "html": "<LINK rel=preconnect href=//example.com><p>Page 990011</p>",
        })).await;
        app.reaches(&id, "QUEUED").await;
        let detail = format!("refused {markup}: Code 481516 {markup}");
        app.webhook(json!({"type": "message.bounced", "data": {"reference": id, "detail": detail}})).await.expect(200);

        let (mut marta, mut admin) = (Visitor::support(&app).await, Visitor::signed_in(&app).await);
        for page in [marta.message(&id).await, marta.search(markup).await] {
            page.says(markup).lacks("refused").says("Only an admin sees").lacks("<b id=");
            page.lacks("481516").lacks("234211").lacks("990011").lacks("<iframe");
        }
        marta.open(&format!("/console/messages/{id}/html")).await.has_status(403).lacks("990011");
        marta.open("/console/messages").await.says(markup).lacks("<b id=");
        marta.search(&format!("{markup}?")).await.says("Nothing matches").lacks("<b id=");

        let page = admin.message(&id).await;
        page.says(&format!("refused {markup}")).says("Code 481516").says("Body 234211").lacks("<b id=").lacks("990011");
        assert!(page.html.contains("<iframe sandbox=\"\""));
        let body = admin.open(&format!("/console/messages/{id}/html")).await;
        body.says("Page 990011").lacks("<LINK");
        assert!(body.headers["content-security-policy"].to_str().unwrap().starts_with("sandbox; default-src 'none'"));
    }

    async fn support_lifts_resends_and_cancels_under_their_own_name(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/suppressions", json!({"recipient": "ana@example.com"})).await.expect(201);
        let id = app.submit(email("Ana <ana@example.com>")).await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.message(&id).await;
        assert!(page.form("/resend").is_none() && page.form("/cancel").is_none());
        let page = marta.submit(&page, "/lift", &[]).await;
        page.says("The suppression was lifted By marta").says("Remito may write to them now");

        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        marta.submit(&page, "/resend", &[]).await.says("This is the new message");
        let copy = marta.submit(&page, "/resend", &[]).await;
        assert_eq!(database.count("remito_messages").await, 2, "a double click makes one");
        marta.message(&id).await.says("Resent as a new message By marta").lacks("This is the new message");
        marta.submit(&copy, "/cancel", &[]).await.says("It was cancelled today").says("CANCELLED By marta");
        assert!(app.sandbox.ledger().is_empty());
    }

    async fn an_action_that_comes_too_late_is_explained(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@example.com");
        (message["send_at"], message["expires_at"]) = (json!(app.time_in(minutes(1))), json!(app.time_in(minutes(5))));
        let id = app.submit(message).await;
        let mut marta = Visitor::support(&app).await;
        let waiting = marta.message(&id).await;
        app.jump(minutes(2)).await;
        let refused = marta.submit(&waiting, "/cancel", &[]).await;
        refused.has_status(409).says("It is too late to cancel");
        let sent = marta.open(&refused.link("Go back")).await;
        app.jump(minutes(4)).await;
        marta.submit(&sent, "/resend", &[]).await.has_status(409).says("The message has expired");
        marta.message(&id).await.says("It cannot be resent, because it has expired").lacks("/resend");
    }
}
