//! One message from submission to its end, for each thing that a provider can do with it.

use serde_json::json;

use crate::harness::{App, email, minutes, seconds};

on_both_databases! {
    async fn a_message_goes_pending_queued_sent_through_a_signed_webhook(database: &Database) {
        let app = App::start(database).await;
        let mut message = email(" Ana Núñez <ana@example.com> ");
        message["external_id"] = "booking-812".into();
        let accepted = app.post("/v1/messages", message).await.expect(202);
        assert_eq!((&accepted["state"], &accepted["source"]), (&json!("PENDING"), &json!("admin")));
        let id = accepted["id"].as_str().unwrap();
        assert_eq!(id.parse::<uuid::Uuid>().unwrap().get_version_num(), 7);

        let sent = app.reaches(id, "SENT").await;
        app.settle().await;
        let [entry] = &app.sandbox.ledger()[..] else { panic!("expected one delivery") };
        let expected = json!({
            "reference": id, "channel": "email", "to": "Ana Núñez <ana@example.com>",
            "subject": "Your booking", "text": "Court 2 is yours at 18:00",
        });
        assert_eq!(entry.request, expected);
        assert_eq!(entry.idempotency_key.as_deref(), Some(id));
        assert_eq!((&sent["provider"], &sent["correlation_id"]), (&json!("main"), &json!(entry.correlation_id)));
        assert_eq!(app.outcomes(id).await, "accepted");
        assert_eq!(app.trace(&entry.correlation_id).await[0]["id"], id);
    }

    async fn each_reserved_recipient_meets_its_fate(database: &Database) {
        let app = App::with(database, json!({"retry": {"max_attempts": 2}})).await;
        let fates = [
            ("bounce", "BOUNCED/hard", "accepted"),
            ("softbounce", "BOUNCED/soft", "accepted"),
            ("complain", "SENT", "accepted"),
            ("reject", "DEAD_LETTER/rejected", "rejected"),
            ("throttle", "SENT", "throttled accepted"),
            ("fail", "DEAD_LETTER/exhausted", "failed failed"),
            ("flaky", "SENT", "accepted"),
            ("hang", "SENT", "unknown"),
            ("lost", "SENT", "accepted"),
            ("repeat", "SENT", "accepted"),
            ("hurry", "SENT", "accepted"),
            ("silent", "QUEUED", "accepted"),
            ("forget", "SENT", "accepted accepted"),
        ];
        let mut ids = Vec::new();
        for (name, ..) in fates {
            ids.push(app.submit(email(&format!("{name}@example.com"))).await);
            app.pass(seconds(12), seconds(1)).await;
        }
        app.pass(minutes(17), seconds(30)).await;
        for ((name, standing, outcomes), id) in fates.into_iter().zip(ids) {
            assert_eq!((name, &*app.standing(&id).await, &*app.outcomes(&id).await), (name, standing, outcomes));
        }
    }
}
