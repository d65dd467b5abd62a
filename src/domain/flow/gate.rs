//! All that instances share about one provider: its bucket, its pauses and its breaker.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::breaker::{Breaker, BreakerCause, BreakerRules, FIRST_GAP, ProbeChoice};
use super::bucket::{Bucket, Rate};
use crate::domain::attempt::{Lease, Outcome, OutcomeKind, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::receipt::{Handback, Receipt, ReceiptKind};
use crate::domain::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

const LONGEST_HOLD: Duration = Duration::from_hours(1);

pub(crate) type Gates = BTreeMap<ProviderName, Gate>;

/// One provider's shared state. It is stored as JSON under these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gate {
    bucket: Bucket,
    breaker: Breaker,
    /// The provider asked for no calls until then.
    held_until: Timestamp,
    /// Holds since the last success, which sets the length of the next.
    holds: u32,
    pub(crate) pause: Option<Pause>,
    pub(crate) last_error: Option<LastError>,
    pub(crate) last_accepted_at: Option<Timestamp>,
    pub(crate) last_webhook_at: Option<Timestamp>,
    last_probe_at: Timestamp,
    /// When a call's outcome was last unknown.
    last_unknown_at: Option<Timestamp>,
    /// Whether the latest read-only check failed.
    check_failing: bool,
    /// When a read-only check that had been failing last passed.
    recovered_at: Option<Timestamp>,
}

/// An operator's order to send nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Pause {
    pub(crate) reason: String,
    pub(crate) by: Actor,
    pub(crate) at: Timestamp,
}

/// The latest failure that concerned the provider as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct LastError {
    pub(crate) at: Timestamp,
    pub(crate) message_id: MessageId,
    pub(crate) outcome: OutcomeKind,
    /// The status and error code. The provider's words are in that message's timeline.
    pub(crate) error: String,
    pub(crate) cause: Option<Cause>,
}

words! {
    /// How a provider is doing.
    pub(crate) enum Health {
        Healthy = "healthy",
        Throttled = "throttled",
        Failing = "failing",
        Blocked = "blocked",
        Paused = "paused",
    }
}

/// What may be sent through a gate now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowance {
    Calls(usize),
    Probe(ProbeChoice),
    /// Nothing until then, or until an operator says so.
    Wait(Option<Timestamp>),
}

impl Gate {
    pub(crate) fn health(&self, now: Timestamp) -> Health {
        match self.breaker {
            _ if self.pause.is_some() => Health::Paused,
            Breaker::Open { cause: BreakerCause::Blocked, .. } => Health::Blocked,
            Breaker::Open { cause: BreakerCause::Failing, .. } => Health::Failing,
            Breaker::Closed(_) if self.held_until > now => Health::Throttled,
            Breaker::Closed(_) => Health::Healthy,
        }
    }

    pub(crate) fn held_until(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.held_until).filter(|until| *until > now)
    }

    /// Since when the breaker has been open, and when it next probes.
    pub(crate) fn open_breaker(&self) -> Option<(Timestamp, Timestamp)> {
        match self.breaker {
            Breaker::Open { since, next_probe, .. } => Some((since, next_probe.max(self.held_until))),
            Breaker::Closed(_) => None,
        }
    }

    /// Whether messages should wait for this provider, or go to the next on their route.
    pub(super) fn is_worth_waiting_for(&self, rules: BreakerRules, now: Timestamp) -> bool {
        self.pause.is_none() && self.open_breaker().is_none() && self.held_until <= now + rules.probe_every
    }

    pub(crate) fn allowance(&self, rate: Rate, now: Timestamp) -> Allowance {
        let ready_at = self.held_until.max(self.bucket.next_token(rate));
        match self.breaker {
            _ if self.pause.is_some() => Allowance::Wait(None),
            Breaker::Open { next_probe, .. } if next_probe.max(ready_at) > now => {
                Allowance::Wait(Some(next_probe.max(ready_at)))
            }
            Breaker::Open { probes, .. } if probes % 2 == 0 => Allowance::Probe(ProbeChoice::Newest),
            Breaker::Open { .. } => Allowance::Probe(ProbeChoice::TriedLongestAgo),
            Breaker::Closed(_) if ready_at > now => Allowance::Wait(Some(ready_at)),
            Breaker::Closed(_) => Allowance::Calls(self.bucket.tokens(rate, now)),
        }
    }

    /// When a critical message with nowhere else to go may probe: at once, but once a second at most.
    pub(crate) fn urgent_probe_at(&self, rate: Rate) -> Option<Timestamp> {
        self.open_breaker().filter(|_| self.pause.is_none())?;
        Some((self.last_probe_at + FIRST_GAP).max(self.held_until).max(self.bucket.next_token(rate)))
    }

    /// When the provider was last seen to work.
    pub(crate) fn alive_at(&self) -> Option<Timestamp> {
        self.last_accepted_at.max(self.recovered_at)
    }

    /// Whether a last copy may be waiting for a sign of life, which a read-only check can give.
    pub(crate) fn wants_checks(&self, saved_for: Duration, now: Timestamp) -> bool {
        let unanswered = self.last_unknown_at.filter(|at| Some(*at) >= self.alive_at());
        self.pause.is_none() && unanswered.is_some_and(|at| now < at + saved_for)
    }

    /// A check that passed all along says nothing, since it passed while calls hung too.
    pub(crate) fn observe_check(&mut self, passed: bool, now: Timestamp) {
        if std::mem::replace(&mut self.check_failing, !passed) && passed {
            self.recovered_at = Some(now);
        }
    }

    pub(crate) fn lease(&mut self, lease: &Lease, rate: Rate) {
        self.bucket.take(1, rate, lease.started_at);
        if lease.probe {
            self.breaker.start_probe(lease.until);
            self.last_probe_at = lease.started_at;
        }
    }

    /// Books a token for repeating a call at `earliest` or later, and says when to make it.
    /// There is none past `latest`, or for a provider that is no longer healthy.
    pub(crate) fn book_repeat(
        &mut self,
        rate: Rate,
        now: Timestamp,
        earliest: Timestamp,
        latest: Timestamp,
    ) -> Option<Timestamp> {
        let at = self.bucket.next_token(rate).max(earliest);
        (at <= latest && self.health(now) == Health::Healthy).then(|| {
            // Charged as of the call itself, or the burst could refill before the call is made.
            self.bucket.take(1, rate, at);
            at
        })
    }

    /// With nothing left to probe with, there is nothing for an open breaker to protect.
    pub(crate) fn close_idle_breaker(&mut self) {
        self.breaker = Breaker::default();
    }

    /// `recipient` is `None` once erased.
    pub(crate) fn observe(
        &mut self,
        (message, recipient): (MessageId, Option<RecipientKey>),
        lease: &Lease,
        reply: &Reply,
        rules: BreakerRules,
        now: Timestamp,
    ) {
        let concerns_provider = match reply.outcome {
            Outcome::Accepted(_) => {
                self.breaker = Breaker::default();
                (self.last_accepted_at, self.check_failing) = (Some(now), false);
                if self.held_until <= lease.started_at {
                    self.holds = 0;
                }
                false
            }
            Outcome::Rejected(_) => false,
            Outcome::Failed(scope) if !scope.may_concern_others() => false,
            Outcome::Failed(_) | Outcome::Unknown => {
                let refused = reply.outcome == Outcome::Failed(Scope::Account);
                let why = if refused { BreakerCause::Blocked } else { BreakerCause::Failing };
                self.breaker.fail(recipient.map_or(message.0, RecipientKey::abridged), why, rules, now);
                // Another call may have closed the breaker while the probe was out.
                if lease.probe && self.open_breaker().is_some() {
                    self.breaker.open(why, rules, now);
                }
                true
            }
            Outcome::Blocked => {
                self.breaker.open(BreakerCause::Blocked, rules, now);
                true
            }
            Outcome::Throttled => true,
        };
        if reply.outcome == Outcome::Unknown {
            self.last_unknown_at = Some(now);
        }
        match reply.retry_after.filter(|wait| !wait.is_zero()) {
            Some(wait) => self.held_until = self.held_until.max(now + wait.min(LONGEST_HOLD)),
            // Calls that were already out when a hold began say nothing new.
            None if reply.outcome == Outcome::Throttled && self.held_until <= lease.started_at => self.hold(rules, now),
            None => {}
        }
        if lease.probe {
            self.breaker.schedule_probe(concerns_provider, rules, now);
        }
        if concerns_provider {
            let (outcome, error, cause) = (reply.outcome.kind(), reply.label(), reply.cause());
            self.last_error = Some(LastError { at: now, message_id: message, outcome, error, cause });
        }
    }

    /// A receipt that hands a message back may say something of the provider too.
    pub(crate) fn observe_handback(
        &mut self,
        message: MessageId,
        receipt: &Receipt,
        rules: BreakerRules,
        now: Timestamp,
    ) {
        let ReceiptKind::Returned(why) = receipt.kind else { return };
        let outcome = match why {
            Handback::Passing => return,
            Handback::Throttled => {
                if self.held_until <= now {
                    self.hold(rules, now);
                }
                OutcomeKind::Throttled
            }
            Handback::Blocked => {
                self.breaker.open(BreakerCause::Blocked, rules, now);
                OutcomeKind::Blocked
            }
        };
        self.last_error = Some(LastError {
            at: now,
            message_id: message,
            outcome,
            error: "handed back".to_owned(),
            cause: receipt.cause(),
        });
    }

    fn hold(&mut self, rules: BreakerRules, now: Timestamp) {
        self.held_until = now + rules.gap(self.holds);
        self.holds = self.holds.saturating_add(1);
    }

    /// Lifts a pause. The operator has presumably mended something, so any probe goes at once.
    pub(crate) fn resume(&mut self, now: Timestamp) {
        self.pause = None;
        if let Breaker::Open { next_probe, .. } = &mut self.breaker {
            *next_probe = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    const RULES: BreakerRules = BreakerRules { failures: 3, probe_every: Duration::from_secs(30) };
    const RATE: Rate = Rate { per_second: 10.0, burst: 10 };

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_millis((1_000_000 + seconds) * 1000)
    }

    fn call(gate: &mut Gate, message: u128, probe: bool, reply: Reply, now: Timestamp) {
        let lease =
            Lease { attempt: 1, provider: "main".into(), started_at: now, until: now + Duration::from_secs(60), probe };
        gate.lease(&lease, RATE);
        let recipient = RecipientKey::of_text(&format!("player{}@example.com", message % 100));
        gate.observe((MessageId(Uuid::from_u128(message)), Some(recipient)), &lease, &reply, RULES, now);
    }

    fn failure() -> Reply {
        Reply::new(Outcome::Failed(Scope::Provider))
    }

    #[test]
    fn one_message_recipient_sender_or_country_never_opens_the_breaker() {
        let mut gate = Gate::default();
        (0..20).for_each(|second| call(&mut gate, 1, false, failure(), at(second)));
        (1..20).for_each(|n| call(&mut gate, 100 * n + 1, false, Reply::new(Outcome::Failed(Scope::Account)), at(20)));
        for scope in [Scope::Message, Scope::Recipient, Scope::Sender, Scope::Country] {
            (2..20).for_each(|id| call(&mut gate, id, false, Reply::new(Outcome::Failed(scope)), at(20)));
        }
        assert_eq!(gate.health(at(20)), Health::Healthy);
        (2..4).for_each(|id| call(&mut gate, id, false, Reply::new(Outcome::Failed(Scope::Account)), at(20)));
        assert_eq!(gate.health(at(20)), Health::Blocked);
    }

    #[test]
    fn only_a_check_that_was_failing_is_a_sign_of_life() {
        let mut gate = Gate::default();
        gate.observe_check(true, at(1));
        gate.observe_check(false, at(2));
        assert_eq!(gate.alive_at(), None);
        gate.observe_check(true, at(3));
        gate.observe_check(true, at(4));
        assert_eq!(gate.alive_at(), Some(at(3)));
    }

    #[test]
    fn probes_alternate_at_doubling_gaps_until_one_is_accepted() {
        let mut gate = Gate::default();
        (1..=3).for_each(|id| call(&mut gate, id, false, failure(), at(0)));
        let (mut now, mut seen) = (at(0), Vec::new());
        while seen.len() < 7 {
            let Allowance::Wait(Some(next)) = gate.allowance(RATE, now) else { panic!("the gate should be waiting") };
            seen.push((next.since(now).as_secs(), gate.allowance(RATE, next) == Allowance::Probe(ProbeChoice::Newest)));
            now = next;
            call(&mut gate, 1, true, failure(), now);
        }
        assert_eq!(seen, [(1, true), (2, false), (4, true), (8, false), (16, true), (30, false), (30, true)]);
        call(&mut gate, 1, true, Reply::new(Outcome::Accepted("c".into())), now);
        assert_eq!(gate.health(now), Health::Healthy);
    }

    #[test]
    fn a_hold_doubles_once_per_pause_and_obeys_retry_after_for_an_hour_at_most() {
        let mut gate = Gate::default();
        (1..=5).for_each(|id| call(&mut gate, id, false, Reply::new(Outcome::Throttled), at(0)));
        assert_eq!(gate.held_until(at(0)), Some(at(1)));
        call(&mut gate, 1, false, Reply::new(Outcome::Throttled), at(1));
        assert_eq!(gate.held_until(at(1)), Some(at(3)));
        call(&mut gate, 1, false, Reply::new(Outcome::Throttled).with_retry_after(Some(Duration::MAX)), at(3));
        assert_eq!(gate.held_until(at(3)), Some(at(3603)));
        assert!(!gate.is_worth_waiting_for(RULES, at(3)));
    }

    #[test]
    fn a_late_failed_probe_does_not_reopen_a_breaker_that_has_closed() {
        let mut gate = Gate::default();
        call(&mut gate, 1, true, failure(), at(0));
        assert_eq!(gate.health(at(0)), Health::Healthy);
    }
}
