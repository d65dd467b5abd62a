//! Failover: which provider a lane's messages go to now.

use super::gate::{Gates, Health};
use crate::domain::ids::ProviderName;
use crate::domain::message::Message;
use crate::domain::queue::Lane;
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;

/// The first provider on the route that can carry the lane and is neither open nor paused for long.
pub(crate) fn assigned_provider<'a>(
    rules: &'a Rules,
    gates: &Gates,
    lane: Lane,
    now: Timestamp,
) -> Option<&'a ProviderName> {
    rules
        .carriers(lane)
        .find(|provider| gates.get(*provider).is_none_or(|gate| gate.is_worth_waiting_for(rules.breaker, now)))
}

/// Whether a message in this lane would be sent now, as a replay needs to know.
pub(crate) fn has_healthy_carrier(rules: &Rules, gates: &Gates, lane: Lane, now: Timestamp) -> bool {
    assigned_provider(rules, gates, lane, now)
        .is_some_and(|provider| gates.get(provider).is_none_or(|gate| gate.health(now) == Health::Healthy))
}

/// Whether a message may be `provider`'s probe. One that has just failed there is left to a backup
/// that would take it: probes choose first, so it would otherwise fail there for the whole outage.
pub(crate) fn may_probe(
    rules: &Rules,
    gates: &Gates,
    provider: &ProviderName,
    message: &Message,
    now: Timestamp,
) -> bool {
    let failed_there = message.provider.as_ref() == Some(provider);
    message.can_probe(now) && !(failed_there && assigned_provider(rules, gates, message.lane(), now).is_some())
}

/// The latest due time of a message that could be a probe. Anything later is scheduled, not backing off.
pub(crate) fn probe_horizon(rules: &Rules, now: Timestamp) -> Timestamp {
    now + rules.retry.backoff.longest().max(rules.retry.unknown_grace).max(rules.lease)
}

/// Whether a backup is carrying `provider`'s traffic, so that the next message to arrive will be its probe.
pub(crate) fn is_diverted(rules: &Rules, gates: &Gates, provider: &ProviderName, now: Timestamp) -> bool {
    gates.iter().any(|(other, gate)| {
        rules.share_a_route(provider, other)
            && gate.last_accepted_at.is_some_and(|at| now < at + rules.breaker.probe_every)
    })
}
