//! How long a replay's messages will take to leave.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{NextStep, Replay};
use crate::domain::ids::ProviderName;
use crate::domain::schedule::Routing;
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;

/// What the routes and rates allow, as they stand and with no other traffic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pace {
    /// Once nothing holds it.
    pub(crate) takes: Duration,
    /// Providers that some of its messages wait for, since none on their route takes calls.
    pub(crate) held_by: BTreeSet<ProviderName>,
}

impl Pace {
    /// For `count` messages that the stagger spreads over `staggered`, and that fall into lanes in these proportions.
    fn new(count: u64, staggered: Duration, lanes: &[(Lane, u64)], routing: Routing<'_, '_>) -> Self {
        let (mut shares, mut held_by) = (BTreeMap::<_, f64>::new(), BTreeSet::new());
        let all: f64 = lanes.iter().map(|(_, share)| *share as f64).sum();
        for (lane, share) in lanes {
            if !routing.has_healthy_carrier(lane) {
                let waits_for = |provider| routing.assigned(lane).is_none_or(|assigned| assigned == provider);
                held_by.extend(routing.carriers(lane).filter(|provider| waits_for(*provider)).cloned());
            }
            if let Some(provider) = routing.assigned(lane).or_else(|| routing.carriers(lane).next()) {
                *shares.entry(provider).or_default() += *share as f64 / all;
            }
        }
        let at_its_rate = |(provider, share): (&ProviderName, f64)| {
            let seconds = count as f64 * share / routing.rules.providers.get(provider)?.rate.per_second;
            Duration::try_from_secs_f64(seconds).ok()
        };
        Self { takes: shares.into_iter().filter_map(at_its_rate).fold(staggered, Duration::max), held_by }
    }

    /// Of a replay of `count` messages that has yet to start.
    pub(crate) fn of_new(count: u64, lanes: &[(Lane, u64)], routing: Routing<'_, '_>) -> Self {
        Self::new(count, routing.rules.replay.duration(count), lanes, routing)
    }

    /// Of the messages that a replay has yet to have tried.
    pub(crate) fn of_rest(replay: &Replay, lanes: &[(Lane, u64)], routing: Routing<'_, '_>) -> Self {
        let this_batch = replay.next_batch_at.unwrap_or_default().since(routing.now);
        let staggered = routing.rules.replay.duration(replay.unreleased()).saturating_add(this_batch);
        Self::new(replay.unreleased().saturating_add(replay.outcomes.waiting), staggered, lanes, routing)
    }
}

impl Replay {
    /// Whether later replays wait for it. They do not while it waits for a provider, or for its last calls.
    pub(crate) fn holds_turn(&self, pace: &Pace, now: Timestamp) -> bool {
        match self.next_step(now) {
            NextStep::Take | NextStep::WaitUntil(_) => true,
            NextStep::Release => self.unreleased() > 0 && pace.held_by.is_empty(),
            NextStep::GiveBack | NextStep::Nothing => false,
        }
    }
}
