//! The messages that each of the reconciler's passes is looking for.

use super::sql::{Sql, Table, sql};
use super::{StoreError, Unit, lookout};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::queue::Queue;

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
const DELAYED: &str = "s.due_since < s.due_at AND s.queue > -4";

impl Unit<'_> {
    /// Locks up to about `limit` such messages that nobody else holds.
    pub(crate) async fn lock_overdue(&mut self, what: &Overdue, limit: usize) -> Result<Vec<MessageId>, StoreError> {
        let mut found = Vec::new();
        for condition in self.conditions(what).await? {
            if found.len() < limit {
                let locked = self.lock_where(condition.then(sql!("LIMIT ?", limit - found.len()))).await?;
                found.extend(locked.into_iter().map(|(id, _)| id));
            }
        }
        Ok(found)
    }

    /// One condition per index range.
    async fn conditions(&self, what: &Overdue) -> Result<Vec<Sql>, StoreError> {
        let (rules, now) = (self.rules(), self.now);
        let due = |queue: Queue, by| sql!("s.queue = ? AND s.due_at <= ?", queue, by);
        let delayed =
            |state: &str, since| sql!(format!("{DELAYED} AND s.state = '{state}' AND s.due_since <= ?"), since);
        Ok(match what {
            Overdue::LapsedLease => vec![due(Queue::Leased, now)],
            Overdue::Misplaced => {
                let mut conditions = vec![sql!("s.queue IN ?", Table::of(lookout::unknown_queues(&self.tx).await?))];
                if self.tx.dialect(true, false) {
                    // SQLite lets text into any column, and sorts it after every number.
                    let mut queues: Vec<_> = lookout::read_queues(&self.tx).await?;
                    queues.extend([Queue::Leased, Queue::Receipt, Queue::FollowUp]);
                    conditions
                        .extend([sql!("s.queue >= ''"), sql!("s.queue IN ? AND s.due_at >= ''", Table::of(queues))]);
                }
                conditions
            }
            Overdue::Unsent => {
                let too_old = now - rules.retry.max_age;
                let expired = "s.state = 'PENDING' AND s.expires_at IS NOT NULL AND s.expires_at <= ? AND s.queue <> ?";
                let stuck = lookout::read_heads(&self.tx).await?.0.into_iter().filter(|(_, head)| *head <= too_old);
                let conditions = [sql!(expired, now, Queue::Leased), delayed("PENDING", too_old)];
                conditions.into_iter().chain(stuck.map(|(queue, _)| due(queue, too_old))).collect()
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
}
