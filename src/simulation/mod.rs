//! A seeded simulation of two workers on one database.
//!
//! The store, the dispatcher's steps and the reconciler are the real ones. The clock and the
//! providers are simulated, and a seed chooses the settings, the faults and the order of every step.
//! The [`audit`] runs after each step. Then the faults stop, and every message must close.
//!
//! `SIMULATION_SEEDS` is how many seeds to run, and `SIMULATION_FROM` is the first.

mod audit;
mod bounds;
mod chains;
mod database;
mod provider;
mod scenario;
mod steps;
mod tasks;
mod world;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Mutex;

use futures_util::FutureExt;

use self::database::Backend;
use self::world::World;

/// As in the binary. The system's allocator would take much of each seed's time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_SEEDS: u64 = 200;
/// PostgreSQL runs one seed for this many on SQLite.
const POSTGRES_ONE_IN: u64 = 20;

/// How often each thing worth testing happened.
type Coverage = BTreeMap<&'static str, usize>;

fn variable(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn seeds(one_in: u64) -> Range<u64> {
    let first = variable("SIMULATION_FROM").unwrap_or(0);
    first..first + variable("SIMULATION_SEEDS").unwrap_or(USUAL_SEEDS).div_ceil(one_in)
}

/// Returns the story of a run that kept every promise, or else that of the failure.
fn simulate(backend: &Backend, seed: u64) -> Result<(String, Coverage), String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let database = backend.create().await;
        let mut world = World::new(seed, &database.url).await;
        let ended = AssertUnwindSafe(world.run()).catch_unwind().await;
        let (story, coverage) = world.end().await;
        database.remove().await;
        match ended {
            Ok(()) => Ok((story, coverage)),
            Err(panic) => {
                let why = panic.downcast_ref::<String>().map_or("see the panic above", String::as_str);
                Err(format!("{story}\nSeed {seed} failed: {why}\nRun it alone: make simulate FROM={seed} SEEDS=1"))
            }
        }
    })
}

/// Runs the seeds on every core, until one fails.
fn simulate_all(backend: &Backend, seeds: Range<u64>) -> Coverage {
    let (seeds, outcome) = (Mutex::new(seeds), Mutex::new(Ok(Coverage::new())));
    let next = || seeds.lock().unwrap().next().filter(|_| outcome.lock().unwrap().is_ok());
    let work = || {
        while let Some(seed) = next() {
            match (simulate(backend, seed), &mut *outcome.lock().unwrap()) {
                (Ok((_, met)), Ok(all)) => met.into_iter().for_each(|(what, n)| *all.entry(what).or_default() += n),
                (Err(failure), outcome @ Ok(_)) => *outcome = Err(failure),
                (_, Err(_)) => {}
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let coverage = outcome.into_inner().unwrap().unwrap_or_else(|failure| panic!("{failure}"));
    println!("{coverage:?}");
    coverage
}

#[test]
fn every_promise_holds_on_sqlite() {
    let seeds = seeds(1);
    let coverage = simulate_all(&Backend::Sqlite, seeds.clone());
    if seeds.count() as u64 >= USUAL_SEEDS {
        // A simulation that never met these would pass for nothing.
        let faults = ["crash", "failed commit", "stale result", "early webhook", "duplicate", "deduplicated"];
        let events = ["rescued", "unknown", "not_found", "returned", "replayed", "unconfirmed", "expired", "cancelled"];
        let bounds = [
            "stall",
            "set_aside",
            "last_copy_saved",
            "copies spent",
            "always fails",
            "owed progress",
            "leased at admission",
        ];
        let chains = ["fell back on a failure", "fell back in time", "fallback_dropped", "later step recalled"];
        for needed in faults.into_iter().chain(events).chain(bounds).chain(chains) {
            assert!(coverage.contains_key(needed), "no seed met {needed:?}");
        }
    }
}

#[test]
fn every_promise_holds_on_postgres() {
    match std::env::var("TEST_DATABASE_URL").ok().filter(|url| !url.is_empty()) {
        Some(server) => drop(simulate_all(&Backend::Postgres(server), seeds(POSTGRES_ONE_IN))),
        None => {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "CI may skip nothing, but there is no PostgreSQL");
            let _ = writeln!(std::io::stderr(), "SKIPPED the simulation on PostgreSQL: set TEST_DATABASE_URL");
        }
    }
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..3 {
        assert_eq!(simulate(&Backend::Sqlite, seed), simulate(&Backend::Sqlite, seed));
    }
}
