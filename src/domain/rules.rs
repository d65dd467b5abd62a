//! The configured policy that decisions are made under.

use std::collections::BTreeMap;
use std::time::Duration;

use super::backoff::Backoff;
use super::flow::{BreakerRules, Rate};
use super::ids::{ProviderName, Source};
use super::needs::{Abilities, Needs};
use super::queue::Lane;
use super::screening::Screen;
use super::vocabulary::Channel;

/// Everything in the configuration that a decision can depend on.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) screen: Screen,
    pub(crate) providers: BTreeMap<ProviderName, ProviderRules>,
    pub(crate) routes: BTreeMap<Channel, Vec<ProviderName>>,
    pub(crate) retry: RetryRules,
    pub(crate) breaker: BreakerRules,
    pub(crate) lease: Duration,
    pub(crate) queued_after: Duration,
    pub(crate) give_up_after: Duration,
    pub(crate) replay: ReplayRules,
    pub(crate) retention: RetentionRules,
    pub(crate) subscribers: Vec<Subscriber>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProviderRules {
    pub(crate) abilities: Abilities,
    pub(crate) rate: Rate,
    pub(crate) concurrency: usize,
    pub(crate) timeout: Duration,
    /// Whether a message that never gets a receipt is sent once more before we give up.
    pub(crate) resends_unconfirmed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryRules {
    pub(crate) max_attempts: u32,
    pub(crate) max_copies: u32,
    pub(crate) max_age: Duration,
    pub(crate) transport_retries: u32,
    pub(crate) unknown_grace: Duration,
    pub(crate) backoff: Backoff,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplayRules {
    pub(crate) batch_size: u32,
    pub(crate) stagger: Duration,
    pub(crate) max_replays: u32,
}

/// How long after a message closes its content, and the message itself, are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetentionRules {
    pub(crate) content: Duration,
    pub(crate) messages: Duration,
}

/// An application that is called back when a message closes.
#[derive(Clone, Debug)]
pub(crate) struct Subscriber {
    pub(crate) name: String,
    /// `None` means every source.
    pub(crate) sources: Option<Vec<Source>>,
}

impl Subscriber {
    pub(crate) fn hears_about(&self, source: Option<&Source>) -> bool {
        self.sources.as_ref().is_none_or(|wanted| source.is_some_and(|source| wanted.contains(source)))
    }
}

impl Rules {
    pub(crate) fn abilities(&self, provider: &ProviderName) -> Option<&Abilities> {
        self.providers.get(provider).map(|rules| &rules.abilities)
    }

    pub(crate) fn route(&self, channel: Channel) -> &[ProviderName] {
        self.routes.get(&channel).map_or(&[], Vec::as_slice)
    }

    fn carries(&self, provider: &ProviderName, needs: Needs) -> bool {
        self.abilities(provider).is_some_and(|abilities| needs.unmet_by(abilities.carries).is_none())
    }

    /// The providers that can carry a lane's messages, in the order in which they are preferred.
    pub(crate) fn carriers(&self, lane: Lane) -> impl Iterator<Item = &ProviderName> {
        let route = self.route(lane.channel);
        let rotated = route.iter().cycle().skip(usize::from(lane.detour)).take(route.len());
        rotated.filter(move |provider| self.carries(provider, lane.needs))
    }

    pub(crate) fn share_a_route(&self, one: &ProviderName, other: &ProviderName) -> bool {
        one != other && self.routes.values().any(|route| route.contains(one) && route.contains(other))
    }

    /// Whether this channel's messages go to real people, and so must pass the environment filter.
    pub(crate) fn reaches_people(&self, channel: Channel) -> bool {
        self.route(channel).iter().filter_map(|name| self.abilities(name)).any(|abilities| abilities.reaches_people)
    }
}

#[cfg(test)]
impl Rules {
    /// The default settings, with gateways named `main` and `backup` on every route.
    pub(crate) fn example() -> Self {
        let names = [ProviderName::from("main"), ProviderName::from("backup")];
        let provider = ProviderRules {
            abilities: Abilities::new(Channel::ALL, Needs::EVERYTHING),
            rate: Rate { per_second: 50.0, burst: 50 },
            concurrency: 32,
            timeout: Duration::from_secs(10),
            resends_unconfirmed: false,
        };
        Self {
            screen: Screen { production: true, ..Screen::default() },
            providers: names.iter().map(|name| (name.clone(), provider.clone())).collect(),
            routes: Channel::ALL.iter().map(|channel| (*channel, names.to_vec())).collect(),
            retry: RetryRules {
                max_attempts: 50,
                max_copies: 3,
                max_age: Duration::from_hours(72),
                transport_retries: 2,
                unknown_grace: Duration::from_secs(30),
                backoff: Backoff::default(),
            },
            breaker: BreakerRules { failures: 5, probe_every: Duration::from_secs(30) },
            lease: Duration::from_secs(60),
            queued_after: Duration::from_mins(15),
            give_up_after: Duration::from_hours(72),
            replay: ReplayRules { batch_size: 100, stagger: Duration::from_millis(200), max_replays: 3 },
            retention: RetentionRules {
                content: Duration::from_hours(7 * 24),
                messages: Duration::from_hours(90 * 24),
            },
            subscribers: Vec::new(),
        }
    }
}
