//! What is done about a message that has gone quiet.

use std::time::Duration;

use super::{Change, Decided, Refusal};
use crate::domain::attempt::OutcomeKind;
use crate::domain::backoff::doubled;
use crate::domain::event::EventKind;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::message::Standing;
use crate::domain::queue::Queue;
use crate::domain::receipt::{Finding, Receipt};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Reason, State};

const LONGEST_LOOKUP_GAP: Duration = Duration::from_hours(12);

impl Change<'_> {
    pub(super) fn lease_lapsed(&mut self) -> Decided {
        let (pending, now) = (self.message.state == State::Pending, self.now);
        let lease = self.message.progress.lease.take_if(|lease| pending && lease.until <= now).ok_or(Refusal::Stale)?;
        let actor = Actor::reconciler();
        self.message.error = Some("lease lapsed".to_owned());
        self.doubt(&lease);
        self.settle_after_failure(&lease);
        self.record_attempt(EventKind::Rescued, &lease, OutcomeKind::Unknown, &actor).detail =
            Some("the lease lapsed with no result from its sender".to_owned());
        self.stop_if_spent(&actor);
        Ok(())
    }

    pub(super) fn overdue(&mut self) -> Decided {
        let actor = Actor::reconciler();
        let waiting = matches!(self.message.queue(), Some(Queue::Send(_) | Queue::Inquiry));
        let overdue =
            self.message.is_expired(self.now) || self.message.due_since + self.rules.retry.max_age <= self.now;
        let moved = waiting && overdue && (self.adopt_late_acceptance(&actor) || self.stop_if_spent(&actor));
        if moved { Ok(()) } else { Err(Refusal::Stale) }
    }

    pub(super) fn ask(&mut self) -> Decided {
        let message = &mut self.message;
        match message.queue() {
            Some(Queue::Inquiry) if message.due_at <= self.now => message.due_at = self.now + self.rules.lease,
            Some(Queue::Receipt) if message.due_at + self.rules.queued_after <= self.now => self.schedule_follow_up(),
            Some(Queue::FollowUp) if message.due_at <= self.now => self.schedule_follow_up(),
            _ => return Err(Refusal::Stale),
        }
        Ok(())
    }

    fn schedule_follow_up(&mut self) {
        let progress = &mut self.message.progress;
        let first_gap = self.rules.queued_after.max(Duration::from_millis(1));
        self.message.due_at = self.now + doubled(first_gap, progress.follow_ups, LONGEST_LOOKUP_GAP.max(first_gap));
        progress.follow_ups += 1;
    }

    pub(super) fn answer(&mut self, provider: &ProviderName, attempt: u32, finding: Finding) -> Decided {
        let doubted = self.message.progress.doubt.as_ref().is_some_and(|doubt| doubt.attempt == attempt);
        if self.message.queue() == Some(Queue::Inquiry) && doubted {
            return self.end_inquiry(provider, finding);
        }
        let actor = Actor::reconciler();
        let awaited = self.message.state == State::Queued
            && self.message.newest_handoff().is_some_and(|handoff| handoff.attempt == attempt);
        match finding {
            Finding::Found(receipt) if awaited => {
                // The question named the handoff, whatever form of its ID the answer uses.
                let correlation_id = self.message.correlation_id().cloned().or(receipt.correlation_id.clone());
                self.receipt(provider, &Receipt { correlation_id, ..receipt }, &actor)
            }
            Finding::NotFound if awaited => {
                self.write_off_open_handoffs();
                self.requeue();
                self.record(EventKind::NotFound, &actor).provider = Some(provider.clone());
                self.stop_if_spent(&actor);
                Ok(())
            }
            _ => Err(Refusal::Stale),
        }
    }

    fn end_inquiry(&mut self, provider: &ProviderName, finding: Finding) -> Decided {
        let actor = Actor::dispatcher();
        self.message.progress.inquiring = false;
        self.message.due_at = self.now;
        match finding {
            // An answer about a handoff that we already know says nothing of the doubted attempt.
            Finding::Found(receipt) if self.tells_of_a_new_handoff(provider, &receipt) => {
                self.receipt(provider, &receipt, &actor).or(Ok(()))
            }
            Finding::NotFound => {
                self.message.progress.doubt = None;
                self.record(EventKind::NotFound, &actor).provider = Some(provider.clone());
                Ok(())
            }
            Finding::Found(_) | Finding::CannotSay => Ok(()),
        }
    }

    fn tells_of_a_new_handoff(&self, provider: &ProviderName, receipt: &Receipt) -> bool {
        let mut written_off = self
            .message
            .progress
            .handoffs
            .iter()
            .filter(|handoff| handoff.provider == *provider && handoff.standing == Standing::WrittenOff);
        !written_off.any(|handoff| receipt.correlation_id.is_none() || handoff.correlation_id == receipt.correlation_id)
    }

    pub(super) fn give_up(&mut self, provider_last_heard: Option<Timestamp>) -> Decided {
        let message = &self.message;
        if message.state != State::Queued || self.now < message.due_since + self.rules.give_up_after {
            return Err(Refusal::Stale);
        }
        let provider = message.newest_handoff().and_then(|handoff| self.rules.providers.get(&handoff.provider));
        // Silence about every message points at our endpoint, and resending would double them all.
        let webhooks_work = provider_last_heard.is_some_and(|heard| heard >= message.due_since);
        let once_more = provider.is_some_and(|provider| provider.resends_unconfirmed)
            && webhooks_work
            && !message.progress.unconfirmed
            && !message.is_expired(self.now)
            && !message.is_erased()
            && message.progress.resent.is_none()
            && message.progress.spent + 1 < self.rules.retry.max_attempts;
        self.write_off_open_handoffs();
        self.message.progress.unconfirmed = true;
        if once_more {
            self.requeue();
            self.message.due_at = self.now;
            self.record(EventKind::Requeued, &Actor::reconciler()).detail =
                Some("no receipt came, so it is sent once more".to_owned());
        } else {
            self.message.progress.keys_used += 1;
            self.close(State::DeadLetter, Some(Reason::Unconfirmed));
            self.record(EventKind::Unconfirmed, &Actor::reconciler());
        }
        Ok(())
    }

    fn write_off_open_handoffs(&mut self) {
        for handoff in &mut self.message.progress.handoffs {
            handoff.standing = handoff.standing.max(Standing::WrittenOff);
        }
    }
}
