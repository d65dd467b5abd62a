//! Claims due messages, sends them, and records what came of it.

mod sender;
mod slots;

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::sender::Sender;
use self::slots::Slots;
use crate::domain::time::Timestamp;
use crate::store::{Claimed, Store};
use crate::trouble::Trouble;

/// How soon another process's work is noticed. This process's own wakes the dispatcher at once.
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Keeps a claim that finds nothing, as when another instance was quicker, from spinning.
const PAUSE_AFTER_NOTHING: Duration = Duration::from_millis(1);
/// How long small messages can be held up while large ones wait for room.
const PAUSE_FOR_BYTES: Duration = Duration::from_millis(50);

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
        tokio::join!(poll(&self.sender.store, &self.sender.stop), claim(&self.sender, &self.slots, &self.work));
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

async fn poll(store: &Store, stop: &CancellationToken) {
    let mut trouble = Trouble::with("looking for due messages");
    let polling = async {
        loop {
            trouble.note(store.poll().await);
            tokio::time::sleep(POLL_EVERY).await;
        }
    };
    stop.run_until_cancelled(polling).await;
}

async fn claim(sender: &Sender, slots: &Slots, work: &TaskTracker) {
    let Sender { store, stop, .. } = sender;
    let mut trouble = Trouble::with("claiming messages");
    while !stop.is_cancelled() {
        let room = slots.room();
        let next = store.next_claim(&room).unwrap_or(Timestamp::LATEST);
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
                let _ = tokio::time::timeout(pause, slots.freed()).await;
            }
            Some(claimed) => start(sender, claimed, slots, work),
        }
    }
}

fn start(sender: &Sender, claimed: Claimed, slots: &Slots, calls: &TaskTracker) {
    for leased in claimed.leased {
        let (sender, slot) = (sender.clone(), slots.for_call(&leased.lease.provider, leased.message.progress.size));
        calls.spawn(async move {
            let report = sender.attempt(leased).await;
            sender.record(report, slot).await;
        });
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
