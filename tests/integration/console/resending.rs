//! A resend makes one copy, whoever asks and from however old a page, and says what it did.

use serde_json::json;

use super::visitor::Visitor;
use crate::harness::{App, email, hours, minutes};

on_both_databases! {
    async fn a_second_copy_is_made_only_by_someone_who_knows_of_the_first(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(email("ana@example.com")).await;
        app.reaches(&id, "SENT").await;
        let (mut marta, mut admin) = (Visitor::support(&app).await, Visitor::signed_in(&app).await);
        let (hers, theirs) = (marta.message(&id).await, admin.message(&id).await);
        let at_once = tokio::join!(marta.submit(&hers, "/resend", &[]), admin.submit(&theirs, "/resend", &[]));
        let made = [&at_once.0, &at_once.1].map(|page| page.text.contains("Resent. This is the new message"));
        let who = if made[0] { "marta" } else { "admin" };
        assert_ne!(made[0], made[1]);

        app.jump(minutes(5)).await;
        let again = marta.submit(&hers, "/resend", &[]).await;
        again.says(&format!("No further copy was made. It was resent by {who} today")).says(&format!("PENDING By {who}"));
        assert_eq!(database.count("remito_messages").await, 2);
        marta.search("ana@example.com").await.says("A resend").says("Resent");

        let fresh = marta.message(&id).await;
        fresh.says(&format!("It was resent already, by {who}")).says("They may get it twice");
        marta.submit(&fresh, "/resend", &[]).await.says("This is the new message");
        assert_eq!(database.count("remito_messages").await, 3);
    }

    async fn a_resend_keeps_its_date_and_can_follow_a_cancelled_copy(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@example.com");
        message["send_at"] = json!("2099-01-01T09:00:00Z");
        let id = app.submit(message).await;
        let mut marta = Visitor::support(&app).await;
        let waiting = marta.message(&id).await;
        marta.submit(&waiting, "/cancel", &[]).await.says("Cancelled. It will not be sent.");
        for copies in 1..=2 {
            let page = marta.submit(&waiting, "/cancel", &[]).await;
            page.says("It had been cancelled already").says("It keeps its date, and leaves on 1 Jan 2099");
            let copy = marta.submit(&page, "/resend", &[]).await;
            copy.says("This new message keeps its date, and leaves on 1 Jan 2099");
            marta.submit(&copy, "/cancel", &[]).await.says("Cancelled. It will not be sent.");
            assert_eq!(database.count("remito_messages").await, 1 + copies);
        }
        let copy = app.post(&format!("/v1/messages/{id}/resend"), json!({})).await;
        assert_eq!((&copy.json["state"], database.count("remito_messages").await), (&json!("PENDING"), 4));
        app.jump(hours(1)).await;
        assert!(app.sandbox.ledger().is_empty());
    }

    async fn a_dead_letter_names_the_replay_that_it_waits_in_and_an_old_form_does_not_pause_again(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(email("reject@example.com")).await;
        app.reaches(&id, "DEAD_LETTER/rejected").await;
        let mut admin = Visitor::signed_in(&app).await;
        let overview = admin.open("/console/overview").await;
        admin.submit(&overview, "/pause", &[("reason", "Checking")]).await.says("You paused main");
        app.post("/v1/dead-letters/replay", json!({"reasons": ["rejected"]})).await;
        app.settle().await;
        admin.message(&id).await.says("It is in a replay");
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        admin.submit(&overview, "/pause", &[("reason", "Checking")]).await.says("main was not paused: someone resumed it");
        assert_eq!(app.provider("main").await["pause"], json!(null));
    }

    async fn nothing_is_promised_to_someone_who_is_suppressed(database: &Database) {
        let app = App::start(database).await;
        let sent = app.submit(email("ana@example.com")).await;
        app.reaches(&sent, "SENT").await;
        let mut message = email("ana@example.com");
        message["send_at"] = json!(app.time_in(hours(1)));
        let scheduled = app.submit(message).await;
        let mut marta = Visitor::support(&app).await;
        let before = marta.message(&sent).await;
        app.post("/v1/suppressions", json!({"recipient": "ana@example.com"})).await.expect(201);

        marta.submit(&before, "/resend", &[]).await.says("This new message was made, but it will not be sent");
        let page = marta.message(&scheduled).await;
        page.says("It will not be sent, because Remito may not write to them").lacks("when to expect it");
        app.jump(hours(2)).await;
        app.reaches(&scheduled, "SUPPRESSED/list").await;
    }
}
