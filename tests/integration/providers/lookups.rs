//! What each provider allows when its webhook is lost, or its answer to a send.

use serde_json::json;

use super::counterparts::account::Account::{self, Mailgun, Postmark, Resend, Sendgrid, Ses, Twilio};
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::stand_in::Answer;
use super::rig::Rig;
use crate::harness::{Database, minutes, seconds};

const ADA: &str = "ada@example.com";

/// Where a message stands once the reconciler has asked, and been given `sample`.
async fn after_lookup(database: &Database, account: Account, sample: &str) -> String {
    let rig = Rig::with(database, account, if matches!(account, Sendgrid | Ses) { "lookup = true" } else { "" }).await;
    rig.api.answer_once(account.acceptance());
    let message = rig.once_queued(&rig.submit(account.message()).await).await;
    rig.api.answer_once(account.answer(sample).replacing(OUR_ID, &message.id));
    rig.jump(minutes(16)).await;
    rig.standing(&message.id).await
}

on_both_databases! {
    async fn mailgun_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Mailgun, "lookup-logs-200.json").await, "SENT");
    }

    async fn postmark_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Postmark, "lookup-details-200-bounced.json").await, "BOUNCED/hard");
    }

    async fn resend_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Resend, "lookup-200.json").await, "SENT");
    }

    async fn sendgrid_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Sendgrid, "lookup-activity-200.json").await, "SENT");
    }

    async fn ses_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Ses, "lookup-insights-200.json").await, "BOUNCED/hard");
    }

    async fn twilio_is_asked_when_its_webhook_is_lost(database: &Database) {
        assert_eq!(after_lookup(database, Twilio, "lookup-200-undelivered.json").await, "BOUNCED/soft");
    }

    async fn postmark_is_asked_by_our_id_before_a_message_in_doubt_is_sent_again(database: &Database) {
        let rig = Rig::start(database, Postmark).await;
        rig.api.answer_once(Answer::HangUp);
        let id = rig.send_to(ADA).await;
        let on_record = json!({"Messages": [{"MessageID": "p-1", "Metadata": {"outbox_id": id}}]});
        rig.api.answer_with(move |_| Answer::new(200, &on_record));
        rig.pass(minutes(2), seconds(10)).await;
        assert_eq!(rig.once_queued(&id).await.correlation_id, "p-1");
        assert_eq!(rig.api.lines().iter().filter(|line| line.starts_with("POST")).count(), 1);
    }

    async fn resend_gets_the_same_key_again_after_an_unknown_outcome(database: &Database) {
        let rig = Rig::start(database, Resend).await;
        rig.api.answer_once(Answer::HangUp);
        let id = rig.send_to(ADA).await;
        rig.pass(minutes(2), seconds(10)).await;
        let mut sends = rig.api.requests();
        sends.retain(|request| !request.body.is_empty());
        let [first, second] = &sends[..] else { panic!("expected two calls") };
        assert_eq!((first.header("idempotency-key"), &first.body), (second.header("idempotency-key"), &second.body));
        assert_eq!(rig.reaches(&id, "QUEUED").await["possible_duplicate"], false);
    }
}
