//! The signals that stop a command which serves.

use tokio_util::sync::CancellationToken;

/// A token that SIGTERM or Ctrl-C cancels.
pub(super) fn stop_on_signal() -> std::io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => signalled.cancel(),
            _ = terminate.recv() => signalled.cancel(),
        }
    });
    Ok(stop)
}
