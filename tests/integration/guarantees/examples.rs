//! The programs in `examples/`, run as a reader would run them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use remito::Timestamp;
use remito::sandbox::{Options, Outage, Sandbox};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{all_sent, config_file, drained, variable, webhook_url};
use crate::harness::{ADMIN_TOKEN, App, Client, Database, Process, Ran, eventually, hours, minutes, seconds, skip};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)
}

/// The booking application, which prints its messages unless it has settings.
async fn club(database: &Database, settings: Option<PathBuf>) -> Option<(Process, Client)> {
    let program = Path::new(env!("CARGO_BIN_EXE_remito")).with_file_name("examples/court_booking");
    if !program.exists() {
        skip("the example is not built (run `make test`)");
        return None;
    }
    let mut command = Command::new(program);
    command.args(["--listen", "127.0.0.1:0", "--database-url", &database.url]);
    command.args(settings.into_iter().flat_map(|file| ["--notifications".into(), file]));
    let mut process = Process::spawn(&mut command);
    let client = Client::new(&process.word_after("Taking bookings at").await, ADMIN_TOKEN);
    Some((process, client))
}

/// On the default settings, with a sandbox for WhatsApp.
async fn club_with_sandbox(database: &Database) -> Option<(Process, Client, Sandbox)> {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let settings = config_file(database, &sandbox, &json!({"database_url": null}));
    let (process, client) = club(database, Some(settings)).await?;
    sandbox.send_webhooks_to(vec![webhook_url(&client)]);
    Some((process, client, sandbox))
}

/// A booking far enough ahead that its reminder waits.
fn booking(slot: usize) -> Value {
    let starts_at = "2090-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + hours(slot as u64);
    json!({"court": 2, "starts_at": starts_at, "name": "Ana", "phone": "+525500000101"})
}

on_both_databases! {
    async fn a_booking_is_confirmed_a_clash_is_not_and_a_cancellation_withdraws_the_reminder(database: &Database) {
        let Some((_process, club, sandbox)) = club_with_sandbox(database).await else { return };
        let id = club.post("/bookings", booking(0)).await.expect(201)["id"].as_str().unwrap().to_owned();
        club.post("/bookings", booking(0)).await.expect(409);
        all_sent(&club, 1).await;
        club.delete(&format!("/bookings/{id}")).await.expect(204);
        drained(database).await;

        let states: Vec<_> = club.trace("+525500000101").await.iter().map(|message| message["state"].clone()).collect();
        assert_eq!(states, ["CANCELLED", "SENT"]);
        let request = &sandbox.ledger()[0].request;
        assert!(request["text"].as_str().unwrap().starts_with("Ana, court 2 is yours on "), "{request}");

        // The sandbox bounces this number.
        let mut in_spanish = booking(1);
        (in_spanish["phone"], in_spanish["language"]) = (json!("+15005559002"), json!("es"));
        club.post("/bookings", in_spanish).await.expect(201);
        let by_sms = async || sandbox.ledger().into_iter().find(|entry| entry.request["channel"] == "sms");
        let request = eventually("the SMS follows", by_sms).await.request;
        assert!(request["text"].as_str().unwrap().starts_with("Ana, la cancha 2 es tuya el "), "{request}");
    }
}

#[tokio::test]
async fn the_booking_application_runs_as_it_is_and_takes_its_sample_settings() {
    let database = Database::sqlite();
    let Some((mut process, client)) = club(&database, None).await else { return };
    client.post("/bookings", booking(0)).await.expect(201);
    process.word_after("court 2 is yours").await;

    let (database, stand_in) = (Database::sqlite(), Sandbox::start(Options::default()).await.unwrap());
    let sample = std::fs::read_to_string(source("court_booking/whatsapp.toml")).unwrap();
    let settings = database.write_file("whatsapp.toml", format!("{sample}base_url = {:?}", stand_in.url()));
    let (_process, client) = club(&database, Some(settings)).await.unwrap();
    let handshake = "hub.mode=subscribe&hub.verify_token=replace-with-any-secret-text&hub.challenge=42";
    assert_eq!(client.get(&format!("/v1/webhooks/whatsapp?{handshake}")).await.text, "42");
}

/// `make outage` runs this for ten minutes, and only then are its figures held to the targets.
#[tokio::test(flavor = "multi_thread")]
async fn bookings_go_on_through_an_outage_in_real_time() {
    const BOOK_EVERY: Duration = Duration::from_millis(500);
    let (database, measured_for) = (Database::sqlite(), variable("OUTAGE_SECONDS"));
    let Some((_process, club, sandbox)) = club_with_sandbox(&database).await else { return };
    sandbox.change_faults(|faults| faults.outage = Some(Outage::Refuse)).await;
    let (length, mut pace) = (seconds(measured_for.unwrap_or(2) as u64), tokio::time::interval(BOOK_EVERY));
    let (started, mut answers) = (Instant::now(), Vec::new());
    while started.elapsed() < length {
        // From when it was due, so that one slow answer counts against those queued behind it.
        let due = pace.tick().await;
        club.post("/bookings", booking(answers.len())).await.expect(201);
        answers.push(due.elapsed());
    }
    assert!(sandbox.ledger().is_empty());

    let back_at = Timestamp::from(SystemTime::now());
    sandbox.change_faults(|faults| faults.outage = None).await;
    // Long enough for a missed target to be reported with its figure.
    while sandbox.ledger().len() < answers.len() && started.elapsed() < length + minutes(10) {
        pace.tick().await;
    }
    all_sent(&club, answers.len()).await;
    let ledger = sandbox.ledger();
    assert_eq!(ledger.len(), answers.len());

    answers.sort();
    let (median, p99) = (answers[answers.len() / 2], answers[answers.len() * 99 / 100]);
    let drain = Duration::from_millis(ledger.last().unwrap().at.millis().abs_diff(back_at.millis()));
    println!("Provider down for {length:?}: {} bookings, median {median:.1?}, p99 {p99:.1?}.", answers.len());
    println!("The last notice left {drain:.1?} after its return; none was lost or sent twice.");
    assert!(measured_for.is_none() || p99 < Duration::from_millis(500) && drain < minutes(2));
}

#[tokio::test]
async fn the_python_script_sends_one_receipt_for_each_order_that_it_saves() {
    if Command::new("python3").arg("--version").output().await.is_err() {
        return skip("there is no python3");
    }
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let mut order = Command::new("python3");
    order.arg(source("orders.py")).arg(database.url.trim_start_matches("sqlite://")).args(["812", "ana@example.com"]);
    Ran::of(&mut order).await.succeeded();
    assert!(Ran::of(&mut order).await.failed().contains("exists already"));

    drained(&database).await;
    all_sent(&app, 1).await;
    let [receipt] = &app.trace("order-812").await[..] else { panic!("expected one receipt") };
    assert_eq!(receipt["source"], "sql:shop");
    assert_eq!(app.sandbox.ledger()[0].request["subject"], "Your order 812");
    database.finish().await;
}
