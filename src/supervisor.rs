//! Restarts a background task that ends or stops making progress, and counts that.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// A task has stalled when this many looks in a row find no progress. Looks are counted, and not
/// the time, so that a process which was frozen does not restart everything as it wakes.
const LOOKS: u32 = 12;
const LOOK_EVERY: Duration = Duration::from_secs(10);

/// How a task shows that it is making progress.
#[derive(Clone, Default)]
pub(crate) struct Heartbeat(Arc<Beats>);

#[derive(Default)]
struct Beats {
    count: AtomicU64,
    is_idle: AtomicBool,
}

impl Heartbeat {
    pub(crate) fn beat(&self) {
        self.0.count.fetch_add(1, Relaxed);
    }

    /// Waits for work, which may rightly take for ever.
    pub(crate) async fn idle<T>(&self, wait: impl Future<Output = T>) -> T {
        self.0.is_idle.store(true, Relaxed);
        let work = wait.await;
        self.beat();
        self.0.is_idle.store(false, Relaxed);
        work
    }

    async fn stalled(&self, look_every: Duration) {
        let (mut beats, mut looks) = (0, 0);
        while looks < LOOKS {
            tokio::time::sleep(look_every).await;
            let before = std::mem::replace(&mut beats, self.0.count.load(Relaxed));
            looks = if before == beats && !self.0.is_idle.load(Relaxed) { looks + 1 } else { 0 };
        }
    }
}

#[derive(Clone)]
pub(crate) struct Supervisor {
    restarts: Arc<Mutex<BTreeMap<String, u64>>>,
    look_every: Duration,
}

impl Default for Supervisor {
    fn default() -> Self {
        Self { restarts: Arc::default(), look_every: LOOK_EVERY }
    }
}

impl Supervisor {
    fn counts(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.restarts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// By task, including those that were never restarted.
    pub(crate) fn restarts(&self) -> BTreeMap<String, u64> {
        self.counts().clone()
    }

    pub(crate) fn count_restart(&self, task: &str, why: &str) {
        *self.counts().entry(task.to_owned()).or_default() += 1;
        tracing::error!(task, why, "a background task is started again");
    }

    /// Runs what `start` gives, again and again, until it ends after `stop`.
    pub(crate) fn keep_running<F, S>(
        &self,
        name: &str,
        stop: &CancellationToken,
        mut start: S,
    ) -> impl Future<Output = ()> + use<F, S>
    where
        F: Future<Output = ()> + Send + 'static,
        S: FnMut(Heartbeat) -> F,
    {
        self.counts().entry(name.to_owned()).or_default();
        let (supervisor, name, stop) = (self.clone(), name.to_owned(), stop.clone());
        async move {
            loop {
                let heartbeat = Heartbeat::default();
                let why = tokio::select! {
                    ended = AbortOnDropHandle::new(tokio::spawn(start(heartbeat.clone()))) => {
                        if ended.is_err_and(|error| error.is_panic()) { "it panicked" } else { "it ended" }
                    }
                    () = heartbeat.stalled(supervisor.look_every) => "it made no progress",
                };
                // The pause keeps a task that fails at once from spinning.
                if stop.run_until_cancelled(tokio::time::sleep(supervisor.look_every / 10)).await.is_none() {
                    return;
                }
                supervisor.count_restart(&name, why);
            }
        }
    }
}

/// Background tasks that are kept running until one `stop`.
pub(crate) struct SupervisedTasks {
    supervisor: Supervisor,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl SupervisedTasks {
    pub(crate) fn new(supervisor: Supervisor, stop: CancellationToken) -> Self {
        Self { supervisor, stop, tasks: JoinSet::new() }
    }

    /// Each start of `run` gets its own clone of `state`.
    pub(crate) fn spawn<T, F, R>(&mut self, name: &str, state: &T, run: R)
    where
        T: Clone + Send + 'static,
        F: Future<Output = ()> + Send + 'static,
        R: Fn(T, CancellationToken, Heartbeat) -> F + Send + 'static,
    {
        let (state, stop) = (state.clone(), self.stop.clone());
        let start = move |heartbeat| run(state.clone(), stop.clone(), heartbeat);
        self.tasks.spawn(self.supervisor.keep_running(name, &self.stop, start));
    }

    pub(crate) fn into_tasks(self) -> JoinSet<()> {
        self.tasks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOK: Duration = Duration::from_millis(1);

    #[tokio::test]
    async fn a_task_is_restarted_when_it_panics_ends_or_stalls_and_not_while_it_idles_or_works() {
        let (supervisor, stop) = (Supervisor { look_every: LOOK, ..Supervisor::default() }, CancellationToken::new());
        let (mut starts, stopper) = (0, stop.clone());
        let start = |heartbeat: Heartbeat| {
            starts += 1;
            let (start, stop) = (starts, stopper.clone());
            async move {
                match start {
                    1 => panic!("as planned"),
                    2 => {}
                    3 => std::future::pending().await,
                    _ => {
                        heartbeat.idle(Heartbeat::default().stalled(3 * LOOK)).await;
                        for _ in 0..3 * LOOKS {
                            heartbeat.beat();
                            tokio::time::sleep(LOOK).await;
                        }
                        stop.cancel();
                    }
                }
            }
        };
        supervisor.keep_running("worker", &stop, start).await;
        assert_eq!((starts, supervisor.restarts()["worker"]), (4, 3));
    }
}
