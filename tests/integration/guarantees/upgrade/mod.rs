//! An upgrade from the first release's real binary, which is left running through it.
//!
//! `make upgrade` builds that binary and sets the sizes.

mod application;
mod fence;
mod history;
mod migration;
mod samples;
mod tables;

use std::path::PathBuf;

use remito::sandbox::Sandbox;
use serde_json::{Value, json};

use self::application::Application;
use self::fence::Fence;
use self::migration::Migration;
use self::samples::{Samples, assert_unchanged, id};
use super::load::{Acknowledged, Keys, audit, provider, settings};
use super::{config_file, variable, webhook_url};
use crate::harness::{Client, Database, Process, email, eventually, gateway, lay_over, minutes, remito_at, seconds};
use crate::production::subscriber::Subscriber;

const BACKLOG: usize = 500;
/// Low enough that the old instance still has its backlog at the end.
const OLD_RATE: usize = 5;
/// In the external ID and the address of every message that must end `SENT`.
const AUDITED: &str = "player-";

fn write_settings(database: &Database, sandbox: &Sandbox, subscriber: &Subscriber, rate: usize) -> PathBuf {
    let mut settings = settings(Keys::Ignored);
    // A provider with nothing to send, for the old instance to be asked to pause.
    let mut texts = gateway(sandbox);
    texts["timeout"] = settings["providers"]["main"]["timeout"].clone();
    let changes = json!({
        "providers": {"main": {"rate": rate}, "texts": texts},
        "routes": {"email": ["main"], "whatsapp": ["texts"], "sms": ["texts"]},
        "callbacks": {"shop": subscriber.settings()},
    });
    lay_over(&mut settings, &changes);
    config_file(database, sandbox, &settings)
}

/// The first two calls are never answered, so the upgrade meets duplicates and calls in flight.
async fn submit_backlog(client: &Client, sandbox: &Sandbox) -> Acknowledged {
    let names: Vec<_> = (0..BACKLOG).map(|number| format!("{AUDITED}{number}")).collect();
    let messages = names.iter().enumerate().map(|(number, name)| {
        let (fate, priority) = if number < 2 { ("hang+", "high") } else { ("", "normal") };
        let mut message = email(&format!("{fate}{name}@example.com"));
        (message["external_id"], message["priority"]) = (json!(name), json!(priority));
        message
    });
    let ids = client.submit_all(messages).await;
    let repeated =
        async || (sandbox.ledger().iter().filter(|entry| entry.reference == ids[0]).count() > 1).then_some(());
    eventually("a message is sent twice", repeated).await;
    names.into_iter().zip(ids.into_iter().map(Some)).collect()
}

/// The first, the last and a few more, as an instance shows them.
async fn read_some_history(client: &Client, messages: usize) -> Vec<Value> {
    let mut read = Vec::new();
    for number in (0..messages).step_by(messages / 7 + 1).chain(messages.checked_sub(1)) {
        read.push(client.message(id(&client.trace(&history::name(number)).await[0])).await);
    }
    read
}

async fn assert_found_again(client: &Client, before: &Value) {
    assert_unchanged(client, before).await;
    for query in ["to", "external_id", "correlation_id"].iter().filter_map(|field| before[field].as_str()) {
        assert!(client.trace(query).await.iter().any(|found| found["id"] == before["id"]), "{query} finds nothing");
    }
}

/// Every acknowledged message is sent, and the whole history is there.
async fn audit_all(client: &Client, sandbox: &Sandbox, acknowledged: &Acknowledged, samples: &Samples, history: usize) {
    let mut ledger = sandbox.ledger();
    ledger.retain(|entry| entry.request["to"].to_string().contains(AUDITED));
    let mut history_kept = 0;
    let audited = |message: &Value| {
        let name = message["external_id"].as_str().unwrap_or_default();
        if let Some(number) = name.strip_prefix("history-") {
            history_kept +=
                usize::from(message["state"] == history::original(samples, number.parse().unwrap())["state"]);
        }
        name.starts_with(AUDITED)
    };
    let found = audit::compare_some(client, acknowledged, &ledger, audited).await;
    println!("  {found:?}");
    assert_eq!((found.lost, found.not_sent, found.copies_spent, found.unasked_for), (0, 0, 0, 0));
    assert!(found.duplicated > 0 && found.duplicated_unmarked == 0);
    assert_eq!(history_kept, history);
}

async fn upgrade(title: &str, database: Database) {
    let binary = PathBuf::from(std::env::var_os("UPGRADE_FROM").expect("UPGRADE_FROM is not set: run `make upgrade`"));
    let (messages, kills) = (variable("UPGRADE_MESSAGES").unwrap_or(2000), variable("UPGRADE_KILLS").unwrap_or(50));
    // The subscriber fails, so that the old instance always has callbacks to try again.
    let (sandbox, subscriber) = (provider(Keys::Ignored).await, Subscriber::answering(Some(500)).await);
    let config_file = write_settings(&database, &sandbox, &subscriber, OLD_RATE);
    let serve_old = async || {
        let (process, client) = Process::serve_with(remito_at(&binary), &config_file).await;
        sandbox.send_webhooks_to(vec![webhook_url(&client)]);
        (process, client)
    };
    println!("\nUpgrade on {title}, with {messages} closed messages");

    let (mut old, client) = serve_old().await;
    let mut usual_delay = 0;
    sandbox.change_faults(|faults| usual_delay = std::mem::take(&mut faults.delivery_ms)).await;
    let (samples, targets) = (Samples::make(&client, "kept").await, Samples::make(&client, "target").await);
    sandbox.change_faults(|faults| faults.delivery_ms = usual_delay).await;
    assert!(old.terminate().await);
    history::add(&database, &samples, messages).await;

    let (mut old, client) = serve_old().await;
    let some_history = read_some_history(&client, messages).await;
    let application = Application::start(&database).await;
    let mut acknowledged = submit_backlog(&client, &sandbox).await;
    // It closes at once, so its callback falls due again soon.
    client.submit(email(samples.suppressed["to"].as_str().unwrap())).await;

    // The sandbox gives a webhook up after some minutes of refusals. With no address, it keeps them.
    let keep_webhooks = async {
        tokio::time::sleep(minutes(1)).await;
        sandbox.send_webhooks_to(Vec::new());
        std::future::pending().await
    };
    let migration = tokio::select! {
        migration = Migration::run(&config_file, messages, kills) => migration,
        never = keep_webhooks => never,
    };
    let Migration { kills, last_run, all_runs, peak_kilobytes } = migration;
    let peak = peak_kilobytes.map_or("unknown".to_owned(), |peak| format!("{} MB", peak / 1024));
    println!("  migration: {kills} kills, {all_runs:.1?} in all, {last_run:.1?} for the last run, peak memory {peak}");

    // Calls that were leased before the migration may still leave.
    tokio::time::sleep(seconds(2)).await;
    sandbox.send_webhooks_to(Vec::new());
    let fence = Fence {
        binary: &binary,
        config_file: &config_file,
        client: &client,
        targets: &targets,
        database: &database,
        application: &application,
        sandbox: &sandbox,
        subscriber: &subscriber,
    };
    let breaches = fence.breaches().await;
    old.child.kill().await.unwrap();

    subscriber.answer(200);
    let (new, client) = Process::serve(&write_settings(&database, &sandbox, &subscriber, 100_000)).await;
    sandbox.send_webhooks_to(vec![webhook_url(&client)]);
    for before in samples.all().into_iter().chain(&some_history) {
        assert_found_again(&client, before).await;
    }
    samples.close(&client).await;
    targets.close(&client).await;
    let (rows, slowest) = application.finish().await;
    println!("  {rows} inserts by the application, the slowest in {slowest:.0?}");
    acknowledged.extend((0..rows).map(|number| (application::name(number), None)));
    let closed = tokio::time::timeout(minutes(5), audit::wait_until_closed(&client, &database)).await;
    assert!(closed.is_ok(), "not all closed: {:#}\n{}", client.stats().await, new.output());
    eventually("every webhook is taken", async || (sandbox.webhooks_waiting() == 0).then_some(())).await;
    audit_all(&client, &sandbox, &acknowledged, &samples, messages).await;

    drop(new);
    database.finish().await;
    assert!(breaches.is_empty(), "after the migration, with only the old version running:\n{}", breaches.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a long run that needs the first release's binary: make upgrade"]
async fn on_sqlite_nothing_is_lost_and_the_old_instance_can_do_nothing() {
    Box::pin(upgrade("SQLite", Database::sqlite())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a long run that needs the first release's binary: make upgrade"]
async fn on_postgres_nothing_is_lost_and_the_old_instance_can_do_nothing() {
    let Some(database) = Database::postgres().await else { return };
    Box::pin(upgrade("PostgreSQL", database)).await;
}
