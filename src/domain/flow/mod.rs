//! Flow control: how fast each provider is called, and with which messages.

mod breaker;
mod bucket;
mod capacity;
mod fairness;
mod gate;
mod outlook;
mod routing;

pub(crate) use breaker::{BreakerRules, ProbeChoice};
pub(crate) use bucket::Rate;
pub(crate) use capacity::{Capacity, weight};
pub(crate) use fairness::{Turns, Waiting};
pub(crate) use gate::{Allowance, Gate, Gates, Health, LastError, Pause};
pub(crate) use outlook::{Heads, Outlook};
pub(crate) use routing::Routing;
