//! Chains the audit entries that were written since the last look.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::domain::access::audit_chain::ChainLink;
use crate::store::{self, Store, StoreError};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

const POLL_EVERY: Duration = Duration::from_secs(1);
const LOG_EVERY: Duration = Duration::from_mins(1);
/// Of one pass, so that it ends however many are written meanwhile.
const MOST_COMMITS: usize = 50;

/// Returns the new head, if any entry waited.
pub(crate) async fn extend(store: &Store) -> Result<Option<ChainLink>, StoreError> {
    let mut head = None;
    for _ in 0..MOST_COMMITS {
        let Some((link, more)) = store::audit_chain::extend(store).await? else { break };
        head = Some(link);
        if !more {
            break;
        }
    }
    Ok(head)
}

/// It logs the head, since a copy outside the database is what shows a chain that was rewritten whole.
pub(crate) async fn run(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let (mut failures, mut unlogged, mut logged_at) =
        (FailureLog::with("chaining the audit trail"), None, Instant::now());
    loop {
        let stopping = stop.run_until_cancelled(tokio::time::sleep(POLL_EVERY)).await.is_none();
        heartbeat.beat();
        if !stopping {
            unlogged = failures.note(extend(&store).await).flatten().or(unlogged);
        }
        if let Some(head) = unlogged.take_if(|_| stopping || logged_at.elapsed() >= LOG_EVERY) {
            tracing::info!(%head, "the audit trail is chained");
            logged_at = Instant::now();
        }
        if stopping {
            return;
        }
    }
}
