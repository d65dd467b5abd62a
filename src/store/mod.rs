//! Every query. It reads and writes what the domain decides, and decides nothing itself.
//!
//! From the bottom up: `db` has connections and statements. Each table has a module of functions over a
//! transaction. A [`UnitOfWork`] steps messages in memory and writes them together. Each job, such as a claim or
//! an erasure, is a module of functions over a unit. The writers batch the frequent jobs.

pub(crate) mod admissions;
mod assumptions;
pub(crate) mod audit;
pub(crate) mod audit_chain;
pub(crate) mod batch_counts;
pub(crate) mod batch_members;
mod buckets;
pub(crate) mod callbacks;
pub(crate) mod cancels;
mod claims;
pub(crate) mod contents;
pub(crate) mod counters;
mod db;
pub(crate) mod dead_letters;
pub(crate) mod diagnosis;
mod encrypted;
pub(crate) mod encrypting;
pub(crate) mod encryption_keys;
pub(crate) mod envelopes;
pub(crate) mod erasure;
mod events;
mod grants;
mod group_commit;
mod group_counts;
mod in_flight;
pub(crate) mod inbound;
#[cfg(test)]
pub(crate) mod inspection;
pub(crate) mod keys;
pub(crate) mod leases;
mod limits;
pub(crate) mod lists;
pub(crate) mod notices;
pub(crate) mod opt_outs;
pub(crate) mod overdue;
pub(crate) mod overview;
pub(crate) mod pending;
mod pending_table;
mod probes;
mod provider_news;
pub(crate) mod providers;
mod queues;
mod readiness;
pub(crate) mod receipts;
pub(crate) mod reconciliations;
pub(crate) mod refused_repeats;
mod rekeying;
pub(crate) mod replays;
pub(crate) mod replies;
pub(crate) mod restore;
pub(crate) mod retention;
pub(crate) mod schema;
pub(crate) mod search;
mod secrets;
pub(crate) mod sessions;
pub(crate) mod set_aside;
pub(crate) mod sizes;
mod states;
pub(crate) mod steps;
pub(crate) mod suppression_files;
pub(crate) mod suppressions;
pub(crate) mod tallies;
pub(crate) mod test_database;
pub(crate) mod transport_retries;
mod unit;
pub(crate) mod unsubscribes;
pub(crate) mod upcoming;
pub(crate) mod volumes;
mod watch;
mod writer;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::Instant;

pub(crate) use self::admissions::{Admitted, Replacement};
pub(crate) use self::claims::{Claimed, Inquiry};
pub(crate) use self::db::pools::{MOST_CONNECTIONS, sqlite_file};
use self::db::pools::{Pools, Purpose};
pub(crate) use self::db::{Database, StoreError};
pub(crate) use self::group_commit::AttemptResult;
use self::group_commit::{Operation, PutOff};
pub(crate) use self::leases::Leased;
use self::pending::FirstSeen;
use self::readiness::Readiness;
pub(crate) use self::receipts::{Delivery, Filed};
use self::tallies::ShardOwner;
pub(crate) use self::unit::UnitOfWork;
use self::watch::QueueWatch;
pub(crate) use self::watch::Slot;
pub(crate) use self::writer::LeaseHandler;
use self::writer::{Queued, Writers};
use crate::clock::Clock;
use crate::domain::admission::Admission;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::schedule::Observation;
use crate::domain::unsubscribe::LinkKey;
use crate::encryption::Keyring;
use crate::supervisor::Supervisor;

/// How long a submission goes on trying for a counter that other instances hold, and the longest pause between tries.
const TIME_FOR_A_COUNTER: Duration = Duration::from_secs(10);
const LONGEST_PAUSE_IN_MILLIS: u64 = 32;

/// One process's hold on the database. It derefs to the [`Database`], which is all that a read needs.
#[derive(Clone)]
pub(crate) struct Store(Arc<Parts>);

struct Parts {
    database: Database,
    watch: Arc<QueueWatch>,
    writers: Writers,
    /// That of the units which are not batched.
    shard_owner: ShardOwner,
    readiness: Readiness,
    pending_seen: FirstSeen,
    supervisor: Supervisor,
    link_key: OnceCell<LinkKey>,
}

impl Deref for Store {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0.database
    }
}

impl Store {
    /// Connects, and leaves the schema as it is.
    pub(crate) async fn open(url: &str, rules: Rules, keyring: Keyring, clock: Clock) -> Result<Self, StoreError> {
        let (shard_owner, watch) = (ShardOwner::new(&clock), Arc::new(QueueWatch::new(rules)));
        let (database, (readiness, pending_seen, supervisor, link_key)) =
            (Database::new(Pools::open(url).await?, clock).with_keyring(keyring), Default::default());
        let writers = Writers::start(&database, &watch, &supervisor);
        Ok(Self(Arc::new(Parts {
            database,
            watch,
            writers,
            shard_owner,
            readiness,
            pending_seen,
            supervisor,
            link_key,
        })))
    }

    pub(crate) fn rules(&self) -> &Rules {
        self.0.watch.rules()
    }

    pub(crate) fn watch(&self) -> &QueueWatch {
        &self.0.watch
    }

    pub(crate) fn pending_seen(&self) -> &FirstSeen {
        &self.0.pending_seen
    }

    /// It watches the store's own writers, and whatever else works on this store.
    pub(crate) fn supervisor(&self) -> &Supervisor {
        &self.0.supervisor
    }

    /// It is read once, when it is first needed.
    pub(crate) async fn link_key(&self) -> Result<&LinkKey, StoreError> {
        self.0.link_key.get_or_try_init(|| secrets::link_key(self)).await
    }

    /// Starts a transaction of its own, for work too rare to need group commit.
    pub(crate) async fn begin(&self) -> Result<UnitOfWork<'_>, StoreError> {
        Ok(UnitOfWork::new(self.begin_for(Purpose::Write).await?, self, &self.0.watch, self.0.shard_owner))
    }

    /// While there is a handler, a new message that could leave at once is leased as it is stored.
    pub(crate) fn set_lease_handler(&self, lease_handler: Option<LeaseHandler>) {
        self.0.writers.set_lease_handler(lease_handler);
    }

    /// A submission whose counter is busy waits here, and not in the writer, where others would wait behind it.
    pub(crate) async fn admit(&self, mut admissions: Vec<Admission>) -> Result<Vec<Admitted>, StoreError> {
        let bytes = admissions.iter().map(|admission| admission.content.size()).sum();
        let (began, mut pause) = (Instant::now(), 1);
        while began.elapsed() < TIME_FOR_A_COUNTER {
            let answer = self.0.writers.intake.offer(|answer| Operation::Admit(admissions, answer)).await;
            if !matches!(answer, Ok(Err(_))) {
                self.0.readiness.note_submission(bytes, answer.is_ok());
            }
            match answer? {
                Ok(admitted) => return Ok(admitted),
                Err(PutOff(same)) => admissions = same,
            }
            pause = LONGEST_PAUSE_IN_MILLIS.min(2 * pause);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(1..=pause))).await;
        }
        Err(StoreError::Locked)
    }

    /// Whether a message could be stored now. The probe goes through the same queue, writer and tables.
    pub(crate) async fn check_ready(&self) -> Result<(), StoreError> {
        self.0.readiness.check(|bytes| self.0.writers.intake.offer(move |answer| Operation::Probe(bytes, answer))).await
    }

    /// Records what changes nothing else, such as a read. Many share a commit.
    pub(crate) async fn audit(&self, entries: Vec<audit::NewEntry>) -> Result<(), StoreError> {
        if entries.is_empty() {
            return Ok(());
        }
        self.0.writers.lifecycle.offer(|answer| Operation::Audit(entries, answer)).await
    }

    pub(crate) async fn file(&self, delivery: Delivery) -> Result<Filed, StoreError> {
        self.0.writers.lifecycle.offer(|answer| Operation::File(delivery, answer)).await
    }

    /// Returns once the result is in the queue, ahead of any later claim.
    pub(crate) async fn record(&self, result: Arc<AttemptResult>) -> Queued<()> {
        self.0.writers.lifecycle.join(|answer| Operation::Record(result, answer)).await
    }

    /// Leases as many due messages as the buckets and this instance have room for.
    pub(crate) async fn claim(&self) -> Result<Claimed, StoreError> {
        self.0.writers.lifecycle.join(Operation::Claim).await.committed().await
    }

    /// Records how a read-only check of a provider ended.
    pub(crate) async fn record_check(&self, provider: &ProviderName, passed: bool) -> Result<(), StoreError> {
        let news = [Observation::Check { passed }];
        let state =
            provider_news::store(self, self.watch(), Purpose::Write, provider, (&news, self.clock().now())).await?;
        state.into_iter().for_each(|state| self.watch().learn_state(provider.clone(), state));
        Ok(())
    }
}
