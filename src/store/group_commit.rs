//! The operations that share a commit, and one try at writing them.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::admissions::{self, Admitted};
use super::assumptions::{Assumption, Disproved};
use super::audit::{self, NewEntry};
use super::claims::{self, Claimed};
use super::db::pools::Purpose;
use super::db::{Database, StoreError};
use super::grants::Grants;
use super::leases::{AtAdmission, Leased};
use super::limits;
use super::readiness;
use super::receipts::{self, Delivery, Filed};
use super::tallies::ShardOwner;
use super::unit::UnitOfWork;
use super::watch::QueueWatch;
use crate::domain::admission::Admission;
use crate::domain::attempt::{Lease, Reply};
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::schedule::Observation;

/// A failure that took this long was a wait, and each half of its batch would wait as long again.
const SLOW_FAILURE: Duration = Duration::from_secs(5);
/// How long a submission waits for tokens before it is stored with no lease.
const TIME_TO_DRAW: Duration = Duration::from_millis(200);

/// How a sender's attempt ended.
#[derive(Clone, Debug)]
pub(crate) struct AttemptResult {
    pub(crate) id: MessageId,
    pub(crate) lease: Lease,
    pub(crate) reply: Reply,
}

pub(super) type Answer<T> = oneshot::Sender<Result<T, StoreError>>;

/// A submission that was left out of its batch, since someone else holds a counter that it needs.
pub(super) struct PutOff(pub(super) Vec<Admission>);

pub(super) enum Operation {
    Admit(Vec<Admission>, Answer<Result<Vec<Admitted>, PutOff>>),
    Record(Arc<AttemptResult>, Answer<()>),
    File(Delivery, Answer<Filed>),
    Claim(Answer<Claimed>),
    Audit(Vec<NewEntry>, Answer<()>),
    /// Of this many bytes.
    Probe(usize, Answer<()>),
}

impl Operation {
    /// Its rows, a kilobyte of content counting as one.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Admit(admissions, _) => admissions.iter().map(|admission| 1 + admission.size() / 1024).sum(),
            Self::File(delivery, _) => delivery.receipts.len() + delivery.unreadable.len(),
            Self::Audit(entries, _) => entries.len(),
            Self::Record(..) | Self::Claim(..) => 1,
            Self::Probe(bytes, _) => bytes / 1024,
        }
    }

    pub(super) fn refuse(self, error: &StoreError) {
        // A caller that has gone away needs no answer.
        match self {
            Self::Admit(_, answer) => drop(answer.send(Err(error.clone()))),
            Self::Record(_, answer) | Self::Probe(_, answer) | Self::Audit(_, answer) => {
                drop(answer.send(Err(error.clone())))
            }
            Self::File(_, answer) => drop(answer.send(Err(error.clone()))),
            Self::Claim(answer) => drop(answer.send(Err(error.clone()))),
        }
    }
}

pub(super) enum WriteFailure {
    /// Nothing was written, and an operation may be to blame: a lost race, a deadlock or bad data.
    RolledBack(StoreError),
    /// The database is away, or the commit's outcome is unknown.
    Final(StoreError),
}

/// A batch's operations by kind.
#[derive(Default)]
struct Sorted<'a> {
    submissions: Vec<&'a [Admission]>,
    results: Vec<&'a AttemptResult>,
    deliveries: Vec<&'a Delivery>,
    probes: Vec<usize>,
    audited: Vec<&'a NewEntry>,
    claim: bool,
}

impl<'a> Sorted<'a> {
    fn of(batch: &'a [Operation]) -> Self {
        let mut sorted = Self::default();
        for operation in batch {
            match operation {
                Operation::Admit(some, _) => sorted.submissions.push(some),
                Operation::Record(result, _) => sorted.results.push(result),
                Operation::File(delivery, _) => sorted.deliveries.push(delivery),
                Operation::Audit(entries, _) => sorted.audited.extend(entries),
                Operation::Claim(_) => sorted.claim = true,
                Operation::Probe(bytes, _) => sorted.probes.push(*bytes),
            }
        }
        sorted
    }
}

/// What a writer keeps between batches.
pub(super) struct BatchWriter {
    pub(super) database: Database,
    pub(super) watch: Arc<QueueWatch>,
    pub(super) shard_owner: ShardOwner,
    pub(super) disproved: Disproved,
}

impl BatchWriter {
    /// New messages are leased only if this process `sends`.
    pub(super) async fn write(&mut self, batch: &[Operation], sends: bool) -> Result<Results, WriteFailure> {
        let (Self { database, watch, shard_owner, disproved }, sorted) = (self, Sorted::of(batch));
        if sorted.claim {
            watch.begin_claim();
        }
        let tx = database.begin_when_needed(Purpose::GroupCommit).await.map_err(WriteFailure::Final)?;
        let (postgres, mut unit) = (tx.is_postgres(), UnitOfWork::new(tx, database, watch, *shard_owner));
        unit.never_wait_for_messages();
        unit.assumptions = disproved.allowed_at(unit.now());

        let leasing = sends && watch.allows_leases() && (!postgres || database.pools.has_connections_to_spare());
        let to_lease: Vec<_> = sorted.submissions.iter().filter(|_| leasing).copied().flatten().collect();
        let at_admission = AtAdmission::plan(&unit, &to_lease);
        let mut wanted = at_admission.tokens();
        let mut grants = if sorted.claim || !postgres || wanted.is_empty() {
            let for_claim =
                if sorted.claim { watch.ask(unit.now(), |it| it.tokens_for_claim()) } else { Default::default() };
            for_claim.into_iter().for_each(|(provider, tokens)| *wanted.entry(provider).or_default() += tokens);
            Grants::draw(&unit, watch, wanted).await
        } else {
            // Side by side, so that the lease costs the submission no round trip.
            let (begun, grants) = tokio::join!(unit.begun(), timeout(TIME_TO_DRAW, Grants::draw(&unit, watch, wanted)));
            begun.map_err(WriteFailure::Final)?;
            if !grants.as_ref().is_ok_and(|grants| grants.failure.is_none()) {
                disproved.note(Assumption::NothingDue.bit(), unit.now());
            }
            grants.unwrap_or_default()
        };

        let began = Instant::now();
        let work = async {
            let results = decide(&mut unit, &sorted, at_admission, &mut grants).await?;
            unit.flush().await?;
            if !postgres {
                grants.settle(&unit).await?;
            }
            Ok(results)
        };
        // A fault in our own code is about one operation too.
        let written =
            match AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(StoreError::Unreadable("operation"))) {
                Ok(results) => {
                    unit.commit_flushed(Purpose::GroupCommit).await.map(|()| results).map_err(WriteFailure::Final)
                }
                Err(error)
                    if began.elapsed() < SLOW_FAILURE
                        && (unit.tx.has_begun() || matches!(error, StoreError::Unreadable(_))) =>
                {
                    unit.tx.roll_back().await;
                    Err(WriteFailure::RolledBack(error))
                }
                Err(error) => Err(WriteFailure::Final(error)),
            };

        // On SQLite the draw was part of the transaction. A database that is away has no use for tokens.
        if postgres && !matches!(written, Err(WriteFailure::Final(_))) {
            written.is_err().then(|| grants.unspend());
            if let (true, Ok(tx)) = (grants.is_unsettled(), database.begin_when_needed(Purpose::GroupCommit).await) {
                let _ = grants.settle(&tx).await;
            }
        }
        let failure = grants.failure.take();
        if postgres || written.is_ok() {
            grants.tell(watch);
        }
        written.map(|results| Results { draw_failure: failure, ..results })
    }
}

/// Results go before receipts, which may need their correlation IDs, and both go before leases, which must heed
/// what they say of the providers.
async fn decide(
    unit: &mut UnitOfWork<'_>,
    sorted: &Sorted<'_>,
    at_admission: AtAdmission<'_>,
    grants: &mut Grants,
) -> Result<Results, StoreError> {
    for bytes in &sorted.probes {
        readiness::store_and_remove_probe(unit, *bytes).await?;
    }
    let taken = limits::lock_free(unit, &sorted.submissions).await?;
    let ready = sorted.submissions.iter().zip(&taken).filter(|(_, taken)| **taken);
    let ready: Vec<_> = ready.flat_map(|(submission, _)| *submission).collect();
    let mut results = Results { admitted: admissions::admit(unit, &ready).await?, taken, ..Results::default() };
    let echoed = sorted.deliveries.iter().flat_map(|it| &it.receipts).filter_map(|receipt| receipt.message_id);
    let unknown = unit.assume(sorted.results.iter().map(|result| result.id).chain(echoed).collect());
    unit.lock_free(unknown).await?;
    results.recorded = sorted.results.iter().map(|result| record(unit, result)).collect();
    results.filed = receipts::file(unit, &sorted.deliveries).await?;
    receipts::apply_early(unit).await?;
    unit.settle_chains().await?;
    for admitted in &mut results.admitted {
        // One that was suppressed has fallen back already.
        if let Admitted::New(record, _) = admitted
            && let Some(held) = unit.message(record.envelope.id).filter(|held| held.progress.chain.is_some())
        {
            record.message = held.clone();
        }
    }
    audit::write(&mut unit.writes, &unit.tx, sorted.audited.iter().copied().cloned());
    results.leased = at_admission.lease(unit, grants);
    if sorted.claim {
        results.claimed = claims::claim(unit, grants).await?;
    }
    Ok(results)
}

fn record(unit: &mut UnitOfWork<'_>, AttemptResult { id, lease, reply }: &AttemptResult) -> Result<(), StoreError> {
    if unit.is_busy(*id) {
        return Err(StoreError::Locked);
    }
    let _ = unit.apply(*id, Input::Report { lease: lease.clone(), reply: reply.clone() });
    // Even a result that came too late for its message is news of the provider.
    let (message, recipient) = (*id, unit.message(*id).and_then(|message| message.progress.recipient));
    unit.news
        .observe(&lease.provider, Observation::Call { message, recipient, lease: lease.clone(), reply: reply.clone() });
    Ok(())
}

/// A batch's results, each kind in the order of its operations.
#[derive(Default)]
pub(super) struct Results {
    /// For each submission, false if it is put off.
    taken: Vec<bool>,
    admitted: Vec<Admitted>,
    recorded: Vec<Result<(), StoreError>>,
    filed: Vec<Filed>,
    claimed: Claimed,
    /// The new messages that were leased, in order.
    leased: Vec<Leased>,
    draw_failure: Option<StoreError>,
}

impl Results {
    /// Has `send` take the new messages that were leased, and then answers each operation.
    pub(super) fn deliver(mut self, mut batch: Vec<Operation>, send: impl FnOnce(Vec<Leased>)) {
        let mut leased = self.leased.iter_mut().peekable();
        for operation in &mut batch {
            let Operation::Admit(admissions, _) = operation else { continue };
            for admission in admissions {
                if let Some(leased) = leased.next_if(|leased| leased.message.id == admission.envelope.id) {
                    leased.content = Some(std::mem::take(&mut admission.content));
                }
            }
        }
        send(self.leased);
        let (mut admitted, mut recorded, mut filed) =
            (self.admitted.into_iter(), self.recorded.into_iter(), self.filed.into_iter());
        let mut taken = self.taken.into_iter();
        for operation in batch {
            match operation {
                Operation::Admit(some, answer) => drop(answer.send(Ok(match taken.next() {
                    Some(true) => Ok(admitted.by_ref().take(some.len()).collect()),
                    _ => Err(PutOff(some)),
                }))),
                Operation::Record(_, answer) => drop(answer.send(recorded.next().unwrap_or(Ok(())))),
                Operation::Probe(_, answer) | Operation::Audit(_, answer) => drop(answer.send(Ok(()))),
                Operation::File(_, answer) => drop(answer.send(Ok(filed.next().unwrap_or_default()))),
                Operation::Claim(answer) => {
                    let claimed = std::mem::take(&mut self.claimed);
                    let took_nothing = claimed.leased.is_empty() && claimed.inquiries.is_empty();
                    drop(answer.send(self.draw_failure.take().filter(|_| took_nothing).map_or(Ok(claimed), Err)));
                }
            }
        }
    }
}
