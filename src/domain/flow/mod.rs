//! Flow control: how fast each provider is called, and with which messages.

mod breaker;
mod bucket;
mod fairness;
mod gate;
mod outlook;
mod routing;

pub(crate) use breaker::{BreakerRules, ProbeChoice};
pub(crate) use bucket::Rate;
pub(crate) use fairness::{Turns, Waiting};
pub(crate) use gate::{Allowance, Gate, Gates, Health, LastError, Pause};
pub(crate) use outlook::{Capacity, Heads, Outlook};
pub(crate) use routing::{assigned_provider, has_healthy_carrier, is_diverted, may_probe, probe_horizon};
