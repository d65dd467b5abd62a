//! A SQLite file that is read hard, cannot grow, or is shared with the application.

use std::cell::Cell;

use futures_util::future::{join_all, select_all};
use remito::sandbox::{Options, Sandbox};
use serde_json::json;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor};

use super::{comes_to, command, readiness_becomes, row};
use crate::guarantees::{config_file, emails, webhook_url};
use crate::harness::{App, Client, Database, Process, email, eventually, seconds, skip};

async fn serve(database: &Database) -> (Process, Client, Sandbox) {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let settings = json!({"providers": {"main": {"rate": 100_000}}});
    let (process, client) = Process::serve(&config_file(database, &sandbox, &settings)).await;
    sandbox.send_webhooks_to(vec![webhook_url(&client)]);
    (process, client, sandbox)
}

/// Copies the one message's history under new IDs, each from a source of its own.
async fn lengthen_history(database: &Database, messages: usize) {
    let columns = "SELECT name FROM pragma_table_info('remito_history') WHERE name NOT IN ('id', 'list_key')";
    let columns = database.column::<String>(columns).await.join(", ");
    let copy = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {messages}) \
         INSERT INTO remito_history (id, list_key, {columns}) \
         SELECT unhex(printf('%032x', n)), n || list_key, {columns} FROM numbers, remito_history"
    );
    database.run(&copy).await;
}

#[tokio::test]
async fn submissions_and_readiness_do_not_queue_behind_slow_lists() {
    const LISTS: usize = 32;
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let shop = app.key("shop", "send").await;
    app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
    lengthen_history(&database, 20_000).await;

    // No two messages share a list key, and none matches, so each list reads them all.
    let list =
        |client: Client| tokio::spawn(async move { client.get("/v1/messages?provider=nobody").await.expect(200) });
    let (first, _, others) = select_all((0..LISTS).map(|_| list(app.clone()))).await;
    first.unwrap();
    let (_, ready) = tokio::join!(shop.submit(email("ben@example.com")), app.get("/readyz"));
    ready.expect(200);
    // Had they joined the lists' queue, only the last few lists could still be running.
    let unanswered = others.iter().filter(|list| !list.is_finished()).count();
    assert!(unanswered > LISTS / 4, "all but {unanswered} of the lists were answered first");
    others.iter().for_each(|list| list.abort());
}

#[tokio::test]
async fn while_the_file_cannot_grow_the_service_is_alive_and_not_ready() {
    if !cfg!(target_os = "linux") {
        return skip("the full disk is made with Linux's prlimit");
    }
    let database = Database::sqlite();
    let (process, client, sandbox) = serve(&database).await;
    client.reaches(&client.submit(email("before@example.com")).await, "SENT").await;

    process.limit_files_to("0");
    client.post("/v1/messages", email("refused@example.com")).await.expect(503);
    readiness_becomes(&client, 503).await;
    client.get("/healthz").await.expect(200);
    database.run(&row("meanwhile")).await;
    client.get("/readyz").await.expect(503);

    process.limit_files_to("unlimited");
    readiness_becomes(&client, 200).await;
    client.reaches(&client.submit(email("after@example.com")).await, "SENT").await;
    comes_to(&client, "meanwhile", "SENT").await;
    assert_eq!(sandbox.ledger().len(), 3);
    database.finish().await;
}

#[tokio::test]
async fn an_application_that_shares_the_file_gets_its_turn_while_remito_is_saturated() {
    const BOOKINGS: usize = 12;
    let database = Database::sqlite();
    let (process, client, _sandbox) = serve(&database).await;
    database.run("CREATE TABLE bookings (number integer)").await;
    let options = database.url.parse::<SqliteConnectOptions>().unwrap().busy_timeout(seconds(5));
    let mut connection = options.connect().await.unwrap();

    let backlog = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000) \
        INSERT INTO pending_notifications (channel, recipient, text_body) SELECT 'sms', '+525500000101', n FROM numbers";
    database.run(backlog).await;

    let (batches, booked) = (Cell::new(0), Cell::new(false));
    let saturate = async |_| {
        while !booked.get() {
            client.submit_all(emails(100)).await;
            batches.set(batches.get() + 1);
        }
    };
    let book = async {
        for number in 0..BOOKINGS {
            // Remito has the lock between any two bookings, so that each must win it back.
            let before = batches.get();
            eventually("Remito has written", async || (batches.get() > before).then_some(())).await;
            let transaction = connection.begin_with("BEGIN IMMEDIATE").await;
            let mut transaction = transaction.unwrap_or_else(|error| panic!("booking {number}: {error}"));
            let booking = format!(
                "SELECT count(*) FROM bookings; INSERT INTO bookings VALUES ({number}); {}",
                row(&format!("booking-{number}"))
            );
            transaction.execute(sqlx::AssertSqlSafe(booking)).await.unwrap();
            transaction.commit().await.unwrap();
        }
        booked.set(true);
    };
    tokio::join!(join_all((0..8).map(saturate)), book);

    assert_eq!(database.count("bookings").await, BOOKINGS as i64);
    drop(process);
    database.finish().await;
}

#[tokio::test]
async fn the_doctor_says_what_an_application_that_shares_the_file_must_set() {
    let database = Database::sqlite();
    command(&database, &["migrate"]).await.succeeded();
    database.run("CREATE TABLE bookings (number integer)").await;
    let advice = command(&database, &["doctor"]).await.succeeded();
    assert!(advice.contains("BEGIN IMMEDIATE") && advice.contains("busy"), "{advice}");
}
