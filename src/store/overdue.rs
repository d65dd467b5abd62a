//! The messages that each of the reconciler's passes is looking for.

use super::db::StoreError;
use super::db::sql::{Sql, Table, sql};
use super::queues;
use super::states::Place;
use super::unit::UnitOfWork;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::state::queue::Queue;

/// What has gone on for too long.
#[derive(Clone, Debug)]
pub(crate) enum Overdue {
    LapsedLease,
    /// In a queue that does not exist, or with a due time that is none. Locking one sets it aside.
    Misplaced,
    /// `PENDING` past its expiry, or due for longer than `retry.max_age`.
    Unsent,
    /// `QUEUED` at this provider, and due for a lookup.
    Unanswered(ProviderName),
    /// `QUEUED` for longer than `give_up_after`.
    Unconfirmed,
}

/// The condition of the index on messages whose due time has moved on from the start of their wait.
const DELAYED: &str = "s.due_since < s.due_at AND s.waits_for <> 'result'";

/// Locks up to about `limit` such messages that nobody else holds.
pub(crate) async fn lock(
    unit: &mut UnitOfWork<'_>,
    what: &Overdue,
    limit: usize,
) -> Result<Vec<MessageId>, StoreError> {
    let mut found = Vec::new();
    for condition in conditions(unit, what).await? {
        if found.len() < limit {
            found.extend(unit.lock_where(Place::Open, condition.then(sql!("LIMIT ?", limit - found.len()))).await?);
        }
    }
    Ok(found)
}

/// One condition per index range.
async fn conditions(unit: &UnitOfWork<'_>, what: &Overdue) -> Result<Vec<Sql>, StoreError> {
    let (rules, now) = (unit.rules(), unit.now());
    let due = |queue: Queue, by| sql!("s.queue = ? AND s.due_at <= ?", queue, by);
    let delayed = |state: &str, since| sql!(format!("{DELAYED} AND s.state = '{state}' AND s.due_since <= ?"), since);
    Ok(match what {
        Overdue::LapsedLease => vec![due(Queue::Leased, now)],
        Overdue::Misplaced => {
            let queues::Keys { known, unknown, not_text } = queues::keys(unit).await?;
            let among = |keys: &[String]| sql!("s.queue IN ?", Table::of(keys));
            let mut conditions = vec![among(&unknown), sql!("s.queue = ''")];
            if !unit.is_postgres() {
                // SQLite lets any value into any column. It sorts text after every number, and bytes after that.
                conditions.extend([sql!("s.queue >= x''"), among(&known).then(sql!("AND s.due_at >= ''"))]);
                conditions.push(sql!("s.queue IN (SELECT CAST(item AS text) FROM ?)", Table::of(not_text)));
            }
            conditions
        }
        Overdue::Unsent => {
            let too_old = now - rules.retry.max_age;
            let expired = "s.state = 'PENDING' AND s.expires_at IS NOT NULL AND s.expires_at <= ? AND s.queue <> ?";
            let stuck = sql!("s.waits_for = 'send' AND s.due_at <= ?", too_old);
            vec![sql!(expired, now, Queue::Leased), delayed("PENDING", too_old), stuck, due(Queue::Inquiry, too_old)]
        }
        Overdue::Unanswered(provider) => [due(Queue::Receipt, now - rules.queued_after), due(Queue::FollowUp, now)]
            .map(|condition| condition.then(sql!("AND s.provider = ? ORDER BY s.due_at", provider)))
            .into(),
        Overdue::Unconfirmed => {
            let too_old = now - rules.give_up_after;
            vec![due(Queue::Receipt, too_old), delayed("QUEUED", too_old)]
        }
    })
}
