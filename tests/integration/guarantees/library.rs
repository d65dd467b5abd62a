//! `enqueue` and `withdraw`, on the application's own sea-orm transaction.

use remito::{Attachment, Channel, EnqueueError, NewMessage, Priority};
use sea_orm::TransactionTrait;
use serde_json::json;

use super::{all_sent, drained};
use crate::harness::{App, hours};

fn notice(external_id: &str) -> NewMessage {
    let mut notice = NewMessage::text(Channel::Whatsapp, "+525500000101", "Court 2 is yours at 18:00");
    notice.external_id = Some(external_id.to_owned());
    notice
}

on_both_databases! {
    async fn a_message_is_enqueued_whole_and_only_by_a_commit(database: &Database) {
        let app = App::start(database).await;
        let abandoned = database.connection().await.begin().await.unwrap();
        remito::enqueue(&abandoned, notice("abandoned")).await.unwrap();
        drop(abandoned);
        let mut receipt = NewMessage::text(Channel::Email, "ana@example.com", "What? It's $1");
        receipt.subject = Some("Your receipt".to_owned());
        receipt.priority = Priority::Critical;
        receipt.attachments.push(Attachment::new("a.pdf", "application/pdf", b"%PDF\0"));
        let transaction = database.connection().await.begin().await.unwrap();
        remito::enqueue(&transaction, receipt).await.unwrap();
        transaction.commit().await.unwrap();

        all_sent(&app, 1).await;
        let request = &app.sandbox.ledger()[0].request;
        assert_eq!(json!([request["text"], request["attachments"][0]["content"]]), json!(["What? It's $1", "JVBERgA="]));
        assert_eq!(app.trace("ana@example.com").await[0]["priority"], "critical");
        assert_eq!(database.count("remito_messages").await, 1);
    }

    async fn a_malformed_message_is_refused_and_the_transaction_goes_on(database: &Database) {
        let app = App::start(database).await;
        let transaction = database.connection().await.begin().await.unwrap();
        let refusals = [remito::enqueue(&transaction, notice("a\0b")).await, remito::withdraw(&transaction, "a\0b").await];
        for refusal in refusals {
            assert!(matches!(refusal, Err(EnqueueError::Malformed(error)) if error.field() == "external_id"));
        }
        let mut undeliverable = notice("typo");
        undeliverable.to = "5550".to_owned();
        remito::enqueue(&transaction, undeliverable).await.unwrap();
        remito::enqueue(&transaction, notice("good")).await.unwrap();
        transaction.commit().await.unwrap();

        all_sent(&app, 1).await;
        assert_eq!(app.trace("typo").await[0]["reason"], "invalid");
    }

    async fn a_withdrawal_counts_only_if_it_commits(database: &Database) {
        let app = App::start(database).await;
        let connection = database.connection().await;
        for name in ["kept", "withdrawn"] {
            let mut reminder = notice(name);
            reminder.send_at = Some(app.time_in(hours(1)));
            remito::enqueue(connection, reminder).await.unwrap();
        }
        let abandoned = connection.begin().await.unwrap();
        remito::withdraw(&abandoned, "kept").await.unwrap();
        abandoned.rollback().await.unwrap();
        remito::withdraw(connection, "withdrawn").await.unwrap();
        drained(database).await;

        app.jump(hours(2)).await;
        all_sent(&app, 1).await;
        assert_eq!(app.trace("kept").await[0]["state"], "SENT");
        assert_eq!(app.trace("withdrawn").await[0]["state"], "CANCELLED");
    }
}
