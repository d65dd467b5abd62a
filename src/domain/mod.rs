//! Every decision, with no I/O: callers supply the time and any randomness.

pub(crate) mod access;
pub(crate) mod admission;
pub(crate) mod attempt;
pub(crate) mod batch;
pub(crate) mod cause;
pub(crate) mod clock_steps;
pub(crate) mod ids;
pub(crate) mod lifecycle;
pub(crate) mod limit;
pub(crate) mod mail;
pub(crate) mod message;
pub(crate) mod outcomes;
pub(crate) mod receipt;
pub(crate) mod replay;
pub(crate) mod reply;
pub(crate) mod rules;
pub(crate) mod schedule;
pub(crate) mod screening;
pub(crate) mod spreadsheet;
pub(crate) mod state;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod timeline;
pub(crate) mod topics;
pub(crate) mod traceparent;
pub(crate) mod unsubscribe;
pub(crate) mod verdict;
pub(crate) mod view;
pub(crate) mod vocabulary;

/// Settings for a property test that runs the same cases every time.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
