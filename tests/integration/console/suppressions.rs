//! The suppression list.

use serde_json::json;

use super::visitor::Visitor;
use crate::harness::{App, email};

on_both_databases! {
    async fn support_adds_finds_and_lifts_an_entry(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/suppressions").await;
        page.says("Nobody is suppressed");
        let refused = marta.submit(&page, "/suppressions", &[("recipient", "ana"), ("note", "<i>Asked</i> by phone")]).await;
        refused.has_status(422).says("Enter a whole email address");
        let added = marta.submit(&refused, "/suppressions", &[("recipient", "Ana@example.com")]).await;
        added.says("Added by hand Every channel By marta").says("<i>Asked</i> by phone");
        marta.submit(&page, "/suppressions", &[("recipient", "ana@example.com")]).await.says("They were listed already");
        marta.search("ana@example.com").await.says("Nothing matches").says("They were put on the suppression list");
        assert_eq!(app.standing(&app.submit(email("ana@example.com")).await).await, "SUPPRESSED/list");

        app.reaches(&app.submit(email("bounce@example.com")).await, "BOUNCED/hard").await;
        marta.open("/console/suppressions?q=bounce").await.says("Hard bounce Email Webhook from main").lacks("Ana@");
        let found = marta.open("/console/suppressions?q=ANA").await;
        for notice in ["The suppression is lifted", "That entry had been lifted already"] {
            marta.submit(&found, "/lift", &[]).await.says(notice).says("No suppression matches “ANA”");
        }
        marta.open("/console/suppressions").await.says("marta lifted the suppression of Ana@example.com");
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        marta.open("/console/overview").await.says("marta lifted the suppression of").says("marta suppressed");
    }

    async fn an_entry_that_would_stop_nothing_is_refused_everywhere(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/suppressions").await;
        for (recipient, channel, field, words) in [
            ("(415) 555-0132", None, "recipient", "with its country code"),
            ("*@example.com", None, "recipient", "Enter a whole email address"),
            ("ana@gmail", None, "recipient", "Nothing was added"),
            ("ana@example.com", Some("sms"), "channel", "can only be suppressed on email"),
            ("+14155550132", Some("email"), "channel", "a number on SMS or WhatsApp"),
        ] {
            let typed = [("recipient", recipient), ("channel", channel.unwrap_or_default())];
            marta.submit(&page, "/suppressions", &typed).await.has_status(422).says(words);
            let refused = app.post("/v1/suppressions", json!({"recipient": recipient, "channel": channel})).await;
            assert_eq!(refused.field_at_fault(422), field);
            let flag = channel.into_iter().flat_map(|channel| ["--channel", channel]);
            let arguments: Vec<_> = ["suppressions", "add", recipient].into_iter().chain(flag).collect();
            assert!(app.command(&arguments).await.failed().contains(field));
        }
        assert_eq!(database.count("remito_suppressions").await, 0);
        let added = marta.submit(&page, "/suppressions", &[("recipient", "+1 415 555 0132"), ("channel", "sms")]).await;
        added.says("Nothing more will be sent to them by SMS.");
        marta.submit(&page, "/suppressions", &[("recipient", "+1 415 555 013")]).await.says("does not look like a whole number");
    }

    async fn lifting_one_entry_leaves_a_complaint(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        for (name, channel) in [("every", None), ("same", Some("email"))] {
            let ((id, _), address) = (app.queued(name).await, format!("silent+{name}@example.com"));
            app.post("/v1/suppressions", json!({"recipient": address, "channel": channel})).await.expect(201);
            let page = marta.open(&format!("/console/suppressions?q={name}")).await;
            app.webhook(json!({"type": "message.complained", "data": {"reference": id}})).await.expect(200);
            marta.submit(&page, "/lift", &[]).await.says("they are still on the list").says("Spam complaint Email").lacks("Added by hand</span>");
            assert_eq!(app.standing(&app.submit(email(&address)).await).await, "SUPPRESSED/list");
        }
    }

    async fn a_part_of_an_entry_finds_it_and_a_second_note_is_kept(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/suppressions").await;
        marta.submit(&page, "/suppressions", &[("recipient", "+15005559001")]).await;
        marta.submit(&page, "/suppressions", &[("recipient", "ñandú@example.com"), ("note", "By phone")]).await;
        for notice in ["your note is added", "They were listed already."] {
            let typed = [("recipient", "ñandú@example.com"), ("note", "Ticket 7")];
            marta.submit(&page, "/suppressions", &typed).await.says(notice).says("By phone · Ticket 7 Lift");
        }
        marta.open("/console/suppressions?q=555-9001").await.says("+15005559001").lacks("By phone");
        marta.open("/console/suppressions?q=%C3%91and%C3%BA").await.says("By phone").lacks("+15005559001");
        marta.open("/console/suppressions?cause=complaint").await.says("No suppression fits these filters");
    }
}
