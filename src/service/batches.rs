//! Counting and cancelling the messages that share a batch label.

use super::outbox::{require, source_in_reach};
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::batch::{Batch, BatchCounts};
use crate::domain::ids::Source;
use crate::domain::message::checks::batch_label;
use crate::intake;
pub(crate) use crate::intake::CancelledBatch;
use crate::store::batch_members::Members;

const COUNTED_AT_ONCE: usize = 5000;

fn within_reach(caller: &Caller, label: &str, source: Option<Source>) -> Result<Batch, OutboxError> {
    Ok(Batch { source: source_in_reach(caller, source)?, label: batch_label(label)? })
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
