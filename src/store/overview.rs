//! What the console asks about the outbox as a whole. No query here grows with the history.

use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::sql::{Sql, sql};
use super::db::{Database, StoreError};
use super::queues;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::schedule::Heads;
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Priority;

/// The `QUEUED` messages looked at in each of their queues.
const RECEIPTS_SAMPLED: usize = 1000;
/// Open messages that are quick to count.
const FEW: u64 = 10_000;

/// The lanes that have messages, each with its first due time.
pub(crate) async fn heads(database: &Database) -> Result<Heads, StoreError> {
    Ok(queues::heads(&database.read().await?, None).await?.0)
}

/// How many of each priority's `pending` messages have a wait that has not begun, as before a `send_at`.
///
/// Either they or the others are usually few, so whichever is found to be is counted.
pub(crate) async fn scheduled(
    database: &Database,
    pending: impl Fn(Priority) -> u64,
) -> Result<BTreeMap<Priority, u64>, StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let now = tx.now();
    let count = async |conditions: Vec<Sql>, most: u64| {
        let rows =
            conditions.into_iter().map(|condition| sql!("SELECT priority FROM remito_open WHERE").then(condition));
        let query = sql!("SELECT priority, count(*) FROM (")
            .then(Sql::joined(rows, "UNION ALL"))
            .then(sql!("LIMIT ?) AS counted GROUP BY priority", most));
        let counts =
            BTreeMap::<Priority, u64>::from_iter(tx.readable(query, |row| Ok((row.get()?, row.get()?))).await?);
        Ok::<_, StoreError>((counts.values().sum::<u64>() < most).then_some(counts))
    };
    // The sums keep the planner on the index that each condition is written for.
    let later = vec![sql!("waits_for = 'send' AND due_at > ? AND due_since + 0 > ?", now, now)];
    if let Some(counts) = count(later.clone(), FEW).await? {
        return Ok(counts);
    }
    let backing_off = "state = 'PENDING' AND due_since <= ? AND due_since < due_at AND waits_for <> 'result' \
        AND waits_for || '' = 'send' AND due_at + 0 > ?";
    let others = vec![
        sql!("waits_for = 'send' AND due_at <= ?", now),
        sql!(backing_off, now, now),
        sql!("queue IN ('result', 'lookup')"),
    ];
    let Some(others) = count(others, FEW).await? else { return Ok(count(later, u64::MAX).await?.unwrap_or_default()) };
    let rest =
        |priority: &Priority| (*priority, pending(*priority).saturating_sub(*others.get(priority).unwrap_or(&0)));
    Ok(Priority::ALL.iter().map(rest).collect())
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
