//! Group commit: whatever arrives while one transaction commits shares the next.
//!
//! There is no timer, so an idle service adds no delay, and a busy one pays for one commit per
//! batch rather than per message.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::assumptions::{Assumption, Disproved};
use super::db::checkpoints::Checkpoints;
use super::db::{Database, StoreError};
use super::group_commit::{Answer, BatchWriter, Operation, WriteFailure};
use super::leases::Leased;
use super::tallies::ShardOwner;
use super::watch::QueueWatch;
use crate::supervisor::{Heartbeat, Supervisor};

/// Operations that may wait for a writer. Past this, callers are told to come back.
const LONGEST_QUEUE: usize = 4096;
/// A batch stops growing at this weight.
const HEAVIEST_BATCH: usize = 2000;
/// An operation that has waited this long for its writer is refused, so that no caller waits for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Tries of an operation that stands alone.
const TRIES: u32 = 6;
/// Tries of a batch whose assumptions fail. On SQLite a try disproves only one of the six.
const TRIES_ON_ASSUMPTIONS: u32 = 7;

/// Takes the messages that were leased as they were stored, and must send them.
pub(crate) type LeaseHandler = Arc<dyn Fn(Vec<Leased>) + Send + Sync>;

/// With when it joined the queue.
type InQueue = (Instant, Operation);

/// The way in to one writer task. That ends when the last of these goes.
#[derive(Clone)]
pub(super) struct WriterQueue(mpsc::Sender<InQueue>);

/// On PostgreSQL intake has its own writer, so that submissions never wait for results, receipts or claims.
#[derive(Clone)]
pub(super) struct Writers {
    pub(super) intake: WriterQueue,
    pub(super) lifecycle: WriterQueue,
    lease_handler: Arc<RwLock<Option<LeaseHandler>>>,
}

impl Writers {
    pub(super) fn start(database: &Database, watch: &Arc<QueueWatch>, supervisor: &Supervisor) -> Self {
        let lease_handler = Arc::<RwLock<Option<LeaseHandler>>>::default();
        let start = |name: &str| {
            let (sender, receiver) = mpsc::channel(LONGEST_QUEUE);
            let (database, watch, shard_owner) = (database.clone(), watch.clone(), ShardOwner::new(database.clock()));
            // The queue outlives a writer that is restarted.
            let (queue, lease_handler, closed) =
                (Arc::new(Mutex::new(receiver)), lease_handler.clone(), CancellationToken::new());
            tokio::spawn(supervisor.keep_running(name, &closed.clone(), move |heartbeat| {
                let (database, watch, disproved) = (database.clone(), watch.clone(), Disproved::default());
                let (queue, lease_handler, closed) = (queue.clone(), lease_handler.clone(), closed.clone());
                async move {
                    let mut writer = BatchWriter { database, watch, shard_owner, disproved };
                    let (mut queue, mut checkpoints) = (queue.lock().await, Checkpoints::default());
                    while let Some((batch, weight)) = heartbeat.idle(next_batch(&mut queue)).await {
                        let lease_handler = lease_handler.read().unwrap_or_else(PoisonError::into_inner).clone();
                        write_or_split(&mut writer, batch, lease_handler, &heartbeat).await;
                        checkpoints.note_written(weight, &writer.database.pools);
                    }
                    closed.cancel();
                }
            }));
            WriterQueue(sender)
        };
        let lifecycle = start("writer");
        let intake = if database.pools.is_postgres() { start("intake_writer") } else { lifecycle.clone() };
        Self { intake, lifecycle, lease_handler }
    }

    pub(super) fn set_lease_handler(&self, lease_handler: Option<LeaseHandler>) {
        *self.lease_handler.write().unwrap_or_else(PoisonError::into_inner) = lease_handler;
    }
}

/// An operation that is in the queue. Awaiting it gives its result, after the commit.
pub(crate) struct Queued<T>(oneshot::Receiver<Result<T, StoreError>>);

impl<T> Queued<T> {
    pub(crate) async fn committed(self) -> Result<T, StoreError> {
        self.0.await.unwrap_or(Err(StoreError::Unresponsive))
    }
}

impl WriterQueue {
    /// For callers outside, who can try again.
    pub(super) async fn offer<T>(&self, operation: impl FnOnce(Answer<T>) -> Operation) -> Result<T, StoreError> {
        let (answer, result) = oneshot::channel();
        self.0.try_send((Instant::now(), operation(answer))).map_err(|_| StoreError::Overloaded)?;
        Queued(result).committed().await
    }

    /// For our own workers, whose numbers are bounded already.
    pub(super) async fn join<T>(&self, operation: impl FnOnce(Answer<T>) -> Operation) -> Queued<T> {
        let (answer, result) = oneshot::channel();
        let _ = self.0.send((Instant::now(), operation(answer))).await;
        Queued(result)
    }
}

/// With its weight. `None` once nobody is left to ask for anything.
async fn next_batch(queue: &mut mpsc::Receiver<InQueue>) -> Option<(Vec<Operation>, usize)> {
    let (mut next, mut batch, mut weight) = (Some(queue.recv().await?), Vec::new(), 0);
    while let Some((since, operation)) = next {
        if since.elapsed() < LONGEST_WAIT {
            weight += operation.weight();
            batch.push(operation);
        } else {
            operation.refuse(&StoreError::Overloaded);
        }
        next = if weight < HEAVIEST_BATCH { queue.try_recv().ok() } else { None };
    }
    Some((batch, weight))
}

/// Decides a batch again if an assumption fails, and halves one that fails otherwise until the operation at
/// fault stands alone.
async fn write_or_split(
    writer: &mut BatchWriter,
    batch: Vec<Operation>,
    lease_handler: Option<LeaseHandler>,
    heartbeat: &Heartbeat,
) {
    let refuse = |part: Vec<Operation>, error: &StoreError| part.into_iter().for_each(|it| it.refuse(error));
    let (mut parts, mut fatal) = (vec![(batch, 1)], None);
    while let Some((mut part, tries)) = parts.pop().filter(|(part, _)| !part.is_empty()) {
        heartbeat.beat();
        let written = match &fatal {
            Some(error) => Err(WriteFailure::Final(StoreError::clone(error))),
            None => writer.write(&part, lease_handler.is_some()).await,
        };
        match written {
            Ok(results) => {
                results.deliver(part, |leased| lease_handler.as_ref().map_or((), |lease_handler| lease_handler(leased)))
            }
            Err(WriteFailure::RolledBack(StoreError::Outdated(mut failed))) if tries < TRIES_ON_ASSUMPTIONS => {
                if failed & Assumption::NoNewStop.bit() != 0 {
                    failed |= Assumption::NothingDue.bit();
                    let _ = writer.watch.read_providers(&writer.database).await;
                }
                writer.disproved.note(failed, writer.database.clock().now());
                parts.push((part, tries + 1));
            }
            Err(WriteFailure::RolledBack(_)) if part.len() > 1 => {
                let later = part.split_off(part.len() / 2);
                parts.extend([(later, 1), (part, 1)]);
            }
            Err(WriteFailure::RolledBack(error)) if tries < TRIES => {
                // Whoever holds the row is most likely one of our own short transactions.
                if let StoreError::Locked = error {
                    tokio::time::sleep(Duration::from_millis(2 << tries)).await;
                }
                parts.push((part, tries + 1));
            }
            Err(WriteFailure::RolledBack(error)) => refuse(part, &error),
            Err(WriteFailure::Final(error)) => refuse(part, fatal.insert(error)),
        }
    }
}
