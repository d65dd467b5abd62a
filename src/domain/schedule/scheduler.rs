//! The scheduler. Queue heads, providers' health, tokens and free slots go in; what to lease comes out.
//!
//! A claim asks it three things in turn: how many tokens to draw, which queues to read with them, and,
//! through [`Turns::choose`], which of the messages read are to go.

use std::collections::BTreeMap;
use std::time::Duration;

use super::breaker::ProbeChoice;
use super::bucket::{Bucket, Draw};
use super::capacity::Capacity;
use super::fairness::{Turns, share_of};
use super::heads::Heads;
use super::provider_state::{Allowance, ProviderStates};
use super::routing::Routing;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::state::queue::{Lane, Queue};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// Keeps a claim's transaction short whatever `concurrency` is.
const MOST_PER_CLAIM: usize = 256;
/// The lanes of one priority that a claim reads for one provider.
const LANES_AT_ONCE: usize = 8;
/// How much more than its share a claim reads of each source, since it does not know which lanes are short.
const READ_AHEAD: usize = 2;
/// How soon to look again for a message to probe with.
const PROBE_SEARCH_GAP: Duration = Duration::from_secs(1);
/// While slots and tokens are plentiful, a new message may leave ahead of one that has been due for less than
/// this. Under a steady load some message is always on its way to a claim.
pub(crate) const OVERTAKEN_FOR: Duration = Duration::from_millis(50);

/// A number of calls for each provider.
pub(crate) type Tokens = BTreeMap<ProviderName, usize>;

/// What one instance knows. It may be a little old: leases are decided on rows and checked as they are written.
#[derive(Clone, Debug, Default)]
pub(crate) struct SchedulerView {
    pub(crate) heads: Heads,
    pub(crate) providers: ProviderStates,
    pub(crate) buckets: BTreeMap<ProviderName, Bucket>,
    pub(crate) capacity: Capacity,
    /// When a due probe last found no message to use.
    pub(crate) probe_wanting_at: Timestamp,
}

/// Up to `limit` of a queue's messages that are due between two times.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QueueRead {
    pub(crate) queue: Queue,
    pub(crate) head: Timestamp,
    pub(crate) due_by: Timestamp,
    pub(crate) limit: usize,
}

/// One call to a provider whose breaker is open.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Probe {
    /// A critical message that no provider would take probes as soon as it is due.
    Urgent(QueueRead),
    Scheduled(ProbeChoice),
}

#[derive(Clone, Copy)]
pub(crate) struct Scheduler<'a, 'o> {
    pub(crate) rules: &'a Rules,
    pub(crate) view: &'o SchedulerView,
    pub(crate) now: Timestamp,
}

impl<'a, 'o> Scheduler<'a, 'o> {
    pub(crate) fn routing(self) -> Routing<'a, 'o> {
        Routing { rules: self.rules, providers: &self.view.providers, now: self.now }
    }

    fn allowance(self, provider: &ProviderName) -> Allowance {
        self.view.providers.get(provider).map_or(Allowance::Calls, |state| state.allowance(self.now))
    }

    fn slots(self, provider: &ProviderName, priority: Priority) -> usize {
        self.view.capacity.calls_to(provider, priority).min(MOST_PER_CLAIM)
    }

    fn bucket(self, provider: &ProviderName) -> Bucket {
        self.view.buckets.get(provider).copied().unwrap_or_default()
    }

    fn tokens_in_bucket(self, provider: &ProviderName) -> usize {
        let rules = self.rules.providers.get(provider);
        rules.map_or(0, |rules| self.bucket(provider).tokens(Draw::between(rules.rate, self.now, self.now)))
    }

    /// When there is a token for a call that could otherwise be made `at`. `None` while there is no slot.
    fn callable_at(self, provider: &ProviderName, priority: Priority, at: Timestamp) -> Option<Timestamp> {
        let rate = self.rules.providers.get(provider).filter(|_| self.slots(provider, priority) > 0)?.rate;
        Some(at.max(self.bucket(provider).next_token(rate)))
    }

    /// The earliest time at which a claim could take something. It may be in the past.
    pub(crate) fn next_claim(self) -> Option<Timestamp> {
        let (routing, SchedulerView { heads, providers, capacity, .. }) = (self.routing(), self.view);
        let ready_at = |provider, priority| match self.allowance(provider) {
            Allowance::Calls => self.callable_at(provider, priority, self.now),
            Allowance::Probe(_) => self.callable_at(provider, priority, self.view.probe_wanting_at + PROBE_SEARCH_GAP),
            Allowance::Wait(until) => self.callable_at(provider, priority, until?),
        };
        let send_at = |(lane, head): (&Lane, Timestamp)| {
            let (ready_at, provider, probe) = match routing.urgent_probe(lane) {
                Some((at, provider)) => (self.callable_at(provider, lane.priority, at)?, provider, true),
                None => routing.assigned(lane).and_then(|to| Some((ready_at(to, lane.priority)?, to, false)))?,
            };
            Some(if head <= routing.due_by(lane, provider, probe) { ready_at } else { ready_at.max(head) })
        };
        let open = providers.iter().filter(|(_, state)| state.open_breaker().is_some());
        let probes = open.filter_map(|(name, _)| ready_at(name, Priority::Normal));
        let inquiries = heads.get(&Queue::Inquiry).filter(|_| capacity.inquiries > 0);
        heads.lanes().filter_map(send_at).chain(probes).chain(inquiries).min()
    }

    /// The lanes that have a message due at a provider that takes calls and has a slot.
    fn due_lanes(self) -> impl Iterator<Item = (&'a ProviderName, &'o Lane, Timestamp)> {
        self.view.heads.lanes().filter_map(move |(lane, head)| {
            let provider = self.routing().assigned(lane)?;
            let takes_it = self.allowance(provider) == Allowance::Calls && self.slots(provider, lane.priority) > 0;
            (takes_it && head <= self.routing().due_by(lane, provider, false)).then_some((provider, lane, head))
        })
    }

    /// The probe that is due for a provider, if there may be a message for it.
    pub(crate) fn probe(self, provider: &ProviderName) -> Option<Probe> {
        let routing = self.routing();
        self.view.providers.get(provider)?.open_breaker()?;
        let urgent = self.view.heads.lanes().find_map(|(lane, head)| {
            routing.urgent_probe(lane).filter(|(at, to)| *at <= self.now && *to == provider)?;
            let (queue, due_by) = (Queue::Send(lane.clone()), routing.due_by(lane, provider, true));
            (head <= due_by && self.slots(provider, lane.priority) > 0).then_some(QueueRead {
                queue,
                head,
                due_by,
                limit: 1,
            })
        });
        let usable = |(lane, head)| routing.could_probe_with(lane, head, provider);
        let worth_a_look =
            self.view.probe_wanting_at + PROBE_SEARCH_GAP <= self.now || self.view.heads.lanes().any(usable);
        match self.allowance(provider) {
            _ if urgent.is_some() => urgent.map(Probe::Urgent),
            Allowance::Probe(choice) if worth_a_look && self.slots(provider, Priority::Normal) > 0 => {
                Some(Probe::Scheduled(choice))
            }
            _ => None,
        }
    }

    /// As many as there are slots for, since the length of a lane is not known. What is not used is given back.
    pub(crate) fn tokens_for_claim(self) -> Tokens {
        let probing = self.rules.providers.keys().filter(|provider| self.probe(provider).is_some());
        let mut wanted: Tokens = probing.map(|provider| (provider.clone(), 1)).collect();
        for (provider, lane, _) in self.due_lanes() {
            let tokens = wanted.entry(provider.clone()).or_default();
            *tokens = self.slots(provider, lane.priority).max(*tokens);
        }
        wanted.retain(|provider, _| self.tokens_in_bucket(provider) > 0);
        wanted
    }

    /// The lanes to read for each provider that has tokens: of each priority, those whose turn comes first.
    pub(crate) fn reads(
        self,
        tokens: &Tokens,
        turns: &BTreeMap<ProviderName, Turns>,
    ) -> Vec<(&'a ProviderName, QueueRead)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (provider, lane, head) in self.due_lanes() {
            groups.entry((provider, lane.priority)).or_default().push((lane, head));
        }
        let (mut reads, unserved) = (Vec::new(), Turns::default());
        let present: Vec<_> = groups.keys().copied().collect();
        for ((provider, priority), mut lanes) in groups {
            let budget = self.slots(provider, priority).min(tokens.get(provider).copied().unwrap_or(0));
            // Each source's oldest lane comes before anyone's second.
            lanes.sort_by_key(|(lane, head)| (turns.get(provider).unwrap_or(&unserved).place_of(lane), *head));
            let by_source = lanes.chunk_by(|one, next| one.0.source == next.0.source);
            let mut ranked: Vec<_> = by_source.flat_map(|own| own.iter().enumerate()).collect();
            ranked.sort_by_key(|(rank, _)| *rank);
            ranked.truncate(budget.min(LANES_AT_ONCE));

            let rivals = present.iter().filter(|(to, _)| *to == provider).map(|(_, priority)| *priority);
            let sources = ranked.iter().filter(|(rank, _)| *rank == 0).count().max(1);
            let for_each_source = (READ_AHEAD * share_of(budget, priority, rivals)).div_ceil(sources).min(budget);
            reads.extend(ranked.iter().map(|(_, (lane, head))| {
                let own_lanes = ranked.iter().filter(|(_, (other, _))| other.source == lane.source).count();
                let (due_by, limit) =
                    (self.routing().due_by(lane, provider, false), for_each_source.div_ceil(own_lanes));
                (provider, QueueRead { queue: Queue::Send((*lane).clone()), head: *head, due_by, limit })
            }));
        }
        reads
    }

    pub(crate) fn inquiries(self) -> Option<QueueRead> {
        let limit = self.view.capacity.inquiries;
        let head = self.view.heads.get(&Queue::Inquiry).filter(|head| *head <= self.now && limit > 0)?;
        Some(QueueRead { queue: Queue::Inquiry, head, due_by: self.now, limit })
    }

    /// For the lane of each new message, the provider to lease it to as it is stored. A provider gets all of its
    /// messages or none, so that whenever there is a choice to make, the turns make it.
    pub(crate) fn at_admission(self, lanes: &[Option<Lane>]) -> Vec<Option<&'a ProviderName>> {
        let routing = self.routing();
        let assign = |lane: &Lane| {
            // A probe that is due may need this message.
            let probing = |provider| matches!(self.allowance(provider), Allowance::Probe(_));
            routing.assigned(lane).filter(|_| !routing.carriers(lane).any(probing))
        };
        let assigned: Vec<_> = lanes.iter().map(|lane| assign(lane.as_ref()?)).collect();
        let takes_all = |provider: &&ProviderName| {
            let theirs = lanes.iter().zip(&assigned).filter(|(_, to)| **to == Some(*provider));
            let priorities: Vec<_> = theirs.filter_map(|(lane, _)| Some(lane.as_ref()?.priority)).collect();
            let Some(&lowest) = priorities.iter().max() else { return false };
            priorities.len() <= self.slots(provider, lowest).min(self.tokens_in_bucket(provider))
                && self.allowance(provider) == Allowance::Calls
                && !self.has_others_waiting(provider, lowest)
        };
        let open: Vec<_> = self.rules.providers.keys().filter(takes_all).collect();
        assigned.into_iter().map(|provider| provider.filter(|provider| open.contains(provider))).collect()
    }

    /// Whether a due message has a better right to the provider's next token than a new one of this priority.
    fn has_others_waiting(self, provider: &ProviderName, priority: Priority) -> bool {
        let ample = self.view.capacity.providers.get(provider).is_some_and(|room| room.is_ample());
        self.view.heads.lanes().any(|(lane, head)| {
            let first = match lane.priority {
                Priority::Critical => head <= self.now,
                _ if priority == Priority::Critical => false,
                _ => head <= if ample { self.now - OVERTAKEN_FOR } else { self.now },
            };
            first && self.rules.serves(provider, lane.channel)
        })
    }
}
