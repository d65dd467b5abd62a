//! After a restore: whatever could have been sent since the backup may have been, by any provider on its route.

use std::time::Duration;

use super::{Change, Decided, Refusal};
use crate::domain::attempt::{Lease, OutcomeKind};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::state::chain::ChainEnd;
use crate::domain::state::restored::{Restored, Treatment};
use crate::domain::state::{Message, UnknownAttempt};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State};

impl Change<'_> {
    /// It can still be cancelled, as a later row may ask, until [`Change::after_restore`].
    pub(super) fn renumber(&mut self) -> Decided {
        self.restored().renumbered = true;
        Ok(())
    }

    pub(super) fn after_restore(&mut self, treatment: Treatment, by: &Actor) -> Decided {
        let message = &self.message;
        let at_risk = match message.state {
            // A probe ignores a backoff, so only a wait that has not begun rules a send out.
            State::Pending => message.due_since <= self.now || message.progress.lease.is_some(),
            State::Queued => true,
            _ => message.is_replayable() && !message.is_expired(self.now),
        };
        if !at_risk {
            return Err(Refusal::Stale);
        }
        let replays_itself =
            message.reason == Some(Reason::Exhausted) && message.progress.replays < self.rules.replay.max_replays;
        let holds = treatment == Treatment::Hold && (message.state == State::Pending || replays_itself);
        let treated = message.progress.restored.as_ref().and_then(|restored| restored.treated);
        match treated.filter(|(_, version)| version.saturating_add(1) == message.version) {
            Some((earlier, _)) if earlier == treatment || earlier == Treatment::Hold => return Err(Refusal::Duplicate),
            Some(_) => {}
            None => self.assume_unknown_outcome(by),
        }
        self.restored().treated = Some((treatment, self.message.version));
        if holds {
            // Releasing the next step would leave only the last of the chain to be replayed.
            let _ = self.drop_steps(ChainEnd::Restored, by);
            self.close(State::DeadLetter, Some(Reason::Unconfirmed), Some(Cause::Restored));
            self.record_closing(EventKind::Unconfirmed, by);
        }
        Ok(())
    }

    /// A step that is released now may also have been released since the backup.
    pub(super) fn inherit_restore(&mut self, before: &Message, by: &Actor) {
        let Some(&Restored { treated, renumbered, .. }) = before.progress.restored.as_deref() else { return };
        self.restored().renumbered = renumbered;
        if let Some((treatment, _)) = treated {
            let _ = self.after_restore(treatment, by);
            // One that was suppressed must still pass it on to the step after it.
            self.restored().treated.get_or_insert((treatment, 0));
        }
    }

    fn restored(&mut self) -> &mut Restored {
        self.message.progress.restored.get_or_insert_default()
    }

    fn assume_unknown_outcome(&mut self, by: &Actor) {
        let providers = self.providers_that_may_have_it();
        let progress = &mut self.message.progress;
        // Their webhooks about it are then believed.
        progress.tried_before.retain(|provider| !providers.contains(provider));
        progress.tried_before.extend(providers.iter().cloned());
        progress.unconfirmed |= providers.is_empty() || progress.restored.as_ref().is_some_and(|it| it.renumbered);
        let first = providers.first().cloned();
        self.restored().unasked = providers;
        let attempt = match first {
            Some(provider) if self.message.state != State::Queued => self.assume_attempt(provider),
            _ => None,
        };
        match self.message.state {
            State::Pending => {
                let grace_until = self.now + self.rules.retry.unknown_grace;
                (self.message.due_at, self.message.progress.grace_until) = (grace_until, Some(grace_until));
            }
            // Its receipt may have come since the backup, and will not come again.
            State::Queued => {
                self.message.progress.follow_ups = 1;
                self.message.due_at = self.now.max(self.message.due_since + Duration::from_millis(1));
            }
            _ => self.message.progress.inquiring = false,
        }
        let event = match attempt.filter(|_| self.message.state == State::Pending) {
            Some(lease) => self.record_attempt(EventKind::Restored, &lease, OutcomeKind::Unknown, by),
            None => self.record(EventKind::Restored, by),
        };
        event.note = Some(Note::Restored);
    }

    /// The likeliest first.
    fn providers_that_may_have_it(&self) -> Vec<ProviderName> {
        let progress = &self.message.progress;
        let leased = progress.lease.iter().map(|lease| &lease.provider);
        let unknown = progress.unknown_attempt.iter().map(|unknown| &unknown.provider);
        let mut providers = Vec::new();
        for provider in leased.chain(unknown).chain(self.message.lane().carriers(self.rules)) {
            if !providers.contains(provider) {
                providers.push(provider.clone());
            }
        }
        providers
    }

    /// One unknown attempt stands for all that was undone. Returns it, unless it is on record already.
    fn assume_attempt(&mut self, provider: ProviderName) -> Option<Lease> {
        let (now, progress) = (self.now, &mut self.message.progress);
        let unsettled = progress.unknown_attempt.as_ref().is_some_and(|unknown| unknown.attempt == progress.attempts);
        let lease = progress.lease.take().or_else(|| {
            progress.attempts = progress.attempts.saturating_add(u32::from(!unsettled));
            let (attempt, provider) = (progress.attempts, provider.clone());
            (!unsettled).then_some(Lease {
                attempt,
                provider,
                started_at: now,
                until: now,
                probe: false,
                repeats: None,
            })
        });
        self.message.provider.get_or_insert(provider);
        self.ask_next_provider(self.message.progress.attempts);
        lease
    }

    /// Moves the unknown attempt on to the next provider that can be asked about it, or else to the last.
    pub(super) fn ask_next_provider(&mut self, attempt: u32) {
        let since = self.earliest_call();
        while self.message.may_have_left_since_backup() {
            let (provider, renumbered) = (self.restored().unasked.remove(0), self.restored().renumbered);
            let unknown = UnknownAttempt { provider: provider.clone(), attempt, since };
            let unsettled = self.message.progress.unknown_attempt.replace(unknown);
            self.message.progress.unconfirmed |= unsettled.is_some_and(|earlier| earlier.provider != provider);
            self.count_copy(&provider, attempt, since);
            let askable = !renumbered && self.rules.abilities(&provider).is_some_and(|able| able.looks_up_our_id);
            // With no copy left, the inquiry is also what closes it.
            self.message.progress.inquiring = askable || self.copies().are_spent(self.now);
            if askable {
                break;
            }
        }
    }

    /// A provider's memory of the idempotency key may have started then. A step may have been released at any time.
    fn earliest_call(&self) -> Timestamp {
        let is_step = self.message.progress.chain.as_ref().is_some_and(|chain| !chain.earlier.is_empty());
        if is_step { self.message.id.created_at() } else { self.message.first_due() }
    }

    /// Which provider took it is known only once one of them says so.
    pub(super) fn name_accepting_provider(&mut self) {
        let taken = matches!(self.message.state, State::Queued | State::Sent | State::Bounced);
        if taken
            && self.message.progress.restored.is_some()
            && let Some(handoff) = self.message.newest_handoff()
        {
            self.message.provider = Some(handoff.provider.clone());
        }
    }
}
