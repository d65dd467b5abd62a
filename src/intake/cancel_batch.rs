//! Cancelling the waiting messages of a batch, a step at a time.

use super::cancel::{STEP, cancel_one, note_miss};
use crate::domain::access::Caller;
use crate::domain::batch::Batch;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Refusal;
use crate::domain::timeline::note::Missed;
use crate::domain::vocabulary::State;
use crate::store;
use crate::store::audit::{self, Action, NewEntry};
use crate::store::batch_members::Members;
use crate::store::{Store, StoreError};

/// What a cancel did to a batch. It names no message, since there may be any number; a list by `batch` does.
#[derive(Debug, Default, serde::Serialize, utoipa::ToSchema)]
pub(crate) struct CancelledBatch {
    /// How many it cancelled.
    pub(crate) count: u64,
    /// How many had been cancelled before.
    pub(crate) already_cancelled: u64,
    /// How many had closed in another way, or may have left.
    pub(crate) too_late: u64,
    /// How many of those had fallback steps waiting, which will now not be sent.
    pub(crate) fallback_cancelled: u64,
}

impl CancelledBatch {
    pub(crate) fn total(&self) -> u64 {
        self.count + self.already_cancelled + self.too_late
    }
}

/// Each step is a transaction of its own, and starting again does no harm. The oldest go first, since they are
/// the next to leave.
pub(crate) async fn cancel_batch(store: &Store, batch: &Batch, by: &Caller) -> Result<CancelledBatch, StoreError> {
    let (mut members, mut done) = (Members::new(store, batch, STEP), CancelledBatch::default());
    while let Some(page) = members.next_page().await? {
        let mut waiting = Vec::new();
        for member in page {
            match member.state {
                _ if member.may_be_waiting() => waiting.push(member.id),
                Some(State::Cancelled) => done.already_cancelled += 1,
                _ => done.too_late += 1,
            }
        }
        if !waiting.is_empty() {
            step(store, waiting, by, &mut done).await?;
        }
    }
    if done.count + done.fallback_cancelled == 0 {
        let why = if done.total() == 0 { Missed::NoSuchBatch } else { Missed::BatchNotWaiting };
        let unit = store.begin().await?;
        store::notices::add(&unit, &by.name, batch.label.as_str(), why).await?;
        unit.commit().await?;
    }
    Ok(done)
}

async fn step(store: &Store, ids: Vec<MessageId>, by: &Caller, done: &mut CancelledBatch) -> Result<(), StoreError> {
    let (mut unit, mut entries) = (store.begin().await?, Vec::new());
    for id in unit.lock_with_later_steps(ids).await? {
        let (cancelled, had_steps) = cancel_one(&mut unit, id, &by.name);
        entries.extend(cancelled.is_ok().then(|| NewEntry::new(by, Action::MessageCancelled, Some(id))));
        match cancelled {
            Ok(State::Cancelled) => done.count += 1,
            Ok(_) => {
                done.too_late += 1;
                done.fallback_cancelled += u64::from(had_steps);
            }
            Err(Refusal::Duplicate) => done.already_cancelled += 1,
            Err(_) => {
                note_miss(&mut unit, id, &by.name, Missed::TooLate);
                done.too_late += 1;
            }
        }
    }
    audit::add_all(&unit, entries).await?;
    unit.commit().await
}
