//! Removing old content and old messages, a few at a time.

use super::sql::{Sql, Table, sql};
use super::{StoreError, Unit, rows};
use crate::domain::concealment::Concealer;
use crate::domain::ids::MessageId;
use crate::domain::message::Message;
use crate::domain::time::Timestamp;

/// What retention takes away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sweep {
    Content,
    /// Whole messages: those whose content was dealt with, or those whose content was not.
    Messages {
        swept: bool,
    },
}

/// A callback or a replay that has yet to come needs its message. None comes for a subscriber that
/// is no longer configured. The `||` keeps the planner on the index by message.
const UNNEEDED: &str = "AND NOT EXISTS (SELECT 1 FROM remito_callbacks c \
    WHERE c.message_id = s.id AND c.due_at IS NOT NULL AND c.subscriber || '' IN ?) \
    AND NOT EXISTS (SELECT 1 FROM remito_replay_items r WHERE r.message_id = s.id)";

const DELETES: [&str; 5] = [
    "DELETE FROM remito_events WHERE message_id IN ?",
    "DELETE FROM remito_copies WHERE message_id IN ?",
    "DELETE FROM remito_callbacks WHERE message_id IN ?",
    "DELETE FROM remito_messages WHERE id IN ?",
    "DELETE FROM remito_states WHERE id IN ?",
];

impl Unit<'_> {
    /// Sweeps up to `limit` messages that closed between two times, oldest first, and returns when
    /// each closed. Going on from the last steps over index entries that PostgreSQL has yet to remove.
    pub(crate) async fn sweep(
        &mut self,
        sweep: Sweep,
        (from, until): (Timestamp, Timestamp),
        limit: usize,
    ) -> Result<Vec<Timestamp>, StoreError> {
        let closed = |swept: bool| -> Sql {
            let query = format!(
                "SELECT {} FROM remito_states s WHERE s.swept = ? AND s.closed_at BETWEEN ? AND ?",
                rows::MESSAGE
            );
            sql!(query, swept, from, until)
        };
        let query = match sweep {
            Sweep::Content => closed(false),
            Sweep::Messages { swept } => {
                let subscribers = self.rules().subscribers.iter().map(|subscriber| &subscriber.name);
                closed(swept).then(sql!(UNNEEDED, Table::of(subscribers)))
            }
        };
        let query = self.tx.locking_free_rows(query.then(sql!("ORDER BY s.closed_at LIMIT ?", limit)));
        let messages = self.tx.all(query, rows::message).await?;
        match sweep {
            Sweep::Content => self.remove_content(&messages).await?,
            Sweep::Messages { .. } => self.remove_messages(&messages).await?,
        }
        Ok(messages.iter().filter_map(|message| message.closed_at).collect())
    }

    /// A dead letter keeps its content while it can be replayed. Any later change brings it up again.
    async fn remove_content(&self, messages: &[Message]) -> Result<(), StoreError> {
        let all: Vec<_> = messages.iter().map(|message| message.id).collect();
        let spent = messages.iter().filter(|message| !message.is_replayable() || message.is_expired(self.now));
        let spent: Vec<_> = spent.map(|message| message.id).collect();
        self.conceal_quotes(&spent).await?;
        self.tx
            .run_among("UPDATE remito_messages SET content = NULL WHERE id IN ? AND content IS NOT NULL", &spent)
            .await?;
        self.tx.run_among("UPDATE remito_states SET swept = 1 WHERE id IN ?", &all).await
    }

    async fn conceal_quotes(&self, ids: &[MessageId]) -> Result<(), StoreError> {
        let query = "SELECT message_id, position, detail FROM remito_events WHERE message_id IN ? \
            AND provider IS NOT NULL AND detail IS NOT NULL AND state <> 'SENT' ORDER BY message_id";
        let details: Vec<(MessageId, u32, String)> =
            self.tx.all_among(query, ids, |row| Ok((row.get()?, row.get()?, row.get()?))).await?;
        for events in details.chunk_by(|one, next| one.0 == next.0) {
            let content = match rows::content_of(&self.tx, events[0].0).await {
                Ok(Some(content)) => content,
                // One damaged row must not hold up the removal of the rest.
                Ok(None) | Err(StoreError::Unreadable(_)) => continue,
                Err(error) => return Err(error),
            };
            let concealer = Concealer::of(&content);
            for (id, position, detail) in events {
                let concealed = concealer.conceal(detail);
                if concealed != *detail {
                    self.rewrite_detail(*id, *position, Some(concealed)).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn rewrite_detail(
        &self,
        id: MessageId,
        position: u32,
        detail: Option<String>,
    ) -> Result<(), StoreError> {
        let update = "UPDATE remito_events SET detail = ? WHERE message_id = ? AND position = ?";
        self.tx.run(sql!(update, detail, id, position)).await.map(drop)
    }

    async fn remove_messages(&mut self, messages: &[Message]) -> Result<(), StoreError> {
        let ids: Vec<_> = messages.iter().map(|message| message.id).collect();
        for delete in DELETES {
            self.tx.run_among(delete, &ids).await?;
        }
        messages.iter().for_each(|message| self.tallies.forget(message));
        Ok(())
    }
}
