//! Making a restored database safe to send from.

use serde::Serialize;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::{Input, Refusal};
use crate::domain::state::Message;
use crate::domain::state::restored::Treatment;
use crate::domain::vocabulary::State;
use crate::intake::drain::Drain;
use crate::store::audit::{Action, NewEntry};
use crate::store::restore::Sendable;
use crate::store::{StoreError, callbacks, replays};
use crate::{reconcile, store};

const AT_ONCE: usize = 500;

/// What one run did. Each message is in one of the first six counts.
#[derive(Debug, Default, Serialize)]
pub(crate) struct AfterRestore {
    /// Due, and to be looked up before they are sent.
    pub(crate) to_look_up: u64,
    /// Due, with no provider to ask. They are marked when they are sent, unless the provider deduplicates them.
    pub(crate) to_mark: u64,
    pub(crate) held: u64,
    /// With a provider, which is asked about them at the next reconciliation.
    pub(crate) queued: u64,
    /// Looked up or marked if they are replayed.
    pub(crate) dead_letters: u64,
    /// Unchanged since an earlier run.
    pub(crate) already_done: u64,
    pub(crate) replays_stopped: u64,
    /// They are posted again, under the same `webhook-id`. Counting stops at 100,000 for each subscriber.
    pub(crate) callbacks_owed: u64,
    /// Whether rows of `pending_notifications` were locked or failing, and so are still there.
    pub(crate) rows_left: bool,
}

impl AfterRestore {
    fn count(&mut self, was: Option<Message>, result: Result<&Message, Refusal>) {
        *match result {
            Ok(message) if message.progress.inquiring => &mut self.to_look_up,
            Ok(message) if message.state == State::Pending => &mut self.to_mark,
            Ok(message) if message.state == State::Queued => &mut self.queued,
            Ok(message) if was.is_some_and(|was| was.reason != message.reason) => &mut self.held,
            Ok(_) => &mut self.dead_letters,
            Err(Refusal::Duplicate) => &mut self.already_done,
            Err(_) => return,
        } += 1;
    }
}

impl Outbox {
    /// Works in short transactions. If it is cut off, running it again finishes the job.
    pub(crate) async fn after_restore(
        &self,
        caller: &Caller,
        treatment: Treatment,
    ) -> Result<AfterRestore, OutboxError> {
        require(caller, Right::Operate)?;
        let (by, mut done) = (caller.actor(), AfterRestore::default());
        self.store.audit(vec![NewEntry::new(caller, Action::AfterRestoreStarted, None).about(treatment)]).await?;
        for subscriber in &self.rules().subscribers {
            done.callbacks_owed += callbacks::backlog(&self.store, &subscriber.name).await?.waiting;
        }
        // Rows go first, so that their cancels and replacements find messages that can still be cancelled.
        done.rows_left = !self.drain_present_rows(Drain::of_restored_rows(self.store.clone())).await?;
        if treatment == Treatment::Hold {
            for replay in replays::open(&self.store).await? {
                reconcile::replays::stop(&self.store, replay.id, caller.into()).await?;
                done.replays_stopped += 1;
            }
        }
        // In this order, a message that is held is not met again as a dead letter.
        for which in [Sendable::DeadLetters, Sendable::Open] {
            self.treat_all(which, Input::AfterRestore { treatment, by: by.clone() }, &mut done).await?;
        }
        let AfterRestore { to_look_up, to_mark, held, queued, dead_letters, .. } = done;
        let summary = format!(
            "{to_look_up} to look up, {to_mark} to mark, {held} held, {queued} queued, {dead_letters} dead letters"
        );
        self.store.audit(vec![NewEntry::new(caller, Action::AfterRestoreFinished, None).about(summary)]).await?;
        Ok(done)
    }

    async fn treat_all(&self, which: Sendable, input: Input, done: &mut AfterRestore) -> Result<(), StoreError> {
        let mut after = MessageId::default();
        loop {
            let ids = store::restore::page(&self.store, which, after, AT_ONCE).await?;
            let Some(last) = ids.last().copied() else { return Ok(()) };
            let mut unit = self.store.begin().await?;
            unit.lock(ids.iter().copied()).await?;
            for id in ids {
                done.count(unit.message(id).cloned(), unit.apply(id, input.clone()));
            }
            unit.commit().await?;
            after = last;
        }
    }
}
