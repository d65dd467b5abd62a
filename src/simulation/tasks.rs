//! A worker's jobs in progress, which move only when the seed gives them a turn.
//!
//! A job stops only outside a transaction: at a call to a provider, or to wait for the clock. Since
//! one job runs at a time, a seed always gives the same run.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use tokio_util::task::TaskTracker;

use crate::dispatch::Sender;
use crate::domain::attempt::Lease;
use crate::domain::ids::ProviderName;
use crate::domain::vocabulary::Priority;
use crate::store::{AttemptResult, Leased, StoreError};

thread_local! {
    static PARKED: Cell<bool> = const { Cell::new(false) };
}
tokio::task_local! {
    static LEASE: Lease;
}

/// Ends the present job's turn.
pub(super) async fn park() {
    let mut parked = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut parked, true) {
            return Poll::Ready(());
        }
        PARKED.set(true);
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// The lease under which the present call is made.
pub(super) fn present_lease() -> Lease {
    LEASE.get()
}

type Job = Pin<Box<dyn Future<Output = Result<Option<AttemptResult>, StoreError>>>>;

pub(super) struct Task {
    pub(super) name: String,
    /// Whom it calls, and at which priority.
    pub(super) call: Option<(ProviderName, Priority)>,
    job: Job,
    resting: TaskTracker,
}

impl Task {
    /// `sender` must serve this attempt alone, so that its resting is this attempt's.
    pub(super) fn attempt(name: String, sender: Sender, leased: Leased) -> Self {
        let (lease, resting) = (leased.lease.clone(), sender.resting.clone());
        let call = Some((lease.provider.clone(), leased.message.priority));
        let job = LEASE.scope(lease, async move {
            let loaded = sender.load(vec![leased]).await.remove(0);
            Ok(sender.attempt(loaded).await.map(|(result, _slot)| result))
        });
        Self { name, call, job: Box::pin(job), resting }
    }

    pub(super) fn other(name: String, job: impl Future<Output = Result<(), StoreError>> + 'static) -> Self {
        Self { name, call: None, job: Box::pin(async { job.await.map(|()| None) }), resting: TaskTracker::new() }
    }

    /// Runs the job until it ends or stops. An attempt ends with its report.
    pub(super) async fn take_turn(&mut self) -> Poll<Result<Option<AttemptResult>, StoreError>> {
        let turn = poll_fn(|cx| {
            PARKED.set(false);
            match self.job.as_mut().poll(cx) {
                Poll::Pending if !PARKED.get() && self.resting.is_empty() => Poll::Pending,
                ended_or_stopped => Poll::Ready(ended_or_stopped),
            }
        });
        tokio::task::unconstrained(turn).await
    }
}
