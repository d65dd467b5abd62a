//! A claim: reads the queues that the scheduler names, and leases the messages that it chooses.

use std::collections::BTreeMap;

use super::db::StoreError;
use super::grants::Grants;
use super::leases::{self, ChosenMessage, Leased};
use super::unit::UnitOfWork;
use super::watch::Slot;
use super::{envelopes, probes, queues};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::schedule::{Candidate, Candidates, Scheduler, SchedulerView};
use crate::domain::screening;
use crate::domain::state::Message;
use crate::domain::state::queue::Queue;

/// What a claim took. It is committed.
#[derive(Default)]
pub(crate) struct Claimed {
    pub(crate) leased: Vec<Leased>,
    pub(crate) inquiries: Vec<Inquiry>,
    /// Whether a due message was left only because too many bytes are in flight.
    pub(crate) short_of_bytes: bool,
}

/// An unknown outcome to ask its provider about.
pub(crate) struct Inquiry {
    pub(crate) id: MessageId,
    pub(crate) provider: ProviderName,
    pub(crate) attempt: u32,
    pub(crate) recipient: Option<RecipientKey>,
    _slot: Slot,
}

pub(super) async fn claim(unit: &mut UnitOfWork<'_>, grants: &mut Grants) -> Result<Claimed, StoreError> {
    let mut view = unit.watch.known().view.clone();
    view.providers = unit.news.applied_to(unit.watch, view.providers, unit.now());
    // Probes choose first, or a healthy backup would leave them nothing.
    let mut claimed = Claimed { leased: probe(unit, &mut view, grants).await?, ..Claimed::default() };

    let (scheduler, tokens) = (Scheduler { rules: unit.rules(), view: &view, now: unit.now() }, grants.left());
    let sends = scheduler.reads(&tokens, &unit.watch.known().turns).into_iter().map(|(to, read)| (Some(to), read));
    let reads: Vec<_> = sends.chain(scheduler.inquiries().map(|read| (None, read))).collect();
    let found = queues::lock_due(unit, &reads.iter().map(|(_, read)| read).collect::<Vec<_>>()).await?;
    let (mut waiting, mut addresses) = (BTreeMap::<_, Candidates>::new(), BTreeMap::new());
    for ((provider, read), due) in reads.into_iter().zip(found) {
        let ids: Vec<_> = due.locked.iter().map(|(found, _)| found.message.id).collect();
        let (locked, to): (Vec<_>, Vec<_>) = due.locked.into_iter().unzip();
        addresses.extend(ids.iter().copied().zip(to).filter_map(|(id, to)| Some((id, to?))));
        unit.hold(locked).await?;
        unit.heads_found.push((read.queue.clone(), due.next));
        match (provider, read.queue) {
            (Some(provider), Queue::Send(lane)) => {
                let untouched = ids.into_iter().filter_map(|id| unit.unchanged(id));
                let candidates = untouched.map(|it| Candidate {
                    id: it.id,
                    due_at: it.due_at,
                    size: it.progress.size,
                    cost: unit.rules().cost(provider, it.progress.extra_parts),
                });
                waiting.entry(provider).or_default().insert(lane, candidates.collect());
            }
            _ => claimed.inquiries.extend(ids.into_iter().filter_map(|id| inquire(unit, id))),
        }
    }

    let mut chosen = Vec::new();
    for (provider, waiting) in waiting {
        let choice = {
            let known = &mut *unit.watch.known();
            let Some(room) = known.view.capacity.providers.get_mut(provider) else { continue };
            known.turns.entry(provider.clone()).or_default().choose(
                waiting,
                tokens.get(provider).copied().unwrap_or(0),
                room,
            )
        };
        let slot = |(priority, it): (_, Candidate)| {
            (it.id, provider, Slot::new(unit.watch, Some((provider.clone(), priority, it.size))))
        };
        chosen.extend(choice.messages.into_iter().map(slot));
        choice.left_behind.into_iter().for_each(|(lane, due_at)| _ = unit.waiting.lower(&Queue::Send(lane), due_at));
        claimed.short_of_bytes |= choice.short_of_bytes;
    }
    claimed.leased.extend(lease(unit, chosen, false, (&view, addresses), grants).await?);
    Ok(claimed)
}

async fn probe(
    unit: &mut UnitOfWork<'_>,
    view: &mut SchedulerView,
    grants: &mut Grants,
) -> Result<Vec<Leased>, StoreError> {
    let (rules, now, mut leased) = (unit.rules(), unit.now(), Vec::new());
    for (provider, _) in grants.left().iter().filter(|(_, tokens)| **tokens > 0) {
        if (Scheduler { rules, view, now }).probe(provider).is_none() {
            continue;
        }
        let Some((id, mut stored)) = probes::find(unit, view, provider).await? else { continue };
        let Some((priority, size)) = unit.message(id).map(|message| (message.priority, message.progress.size)) else {
            continue;
        };
        let Some(slot) = Slot::try_take(unit.watch, provider, priority, size) else { continue };
        let chosen = vec![(id, provider, slot)];
        let addresses = envelopes::recipients(unit, &[id]).await?;
        for probe in lease(unit, chosen, true, (view, addresses), grants).await? {
            stored.change(unit, |state| state.start_probe(&probe.lease)).await?;
            unit.news.read(provider.clone(), stored.state.clone());
            leased.push(probe);
        }
    }
    Ok(leased)
}

fn inquire(unit: &mut UnitOfWork<'_>, id: MessageId) -> Option<Inquiry> {
    let progress = &unit.apply(id, Input::Ask).ok()?.progress;
    let (unknown, recipient) = (progress.unknown_attempt.clone()?, progress.recipient);
    let capacity = &mut unit.watch.known().view.capacity;
    capacity.inquiries = capacity.inquiries.checked_sub(1)?;
    Some(Inquiry {
        id,
        provider: unknown.provider,
        attempt: unknown.attempt,
        recipient,
        _slot: Slot::new(unit.watch, None),
    })
}

/// Screens the chosen messages' recipients once more, and leases those that may still go.
async fn lease(
    unit: &mut UnitOfWork<'_>,
    chosen: Vec<(MessageId, &ProviderName, Slot)>,
    probe: bool,
    (view, addresses): (&SchedulerView, BTreeMap<MessageId, String>),
    grants: &mut Grants,
) -> Result<Vec<Leased>, StoreError> {
    let keys = chosen.iter().filter_map(|(id, ..)| unit.message(*id)?.progress.recipient).collect();
    let on_list = |message: &Message| message.progress.recipient.zip(message.progress.list.clone());
    let on_lists = chosen.iter().filter_map(|(id, ..)| on_list(unit.message(*id)?)).collect();
    let suppressed = unit.suppressed(keys, on_lists).await?;
    // The statements so far may have waited for a lock, and a message may have expired meanwhile.
    unit.tx.refresh_now();
    let take = |(id, provider, slot): (_, &ProviderName, _)| {
        let (channel, list) = unit.message(id).map(|message| (message.channel, message.progress.list.as_ref()))?;
        let to = addresses.get(&id).and_then(|to| Recipient::parse(channel, to).ok());
        let barred = to.as_ref().and_then(|to| screening::bar(unit.rules(), &suppressed, channel, list, to));
        leases::take(
            unit,
            ChosenMessage { id, provider: provider.clone(), probe, to, barred, slot },
            &view.providers,
            grants,
        )
    };
    Ok(chosen.into_iter().filter_map(take).collect())
}
