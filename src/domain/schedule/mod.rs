//! What is sent when: each provider's rate and health, routing, fairness, and the scheduler that joins them.

mod breaker;
mod bucket;
mod capacity;
mod fairness;
mod heads;
mod provider_state;
mod routing;
mod scheduler;
#[cfg(test)]
mod tests;

pub(crate) use breaker::ProbeChoice;
pub(crate) use bucket::{Bucket, Draw};
pub(crate) use capacity::{Capacity, weight};
pub(crate) use fairness::{Candidate, Candidates, Turns};
pub(crate) use heads::Heads;
pub(crate) use provider_state::{Health, LastError, Observation, Pause, ProviderState, ProviderStates};
pub(crate) use routing::Routing;
pub(crate) use scheduler::{OVERTAKEN_FOR, Probe, QueueRead, Scheduler, SchedulerView, Tokens};
