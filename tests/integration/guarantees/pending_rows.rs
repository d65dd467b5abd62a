//! Enqueueing and cancelling from any language, with one INSERT.

use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::json;

use super::{all_sent, drained};
use crate::harness::{App, Database, hours};

/// A WhatsApp notice with this external ID, and more columns.
fn notice(external_id: &str, more: &[(&str, &str)]) -> String {
    let id = format!("'{external_id}'");
    let usual = [("channel", "'whatsapp'"), ("recipient", "'+525500000101'"), ("text_body", "'Court 2'")];
    let kept = usual.into_iter().filter(|(column, _)| more.iter().all(|(other, _)| other != column));
    let (columns, values): (Vec<_>, Vec<_>) = kept.chain([("external_id", &*id)]).chain(more.iter().copied()).unzip();
    format!("INSERT INTO pending_notifications ({}) VALUES ({});", columns.join(", "), values.join(", "))
}

fn cancel(external_id: &str) -> String {
    format!("INSERT INTO pending_notifications (action, external_id) VALUES ('cancel', '{external_id}');")
}

async fn commit(database: &Database, statements: impl IntoIterator<Item = String>) {
    let transaction = database.connection().await.begin().await.unwrap();
    transaction.execute_unprepared(&statements.into_iter().collect::<String>()).await.unwrap();
    transaction.commit().await.unwrap();
    drained(database).await;
}

async fn states(app: &App, external_id: &str) -> Vec<String> {
    let told = |message: &serde_json::Value| format!("{} {}", message["source"], message["state"]).replace('"', "");
    app.trace(external_id).await.iter().rev().map(told).collect()
}

on_both_databases! {
    async fn a_row_is_sent_if_and_only_if_its_transaction_commits(database: &Database) {
        let app = App::start(database).await;
        let abandoned = database.connection().await.begin().await.unwrap();
        abandoned.execute_unprepared(&notice("abandoned", &[])).await.unwrap();
        abandoned.rollback().await.unwrap();
        commit(database, [notice("booking-812", &[])]).await;

        all_sent(&app, 1).await;
        assert_eq!(states(&app, "booking-812").await, ["sql SENT"]);
        assert!(states(&app, "abandoned").await.is_empty());
        assert_eq!(app.sandbox.ledger()[0].request["text"], "Court 2");
    }

    async fn every_column_reaches_the_message(database: &Database) {
        let app = App::start(database).await;
        let columns = [
            ("channel", "' Email '"),
            ("recipient", "'Ana Núñez <ana@example.com>'"),
            ("subject", "'Peña''s order'"),
            ("html_body", "'<p>Court 2</p>'"),
            ("priority", "'HIGH'"),
            ("source", "'shop'"),
            ("expires_at", "'2999-01-01 00:00:00+00:00'"),
            ("extra", r#"'{"cc": ["coach@example.com"], "metadata": {"club": 7}}'"#),
        ];
        commit(database, [notice("order-1", &columns)]).await;

        all_sent(&app, 1).await;
        let (message, request) = (&app.trace("order-1").await[0], &app.sandbox.ledger()[0].request);
        let kept = ["source", "priority", "expires_at", "metadata"].map(|field| &message[field]);
        assert_eq!(json!(kept), json!(["sql:shop", "high", "2999-01-01T00:00:00.000Z", {"club": 7}]));
        let sent = ["to", "subject", "html", "cc"].map(|field| &request[field]);
        assert_eq!(json!(sent), json!(["Ana Núñez <ana@example.com>", "Peña's order", "<p>Court 2</p>", ["coach@example.com"]]));
    }

    async fn a_cancel_withdraws_only_its_sources_earlier_waiting_messages(database: &Database) {
        let app = App::start(database).await;
        let later = format!("'{}'", app.time_in(hours(1)));
        let (waiting, theirs) = ([("send_at", &*later)], [("send_at", &*later), ("source", "'shop'")]);
        commit(database, [notice("b", &[]), notice("b", &waiting), notice("b", &theirs)]).await;
        all_sent(&app, 1).await;
        // A row that is cancelled in its own transaction never leaves, although it is due.
        commit(database, [notice("b", &[]), cancel("b"), cancel("unheard-of"), notice("b", &waiting)]).await;

        app.jump(hours(2)).await;
        assert_eq!(states(&app, "b").await, ["sql SENT", "sql CANCELLED", "sql:shop SENT", "sql CANCELLED", "sql SENT"]);
        assert_eq!((app.sandbox.ledger().len(), app.count("DEAD_LETTER").await), (3, 0));
    }

    async fn a_bad_row_becomes_a_dead_letter_that_names_its_fault_and_blocks_nobody(database: &Database) {
        let app = App::start(database).await;
        let mut faults = vec![
            (("channel", "'pigeon'"), "channel"),
            (("channel", "NULL"), "channel"),
            (("recipient", "NULL"), "recipient"),
            (("recipient", "'5.2555E+11'"), "to"),
            (("text_body", "NULL"), "text"),
            (("priority", "'urgent'"), "priority"),
            (("action", "'delete'"), "action"),
            (("extra", "'{not json'"), "extra"),
            (("extra", "'[1]'"), "extra"),
            (("extra", r#"'{"colour": "red"}'"#), "colour"),
            (("extra", r#"'{"text": "twice"}'"#), "text_body"),
            (("extra", r#"'{"metadata": {"a": 1}, "from": "a\u0000b"}'"#), "from"),
        ];
        if database.is_postgres() {
            faults.extend([(("text_body", "repeat('x', 32000000)"), "row"), (("send_at", "'200000-01-01'"), "send_at")]);
        } else {
            // SQLite lets any value into any column.
            faults.extend([
                (("text_body", "hex(zeroblob(16000000))"), "row"),
                (("text_body", "x'fffe00'"), "text_body"),
                (("text_body", "'a' || char(0) || 'b'"), "text"),
                (("send_at", "'tomorrow'"), "send_at"),
                (("send_at", "1896112800"), "send_at"),
            ]);
        }
        let bad = faults.iter().enumerate().map(|(place, (column, _))| notice(&format!("bad-{place}"), &[*column]));
        let nameless = ["INSERT INTO pending_notifications DEFAULT VALUES;".to_owned(), cancel("")];
        commit(database, bad.flat_map(|bad| [bad, notice("good", &[])]).chain(nameless)).await;

        all_sent(&app, faults.len()).await;
        assert_eq!(app.count("DEAD_LETTER").await, faults.len() as u64 + 2);
        for (place, (column, field)) in faults.into_iter().enumerate() {
            let message = &app.trace(&format!("bad-{place}")).await[0];
            let why = message["events"][1]["detail"].as_str().unwrap();
            assert!(message["reason"] == "invalid" && why.starts_with(&format!("{field}:")), "{column:?}: {why}");
        }
    }

    async fn a_repeated_key_sends_once_and_a_reused_one_is_a_dead_letter(database: &Database) {
        let app = App::start(database).await;
        let key = ("idempotency_key", "'k'");
        let (same, other) = (notice("b", &[key]), notice("b", &[key, ("text_body", "'Court 3'")]));
        commit(database, [same.clone(), same.clone(), other.clone()]).await;
        commit(database, [same, other, notice("b", &[key, ("source", "'shop'")])]).await;

        all_sent(&app, 2).await;
        assert_eq!(states(&app, "b").await, ["sql SENT", "sql DEAD_LETTER", "sql:shop SENT", "sql DEAD_LETTER"]);
        let found = app.trace("b").await;
        assert!(found[0]["events"][1]["detail"].as_str().unwrap().contains(found[3]["id"].as_str().unwrap()));
    }

    async fn each_spelling_of_a_time_names_the_same_instant(database: &Database) {
        let app = App::start(database).await;
        let mut spellings = vec!["'2090-01-31T18:00:00Z'", "'2090-01-31 12:00:00-06:00'", "'2090-01-31 18:00:00.000000+00'"];
        spellings.extend(match database.is_postgres() {
            true => ["'2090-01-31 12:00 America/Regina'", "to_timestamp(3789568800)"],
            false => ["datetime('2090-01-31 17:00', '+1 hour')", "'2090-01-31T18:00'"],
        });
        commit(database, spellings.iter().map(|time| notice("b", &[("send_at", time)]))).await;

        let times: Vec<_> = app.trace("b").await.iter().map(|message| message["send_at"].clone()).collect();
        assert_eq!(times, vec![json!("2090-01-31T18:00:00.000Z"); spellings.len()]);
    }

    async fn rows_saved_while_nothing_ran_leave_once_when_two_instances_start(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"burst": 2000}}})).await;
        let (config_file, sandbox) = (app.config_file.clone(), app.sandbox.clone());
        app.service.shutdown().await;
        database.run(&(0..450).map(|number| notice(&format!("b{number}"), &[])).collect::<String>()).await;

        let start = || crate::harness::Process::serve(&config_file);
        let ((_first, client), _second) = tokio::join!(start(), start());
        sandbox.send_webhooks_to(vec![super::webhook_url(&client)]);
        all_sent(&client, 450).await;
        assert_eq!((sandbox.ledger().len(), database.count("remito_messages").await), (450, 450));
    }
}

#[tokio::test]
async fn a_role_with_only_insert_can_enqueue_and_cancel() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    let role = format!("shop_{}", uuid::Uuid::new_v4().simple());
    database.run(&format!("CREATE ROLE {role}; GRANT INSERT ON pending_notifications TO {role}")).await;
    let as_role = format!("SET LOCAL ROLE {role};");
    commit(&database, [as_role.clone(), notice("a", &[]), notice("b", &[]), cancel("b")]).await;
    let read = database.connection().await.execute_unprepared(&format!("{as_role} TABLE pending_notifications")).await;
    database.run(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).await;

    assert!(read.unwrap_err().to_string().contains("permission denied"));
    all_sent(&app, 1).await;
    assert_eq!(states(&app, "b").await, ["sql CANCELLED"]);
    database.finish().await;
}

#[tokio::test]
async fn a_long_transaction_holds_up_nobody_and_its_row_is_not_skipped() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    let slow = database.connection().await.begin().await.unwrap();
    slow.execute_unprepared(&notice("slow", &[])).await.unwrap();
    commit(&database, [notice("quick", &[])]).await;
    all_sent(&app, 1).await;

    slow.commit().await.unwrap();
    all_sent(&app, 2).await;
    database.finish().await;
}
