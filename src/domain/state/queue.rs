//! What an open message is waiting for.

use super::copies::Avoided;
use crate::domain::ids::{ProviderName, Source};
use crate::domain::message::country::Country;
use crate::domain::message::needs::Needs;
use crate::domain::rules::{Rules, Traffic};
use crate::domain::vocabulary::{Channel, Priority};

/// Messages that routing, and any provider, would treat alike.
///
/// A waiting message belongs to a lane, never to a provider. The provider is chosen for the whole
/// lane at each claim, so failover, and a change of routes, move a backlog without a write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lane {
    pub(crate) priority: Priority,
    pub(crate) channel: Channel,
    pub(crate) source: Source,
    pub(crate) country: Option<Country>,
    pub(crate) needs: Needs,
    /// The providers that have a rendering of its messages. Empty if all are sent the same.
    pub(crate) only_through: Vec<ProviderName>,
    /// How far along the route to start, for a message that kept failing on the first provider.
    pub(crate) detour: u8,
    pub(crate) avoided: Avoided,
}

impl Lane {
    /// That of a message which needs nothing special of a provider, and has not been tried.
    pub(crate) fn plain(Traffic { channel, priority, source, country }: Traffic<'_>) -> Self {
        let (needs, only_through, detour, avoided) = Default::default();
        Self { priority, channel, source: source.clone(), country, needs, only_through, detour, avoided }
    }

    pub(crate) fn route<'a>(&self, rules: &'a Rules) -> &'a [ProviderName] {
        let Self { channel, priority, ref source, country, .. } = *self;
        rules.route(Traffic { channel, priority, source, country })
    }

    /// The providers that can carry its messages, in the order in which they are preferred.
    pub(crate) fn carriers<'a>(&self, rules: &'a Rules) -> impl Iterator<Item = &'a ProviderName> + use<'a> {
        let (route, needs) = (self.route(rules), self.needs);
        let rotated = route.iter().cycle().skip(usize::from(self.detour)).take(route.len());
        let only = self.only_through.clone();
        let rotated = rotated.filter(move |name| only.is_empty() || only.contains(name));
        rotated.filter(move |name| rules.abilities(name).is_some_and(|able| needs.unmet_by(able.carries).is_none()))
    }
}

/// The line that an open message stands in. Each is ordered by the message's due time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Queue {
    /// For a sender; due at `send_at` or the end of its backoff.
    Send(Lane),
    /// To ask the provider whether an unknown attempt arrived; due when the grace ends.
    Inquiry,
    /// For its sender's result; due when the lease lapses.
    Leased,
    /// For a receipt; its due time is when the provider accepted it.
    Receipt,
    /// For a receipt that is late; due at the next lookup.
    FollowUp,
}
