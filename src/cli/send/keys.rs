//! The idempotency keys of a file's rows.

use std::collections::HashMap;

use crate::domain::ids::BatchLabel;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::text::digest;

type Digest = [u8; 16];

/// A row that says what an earlier one said.
pub(super) enum DuplicateRow {
    /// Under the same idempotency key, which makes them one message.
    Same,
    /// With no key, on this line. Both are sent: a repeat is better than a loss.
    Identical(u64),
}

/// Gives each row a key that is the same on every run.
pub(super) struct RowKeys<'a> {
    /// As `--batch` gave it.
    batch: &'a str,
    /// By the digest of each message without a key: its first line, and how many there have been.
    contents: HashMap<Digest, (u64, u64)>,
    /// By the digest of each key that a row gave: its first line, and its message's digest.
    given: HashMap<Digest, (u64, Digest)>,
}

impl<'a> RowKeys<'a> {
    pub(super) fn new(batch: Option<&'a str>) -> Self {
        Self { batch: batch.unwrap_or_default(), contents: HashMap::new(), given: HashMap::new() }
    }

    /// A row's own label names its mailing as `--batch` does, and a new `--batch` still sends it again.
    fn mailing(&self, message: &NewMessage) -> String {
        match message.batch.as_deref().and_then(BatchLabel::nearest) {
            Some(own) if self.batch.is_empty() => own.to_string(),
            Some(own) if BatchLabel::nearest(self.batch).as_ref() != Some(&own) => format!("{}\n{own}", self.batch),
            _ => self.batch.to_owned(),
        }
    }

    /// A made key depends on what the row says, and not on the file or the row's place in it, so
    /// that mending, sorting or adding rows sends none of the others again.
    pub(super) fn assign(&mut self, line: u64, message: &mut NewMessage) -> Result<Option<DuplicateRow>, FieldError> {
        let given = message.idempotency_key.take().filter(|key| !key.trim().is_empty());
        let content = digest(&[&self.mailing(message), &message.canonical()]);
        let Some(key) = given else {
            let (first, count) = self.contents.entry(content).or_insert((line, 0));
            *count += 1;
            message.idempotency_key = Some(format!("file:{}:{count}", hex::encode(content)));
            return Ok((*first != line).then_some(DuplicateRow::Identical(*first)));
        };
        let (first, its_content) = *self.given.entry(digest(&[key.trim()])).or_insert((line, content));
        message.idempotency_key = Some(key);
        if its_content != content {
            return Err(FieldError::new("idempotency_key", format!("is on line {first} too, with other content")));
        }
        Ok((first != line).then_some(DuplicateRow::Same))
    }
}
