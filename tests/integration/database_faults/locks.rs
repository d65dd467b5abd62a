//! Locks that an application or an operator holds on Remito's tables.

use std::time::Duration;

use sea_orm::{ConnectionTrait, DatabaseTransaction, TransactionTrait};
use serde_json::{Value, json};

use super::{comes_to, command, row};
use crate::guarantees::emails;
use crate::harness::{App, Database, email, eventually, seconds};

/// The transaction keeps the locks that `sql` takes until it is rolled back.
async fn hold(database: &Database, sql: &str) -> DatabaseTransaction {
    let transaction = database.connection().await.begin().await.unwrap();
    transaction.execute_unprepared(sql).await.unwrap();
    transaction
}

fn due_in_a_second(app: &App, mut message: Value) -> Value {
    message["send_at"] = json!(app.time_in(seconds(1)));
    message
}

#[tokio::test]
async fn a_locked_row_holds_up_only_the_cancel_that_follows_it() {
    let Some(database) = Database::postgres().await else { return };
    command(&database, &["migrate"]).await.succeeded();
    let reminder_and_cancel = "INSERT INTO pending_notifications (action, channel, recipient, text_body, external_id, send_at) \
        VALUES (NULL, 'sms', '+525500000102', 'In an hour', 'locked', '2099-01-01T00:00:00Z'), \
        ('cancel', NULL, NULL, NULL, 'locked', NULL)";
    database.run(reminder_and_cancel).await;
    database.run(&row("beside")).await;
    let lock = hold(&database, "SELECT 1 FROM pending_notifications WHERE text_body = 'In an hour' FOR UPDATE").await;

    let app = App::start(&database).await;
    comes_to(&app, "beside", "SENT").await;
    database.run(&row("later")).await;
    comes_to(&app, "later", "SENT").await;

    lock.rollback().await.unwrap();
    let closed = async || app.trace("+525500000102").await.pop().filter(|message| message["state"] == "CANCELLED");
    eventually("the reminder is cancelled", closed).await;
    database.finish().await;
}

#[tokio::test]
async fn a_locked_message_holds_up_no_other() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    let waiting = app.submit(due_in_a_second(&app, email("waiting@example.com"))).await;
    let (queued, correlation_id) = app.queued("locked").await;
    let others = app.submit_all(emails(5).map(|message| due_in_a_second(&app, message))).await;
    let lock = format!("SELECT 1 FROM remito_open WHERE id IN ('{waiting}', '{queued}') FOR UPDATE");
    let lock = hold(&database, &lock).await;

    app.clock.advance(seconds(1));
    let delivered = json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}});
    let others_go_on = async {
        for id in &others {
            app.reaches(id, "SENT").await;
        }
        for message in emails(5) {
            app.reaches(&app.submit(message).await, "SENT").await;
        }
        app.get("/readyz").await.expect(200);
        lock.rollback().await.unwrap();
    };
    // The locked message's webhook may wait, or be refused and come again.
    let taken =
        eventually("the webhook is taken", async || (app.webhook(&delivered).await.status == 200).then_some(()));
    tokio::join!(taken, others_go_on);

    app.jump(seconds(30)).await;
    app.reaches(&queued, "SENT").await;
    app.reaches(&waiting, "SENT").await;
    assert_eq!(app.sandbox.ledger().len(), 12);
    database.finish().await;
}

/// One message falls due and another is submitted under the lock, and both expire before it is lifted.
async fn expire_under(database: &Database, app: &App, lock: &str) {
    let mut code = email("ana@example.com");
    code["expires_at"] = json!(app.time_in(seconds(5)));
    let scheduled = app.submit(due_in_a_second(app, code.clone())).await;
    app.settle().await;
    let lock = hold(database, lock).await;
    app.clock.advance(seconds(1));
    let outlast = async {
        // Nothing shows that it has begun to wait. If it has not, the test is only easier.
        tokio::time::sleep(Duration::from_millis(600)).await;
        app.clock.advance(seconds(8));
        lock.rollback().await.unwrap();
    };
    let (submitted, ()) = tokio::join!(app.post("/v1/messages", code), outlast);

    app.jump(seconds(30)).await;
    assert_eq!(app.sandbox.calls().len(), 0);
    assert_eq!(app.standing(&scheduled).await, "DEAD_LETTER/expired");
    // It is refused if it was read only after its expiry.
    if submitted.status != 422 {
        assert_eq!(app.standing(submitted.expect(202)["id"].as_str().unwrap()).await, "DEAD_LETTER/expired");
    }
}

on_both_databases! {
    async fn a_message_that_expires_behind_a_table_lock_is_never_sent(database: &Database) {
        let app = App::start(database).await;
        if database.is_postgres() {
            expire_under(database, &app, "LOCK TABLE remito_open IN EXCLUSIVE MODE").await;
            expire_under(database, &app, "LOCK TABLE remito_messages IN ACCESS EXCLUSIVE MODE").await;
        } else {
            expire_under(database, &app, "DELETE FROM pending_notifications").await;
        }
    }
}
