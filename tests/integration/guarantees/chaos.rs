//! Real processes, killed, frozen and cut off at random under traffic, and audited against the sandbox's ledger.
//!
//! `make chaos` sets the sizes. Without them this is the short form.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::load::{Fleet, Keys, Traffic, audit, chains, provider, settings};
use super::servers::Postgres;
use super::{config_file, variable};
use crate::harness::{Database, Relay, email, minutes, seconds};

/// The database, as far as the run can harm it.
#[derive(Clone, Copy)]
enum Storage<'a> {
    /// The instances reach the server through the relay.
    Postgres(&'a Postgres, &'a Relay),
    Sqlite,
}

#[derive(Clone, Copy)]
enum Blow {
    Kill,
    Freeze,
    /// Every open connection to PostgreSQL falls silent.
    Silence,
    /// PostgreSQL crashes, or SQLite's disk is full.
    Disaster,
}

struct Size {
    messages: usize,
    kills: usize,
    freezes: usize,
    silences: usize,
    disasters: usize,
    /// How long a freeze or a silence lasts. In the short form it outlasts a lease, and no more.
    stall: Duration,
}

impl Size {
    fn on(storage: Storage<'_>) -> Self {
        let silences = variable("CHAOS_SILENCES").unwrap_or(1);
        Self {
            messages: variable("CHAOS_MESSAGES").unwrap_or(300),
            kills: variable("CHAOS_KILLS").unwrap_or(5),
            freezes: variable("CHAOS_FREEZES").unwrap_or(1),
            silences: if matches!(storage, Storage::Sqlite) { 0 } else { silences },
            disasters: variable("CHAOS_DISASTERS").unwrap_or(1),
            stall: seconds(variable("CHAOS_STALL_SECONDS").unwrap_or(5) as u64),
        }
    }

    fn shuffled_blows(&self) -> Vec<Blow> {
        let mut blows = [
            vec![Blow::Kill; self.kills],
            vec![Blow::Freeze; self.freezes],
            vec![Blow::Silence; self.silences],
            vec![Blow::Disaster; self.disasters],
        ]
        .concat();
        fastrand::shuffle(&mut blows);
        blows
    }
}

async fn run(title: &str, database: &Database, instances: usize, keys: Keys, storage: Storage<'_>) {
    let (size, mut settings) = (Size::on(storage), settings(keys));
    if let Storage::Postgres(_, relay) = storage {
        settings["database_url"] = json!(relay.url);
    }
    let (sandbox, started) = (provider(keys).await, Instant::now());
    let fleet = Fleet::start(config_file(database, &sandbox, &settings), &sandbox, instances).await;
    let traffic = Traffic::new(&fleet, database).with_chains();
    let whole_run = async {
        tokio::join!(traffic.flow(size.messages), wreak(&size, &fleet, &traffic, storage));
        audit::wait_until_closed(&fleet.any(), database).await;
    };
    let limit = minutes(variable("CHAOS_MINUTES").unwrap_or(10) as u64);
    let ended = tokio::time::timeout(limit, whole_run).await;
    assert!(ended.is_ok(), "not all closed within {limit:?}: {:#}\n{}", fleet.any().stats().await, fleet.last_words());

    let (chained, single): (HashMap<_, _>, _) =
        traffic.acknowledged().into_iter().partition(|(name, _)| chains::is_a_chain(name));
    let (ledger, mut steps) = (sandbox.ledger().into_iter(), Vec::new());
    let (of_chains, ledger): (Vec<_>, Vec<_>) =
        ledger.partition(|entry| chains::is_a_chain(entry.request["to"].as_str().unwrap()));
    let is_single = |message: &Value| {
        let in_a_chain = message["external_id"].as_str().is_some_and(chains::is_a_chain);
        steps.extend(in_a_chain.then(|| message.clone()));
        !in_a_chain
    };
    let found = audit::compare_some(&fleet.any(), &single, &ledger, is_single).await;
    let (chains, released) = (chained.len(), chains::audit(chained.into_keys().collect(), &steps, &of_chains));
    assert_eq!(database.count("remito_steps").await, 0);
    let rescued = database.count("remito_events WHERE kind = 'rescued'").await;
    let Size { messages, kills, freezes, silences, disasters, .. } = size;
    let trouble = match storage {
        Storage::Postgres(..) => "database crashes",
        Storage::Sqlite => "full disks",
    };
    println!("\n{title}: {messages} messages, {:.0?}", started.elapsed());
    println!("  {kills} kills, {freezes} freezes, {silences} silences, {disasters} {trouble}");
    println!("  {rescued} lapsed leases rescued; {found:?}");
    println!("  {chains} fallback chains, {released} steps released");
    assert_eq!((found.accepted, found.lost, found.not_sent, found.unasked_for), (messages - chains, 0, 0, 0));
    assert_eq!((found.duplicated_unmarked, found.over_the_cap), (0, 0));
    assert!(keys == Keys::Ignored || found.duplicated == 0);
}

/// Lets the traffic through a slice at a time, and strikes in the middle of each, so that every
/// blow lands on work in progress however fast the machine is.
async fn wreak(size: &Size, fleet: &Fleet<'_>, traffic: &Traffic<'_>, storage: Storage<'_>) {
    let blows = size.shuffled_blows();
    for (place, blow) in blows.iter().enumerate() {
        traffic.allow(size.messages * (place + 1) / blows.len());
        traffic.reached(size.messages * (2 * place + 1) / (2 * blows.len())).await;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
        match (blow, storage) {
            (Blow::Kill, _) => fleet.kill_and_restart_one().await,
            (Blow::Freeze, _) => fleet.freeze_one_for(size.stall).await,
            (Blow::Silence, Storage::Postgres(_, relay)) => {
                relay.silence();
                tokio::time::sleep(size.stall).await;
                relay.mend();
            }
            (Blow::Silence, Storage::Sqlite) => unreachable!("SQLite has no connection to silence"),
            (Blow::Disaster, Storage::Postgres(server, _)) => {
                server.crash().await;
                stay_down(fleet).await;
                server.start().await;
            }
            (Blow::Disaster, Storage::Sqlite) => {
                fleet.limit_files_to("0");
                stay_down(fleet).await;
                fleet.limit_files_to("unlimited");
            }
        }
    }
    traffic.allow(size.messages);
}

/// The audit also finds this message, if it is ever stored or sent.
async fn stay_down(fleet: &Fleet<'_>) {
    fleet.any().post("/v1/messages", email("refused@example.com")).await.expect(503);
    tokio::time::sleep(seconds(1)).await;
}

async fn on_postgres(title: &str, keys: Keys) {
    let Some((server, database)) = Postgres::with_database().await else { return };
    let relay = Relay::to(&database).await;
    run(title, &database, 3, keys, Storage::Postgres(&server, &relay)).await;
    database.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_instances_on_postgres_lose_and_repeat_nothing() {
    on_postgres("Three instances on PostgreSQL, idempotency keys honoured", Keys::Honoured).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_instances_on_postgres_mark_every_duplicate_where_keys_are_ignored() {
    on_postgres("Three instances on PostgreSQL, idempotency keys ignored", Keys::Ignored).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_instance_on_sqlite_loses_and_repeats_nothing() {
    if !cfg!(target_os = "linux") {
        return crate::harness::skip("the full disk is made with Linux's prlimit");
    }
    let database = Database::sqlite();
    run("One instance on SQLite, idempotency keys honoured", &database, 1, Keys::Honoured, Storage::Sqlite).await;
    database.finish().await;
}
