//! Erasure, with its dry run first.

use serde_json::json;

use crate::console::batches::email_with;
use crate::console::visitor::Visitor;
use crate::harness::{App, email, hours, seconds};

const PAGE: &str = "/console/admin/erasure";
const ERASURES: &str = "remito_audit_trail WHERE action = 'recipient_erased'";

on_both_databases! {
    async fn it_erases_what_the_dry_run_showed_and_only_once(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let sent = app.submit(email("ana@example.com")).await;
        app.submit(email_with("ana@example.com", json!({"send_at": app.time_in(hours(9))}))).await;
        app.submit(email_with("ben@example.com", json!({"cc": ["ana@example.com"]}))).await;
        app.jump(seconds(5)).await;
        app.sandbox.reply(remito::Channel::Email, "ana@example.com", "Forget me").await;

        let form = admin.open(PAGE).await;
        assert!(form.form("/erasure").is_none());
        let stale = admin.submit(&form, "/dry-run", &[("recipient", "Ana@example.com"), ("reference", "<b>T-1</b>")]).await;
        stale.says("only their outcome 2").says("will be cancelled 1").says("copied on 1").says("Replies from them 1").lacks("<b>");
        app.submit(email("ana@example.com")).await;
        app.jump(seconds(5)).await;
        let fresh = admin.submit(&stale, "/erasure", &[]).await;
        fresh.has_status(409).says("This request erased nothing").says("only their outcome 3");
        admin.submit(&fresh, "/erasure", &[("version", "")]).await.says("Nothing has been erased yet");
        admin.submit(&fresh, "/erasure", &[("recipient", "ben@example.com")]).await.has_status(409);
        assert_eq!((app.message(&sent).await["to"].clone(), database.count(ERASURES).await), (json!("ana@example.com"), 0));

        let mut colleague = admin.clone();
        let (one, other) = tokio::join!(admin.submit(&fresh, "/erasure", &[]), colleague.submit(&fresh, "/erasure", &[]));
        let (done, repeated) = if one.status == 200 { (one, other) } else { (other, one) };
        done.says("Erased. Messages: 3 (cancelled: 1). Copies: 1. Fallback steps to them: 0. Replies: 1.");
        done.says("admin erased a recipient’s data (3 messages; copies: 1), reference <b>T-1</b>").lacks("na@example");
        repeated.has_status(409).says("This request erased nothing");
        assert_eq!((app.message(&sent).await["to"].clone(), database.count(ERASURES).await), (json!(null), 1));
    }

    async fn a_slip_is_refused_before_the_dry_run(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let form = admin.open(PAGE).await;
        for recipient in ["", "ana", "(415) 555-0132", "<b>\u{0}", &"x".repeat(5000)] {
            let page = admin.submit(&form, "/dry-run", &[("recipient", recipient)]).await;
            assert!(page.has_status(422).says("is not a whole email address").lacks("<b>").form("/erasure").is_none());
        }
        for reference in ["for ana@example.com", &"x".repeat(256)] {
            let typed = [("recipient", "ana@example.com"), ("reference", reference)];
            admin.submit(&form, "/dry-run", &typed).await.has_status(422).says("The reference must");
        }
        assert_eq!(database.count(ERASURES).await, 0);
    }
}
