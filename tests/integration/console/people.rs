//! A person's page, and a fallback chain as one story.

use serde_json::{Value, json};

use super::visitor::Visitor;
use crate::harness::{Answer, App, email, eventually, minutes};

const PHONE: &str = "+525500000101";

fn chain(to: &str, steps: Value) -> Value {
    json!({"channel": "whatsapp", "to": to, "text": "First", "external_id": "b-1", "fallback": steps})
}

on_both_databases! {
    async fn a_persons_page_has_their_messages_replies_suppressions_and_lists(database: &Database) {
        let app = App::with(database, json!({"public_url": "https://mail.example.org"})).await;
        let mut news = email("ana@example.com");
        news["list"] = json!("news");
        let first = app.submit(news.clone()).await;
        app.reaches(&first, "SENT").await;
        let headers = app.sandbox.ledger().pop().unwrap().request["headers"].take();
        let link = headers["List-Unsubscribe"].as_str().unwrap().trim_matches(['<', '>']).replace("https://mail.example.org", &app.url);
        let leave = async || Answer::to(app.http.post(&link).form(&[("List-Unsubscribe", "One-Click")])).await;
        leave().await;
        for channel in ["sms", "whatsapp"] {
            app.reaches(&app.submit(json!({"channel": channel, "to": PHONE, "text": "Hi"})).await, "SENT").await;
        }
        app.sandbox.reply(remito::Channel::Email, "ana@example.com", "My code is 481516").await;
        app.sandbox.reply(remito::Channel::Sms, PHONE, "STOP").await;

        let (mut marta, path) = (Visitor::support(&app).await, "/console/person?q=ana@example.com,%2B525500000101");
        let page = marta.open(path).await;
        page.says("Their mail server accepted it").says("It reached their WhatsApp").says("Their carrier confirmed delivery");
        page.says("Lists that they left news").says("after opting out. Nothing is sent to them by SMS.");
        page.says("They asked us to stop writing").says("Only an admin sees what they wrote").lacks("481516");
        Visitor::signed_in(&app).await.open(path).await.says("My code is 481516");

        marta.submit(&page, "/rejoin", &[]).await.says("They are back on the list “news”").says("marta put someone back");
        app.reaches(&app.submit(news.clone()).await, "SENT").await;
        leave().await;
        marta.submit(&page, "/rejoin", &[]).await.says("Nothing was done").says("Lists that they left news");
        assert_eq!(app.standing(&app.submit(news).await).await, "SUPPRESSED/list");
    }

    async fn a_chain_is_one_story_with_each_cause(database: &Database) {
        let app = App::start(database).await;
        let mail = |to: &str| json!({"channel": "email", "to": to, "subject": "Court 2", "text": "Second"});
        let steps = json!([mail("bounce@example.com"), {"channel": "sms", "to": PHONE, "text": "Third"}, mail("ana@example.com")]);
        let first = app.submit(chain("+15005559002", steps)).await;
        eventually("the third step arrives", async || (app.count("SENT").await == 1).then_some(())).await;
        let mut marta = Visitor::support(&app).await;
        for page in [marta.search("b-1").await, marta.message(&first).await] {
            page.says("Step 3 of 4 (SMS) was delivered").says("WhatsApp could not deliver it").says("that address does not exist");
            page.says("Step 4: not sent An earlier step was delivered.").lacks("If they still need it");
        }
        let person = marta.open(&format!("/console/person?q={}", PHONE.replace('+', "%2B"))).await;
        marta.open(&person.link("Show all together")).await.says("About bounce@example.com").says("About +15005559002");
    }

    async fn steps_that_wait_are_shown_and_can_be_cancelled_after_the_first_has_left(database: &Database) {
        let app = App::start(database).await;
        let first = app.submit(chain("+15005559013", json!([{"channel": "sms", "to": PHONE, "after": "5m", "text": "Second"}]))).await;
        app.reaches(&first, "QUEUED").await;
        let mut marta = Visitor::support(&app).await;
        marta.search(PHONE).await.says(&format!("Nothing has gone to {PHONE}"));
        let page = marta.message(&first).await;
        page.says("It is at step 1 of 2 (WhatsApp)").says("if nothing is delivered by then");
        marta.submit(&page, "/cancel", &[]).await.says("Its later steps are cancelled").says("Step 2: not sent It was cancelled.");
        assert_eq!((&*app.standing(&first).await, database.count("remito_steps").await), ("QUEUED", 0));
        marta.submit(&page, "/cancel", &[]).await.says("no later step was left to cancel");
    }

    async fn a_step_is_promised_only_if_it_would_go(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let mut marta = Visitor::support(&app).await;
        let mut message = chain(PHONE, json!([{"channel": "email", "to": "ana@example.com", "after": "5m", "text": "Second"}]));
        let held = app.submit(message.clone()).await;
        marta.message(&held).await.says("it is cancelled and gives way to its next fallback step");
        marta.search("ana@example.com").await.says("Recipient: ana@example.com (Email)");
        marta.open("/console/person?q=ana@example.com&channel=email").await.says("Nothing has gone to ana@example.com");
        marta.open("/console/person?q=ana@example.com&channel=whatsapp").await.lacks(&held);
        message["expires_at"] = json!(app.time_in(minutes(2)));
        marta.message(&app.submit(message).await).await.says("only if the step before it fails before the message expires").lacks("gives way");

        app.post("/v1/suppressions", json!({"recipient": PHONE, "channel": "whatsapp"})).await.expect(201);
        marta.message(&held).await.says("A fallback step goes in its place");
        app.post("/v1/suppressions", json!({"recipient": "ana@example.com"})).await.expect(201);
        marta.message(&held).await.says("Do not tell them to expect it").says("it will not be sent. The recipient was on the suppression list");
        app.sandbox.reply(remito::Channel::Whatsapp, PHONE, "STOP").await;
        marta.message(&held).await.says("it will not be sent. The recipient had opted out");
    }
}
