//! Stops sending to a provider that is down, and probes until it is back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::backoff::doubled;
use crate::domain::ids::MessageId;
use crate::domain::message::Message;
use crate::domain::time::Timestamp;

const FIRST_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct BreakerRules {
    pub(crate) failures: u32,
    pub(crate) probe_every: Duration,
}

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
    /// With the different messages that have failed since the last success.
    Closed(Vec<MessageId>),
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
    pub(crate) fn pick<'a>(self, candidates: impl Iterator<Item = &'a Message>) -> Option<&'a Message> {
        match self {
            Self::Newest => candidates.max_by_key(|message| message.id),
            Self::TriedLongestAgo => candidates.min_by_key(|message| (message.updated_at, message.id)),
        }
    }
}

impl Breaker {
    pub(super) fn fail(&mut self, message: MessageId, rules: BreakerRules, now: Timestamp) {
        let Self::Closed(failed) = self else { return };
        if !failed.contains(&message) {
            failed.push(message);
        }
        if failed.len() >= rules.failures as usize {
            self.open(BreakerCause::Failing, rules, now);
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

    pub(super) fn schedule_probe(&mut self, rules: BreakerRules, now: Timestamp) {
        if let Self::Open { next_probe, probes, .. } = self {
            *next_probe = now + rules.gap(*probes);
        }
    }
}
