//! Holding new messages to their limits.

use std::time::Duration;

use super::counters::Counter;
use super::db::StoreError;
use super::unit::UnitOfWork;
use crate::domain::admission::{Admission, Charge};

fn quota_of(admission: &Admission) -> Option<(Counter, Charge)> {
    admission.charge.map(|charge| (Counter::of_key(&admission.envelope.source), charge))
}

fn counters_of(admission: &Admission) -> impl Iterator<Item = Counter> {
    quota_of(admission).map(|(counter, _)| counter).into_iter()
}

/// Locks the counters that these admissions need. Most need none, and then it does not touch the database.
pub(super) async fn lock(unit: &mut UnitOfWork<'_>, admissions: &[&Admission]) -> Result<(), StoreError> {
    unit.lock_counters(admissions.iter().flat_map(|admission| counters_of(admission)).collect()).await
}

/// As [`lock`], for those that nobody else holds. Says of each submission whether it has all of its own.
pub(super) async fn lock_free(
    unit: &mut UnitOfWork<'_>,
    submissions: &[&[Admission]],
) -> Result<Vec<bool>, StoreError> {
    let needs = |submission: &&[Admission]| submission.iter().flat_map(counters_of).collect::<Vec<_>>();
    let needs: Vec<_> = submissions.iter().map(needs).collect();
    unit.counters.lock(&unit.tx, needs.concat().into_iter(), false).await?;
    Ok(needs.iter().map(|needed| needed.iter().all(|counter| unit.counters.holds(counter))).collect())
}

/// The admissions at the start of `rest` that are taken or refused together, and how long until their quota has room
/// for those that are new.
pub(super) fn next_together(
    unit: &UnitOfWork<'_>,
    rest: &[&Admission],
    is_new: impl Fn(&Admission) -> bool,
) -> (usize, Option<Duration>) {
    let Some((counter, charge)) = rest.first().and_then(|first| quota_of(first)) else { return (1, None) };
    let new = rest.iter().take(charge.together).filter(|it| it.recipient.is_ok() && is_new(it)).count();
    let wait = (new > 0).then(|| unit.counters.wait(&counter, charge.quota, new + charge.later, unit.now()));
    (charge.together, wait.flatten())
}

/// For a new message. An invalid one spends nothing.
pub(super) fn spend(unit: &mut UnitOfWork<'_>, admission: &Admission) {
    let now = unit.now();
    if let Some((counter, charge)) = quota_of(admission).filter(|_| admission.recipient.is_ok()) {
        unit.counters.spend(&counter, charge.quota, now);
    }
}
