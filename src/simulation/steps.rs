//! The things that can happen next. Each is one real step of the service, or one fault.

use std::task::Poll;
use std::time::Duration;

use axum::http::{HeaderMap, Method};
use sea_orm::TransactionTrait;
use tokio_util::sync::CancellationToken;

use super::provider::Response;
use super::scenario::{self, one_of, weighted};
use super::tasks::Task;
use super::world::{Worker, World};
use crate::dispatch::Sender;
use crate::domain::access::{Caller, Role};
use crate::domain::attempt::Scope;
use crate::domain::ids::Actor;
use crate::domain::message::submission::NewMessage;
use crate::domain::replay::Selection;
use crate::domain::schedule::{Pause, ProviderState};
use crate::domain::state::REPLAYABLE;
use crate::intake::drain::{Drain, Turn};
use crate::intake::{self, Submitted};
use crate::providers::WebhookRequest;
use crate::receipts;
use crate::reconcile::replays;
use crate::store::{self, Leased};

/// That of enqueued rows, so that one cancel finds a message whichever way it came in.
const SOURCE: &str = "sql";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Submit,
    Enqueue,
    Drain,
    Claim,
    /// Gives a turn to one of the worker's jobs.
    Work,
    Record,
    Webhook,
    LoseWebhook,
    Reconcile,
    Replay,
    Cancel,
    Crash,
    /// Stops the worker where it is, or lets a stalled one go on.
    Stall,
    /// Damages a stored row.
    Spoil,
    /// A read-only check of a provider.
    Check,
    Outage,
    Pause,
    Wait,
}

impl Step {
    pub(super) fn commits(self) -> bool {
        !matches!(self, Self::LoseWebhook | Self::Crash | Self::Stall | Self::Outage | Self::Wait)
    }
}

/// `None` for a step that failed as it was made to.
type Done = Option<()>;

impl World {
    pub(super) async fn step(&mut self, step: Step, worker: usize) {
        let done = match step {
            Step::Submit => self.submit(worker).await,
            Step::Enqueue => self.enqueue().await,
            Step::Drain => self.drain(worker).await,
            Step::Claim => self.claim(worker).await,
            Step::Work => self.work(worker).await,
            Step::Record => self.record(worker).await,
            Step::Webhook => self.webhook(worker).await,
            Step::LoseWebhook => self.lose_webhook(),
            Step::Reconcile => self.reconcile(worker).await,
            Step::Replay => self.replay(worker).await,
            Step::Cancel => self.cancel(worker).await,
            Step::Crash => self.crash(worker).await,
            Step::Stall => self.stall(worker),
            Step::Spoil => self.spoil().await,
            Step::Check => self.check_provider(worker).await,
            Step::Outage => self.outage(),
            Step::Pause => self.pause(worker).await,
            Step::Wait => self.wait(),
        };
        if done.is_none() {
            self.audit.met("failed commit");
        }
    }

    fn allowed<T>(&self, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        result.inspect_err(|error| assert!(self.commits_fail, "a step failed: {error}")).ok()
    }

    /// Whether the one who asked misses the answer to a commit, and so asks again.
    fn answer_is_lost(&mut self) -> bool {
        !self.outside.lock().calm && self.chance.u8(..6) == 0
    }

    fn new_message(&mut self) -> (String, NewMessage) {
        let name = format!("m{}", self.audit.accepted());
        (name.clone(), scenario::message(&mut self.chance, &name, self.clock.now()))
    }

    async fn submit(&mut self, worker: usize) -> Done {
        let (name, message) = self.new_message();
        for worker in [worker, 1 - worker].into_iter().take(1 + usize::from(self.answer_is_lost())) {
            self.tell(format_args!("worker {worker} is given {name}"));
            let caller = Caller::new(SOURCE.into(), Role::Send);
            let answers = intake::submit(&self.workers[worker].store, &caller, [Ok(message.clone())]).await;
            let answers = self.allowed(answers)?;
            assert!(matches!(answers[..], [Submitted::Accepted(..) | Submitted::Repeat(_)]), "{answers:?}");
            self.audit.note_accepted(&name);
            let leased = std::mem::take(&mut *self.workers[worker].leased.lock().unwrap());
            for leased in leased {
                self.audit.met("leased at admission");
                self.check().await;
                self.start_attempt(worker, leased).await;
            }
        }
        Some(())
    }

    fn sender(&self, worker: usize) -> Sender {
        Sender::new(self.workers[worker].store.clone(), self.providers.clone(), CancellationToken::new())
    }

    async fn start_attempt(&mut self, worker: usize, leased: Leased) {
        let (id, lease) = (leased.message.id, &leased.lease);
        let kind = if lease.probe { "probe" } else { "attempt" };
        let name = format!("{kind} {} of {} on {}", lease.attempt, self.audit.name(id), lease.provider);
        self.tell(format_args!("worker {worker} claims {name}"));
        self.audit.note_lease(id, lease).await;
        let task = Task::attempt(name, self.sender(worker), leased);
        self.workers[worker].tasks.push(task);
    }

    async fn enqueue(&mut self) -> Done {
        let (name, message) = self.new_message();
        let transaction = self.application.begin().await.unwrap();
        intake::enqueue(&transaction, message).await.unwrap();
        if self.chance.u8(..5) == 0 {
            transaction.rollback().await.unwrap();
        } else {
            transaction.commit().await.unwrap();
            self.audit.note_accepted(&name);
            self.tell(format_args!("the application commits {name}"));
        }
        Some(())
    }

    async fn drain(&mut self, worker: usize) -> Done {
        let turn = self.allowed(Drain::new(self.workers[worker].store.clone()).turn().await)?;
        self.allowed(if turn == Turn::Narrowed { Err("the drain failed") } else { Ok(()) })
    }

    /// Claims only when the dispatcher's loop would, and sometimes on an old view of the queues.
    async fn claim(&mut self, worker: usize) -> Done {
        let (store, room) = (self.workers[worker].store.clone(), self.workers[worker].room());
        if !self.answer_is_lost() {
            store.watch().poll(&store).await.unwrap();
            if !self.commits_fail {
                self.audit.expect_progress(&room).await;
            }
        }
        if store.watch().next_claim(self.clock.now()).is_none_or(|at| at > self.clock.now()) {
            return Some(());
        }
        let claimed = self.allowed(store.claim().await)?;
        for leased in claimed.leased {
            self.start_attempt(worker, leased).await;
        }
        for inquiry in claimed.inquiries {
            let (name, sender) = (format!("the inquiry about {}", self.audit.name(inquiry.id)), self.sender(worker));
            self.workers[worker].tasks.push(Task::other(name, async move { sender.inquire(&inquiry).await }));
        }
        Some(())
    }

    async fn work(&mut self, worker: usize) -> Done {
        match self.workers[worker].tasks.len() {
            0 => Some(()),
            waiting => {
                let place = if self.outside.lock().calm { 0 } else { self.chance.usize(..waiting) };
                let task = self.workers[worker].tasks.remove(place);
                self.give_turn(worker, task).await
            }
        }
    }

    async fn give_turn(&mut self, worker: usize, mut task: Task) -> Done {
        self.tell(format_args!("worker {worker} works on {}", task.name));
        match task.take_turn().await {
            Poll::Pending => self.workers[worker].tasks.push(task),
            Poll::Ready(ended) => {
                let report = self.allowed(ended)?;
                self.workers[worker].reports.extend(report);
            }
        }
        Some(())
    }

    async fn record(&mut self, worker: usize) -> Done {
        let place = self.chance.usize(..self.workers[worker].reports.len());
        let report = self.workers[worker].reports[place].clone();
        let (name, attempt) = (self.audit.name(report.id), report.lease.attempt);
        self.tell(format_args!("worker {worker} records attempt {attempt} of {name}: {:?}", report.reply.outcome));
        self.allowed(self.workers[worker].store.record(report.clone().into()).await.committed().await)?;
        if !self.answer_is_lost() {
            self.workers[worker].reports.remove(place);
        }
        self.audit.note_result(report);
        Some(())
    }

    /// Any that is on its way may come next, and again later.
    async fn webhook(&mut self, worker: usize) -> Done {
        let place = self.chance.usize(..self.outside.lock().postings.len());
        let posting = self.outside.lock().postings[place].clone();
        self.tell(format_args!("webhook: {} is {:?}", posting.about.correlation_id, posting.receipt.kind));
        let body = serde_json::to_vec(&posting.receipt).unwrap().into();
        let request = WebhookRequest { method: Method::POST, query: String::new(), headers: HeaderMap::new(), body };
        let store = &self.workers[worker].store;
        let early = Default::default();
        self.allowed(receipts::receive(store, &self.providers, &early, &posting.about.lease.provider, request).await)?;
        if !self.answer_is_lost() {
            self.outside.lock().postings.remove(place);
        }
        self.audit.note_webhook(posting);
        Some(())
    }

    fn lose_webhook(&mut self) -> Done {
        let postings = &mut self.outside.lock().postings;
        postings.remove(self.chance.usize(..postings.len()));
        Some(())
    }

    async fn reconcile(&mut self, worker: usize) -> Done {
        let reconciler = self.workers[worker].reconciler.clone();
        let run = async move { reconciler.run(Actor::reconciler()).await.map(drop) };
        self.give_turn(worker, Task::other("a reconciliation".to_owned(), run)).await
    }

    async fn replay(&mut self, worker: usize) -> Done {
        let store = self.workers[worker].store.clone();
        if self.chance.bool() {
            return self.allowed(replays::start_automatic(&store).await);
        }
        let everything = Selection { reasons: REPLAYABLE.into(), ..Selection::default() };
        let replay =
            self.allowed(replays::start(&store, &everything, (&Actor::from("operator")).into()).await)?.replay();
        if self.chance.u8(..4) == 0 {
            self.allowed(replays::stop(&store, replay.id, (&Actor::from("operator")).into()).await)?;
        }
        Some(())
    }

    async fn cancel(&mut self, worker: usize) -> Done {
        let name = format!("m{}", self.chance.usize(..self.audit.accepted()));
        self.allowed(
            intake::cancel_waiting(&self.workers[worker].store, &Caller::new(SOURCE.into(), Role::Send), &name).await,
        )?;
        self.audit.note_cancel(&name);
        Some(())
    }

    fn stall(&mut self, worker: usize) -> Done {
        match self.stalled.take() {
            Some(stalled) => self.tell(format_args!("worker {stalled} goes on")),
            None => {
                self.tell(format_args!("worker {worker} stalls"));
                self.audit.met("stall");
                self.stalled = Some(worker);
            }
        }
        Some(())
    }

    async fn spoil(&mut self) -> Done {
        let id = self.chance.choice(self.audit.messages().map(|message| message.id).collect::<Vec<_>>()).unwrap();
        let content = self.chance.bool();
        self.tell(format_args!(
            "the {} of {} is spoilt",
            if content { "content" } else { "progress" },
            self.audit.name(id)
        ));
        store::inspection::spoil(&self.onlooker, id, content).await.unwrap();
        Some(())
    }

    async fn check_provider(&mut self, worker: usize) -> Done {
        let provider = self.any_provider();
        self.allowed(self.sender(worker).check(&provider).await)
    }

    /// Whatever it had claimed, called or heard is lost with it.
    async fn crash(&mut self, worker: usize) -> Done {
        self.tell(format_args!("worker {worker} crashes"));
        self.audit.met("crash");
        let restarted = Worker::start(&self.url, self.onlooker.rules(), &self.clock, &self.providers).await;
        let Worker { store, .. } = std::mem::replace(&mut self.workers[worker], restarted);
        store.close().await;
        Some(())
    }

    fn outage(&mut self) -> Done {
        let provider = self.any_provider();
        let kinds = [
            Response::Fail(Scope::Provider),
            Response::Hang,
            Response::AcceptLate,
            Response::Throttle,
            Response::Block,
        ];
        let outages = &mut self.outside.lock().outages;
        if std::mem::take(outages).is_empty() {
            outages.insert(provider, one_of(&mut self.chance, &kinds));
        }
        Some(())
    }

    async fn pause(&mut self, worker: usize) -> Done {
        let (provider, at, pausing) = (self.any_provider(), self.clock.now(), self.chance.u8(..3) == 0);
        self.tell(format_args!("{provider} is {}", if pausing { "paused" } else { "resumed" }));
        let mut unit = self.workers[worker].store.begin().await.unwrap();
        let change = |state: &mut ProviderState| match pausing {
            true => state.pause = Some(Pause { reason: "simulated".to_owned(), by: "operator".into(), at }),
            false => state.resume(at),
        };
        unit.change_provider(&provider, change).await.unwrap();
        self.allowed(unit.commit().await)
    }

    /// From less than a token's gap to more than a lease.
    fn wait(&mut self) -> Done {
        let longest = weighted(&mut self.chance, &[(3, 300), (3, 5_000), (4, 40_000), (3, 120_000), (1, 600_000)]);
        self.clock.advance(Duration::from_millis(self.chance.u64(longest / 3..longest)));
        Some(())
    }
}
