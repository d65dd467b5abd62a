//! One seed's run: a storm of steps in random order, and then a calm.

use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;

use super::Coverage;
use super::audit::Audit;
use super::database::WriteWatch;
use super::provider::{SharedOutside, Simulated};
use super::scenario::{self, weighted};
use super::steps::Step;
use super::tasks::Task;
use crate::clock::Clock;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::schedule::Capacity;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::State;
use crate::providers::{Provider, Providers};
use crate::reconcile::Reconciler;
use crate::store;
use crate::store::{AttemptResult, Leased, Store};

const STORM_STEPS: usize = 120;
const MOST_MESSAGES: usize = 6;
/// The calm ends long before `retry.max_age`, so that a message which is stuck cannot pass for closed.
const MOST_CALM_ROUNDS: usize = 60;
const START: i64 = 1_900_000_000_000;

/// One instance of the service. A crash loses all of this.
pub(super) struct Worker {
    pub(super) store: Store,
    pub(super) reconciler: Reconciler,
    pub(super) tasks: Vec<Task>,
    /// Results that have yet to be committed.
    pub(super) reports: Vec<AttemptResult>,
    /// New messages that were leased as they were stored.
    pub(super) leased: Arc<Mutex<Vec<Leased>>>,
}

impl Worker {
    pub(super) async fn start(url: &str, rules: &Rules, clock: &Clock, providers: &Providers) -> Self {
        let store = Store::open(url, rules.clone(), Default::default(), clock.clone()).await.unwrap();
        let reconciler = Reconciler::new(store.clone(), providers.clone());
        let leased = Arc::<Mutex<Vec<Leased>>>::default();
        let handed_over = leased.clone();
        store.set_lease_handler(Some(Arc::new(move |new| handed_over.lock().unwrap().extend(new))));
        Self { store, reconciler, tasks: Vec::new(), reports: Vec::new(), leased }
    }

    pub(super) fn room(&self) -> Capacity {
        let mut capacity = Capacity::new(self.store.rules(), 4);
        let mut calls: Vec<_> = self.tasks.iter().filter_map(|task| task.call.as_ref()).collect();
        // A critical call can go beside the others, but not they beside it.
        calls.sort_by_key(|(_, priority)| std::cmp::Reverse(*priority));
        for (provider, priority) in calls {
            assert!(
                capacity.providers.get_mut(provider).unwrap().try_take(*priority, 0),
                "too many calls to {provider}"
            );
        }
        capacity
    }
}

pub(super) struct World {
    pub(super) chance: Rng,
    pub(super) clock: Clock,
    pub(super) url: String,
    pub(super) providers: Providers,
    pub(super) outside: SharedOutside,
    pub(super) workers: [Worker; 2],
    /// The worker that takes no step for now, and keeps whatever it has in hand.
    pub(super) stalled: Option<usize>,
    /// The audit's own connection, which never crashes.
    pub(super) onlooker: Store,
    pub(super) application: sea_orm::DatabaseConnection,
    pub(super) audit: Audit,
    /// Whether transactions are being made to fail.
    pub(super) commits_fail: bool,
    started_at: Timestamp,
    story: String,
}

impl World {
    pub(super) async fn new(seed: u64, url: &str) -> Self {
        let mut chance = Rng::with_seed(seed);
        let clock = Clock::stopped_at(Timestamp::from_millis(START + i64::from(chance.u32(..))));
        let (rules, outside) = (scenario::rules(&mut chance), SharedOutside::new(chance.fork()));
        let mut story = format!("{:?}\n{:?}, give up after {:?}\n", rules.retry, rules.breaker, rules.give_up_after);
        let simulated = rules.providers.iter().map(|(name, provider)| {
            let (abilities, echoes) = (provider.abilities.clone(), chance.u8(..4) > 0);
            writeln!(story, "{name}: echoes: {echoes}, {provider:?}").unwrap();
            let simulated =
                Simulated { name: name.clone(), abilities, echoes, clock: clock.clone(), outside: outside.clone() };
            (name.clone(), Arc::new(simulated) as Arc<dyn Provider>)
        });
        let providers = simulated.collect();
        let start = || Worker::start(url, &rules, &clock, &providers);
        let (onlooker, workers) = (start().await.store, [start().await, start().await]);
        store::schema::migrate(&onlooker, |_, _| ()).await.unwrap();
        let application = sea_orm::Database::connect(url).await.unwrap();
        let (audit, started_at, url) =
            (Audit::new(onlooker.clone(), WriteWatch::on(url), outside.clone()), clock.now(), url.to_owned());
        Self {
            chance,
            clock,
            url,
            providers,
            outside,
            workers,
            stalled: None,
            onlooker,
            application,
            audit,
            commits_fail: false,
            started_at,
            story,
        }
    }

    pub(super) fn tell(&mut self, what: impl Display) {
        writeln!(self.story, "{:9.3} {what}", self.clock.now().since(self.started_at).as_secs_f64()).unwrap();
    }

    pub(super) fn any_provider(&mut self) -> ProviderName {
        self.chance.choice(self.onlooker.rules().providers.keys()).unwrap().clone()
    }

    pub(super) async fn run(&mut self) {
        for _ in 0..STORM_STEPS {
            let worker = self.stalled.map_or(self.chance.usize(..2), |stalled| 1 - stalled);
            let step = self.choose_step(worker);
            if step.commits() && self.chance.u8(..60) == 0 {
                self.take_with_failing_commit(step, worker).await;
            } else {
                self.take(step, worker).await;
            }
        }
        self.calm().await;
        self.audit.check_endings().await;
    }

    fn choose_step(&mut self, worker: usize) -> Step {
        let Worker { tasks, reports, .. } = &self.workers[worker];
        let when = |possible: bool, weight: u32| if possible { weight } else { 0 };
        let (submitted, posted) = (self.audit.accepted(), !self.outside.lock().postings.is_empty());
        let steps = [
            (when(submitted < MOST_MESSAGES, 8), Step::Submit),
            (when(submitted < MOST_MESSAGES, 4), Step::Enqueue),
            (when(self.audit.has_undrained_rows(), 8), Step::Drain),
            (16, Step::Claim),
            (when(!tasks.is_empty(), 50), Step::Work),
            (when(!reports.is_empty(), 16), Step::Record),
            (when(posted, 6), Step::Webhook),
            (when(posted, 2), Step::LoseWebhook),
            (6, Step::Reconcile),
            (2, Step::Replay),
            (when(submitted > 0, 1), Step::Cancel),
            (when(!tasks.is_empty() || !reports.is_empty(), 2), Step::Crash),
            (when(self.stalled.is_some() || !tasks.is_empty(), 4), Step::Stall),
            (when(self.audit.messages().next().is_some(), 1), Step::Spoil),
            (3, Step::Check),
            (2, Step::Outage),
            (1, Step::Pause),
            (16, Step::Wait),
        ];
        weighted(&mut self.chance, &steps)
    }

    async fn take(&mut self, step: Step, worker: usize) {
        self.step(step, worker).await;
        if step.commits() {
            self.check().await;
        }
    }

    /// The worker dies with the step's writes made and its commit not.
    async fn take_with_failing_commit(&mut self, step: Step, worker: usize) {
        self.tell(format_args!("worker {worker} will not get to commit"));
        store::inspection::fail_before_commits(&self.onlooker, true).await.unwrap();
        self.commits_fail = true;
        self.step(step, worker).await;
        self.commits_fail = false;
        self.step(Step::Crash, worker).await;
        store::inspection::fail_before_commits(&self.onlooker, false).await.unwrap();
        self.check().await;
    }

    pub(super) async fn check(&mut self) {
        for news in self.audit.look().await {
            self.tell(format_args!("    {news}"));
        }
        self.audit.check();
    }

    async fn calm(&mut self) {
        self.tell("the faults stop");
        self.outside.lock().calm = true;
        let mut unit = self.onlooker.begin().await.unwrap();
        for provider in self.onlooker.rules().providers.keys() {
            unit.change_provider(provider, |state| state.pause = None).await.unwrap();
        }
        unit.commit().await.unwrap();
        for round in 0..MOST_CALM_ROUNDS {
            let worker = round % 2;
            for step in [Step::Drain, Step::Reconcile, Step::Claim] {
                self.take(step, worker).await;
            }
            let busy = self.finish_work_in_hand().await;
            let any = |state| self.audit.messages().any(|message| message.state == state);
            match (busy || any(State::Pending), any(State::Queued)) {
                (true, _) => self.clock.advance(Duration::from_secs(30)),
                (false, true) => self.clock.advance(Duration::from_mins(10)),
                (false, false) => return,
            }
        }
        let open: Vec<_> = self.audit.messages().filter(|message| !message.state.is_closed()).collect();
        panic!("messages stayed open after the faults stopped: {open:#?}");
    }

    /// True if some job is left, waiting for the clock.
    async fn finish_work_in_hand(&mut self) -> bool {
        for worker in 0..2 {
            for _ in 0..self.workers[worker].tasks.len() * 2 {
                self.take(Step::Work, worker).await;
            }
            while !self.workers[worker].reports.is_empty() {
                self.take(Step::Record, worker).await;
            }
            while !self.outside.lock().postings.is_empty() {
                self.take(Step::Webhook, worker).await;
            }
        }
        self.workers.iter().any(|worker| !worker.tasks.is_empty())
    }

    pub(super) async fn end(self) -> (String, Coverage) {
        for Worker { store, tasks, .. } in self.workers {
            drop(tasks);
            store.close().await;
        }
        self.onlooker.close().await;
        self.application.close().await.unwrap();
        (self.story, self.audit.coverage)
    }
}
