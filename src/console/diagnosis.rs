//! Whether there is trouble, and whose it is: ours, a provider's or our key's.

use std::time::Duration;

use super::localizer::{Localizer, Phrase};
use crate::domain::schedule::Health;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{State, words};
use crate::service::overview::Overview;
use crate::service::providers::ProviderView;

/// A message that has been due for longer than this is being held up.
const LONG_WAIT: Duration = Duration::from_mins(2);
/// A provider's success or error says something about the present for this long.
const LATELY: Duration = Duration::from_mins(2);
const SHORTEST_RECONCILER_SILENCE: Duration = Duration::from_mins(10);

words! {
    /// Where trouble can lie.
    pub(super) enum Side {
        Ours = "ours",
        Provider = "provider",
        Key = "key",
    }
}

/// Something that is wrong.
pub(super) struct Observation {
    pub(super) side: Side,
    /// Whether messages have stopped leaving, and are not just slow.
    pub(super) stops_sending: bool,
    /// With the step to take as `.next`.
    pub(super) sentence: Phrase,
}

/// The gravest first.
pub(super) fn findings(overview: &Overview, v: &Localizer) -> Vec<Observation> {
    let providers = &overview.stats.providers;
    let waiting = overview.stats.states.get(&State::Pending).is_some_and(|count| *count > 0);
    let mut found: Vec<_> = providers.iter().filter_map(|provider| provider_trouble(provider, waiting, v)).collect();
    // A provider in trouble explains a queue that does not move.
    if found.is_empty() {
        found.extend(backlog(overview, v));
    }
    found.extend(providers.iter().filter_map(|provider| silent_webhooks(provider, overview, v)));
    found.extend(idle_reconciler(overview, v));
    found.sort_by_key(|finding| !finding.stops_sending);
    found
}

fn about(provider: &ProviderView, key: &str, since: Timestamp, v: &Localizer) -> Phrase {
    let error = provider.last_error.as_ref().map_or("", |last| &last.error);
    v.t(key).with("provider", &provider.name).with("error", error).with("when", v.when(&since))
}

fn provider_trouble(provider: &ProviderView, messages_wait: bool, v: &Localizer) -> Option<Observation> {
    let (side, stops_sending, key, at) = match provider.state {
        Health::Paused => (Side::Ours, true, "finding-paused", provider.pause.as_ref().map(|pause| pause.at)),
        Health::Blocked => (Side::Key, true, "finding-blocked", provider.breaker_open_since),
        Health::Failing => (Side::Provider, true, "finding-failing", provider.breaker_open_since),
        Health::Throttled => (Side::Provider, false, "finding-throttled", provider.throttled_until),
        // With few messages the breaker never opens, however long the provider is down.
        Health::Healthy => {
            let failed_at = provider.last_error.as_ref()?.at;
            let stands = Some(failed_at) > provider.last_accepted_at && v.now.since(failed_at) < LATELY;
            (Side::Provider, false, "finding-last-call-failed", Some((messages_wait && stands).then_some(failed_at)?))
        }
    };
    Some(Observation { side, stops_sending, sentence: about(provider, key, at.unwrap_or(v.now), v) })
}

fn backlog(overview: &Overview, v: &Localizer) -> Option<Observation> {
    let oldest = overview.stats.queues.values().filter_map(|queue| queue.oldest_due_at).min()?;
    let last_sent = overview.stats.providers.iter().filter_map(|provider| provider.last_accepted_at).max();
    let stuck = last_sent.is_none_or(|at| v.now.since(at) > LATELY);
    let sentence = v.t(if stuck { "finding-stuck" } else { "finding-backlog" }).with("length", v.age(&oldest));
    (v.now.since(oldest) > LONG_WAIT).then_some(Observation { side: Side::Ours, stops_sending: stuck, sentence })
}

/// One late receipt is that message's affair. None at all since it left points at our endpoint.
fn silent_webhooks(provider: &ProviderView, overview: &Overview, v: &Localizer) -> Option<Observation> {
    let taken_at = *overview.unanswered.get(&provider.name)?;
    let sentence = about(provider, "finding-silent", taken_at, v);
    (provider.last_webhook_at < Some(taken_at)).then_some(Observation {
        side: Side::Ours,
        stops_sending: false,
        sentence,
    })
}

/// The gaps between the latest runs stand in for the schedule.
fn idle_reconciler(overview: &Overview, v: &Localizer) -> Option<Observation> {
    let runs = &overview.reconciliations;
    let last = runs.first()?.ended_at;
    let usual_gap = runs.iter().zip(runs.iter().skip(1)).map(|(run, before)| run.started_at.since(before.started_at));
    let patience = usual_gap.max().unwrap_or_default().saturating_mul(3).max(SHORTEST_RECONCILER_SILENCE);
    let sentence = v.t("finding-reconciler").with("length", v.age(&last));
    (v.now.since(last) > patience).then_some(Observation { side: Side::Ours, stops_sending: false, sentence })
}
