//! Logging for a worker that tries again many times a second.

use std::fmt::Display;

/// Logs when a job starts to fail and when it works again, and nothing in between.
pub(crate) struct FailureLog {
    job: &'static str,
    failing: bool,
}

impl FailureLog {
    pub(crate) fn with(job: &'static str) -> Self {
        Self { job, failing: false }
    }

    pub(crate) fn note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        match (&result, std::mem::replace(&mut self.failing, result.is_err())) {
            (Err(error), false) => tracing::error!(%error, "{} failed, and is tried again until it works", self.job),
            (Ok(_), true) => tracing::info!("{} works again", self.job),
            _ => {}
        }
        result.ok()
    }
}
