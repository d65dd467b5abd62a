//! Removing a recipient's address and content from every table.

use sea_orm::{ConnectionTrait, DbBackend};

use super::cell::Json;
use super::sql::{cells, sql};
use super::transaction::Row;
use super::{Store, StoreError, Unit, rows};
use crate::domain::erasure::Subject;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::lifecycle::Input;
use crate::domain::vocabulary::State;

/// Keeps each transaction short.
const AT_ONCE: usize = 200;

const BLANK_MESSAGES: &str = "UPDATE remito_messages SET recipient = NULL, recipient_key = NULL, content = NULL, \
    metadata = NULL, external_id = given.external_id, idempotency_key = given.idempotency_key \
    FROM ? AS given WHERE remito_messages.id = given.id";

impl Unit<'_> {
    /// Erases some of the messages sent to the subject. Returns, for each, whether that cancelled it.
    pub(crate) async fn erase_own_messages(
        &mut self,
        subject: &mut Subject,
        by: &Actor,
    ) -> Result<Vec<bool>, StoreError> {
        let query = "SELECT id, recipient, external_id, idempotency_key FROM remito_messages WHERE recipient_key = ? ORDER BY id LIMIT ?";
        let read = |row: &mut Row| Ok((row.get()?, row.optional()?, [row.optional()?, row.optional()?]));
        let found: Vec<(MessageId, Option<String>, [Option<String>; 2])> =
            self.tx.all(sql!(query, subject.key, AT_ONCE), read).await?;
        let ids: Vec<_> = found.iter().map(|(id, ..)| *id).collect();
        self.lock(ids.iter().copied()).await?;
        let (mut blanked, mut cancelled) = (Vec::new(), Vec::new());
        for (id, recipient, references) in found {
            subject.also_spelt(&recipient.unwrap_or_default());
            // An application's own references stay, unless it made them out of the address.
            let [external_id, key] = references.map(|text| text.filter(|text| !subject.is_named_in(text)));
            blanked.push(cells![id, external_id, key]);
            let waiting = self.message(id).is_some_and(|message| message.state == State::Pending);
            let erased = self.apply(id, Input::Erase { by: by.clone() });
            cancelled.push(waiting && erased.is_ok_and(|message| message.state == State::Cancelled));
        }
        self.tx.run_over(BLANK_MESSAGES, "id, external_id, idempotency_key", blanked).await?;
        for scrub in [
            "UPDATE remito_events SET detail = NULL WHERE message_id IN ? AND detail IS NOT NULL",
            "UPDATE remito_callbacks SET last_error = NULL WHERE message_id IN ?",
            "DELETE FROM remito_copies WHERE message_id IN ?",
        ] {
            self.tx.run_among(scrub, &ids).await?;
        }
        Ok(cancelled)
    }

    /// Takes the subject off some of the messages that it was copied on, and returns how many.
    pub(crate) async fn erase_copies(&mut self, subject: &mut Subject) -> Result<usize, StoreError> {
        let query = sql!("SELECT message_id FROM remito_copies WHERE recipient_key = ? LIMIT ?", subject.key, AT_ONCE);
        let ids: Vec<MessageId> = self.tx.all(query, Row::get).await?;
        self.lock(ids.iter().copied()).await?;
        for id in &ids {
            if let Some(mut content) = rows::content_of(&self.tx, *id).await? {
                subject.remove_from_copies(&mut content);
                self.tx.run(sql!("UPDATE remito_messages SET content = ? WHERE id = ?", Json(content), id)).await?;
            }
            let details =
                sql!("SELECT position, detail FROM remito_events WHERE message_id = ? AND detail IS NOT NULL", id);
            for (position, detail) in self.tx.all(details, |row| Ok((row.get()?, row.get::<String>()?))).await? {
                if subject.is_named_in(&detail) {
                    self.rewrite_detail(*id, position, None).await?;
                }
            }
            self.tx
                .run(sql!("DELETE FROM remito_copies WHERE recipient_key = ? AND message_id = ?", subject.key, id))
                .await?;
        }
        Ok(ids.len())
    }

    /// Blanks the subject out of all that is not a message. True if it is suppressed, which holds by its hash.
    pub(crate) async fn erase_other_records(&mut self, subject: &Subject) -> Result<bool, StoreError> {
        self.tx.run(sql!("DELETE FROM remito_strays WHERE recipient_key = ?", subject.key)).await?;
        for spelling in subject.spellings() {
            let delete =
                format!("DELETE FROM remito_strays WHERE {}", self.tx.contains("lower(coalesce(raw, receipt))"));
            self.tx.run(sql!(delete, spelling)).await?;
        }
        self.tx.run(sql!("UPDATE remito_audit SET subject = NULL WHERE recipient_key = ?", subject.key)).await?;
        let blank = "UPDATE remito_suppressions SET recipient = NULL, note = NULL WHERE recipient_key = ?";
        Ok(self.tx.run(sql!(blank, subject.key)).await? > 0)
    }
}

impl Store {
    /// Empties SQLite's write-ahead log, whose old pages would still hold what was erased.
    pub(crate) async fn discard_old_pages(&self) -> Result<(), StoreError> {
        let pool = &self.shared.pools.write;
        if pool.get_database_backend() == DbBackend::Sqlite {
            pool.execute_unprepared("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }
}
