//! The suppression list.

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
        marta.submit(&page, "/suppressions", &[("recipient", "ana@example.com")]).await.says("already on the list");
        marta.search("ana@example.com").await.says("Nothing matches").says("They were put on the suppression list");
        assert_eq!(app.standing(&app.submit(email("ana@example.com")).await).await, "SUPPRESSED/list");

        app.reaches(&app.submit(email("bounce@example.com")).await, "BOUNCED/hard").await;
        marta.open("/console/suppressions?q=bounce").await.says("Hard bounce Email Webhook from main").lacks("Ana@");
        let found = marta.open("/console/suppressions?q=ANA").await;
        for _double_click in 0..2 {
            marta.submit(&found, "/lift", &[]).await.says("The suppression is lifted").says("No suppression matches “ANA”");
        }
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        marta.open("/console/overview").await.says("marta lifted the suppression of").says("marta suppressed");
    }
}
