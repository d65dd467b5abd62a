//! Wires the workers together, starts and stops them, and offers what the API, the console and
//! the command line can ask for.

pub(crate) mod audit;
pub(crate) mod audit_export;
pub(crate) mod batches;
pub(crate) mod callbacks;
pub(crate) mod cases;
mod components;
pub(crate) mod doctor;
pub(crate) mod doubtful;
pub(crate) mod encryption;
pub(crate) mod erasure;
mod error;
mod evidence;
pub(crate) mod export;
mod key_cache;
mod key_uses;
pub(crate) mod keys;
pub(crate) mod mail;
pub(crate) mod messages;
mod metrics;
mod outbox;
pub(crate) mod overview;
mod paging;
mod pending_rows;
pub(crate) mod people;
pub(crate) mod providers;
pub(crate) mod replays;
pub(crate) mod replies;
pub(crate) mod restore;
pub(crate) mod search;
pub(crate) mod sessions;
pub(crate) mod set_aside;
mod sign_ins;
pub(crate) mod single_sign_on;
pub(crate) mod sources;
pub(crate) mod stats;
pub(crate) mod suppression_files;
pub(crate) mod suppressions;
pub(crate) mod templates;
pub(crate) mod test_server;
mod tokens;
pub(crate) mod unsubscribes;
mod webhooks;

use std::fmt;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::error::StartError;
pub(crate) use self::error::{OutboxError, whole_seconds};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::paging::LONGEST_PAGE;
pub(crate) use self::sign_ins::SignInError;
pub(crate) use crate::callbacks::{CallbackBody, ReplyCallbackBody};
use crate::clock::Clock;
use crate::config::Config;
use crate::dispatch::{Dispatcher, Sender};
use crate::intake::drain;
pub(crate) use crate::providers::{WebhookError, WebhookRequest};
pub(crate) use crate::receipts::{ReceiveError, Received, WebhookResult};
use crate::reconcile;
use crate::reconcile::cron::{self, ScheduledJob};
pub(crate) use crate::store::StoreError;
use crate::store::test_database;
use crate::supervisor::SupervisedTasks;

/// Past the longest call's timeout, the time allowed for recording its result.
const TIME_TO_RECORD: Duration = Duration::from_secs(5);

/// Remito, running inside your process: the dispatcher, the reconciler, callbacks and the drain of
/// `pending_notifications`.
///
/// It listens on no port. Mount its [router](Service::router), so that webhooks can reach it.
///
/// ```no_run
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let service = remito::Service::start(remito::Config::load(None)?).await?;
/// let app = axum::Router::new().merge(service.router());
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
/// axum::serve(listener, app).with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) }).await?;
/// service.shutdown().await;
/// # Ok(())
/// # }
/// ```
///
/// Dropping it stops the workers, but only [`Service::shutdown`] waits for the calls in flight.
pub struct Service {
    pub(crate) outbox: Outbox,
    dispatcher: Dispatcher,
    stop: CancellationToken,
    workers: JoinSet<()>,
}

impl Service {
    /// Creates or upgrades the tables, and starts the workers on the current Tokio runtime.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::start_with_clock(config, Clock::system()).await
    }

    /// As [`Service::start`], on a clock that a test can move.
    pub async fn start_with_clock(config: Config, clock: Clock) -> Result<Self, StartError> {
        config.check_writable()?;
        let outbox = Outbox::open(config, clock).await?;
        if test_database::remove_mark(&outbox.store).await? {
            tracing::warn!("a test server has used this database; none will take it from now on");
        }
        Ok(Self::start_workers(outbox))
    }

    fn start_workers(outbox: Outbox) -> Self {
        let (store, settings, stop) = (&outbox.store, &outbox.config.settings, CancellationToken::new());
        let mut supervised = SupervisedTasks::new(store.supervisor().clone(), stop.clone());
        for (job, schedule) in
            [(ScheduledJob::Reconcile, &settings.reconcile.schedule), (ScheduledJob::Replay, &settings.replay.schedule)]
        {
            supervised.spawn(
                job.name(),
                &(schedule.clone(), outbox.reconciler.clone()),
                move |(schedule, reconciler), stop, beat| cron::run(job, schedule, reconciler, stop, beat),
            );
        }
        supervised.spawn("replays", store, reconcile::replays::run);
        supervised.spawn("fallbacks", store, reconcile::fallbacks::run);
        supervised.spawn("audit_chain", store, reconcile::audit_chain::run);
        supervised.spawn("drain", store, drain::run);
        supervised.spawn("early_events", &outbox, |outbox, stop, beat| {
            outbox.early_events.clone().run(outbox.store.clone(), stop, beat)
        });
        supervised.spawn("keys", &outbox, Outbox::keep_keys_fresh);
        supervised.spawn("key_uses", &outbox, Outbox::keep_writing_key_uses);
        if settings.encryption.is_some() {
            supervised.spawn("encryption_keys", &outbox, Outbox::keep_key_listed);
        }
        let mut workers = supervised.into_tasks();
        for poster in outbox.subscribers.posters(store, &outbox.metrics, &stop) {
            workers.spawn(poster);
        }
        let sender = Sender::new(store.clone(), outbox.providers.clone(), stop.clone());
        let dispatcher = Dispatcher::new(sender.counting_in(outbox.metrics.clone()));
        workers.spawn(dispatcher.clone().run());
        Self { outbox, dispatcher, stop, workers }
    }

    /// The claims and calls that are due or under way. A test that moves the clock waits for these first.
    #[doc(hidden)]
    pub fn work_in_hand(&self) -> usize {
        self.dispatcher.work_in_hand()
    }

    /// Takes on no more work, while requests are still answered.
    pub(crate) fn wind_down(&self) {
        self.stop.cancel();
    }

    /// Finishes the calls in flight, records their results and closes the database.
    pub async fn shutdown(mut self) {
        self.wind_down();
        let rules = self.outbox.rules();
        let callbacks = rules.subscribers.iter().map(|_| crate::callbacks::TIMEOUT);
        let longest_call = rules
            .providers
            .values()
            .map(|provider| provider.abilities.longest_call.unwrap_or(provider.timeout))
            .chain(callbacks)
            .max();
        let finished = async { while self.workers.join_next().await.is_some() {} };
        if tokio::time::timeout(longest_call.unwrap_or_default() + TIME_TO_RECORD, finished).await.is_err() {
            tracing::warn!("some results were not recorded; their leases will lapse and be rescued");
        }
        self.outbox.store.close().await;
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.wind_down();
        self.workers.detach_all();
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}
