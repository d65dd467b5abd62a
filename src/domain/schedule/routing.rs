//! Failover: which provider a lane's messages go to now, and which of them are due there.

use std::time::Duration;

use super::provider_state::{Health, ProviderState, ProviderStates};
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::state::Message;
use crate::domain::state::copies::LastResort;
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// The routes as they stand at one instant.
#[derive(Clone, Copy)]
pub(crate) struct Routing<'a, 'g> {
    pub(crate) rules: &'a Rules,
    pub(crate) providers: &'g ProviderStates,
    pub(crate) now: Timestamp,
}

impl<'a> Routing<'a, '_> {
    fn is_healthy(self, provider: &ProviderName) -> bool {
        self.providers.get(provider).is_none_or(|state| state.health(self.now) == Health::Healthy)
    }

    /// Whether messages go to the next provider on their route, and do not wait for this one.
    pub(crate) fn passes_over(self, provider: &ProviderName) -> bool {
        self.providers.get(provider).is_some_and(|state| !state.is_worth_waiting_for(self.rules.breaker, self.now))
    }

    fn avoids(self, lane: &Lane, provider: &ProviderName) -> bool {
        lane.avoided.places != 0 && lane.avoided.includes(lane.route(self.rules), provider)
    }

    pub(crate) fn alive_at(self, provider: &ProviderName) -> Option<Timestamp> {
        self.providers.get(provider).and_then(ProviderState::alive_at)
    }

    /// The providers that may be called for a lane, in the order of its route.
    pub(crate) fn carriers(self, lane: &Lane) -> impl Iterator<Item = &'a ProviderName> {
        let barred = move |provider| lane.avoided.last_resort == LastResort::Never && self.avoids(lane, provider);
        lane.carriers(self.rules).filter(move |provider| !barred(provider))
    }

    /// The first provider on the route that is neither open nor paused for long. One that holds no
    /// possible copy comes first, and `critical` waits out no pause while another is healthy.
    pub(crate) fn assigned(self, lane: &Lane) -> Option<&'a ProviderName> {
        self.carriers(lane).filter(|provider| !self.passes_over(provider)).min_by_key(|provider| {
            let (avoided, saved) = (self.avoids(lane, provider), lane.avoided.last_resort == LastResort::OnceAlive);
            let would_wait = lane.priority == Priority::Critical && !self.is_healthy(provider);
            let seen_alive = self.alive_at(provider).filter(|_| avoided && saved);
            (avoided && saved, would_wait, avoided, std::cmp::Reverse(seen_alive))
        })
    }

    /// The latest due time of a message in this lane that may go to `provider` now.
    ///
    /// A saved last copy is due when its saving ends. It goes sooner to a healthy provider that holds
    /// no copy, or once the provider has been seen to work, and neither takes a write.
    pub(crate) fn due_by(self, lane: &Lane, provider: &ProviderName, probe: bool) -> Timestamp {
        match lane.avoided.last_resort {
            LastResort::OnceAlive if !probe && !self.avoids(lane, provider) => Timestamp::LATEST,
            LastResort::OnceAlive => self.alive_at(provider).map_or(self.now, |alive_at| {
                self.now.max(alive_at + self.rules.last_copy_saved_for() - Duration::from_millis(1))
            }),
            LastResort::AtOnce | LastResort::Never => self.now,
        }
    }

    /// For a critical lane with no provider to go to: the open one that it may probe soonest, and when.
    pub(crate) fn urgent_probe(self, lane: &Lane) -> Option<(Timestamp, &'a ProviderName)> {
        if lane.priority != Priority::Critical || self.assigned(lane).is_some() {
            return None;
        }
        let ready = |name| Some((self.providers.get(name)?.urgent_probe_at()?, name));
        self.carriers(lane).filter_map(ready).min_by_key(|(at, _)| *at)
    }

    /// Whether a message in this lane would be sent now, as a replay needs to know.
    pub(crate) fn has_healthy_carrier(self, lane: &Lane) -> bool {
        self.assigned(lane).is_some_and(|provider| self.is_healthy(provider))
    }

    /// Whether a message may be `provider`'s probe. One that has failed there is left to a backup that
    /// would take it: probes choose first, so it would otherwise fail there for the whole outage. Nor
    /// is a message that may have left risked on a probe, or a critical one held up by it.
    pub(crate) fn may_probe(self, provider: &ProviderName, message: &Message) -> bool {
        let better_off_elsewhere = message.provider.as_ref() == Some(provider)
            || !message.progress.copies.is_empty()
            || message.priority == Priority::Critical;
        message.can_probe(self.now) && !(better_off_elsewhere && self.assigned(&message.lane()).is_some())
    }

    /// Whether a lane with this head may hold a message for `provider`'s probe.
    pub(crate) fn could_probe_with(self, lane: &Lane, head: Timestamp, provider: &ProviderName) -> bool {
        self.carriers(lane).any(|carrier| carrier == provider) && head <= self.probe_horizon(lane, provider)
    }

    /// The latest due time of a message in this lane that could be a probe. Anything later is
    /// scheduled or saved, and not backing off.
    pub(crate) fn probe_horizon(self, lane: &Lane, provider: &ProviderName) -> Timestamp {
        let retry = self.rules.retry;
        match lane.avoided.last_resort {
            LastResort::OnceAlive => self.due_by(lane, provider, true),
            _ => self.now + retry.backoff.longest().max(retry.unknown_grace).max(self.rules.lease),
        }
    }

    /// Whether a backup is carrying `provider`'s traffic, so that the next message to arrive will be its probe.
    pub(crate) fn is_diverted(self, provider: &ProviderName) -> bool {
        self.providers.iter().any(|(other, state)| {
            self.rules.share_a_route(provider, other)
                && state.last_accepted_at.is_some_and(|at| self.now < at + self.rules.breaker.probe_every)
        })
    }
}
