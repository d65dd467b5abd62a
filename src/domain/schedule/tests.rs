//! Properties of the scheduler, over made-up queues that whole claims are run against.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::rules::{RoutingRule, Rules};
use crate::domain::seeded;
use crate::domain::state::Message;
use crate::domain::state::queue::{Lane, Queue};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority};

const NOW: Timestamp = Timestamp::EXAMPLE;

fn lane(priority: Priority, source: usize, channel: Channel) -> Lane {
    Lane { priority, channel, source: format!("source{source:02}").as_str().into(), ..Message::example().lane() }
}

struct Instance {
    rules: Rules,
    view: SchedulerView,
    turns: BTreeMap<ProviderName, Turns>,
    queues: Candidates,
}

impl Instance {
    /// Each lane has a number of messages, which came due this many seconds from now.
    fn new(concurrency: usize, lanes: impl IntoIterator<Item = (Lane, usize, i64)>) -> Self {
        let mut rules = Rules::example();
        rules.providers.values_mut().for_each(|provider| provider.concurrency = concurrency);
        let mut numbers = 0..;
        let mut fill = |count, seconds: i64| -> VecDeque<_> {
            let due_at = Timestamp::from_millis(NOW.millis() + seconds * 1000);
            numbers
                .by_ref()
                .take(count)
                .map(|n| Candidate { id: MessageId(Uuid::from_u128(n)), due_at, size: 1, cost: 1 })
                .collect()
        };
        let queues = lanes.into_iter().map(|(lane, count, seconds)| (lane, fill(count, seconds))).collect();
        let mut instance = Self { view: SchedulerView::default(), turns: BTreeMap::new(), queues, rules };
        instance.end_calls();
        instance
    }

    fn end_calls(&mut self) {
        let head = |(lane, due): (&Lane, &VecDeque<Candidate>)| Some((Queue::Send(lane.clone()), due.front()?.due_at));
        self.view.heads = self.queues.iter().filter_map(head).collect();
        self.view.capacity = Capacity::new(&self.rules, 0);
    }

    fn pause(&mut self, provider: &str) {
        let pause = Pause { reason: String::new(), by: "operator".into(), at: NOW };
        self.view.providers.entry(provider.into()).or_default().pause = Some(pause);
    }

    fn scheduler(&self) -> Scheduler<'_, '_> {
        Scheduler { rules: &self.rules, view: &self.view, now: NOW }
    }

    /// One claim, for which each bucket holds `in_bucket` tokens.
    fn claim(&mut self, in_bucket: usize) -> Vec<(ProviderName, Lane)> {
        let wanted = self.scheduler().tokens_for_claim();
        let tokens: Tokens = wanted.into_iter().map(|(name, wanted)| (name, wanted.min(in_bucket))).collect();
        let mut read = BTreeMap::<_, Candidates>::new();
        for (provider, QueueRead { queue, due_by, limit, .. }) in self.scheduler().reads(&tokens, &self.turns) {
            let Queue::Send(lane) = queue else { unreachable!() };
            let due = self.queues[&lane].iter().filter(|candidate| candidate.due_at <= due_by).take(limit);
            read.entry(provider.clone()).or_default().insert(lane, due.copied().collect());
        }
        let mut leased = Vec::new();
        for (provider, waiting) in read {
            let room = self.view.capacity.providers.get_mut(&provider).unwrap();
            for (_, taken) in
                self.turns.entry(provider.clone()).or_default().choose(waiting, tokens[&provider], room).messages
            {
                let (lane, due) = self.queues.iter_mut().find(|(_, due)| due.front() == Some(&taken)).unwrap();
                due.pop_front();
                leased.push((provider.clone(), lane.clone()));
            }
        }
        self.end_calls();
        leased
    }
}

fn any_lanes() -> impl Strategy<Value = Vec<(Lane, usize, i64)>> {
    let one =
        (prop::sample::select(Priority::ALL), 0..12usize, prop::sample::select(Channel::ALL), 1..20usize, -5..3i64);
    prop::collection::vec(
        one.prop_map(|(p, source, channel, count, due)| (lane(p, source, channel), count, due)),
        0..24,
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_due_message_goes_by_its_route_within_the_tokens_and_slots(
        lanes in any_lanes(), concurrency in 1..20usize, in_bucket in 1..30usize, paused: bool,
    ) {
        let mut instance = Instance::new(concurrency, lanes);
        let (sources, providers) = (Some(vec!["source01".into()]), vec!["backup".into()]);
        instance.rules.routing = vec![RoutingRule { channel: Channel::Sms, priorities: None, sources, countries: None, providers }];
        if paused {
            instance.pause("main");
        }
        while instance.scheduler().next_claim().is_some_and(|at| at <= NOW) {
            let leased = instance.claim(in_bucket);
            prop_assert!(!leased.is_empty(), "a claim was called for, and took nothing");
            for (provider, lane) in &leased {
                let by_rule = (lane.channel, lane.source.as_str()) == (Channel::Sms, "source01");
                prop_assert_eq!(provider.as_str(), if paused || by_rule { "backup" } else { "main" });
                let theirs = leased.iter().filter(|(to, _)| to == provider);
                let others = theirs.clone().filter(|(_, lane)| lane.priority != Priority::Critical).count();
                prop_assert!(theirs.count() <= in_bucket.min(concurrency) && others < concurrency.max(2));
            }
        }
        let left = instance.queues.values().flatten().map(|candidate| candidate.due_at).min();
        prop_assert!(left.is_none_or(|due_at| due_at > NOW));
        prop_assert_eq!(instance.scheduler().next_claim(), left);
    }

    #[test]
    fn a_due_critical_message_is_in_the_next_claim(lanes in any_lanes(), concurrency in 1..20usize, in_bucket in 1..30usize) {
        let critical = lane(Priority::Critical, 99, Channel::Sms);
        let others = lanes.into_iter().filter(|(lane, ..)| lane.priority != Priority::Critical);
        let mut instance = Instance::new(concurrency, others.chain([(critical.clone(), 1, 0)]));
        prop_assert_eq!(&instance.claim(in_bucket)[0].1, &critical);
    }

    #[test]
    fn sources_take_turns_however_many_lanes_and_however_old(
        channels in prop::collection::vec(1..=3usize, 2..8), in_bucket in 1..10usize,
    ) {
        let lanes = |(source, count): (usize, &usize)| {
            Channel::ALL[..*count].iter().map(move |channel| (lane(Priority::Low, source, *channel), 100, -(source as i64)))
        };
        let mut instance = Instance::new(32, channels.iter().enumerate().flat_map(lanes));
        let mut served = BTreeMap::<_, usize>::new();
        for (_, lane) in (0..10).flat_map(|_| instance.claim(in_bucket)) {
            *served.entry(lane.source).or_default() += 1;
        }
        prop_assert!(served.len() == channels.len(), "{served:?}");
        prop_assert!(served.values().max().unwrap() - served.values().min().unwrap() <= 1, "{served:?}");
    }

    #[test]
    fn no_new_message_is_leased_ahead_of_one_that_has_waited(
        lanes in any_lanes(), new in prop::collection::vec(prop::sample::select(Priority::ALL), 1..6), concurrency in 1..8usize,
    ) {
        let instance = Instance::new(concurrency, lanes);
        let lanes: Vec<_> = new.iter().map(|priority| Some(lane(*priority, 0, Channel::Email))).collect();
        let leased = instance.scheduler().at_admission(&lanes).into_iter().flatten().count();

        let urgent = new.iter().all(|priority| *priority == Priority::Critical);
        let first = |(lane, head): (&Lane, Timestamp)| match lane.priority {
            Priority::Critical => head <= NOW,
            _ => !urgent && head + Duration::from_secs(1) <= NOW,
        };
        let slots = if urgent { concurrency } else { concurrency.max(2) - 1 };
        let free = new.len() <= slots && !instance.view.heads.lanes().any(first);
        prop_assert_eq!(leased, if free { new.len() } else { 0 });
    }
}

#[test]
fn lanes_past_the_limit_push_out_the_least_pressing() {
    let later = |source| (Queue::Send(lane(Priority::Low, source, Channel::Sms)), NOW + Duration::from_secs(60));
    let mut heads: Heads = (0..2100).map(later).collect();
    let due = Queue::Send(lane(Priority::Low, 9999, Channel::Sms));
    heads.lower(&due, NOW);
    assert_eq!((heads.lanes().count(), heads.get(&due)), (2000, Some(NOW)));
}
