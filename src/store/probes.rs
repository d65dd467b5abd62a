//! Finding the message for a probe. The provider's row is locked meanwhile, so that one instance probes.

use super::db::StoreError;
use super::db::sql::sql;
use super::providers::{self, StoredProvider};
use super::queues;
use super::states::Place;
use super::unit::UnitOfWork;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::schedule::{Probe, ProbeChoice, QueueRead, Routing, Scheduler, SchedulerView};
use crate::domain::state::copies::LastResort;
use crate::domain::state::queue::Queue;

/// How many messages at each end of a lane are considered, and of how many lanes.
const CANDIDATES: usize = 8;
const LANES: usize = 16;

/// The message to probe a provider with, if a probe is due by its stored state, which `view` learns.
pub(super) async fn find(
    unit: &mut UnitOfWork<'_>,
    view: &mut SchedulerView,
    provider: &ProviderName,
) -> Result<Option<(MessageId, StoredProvider)>, StoreError> {
    let (rules, now) = (unit.rules(), unit.now());
    let Some(mut stored) = providers::lock(unit, provider, false).await? else {
        unit.watch.known().view.probe_wanting_at = now;
        return Ok(None);
    };
    unit.news.read(provider.clone(), stored.state.clone());
    view.providers = unit.news.applied_to(unit.watch, unit.watch.known().view.providers.clone(), now);
    let scheduler = Scheduler { rules, view, now };
    let found = match scheduler.probe(provider) {
        None => None,
        Some(Probe::Urgent(read)) => urgent(unit, read).await?,
        Some(Probe::Scheduled(choice)) => {
            let (found, idle) = scheduled(unit, scheduler.routing(), provider, choice).await?;
            if found.is_none() {
                unit.watch.known().view.probe_wanting_at = now;
            }
            if idle {
                stored.change(unit, |state| state.close_idle_breaker()).await?;
                unit.news.read(provider.clone(), stored.state.clone());
            }
            found
        }
    };
    Ok(found.map(|id| (id, stored)))
}

async fn urgent(unit: &mut UnitOfWork<'_>, read: QueueRead) -> Result<Option<MessageId>, StoreError> {
    let due = queues::lock_due(unit, &[&read]).await?.pop().unwrap_or_default();
    let first = due.locked.first().map(|(found, _)| (found.message.id, found.message.due_at));
    // The head stays at it, in case it gets no slot.
    unit.heads_found.push((read.queue, first.map(|(_, due_at)| due_at).or(due.next)));
    unit.hold(due.locked.into_iter().map(|(found, _)| found).collect()).await?;
    Ok(first.map(|(id, _)| id).filter(|id| unit.unchanged(*id).is_some()))
}

/// Also says whether nothing is left, or coming, for the open breaker to protect.
async fn scheduled(
    unit: &mut UnitOfWork<'_>,
    routing: Routing<'_, '_>,
    provider: &ProviderName,
    choice: ProbeChoice,
) -> Result<(Option<MessageId>, bool), StoreError> {
    let (heads, more_lanes) = queues::heads(unit, None).await?;
    let (usable, others): (Vec<_>, Vec<_>) =
        heads.lanes().partition(|(lane, head)| routing.could_probe_with(lane, *head, provider));
    let mut candidates = Vec::new();
    for (lane, _) in usable.into_iter().take(LANES) {
        let (queue, horizon, now) = (Queue::Send(lane.clone()), routing.probe_horizon(lane, provider), routing.now);
        let oldest = "s.queue = ? AND s.due_at <= ? AND s.due_since <= ? ORDER BY s.due_at LIMIT ?";
        candidates.extend(unit.lock_where(Place::Open, sql!(oldest, &queue, horizon, now, CANDIDATES)).await?);
        let newest = "s.queue = ? AND s.due_at <= ? ORDER BY s.due_at DESC LIMIT ?";
        candidates.extend(unit.lock_where(Place::Open, sql!(newest, queue, now, CANDIDATES)).await?);
    }
    let free = candidates.iter().filter_map(|id| unit.unchanged(*id));
    let found = choice.pick(free.filter(|message| routing.may_probe(provider, message))).map(|message| message.id);
    let saved_for_it = others.iter().any(|(lane, _)| {
        lane.avoided.last_resort == LastResort::OnceAlive && routing.carriers(lane).any(|carrier| carrier == provider)
    });
    let more_coming = saved_for_it || more_lanes.is_some() || heads.get(&Queue::Inquiry).is_some();
    Ok((found, candidates.is_empty() && !more_coming && !routing.is_diverted(provider)))
}
