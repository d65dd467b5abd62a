//! From the claim to the attempt's result.

use super::{Change, Decided, Refusal, Suppress};
use crate::domain::attempt::{Lease, Outcome, OutcomeKind, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, CorrelationId, ProviderName};
use crate::domain::state::copies::LastResort;
use crate::domain::state::queue::Queue;
use crate::domain::state::{HandoffStatus, UnknownAttempt};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{AttemptRecord, Event, EventKind};
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Priority, Reason, State};

impl Change<'_> {
    pub(super) fn claim(
        &mut self,
        provider: ProviderName,
        probe: bool,
        barred: Option<Cause>,
        alive_at: Option<Timestamp>,
    ) -> Decided {
        let saved = self.message.progress.avoided.last_resort == LastResort::OnceAlive;
        let due = saved || self.message.due_at <= self.now || probe && self.message.can_probe(self.now);
        if !due || !matches!(self.message.queue(), Some(Queue::Send(_))) {
            return Err(Refusal::Stale);
        }
        let actor = Actor::dispatcher();
        if self.adopt_late_acceptance(&actor) || self.stop_if_spent(&actor) {
            return Ok(());
        }
        self.bar(barred, &actor);
        if self.message.state != State::Pending || !self.may_call(&provider, probe, alive_at) {
            return Ok(());
        }
        // Marked with the lease, before the call, so that no crash leaves a second copy unmarked.
        if self.could_duplicate_on(&provider) {
            self.mark_possible_duplicate(&actor);
        }
        let repeated = self.copies().repeated_by(&provider, self.now);
        let message = &mut self.message;
        let progress = &mut message.progress;
        let repeats = repeated.and_then(|place| progress.copies.get(place)).map(|copy| copy.attempt);
        if let Some(earlier) = message.provider.replace(provider.clone())
            && earlier != provider
            && !progress.tried_before.contains(&earlier)
        {
            progress.tried_before.push(earlier);
        }
        progress.attempts += 1;
        progress.replaying = None;
        progress.grace_until = None;
        message.due_at = self.now + self.rules.lease;
        let (attempt, until) = (progress.attempts, message.due_at);
        progress.lease = Some(Lease { attempt, provider, started_at: self.now, until, probe, repeats });
        Ok(())
    }

    pub(super) fn extend_lease(&mut self, attempt: u32) -> Decided {
        let waits_for_it = self.message.queue() == Some(Queue::Leased);
        let lease = self.message.progress.lease.as_mut().filter(|lease| lease.attempt == attempt);
        let lease = lease.ok_or(Refusal::Stale)?;
        lease.until = lease.until.max(self.now + self.rules.lease);
        if waits_for_it {
            self.message.due_at = lease.until;
        }
        Ok(())
    }

    pub(super) fn unsendable(&mut self, attempt: u32, cause: Cause) -> Decided {
        let actor = Actor::dispatcher();
        self.message.progress.lease.take_if(|lease| lease.attempt == attempt).ok_or(Refusal::Stale)?;
        if self.message.state != State::Pending || self.adopt_late_acceptance(&actor) || self.stop_if_spent(&actor) {
            return Ok(());
        }
        let (reason, kind, note) = match cause {
            Cause::Unreadable => (Reason::Unreadable, EventKind::SetAside, Some(Note::SetAside)),
            _ => (Reason::Invalid, EventKind::Invalid, None),
        };
        self.close(State::DeadLetter, Some(reason), Some(cause));
        self.record_closing(kind, &actor).note = note;
        Ok(())
    }

    /// It may happen every second for as long as no instance has the key, so it is no attempt and leaves no event.
    pub(super) fn put_back(&mut self, attempt: u32, key: &str, until: Timestamp) -> Decided {
        self.message.progress.lease.take_if(|lease| lease.attempt == attempt).ok_or(Refusal::Stale)?;
        if self.message.state == State::Pending && !self.adopt_late_acceptance(&Actor::dispatcher()) {
            self.message.progress.attempts = attempt.saturating_sub(1);
            (self.message.due_at, self.message.error) = (until, Some(format!("no encryption key {key}")));
        }
        Ok(())
    }

    /// A result that came after its lease changed no state, but it does show that the provider has
    /// the message. Sending again would be a certain duplicate.
    pub(super) fn adopt_late_acceptance(&mut self, actor: &Actor) -> bool {
        let Some(handoff) = self.message.newest_handoff().filter(|handoff| handoff.status != HandoffStatus::WrittenOff)
        else {
            return false;
        };
        let provider = handoff.provider.clone();
        if matches!(handoff.status, HandoffStatus::Open | HandoffStatus::HandedOver) {
            self.message.progress.unknown_attempt = None;
        }
        self.settle();
        let adopted = self.message.state != State::Pending;
        if adopted {
            let event = self.record(EventKind::InTransit, actor);
            event.provider = Some(provider);
            event.note = Some(Note::LateAnswer);
        }
        adopted
    }

    fn could_duplicate_on(&self, provider: &ProviderName) -> bool {
        let window = self.rules.abilities(provider).and_then(|abilities| abilities.deduplicates_for);
        let deduplicated = |unknown: &UnknownAttempt| {
            unknown.provider == *provider
                && window.is_some_and(|window| self.now + self.rules.lease < unknown.since + window)
        };
        self.message.progress.unconfirmed
            || self.message.may_have_left_since_backup()
            || self.message.progress.unknown_attempt.as_ref().is_some_and(|unknown| !deduplicated(unknown))
    }

    pub(super) fn mark_possible_duplicate(&mut self, actor: &Actor) {
        if !std::mem::replace(&mut self.message.progress.possible_duplicate, true) {
            self.record(EventKind::PossibleDuplicate, actor);
        }
    }

    pub(super) fn report(&mut self, lease: &Lease, reply: &Reply) -> Decided {
        let actor = Actor::dispatcher();
        let current = self.message.progress.lease.take_if(|held| held.attempt == lease.attempt).is_some();
        if current {
            self.apply_result(lease, reply);
        } else {
            // Only a correlation ID is worth keeping from a result that lost its lease.
            let id = reply.outcome.correlation_id().filter(|id| !self.message.is_known_as(&lease.provider, id));
            self.record_acceptance(lease, id.ok_or(Refusal::Stale)?);
        }
        let event = self.record_attempt(reply.outcome.kind().into(), lease, reply.outcome.kind(), &actor);
        event.attempt.iter_mut().for_each(|attempt| attempt.status = reply.status);
        event.correlation_id = reply.outcome.correlation_id().cloned();
        (event.detail, event.code, event.cause) = (reply.detail.clone(), reply.code.clone(), reply.cause());
        for (copy, cause) in &reply.refused_copies {
            self.leave_out(copy, Some(*cause), &actor);
        }
        self.mark_if_taken_twice(&actor);
        if current {
            self.stop_if_spent(&actor);
        }
        Ok(())
    }

    fn apply_result(&mut self, lease: &Lease, reply: &Reply) {
        if let Outcome::Accepted(id) = &reply.outcome {
            self.record_acceptance(lease, id);
            self.message.error = None;
            self.message.cause.take_if(|_| self.message.state == State::Pending);
            self.message.progress.unknown_attempt = None;
            return self.settle();
        }
        if self.message.state != State::Pending {
            return;
        }
        (self.message.error, self.message.cause) = (Some(reply.label()), reply.cause());
        match reply.outcome {
            Outcome::Rejected(cause) => {
                self.message.progress.keys_used += 1;
                // The new key no longer protects against whatever an unknown attempt delivered.
                self.message.progress.unconfirmed |= self.message.progress.unknown_attempt.is_some();
                self.close(State::DeadLetter, Some(Reason::Rejected), reply.cause());
                let suppress = |(key, cause)| Suppress { key, copy: None, cause, by: Actor::dispatcher() };
                self.suppress = self.message.progress.recipient.zip(cause).map(suppress);
            }
            Outcome::Failed(scope) => self.spend(lease, scope),
            Outcome::Unknown => self.after_unknown_outcome(lease),
            Outcome::Throttled | Outcome::Blocked | Outcome::Accepted(_) => self.back_off(lease.probe),
        }
        self.settle_after_failure(lease);
    }

    /// A receipt that came during the call may already say how the message fared.
    pub(super) fn settle_after_failure(&mut self, lease: &Lease) {
        let heard = self
            .message
            .newest_handoff()
            .filter(|handoff| handoff.status != HandoffStatus::WrittenOff || handoff.attempt == lease.attempt);
        if heard.is_some() {
            self.settle();
        }
    }

    fn record_acceptance(&mut self, lease: &Lease, id: &CorrelationId) {
        let gives_receipts = self.rules.abilities(&lease.provider).is_none_or(|abilities| abilities.gives_receipts);
        let handoff = self.handoff(&lease.provider, Some(id), lease.attempt);
        let earlier =
            Some(handoff.attempt).filter(|it| *it < lease.attempt && handoff.status == HandoffStatus::WrittenOff);
        handoff.attempt = handoff.attempt.max(lease.attempt);
        if !gives_receipts {
            handoff.status = handoff.status.max(HandoffStatus::HandedOver);
        }
        // A handback that came during this call was taken for the earlier attempt's. That one is in doubt after all,
        // unless the provider took the two calls for one.
        if let Some(attempt) =
            earlier.filter(|it| self.message.progress.possible_duplicate && lease.repeats != Some(*it))
        {
            self.count_copy(&lease.provider, attempt, lease.started_at);
        }
        self.renumber_repeated_copy(lease);
    }

    /// A probe is free, unless it failed for a reason of its own.
    fn spend(&mut self, lease: &Lease, scope: Scope) {
        let free = lease.probe && scope.may_concern_others();
        let (progress, failures) = (&mut self.message.progress, self.rules.breaker.failures.max(1));
        progress.spent += u32::from(!free);
        // A lone message never opens the breaker, so it moves along the route by itself: after as many
        // failures as would, or at once if it is urgent or waiting would not help.
        progress.faults = progress.faults.saturating_add(match scope {
            _ if free => 0,
            Scope::Message | Scope::Recipient => 0,
            Scope::Account | Scope::Provider if self.message.priority != Priority::Critical => 1,
            _ => failures - progress.faults % failures,
        });
        let providers = self.rules.route(self.message.traffic()).len().max(1) as u32;
        self.message.progress.detour = u8::try_from(self.message.progress.faults / failures % providers).unwrap_or(0);
        self.back_off(free);
        if !scope.may_concern_others() {
            // It would make a poor probe, so it keeps to its backoff even then.
            self.message.progress.grace_until = Some(self.message.due_at);
        }
    }

    /// After an unknown outcome, wait for a webhook and ask the provider before sending again.
    pub(super) fn after_unknown_outcome(&mut self, lease: &Lease) {
        self.spend(lease, Scope::Provider);
        self.count_copy(&lease.provider, lease.attempt, lease.started_at);
        let spent = self.copies().are_spent(self.now);
        let grace_until = self.now + self.rules.retry.unknown_grace;
        self.message.due_at = self.message.due_at.max(grace_until);
        let progress = &mut self.message.progress;
        let earlier = progress.unknown_attempt.take().filter(|unknown| unknown.provider == lease.provider);
        let since = earlier.map_or(lease.started_at, |unknown| unknown.since);
        progress.unknown_attempt =
            Some(UnknownAttempt { provider: lease.provider.clone(), attempt: lease.attempt, since });
        progress.grace_until = Some(grace_until);
        // With no copy left, the inquiry is also what closes it, whether or not the provider can be asked.
        progress.inquiring =
            spent || self.rules.abilities(&lease.provider).is_some_and(|abilities| abilities.looks_up_our_id);
    }

    pub(super) fn record_attempt(
        &mut self,
        kind: EventKind,
        lease: &Lease,
        outcome: OutcomeKind,
        actor: &Actor,
    ) -> &mut Event {
        let event = self.record(kind, actor);
        event.provider = Some(lease.provider.clone());
        event.attempt =
            Some(AttemptRecord { number: lease.attempt, started_at: lease.started_at, outcome, status: None });
        event
    }
}
