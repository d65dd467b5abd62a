//! Counting and cancelling the messages that share a batch label.

use super::outbox::{require, source_in_reach};
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::batch::{Batch, BatchCounts, BatchProgress};
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::checks::batch_label;
use crate::domain::time::Timestamp;
use crate::intake;
pub(crate) use crate::intake::CancelledBatch;
use crate::store::batch_counts;
pub(crate) use crate::store::batch_counts::BatchFilter;
use crate::store::batch_members::Members;

const COUNTED_AT_ONCE: usize = 5000;

fn within_reach(caller: &Caller, label: &str, source: Option<Source>) -> Result<Batch, OutboxError> {
    Ok(Batch { source: source_in_reach(caller, source)?, label: batch_label(label)?, through: None })
}

impl Outbox {
    pub(crate) async fn batch(
        &self,
        caller: &Caller,
        label: &str,
        source: Option<Source>,
    ) -> Result<BatchCounts, OutboxError> {
        require(caller, Right::Read)?;
        let batch = within_reach(caller, label, source)?;
        let mut members = Members::new(&self.store, &batch, COUNTED_AT_ONCE);
        let mut counts = BatchCounts::new(batch.label.clone());
        while let Some(page) = members.next_page().await? {
            page.into_iter().for_each(|member| counts.add(member));
        }
        if counts.total == 0 { Err(OutboxError::NotFound("batch")) } else { Ok(counts) }
    }

    /// Newest first, with where the next page starts.
    pub(crate) async fn batches(
        &self,
        caller: &Caller,
        filter: &BatchFilter,
        limit: usize,
    ) -> Result<(Vec<BatchProgress>, Option<MessageId>), OutboxError> {
        require(caller, Right::Support)?;
        let mut batches = batch_counts::page(&self.store, filter, limit + 1).await?;
        let next = paging::cut(&mut batches, limit).map(|last| last.newest);
        Ok((batches, next))
    }

    /// One for each source that is meant and has the label.
    pub(crate) async fn batch_progress(
        &self,
        caller: &Caller,
        label: &str,
        source: Option<Source>,
    ) -> Result<Vec<BatchProgress>, OutboxError> {
        require(caller, Right::Read)?;
        Ok(batch_counts::of(&self.store, &within_reach(caller, label, source)?).await?)
    }

    /// As [`Outbox::cancel_batch`], for the messages that had been submitted by some time.
    pub(crate) async fn cancel_batch_through(
        &self,
        caller: &Caller,
        label: &str,
        source: Source,
        through: Timestamp,
    ) -> Result<CancelledBatch, OutboxError> {
        require(caller, Right::Submit)?;
        let batch = Batch { through: Some(through), ..within_reach(caller, label, Some(source))? };
        Ok(intake::cancel_batch(&self.store, &batch, caller).await?)
    }

    /// It takes the same right as a cancel by external ID: support cancels one message at a time.
    pub(crate) async fn cancel_batch(
        &self,
        caller: &Caller,
        label: &str,
        source: Option<Source>,
    ) -> Result<CancelledBatch, OutboxError> {
        require(caller, Right::Submit)?;
        Ok(intake::cancel_batch(&self.store, &within_reach(caller, label, source)?, caller).await?)
    }
}
