//! All that instances share about one provider: its pauses, its breaker and when it was last heard from.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::breaker::{Breaker, BreakerCause, FIRST_GAP, ProbeChoice};
use crate::domain::attempt::{Lease, Outcome, OutcomeKind, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::Handback;
use crate::domain::rules::BreakerRules;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

const LONGEST_HOLD: Duration = Duration::from_hours(1);

pub(crate) type ProviderStates = BTreeMap<ProviderName, ProviderState>;

/// One provider's shared state. It is stored as JSON under these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProviderState {
    breaker: Breaker,
    /// The provider asked for no calls until then.
    held_until: Timestamp,
    /// Holds since the last success, which sets the length of the next.
    holds: u32,
    pub(crate) pause: Option<Pause>,
    /// When a pause was last lifted.
    pub(crate) resumed_at: Option<Timestamp>,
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
    /// How often a pause, a hold or an open breaker has begun. The store counts them.
    #[serde(skip)]
    pub(crate) stops: u64,
    /// What a later version wrote.
    #[serde(flatten)]
    from_later_versions: serde_json::Map<String, serde_json::Value>,
}

/// News of a provider.
#[derive(Clone, Debug)]
pub(crate) enum Observation {
    /// `recipient` is `None` once erased.
    Call {
        message: MessageId,
        recipient: Option<RecipientKey>,
        lease: Lease,
        reply: Reply,
    },
    /// A receipt that handed a message back.
    Handback {
        message: MessageId,
        why: Handback,
        cause: Option<Cause>,
    },
    Webhook,
    /// How a read-only check ended.
    Check {
        passed: bool,
    },
}

/// An operator's order to send nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Pause {
    pub(crate) reason: String,
    pub(crate) by: Actor,
    pub(crate) at: Timestamp,
}

impl Pause {
    /// The reasons that Remito writes itself.
    pub(crate) const NO_REASON: &str = "no reason given";
    pub(crate) const STATE_LOST: &str = "it was paused, and its stored state could not be read";

    /// Tells it from any other pause of the same provider.
    pub(crate) fn mark(&self) -> String {
        // One that stands in for a lost state has the time at which it was read.
        let at = if self.reason == Self::STATE_LOST { String::new() } else { self.at.to_string() };
        hex::encode(&text::digest(&[&at, self.by.as_str(), &self.reason])[..8])
    }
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

/// What a provider may be sent now, as far as its health goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowance {
    Calls,
    Probe(ProbeChoice),
    /// Nothing until then, or until an operator says so.
    Wait(Option<Timestamp>),
}

impl ProviderState {
    pub(crate) fn health(&self, now: Timestamp) -> Health {
        if self.pause.is_some() { Health::Paused } else { self.health_but_for_pause(now) }
    }

    pub(crate) fn health_but_for_pause(&self, now: Timestamp) -> Health {
        match self.breaker {
            Breaker::Open { cause: BreakerCause::Blocked, .. } => Health::Blocked,
            Breaker::Open { cause: BreakerCause::Failing, .. } => Health::Failing,
            Breaker::Closed(_) if self.held_until > now => Health::Throttled,
            Breaker::Closed(_) => Health::Healthy,
        }
    }

    /// Its last failure, if it has accepted no message since. A closed breaker does not show that it works: with few
    /// messages one never opens, and with none left it closes.
    pub(crate) fn standing_error(&self) -> Option<&LastError> {
        let failed_since_success = self.breaker != Breaker::default();
        self.last_error.as_ref().filter(|error| match Some(error.at).cmp(&self.last_accepted_at) {
            Ordering::Equal => failed_since_success,
            order => order.is_gt(),
        })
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

    pub(crate) fn takes_calls(&self, now: Timestamp) -> bool {
        self.health(now) == Health::Healthy
    }

    pub(super) fn allowance(&self, now: Timestamp) -> Allowance {
        match self.breaker {
            _ if self.pause.is_some() => Allowance::Wait(None),
            Breaker::Open { next_probe, .. } if next_probe.max(self.held_until) > now => {
                Allowance::Wait(Some(next_probe.max(self.held_until)))
            }
            Breaker::Open { probes, .. } if probes % 2 == 0 => Allowance::Probe(ProbeChoice::Newest),
            Breaker::Open { .. } => Allowance::Probe(ProbeChoice::TriedLongestAgo),
            Breaker::Closed(_) if self.held_until > now => Allowance::Wait(Some(self.held_until)),
            Breaker::Closed(_) => Allowance::Calls,
        }
    }

    /// When a critical message with nowhere else to go may probe: at once, but once a second at most.
    pub(super) fn urgent_probe_at(&self) -> Option<Timestamp> {
        self.open_breaker().filter(|_| self.pause.is_none())?;
        Some((self.last_probe_at + FIRST_GAP).max(self.held_until))
    }

    /// Whether it forbids calls that `earlier` allowed, so that no lease may be taken on the strength of that.
    pub(crate) fn stops_more_than(&self, earlier: &Self) -> bool {
        self.pause.is_some() && earlier.pause.is_none()
            || self.open_breaker().is_some() && earlier.open_breaker().is_none()
            || self.held_until > earlier.held_until
    }

    /// Whether it differs in more than when the provider was last heard from.
    pub(crate) fn differs_in_health(&self, other: &Self) -> bool {
        let Self { last_accepted_at, last_webhook_at, .. } = *other;
        Self { last_accepted_at, last_webhook_at, ..self.clone() } != *other
    }

    /// Adds when any instance last had a message accepted, and a webhook. A success is not written to the state
    /// by an instance that knew of no failure, so here it ends the failures that came before it.
    pub(crate) fn heard_from(&mut self, accepted_at: Option<Timestamp>, webhook_at: Option<Timestamp>) {
        self.last_accepted_at = self.last_accepted_at.max(accepted_at);
        self.last_webhook_at = self.last_webhook_at.max(webhook_at);
        if self.last_error.as_ref().is_some_and(|error| Some(error.at) < self.last_accepted_at) {
            self.breaker = Breaker::default();
        }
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

    pub(crate) fn start_probe(&mut self, lease: &Lease) {
        self.breaker.start_probe(lease.until);
        self.last_probe_at = lease.started_at;
    }

    /// With nothing left to probe with, there is nothing for an open breaker to protect.
    pub(crate) fn close_idle_breaker(&mut self) {
        self.breaker = Breaker::default();
    }

    pub(crate) fn observe(&mut self, observation: &Observation, rules: BreakerRules, now: Timestamp) {
        match observation {
            Observation::Call { message, recipient, lease, reply } => {
                self.observe_call((*message, *recipient), lease, reply, rules, now);
            }
            Observation::Handback { message, why, cause } => self.observe_handback(*message, *why, *cause, rules, now),
            Observation::Webhook => self.last_webhook_at = self.last_webhook_at.max(Some(now)),
            Observation::Check { passed } => self.observe_check(*passed, now),
        }
    }

    /// A check that passed all along says nothing, since it passed while calls hung too.
    fn observe_check(&mut self, passed: bool, now: Timestamp) {
        if std::mem::replace(&mut self.check_failing, !passed) && passed {
            self.recovered_at = Some(now);
        }
    }

    fn observe_call(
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
    fn observe_handback(
        &mut self,
        message: MessageId,
        why: Handback,
        cause: Option<Cause>,
        rules: BreakerRules,
        now: Timestamp,
    ) {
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
        self.last_error =
            Some(LastError { at: now, message_id: message, outcome, error: "handed back".to_owned(), cause });
    }

    fn hold(&mut self, rules: BreakerRules, now: Timestamp) {
        self.held_until = now + rules.gap(self.holds);
        self.holds = self.holds.saturating_add(1);
    }

    /// Lifts a pause. The operator has presumably mended something, so any probe goes at once.
    pub(crate) fn resume(&mut self, now: Timestamp) {
        self.resumed_at = self.pause.take().map(|_| now).or(self.resumed_at);
        if let Breaker::Open { next_probe, .. } = &mut self.breaker {
            *next_probe = now;
        }
    }
}

#[cfg(test)]
mod tests;
