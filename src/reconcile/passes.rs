//! The passes that need only the database. Each works in short transactions on locked rows, so
//! any number may run at once.

use crate::domain::lifecycle::Input;
use crate::domain::state::Message;
use crate::domain::vocabulary::{Reason, State};
use crate::store;
use crate::store::overdue::Overdue;
use crate::store::reconciliations::RunCounts;
use crate::store::{Store, StoreError};

const BATCH: usize = 200;

/// Applies unmatched webhook events whose correlation ID another instance has recorded since.
pub(super) async fn match_unmatched_events(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    let (mut after, mut failure) = (Default::default(), Ok(()));
    loop {
        let found = store::receipts::matchable(store, after, BATCH).await?;
        let Some(last) = found.last() else { return failure };
        after = *last;
        let mut unit = store.begin().await?;
        match store::receipts::apply_unmatched(&mut unit, &found).await {
            Ok(matched) => unit.commit().await.map(|()| counts.matched += matched)?,
            Err(error) => failure = Err(error),
        }
    }
}

/// Finds the damaged rows that no queue would ever bring up. Locking one is what sets it aside.
pub(super) async fn set_aside_misplaced(store: &Store) -> Result<(), StoreError> {
    let mut unit = store.begin().await?;
    store::overdue::lock(&mut unit, &Overdue::Misplaced, BATCH).await?;
    unit.commit().await
}

pub(super) async fn rescue_lapsed_leases(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    let count = |message: &Message| {
        tracing::warn!(message_id = %message.id, "rescued from a lapsed lease");
        counts.rescued += 1;
    };
    step_all(store, Overdue::LapsedLease, |_| Input::LeaseLapsed, count).await
}

/// Closes what is past its expiry, or has been due for longer than `retry.max_age`.
pub(super) async fn close_overdue(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    let count = |message: &Message| match message.reason {
        Some(Reason::Expired) => counts.expired += 1,
        Some(Reason::Exhausted) => counts.exhausted += 1,
        _ => {}
    };
    step_all(store, Overdue::Unsent, |_| Input::Overdue, count).await
}

pub(super) async fn give_up_on_unconfirmed(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    let providers = store::providers::states(store, store.rules()).await?;
    let give_up = |message: &Message| {
        let state = message.newest_handoff().and_then(|handoff| providers.get(&handoff.provider));
        Input::GiveUp { provider_last_heard: state.and_then(|state| state.last_webhook_at) }
    };
    let count = |message: &Message| match message.state {
        State::Pending => counts.requeued += 1,
        _ => counts.unconfirmed += 1,
    };
    step_all(store, Overdue::Unconfirmed, give_up, count).await
}

pub(super) async fn forget_old_records(store: &Store) -> Result<(), StoreError> {
    let mut unit = store.begin().await?;
    let before = unit.now() - store.rules().retention.usual.messages;
    store::tallies::forget_old(&unit).await?;
    let audit_before = store.rules().audit_kept_for.map(|kept_for| unit.now() - kept_for);
    loop {
        let removed = [
            match audit_before {
                Some(before) => store::audit_chain::forget_old(&unit, before, BATCH).await?,
                None => 0,
            },
            store::replays::forget_old(&unit, before, BATCH).await?,
            store::notices::forget_old(&unit, before, BATCH).await?,
            store::counters::forget_old(&unit, BATCH).await?,
            store::tallies::merge_batch_counts(&unit, BATCH).await?,
            store::receipts::forget_old(&unit, BATCH).await?,
        ];
        unit.commit().await?;
        if !removed.contains(&BATCH) {
            return Ok(());
        }
        unit = store.begin().await?;
    }
}

/// Gives every overdue message its input, and shows `count` each that changed, once committed.
async fn step_all(
    store: &Store,
    overdue: Overdue,
    input: impl Fn(&Message) -> Input,
    mut count: impl FnMut(&Message),
) -> Result<(), StoreError> {
    loop {
        let mut unit = store.begin().await?;
        let found = store::overdue::lock(&mut unit, &overdue, BATCH).await?;
        let step = |id: &_| {
            let input = input(unit.message(*id)?);
            unit.apply(*id, input).ok().cloned()
        };
        let changed: Vec<_> = found.iter().filter_map(step).collect();
        unit.commit().await?;
        changed.iter().for_each(&mut count);
        if found.len() < BATCH || changed.is_empty() {
            return Ok(());
        }
    }
}
