//! Read-only checks of a provider whose calls go unanswered. One that passes after failing shows that
//! it is back, and frees the last copies that were being saved for it.

use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::Sender;
use crate::domain::ids::ProviderName;
use crate::domain::time::Timestamp;
use crate::providers::Diagnosis;
use crate::store::StoreError;
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

/// How soon it is noticed that a provider needs checking.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Checks one provider every `breaker.probe_every`, for as long as that could be of use.
pub(super) async fn run(sender: Sender, provider: ProviderName, work: TaskTracker, heartbeat: Heartbeat) {
    let (store, mut failures) = (&sender.store, FailureLog::with("checking a provider"));
    let mut next = Timestamp::EARLIEST;
    while !sender.stop.is_cancelled() {
        let now = store.clock().now();
        if next <= now && store.watch().providers_to_check(now).contains(&provider) {
            next = now + store.rules().breaker.probe_every;
            let check = work.track_future(sender.stop.run_until_cancelled(sender.check(&provider)));
            // The provider's own timeout bounds the wait.
            heartbeat.idle(check).await.map(|recorded| failures.note(recorded));
        }
        let pause = store.clock().pause_until(now + LOOK_EVERY.min(store.rules().breaker.probe_every));
        heartbeat.idle(sender.stop.run_until_cancelled(pause)).await;
    }
}

impl Sender {
    /// It is the check that `remito doctor` makes.
    pub(crate) async fn check(&self, provider: &ProviderName) -> Result<(), StoreError> {
        let (Some(adapter), clock) = (self.providers.get(provider), self.store.clock()) else { return Ok(()) };
        let found = clock.before(clock.now() + self.timeout(provider), adapter.diagnose()).await.unwrap_or_default();
        self.store.record_check(provider, matches!(found.first(), Some(Diagnosis::Fine(_)))).await
    }
}
