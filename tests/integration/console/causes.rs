//! Why a message failed or went no further, as the console words it.

use remito::sandbox::Outage;
use serde_json::{Value, json};

use super::messages::reads;
use super::visitor::Visitor;
use crate::harness::{App, Database, email, hours, minutes, seconds};

fn reminder(app: &App, hours_ahead: u64) -> Value {
    let mut message = email("ana@example.com");
    (message["send_at"], message["external_id"]) = (json!(app.time_in(hours(hours_ahead))), json!("812"));
    message
}

#[tokio::test]
async fn support_learns_the_cause_in_either_language_without_the_providers_words() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let (id, _) = app.queued("full").await;
    let bounce = json!({"reference": id, "detail": "552 5.2.2 mailbox full: QX7KZP"});
    app.webhook(json!({"type": "message.bounced", "data": bounce})).await.expect(200);
    let mut marta = Visitor::support(&app).await;
    let page = marta.message(&id).await;
    page.says("Cause Their mailbox is full.").says("Cause: Their mailbox is full. (mailbox_full)").lacks("QX7KZP");
    assert_eq!(page.text.matches("Their mailbox is full.").count(), 3, "the verdict, the summary and the timeline");
    let spanish =
        marta.request(reqwest::Method::GET, &format!("/console/messages/{id}")).header("accept-language", "es");
    marta.send(spanish).await.says("Causa Su buzón está lleno.").lacks("mailbox is full");
    Visitor::signed_in(&app).await.message(&id).await.says("Their mailbox is full.").says("QX7KZP");

    let invalid = app.post("/v1/messages", email("ana@gmial.com")).await.expect(422);
    marta
        .message(invalid["id"].as_str().unwrap())
        .await
        .says("The fault is in its recipient. The address’s domain is blocked");
    marta.open("/console/messages?cause=blocked_domain").await.says("ana@gmial.com").lacks("silent+full");
}

#[tokio::test]
async fn a_last_copy_is_said_to_be_saved_and_then_spent() {
    let database = Database::sqlite();
    let retry = json!({"max_copies": 2, "transport_retries": 0});
    let app = App::with(&database, json!({"retry": retry, "providers": {"main": {"lookup": false}}})).await;
    app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Hang)).await;
    let id = app.submit(email("ana@example.com")).await;
    app.pass(minutes(3), seconds(15)).await;
    reads(&app, &id, "Remito is saving its last try", "the last try is due").await;
    app.pass(minutes(12), seconds(30)).await;
    app.reaches(&id, "DEAD_LETTER/unconfirmed").await;
    reads(&app, &id, "so as not to send it too many times", "It may have left 2 times").await;
}

#[tokio::test]
async fn a_replaced_message_leads_to_its_replacement_and_a_cancel_that_missed_is_found() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let mut marta = Visitor::support(&app).await;
    app.post("/v1/messages/cancel", json!({"external_id": "812"})).await.expect(200);
    let missed = "A cancel from admin did nothing, because no message had this external ID then.";
    marta.search("812").await.says(missed).says("Nothing matches");
    let first = app.submit(reminder(&app, 1)).await;
    marta.search("812").await.says(missed).says("It is scheduled to leave");

    let mut moved = reminder(&app, 2);
    moved["replace"] = json!(true);
    let second = app.submit(moved).await;
    reads(&app, &first, "The application replaced it with a newer message", "Open the newer message to see").await;
    let link = marta.message(&first).await.says("what it says may be out of date").link("Open the newer message");
    marta.open(&link).await.says(&second).says("Earlier messages that it cancelled: 1.");
}

on_both_databases! {
    async fn an_unreadable_message_says_whether_it_may_have_left(database: &Database) {
        let app = App::start(database).await;
        let content = app.submit(reminder(&app, 1)).await;
        database.run("UPDATE remito_contents SET data = '{'").await;
        app.jump(hours(2)).await;
        app.reaches(&content, "DEAD_LETTER/unreadable").await;
        reads(&app, &content, "could not read the message’s stored content", "have the application send a new one").await;

        let row = app.submit(reminder(&app, 1)).await;
        database.run("UPDATE remito_open SET progress = '{' WHERE state = 'PENDING'").await;
        let mut marta = Visitor::support(&app).await;
        marta.open("/console/messages?state=PENDING").await.says("unreadable");
        marta.message(&row).await.says("this page may be incomplete");
        app.jump(hours(2)).await;
        app.reaches(&row, "DEAD_LETTER/unreadable").await;
        reads(&app, &row, "It may or may not have left", "If they still need it, resend it").await;
        marta.open("/console/dead-letters").await.says("Unreadable 2");
        let page = marta.message(&row).await;
        marta.submit(&page, "/resend", &[]).await.says("This is the new message");
    }
}

#[tokio::test]
async fn what_a_guard_refused_is_explained_in_either_language() {
    let database = Database::sqlite();
    let app = App::with(&database, json!({"facade": {"countries": ["MX"], "per_recipient": {"sms": "1/day"}}})).await;
    let sms = |to: &str| json!({"channel": "sms", "to": to, "text": "Hi"});
    app.submit(sms("+525500000101")).await;
    let mut marta = Visitor::support(&app).await;
    for (to, english, spanish) in [
        ("+447700900123", "only writes to numbers of certain countries", "no es de un país"),
        ("+525500000101", "too many messages were going to this recipient", "tantos mensajes por este canal"),
    ] {
        let refusal = app.post("/v1/messages", sms(to)).await.expect(422);
        let path = format!("/console/messages/{}", refusal["id"].as_str().unwrap());
        marta.open(&path).await.says(english);
        marta.send(marta.request(reqwest::Method::GET, &path).header("accept-language", "es")).await.says(spanish);
    }
}
