//! Failover: which provider a lane's messages go to now.

use super::gate::{Gates, Health};
use crate::domain::ids::ProviderName;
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
