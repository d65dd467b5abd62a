//! Claims due messages, sends them, and records what came of it.

mod checks;
mod loading;
mod sender;
mod slots;

use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::sender::Sender;
use self::slots::{Slot, Slots};
use crate::domain::flow::weight;
use crate::domain::time::Timestamp;
use crate::store::{Claimed, Leased, Store};
use crate::supervisor::Heartbeat;
use crate::trouble::Trouble;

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
    slots: Slots,
    /// The claim and the calls in progress.
    work: TaskTracker,
}

impl Dispatcher {
    pub(crate) fn new(sender: Sender) -> Self {
        Self { slots: Slots::new(sender.store.rules()), work: TaskTracker::new(), sender }
    }

    /// Dispatches until its sender is told to stop, and then finishes the calls in flight.
    pub(crate) async fn run(self) {
        let Self { sender: Sender { store, stop, .. }, work, .. } = &self;
        let supervisor = store.supervisor();
        let checks = store.rules().providers.keys().map(|name| {
            let check = |heartbeat| checks::run(self.sender.clone(), name.clone(), work.clone(), heartbeat);
            supervisor.keep_running(&format!("check:{name}"), stop, check)
        });
        tokio::join!(
            supervisor.keep_running("queue_poll", stop, |heartbeat| poll(store.clone(), stop.clone(), heartbeat)),
            supervisor.keep_running("dispatcher", stop, |heartbeat| claim(self.clone(), heartbeat)),
            join_all(checks),
        );
        self.work.close();
        self.work.wait().await;
    }

    /// The claims and calls that are due or under way, less those waiting for a later time.
    pub(crate) fn work_in_hand(&self) -> usize {
        let store = &self.sender.store;
        let due = store.next_claim(&self.slots.room()).is_some_and(|at| at <= store.clock().now());
        usize::from(due) + self.work.len().saturating_sub(self.sender.resting.len())
    }
}

async fn poll(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let mut trouble = Trouble::with("looking for due messages");
    let polling = async {
        loop {
            heartbeat.beat();
            trouble.note(store.poll().await);
            tokio::time::sleep(POLL_EVERY).await;
        }
    };
    stop.run_until_cancelled(polling).await;
}

async fn claim(Dispatcher { sender, slots, work }: Dispatcher, heartbeat: Heartbeat) {
    let Sender { store, stop, .. } = &sender;
    let mut trouble = Trouble::with("claiming messages");
    while !stop.is_cancelled() {
        heartbeat.beat();
        let room = slots.room();
        let next = store.next_claim(&room).filter(|_| sender.unrecorded.len() < MOST_UNRECORDED);
        let next = next.unwrap_or(Timestamp::LATEST);
        if next > store.clock().now() {
            tokio::select! {
                () = store.news() => {}
                () = slots.freed() => {}
                () = store.clock().sleep_until(next) => {}
                // A pause that runs out changes the route, and nothing announces that.
                () = tokio::time::sleep(POLL_EVERY) => {}
                () = stop.cancelled() => {}
            }
            continue;
        }
        let _claiming = work.token();
        // Never abandoned midway: whatever it leases must be sent.
        match trouble.note(store.claim(room).await) {
            None => tokio::time::sleep(POLL_EVERY).await,
            Some(claimed) if claimed.leased.is_empty() && claimed.inquiries.is_empty() => {
                let pause = if claimed.short_of_bytes { PAUSE_FOR_BYTES } else { PAUSE_AFTER_NOTHING };
                tokio::select! {
                    () = tokio::time::sleep(pause) => {}
                    () = slots.freed() => {}
                    () = store.news(), if claimed.short_of_bytes => {}
                }
            }
            Some(claimed) => start(&sender, claimed, &slots, &work),
        }
    }
}

fn start(sender: &Sender, claimed: Claimed, slots: &Slots, calls: &TaskTracker) {
    // Small messages are read together. A large one is read by itself, so that it delays no other.
    let (large, small): (Vec<_>, Vec<_>) =
        claimed.leased.into_iter().partition(|it| weight(it.message.progress.size) > 0);
    for group in std::iter::once(small).chain(large.into_iter().map(|one| vec![one])).filter(|group| !group.is_empty())
    {
        let taken = group.iter().map(|leased| slots.for_call(leased)).collect();
        calls.spawn(send(sender.clone(), group, taken, calls.clone()));
    }
    for inquiry in claimed.inquiries {
        let (sender, slot) = (sender.clone(), slots.for_inquiry());
        calls.spawn(async move {
            // If this fails, the message comes up for the same question again.
            if let Some(Err(error)) = sender.stop.run_until_cancelled(sender.inquire(&inquiry)).await {
                tracing::warn!(message_id = %inquiry.id, %error, "the answer to a lookup was not recorded");
            }
            drop(slot);
        });
    }
}

async fn send(sender: Sender, group: Vec<Leased>, slots: Vec<Slot>, calls: TaskTracker) {
    for (loaded, slot) in sender.load(group).await.into_iter().zip(slots) {
        let sender = sender.clone();
        calls.spawn(async move {
            if let Some(report) = sender.attempt(loaded).await {
                sender.record(report, slot).await;
            }
        });
    }
}
