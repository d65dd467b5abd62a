//! Locks on work, as opposed to rows. A SQLite write needs none, since it holds the whole database.

use std::collections::BTreeSet;

use super::StoreError;
use super::sql::{Table, sql};
use super::transaction::Tx;

/// "remito" in ASCII, which keeps our advisory locks apart from an application's.
const ADVISORY_LOCKS: i64 = 0x7265_6d69_746f_0000;

/// Work that instances take turns at.
#[derive(Clone, Copy)]
pub(in crate::store) enum AdvisoryLock {
    Migration = 0,
    Keys = 1,
    Replays = 3,
    AuditChain = 8,
    EncryptionKeys = 9,
    Erasures = 12,
}

impl AdvisoryLock {
    pub(in crate::store) fn key(self) -> i64 {
        ADVISORY_LOCKS + self as i64
    }
}

impl Tx {
    /// Makes this the only transaction at `job` until it ends.
    pub(in crate::store) async fn exclude_others(&self, job: AdvisoryLock) -> Result<(), StoreError> {
        self.take_advisory_locks([job.key()]).await
    }

    /// As [`Tx::exclude_others`], for work that is divided into 256 parts.
    pub(in crate::store) async fn exclude_others_from(&self, parts: BTreeSet<u8>) -> Result<(), StoreError> {
        self.take_advisory_locks(parts.into_iter().map(|part| ADVISORY_LOCKS + 0x100 + i64::from(part))).await
    }

    async fn take_advisory_locks(&self, keys: impl IntoIterator<Item = i64>) -> Result<(), StoreError> {
        if self.is_postgres() {
            self.run(sql!("SELECT pg_advisory_xact_lock(item) FROM ? AS given", Table::of(keys))).await?;
        }
        Ok(())
    }
}
