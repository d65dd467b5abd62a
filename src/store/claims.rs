//! Leases as many due messages as the buckets and this instance have room for.

use std::collections::{BTreeMap, VecDeque};

use super::cell::Json;
use super::sql::sql;
use super::{StoreError, Unit};
use crate::domain::attempt::Lease;
use crate::domain::content::Content;
use crate::domain::flow::{
    Allowance, Capacity, Heads, ProbeChoice, Waiting, assigned_provider, is_diverted, may_probe, probe_horizon,
};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::message::Message;
use crate::domain::queue::{Lane, Queue};
use crate::domain::recipient::{Recipient, RecipientKey};
use crate::domain::screening;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// Keeps a claim's transaction short whatever `concurrency` is.
const MOST_PER_CLAIM: usize = 256;
/// How many messages at each end of a lane are considered for a probe.
const PROBE_CANDIDATES: usize = 8;

/// What a claim took. It is committed.
#[derive(Debug, Default)]
pub(crate) struct Claimed {
    pub(crate) leased: Vec<Leased>,
    pub(crate) inquiries: Vec<Inquiry>,
    /// Whether a due message was left only because too many bytes are in flight.
    pub(crate) short_of_bytes: bool,
}

/// A message to send now.
#[derive(Debug)]
pub(crate) struct Leased {
    pub(crate) lease: Lease,
    pub(crate) message: Message,
    pub(crate) to: Recipient,
    pub(crate) content: Content,
}

/// An unknown outcome to ask its provider about.
#[derive(Debug)]
pub(crate) struct Inquiry {
    pub(crate) id: MessageId,
    pub(crate) provider: ProviderName,
    pub(crate) attempt: u32,
    pub(crate) recipient: Option<RecipientKey>,
}

struct Choice {
    id: MessageId,
    provider: ProviderName,
    probe: bool,
}

/// A claim being put together.
struct Claim {
    /// Taken from the lookout, and given back by the commit, so that news of a concurrent commit
    /// is not overwritten.
    heads: Heads,
    room: Capacity,
    chosen: Vec<Choice>,
    short_of_bytes: bool,
}

impl Claim {
    fn choose(&mut self, message: &Message, provider: &ProviderName, probe: bool) -> bool {
        let fits = self.room.take_bytes(message.progress.size);
        if fits {
            self.chosen.push(Choice { id: message.id, provider: provider.clone(), probe });
        }
        self.short_of_bytes |= !fits;
        fits
    }
}

impl Unit<'_> {
    pub(super) async fn claim(&mut self, room: &Capacity) -> Result<Claimed, StoreError> {
        let gates = self.gates().await?.clone();
        let heads = std::mem::take(&mut self.shared.lookout.known().outlook.heads);
        let mut claim = Claim { heads, room: room.clone(), chosen: Vec::new(), short_of_bytes: false };
        let (rules, now) = (self.rules(), self.now);
        let allowances = || {
            let with_room = rules.providers.iter().filter(|(name, _)| room.calls_to(name) > 0);
            with_room.filter_map(|(name, provider)| Some((name, gates.get(name)?.allowance(provider.rate, now))))
        };
        // Probes choose first, or a healthy backup would leave them nothing.
        for (provider, allowance) in allowances().collect::<Vec<_>>() {
            if let Allowance::Probe(choice) = allowance {
                self.choose_probe(&mut claim, provider, choice).await?;
            }
        }
        for (provider, allowance) in allowances().collect::<Vec<_>>() {
            let Allowance::Calls(tokens) = allowance else { continue };
            let due = claim.heads.0.iter().filter_map(|(queue, head)| match queue {
                Queue::Send(lane) if *head <= now && assigned_provider(rules, &gates, *lane, now) == Some(provider) => {
                    Some((*lane, *head))
                }
                _ => None,
            });
            let (lanes, wanted) = (due.collect(), tokens.min(room.calls_to(provider)).min(MOST_PER_CLAIM));
            self.choose_due(&mut claim, provider, lanes, wanted).await?;
        }
        let inquiries = self.take_inquiries(&mut claim).await?;
        for (queue, head) in claim.heads.0 {
            self.heads.lower(queue, head);
        }
        Ok(Claimed { leased: self.lease(claim.chosen).await?, inquiries, short_of_bytes: claim.short_of_bytes })
    }

    /// Locks up to `limit` due messages, and moves the queue's head past them.
    ///
    /// Starting at the known head steps over the index entries of messages already sent, which
    /// PostgreSQL cannot remove while an old snapshot is open.
    async fn lock_due(
        &mut self,
        heads: &mut Heads,
        queue: Queue,
        head: Timestamp,
        limit: usize,
    ) -> Result<VecDeque<(MessageId, Timestamp)>, StoreError> {
        let condition = "s.queue = ? AND s.due_at >= ? AND s.due_at <= ? ORDER BY s.due_at LIMIT ?";
        let due = self.lock_where(sql!(condition, queue, head, self.now, limit)).await?;
        let next = match due.last() {
            Some((_, last)) if due.len() == limit => Some(*last),
            _ => {
                self.tx
                    .value(sql!(
                        "SELECT min(due_at) FROM remito_states WHERE queue = ? AND due_at > ?",
                        queue,
                        self.now
                    ))
                    .await?
            }
        };
        heads.0.remove(&queue);
        heads.0.extend(next.map(|next| (queue, next)));
        Ok(due.into())
    }

    async fn choose_due(
        &mut self,
        claim: &mut Claim,
        provider: &ProviderName,
        lanes: Vec<(Lane, Timestamp)>,
        wanted: usize,
    ) -> Result<(), StoreError> {
        let mut waiting = Waiting::new();
        let mut critical = 0;
        // Lanes sort by priority, so critical ones come first and may leave no room for the rest.
        for (lane, head) in lanes {
            let limit = if lane.priority == Priority::Critical { wanted } else { wanted.saturating_sub(critical) };
            if limit > 0 {
                let mut due = self.lock_due(&mut claim.heads, Queue::Send(lane), head, limit).await?;
                due.retain(|(id, _)| claim.chosen.iter().all(|choice| choice.id != *id));
                critical += if lane.priority == Priority::Critical { due.len() } else { 0 };
                waiting.insert(lane, due);
            }
        }
        let mut known = self.shared.lookout.known();
        let turns = known.turns.entry(provider.clone()).or_default();
        let mut left_behind = Vec::new();
        let mut taken = 0;
        while taken < wanted
            && let Some((lane, id, due_at)) = turns.take(&mut waiting)
        {
            match self.message(id) {
                Some(message) if claim.choose(message, provider, false) => taken += 1,
                _ => left_behind.push((lane, due_at)),
            }
        }
        left_behind.extend(waiting.iter().filter_map(|(lane, due)| Some((*lane, due.front()?.1))));
        for (lane, due_at) in left_behind {
            claim.heads.lower(Queue::Send(lane), due_at);
        }
        Ok(())
    }

    async fn choose_probe(
        &mut self,
        claim: &mut Claim,
        provider: &ProviderName,
        choice: ProbeChoice,
    ) -> Result<(), StoreError> {
        let (rules, now) = (self.rules(), self.now);
        let horizon = probe_horizon(rules, now);
        let mut candidates = Vec::new();
        let mut more_coming = false;
        for (queue, head) in super::lookout::read_heads(&self.tx).await?.0 {
            let carried = matches!(queue, Queue::Send(lane) if rules.carriers(lane).any(|carrier| carrier == provider));
            if head > horizon || !carried {
                more_coming |= queue == Queue::Inquiry;
                continue;
            }
            let oldest = "s.queue = ? AND s.due_at <= ? AND s.due_since <= ? ORDER BY s.due_at LIMIT ?";
            candidates.extend(self.lock_where(sql!(oldest, queue, horizon, now, PROBE_CANDIDATES)).await?);
            let newest = "s.queue = ? AND s.due_at <= ? ORDER BY s.due_at DESC LIMIT ?";
            candidates.extend(self.lock_where(sql!(newest, queue, now, PROBE_CANDIDATES)).await?);
        }
        let gates = self.gates().await?.clone();
        let free = candidates.iter().filter(|(id, _)| claim.chosen.iter().all(|choice| choice.id != *id));
        let usable = free
            .filter_map(|(id, _)| self.message(*id))
            .filter(|message| may_probe(rules, &gates, provider, message, now));
        if choice.pick(usable).is_some_and(|message| claim.choose(message, provider, true)) {
            return Ok(());
        }
        self.shared.lookout.known().outlook.probe_wanting_at = now;
        let gates = self.gates().await?;
        let diverted = is_diverted(rules, gates, provider, now);
        if let Some(gate) = gates.get_mut(provider).filter(|_| !more_coming && candidates.is_empty() && !diverted) {
            gate.close_idle_breaker();
        }
        Ok(())
    }

    async fn take_inquiries(&mut self, claim: &mut Claim) -> Result<Vec<Inquiry>, StoreError> {
        let head =
            claim.heads.0.get(&Queue::Inquiry).copied().filter(|head| *head <= self.now && claim.room.inquiries > 0);
        let Some(head) = head else { return Ok(Vec::new()) };
        let due = self.lock_due(&mut claim.heads, Queue::Inquiry, head, claim.room.inquiries).await?;
        let mut ask = |id| {
            let progress = &self.apply(id, Input::Ask).ok()?.progress;
            let doubt = progress.doubt.clone()?;
            Some(Inquiry { id, provider: doubt.provider, attempt: doubt.attempt, recipient: progress.recipient })
        };
        Ok(due.into_iter().filter_map(|(id, _)| ask(id)).collect())
    }

    /// Reads the chosen messages, screens them once more, and leases those that may still go.
    async fn lease(&mut self, chosen: Vec<Choice>) -> Result<Vec<Leased>, StoreError> {
        let ids: Vec<_> = chosen.iter().map(|choice| choice.id).collect();
        let query = "SELECT id, channel, recipient, content FROM remito_messages WHERE id IN ?";
        let stored = self.tx.all_among(query, &ids, |row| {
            let (id, channel): (MessageId, _) = (row.get()?, row.get()?);
            let to = row.optional::<String>()?.and_then(|to| Recipient::parse(channel, &to).ok());
            // Content that cannot be read stops its own message, not the whole claim.
            Ok(to.zip(row.get::<Json<Content>>().ok()).map(|(to, content)| (id, (to, content.0))))
        });
        let mut sendable: BTreeMap<_, _> = stored.await?.into_iter().flatten().collect();
        let keys = sendable
            .values()
            .flat_map(|(to, content)| content.copies().map(RecipientKey::of_mailbox).chain([to.key()]));
        let suppressed = self.suppressed(keys.collect()).await?;

        let mut leased = Vec::with_capacity(chosen.len());
        for Choice { id, provider, probe } in chosen {
            let (Some((to, mut content)), Some(channel)) =
                (sendable.remove(&id), self.message(id).map(|message| message.channel))
            else {
                let _ = self.apply(id, Input::Unsendable);
                continue;
            };
            let screening = screening::screen(self.rules(), &suppressed, channel, &to, &content);
            screening.drop_copies_from(&mut content);
            let claimed = self.apply(id, Input::Claim { provider, probe, screening }).ok();
            let Some(message) = claimed.filter(|message| message.queue() == Some(Queue::Leased)).cloned() else {
                continue;
            };
            leased.extend(message.progress.lease.clone().map(|lease| Leased { lease, message, to, content }));
        }
        let rules = self.rules();
        let gates = self.gates().await?;
        for Leased { lease, .. } in &leased {
            if let Some((gate, provider)) = gates.get_mut(&lease.provider).zip(rules.providers.get(&lease.provider)) {
                gate.lease(lease, provider.rate);
            }
        }
        Ok(leased)
    }
}
