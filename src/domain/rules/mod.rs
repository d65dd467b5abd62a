//! The configured policy that decisions are made under.

pub(crate) mod backoff;
mod carriers;
pub(crate) mod facade;
mod routes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use self::backoff::Backoff;
use self::facade::FacadeRules;
pub(crate) use self::routes::{RoutingRule, Traffic};
use super::ids::{ProviderName, Source};
use super::message::needs::Abilities;
use super::message::rendering::Templates;
use super::time::Timestamp;
use super::vocabulary::{Channel, Topic};

/// Everything in the configuration that a decision can depend on.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) facade: FacadeRules,
    pub(crate) templates: Option<Arc<dyn Templates>>,
    pub(crate) providers: BTreeMap<ProviderName, ProviderRules>,
    pub(crate) routes: BTreeMap<Channel, Vec<ProviderName>>,
    /// The first that matches is used in place of the channel's route.
    pub(crate) routing: Vec<RoutingRule>,
    pub(crate) retry: RetryRules,
    pub(crate) breaker: BreakerRules,
    pub(crate) lease: Duration,
    pub(crate) queued_after: Duration,
    pub(crate) give_up_after: Duration,
    pub(crate) replay: ReplayRules,
    pub(crate) retention: RetentionRules,
    pub(crate) subscribers: Vec<Subscriber>,
    /// `None` keeps the audit trail for ever.
    pub(crate) audit_kept_for: Option<Duration>,
    /// With no final slash.
    pub(crate) public_url: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProviderRules {
    pub(crate) abilities: Abilities,
    /// The sender of a message that names none, where the settings give it.
    pub(crate) from: Option<String>,
    pub(crate) rate: Rate,
    pub(crate) concurrency: usize,
    pub(crate) timeout: Duration,
    /// Whether a message that never gets a receipt is sent once more before we give up.
    pub(crate) resends_unconfirmed: bool,
}

/// Calls a second, and how many may be made at once after a quiet spell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub(crate) per_second: f64,
    pub(crate) burst: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BreakerRules {
    pub(crate) failures: u32,
    pub(crate) probe_every: Duration,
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

impl ReplayRules {
    /// When the message at `index` of a batch is due. The index past the last one starts the next batch.
    pub(crate) fn due(self, batch_start: Timestamp, index: usize) -> Timestamp {
        batch_start + self.duration(index as u64)
    }

    /// How long replaying `count` messages takes while the provider stays healthy.
    pub(crate) fn duration(self, count: u64) -> Duration {
        self.stagger.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX))
    }
}

/// How long after a message closes its content, and the message itself, are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeptFor {
    pub(crate) content: Duration,
    pub(crate) messages: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct RetentionRules {
    pub(crate) usual: KeptFor,
    pub(crate) sources: BTreeMap<Source, KeptFor>,
}

impl RetentionRules {
    pub(crate) fn of(&self, source: &Source) -> KeptFor {
        *self.sources.get(source).unwrap_or(&self.usual)
    }

    /// How long every message is on record, whatever its source.
    pub(crate) fn shortest(&self) -> Duration {
        self.sources.values().map(|own| own.messages).fold(self.usual.messages, Duration::min)
    }
}

/// An application that is called back when a message closes.
#[derive(Clone, Debug)]
pub(crate) struct Subscriber {
    pub(crate) name: String,
    /// `None` means every source.
    pub(crate) sources: Option<Vec<Source>>,
    /// What it is told of besides closings.
    pub(crate) also: Vec<Topic>,
}

impl Subscriber {
    /// A closing has no topic. A reply that answers no known message has no source, and could be anyone's business,
    /// so it goes only to those who hear about every source.
    pub(crate) fn hears_about(&self, topic: Option<Topic>, source: Option<&Source>) -> bool {
        topic.is_none_or(|topic| self.also.contains(&topic))
            && self.sources.as_ref().is_none_or(|wanted| source.is_some_and(|source| wanted.contains(source)))
    }
}

impl Rules {
    /// The tokens that one call takes, for a message with this many parts beyond one.
    pub(crate) fn cost(&self, provider: &ProviderName, extra_parts: usize) -> usize {
        // More than any message has, in case a stored count is damaged.
        const MOST: usize = 256;
        1 + self.abilities(provider).filter(|able| able.counts_parts).map_or(0, |_| extra_parts.min(MOST))
    }

    pub(crate) fn abilities(&self, provider: &ProviderName) -> Option<&Abilities> {
        self.providers.get(provider).map(|rules| &rules.abilities)
    }

    /// How long a last copy is saved for a provider that shows no sign of life.
    pub(crate) fn last_copy_saved_for(&self) -> Duration {
        self.breaker.probe_every.saturating_mul(20)
    }
}

#[cfg(test)]
impl Rules {
    /// The default settings, with gateways named `main` and `backup` on every route.
    pub(crate) fn example() -> Self {
        let names = [ProviderName::from("main"), ProviderName::from("backup")];
        let provider = ProviderRules {
            abilities: Abilities::new(Channel::ALL, super::message::needs::Needs::EVERYTHING),
            from: None,
            rate: Rate { per_second: 50.0, burst: 50 },
            concurrency: 32,
            timeout: Duration::from_secs(10),
            resends_unconfirmed: false,
        };
        Self {
            facade: FacadeRules { production: true, ..FacadeRules::default() },
            templates: None,
            providers: names.iter().map(|name| (name.clone(), provider.clone())).collect(),
            routes: Channel::ALL.iter().map(|channel| (*channel, names.to_vec())).collect(),
            routing: Vec::new(),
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
                usual: KeptFor { content: Duration::from_hours(7 * 24), messages: Duration::from_hours(90 * 24) },
                sources: BTreeMap::new(),
            },
            subscribers: Vec::new(),
            audit_kept_for: None,
            public_url: None,
        }
    }
}
