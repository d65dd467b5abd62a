//! Logs, on standard error. `RUST_LOG` chooses how much.

use std::io::{BufWriter, IsTerminal, stderr};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::config::LogFormat;

/// Past this many unwritten lines, new ones are dropped: a log that nobody reads must not stop messages.
const LINES_IN_WAITING: usize = 16_384;

/// A service tells of every message. A command has its own result to print, and logs only errors.
/// Dropping the guard writes what is waiting.
pub(super) fn start(format: LogFormat, serving: bool) -> WorkerGuard {
    // The database drivers' warnings can quote a statement.
    let usual = if serving { "error,remito=info" } else { "error" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| usual.into());
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(LINES_IN_WAITING).finish(BufWriter::new(stderr()));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).with_target(false);
    // A full disk or a closed pipe must cost the log line, and nothing else.
    let logs = logs.log_internal_errors(false);
    let _ = match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
    guard
}
