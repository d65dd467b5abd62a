//! Keeps credentials, and renews them before they expire, with one fetch for all who need them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use aws_credential_types::Credentials;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::clock::Clock;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::time::Timestamp;

/// An instance has its next credentials by then.
const RENEW_AHEAD: Duration = Duration::from_mins(5);
/// For a call's time on its way, and for a clock that is behind.
const MARGIN: Duration = Duration::from_mins(1);
/// Keys in a profile do not expire, but its file may be rewritten.
const REREAD_AFTER: Duration = Duration::from_mins(5);
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const GAP_AFTER_FAILURE: Duration = Duration::from_secs(10);
const LONGEST_FETCH: Duration = Duration::from_mins(1);

/// What a request is signed with.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) region: String,
    pub(super) credentials: Credentials,
}

/// The reply for a message that stays with us for want of credentials.
pub(super) fn no_identity(outcome: Outcome, cause: Cause, why: &str) -> Reply {
    Reply::new(outcome).because(cause).with_code("no credentials").with_detail(why)
}

fn too_slow() -> Reply {
    no_identity(
        Outcome::Failed(Scope::Provider),
        Cause::Timeout,
        "the source of AWS credentials gave no answer in time",
    )
}

type Fetch = BoxFuture<'static, Result<Identity, Reply>>;

struct KeptIdentity {
    identity: Identity,
    renew_at: Timestamp,
    /// Until then it serves while it is being renewed.
    good_until: Option<Timestamp>,
}

impl KeptIdentity {
    fn new(identity: Identity, now: Timestamp) -> Self {
        let left = identity.credentials.expiry().map(|expiry| Timestamp::from(expiry).since(now));
        let fresh_for = left.map_or(REREAD_AFTER, |left| left.saturating_sub(RENEW_AHEAD).max(left / 2));
        let good_until = left.map(|left| now + left.saturating_sub(MARGIN));
        Self { identity, renew_at: now + fresh_for.max(SHORTEST_GAP), good_until }
    }
}

#[derive(Default)]
struct RenewalState {
    kept: Option<KeptIdentity>,
    fetching: Option<Shared<Fetch>>,
}

fn lock(state: &Mutex<RenewalState>) -> MutexGuard<'_, RenewalState> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Renewal {
    source: Box<dyn Fn() -> Fetch + Send + Sync>,
    state: Arc<Mutex<RenewalState>>,
    /// Less than the call's own timeout, after which a message that never left would be in doubt.
    patience: Duration,
    clock: Clock,
}

impl Renewal {
    pub(super) fn new(clock: &Clock, patience: Duration, source: impl Fn() -> Fetch + Send + Sync + 'static) -> Self {
        Self { source: Box::new(source), state: Arc::default(), patience, clock: clock.clone() }
    }

    pub(super) async fn current(&self) -> Result<Identity, Reply> {
        let now = self.clock.now();
        let fetch = {
            let RenewalState { kept, fetching } = &mut *lock(&self.state);
            if let Some(kept) = kept.as_ref().filter(|kept| now < kept.renew_at) {
                return Ok(kept.identity.clone());
            }
            let fetch = fetching.get_or_insert_with(|| self.fetch());
            if let Some(kept) = kept.as_ref().filter(|kept| kept.good_until.is_none_or(|end| now < end)) {
                return Ok(kept.identity.clone());
            }
            fetch.clone()
        };
        self.clock.before(now + self.patience, fetch).await.unwrap_or_else(|| Err(too_slow()))
    }

    /// For credentials that AWS has refused before their time.
    pub(super) fn forget(&self) {
        lock(&self.state).kept = None;
    }

    /// A task of its own, so that a source that is slower than one call's patience still serves the next.
    fn fetch(&self) -> Shared<Fetch> {
        let (source, state, clock) = ((self.source)(), self.state.clone(), self.clock.clone());
        let task = tokio::spawn(async move {
            let fetched = match clock.before(clock.now() + LONGEST_FETCH, AssertUnwindSafe(source).catch_unwind()).await
            {
                Some(Ok(fetched)) => fetched,
                Some(Err(_)) => Err(no_identity(Outcome::Blocked, Cause::Misconfigured, "AWS's settings are unusable")),
                None => Err(too_slow()),
            };
            let (mut state, now) = (lock(&state), clock.now());
            state.fetching = None;
            match (&fetched, &mut state.kept) {
                (Ok(identity), kept) => *kept = Some(KeptIdentity::new(identity.clone(), now)),
                (Err(_), Some(kept)) => {
                    let retry_at = now + GAP_AFTER_FAILURE;
                    kept.renew_at = kept.good_until.map_or(retry_at, |end| end.min(retry_at));
                }
                (Err(_), None) => {}
            }
            fetched
        });
        task.map(|ended| ended.unwrap_or_else(|_| Err(too_slow()))).boxed().shared()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{join, join_all};
    use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

    use super::*;
    use crate::providers::conformance::bench::clock;

    const PATIENCE: Duration = Duration::from_secs(5);

    /// Each fetch waits for the ID of a key that lasts an hour. An empty one fails it.
    fn renewal(clock: &Clock) -> (Renewal, UnboundedSender<&'static str>) {
        let (answer, answers) = unbounded_channel::<&str>();
        let (answers, time) = (Arc::new(tokio::sync::Mutex::new(answers)), clock.clone());
        let source = move || {
            let (answers, expiry) = (answers.clone(), (time.now() + Duration::from_hours(1)).to_system_time());
            let fetch = async move {
                let id = answers.lock().await.recv().await.filter(|id| !id.is_empty()).ok_or_else(too_slow)?;
                Ok(Identity { region: String::new(), credentials: Credentials::new(id, "", None, Some(expiry), "") })
            };
            fetch.boxed()
        };
        (Renewal::new(clock, PATIENCE, source), answer)
    }

    async fn key(renewal: &Renewal) -> Result<String, Outcome> {
        let current = renewal.current().await;
        tokio::task::yield_now().await;
        current.map(|identity| identity.credentials.access_key_id().to_owned()).map_err(|reply| reply.outcome)
    }

    #[tokio::test]
    async fn one_fetch_serves_all_and_a_failed_renewal_costs_nothing_until_the_end() {
        let clock = clock();
        let (renewal, answer) = renewal(&clock);
        ["first", "", "second", ""].into_iter().for_each(|id| answer.send(id).unwrap());
        assert_eq!(join_all((0..20).map(|_| key(&renewal))).await, vec![Ok("first".to_owned()); 20]);
        for (seconds, expected) in [(54 * 60, "first"), (60, "first"), (9, "first"), (1, "first"), (0, "second")] {
            clock.advance(Duration::from_secs(seconds));
            assert_eq!(key(&renewal).await.unwrap(), expected);
        }
        clock.advance(Duration::from_mins(59));
        assert_eq!(key(&renewal).await, Err(Outcome::Failed(Scope::Provider)));
    }

    #[tokio::test]
    async fn a_slow_source_fails_one_call_in_time_and_serves_the_next() {
        let clock = clock();
        let (renewal, answer) = renewal(&clock);
        let (waited, ()) = join(key(&renewal), async { clock.advance(PATIENCE) }).await;
        assert_eq!(waited, Err(Outcome::Failed(Scope::Provider)));
        ["late", "next"].into_iter().for_each(|id| answer.send(id).unwrap());
        assert_eq!(key(&renewal).await.unwrap(), "late");
        renewal.forget();
        assert_eq!(key(&renewal).await.unwrap(), "next");
    }
}
