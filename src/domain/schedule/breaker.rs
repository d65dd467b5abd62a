//! Stops sending to a provider that is down, and probes until it is back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::domain::rules::BreakerRules;
use crate::domain::rules::backoff::doubled;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;

pub(super) const FIRST_GAP: Duration = Duration::from_secs(1);

impl BreakerRules {
    /// The gap after `earlier` probes, or pauses, that did not help.
    pub(super) fn gap(self, earlier: u32) -> Duration {
        doubled(FIRST_GAP, earlier, self.probe_every)
    }
}

/// Why a breaker is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BreakerCause {
    /// The provider is in trouble.
    Failing,
    /// Our key, quota or configuration is.
    Blocked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Breaker {
    /// With a mark for each different recipient whose message has failed since the last success.
    Closed(Vec<Uuid>),
    Open {
        cause: BreakerCause,
        since: Timestamp,
        /// While a probe is out, this is the end of its lease.
        next_probe: Timestamp,
        probes: u32,
    },
}

impl Default for Breaker {
    fn default() -> Self {
        Self::Closed(Vec::new())
    }
}

/// Probes alternate, so that no one bad message can keep a breaker open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProbeChoice {
    Newest,
    TriedLongestAgo,
}

impl ProbeChoice {
    /// A probe may hang like the calls before it, so one with the fewest possible copies is taken.
    pub(crate) fn pick<'a>(self, candidates: impl Iterator<Item = &'a Message>) -> Option<&'a Message> {
        let copies = |message: &Message| message.progress.copies.len();
        match self {
            Self::Newest => candidates.min_by_key(|message| (copies(message), std::cmp::Reverse(message.id))),
            Self::TriedLongestAgo => candidates.min_by_key(|message| (copies(message), message.updated_at, message.id)),
        }
    }
}

impl Breaker {
    pub(super) fn fail(&mut self, recipient: Uuid, why: BreakerCause, rules: BreakerRules, now: Timestamp) {
        let Self::Closed(failed) = self else { return };
        if !failed.contains(&recipient) {
            failed.push(recipient);
        }
        if failed.len() >= rules.failures as usize {
            self.open(why, rules, now);
        }
    }

    pub(super) fn open(&mut self, why: BreakerCause, rules: BreakerRules, now: Timestamp) {
        match self {
            Self::Open { cause, .. } => *cause = why,
            Self::Closed(_) => *self = Self::Open { cause: why, since: now, next_probe: now + rules.gap(0), probes: 0 },
        }
    }

    pub(super) fn start_probe(&mut self, lease_until: Timestamp) {
        if let Self::Open { next_probe, probes, .. } = self {
            *next_probe = lease_until;
            *probes = probes.saturating_add(1);
        }
    }

    /// A probe that failed for a reason of its own said nothing of the provider, so the next goes soon.
    pub(super) fn schedule_probe(&mut self, told_of_provider: bool, rules: BreakerRules, now: Timestamp) {
        if let Self::Open { next_probe, probes, .. } = self {
            *next_probe = now + rules.gap(if told_of_provider { *probes } else { 0 });
        }
    }
}
