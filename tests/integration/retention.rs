//! Retention and erasure.

use sea_orm::{ConnectionTrait, IsolationLevel, Statement, TransactionTrait};
use serde_json::{Value, json};

use crate::harness::{App, Database, email, hours, minutes};

const DAY: std::time::Duration = hours(24);

/// The tables in which `text` appears, in any column and any letter case.
async fn tables_holding(database: &Database, text: &str) -> Vec<String> {
    let columns = if database.is_postgres() {
        "SELECT table_name || ' ' || column_name FROM information_schema.columns WHERE table_schema = 'public'"
    } else {
        "SELECT t.name || ' ' || c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    };
    let mut tables = Vec::new();
    for entry in database.column::<String>(columns).await {
        let (table, column) = entry.split_once(' ').unwrap();
        let bytes = database.is_postgres() && column == "data";
        let value = if bytes { "encode(data, 'escape')".to_owned() } else { format!("CAST(\"{column}\" AS text)") };
        if database.count(&format!("{table} WHERE lower({value}) LIKE '%{text}%'")).await > 0 {
            tables.push(table.to_owned());
        }
    }
    tables.sort();
    tables.dedup();
    tables
}

on_both_databases! {
    async fn content_goes_after_a_week_and_messages_after_ninety_days(database: &Database) {
        let settings = json!({"retry": {"max_attempts": 1, "transport_retries": 0}, "providers": {"main": {"rate": 1000}}});
        let app = App::with(database, settings).await;
        let scheduled = json!({"channel": "email", "to": "a@example.com", "text": "Later", "send_at": app.time_in(200 * DAY)});
        let [bounced, replayable, open] = &app.submit_all([email("bounce@example.com"), email("fail@example.com"), scheduled]).await[..] else { panic!() };
        let (quoted, correlation_id) = app.queued("quoted").await;
        let data = json!({"correlation_id": correlation_id, "detail": "spam: Court 2 is yours at 18:00"});
        app.webhook(json!({"type": "message.bounced", "data": data})).await.expect(200);
        app.submit_all((0..450).map(|n| email(&format!("user{n}@example.com")))).await;
        app.jump(7 * DAY - minutes(1)).await;
        assert_eq!(app.message(bounced).await["subject"], "Your booking");

        app.jump(minutes(1)).await;
        assert_eq!(database.count("remito_contents WHERE part = 'body'").await, 2);
        assert_eq!(app.message(replayable).await["subject"], "Your booking");
        let swept = app.message(&quoted).await;
        assert_eq!((&swept["text"], &swept["events"][2]["detail"]), (&Value::Null, &json!("message.bounced spam_policy")));
        app.post(&format!("/v1/messages/{quoted}/resend"), json!({})).await.expect(409);

        app.clock.advance(83 * DAY);
        assert_eq!(app.reconcile().await["purged"], 453);
        app.get(&format!("/v1/messages/{bounced}")).await.expect(404);
        assert_eq!((app.count("SENT").await, &app.message(open).await["text"]), (0, &json!("Later")));
        assert_eq!((database.count("remito_events").await, database.count("remito_suppressions").await), (0, 1));
    }

    /// `make bench PARTS=history` measures the same with a million messages.
    async fn a_purge_works_in_small_batches_past_an_old_snapshot_while_messages_leave(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 10_000}}})).await;
        app.submit_all((0..1100).map(|n| email(&format!("user{n}@example.com")))).await;
        app.settle().await;
        // Each commit subtracts what it removed from one count, so its size shows there.
        database.run("CREATE TABLE batches (size bigint)").await;
        let record = "INSERT INTO batches VALUES (old.amount - new.amount)";
        let trigger = "CREATE TRIGGER watch AFTER UPDATE ON remito_tallies FOR EACH ROW \
            WHEN (new.name = '{\"in\":\"SENT\"}' AND new.amount < old.amount)";
        database.run(&if database.is_postgres() {
            format!("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {record}; RETURN NULL; END'; {trigger} EXECUTE FUNCTION note()")
        } else {
            format!("{trigger} BEGIN {record}; END")
        }).await;
        let connection = database.connection().await;
        let snapshot = connection.begin_with_config(database.is_postgres().then_some(IsolationLevel::RepeatableRead), None).await.unwrap();
        let all = Statement::from_string(connection.get_database_backend(), "SELECT id FROM remito_history");
        snapshot.query_all_raw(all.clone()).await.unwrap();

        app.clock.advance(91 * DAY);
        let sending = async { app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await };
        assert_eq!(tokio::join!(app.reconcile(), sending).0["purged"], 1100);
        let batches = database.column::<i64>("SELECT size FROM batches").await;
        assert!(!batches.is_empty() && batches.iter().all(|size| *size <= 200), "{batches:?}");
        assert_eq!((snapshot.query_all_raw(all).await.unwrap().len(), app.count("SENT").await), (1100, 1));
    }

    async fn after_erasure_the_address_and_content_are_in_no_table(database: &Database) {
        let app = App::start(database).await;
        let address = "silent+zoila@example.com";
        let secret = |send_at| json!({
            "channel": "email", "to": format!("Zoila <{address}>"), "subject": "Diagnosis", "text": "Your diagnosis", "send_at": send_at,
            "metadata": {"name": "Zoila"}, "external_id": format!("welcome-{address}"),
        });
        let copied = json!({"channel": "email", "to": "bea@example.com", "cc": [address], "text": "Minutes", "send_at": app.time_in(DAY)});
        let ids = app.submit_all([secret(None), secret(None), secret(Some(app.time_in(DAY))), copied]).await;
        app.settle().await;
        let bounce = |id: &str| json!({"type": "message.bounced", "data": {"reference": id, "bounce": "hard", "detail": format!("no {address}")}});
        app.webhook(json!([bounce(&ids[0]), bounce("theirs"), {"unknown": address}])).await.expect(200);
        app.post("/v1/suppressions", json!({"recipient": address, "note": "Zoila rang"})).await.expect(201);
        let holders = ["remito_audit_trail", "remito_contents", "remito_events", "remito_messages", "remito_suppressions", "remito_unmatched_events"];
        assert_eq!(tables_holding(database, "zoila").await, holders);

        let erased = app.command(&["erase", "--json", &address.to_uppercase()]).await.json();
        assert_eq!(erased, json!({"messages": 3, "cancelled": 1, "being_sent": 0, "copies": 1, "suppressed": true}));
        app.webhook(bounce(&ids[1])).await.expect(200);
        for text in ["zoila", "diagnosis"] {
            assert_eq!(tables_holding(database, text).await, [""; 0], "{text}");
        }
        if !database.is_postgres() {
            let files = ["test.db", "test.db-wal"].map(|name| std::fs::read(database.folder().join(name)).unwrap());
            assert!(!String::from_utf8_lossy(&files.concat()).to_lowercase().contains("zoila"));
        }
        app.jump(DAY).await;
        for (id, standing) in ids.iter().zip(["BOUNCED/hard", "BOUNCED/hard", "CANCELLED", "SENT"]) {
            assert_eq!(app.standing(id).await, standing);
        }
        assert!(app.trace(address).await.is_empty());
        assert_eq!(app.standing(&app.submit(email(address)).await).await, "SUPPRESSED/list");
    }
}

#[tokio::test]
async fn an_erasure_fails_while_a_long_read_keeps_the_old_values_in_the_log() {
    use sea_orm::{ConnectionTrait, TransactionTrait};

    let database = Database::sqlite();
    let app = App::start(&database).await;
    app.reaches(&app.submit(email("zoila@example.com")).await, "SENT").await;
    let is_in_the_log =
        || String::from_utf8_lossy(&std::fs::read(database.folder().join("test.db-wal")).unwrap()).contains("zoila");
    let backup = database.connection().await.begin().await.unwrap();
    backup.execute_unprepared("SELECT count(*) FROM remito_messages").await.unwrap();

    let held_up = app.command(&["erase", "--json", "zoila@example.com"]).await;
    assert!(held_up.stdout.contains("log_not_emptied") && is_in_the_log(), "{held_up:?}");
    assert!(held_up.failed().contains("run this again"));
    backup.rollback().await.unwrap();
    app.command(&["erase", "zoila@example.com"]).await.succeeded();
    assert!(!is_in_the_log());
}
