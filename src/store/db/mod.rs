//! Connections, transactions and statements. Nothing here knows a table.

pub(super) mod advisory;
mod batch_connection;
pub(super) mod cell;
pub(super) mod checkpoints;
pub(super) mod connection;
mod entities;
mod error;
pub(super) mod pools;
pub(super) mod raw_row;
pub(super) mod row;
pub(super) mod sql;
#[cfg(test)]
mod tests;
pub(super) mod transaction;
mod write_lock;
pub(super) mod writes;

use std::sync::Arc;

pub(crate) use self::error::StoreError;
use self::pools::{Pools, Purpose};
use self::transaction::Tx;
use crate::clock::Clock;
use crate::encryption::Keyring;
use crate::telemetry::traces::Traces;

/// An open database, the clock that its times come from, and the keys that its content is encrypted with.
#[derive(Clone)]
pub(crate) struct Database {
    pub(super) pools: Arc<Pools>,
    clock: Clock,
    keyring: Arc<Keyring>,
    /// Told of what each commit did to messages.
    pub(crate) traces: Traces,
}

impl Database {
    pub(super) fn new(pools: Pools, clock: Clock) -> Self {
        Self { pools: Arc::new(pools), clock, keyring: Arc::default(), traces: Traces::default() }
    }

    pub(super) fn with_keyring(self, keyring: Keyring) -> Self {
        Self { keyring: Arc::new(keyring), ..self }
    }

    pub(crate) fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(super) async fn read(&self) -> Result<Tx, StoreError> {
        self.begin_for(Purpose::Lookup).await
    }

    pub(super) async fn begin_for(&self, purpose: Purpose) -> Result<Tx, StoreError> {
        let tx = self.begin_when_needed(purpose).await?;
        tx.begun().await.map(|()| tx.timed_now())
    }

    /// On PostgreSQL it takes no connection until its first statement.
    pub(super) async fn begin_when_needed(&self, purpose: Purpose) -> Result<Tx, StoreError> {
        Tx::new(self.pools.clone(), self.clock.clone(), self.keyring.clone(), purpose).await
    }

    /// How often the open connections were given up as dead or read-only.
    pub(crate) fn connections_replaced(&self) -> u64 {
        self.pools.replacements()
    }

    pub(crate) async fn close(&self) {
        tokio::join!(self.pools.close(), self.traces.finish());
    }
}
