//! Which providers a message may go through: the first `[[routing]]` rule that matches, or else `[routes]`.

use std::sync::LazyLock;

use super::Rules;
use crate::domain::ids::{ProviderName, Source};
use crate::domain::message::country::Country;
use crate::domain::vocabulary::{Channel, Priority};

/// A source that no list has. It stands for all that a rule without a list matches.
static UNLISTED: LazyLock<Source> = LazyLock::new(|| "".into());

/// All that routing asks of a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traffic<'a> {
    pub(crate) channel: Channel,
    pub(crate) priority: Priority,
    pub(crate) source: &'a Source,
    pub(crate) country: Option<Country>,
}

/// A condition that is `None` matches everything.
#[derive(Clone, Debug)]
pub(crate) struct RoutingRule {
    pub(crate) channel: Channel,
    pub(crate) priorities: Option<Vec<Priority>>,
    pub(crate) sources: Option<Vec<Source>>,
    pub(crate) countries: Option<Vec<Country>>,
    pub(crate) providers: Vec<ProviderName>,
}

impl RoutingRule {
    fn matches(&self, traffic: Traffic<'_>) -> bool {
        self.channel == traffic.channel
            && self.priorities.as_ref().is_none_or(|listed| listed.contains(&traffic.priority))
            && self.sources.as_ref().is_none_or(|listed| listed.contains(traffic.source))
            && self.countries.as_ref().is_none_or(|listed| traffic.country.is_some_and(|it| listed.contains(&it)))
    }

    /// Whether the `earlier` rules, alone or together, take every message that this one matches.
    pub(crate) fn is_covered_by(&self, earlier: &[Self]) -> bool {
        Priority::ALL.iter().all(|priority| self.example(*priority, earlier).is_none())
    }

    /// Some message with this priority that it matches, and that no `earlier` rule takes.
    fn example(&self, priority: Priority, earlier: &[Self]) -> Option<Traffic<'_>> {
        let sources = self.sources.as_deref().unwrap_or(std::slice::from_ref(&UNLISTED));
        let countries = self.countries.as_ref().map_or(vec![None], |listed| listed.iter().copied().map(Some).collect());
        let traffic = sources.iter().flat_map(|source| {
            countries.iter().map(move |&country| Traffic { channel: self.channel, priority, source, country })
        });
        let own = |traffic: &Traffic<'_>| !earlier.iter().any(|rule| rule.matches(*traffic));
        traffic.take_while(|traffic| self.matches(*traffic)).find(own)
    }
}

impl Rules {
    /// The providers for this traffic, in the order in which they are preferred.
    pub(crate) fn route(&self, traffic: Traffic<'_>) -> &[ProviderName] {
        match self.routing.iter().find(|rule| rule.matches(traffic)) {
            Some(rule) => &rule.providers,
            None => self.default_route(traffic.channel),
        }
    }

    /// A message for each route that some message could take, at each priority.
    pub(crate) fn example_traffic(&self) -> Vec<Traffic<'_>> {
        let mut examples = Vec::new();
        for &priority in Priority::ALL {
            let plain = |&channel| Traffic { channel, priority, source: &UNLISTED, country: None };
            examples.extend(Channel::ALL.iter().map(plain));
            let rules = self.routing.iter().enumerate();
            examples.extend(rules.filter_map(|(place, rule)| rule.example(priority, self.routing.get(..place)?)));
        }
        examples
    }

    pub(crate) fn default_route(&self, channel: Channel) -> &[ProviderName] {
        self.routes.get(&channel).map_or(&[], Vec::as_slice)
    }

    fn all_routes(&self) -> impl Iterator<Item = (Channel, &Vec<ProviderName>)> {
        let by_rule = self.routing.iter().map(|rule| (rule.channel, &rule.providers));
        self.routes.iter().map(|(channel, route)| (*channel, route)).chain(by_rule)
    }

    /// Whether any of this channel's messages may go to this provider.
    pub(crate) fn serves(&self, provider: &ProviderName, channel: Channel) -> bool {
        self.all_routes().any(|(on, route)| on == channel && route.contains(provider))
    }

    pub(crate) fn share_a_route(&self, one: &ProviderName, other: &ProviderName) -> bool {
        one != other && self.all_routes().any(|(_, route)| route.contains(one) && route.contains(other))
    }

    /// The environment filter stops messages, and no callbacks.
    pub(crate) fn posts_callbacks_outside_production(&self) -> bool {
        !self.facade.production && !self.subscribers.is_empty()
    }

    /// Whether this channel's messages can go to real people, and so must pass the environment filter.
    pub(crate) fn reaches_people(&self, channel: Channel) -> bool {
        self.providers.iter().any(|(name, provider)| provider.abilities.reaches_people && self.serves(name, channel))
    }
}
