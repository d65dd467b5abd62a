//! What a unit does about fallback chains before it commits, so that a step is released with the failure that calls for it.
//!
//! A chain's messages are locked from the earlier to the later.

use std::collections::BTreeSet;

use super::UnitOfWork;
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::lifecycle::fallback::{ChainAction, FallbackStep};
use crate::domain::message::recipient::Recipient;
use crate::domain::screening::{self, Screening};
use crate::domain::state::chain::{ChainEnd, Next};
use crate::store::db::StoreError;
use crate::store::steps::{self, StepInChain};
use crate::store::{counters, suppressions};

impl UnitOfWork<'_> {
    /// Locks these messages and the steps that are out after them, and returns them all, oldest first.
    pub(crate) async fn lock_with_later_steps(
        &mut self,
        mut ids: Vec<MessageId>,
    ) -> Result<Vec<MessageId>, StoreError> {
        let mut all = BTreeSet::new();
        while !ids.is_empty() {
            self.lock(ids.iter().copied()).await?;
            let chains = ids.iter().filter_map(|id| self.message(*id)?.progress.chain.as_ref());
            // All of them, since one between may have lost its record. One that is released meanwhile is met in the next round.
            let mut later: Vec<_> =
                chains.filter(|it| it.next == Next::Released).flat_map(|it| it.later.clone()).collect();
            all.extend(ids.into_iter().filter(|id| self.message(*id).is_some()));
            later.retain(|id| !all.contains(id));
            ids = later;
        }
        Ok(all.into_iter().collect())
    }

    /// Each round deals with a later step than the one before, so there are as many as a chain is long.
    pub(in crate::store) async fn settle_chains(&mut self) -> Result<(), StoreError> {
        // Steps that were stored in this unit must be there to be read or removed.
        let has_new = || self.held.values().any(|held| held.stored_in.is_none());
        if !self.chained.is_empty() || !self.dropped_steps.is_empty() && has_new() {
            self.flush_other_tables().await?;
        }
        while !self.chained.is_empty() {
            let chained = std::mem::take(&mut self.chained);
            let action = |unit: &Self, id| unit.message(id).and_then(ChainAction::of);
            // A delivery outranks a failure in the same commit.
            for id in &chained {
                let Some(ChainAction::Recall(why)) = action(self, *id) else { continue };
                for later in self.lock_with_later_steps(vec![*id]).await?.into_iter().skip(1) {
                    let _ = self.apply(later, Input::Recall(why));
                }
            }
            let failed: Vec<_> =
                chained.into_iter().filter(|id| action(self, *id) == Some(ChainAction::Release)).collect();
            self.release_steps_after(failed).await?;
        }
        Ok(())
    }

    /// Releases the steps whose wait is over, and returns how many are left because someone holds their messages.
    pub(crate) async fn release_due(&mut self, due: &[StepInChain]) -> Result<usize, StoreError> {
        self.lock_free(due.iter().flat_map(|step| step.after.clone()).collect()).await?;
        let free: Vec<_> = due.iter().filter(|step| step.after.iter().all(|id| !self.is_busy(*id))).collect();
        let waits_on = |step: &StepInChain| {
            step.after
                .iter()
                .copied()
                .find(|id| self.message(*id).and_then(|it| it.next_step(Next::Waiting)) == Some(step.id))
        };
        let before: Vec<_> = free.iter().filter_map(|step| waits_on(step)).collect();
        // Most likely another instance has just dealt with it. If its row is still there, its message is lost.
        let stale: Vec<_> = free.iter().filter(|step| waits_on(step).is_none()).map(|step| step.id).collect();
        self.dropped_steps.extend(steps::read(&self.tx, &stale).await?.into_keys());
        self.release_steps_after(before).await?;
        Ok(due.len() - free.len())
    }

    /// Ends the chains of steps that wait, whose recipient is being erased.
    pub(in crate::store) async fn drop_waiting(&mut self, waiting: &[StepInChain]) -> Result<(), StoreError> {
        for id in self.lock_with_later_steps(waiting.iter().flat_map(|step| step.after.clone()).collect()).await? {
            let _ = self.apply(id, Input::DropSteps(ChainEnd::Erased));
        }
        let ids: Vec<_> = waiting.iter().map(|step| step.id).filter(|id| self.message(*id).is_none()).collect();
        self.dropped_steps.extend(ids);
        Ok(())
    }

    async fn release_steps_after(&mut self, before: Vec<MessageId>) -> Result<(), StoreError> {
        let waiting = |id: &MessageId| Some((*id, self.message(*id)?.next_step(Next::Waiting)?));
        let waiting: Vec<_> = before.iter().filter_map(waiting).collect();
        if waiting.is_empty() {
            return Ok(());
        }
        let mut found = steps::read(&self.tx, &waiting.iter().map(|(_, next)| *next).collect::<Vec<_>>()).await?;
        let theirs = waiting.iter().filter_map(|(id, _)| self.message(*id)?.progress.recipient);
        let keys: Vec<_> = found.values().filter_map(|step| step.progress.recipient).chain(theirs).collect();
        let mut suppressed = suppressions::among(&self.tx, &keys).await?;
        self.add_unwritten(&mut suppressed);
        let (rules, now) = (self.rules(), self.now());
        let limit_of = |step: &FallbackStep| counters::per_recipient(rules, step.channel, step.progress.recipient?);
        self.lock_counters(found.values().filter_map(limit_of).map(|(counter, _)| counter).collect()).await?;
        let mut released = Vec::new();
        for (id, next) in waiting {
            let Some(step) = found.remove(&next) else {
                let _ = self.apply(id, Input::DropSteps(ChainEnd::Unreadable));
                continue;
            };
            if self.message(id).is_some_and(|before| suppressed.has_opted_out(before)) {
                let _ = self.apply(id, Input::DropSteps(ChainEnd::OptedOut));
                continue;
            }
            let before = self.apply(id, Input::FallBack(step.channel)).ok().cloned();
            let Some(before) = before.filter(|before| before.next_step(Next::Released).is_some()) else { continue };
            let to = Recipient::parse(step.channel, &step.to).ok();
            let list = step.progress.list.as_ref();
            let barred = to.and_then(|to| screening::bar(self.rules(), &suppressed, step.channel, list, &to));
            // A step counts when it is released, since most never are.
            let barred = barred.or_else(|| {
                let (counter, limit) = limit_of(&step)?;
                (!self.counters.take(&counter, limit, now)).then_some(Cause::RecipientLimitReached)
            });
            let transition =
                step.clone().begin(next, &before, &Screening { barred, ..Screening::default() }, self.context());
            self.add(transition);
            released.push((next, id, step));
        }
        steps::release(&self.tx, &released).await
    }
}
