//! Erasing a recipient.

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::erasure::Subject;
use crate::domain::key::{Caller, Right};
use crate::domain::submission::FieldError;
use crate::intake::drain::drain_once;
use crate::store::audit::Action;

/// A busy application never lets `pending_notifications` empty, so the drain is given this many turns.
const DRAINS: usize = 500;

/// What an erasure removed.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct Erased {
    /// Messages to the recipient, which keep only their outcome.
    pub(crate) messages: usize,
    /// Those of them that were still waiting.
    pub(crate) cancelled: usize,
    /// Other people's messages that the recipient was copied on.
    pub(crate) copies: usize,
    /// Whether the recipient is on the suppression list, which now knows only a hash.
    pub(crate) suppressed: bool,
}

impl Outbox {
    /// Works in short transactions. If it is cut off, running it again finishes the job.
    pub(crate) async fn erase(&self, caller: &Caller, recipient: &str) -> Result<Erased, OutboxError> {
        require(caller, Right::Operate)?;
        if recipient.trim().is_empty() {
            return Err(FieldError::new("recipient", "is required").into());
        }
        for _ in 0..DRAINS {
            if drain_once(&self.store).await? == 0 {
                break;
            }
        }
        let (mut subject, mut erased) = (Subject::new(recipient), Erased::default());
        loop {
            let mut unit = self.store.begin().await?;
            let own = unit.erase_own_messages(&mut subject, &caller.actor()).await?;
            let copies = unit.erase_copies(&mut subject).await?;
            if own.is_empty() && copies == 0 {
                erased.suppressed = unit.erase_other_records(&subject).await?;
                let summary = format!("{} messages, {} copies", erased.messages, erased.copies);
                unit.audit(&caller.actor(), Action::RecipientErased, &summary, None).await?;
                unit.commit().await?;
                self.store.discard_old_pages().await?;
                return Ok(erased);
            }
            unit.commit().await?;
            erased.messages += own.len();
            erased.cancelled += own.iter().filter(|cancelled| **cancelled).count();
            erased.copies += copies;
        }
    }
}
