//! Every query, and the one writer that applies the state machine's transitions.

mod admissions;
pub(crate) mod audit;
pub(crate) mod callbacks;
mod cancels;
mod cell;
mod claims;
mod connection;
mod content;
pub(crate) mod diagnosis;
pub(crate) mod erasure;
mod gates;
mod group_commit;
#[cfg(test)]
pub(crate) mod inspection;
pub(crate) mod keys;
mod lookout;
pub(crate) mod notices;
pub(crate) mod overdue;
pub(crate) mod overview;
pub(crate) mod pending;
mod pools;
mod readiness;
mod receipts;
pub(crate) mod reconciliations;
pub(crate) mod replays;
pub(crate) mod retention;
mod rows;
mod schema;
pub(crate) mod search;
pub(crate) mod sessions;
mod set_aside;
pub(crate) mod sizes;
mod sql;
pub(crate) mod suppressions;
pub(crate) mod tallies;
mod transaction;
mod unit;
mod write_lock;

use std::sync::Arc;

use sea_orm::DbErr;

pub(crate) use self::admissions::{Admitted, Replacement};
pub(crate) use self::cancels::Referenced;
pub(crate) use self::claims::{Claimed, Inquiry, Leased};
pub(crate) use self::content::Kept;
pub(crate) use self::group_commit::Report;
use self::group_commit::Writers;
use self::lookout::Lookout;
use self::pending::Sightings;
pub(crate) use self::pools::MOST_CONNECTIONS;
use self::pools::{Pools, Purpose};
use self::readiness::Readiness;
pub(crate) use self::receipts::{Delivery, Filed};
use self::transaction::Tx;
pub(crate) use self::unit::Unit;
use crate::clock::Clock;
use crate::domain::rules::Rules;
use crate::supervisor::Supervisor;

/// Why the database did not do as asked. Nothing that gave one of these was acknowledged.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("database: {0}")]
    Database(Arc<dyn std::error::Error + Send + Sync>),
    #[error("the database did not answer in time")]
    Unresponsive,
    #[error("the database is read-only")]
    ReadOnly,
    #[error("someone else holds a lock on a row or table that is needed")]
    Locked,
    #[error("too many operations are waiting for the database")]
    Overloaded,
    #[error("the database holds an unreadable {0}")]
    Unreadable(&'static str),
    #[error("the database's encoding is {0}, which cannot hold every character; use one created with ENCODING 'UTF8'")]
    Encoding(String),
    #[error("the database was written by a newer version of Remito (it has migration {0}); upgrade this one")]
    NewerSchema(String),
}

impl From<DbErr> for StoreError {
    fn from(error: DbErr) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("25006") => Self::ReadOnly,
            Some("55P03") => Self::Locked,
            _ => Self::Database(Arc::new(error)),
        }
    }
}

/// The database, with the rules and the clock that changes to it are decided under.
#[derive(Clone)]
pub(crate) struct Store {
    shared: Arc<Shared>,
    writers: Writers,
}

/// The part that the writer tasks hold too. They end when the last [`Store`] goes.
struct Shared {
    pools: Pools,
    rules: Rules,
    clock: Clock,
    lookout: Lookout,
    readiness: Readiness,
    sightings: Sightings,
    supervisor: Supervisor,
}

impl Store {
    /// Connects, and leaves the schema as it is.
    pub(crate) async fn open(url: &str, rules: Rules, clock: Clock) -> Result<Self, StoreError> {
        let (pools, (lookout, readiness, sightings, supervisor)) = (Pools::open(url).await?, Default::default());
        let shared = Arc::new(Shared { pools, rules, clock, lookout, readiness, sightings, supervisor });
        Ok(Self { writers: Writers::start(&shared), shared })
    }

    /// Creates or upgrades the tables, and returns the migrations that it applied.
    pub(crate) async fn migrate(&self) -> Result<Vec<String>, StoreError> {
        schema::migrate(&self.shared.pools).await
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.shared.rules
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    /// It watches the store's own writers, and whatever else works on this store.
    pub(crate) fn supervisor(&self) -> &Supervisor {
        &self.shared.supervisor
    }

    /// How often the open connections were given up as dead or read-only.
    pub(crate) fn connections_replaced(&self) -> u64 {
        self.shared.pools.replacements()
    }

    /// Starts a transaction of its own, for work too rare to need group commit.
    pub(crate) async fn begin(&self) -> Result<Unit<'_>, StoreError> {
        Unit::begin(&self.shared, Purpose::Write).await
    }

    async fn read(&self) -> Result<Tx, StoreError> {
        self.read_for(Purpose::Lookup).await
    }

    async fn read_for(&self, purpose: Purpose) -> Result<Tx, StoreError> {
        Tx::begin(&self.shared.pools, purpose).await
    }

    /// Looks again at whether an application has made its own tables in our SQLite file.
    pub(crate) async fn look_for_other_writers(&self) -> Result<(), StoreError> {
        if !self.shared.pools.is_postgres() && schema::is_shared_file(&self.read_for(Purpose::Work).await?).await? {
            self.shared.pools.note_other_writer();
        }
        Ok(())
    }

    pub(crate) async fn close(&self) {
        self.shared.pools.close().await;
    }
}
