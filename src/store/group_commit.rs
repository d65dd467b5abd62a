//! Group commit: whatever arrives while one transaction commits shares the next.
//!
//! There is no timer, so an idle service adds no delay, and a busy one pays for one commit per
//! batch rather than per message.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::pools::Purpose;
use super::{Admitted, Claimed, Delivery, Filed, Shared, Store, StoreError, Unit};
use crate::domain::admission::{self, Admission};
use crate::domain::attempt::{Lease, Reply};
use crate::domain::flow::Capacity;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::supervisor::Heartbeat;

/// Operations that may wait for a writer. Past this, callers are told to come back.
const LONGEST_QUEUE: usize = 4096;
/// A batch stops growing at this many rows, a kilobyte of content counting as one.
const HEAVIEST_BATCH: usize = 2000;
/// An operation that has waited this long for its writer is refused, so that no caller waits for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A failure that took this long was a wait, and each half of its batch would wait as long again.
const SLOW_FAILURE: Duration = Duration::from_secs(5);
const TRIES_ALONE: u32 = 5;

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
    /// Of this many bytes.
    Probe(usize, Answer<()>),
}

/// With when it joined the queue.
type InQueue = (Instant, Operation);

impl Operation {
    fn weight(&self) -> usize {
        match self {
            Self::Admit(admissions, _) => {
                admissions.iter().map(|admission| 1 + admission::size(&admission.content) / 1024).sum()
            }
            Self::File(delivery, _) => delivery.receipts.len() + delivery.unreadable.len(),
            Self::Report(..) | Self::Claim(..) => 1,
            Self::Probe(bytes, _) => bytes / 1024,
        }
    }

    fn refuse(self, error: &StoreError) {
        // A caller that has gone away needs no answer.
        match self {
            Self::Admit(_, answer) => drop(answer.send(Err(error.clone()))),
            Self::Report(_, answer) | Self::Probe(_, answer) => drop(answer.send(Err(error.clone()))),
            Self::File(_, answer) => drop(answer.send(Err(error.clone()))),
            Self::Claim(_, answer) => drop(answer.send(Err(error.clone()))),
        }
    }
}

/// The ways in to the writer tasks. On PostgreSQL, intake has its own, so that submissions never
/// wait for the providers' rows, which all instances share.
#[derive(Clone)]
pub(super) struct Writers {
    intake: mpsc::Sender<InQueue>,
    lifecycle: mpsc::Sender<InQueue>,
}

impl Writers {
    pub(super) fn start(shared: &Arc<Shared>) -> Self {
        let start = |name: &str| {
            let (sender, receiver) = mpsc::channel(LONGEST_QUEUE);
            // The queue outlives a writer that is restarted.
            let (own, queue, closed) = (shared.clone(), Arc::new(Mutex::new(receiver)), CancellationToken::new());
            tokio::spawn(shared.supervisor.keep_running(name, &closed.clone(), move |heartbeat| {
                let (shared, queue, closed) = (own.clone(), queue.clone(), closed.clone());
                async move {
                    write_batches(&shared, &mut *queue.lock().await, &heartbeat).await;
                    closed.cancel();
                }
            }));
            sender
        };
        let lifecycle = start("writer");
        Self { intake: if shared.pools.is_postgres() { start("intake_writer") } else { lifecycle.clone() }, lifecycle }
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
    writer: &mpsc::Sender<InQueue>,
    operation: impl FnOnce(Answer<T>) -> Operation,
) -> Result<Queued<T>, StoreError> {
    let (answer, result) = oneshot::channel();
    writer.try_send((Instant::now(), operation(answer))).map_err(|_| StoreError::Overloaded)?;
    Ok(Queued(result))
}

/// For our own workers, whose numbers are bounded already.
async fn join<T>(writer: &mpsc::Sender<InQueue>, operation: impl FnOnce(Answer<T>) -> Operation) -> Queued<T> {
    let (answer, result) = oneshot::channel();
    let _ = writer.send((Instant::now(), operation(answer))).await;
    Queued(result)
}

impl Store {
    pub(crate) async fn admit(&self, admissions: Vec<Admission>) -> Result<Vec<Admitted>, StoreError> {
        let bytes = admissions.iter().map(|admission| admission::size(&admission.content)).sum();
        let admitted = offer(&self.writers.intake, |answer| Operation::Admit(admissions, answer))?.committed().await;
        self.shared.readiness.note_submission(bytes, admitted.is_ok());
        admitted
    }

    pub(super) async fn probe(&self, bytes: usize) -> Result<(), StoreError> {
        offer(&self.writers.intake, |answer| Operation::Probe(bytes, answer))?.committed().await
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

async fn write_batches(shared: &Shared, queue: &mut mpsc::Receiver<InQueue>, heartbeat: &Heartbeat) {
    while let Some(first) = heartbeat.idle(queue.recv()).await {
        let (mut next, mut batch, mut weight) = (Some(first), Vec::new(), 0);
        while let Some((since, operation)) = next {
            if since.elapsed() < LONGEST_WAIT {
                weight += operation.weight();
                batch.push(operation);
            } else {
                operation.refuse(&StoreError::Overloaded);
            }
            next = if weight < HEAVIEST_BATCH { queue.try_recv().ok() } else { None };
        }
        if !batch.is_empty() {
            write_apart_if_need_be(shared, batch, heartbeat).await;
        }
    }
}

enum Failure {
    /// Nothing was written, and an operation may be to blame: a lost race, a deadlock or bad data.
    RolledBack(StoreError),
    /// The database is away, or the commit's outcome is unknown.
    Final(StoreError),
}

/// Halves a batch that fails until the operation at fault stands alone.
async fn write_apart_if_need_be(shared: &Shared, batch: Vec<Operation>, heartbeat: &Heartbeat) {
    let refuse = |part: Vec<Operation>, error: &StoreError| part.into_iter().for_each(|it| it.refuse(error));
    let mut parts = vec![(batch, 1)];
    let mut fatal = None;
    while let Some((mut part, tries)) = parts.pop() {
        heartbeat.beat();
        let written = match &fatal {
            Some(error) => Err(Failure::Final(StoreError::clone(error))),
            None => write(shared, &part).await,
        };
        match written {
            Ok(results) => results.deliver(part),
            Err(Failure::RolledBack(_)) if part.len() > 1 => {
                let later = part.split_off(part.len() / 2);
                parts.extend([(later, 1), (part, 1)]);
            }
            Err(Failure::RolledBack(error)) if tries < TRIES_ALONE => {
                // Whoever holds the row is most likely one of our own short transactions.
                if let StoreError::Locked = error {
                    tokio::time::sleep(Duration::from_millis(4 << tries)).await;
                }
                parts.push((part, tries + 1));
            }
            Err(Failure::RolledBack(error)) => refuse(part, &error),
            Err(Failure::Final(error)) => refuse(part, fatal.insert(error)),
        }
    }
}

async fn write(shared: &Shared, batch: &[Operation]) -> Result<Results, Failure> {
    let mut unit = Unit::begin(shared, Purpose::GroupCommit).await.map_err(Failure::Final)?;
    unit.never_wait_for_messages();
    let began = Instant::now();
    let work = async move { Ok((apply(&mut unit, batch).await?, unit.write_out().await?)) };
    // A fault in our own code is about one operation too.
    let done = AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(StoreError::Unreadable("operation")));
    let (results, written) = done.map_err(|error| match began.elapsed() < SLOW_FAILURE {
        true => Failure::RolledBack(error),
        false => Failure::Final(error),
    })?;
    written.commit().await.map_err(Failure::Final)?;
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
            Operation::Probe(bytes, _) => unit.store_and_remove_probe(*bytes).await?,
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
        let about = (*id, unit.message(*id).and_then(|message| message.progress.recipient));
        unit.gates().await?.entry(lease.provider.clone()).or_default().observe(about, lease, reply, rules, now);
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
            match operation {
                Operation::Admit(some, answer) => drop(answer.send(Ok(admitted.by_ref().take(some.len()).collect()))),
                Operation::Report(_, answer) | Operation::Probe(_, answer) => drop(answer.send(Ok(()))),
                Operation::File(_, answer) => drop(answer.send(Ok(filed.next().unwrap_or_default()))),
                Operation::Claim(_, answer) => drop(answer.send(Ok(claimed.next().unwrap_or_default()))),
            }
        }
    }
}
