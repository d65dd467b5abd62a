//! Claims due messages, sends them, and records what came of it.

mod checks;
mod loading;
mod sender;
mod unsubscribe;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::sender::Sender;
use crate::domain::schedule::weight;
use crate::domain::time::Timestamp;
use crate::store::{Claimed, Leased, Store};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

/// How soon another process's work is noticed. This process's own wakes the dispatcher at once.
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Keeps a claim that finds nothing, as when another instance was quicker, from spinning.
const PAUSE_AFTER_NOTHING: Duration = Duration::from_millis(1);
/// How long small messages can be held up while large ones wait for room.
const PAUSE_FOR_BYTES: Duration = Duration::from_millis(50);
/// With this many results that cannot be committed, sending more would only make more duplicates.
const MOST_UNRECORDED: usize = 1000;

#[derive(Clone)]
pub(crate) struct Dispatcher {
    sender: Sender,
    /// The claim and the calls in progress.
    work: TaskTracker,
}

impl Dispatcher {
    pub(crate) fn new(sender: Sender) -> Self {
        Self { work: TaskTracker::new(), sender }
    }

    /// Dispatches until its sender is told to stop, and then finishes the calls in flight.
    pub(crate) async fn run(self) {
        let Self { sender: Sender { store, stop, .. }, work, .. } = &self;
        let supervisor = store.supervisor();
        let taking_leases = TakingLeases::start(&self);
        let checks = store.rules().providers.keys().map(|name| {
            let check = |heartbeat| checks::run(self.sender.clone(), name.clone(), work.clone(), heartbeat);
            supervisor.keep_running(&format!("check:{name}"), stop, check)
        });
        tokio::join!(
            supervisor.keep_running("queue_poll", stop, |heartbeat| poll(store.clone(), stop.clone(), heartbeat)),
            supervisor.keep_running("dispatcher", stop, |heartbeat| claim(self.clone(), heartbeat)),
            join_all(checks),
        );
        taking_leases.end().await;
        self.work.close();
        self.work.wait().await;
    }

    /// The claims and calls that are due or under way, less those waiting for a later time.
    pub(crate) fn work_in_hand(&self) -> usize {
        let store = &self.sender.store;
        let due = store.watch().next_claim(store.clock().now()).is_some_and(|at| at <= store.clock().now());
        usize::from(due) + self.work.len().saturating_sub(self.sender.resting.len())
    }
}

/// While this lasts, the store leases new messages as it stores them, and hands them over to be sent.
struct TakingLeases {
    store: Store,
    /// Empty once no writer holds the handler.
    in_use: TaskTracker,
}

impl TakingLeases {
    fn start(dispatcher: &Dispatcher) -> Self {
        let (Dispatcher { sender, work }, in_use) = (dispatcher.clone(), TaskTracker::new());
        let (store, token) = (sender.store.clone(), in_use.token());
        store.set_lease_handler(Some(Arc::new(move |leased| {
            let _held_with_the_handler = &token;
            start(&sender, Claimed { leased, ..Claimed::default() }, &work);
        })));
        Self { store, in_use }
    }

    /// Waits for the batches that may still hand something over.
    async fn end(self) {
        let in_use = self.in_use.clone();
        drop(self);
        in_use.close();
        in_use.wait().await;
    }
}

impl Drop for TakingLeases {
    fn drop(&mut self) {
        self.store.set_lease_handler(None);
    }
}

async fn poll(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let mut failures = FailureLog::with("looking for due messages");
    let polling = async {
        loop {
            heartbeat.beat();
            failures.note(store.watch().poll(&store).await);
            tokio::time::sleep(POLL_EVERY).await;
        }
    };
    stop.run_until_cancelled(polling).await;
}

async fn claim(Dispatcher { sender, work }: Dispatcher, heartbeat: Heartbeat) {
    let Sender { store, stop, .. } = &sender;
    let mut failures = FailureLog::with("claiming messages");
    while !stop.is_cancelled() {
        heartbeat.beat();
        store.watch().allow_leases(sender.unrecorded.len() < MOST_UNRECORDED);
        let next = store.watch().next_claim(store.clock().now());
        let next = next.unwrap_or(Timestamp::LATEST);
        if next > store.clock().now() {
            tokio::select! {
                () = store.watch().news() => {}
                () = store.clock().sleep_until(next) => {}
                // A pause that runs out changes the route, and nothing announces that.
                () = tokio::time::sleep(POLL_EVERY) => {}
                () = stop.cancelled() => {}
            }
            continue;
        }
        let _claiming = work.token();
        // Never abandoned midway: whatever it leases must be sent.
        match failures.note(store.claim().await) {
            None => tokio::time::sleep(POLL_EVERY).await,
            Some(claimed) if claimed.leased.is_empty() && claimed.inquiries.is_empty() => {
                let pause = if claimed.short_of_bytes { PAUSE_FOR_BYTES } else { PAUSE_AFTER_NOTHING };
                tokio::select! {
                    () = tokio::time::sleep(pause) => {}
                    () = store.watch().news(), if claimed.short_of_bytes => {}
                }
            }
            Some(claimed) => start(&sender, claimed, &work),
        }
    }
}

fn start(sender: &Sender, claimed: Claimed, calls: &TaskTracker) {
    // Small messages are read together. A large one is read by itself, so that it delays no other.
    let alone = |it: &Leased| it.content.is_some() || weight(it.message.progress.size) > 0;
    let (apart, small): (Vec<_>, Vec<_>) = claimed.leased.into_iter().partition(alone);
    for one in apart {
        let sender = sender.clone();
        calls.spawn(async move {
            for loaded in sender.load(vec![one]).await {
                sender.send(loaded).await;
            }
        });
    }
    if !small.is_empty() {
        let (sender, tracker) = (sender.clone(), calls.clone());
        calls.spawn(async move {
            for loaded in sender.load(small).await {
                let sender = sender.clone();
                tracker.spawn(async move { sender.send(loaded).await });
            }
        });
    }
    for inquiry in claimed.inquiries {
        let sender = sender.clone();
        calls.spawn(async move {
            // If this fails, the message comes up for the same question again.
            if let Some(Err(error)) = sender.stop.run_until_cancelled(sender.inquire(&inquiry)).await {
                tracing::warn!(message_id = %inquiry.id, %error, "the answer to a lookup was not recorded");
            }
        });
    }
}
