//! Every query, and the one writer that applies the state machine's transitions.

mod admissions;
pub(crate) mod audit;
pub(crate) mod callbacks;
mod cell;
mod claims;
mod connect;
pub(crate) mod diagnosis;
mod erasure;
mod gates;
mod group_commit;
#[cfg(test)]
pub(crate) mod inspection;
pub(crate) mod keys;
mod lookout;
pub(crate) mod overdue;
pub(crate) mod overview;
pub(crate) mod pending;
mod receipts;
pub(crate) mod reconciliations;
pub(crate) mod replays;
pub(crate) mod retention;
mod rows;
pub(crate) mod search;
pub(crate) mod sessions;
pub(crate) mod sizes;
mod sql;
pub(crate) mod suppressions;
pub(crate) mod tallies;
mod transaction;
mod unit;

use std::sync::Arc;

use sea_orm::DbErr;

pub(crate) use self::admissions::Admitted;
pub(crate) use self::claims::{Claimed, Inquiry, Leased};
use self::connect::Pools;
pub(crate) use self::group_commit::Report;
use self::group_commit::Writers;
use self::lookout::Lookout;
pub(crate) use self::receipts::{Delivery, Filed};
use self::sql::sql;
use self::transaction::Tx;
pub(crate) use self::unit::Unit;
use crate::clock::Clock;
use crate::domain::rules::Rules;

/// Why the database did not do as asked. Nothing that gave one of these was acknowledged.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("database: {0}")]
    Database(DbErr),
    #[error("the database did not answer in time")]
    Unresponsive,
    #[error("too many operations are waiting for the database")]
    Overloaded,
    #[error("the database holds an unreadable {0}")]
    Unreadable(&'static str),
    #[error("the database was written by a newer version of Remito (it has migration {0}); upgrade this one")]
    NewerSchema(String),
}

impl From<DbErr> for StoreError {
    fn from(error: DbErr) -> Self {
        Self::Database(error)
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
}

impl Store {
    /// Connects, and leaves the schema as it is.
    pub(crate) async fn open(url: &str, rules: Rules, clock: Clock) -> Result<Self, StoreError> {
        let shared = Arc::new(Shared { pools: Pools::open(url).await?, rules, clock, lookout: Lookout::default() });
        Ok(Self { writers: Writers::start(&shared), shared })
    }

    /// Creates or upgrades the tables, and returns the migrations that it applied.
    pub(crate) async fn migrate(&self) -> Result<Vec<String>, StoreError> {
        self.shared.pools.migrate().await
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.shared.rules
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    /// Starts a transaction of its own, for work too rare to need group commit.
    pub(crate) async fn begin(&self) -> Result<Unit<'_>, StoreError> {
        Unit::begin(&self.shared).await
    }

    async fn read(&self) -> Result<Tx, StoreError> {
        Tx::read(&self.shared.pools.read).await
    }

    pub(crate) async fn ping(&self) -> Result<(), StoreError> {
        let ping = async { self.read().await?.run(sql!("SELECT name FROM remito_providers LIMIT 1")).await };
        tokio::time::timeout(std::time::Duration::from_secs(3), ping)
            .await
            .map_err(|_| StoreError::Unresponsive)?
            .map(drop)
    }

    /// Closing SQLite's last connection folds the write-ahead log into the file.
    pub(crate) async fn close(&self) {
        for pool in [&self.shared.pools.read, &self.shared.pools.write] {
            let _ = tokio::time::timeout(std::time::Duration::from_secs(5), pool.close_by_ref()).await;
        }
    }
}
