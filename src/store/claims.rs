//! Leases as many due messages as the buckets and this instance have room for.

use std::collections::{BTreeMap, VecDeque};

use super::sql::sql;
use super::{StoreError, Unit};
use crate::domain::attempt::Lease;
use crate::domain::copies::LastResort;
use crate::domain::flow::{Allowance, Capacity, Heads, ProbeChoice, Routing, Waiting};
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

/// A message to send now. Its content is read afterwards, when no lock is held.
#[derive(Debug)]
pub(crate) struct Leased {
    pub(crate) lease: Lease,
    pub(crate) message: Message,
    /// `None` if it cannot be read.
    pub(crate) to: Option<Recipient>,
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
    /// False if this instance has no room for it.
    fn choose(&mut self, message: &Message, provider: &ProviderName, probe: bool) -> bool {
        let (priority, size) = (message.priority, message.progress.size);
        let Some(room) = self.room.providers.get_mut(provider).filter(|room| room.free_calls(priority) > 0) else {
            return false;
        };
        let fits = room.has_bytes_for(priority, size);
        if fits {
            room.take(priority, size);
            self.chosen.push(Choice { id: message.id, provider: provider.clone(), probe });
        }
        self.short_of_bytes |= !fits;
        fits
    }

    fn has_chosen(&self, id: MessageId) -> bool {
        self.chosen.iter().any(|choice| choice.id == id)
    }

    fn lanes(&self) -> Vec<(Lane, Timestamp)> {
        let lane = |(queue, head): (&Queue, &Timestamp)| {
            if let Queue::Send(lane) = queue { Some((*lane, *head)) } else { None }
        };
        self.heads.0.iter().filter_map(lane).collect()
    }
}

impl Unit<'_> {
    pub(super) async fn claim(&mut self, room: &Capacity) -> Result<Claimed, StoreError> {
        let gates = self.gates().await?.clone();
        let heads = std::mem::take(&mut self.shared.lookout.known().outlook.heads);
        let mut claim = Claim { heads, room: room.clone(), chosen: Vec::new(), short_of_bytes: false };
        let routing = Routing { rules: self.rules(), gates: &gates, now: self.now };
        let allowance = |(name, provider): (_, &crate::domain::rules::ProviderRules)| {
            Some((name, gates.get(name)?.allowance(provider.rate, routing.now)))
        };
        let allowances: Vec<_> = routing.rules.providers.iter().filter_map(allowance).collect();
        // Probes choose first, or a healthy backup would leave them nothing.
        self.choose_urgent_probes(&mut claim, routing).await?;
        for (provider, allowance) in &allowances {
            let probing = claim.chosen.iter().any(|choice| choice.provider == **provider);
            if let (Allowance::Probe(choice), false, 1..) =
                (allowance, probing, room.calls_to(provider, Priority::Normal))
            {
                self.choose_probe(&mut claim, routing, provider, *choice).await?;
            }
        }
        for (provider, allowance) in allowances {
            if let Allowance::Calls(tokens) = allowance {
                self.choose_due(&mut claim, routing, provider, tokens.min(MOST_PER_CLAIM)).await?;
            }
        }
        let inquiries = self.take_inquiries(&mut claim).await?;
        for (queue, head) in claim.heads.0 {
            self.heads.lower(queue, head);
        }
        let leased = self.lease(claim.chosen, routing).await?;
        Ok(Claimed { leased, inquiries, short_of_bytes: claim.short_of_bytes })
    }

    /// Locks up to `limit` messages that are due by a time, and moves the queue's head past them.
    ///
    /// Starting at the known head steps over the index entries of messages already sent, which
    /// PostgreSQL cannot remove while an old snapshot is open.
    async fn lock_due(
        &mut self,
        heads: &mut Heads,
        queue: Queue,
        (head, due_by): (Timestamp, Timestamp),
        limit: usize,
    ) -> Result<VecDeque<(MessageId, Timestamp)>, StoreError> {
        let condition = "s.queue = ? AND s.due_at >= ? AND s.due_at <= ? ORDER BY s.due_at LIMIT ?";
        // A due time outside the range that times have is read as its end.
        let from = if head == Timestamp::EARLIEST { i64::MIN } else { head.millis() };
        let due = self.lock_where(sql!(condition, queue, from, due_by, limit)).await?;
        let next = match due.last() {
            Some((_, last)) if due.len() == limit => Some(*last),
            _ => {
                let later = sql!("SELECT min(due_at) FROM remito_states WHERE queue = ? AND due_at > ?", queue, due_by);
                self.tx.first(later, |row| Ok(row.or_none())).await?.flatten()
            }
        };
        heads.0.remove(&queue);
        heads.0.extend(next.map(|next| (queue, next)));
        Ok(due.into())
    }

    async fn choose_due(
        &mut self,
        claim: &mut Claim,
        routing: Routing<'_, '_>,
        provider: &ProviderName,
        tokens: usize,
    ) -> Result<(), StoreError> {
        let mut waiting = Waiting::new();
        let mut critical = 0;
        // Lanes sort by priority, so critical ones come first and may leave no room for the rest.
        for (lane, head) in claim.lanes() {
            let (is_critical, due_by) = (lane.priority == Priority::Critical, routing.due_by(lane, provider, false));
            let limit = claim.room.calls_to(provider, lane.priority).min(tokens.saturating_sub(if is_critical {
                0
            } else {
                critical
            }));
            if limit > 0 && head <= due_by && routing.assigned(lane) == Some(provider) {
                let mut due = self.lock_due(&mut claim.heads, Queue::Send(lane), (head, due_by), limit).await?;
                due.retain(|(id, _)| !claim.has_chosen(*id));
                critical += if is_critical { due.len() } else { 0 };
                waiting.insert(lane, due);
            }
        }
        let mut known = self.shared.lookout.known();
        let turns = known.turns.entry(provider.clone()).or_default();
        let mut left_behind = Vec::new();
        let mut taken = 0;
        // A turn is spent only while there is a slot for it, so that the shares hold.
        let has_slot = |claim: &Claim, waiting: &Waiting| {
            waiting.iter().any(|(lane, due)| !due.is_empty() && claim.room.calls_to(provider, lane.priority) > 0)
        };
        while taken < tokens
            && has_slot(claim, &waiting)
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

    /// A critical message that no provider would take probes as soon as it is due.
    async fn choose_urgent_probes(&mut self, claim: &mut Claim, routing: Routing<'_, '_>) -> Result<(), StoreError> {
        for (lane, head) in claim.lanes() {
            let Some((at, provider)) = routing.urgent_probe(lane) else { continue };
            let due_by = routing.due_by(lane, provider, true);
            let probing = claim.chosen.iter().any(|choice| choice.provider == *provider);
            if at > routing.now || head > due_by || probing || claim.room.calls_to(provider, lane.priority) == 0 {
                continue;
            }
            for (id, _) in self.lock_due(&mut claim.heads, Queue::Send(lane), (head, due_by), 1).await? {
                self.message(id).map(|message| claim.choose(message, provider, true));
            }
        }
        Ok(())
    }

    async fn choose_probe(
        &mut self,
        claim: &mut Claim,
        routing: Routing<'_, '_>,
        provider: &ProviderName,
        choice: ProbeChoice,
    ) -> Result<(), StoreError> {
        let now = routing.now;
        let mut candidates = Vec::new();
        let mut more_coming = false;
        for (queue, head) in super::lookout::read_heads(&self.tx).await?.0 {
            let Queue::Send(lane) = queue else {
                more_coming = true;
                continue;
            };
            let (carried, horizon) =
                (routing.carriers(lane).any(|it| it == provider), routing.probe_horizon(lane, provider));
            if head > horizon || !carried {
                more_coming |= carried && lane.avoided.last_resort == LastResort::OnceAlive;
                continue;
            }
            let oldest = "s.queue = ? AND s.due_at <= ? AND s.due_since <= ? ORDER BY s.due_at LIMIT ?";
            candidates.extend(self.lock_where(sql!(oldest, queue, horizon, now, PROBE_CANDIDATES)).await?);
            let newest = "s.queue = ? AND s.due_at <= ? ORDER BY s.due_at DESC LIMIT ?";
            candidates.extend(self.lock_where(sql!(newest, queue, now, PROBE_CANDIDATES)).await?);
        }
        let free = candidates.iter().filter(|(id, _)| !claim.has_chosen(*id));
        let usable =
            free.filter_map(|(id, _)| self.message(*id)).filter(|message| routing.may_probe(provider, message));
        if choice.pick(usable).is_some_and(|message| claim.choose(message, provider, true)) {
            return Ok(());
        }
        self.shared.lookout.known().outlook.probe_wanting_at = now;
        let idle = !more_coming && candidates.is_empty() && !routing.is_diverted(provider);
        if let Some(gate) = self.gates().await?.get_mut(provider).filter(|_| idle) {
            gate.close_idle_breaker();
        }
        Ok(())
    }

    async fn take_inquiries(&mut self, claim: &mut Claim) -> Result<Vec<Inquiry>, StoreError> {
        let head =
            claim.heads.0.get(&Queue::Inquiry).copied().filter(|head| *head <= self.now && claim.room.inquiries > 0);
        let Some(head) = head else { return Ok(Vec::new()) };
        let due = self.lock_due(&mut claim.heads, Queue::Inquiry, (head, self.now), claim.room.inquiries).await?;
        let mut ask = |id| {
            let progress = &self.apply(id, Input::Ask).ok()?.progress;
            let doubt = progress.doubt.clone()?;
            Some(Inquiry { id, provider: doubt.provider, attempt: doubt.attempt, recipient: progress.recipient })
        };
        Ok(due.into_iter().filter_map(|(id, _)| ask(id)).collect())
    }

    /// Screens the chosen messages' recipients once more, and leases those that may still go.
    async fn lease(&mut self, chosen: Vec<Choice>, routing: Routing<'_, '_>) -> Result<Vec<Leased>, StoreError> {
        let ids: Vec<_> = chosen.iter().map(|choice| choice.id).collect();
        let query = "SELECT id, channel, recipient FROM remito_messages WHERE id IN ?";
        let stored = self.tx.all_among(query, &ids, |row| {
            let (id, address) = (row.get::<MessageId>()?, row.or_none().zip(row.or_none::<String>()));
            Ok(address.and_then(|(channel, to)| Some((id, Recipient::parse(channel, &to).ok()?))))
        });
        let mut recipients: BTreeMap<_, _> = stored.await?.into_iter().flatten().collect();
        let keys = ids.iter().filter_map(|id| self.message(*id)?.progress.recipient).collect();
        let suppressed = self.suppressed(keys).await?;
        // The statements above may have waited for a lock, and a message may have expired meanwhile.
        self.now = self.shared.clock.now();

        let mut leased = Vec::with_capacity(chosen.len());
        for Choice { id, provider, probe } in chosen {
            let (to, channel) = (recipients.remove(&id), self.message(id).map(|message| message.channel));
            let barred = to
                .as_ref()
                .zip(channel)
                .and_then(|(to, channel)| screening::bar(self.rules(), &suppressed, channel, to));
            let alive_at = routing.alive_at(&provider);
            let claimed = self.apply(id, Input::Claim { provider, probe, barred, alive_at }).ok();
            let Some(message) = claimed.filter(|message| message.queue() == Some(Queue::Leased)).cloned() else {
                continue;
            };
            leased.extend(message.progress.lease.clone().map(|lease| Leased { lease, message, to }));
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
