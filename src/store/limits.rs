//! Holding new messages to their keys' quotas and to `facade.per_recipient`.

use std::time::Duration;

use super::counters::{self, Counter};
use super::db::StoreError;
use super::unit::UnitOfWork;
use crate::domain::admission::{Admission, Charge};
use crate::domain::limit::Limit;
use crate::domain::rules::Rules;

fn quota_of(admission: &Admission) -> Option<(Counter, Charge)> {
    admission.charge.map(|charge| (Counter::of_key(&admission.envelope.source), charge))
}

fn recipient_limit_of(admission: &Admission, rules: &Rules) -> Option<(Counter, Limit)> {
    admission.recipient.as_ref().ok()?;
    counters::per_recipient(rules, admission.envelope.channel, admission.recipient_key)
}

fn counters_of<'a>(admissions: impl Iterator<Item = &'a Admission>, rules: &Rules) -> Vec<Counter> {
    let both =
        |it| [quota_of(it).map(|(counter, _)| counter), recipient_limit_of(it, rules).map(|(counter, _)| counter)];
    admissions.flat_map(both).flatten().collect()
}

/// Locks the counters that these admissions need. Most need none, and then it does not touch the database.
pub(super) async fn lock(unit: &mut UnitOfWork<'_>, admissions: &[&Admission]) -> Result<(), StoreError> {
    unit.lock_counters(counters_of(admissions.iter().copied(), unit.rules())).await
}

/// As [`lock`], for those that nobody else holds. Says of each submission whether it has all of its own.
pub(super) async fn lock_free(
    unit: &mut UnitOfWork<'_>,
    submissions: &[&[Admission]],
) -> Result<Vec<bool>, StoreError> {
    let needs: Vec<_> = submissions.iter().map(|submission| counters_of(submission.iter(), unit.rules())).collect();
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

/// Counts a new message against its recipient's limit. False if that has no room.
pub(super) fn count_for_recipient(unit: &mut UnitOfWork<'_>, admission: &Admission) -> bool {
    let now = unit.now();
    recipient_limit_of(admission, unit.rules()).is_none_or(|(counter, limit)| unit.counters.take(&counter, limit, now))
}

/// For a new message. An invalid one spends nothing.
pub(super) fn spend_quota(unit: &mut UnitOfWork<'_>, admission: &Admission) {
    let now = unit.now();
    if let Some((counter, charge)) = quota_of(admission).filter(|_| admission.recipient.is_ok()) {
        unit.counters.spend(&counter, charge.quota, now);
    }
}
