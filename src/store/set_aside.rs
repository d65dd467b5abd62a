//! Rows that cannot be read. Each is kept as it was found, and then no longer stands in anyone's way.

use std::fmt::Display;

use super::cell::ToCell;
use super::sql::sql;
use super::{Store, StoreError, Unit};
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::message::Progress;

/// A table whose rows can be set aside. Its first column is its key.
pub(super) struct Origin {
    pub(super) table: &'static str,
    pub(super) columns: &'static str,
}

const STATES: Origin = Origin {
    table: "remito_states",
    columns: "id, state, reason, cause, channel, priority, provider, error, due_at, due_since, expires_at, \
        closed_at, updated_at, progress, queue, replays, swept",
};

const INSERT: &str = "INSERT INTO remito_set_aside (id, origin, row_key, message_id, set_aside_at, original)";

impl Unit<'_> {
    /// Keeps a copy of a row that is about to be rewritten or removed.
    pub(super) async fn keep_original(
        &self,
        Origin { table, columns }: &Origin,
        key: impl ToCell + Display + Clone,
        message: Option<MessageId>,
    ) -> Result<(), StoreError> {
        let names = || columns.split(',').map(str::trim);
        // SQLite lets any value into any column, and JSON has no bytes.
        let field = |name| format!("'{name}', CASE typeof({name}) WHEN 'blob' THEN quote({name}) ELSE {name} END");
        let whole = format!("json_object({})", names().map(field).collect::<Vec<_>>().join(", "));
        let copy = format!(
            "{INSERT} SELECT ?, ?, ?, ?, ?, {} FROM {table} found WHERE {} = ? {}",
            self.tx.dialect(&*whole, "CAST(to_json(found) AS text)"),
            names().next().unwrap_or_default(),
            // A callback is met again each time that it is tried.
            "AND NOT EXISTS (SELECT 1 FROM remito_set_aside WHERE origin = 'remito_callbacks' AND row_key = ?)"
        );
        tracing::error!(table, %key, "a row could not be read, and is set aside");
        let id = self.shared.clock.new_id();
        self.tx
            .run(sql!(copy, id, *table, key.to_string(), message, self.now, key.clone(), key.to_string()))
            .await
            .map(drop)
    }

    /// Notes that a message's content cannot be read. That row stays as it is.
    pub(super) async fn keep_content(&self, id: MessageId) -> Result<(), StoreError> {
        tracing::error!(message_id = %id, "a message's content could not be read, and is set aside");
        let insert = format!("{INSERT} VALUES (?, 'remito_messages', ?, ?, ?, NULL)");
        self.tx.run(sql!(insert, self.shared.clock.new_id(), id.to_string(), id, self.now)).await.map(drop)
    }

    /// Gives a locked message whose state row is damaged a new one, from what its other rows say.
    pub(super) async fn rebuild_state(&mut self, id: MessageId) -> Result<(), StoreError> {
        self.keep_original(&STATES, id, Some(id)).await?;
        let query = "SELECT (SELECT recipient_key FROM remito_messages WHERE id = ?), \
            (SELECT CAST(octet_length(content) AS bigint) FROM remito_messages WHERE id = ?), \
            max(position), max(attempt) FROM remito_events WHERE message_id = ?";
        let found = self.tx.first(sql!(query, id, id, id), |row| {
            let (recipient, size) = (row.or_none(), row.or_none().unwrap_or(0));
            let (events, attempts) = (row.or_none().unwrap_or(0), row.or_none().unwrap_or(0));
            Ok(Progress { recipient, size, events, attempts, ..Progress::default() })
        });
        let found = found.await?.unwrap_or_default();
        let Ok(message) = self.apply(id, Input::SetAside(Box::new(found))) else { return Ok(()) };
        // No transition writes these, and any of them may be what was damaged.
        let fixed = "UPDATE remito_states SET channel = ?, priority = ?, expires_at = ? WHERE id = ?";
        let update = sql!(fixed, message.channel, message.priority, message.expires_at, id);
        self.tx.run(update).await.map(drop)
    }
}

impl Store {
    pub(crate) async fn count_set_aside(&self) -> Result<u64, StoreError> {
        self.read().await?.count_within_reason(sql!("remito_set_aside")).await
    }
}
