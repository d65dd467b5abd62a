//! The columns that hold content, and the form that it has there. Each row's `key_id` names its key.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::db::StoreError;
use super::db::cell::{Cell, ToCell};
use super::db::row::Row;
use super::db::transaction::Tx;
use crate::encryption::Keyring;

#[derive(Clone, Copy)]
pub(super) struct ContentColumn {
    pub(super) table: &'static str,
    pub(super) name: &'static str,
    /// The first column of the table's key and, as text, any second.
    pub(super) id: &'static str,
    pub(super) part: &'static str,
    /// Which of its rows hold content.
    pub(super) condition: &'static str,
    pub(super) is_text: bool,
    /// With the row's key, this is what a value is bound to. It must never change.
    label: &'static str,
}

impl ContentColumn {
    const fn text(table: &'static str, name: &'static str, label: &'static str) -> Self {
        Self { table, name, id: "id", part: "CAST('' AS text)", condition: "true", is_text: true, label }
    }
}

pub(super) const PARTS: ContentColumn = ContentColumn {
    id: "message_id",
    part: "remito_contents.part",
    is_text: false,
    ..ContentColumn::text("remito_contents", "data", "content")
};
pub(super) const WORDS: ContentColumn = ContentColumn {
    id: "message_id",
    part: "CAST(position AS text)",
    ..ContentColumn::text("remito_events", "detail", "words")
};
pub(super) const HASHES: ContentColumn = ContentColumn::text("remito_messages", "content_sha256", "content_sha256");
pub(super) const REPLIES: ContentColumn = ContentColumn::text("remito_replies", "content", "reply");
pub(super) const UNMATCHED: ContentColumn =
    ContentColumn::text("remito_unmatched_events", "receipt", "unmatched event");
pub(super) const ORIGINALS: ContentColumn = ContentColumn {
    condition: "origin IN ('remito_unmatched_events', 'remito_steps')",
    ..ContentColumn::text("remito_set_aside", "original", "row set aside")
};

/// A table comes before those that its values are copied to, so that one pass in this order misses none.
pub(super) const ALL: [ContentColumn; 8] = [
    PARTS,
    WORDS,
    ContentColumn { table: "remito_steps", ..HASHES },
    HASHES,
    REPLIES,
    UNMATCHED,
    ContentColumn { name: "raw", ..UNMATCHED },
    ORIGINALS,
];

/// A value as it is stored, after the `key_id` of its row.
pub(super) struct StoredValue {
    pub(super) key_id: Option<String>,
    pub(super) value: Option<Vec<u8>>,
}

/// Where in a [`ContentColumn`] a value is.
pub(super) struct ValueLocation {
    is_text: bool,
    bound_to: Vec<u8>,
}

impl ContentColumn {
    pub(super) fn at(&self, id: Uuid, part: impl Display) -> ValueLocation {
        ValueLocation { is_text: self.is_text, bound_to: format!("{}\n{id}\n{part}", self.label).into_bytes() }
    }

    /// Reads `key_id` and then this column.
    pub(super) fn stored(&self, row: &mut Row) -> StoredValue {
        let key_id = row.or_none();
        StoredValue { key_id, value: if self.is_text { row.or_none().map(String::into_bytes) } else { row.or_none() } }
    }

    pub(super) fn cell(&self, value: Option<Vec<u8>>) -> Cell {
        if self.is_text { value.and_then(|bytes| String::from_utf8(bytes).ok()).cell() } else { value.cell() }
    }
}

impl ValueLocation {
    /// The row's `key_id`, and the value.
    pub(super) fn write(&self, tx: &Tx, plain: Option<impl Into<Vec<u8>>>) -> Result<(Cell, Cell), StoreError> {
        let key_id = tx.keyring().first().filter(|_| plain.is_some());
        let value = plain.map(|plain| tx.keyring().encrypt(&self.bound_to, plain.into())).transpose()?;
        let value = match (self.is_text, key_id) {
            (true, Some(_)) => value.map(|bytes| BASE64_STANDARD.encode(bytes)).cell(),
            (true, None) => value.and_then(|bytes| String::from_utf8(bytes).ok()).cell(),
            (false, _) => value.cell(),
        };
        Ok((key_id.cell(), value))
    }

    /// Fails as [`StoreError::MissingKey`] or, for a value that no process could read, [`StoreError::Unreadable`].
    pub(super) fn read(
        &self,
        tx: &Tx,
        StoredValue { key_id, value }: StoredValue,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match (key_id, value) {
            (Some(key_id), Some(value)) => {
                let sealed = if self.is_text { BASE64_STANDARD.decode(value).unwrap_or_default() } else { value };
                Ok(Some(tx.keyring().decrypt(&key_id, &self.bound_to, sealed)?))
            }
            (_, value) => Ok(value),
        }
    }

    /// As [`ValueLocation::read`], with `None` for a value that no process could read.
    pub(super) fn readable(&self, tx: &Tx, stored: StoredValue) -> Result<Option<Vec<u8>>, StoreError> {
        match self.read(tx, stored) {
            Err(StoreError::Unreadable(_)) => Ok(None),
            read => read,
        }
    }

    pub(super) fn readable_text(&self, tx: &Tx, stored: StoredValue) -> Result<Option<String>, StoreError> {
        Ok(self.readable(tx, stored)?.and_then(|bytes| String::from_utf8(bytes).ok()))
    }
}

/// A short code can be guessed from a fingerprint, so with encryption it is stored in this form.
pub(super) fn keyed_fingerprint(keyring: &Keyring, fingerprint: Uuid) -> Option<Uuid> {
    keyring.keyed_hash(fingerprint.as_bytes()).map(Uuid::from_bytes)
}

/// Likewise for the idempotency keys that Remito makes from content: those of mail and of invalid messages, which have a
/// line break, and those of a file's rows. Erasure goes by the line break, so that stays.
pub(super) fn keyed_key(tx: &Tx, key: &str) -> Option<String> {
    let kind = if key.contains('\n') { "\n" } else { key.starts_with("file:").then_some("file")? };
    Some(format!("{kind}#{}", hex::encode(tx.keyring().keyed_hash(key.as_bytes())?)))
}

/// What an idempotency key may be stored as, in the order in which `remito encrypt` changes it.
pub(super) fn forms_of_key(tx: &Tx, key: &str) -> impl Iterator<Item = String> + use<> {
    [key.to_owned()].into_iter().chain(keyed_key(tx, key))
}
