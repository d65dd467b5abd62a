//! The audit trail.

use serde_json::json;

use crate::console::visitor::Visitor;
use crate::harness::{App, email};

const PAGE: &str = "/console/admin/audit";

on_both_databases! {
    async fn the_list_its_pages_and_its_export_share_a_filter(database: &Database) {
        let app = App::start(database).await;
        let (marta, mut admin) = (app.key("marta", "support").await, Visitor::signed_in(&app).await);
        for number in 0..53 {
            let answer = marta.post("/v1/suppressions", json!({"recipient": format!("=p{number}@example.com")})).await;
            assert!(answer.status < 300, "{}", answer.text);
        }
        app.post("/v1/suppressions", json!({"recipient": "other@example.com"})).await;
        let id = app.submit(email("ana@example.com")).await;
        app.message(&id).await;

        let first = admin.open(&format!("{PAGE}?actor=marta&action=suppression_added&from=2020-01-01")).await;
        first.says("marta API 127.0.0.1").lacks("other@");
        let second = admin.open(&first.link("Show older")).await;
        assert_eq!([&first, &second].map(|page| page.text.matches("marta suppressed").count()), [50, 3]);
        let file = admin.open(&second.link("Export CSV")).await;
        assert!(file.headers["content-disposition"].to_str().unwrap().contains("audit-trail_suppression_added_2"));
        assert_eq!(file.html.lines().count(), 54);
        file.lacks("other@").lacks(",=p");
        admin.open(&first.link("Clear")).await.says("admin exported the audit trail").says("admin suppressed other@");

        let of_message = admin.open(&format!("{PAGE}?message={id}")).await;
        assert_eq!(of_message.lacks("other@").link("admin read a message"), format!("/console/messages/{id}"));
        for nothing in ["actor=%3Cb%3E%00", "to=2020-01-01", "action=key_revoked"] {
            admin.open(&format!("{PAGE}?{nothing}")).await.says("No entries match").lacks("<b>");
        }
        for odd in ["action=x", "message=1", "before=x", "from=x"] {
            admin.open(&format!("{PAGE}?{odd}")).await.has_status(422);
            admin.open(&format!("{PAGE}/export?{odd}")).await.has_status(422);
        }
    }

    async fn the_check_of_the_chain_says_what_it_found(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        app.reconcile().await;
        app.reconcile().await;
        let page = admin.open(PAGE).await;
        for _twice in 0..2 {
            admin.submit(&page, "/verify", &[]).await.says("The chain is whole. Entries checked: 3.").says("--head”: 3:");
        }
        database.run("UPDATE remito_audit_trail SET actor = 'someone' WHERE position = 2").await;
        admin.submit(&page, "/verify", &[]).await.says("The chain is broken: entry 2 was altered");
        database.run("DELETE FROM remito_audit_trail WHERE position = 2").await;
        admin.submit(&page, "/verify", &[]).await.says("The chain is broken: entry 2 was removed");
    }
}
