//! What the process says about itself: metrics, traces, and limits on its logs.

pub(crate) mod failure_log;
pub(crate) mod log_limit;
pub(crate) mod metrics;
pub(crate) mod traces;
