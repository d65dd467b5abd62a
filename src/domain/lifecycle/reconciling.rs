//! The reconciler's inputs: lapsed leases, overdue and unreadable messages, and lookups at the provider.

use std::time::Duration;

use super::{Change, Decided, Refusal};
use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::receipt::{LookupAnswer, Receipt};
use crate::domain::rules::backoff::doubled;
use crate::domain::state::queue::Queue;
use crate::domain::state::{HandoffStatus, Progress};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State};

const LONGEST_LOOKUP_GAP: Duration = Duration::from_hours(12);

impl Change<'_> {
    pub(super) fn lease_lapsed(&mut self) -> Decided {
        let (pending, now) = (self.message.state == State::Pending, self.now);
        let lease = self.message.progress.lease.take_if(|lease| pending && lease.until <= now).ok_or(Refusal::Stale)?;
        let actor = Actor::reconciler();
        (self.message.error, self.message.cause) = (Some("lease lapsed".to_owned()), Some(Cause::Interrupted));
        self.after_unknown_outcome(&lease);
        self.settle_after_failure(&lease);
        let event = self.record_attempt(EventKind::Rescued, &lease, OutcomeKind::Unknown, &actor);
        (event.note, event.cause) = (Some(Note::LeaseLapsed), Some(Cause::Interrupted));
        self.stop_if_spent(&actor);
        Ok(())
    }

    /// Nothing is known of its past, so it may have left. One that had closed stays as it closed.
    pub(super) fn set_aside(&mut self, found: Progress) -> Decided {
        self.message.damaged = false;
        self.message.progress = Progress { rebuilt: true, unconfirmed: true, ..found };
        if !self.message.state.is_closed() {
            self.close(State::DeadLetter, Some(Reason::Unreadable), None);
        }
        // A later receipt decides the state anew from the handoffs, so a delivery must be among them.
        if let (State::Sent, Some(provider)) = (self.message.state, self.message.provider.clone()) {
            let status =
                if self.message.reason.is_some() { HandoffStatus::HandedOver } else { HandoffStatus::Delivered };
            self.handoff(&provider, None, 0).status = status;
        }
        self.message.closed_at.get_or_insert(self.now);
        let event = self.record(EventKind::SetAside, &Actor::reconciler());
        (event.note, event.cause) = (Some(Note::SetAside), Some(Cause::Unreadable));
        Ok(())
    }

    pub(super) fn overdue(&mut self) -> Decided {
        let actor = Actor::reconciler();
        // After a restore it may well have arrived in time, so the lookup comes first.
        let asks_first = self.message.progress.inquiring && self.message.progress.restored.is_some();
        let waiting = !asks_first && matches!(self.message.queue(), Some(Queue::Send(_) | Queue::Inquiry));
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

    pub(super) fn answer(&mut self, provider: &ProviderName, attempt: u32, answer: LookupAnswer) -> Decided {
        let unknown = self.message.progress.unknown_attempt.as_ref();
        let unknown_one = unknown.is_some_and(|unknown| (&unknown.provider, unknown.attempt) == (provider, attempt));
        if self.message.queue() == Some(Queue::Inquiry) && unknown_one {
            self.end_inquiry(provider, answer);
            if self.message.state == State::Pending {
                self.ask_next_provider(attempt);
            }
            let actor = Actor::dispatcher();
            // Closing must not pass over an answer that came late.
            if self.copies().are_spent(self.now) && !self.adopt_late_acceptance(&actor) {
                self.stop_if_spent(&actor);
            }
            return Ok(());
        }
        let actor = Actor::reconciler();
        let awaited = self.message.state == State::Queued
            && self.message.newest_handoff().is_some_and(|handoff| handoff.attempt == attempt);
        match answer {
            LookupAnswer::Found(receipt) if awaited => {
                // The question named the handoff, whatever form of its ID the answer uses.
                let correlation_id = self.message.correlation_id().cloned().or(receipt.correlation_id.clone());
                self.receipt(provider, &Receipt { correlation_id, ..receipt }, &actor)
            }
            LookupAnswer::NotFound if awaited => {
                self.discount_copy(provider, attempt);
                self.write_off_open_handoffs(Some(attempt));
                self.requeue();
                self.record(EventKind::NotFound, &actor).provider = Some(provider.clone());
                self.stop_if_spent(&actor);
                Ok(())
            }
            _ => Err(Refusal::Stale),
        }
    }

    fn end_inquiry(&mut self, provider: &ProviderName, answer: LookupAnswer) {
        let actor = Actor::dispatcher();
        self.message.progress.inquiring = false;
        self.message.due_at = self.now;
        match answer {
            // An answer about a handoff that we already know says nothing of the unknown attempt.
            LookupAnswer::Found(receipt) if self.tells_of_a_new_handoff(provider, &receipt) => {
                let _ = self.receipt(provider, &receipt, &actor);
            }
            LookupAnswer::NotFound => {
                let Progress { unknown_attempt, copies, handoffs, .. } = &mut self.message.progress;
                *unknown_attempt = None;
                // A call that it once accepted may have been delivered, and forgotten since.
                let accepted = |attempt| handoffs.iter().any(|handoff| handoff.attempt == attempt);
                copies.retain(|copy| copy.provider != *provider || accepted(copy.attempt));
                self.record(EventKind::NotFound, &actor).provider = Some(provider.clone());
            }
            LookupAnswer::Found(_) | LookupAnswer::CannotSay => {}
        }
    }

    fn tells_of_a_new_handoff(&self, provider: &ProviderName, receipt: &Receipt) -> bool {
        let mut written_off = self
            .message
            .progress
            .handoffs
            .iter()
            .filter(|handoff| handoff.provider == *provider && handoff.status == HandoffStatus::WrittenOff);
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
            && !message.may_have_left_since_backup()
            && !message.is_expired(self.now)
            && !message.is_erased()
            && message.progress.resent.is_none()
            && message.progress.spent + 1 < self.rules.retry.max_attempts;
        self.write_off_open_handoffs(None);
        self.message.progress.unconfirmed = true;
        if once_more && self.copies().left() > 0 {
            self.requeue();
            self.message.due_at = self.now;
            self.record(EventKind::Requeued, &Actor::reconciler()).note = Some(Note::SentOnceMore);
        } else {
            self.message.progress.keys_used += 1;
            self.close(State::DeadLetter, Some(Reason::Unconfirmed), None);
            self.record_closing(EventKind::Unconfirmed, &Actor::reconciler());
        }
        Ok(())
    }

    /// Each stays a possible copy, but for the attempt that the provider says it does not have.
    fn write_off_open_handoffs(&mut self, not_found: Option<u32>) {
        let mut open = Vec::new();
        for handoff in self.message.progress.handoffs.iter_mut().filter(|handoff| handoff.status == HandoffStatus::Open)
        {
            handoff.status = HandoffStatus::WrittenOff;
            open.extend((Some(handoff.attempt) != not_found).then(|| (handoff.provider.clone(), handoff.attempt)));
        }
        for (provider, attempt) in open {
            self.count_copy(&provider, attempt, self.message.due_since);
        }
    }
}
