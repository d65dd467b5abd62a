//! Tells this process's dispatcher where there is work: at once for its own commits, and by
//! polling for everyone else's.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::pools::Purpose;
use super::sql::sql;
use super::transaction::Tx;
use super::{Store, StoreError, gates};
use crate::domain::flow::{Capacity, Gates, Heads, Outlook, Turns};
use crate::domain::ids::ProviderName;
use crate::domain::queue::Queue;
use crate::domain::time::Timestamp;

/// Steps from each queue to the next in the index, so its cost does not grow with their length.
const HEADS: &str = "WITH RECURSIVE found(queue) AS ( \
        SELECT min(queue) FROM remito_states WHERE queue >= ? \
        UNION ALL \
        SELECT (SELECT min(s.queue) FROM remito_states s WHERE s.queue > found.queue) FROM found WHERE found.queue IS NOT NULL) \
    SELECT queue, (SELECT min(s.due_at) FROM remito_states s WHERE s.queue = found.queue) FROM found WHERE queue IS NOT NULL";

#[derive(Default)]
pub(super) struct Lookout {
    known: Mutex<Known>,
    news: Notify,
}

#[derive(Default)]
pub(super) struct Known {
    pub(super) outlook: Outlook,
    pub(super) turns: BTreeMap<ProviderName, Turns>,
    /// Counts our own changes to the gates, so that a slower poll cannot overwrite one.
    gate_commits: u64,
}

impl Lookout {
    pub(super) fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn learn(&self, heads: Heads, gates: Option<Gates>) {
        let mut known = self.known();
        let mut news = false;
        for (queue, due_at) in heads.0 {
            news |= known.outlook.heads.lower(queue, due_at);
        }
        if let Some(gates) = gates {
            news |= known.outlook.gates != gates;
            known.outlook.gates = gates;
            known.gate_commits += 1;
        }
        if news {
            self.news.notify_one();
        }
    }
}

/// The first due time of each queue that a dispatcher serves.
pub(super) async fn read_heads(tx: &Tx) -> Result<Heads, StoreError> {
    let heads = tx.all(sql!(HEADS, Queue::Inquiry), |row| Ok(row.or_none().zip(row.or_none()))).await?;
    Ok(Heads(heads.into_iter().flatten().collect()))
}

/// The queues that a dispatcher serves and that hold something.
pub(super) async fn read_queues(tx: &Tx) -> Result<Vec<Queue>, StoreError> {
    Ok(tx.all(sql!(HEADS, Queue::Inquiry), |row| Ok(row.or_none())).await?.into_iter().flatten().collect())
}

/// The numbers in use that stand for no queue. The rows that have them are damaged.
pub(super) async fn unknown_queues(tx: &Tx) -> Result<Vec<i64>, StoreError> {
    let query = format!("SELECT queue, queue FROM ({HEADS}) AS heads");
    let numbers = tx.all(sql!(query, i64::MIN), |row| Ok(row.or_none().filter(|_| row.or_none::<Queue>().is_none())));
    Ok(numbers.await?.into_iter().flatten().collect())
}

impl Store {
    /// Catches up with what other processes have written.
    pub(crate) async fn poll(&self) -> Result<(), StoreError> {
        let lookout = &self.shared.lookout;
        let gate_commits = lookout.known().gate_commits;
        let tx = self.read_for(Purpose::Work).await?;
        let heads = read_heads(&tx).await?;
        let gates = gates::read(&tx, self.rules()).await?;
        let unchanged_here = lookout.known().gate_commits == gate_commits;
        lookout.learn(heads, unchanged_here.then_some(gates));
        Ok(())
    }

    /// The earliest time at which a claim could take something.
    pub(crate) fn next_claim(&self, capacity: &Capacity) -> Option<Timestamp> {
        self.shared.lookout.known().outlook.next_claim(self.rules(), capacity, self.clock().now())
    }

    /// The providers whose read-only check could free a last copy that is being saved.
    pub(crate) fn providers_to_check(&self) -> Vec<ProviderName> {
        let (known, saved_for) = (self.shared.lookout.known(), self.rules().last_copy_saved_for());
        let wanting = known.outlook.gates.iter().filter(|(_, gate)| gate.wants_checks(saved_for, self.clock().now()));
        wanting.map(|(name, _)| name.clone()).collect()
    }

    /// Waits until [`Store::next_claim`] may have a different answer.
    pub(crate) async fn news(&self) {
        self.shared.lookout.news.notified().await;
    }
}
