//! Removing a recipient's address and content from every table, a few rows at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use super::cell::Json;
use super::pools::{Engine, Purpose, SQLITE_BUSY_TIMEOUT};
use super::sql::{cells, sql};
use super::transaction::{Row, Tx};
use super::unit::within_bytes;
use super::{Store, StoreError, Unit};
use crate::domain::erasure::Subject;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::lifecycle::Input;
use crate::domain::receipt::Receipt;
use crate::domain::vocabulary::State;

const AT_ONCE: usize = 200;
/// Each has its whole timeline read.
const COPIES_AT_ONCE: usize = 20;

/// A fingerprint is a hash of the address and the content, from which a short text can be guessed.
const BLANK_MESSAGES: &str = "UPDATE remito_messages SET recipient = NULL, recipient_key = NULL, content = NULL, \
    metadata = NULL, fingerprint = NULL, external_id = given.external_id, idempotency_key = given.idempotency_key \
    FROM ? AS given WHERE remito_messages.id = given.id";

/// A table that can name anyone in its free text, and has no index on that.
#[derive(Clone, Copy)]
pub(crate) enum Unindexed {
    KeptEvents,
    Notices,
    SetAside,
}

impl Unindexed {
    pub(crate) const ALL: [Self; 3] = [Self::KeptEvents, Self::Notices, Self::SetAside];

    /// Its name, and the columns that can hold a recipient's key and text.
    fn parts(self) -> (&'static str, &'static str) {
        match self {
            Self::KeptEvents => ("remito_strays", "recipient_key, coalesce(raw, receipt)"),
            Self::Notices => ("remito_notices", "id, external_id"),
            Self::SetAside => ("remito_set_aside", "id, original"),
        }
    }
}

impl Unit<'_> {
    async fn lock_within_bytes(&mut self, mut ids: Vec<MessageId>) -> Result<Vec<MessageId>, StoreError> {
        self.lock(ids.iter().copied()).await?;
        within_bytes(&mut ids, |id| self.message(*id).map_or(0, |message| message.progress.size));
        Ok(ids)
    }

    /// Erases some of the messages sent to the subject. Returns, for each, whether that cancelled it.
    pub(crate) async fn erase_own_messages(
        &mut self,
        subject: &mut Subject,
        by: &Actor,
    ) -> Result<Vec<bool>, StoreError> {
        let query =
            sql!("SELECT id FROM remito_messages WHERE recipient_key = ? ORDER BY id LIMIT ?", subject.key, AT_ONCE);
        let ids = self.lock_within_bytes(self.tx.all(query, Row::get).await?).await?;
        let query = "SELECT id, recipient, external_id, idempotency_key FROM remito_messages WHERE id IN ?";
        let read = |row: &mut Row| Ok((row.get()?, row.or_none(), [row.or_none(), row.or_none()]));
        let found: Vec<(MessageId, Option<String>, [Option<String>; 2])> = self.tx.all_among(query, &ids, read).await?;
        let (mut blanked, mut cancelled) = (Vec::new(), Vec::new());
        for (id, recipient, references) in found {
            subject.also_spelt(&recipient.unwrap_or_default());
            // An application's own references stay, unless it made them out of the address. The key
            // of an invalid message has the fingerprint on a second line.
            let kept = |text: &String| !subject.is_part_of(text) && !text.contains('\n');
            let [external_id, key] = references.map(|text| text.filter(kept));
            blanked.push(cells![id, external_id, key]);
            let waiting = self.message(id).is_some_and(|message| message.state == State::Pending);
            let erased = self.apply(id, Input::Erase { by: by.clone() });
            cancelled.push(waiting && erased.is_ok_and(|message| message.state == State::Cancelled));
        }
        self.tx.run_over(BLANK_MESSAGES, "id, external_id, idempotency_key", blanked).await?;
        for scrub in [
            "UPDATE remito_events SET detail = NULL WHERE message_id IN ? AND detail IS NOT NULL",
            "UPDATE remito_events SET note = NULL WHERE message_id IN ? AND kind IN ('copy_dropped', 'copy_reported')",
            "UPDATE remito_callbacks SET last_error = NULL WHERE message_id IN ?",
            "DELETE FROM remito_copies WHERE message_id IN ?",
            "DELETE FROM remito_set_aside WHERE message_id IN ?",
        ] {
            self.tx.run_among(scrub, &ids).await?;
        }
        Ok(cancelled)
    }

    /// Takes the subject off some of the messages that it was copied on, and returns how many.
    pub(crate) async fn erase_copies(&mut self, subject: &mut Subject, by: &Actor) -> Result<usize, StoreError> {
        let query =
            sql!("SELECT message_id FROM remito_copies WHERE recipient_key = ? LIMIT ?", subject.key, COPIES_AT_ONCE);
        let ids = self.lock_within_bytes(self.tx.all(query, Row::get).await?).await?;
        for id in &ids {
            let stored =
                self.tx.first(sql!("SELECT content FROM remito_messages WHERE id = ?", id), |row| Ok(row.or_none()));
            let content = stored.await?.flatten().and_then(|json| without_copies_to(subject, json));
            self.tx
                .run(sql!("UPDATE remito_messages SET content = ?, fingerprint = NULL WHERE id = ?", content, id))
                .await?;
            let events = sql!("SELECT position, detail, note FROM remito_events WHERE message_id = ?", id);
            let read = |row: &mut Row| Ok((row.get::<i64>()?, [row.or_none::<String>(), row.or_none()]));
            for (position, texts) in self.tx.readable(events, read).await? {
                if texts.iter().flatten().any(|text| subject.is_named_in(text)) {
                    let blank =
                        "UPDATE remito_events SET detail = NULL, note = NULL WHERE message_id = ? AND position = ?";
                    self.tx.run(sql!(blank, id, position)).await?;
                }
            }
            let _ = self.apply(*id, Input::EraseCopy { by: by.clone() });
            self.tx
                .run(sql!("DELETE FROM remito_copies WHERE recipient_key = ? AND message_id = ?", subject.key, id))
                .await?;
        }
        Ok(ids.len())
    }

    /// Blanks the subject in the audit trail and on the list. True if it is suppressed, which holds by its hash.
    pub(crate) async fn erase_other_records(&mut self, subject: &Subject) -> Result<bool, StoreError> {
        self.tx
            .run(sql!(
                "UPDATE remito_audit SET subject = NULL, recipient_key = NULL WHERE recipient_key = ?",
                subject.key
            ))
            .await?;
        let blank = "UPDATE remito_suppressions SET recipient = NULL, note = NULL WHERE recipient_key = ?";
        Ok(self.tx.run(sql!(blank, subject.key)).await? > 0)
    }
}

/// Every other field stays letter for letter. Content that cannot be read goes only if it names them.
fn without_copies_to(subject: &mut Subject, json: String) -> Option<String> {
    let rewrite = |subject: &mut Subject| {
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(&json)?;
        for (_, list) in fields.iter_mut().filter(|(name, _)| ["cc", "bcc"].contains(&name.as_str())) {
            let copies: Vec<String> = serde_json::from_str(list.get())?;
            let (theirs, others): (Vec<_>, Vec<_>) = copies.into_iter().partition(|copy| subject.is(copy));
            theirs.iter().for_each(|copy| subject.also_spelt(copy));
            *list = to_raw_value(&others)?;
        }
        serde_json::to_string(&fields)
    };
    rewrite(subject).ok().or_else(|| (!subject.is_named_in(&json)).then_some(json))
}

impl Store {
    /// Erases the subject from the rows of `table` that follow `after`, as far as one page goes. Returns
    /// where to go on from. The page is read and searched outside any lock.
    pub(crate) async fn erase_from_page(
        &self,
        subject: &Subject,
        table: Unindexed,
        after: Uuid,
    ) -> Result<Option<Uuid>, StoreError> {
        let (name, columns) = table.parts();
        let query =
            sql!(format!("SELECT id, {columns} FROM {name} WHERE id > ? ORDER BY id LIMIT ?"), after, 5 * AT_ONCE);
        let read = |row: &mut Row| Ok((row.get::<Uuid>()?, row.or_none::<Uuid>(), row.or(String::new())));
        let rows = self.read_for(Purpose::Search).await?.all(query, read).await?;
        let (mut theirs, mut others) = (Vec::new(), Vec::new());
        for (id, key, text) in &rows {
            let is_theirs = *key == Some(subject.key.0);
            let named = subject.is_named_in(text) || matches!(table, Unindexed::Notices) && subject.ends(text);
            // Someone else's early receipt must still close their message, so it loses only its words.
            match serde_json::from_str::<Receipt>(text) {
                _ if !is_theirs && !named => {}
                Ok(receipt) if !is_theirs => {
                    others.push(cells![id, Json(Receipt { detail: None, event_id: None, ..receipt })])
                }
                _ => theirs.push(*id),
            }
        }
        if !theirs.is_empty() || !others.is_empty() {
            let tx = Tx::begin(&self.shared.pools, Purpose::Write).await?;
            tx.run_among(&format!("DELETE FROM {name} WHERE id IN ?"), &theirs).await?;
            let blank =
                "UPDATE remito_strays SET receipt = given.receipt FROM ? AS given WHERE remito_strays.id = given.id";
            tx.run_over(blank, "id, receipt", others).await?;
            tx.commit().await?;
        }
        Ok(rows.last().map(|(id, ..)| *id))
    }

    /// Empties SQLite's write-ahead log, whose old pages would still hold what was erased. That has to
    /// wait for every reader while nobody can write, so it is tried briefly and often.
    pub(crate) async fn discard_old_pages(&self) -> Result<(), StoreError> {
        const TRIES: u32 = 30;
        let Engine::Sqlite { write, .. } = &self.shared.pools.engine else { return Ok(()) };
        let checkpoint = format!(
            "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
            SQLITE_BUSY_TIMEOUT.as_millis()
        );
        for _ in 0..TRIES {
            let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(&*checkpoint)).fetch_all(write).await?;
            if rows.get(1).is_some_and(|row| sqlx::Row::try_get(row, 0).is_ok_and(|busy: i64| busy == 0)) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
        tracing::warn!("a long read kept the write-ahead log from being emptied; run the erasure again");
        Ok(())
    }
}
