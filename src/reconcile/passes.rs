//! The passes that need only the database. Each works in short transactions on locked rows, so
//! any number may run at once.

use crate::domain::lifecycle::Input;
use crate::domain::message::Message;
use crate::domain::vocabulary::{Reason, State};
use crate::store::overdue::Overdue;
use crate::store::reconciliations::RunCounts;
use crate::store::{Store, StoreError};

const BATCH: usize = 200;

/// Applies kept webhook events whose correlation ID another instance has recorded since.
pub(super) async fn match_kept_events(store: &Store, counts: &mut RunCounts) -> Result<(), StoreError> {
    if !store.has_matchable_stray().await? {
        return Ok(());
    }
    loop {
        let mut unit = store.begin().await?;
        let matched = unit.apply_matchable_strays(BATCH).await?;
        unit.commit().await?;
        counts.matched += matched;
        if matched < BATCH {
            return Ok(());
        }
    }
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
    let gates = store.gates().await?;
    let give_up = |message: &Message| {
        let gate = message.newest_handoff().and_then(|handoff| gates.get(&handoff.provider));
        Input::GiveUp { provider_last_heard: gate.and_then(|gate| gate.last_webhook_at) }
    };
    let count = |message: &Message| match message.state {
        State::Pending => counts.requeued += 1,
        _ => counts.unconfirmed += 1,
    };
    step_all(store, Overdue::Unconfirmed, give_up, count).await
}

pub(super) async fn forget_old_records(store: &Store) -> Result<(), StoreError> {
    let mut unit = store.begin().await?;
    unit.forget_old_minutes().await?;
    unit.forget_old_replays().await?;
    while unit.forget_old_strays(BATCH).await? == BATCH {
        unit.commit().await?;
        unit = store.begin().await?;
    }
    unit.commit().await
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
        let found = unit.lock_overdue(&overdue, BATCH).await?;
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
