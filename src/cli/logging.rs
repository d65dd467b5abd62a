//! Logs, on standard error. `RUST_LOG` chooses how much.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

use crate::config::LogFormat;

/// A service tells of every message. A command has its own result to print, and logs only errors.
pub(super) fn start(format: LogFormat, serving: bool) {
    // The database drivers' warnings can quote a statement.
    let usual = if serving { "error,remito=info" } else { "error" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| usual.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    // A full disk or a closed pipe must cost the log line, and nothing else.
    let logs = logs.log_internal_errors(false);
    let _ = match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
}
