//! What the process says about itself: metrics, and limits on its logs.

pub(crate) mod failure_log;
pub(crate) mod log_limit;
pub(crate) mod metrics;
