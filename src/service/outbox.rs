//! The handle that every operation hangs on. It starts no worker, so a command can open one too.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use secrecy::ExposeSecret;

use super::components::Components;
use super::key_cache::KeyCache;
use super::sign_ins::SignIns;
use super::single_sign_on::SingleSignOn;
use super::{OutboxError, StartError};
use crate::body_budget::BodyBudget;
use crate::callbacks::Subscribers;
use crate::clock::Clock;
use crate::config::Config;
use crate::domain::access::{Caller, Right};
use crate::domain::ids::{ProviderName, Source};
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;
use crate::providers::Providers;
use crate::receipts::early::EarlyEvents;
use crate::reconcile::Reconciler;
use crate::store::audit::Action;
use crate::store::reconciliations::Reconciliation;
use crate::store::{Store, StoreError, encryption_keys, schema, sqlite_file, test_database};
use crate::telemetry::log_limit::LogLimit;
use crate::telemetry::metrics::Metrics;

/// An open database and the configured providers. Its operations check the caller's rights.
#[derive(Clone)]
pub(crate) struct Outbox(Arc<OutboxInner>);

pub(crate) struct OutboxInner {
    pub(crate) config: Config,
    pub(super) store: Store,
    pub(super) providers: Providers,
    pub(super) reconciler: Reconciler,
    pub(super) subscribers: Subscribers,
    pub(super) early_events: EarlyEvents,
    pub(super) known_keys: KeyCache,
    pub(super) sign_ins: SignIns,
    pub(super) single_sign_on: Option<SingleSignOn>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) body_budget: Arc<BodyBudget>,
    /// One for each provider, so that a flood at one cannot hide why another's webhooks are refused.
    pub(super) refusal_logs: BTreeMap<ProviderName, LogLimit>,
}

impl Deref for Outbox {
    type Target = OutboxInner;

    fn deref(&self) -> &OutboxInner {
        &self.0
    }
}

impl Outbox {
    /// Connects, and leaves the schema as it is.
    pub(crate) async fn connect(config: Config, clock: Clock) -> Result<Self, StartError> {
        let components = Components::build(&config, &clock)?;
        Self::assemble(config, clock, components).await
    }

    pub(super) async fn assemble(
        config: Config,
        clock: Clock,
        Components { rules, providers, subscribers, .. }: Components,
    ) -> Result<Self, StartError> {
        let single_sign_on = config.settings.oidc.as_ref().map(SingleSignOn::new).transpose()?;
        let metrics = Arc::new(Metrics::new(&rules));
        let refusal_logs = rules.providers.keys().map(|name| (name.clone(), LogLimit::default())).collect();
        let store = Store::open(config.settings.database_url.expose_secret(), rules, config.keyring()?, clock).await?;
        store.traces.start();
        let reconciler = Reconciler::new(store.clone(), providers.clone());
        let known_keys = KeyCache::new(config.settings.admin_token.as_ref());
        Ok(Self(Arc::new(OutboxInner {
            config,
            store,
            providers,
            reconciler,
            subscribers,
            early_events: EarlyEvents::default(),
            known_keys,
            sign_ins: SignIns::default(),
            single_sign_on,
            metrics,
            body_budget: Arc::default(),
            refusal_logs,
        })))
    }

    /// Connects, brings the schema up to date, and checks the encryption keys.
    pub(crate) async fn open(config: Config, clock: Clock) -> Result<Self, StartError> {
        let outbox = Self::connect(config, clock).await?;
        outbox.migrate(log_progress()).await?;
        outbox.load_encryption_keys().await?;
        Ok(outbox)
    }

    pub(crate) async fn load_encryption_keys(&self) -> Result<(), StartError> {
        Ok(encryption_keys::load(&self.store).await?)
    }

    /// The SQLite file that connecting would make.
    pub(crate) fn file_to_create(config: &Config) -> Option<PathBuf> {
        let file = sqlite_file(config.settings.database_url.expose_secret()).ok()??;
        std::path::absolute(file).ok().filter(|file| matches!(file.try_exists(), Ok(false)))
    }

    /// Returns the migrations that it applied. `progress` is told how many messages have been moved, and of how many.
    pub(crate) async fn migrate(&self, progress: impl FnMut(u64, u64) + Send) -> Result<Vec<String>, StoreError> {
        schema::migrate(&self.store, progress).await
    }

    pub(crate) async fn close(&self) {
        self.store.close().await;
    }

    pub(crate) fn rules(&self) -> &Rules {
        self.store.rules()
    }

    pub(crate) fn clock(&self) -> &Clock {
        self.store.clock()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.store.clock().now()
    }

    /// A command goes by the real time. On a test server's database, this moves it to that server's.
    pub(crate) async fn follow_test_server_clock(&self) -> Result<(), StoreError> {
        test_database::clock_ahead(&self.store).await.map(|ahead| self.clock().advance(ahead))
    }

    /// Whether a message could be stored now. It never depends on a provider.
    pub(crate) async fn check_ready(&self) -> Result<(), StoreError> {
        self.store.check_ready().await
    }

    pub(crate) async fn reconcile(&self, caller: &Caller) -> Result<Reconciliation, OutboxError> {
        require(caller, Right::Operate)?;
        self.record(caller, Action::Reconciled).await?;
        Ok(self.reconciler.run(caller.actor()).await?)
    }
}

fn log_progress() -> impl FnMut(u64, u64) {
    let mut logged_at = None::<Instant>;
    move |moved, of| {
        if logged_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            tracing::info!(moved, of, "upgrading the database: moving messages to their new tables");
            logged_at = Some(Instant::now());
        }
    }
}

pub(super) fn require(caller: &Caller, right: Right) -> Result<(), OutboxError> {
    if caller.may(right) { Ok(()) } else { Err(OutboxError::Forbidden(caller.role)) }
}

/// A sending key reaches only its own messages. Others reach every source's, unless they name one.
pub(super) fn source_in_reach(caller: &Caller, named: Option<Source>) -> Result<Option<Source>, OutboxError> {
    match (caller.confined_to(), named) {
        (Some(own), Some(named)) if *own != named => Err(OutboxError::Forbidden(caller.role)),
        (own, named) => Ok(named.or_else(|| own.cloned())),
    }
}
