//! What the console asks about the outbox as a whole. No query here grows with the history.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Reason;

/// The newest dead letters, which are the ones sorted into groups.
const MOST_GROUPED: usize = 10_000;
const MOST_GROUPS: usize = 100;
/// The `QUEUED` messages looked at in each of their queues.
const RECEIPTS_SAMPLED: usize = 1000;

/// Dead letters that ended for one reason, on one provider, with one error.
#[derive(Debug)]
pub(crate) struct DeadLetterGroup {
    pub(crate) reason: Reason,
    pub(crate) provider: Option<ProviderName>,
    pub(crate) error: Option<String>,
    pub(crate) count: u64,
    /// Those that have not expired, been resent or been erased.
    pub(crate) replayable: u64,
    pub(crate) latest_at: Timestamp,
}

/// Largest first.
pub(crate) async fn dead_letter_groups(database: &Database) -> Result<Vec<DeadLetterGroup>, StoreError> {
    let query = "SELECT reason, provider, error, count(*), \
            count(CASE WHEN expires_at IS NULL OR expires_at > ? THEN replays END), max(closed_at) \
        FROM (SELECT reason, provider, error, expires_at, replays, closed_at FROM remito_history \
            WHERE state = 'DEAD_LETTER' ORDER BY id DESC LIMIT ?) AS newest \
        GROUP BY reason, provider, error ORDER BY 4 DESC, 6 DESC LIMIT ?";
    let tx = database.begin_for(Purpose::Search).await?;
    tx.readable(sql!(query, database.clock().now(), MOST_GROUPED, MOST_GROUPS), |row| {
        Ok(DeadLetterGroup {
            reason: row.get()?,
            provider: row.optional()?,
            error: row.optional()?,
            count: row.get()?,
            replayable: row.get()?,
            latest_at: row.get()?,
        })
    })
    .await
}

/// For each provider, the latest time before `before` at which it took a message that still has no receipt.
pub(crate) async fn unanswered(
    database: &Database,
    before: Timestamp,
) -> Result<BTreeMap<ProviderName, Timestamp>, StoreError> {
    let sample = |name: &str, queue: Queue, due_before: Timestamp| {
        let text = format!(
            "SELECT * FROM (SELECT provider, due_since FROM remito_open WHERE queue = ? AND due_at <= ? \
             ORDER BY due_at DESC LIMIT ?) AS {name}"
        );
        sql!(text, queue, due_before, RECEIPTS_SAMPLED)
    };
    let query = sql!("SELECT provider, max(due_since) FROM (")
        .then(sample("awaited", Queue::Receipt, before))
        .then(sql!("UNION ALL"))
        .then(sample("followed_up", Queue::FollowUp, Timestamp::LATEST))
        .then(sql!(") AS late WHERE provider IS NOT NULL GROUP BY provider"));
    Ok(database.read().await?.readable(query, |row| Ok((row.get()?, row.get()?))).await?.into_iter().collect())
}

pub(crate) async fn oldest_message(database: &Database) -> Result<Option<MessageId>, StoreError> {
    database.read().await?.value(sql!("SELECT id FROM remito_messages ORDER BY id LIMIT 1")).await
}
