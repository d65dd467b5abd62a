//! When there is next something to do that no worker is waiting for, so that a moving clock can stop there.
//! These queries scan, and are for the test server's small tables.

use std::time::Duration;

use super::db::pools::Purpose;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Reason;

/// The first time after `reconciled_at` at which a message is overdue in one of the reconciler's ways.
pub(crate) async fn overdue_at(
    database: &Database,
    rules: &Rules,
    reconciled_at: Timestamp,
) -> Result<Option<Timestamp>, StoreError> {
    let waits = [
        ("state = 'PENDING'", "expires_at", Duration::ZERO),
        ("state = 'PENDING'", "due_since", rules.retry.max_age),
        ("waits_for IN ('result', 'late_receipt')", "due_at", Duration::ZERO),
        ("waits_for = 'receipt'", "due_at", rules.queued_after),
        ("state = 'QUEUED'", "due_since", rules.give_up_after),
    ];
    let mut query = sql!("SELECT min(at) FROM (SELECT CAST(NULL AS bigint) AS at");
    for (which, start, length) in waits {
        let millis = (Timestamp::EARLIEST + length).millis();
        let one = format!("UNION ALL SELECT min({start}) + {millis} FROM remito_open WHERE {which} AND {start} > ?");
        query = query.then(sql!(one, reconciled_at - length));
    }
    database.begin_for(Purpose::Work).await?.value(query.then(sql!(") AS times"))).await
}

/// From when an automatic replay would take a dead letter. It may be in the past.
pub(crate) async fn replayable_at(database: &Database, rules: &Rules) -> Result<Option<Timestamp>, StoreError> {
    let query = "SELECT min(due_at) FROM remito_history WHERE replays IS NOT NULL AND reason = ? AND replays < ? \
        AND due_at < ?";
    let query = sql!(query, Reason::Exhausted, rules.replay.max_replays, Timestamp::LATEST);
    database.begin_for(Purpose::Work).await?.value(query).await
}

/// When the first callback is due, or its lease ends. It may be in the past.
pub(crate) async fn callback_at(database: &Database) -> Result<Option<Timestamp>, StoreError> {
    database.begin_for(Purpose::Work).await?.value(sql!("SELECT min(due_at) FROM remito_owed_callbacks")).await
}
