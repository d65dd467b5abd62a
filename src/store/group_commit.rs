//! Group commit: whatever arrives while one transaction commits shares the next.
//!
//! There is no timer, so an idle service adds no delay, and a busy one pays for one commit per
//! batch rather than per message.

use std::sync::Arc;
use std::time::Duration;

use sea_orm::DbBackend;
use tokio::sync::{mpsc, oneshot};

use super::{Admitted, Claimed, Delivery, Filed, Shared, Store, StoreError, Unit};
use crate::domain::admission::{self, Admission};
use crate::domain::attempt::{Lease, Reply};
use crate::domain::flow::Capacity;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;

/// Operations that may wait for a writer. Past this, callers are told to come back.
const LONGEST_QUEUE: usize = 4096;
/// A batch stops growing at this many rows, a kilobyte of content counting as one.
const HEAVIEST_BATCH: usize = 2000;
/// A database that neither answers nor drops the connection must not hold callers for ever.
const BATCH_TIMEOUT: Duration = Duration::from_secs(40);

/// A sender's result.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub(crate) id: MessageId,
    pub(crate) lease: Lease,
    pub(crate) reply: Reply,
}

type Answer<T> = oneshot::Sender<Result<T, StoreError>>;

enum Operation {
    Admit(Vec<Admission>, Answer<Vec<Admitted>>),
    Report(Report, Answer<()>),
    File(Delivery, Answer<Filed>),
    Claim(Capacity, Answer<Claimed>),
}

impl Operation {
    fn weight(&self) -> usize {
        match self {
            Self::Admit(admissions, _) => {
                admissions.iter().map(|admission| 1 + admission::size(&admission.content) / 1024).sum()
            }
            Self::File(delivery, _) => delivery.receipts.len() + delivery.unreadable.len(),
            Self::Report(..) | Self::Claim(..) => 1,
        }
    }
}

/// The ways in to the writer tasks. On PostgreSQL, intake has its own, so that submissions never
/// wait for the providers' rows, which all instances share.
#[derive(Clone)]
pub(super) struct Writers {
    intake: mpsc::Sender<Operation>,
    lifecycle: mpsc::Sender<Operation>,
}

impl Writers {
    pub(super) fn start(shared: &Arc<Shared>) -> Self {
        let start = || {
            let (sender, receiver) = mpsc::channel(LONGEST_QUEUE);
            tokio::spawn(write_batches(shared.clone(), receiver));
            sender
        };
        let lifecycle = start();
        let own_intake = shared.pools.write.get_database_backend() == DbBackend::Postgres;
        Self { intake: if own_intake { start() } else { lifecycle.clone() }, lifecycle }
    }
}

/// An operation that is in the queue. Awaiting it gives its result, after the commit.
pub(crate) struct Queued<T>(oneshot::Receiver<Result<T, StoreError>>);

impl<T> Queued<T> {
    pub(crate) async fn committed(self) -> Result<T, StoreError> {
        self.0.await.unwrap_or(Err(StoreError::Unresponsive))
    }
}

/// For callers outside, who can try again.
fn offer<T>(
    writer: &mpsc::Sender<Operation>,
    operation: impl FnOnce(Answer<T>) -> Operation,
) -> Result<Queued<T>, StoreError> {
    let (answer, result) = oneshot::channel();
    writer.try_send(operation(answer)).map_err(|_| StoreError::Overloaded)?;
    Ok(Queued(result))
}

/// For our own workers, whose numbers are bounded already.
async fn join<T>(writer: &mpsc::Sender<Operation>, operation: impl FnOnce(Answer<T>) -> Operation) -> Queued<T> {
    let (answer, result) = oneshot::channel();
    let _ = writer.send(operation(answer)).await;
    Queued(result)
}

impl Store {
    pub(crate) async fn admit(&self, admissions: Vec<Admission>) -> Result<Vec<Admitted>, StoreError> {
        offer(&self.writers.intake, |answer| Operation::Admit(admissions, answer))?.committed().await
    }

    pub(crate) async fn file(&self, delivery: Delivery) -> Result<Filed, StoreError> {
        offer(&self.writers.lifecycle, |answer| Operation::File(delivery, answer))?.committed().await
    }

    /// Returns once the report is in the queue, ahead of any later claim.
    pub(crate) async fn report(&self, report: Report) -> Queued<()> {
        join(&self.writers.lifecycle, |answer| Operation::Report(report, answer)).await
    }

    pub(crate) async fn claim(&self, room: Capacity) -> Result<Claimed, StoreError> {
        join(&self.writers.lifecycle, |answer| Operation::Claim(room, answer)).await.committed().await
    }
}

async fn write_batches(shared: Arc<Shared>, mut queue: mpsc::Receiver<Operation>) {
    while let Some(first) = queue.recv().await {
        let mut weight = first.weight();
        let mut batch = vec![first];
        while weight < HEAVIEST_BATCH
            && let Ok(next) = queue.try_recv()
        {
            weight += next.weight();
            batch.push(next);
        }
        write_apart_if_need_be(&shared, batch).await;
    }
}

enum Failure {
    /// Nothing was written, and an operation may be to blame: a lost race, a deadlock or bad data.
    RolledBack(StoreError),
    /// The database is away, or the commit's outcome is unknown.
    Final(StoreError),
}

/// Halves a batch that fails until the operation at fault stands alone.
async fn write_apart_if_need_be(shared: &Shared, batch: Vec<Operation>) {
    const TRIES_ALONE: u32 = 3;
    let mut parts = vec![(batch, 1)];
    let mut fatal = None;
    while let Some((mut part, tries)) = parts.pop() {
        let written = match &fatal {
            Some(error) => Err(Failure::Final(StoreError::clone(error))),
            None => tokio::time::timeout(BATCH_TIMEOUT, write(shared, &part))
                .await
                .unwrap_or(Err(Failure::Final(StoreError::Unresponsive))),
        };
        match written {
            Ok(results) => results.deliver(part),
            Err(Failure::RolledBack(_)) if part.len() > 1 => {
                let later = part.split_off(part.len() / 2);
                parts.extend([(later, 1), (part, 1)]);
            }
            Err(Failure::RolledBack(_)) if tries < TRIES_ALONE => parts.push((part, tries + 1)),
            Err(Failure::RolledBack(error)) => refuse(part, &error),
            Err(Failure::Final(error)) => refuse(part, fatal.insert(error)),
        }
    }
}

async fn write(shared: &Shared, batch: &[Operation]) -> Result<Results, Failure> {
    let mut unit = Unit::begin(shared).await.map_err(Failure::Final)?;
    let results = apply(&mut unit, batch).await.map_err(Failure::RolledBack)?;
    unit.write_out().await.map_err(Failure::RolledBack)?.commit().await.map_err(Failure::Final)?;
    Ok(results)
}

/// Results go before receipts, which may need their correlation IDs, and both go before claims,
/// which must heed what they did to the gates.
async fn apply(unit: &mut Unit<'_>, batch: &[Operation]) -> Result<Results, StoreError> {
    let (mut admissions, mut reports, mut deliveries, mut claims) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for operation in batch {
        match operation {
            Operation::Admit(some, _) => admissions.extend(some),
            Operation::Report(report, _) => reports.push(report),
            Operation::File(delivery, _) => deliveries.push(delivery),
            Operation::Claim(room, _) => claims.push(room),
        }
    }
    let mut results = Results { admitted: unit.admit(&admissions).await?, ..Results::default() };
    if !reports.is_empty() || !deliveries.is_empty() {
        unit.gates().await?;
        let echoed = deliveries.iter().flat_map(|delivery| &delivery.receipts).filter_map(|receipt| receipt.message_id);
        let ids: Vec<_> = reports.iter().map(|report| report.id).chain(echoed).collect();
        unit.lock(ids).await?;
        record(unit, &reports).await?;
        results.filed = unit.file(&deliveries).await?;
        unit.apply_early_receipts().await?;
    }
    for room in claims {
        results.claimed.push(unit.claim(room).await?);
    }
    Ok(results)
}

async fn record(unit: &mut Unit<'_>, reports: &[&Report]) -> Result<(), StoreError> {
    let (rules, now) = (unit.rules().breaker, unit.now);
    for Report { id, lease, reply } in reports {
        let _ = unit.apply(*id, Input::Report { lease: lease.clone(), reply: reply.clone() });
        // Even a result that came too late for its message is news of the provider.
        unit.gates().await?.entry(lease.provider.clone()).or_default().observe(*id, lease, reply, rules, now);
    }
    Ok(())
}

/// A batch's results, each kind in the order of its operations.
#[derive(Default)]
struct Results {
    admitted: Vec<Admitted>,
    filed: Vec<Filed>,
    claimed: Vec<Claimed>,
}

impl Results {
    fn deliver(self, batch: Vec<Operation>) {
        let (mut admitted, mut filed, mut claimed) =
            (self.admitted.into_iter(), self.filed.into_iter(), self.claimed.into_iter());
        for operation in batch {
            // A caller that has gone away needs no answer.
            match operation {
                Operation::Admit(some, answer) => drop(answer.send(Ok(admitted.by_ref().take(some.len()).collect()))),
                Operation::Report(_, answer) => drop(answer.send(Ok(()))),
                Operation::File(_, answer) => drop(answer.send(Ok(filed.next().unwrap_or_default()))),
                Operation::Claim(_, answer) => drop(answer.send(Ok(claimed.next().unwrap_or_default()))),
            }
        }
    }
}

fn refuse(batch: Vec<Operation>, error: &StoreError) {
    for operation in batch {
        match operation {
            Operation::Admit(_, answer) => drop(answer.send(Err(error.clone()))),
            Operation::Report(_, answer) => drop(answer.send(Err(error.clone()))),
            Operation::File(_, answer) => drop(answer.send(Err(error.clone()))),
            Operation::Claim(_, answer) => drop(answer.send(Err(error.clone()))),
        }
    }
}
