//! Holds a file's messages between checking and storing them, each with an idempotency key.
//!
//! What is stored is then exactly what was checked, even if the file was a pipe or has changed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::Context;

use super::Row;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::text::digest;

type Digest = [u8; 16];

/// A row that says what an earlier one said.
pub(super) enum Twin {
    /// Under the same idempotency key, which makes them one message.
    Same,
    /// With no key, on this line. Both are sent: a repeat is better than a loss.
    Identical(u64),
}

/// Gives each row a key that is the same on every run.
pub(super) struct Keys<'a> {
    batch: &'a str,
    /// By the digest of each message without a key: its first line, and how many there have been.
    contents: HashMap<Digest, (u64, u64)>,
    /// By the digest of each key that a row gave: its first line, and its message's digest.
    given: HashMap<Digest, (u64, Digest)>,
}

impl<'a> Keys<'a> {
    pub(super) fn new(batch: Option<&'a str>) -> Self {
        Self { batch: batch.unwrap_or_default(), contents: HashMap::new(), given: HashMap::new() }
    }

    /// A made key depends on what the row says, and not on the file or the row's place in it, so
    /// that mending, sorting or adding rows sends none of the others again.
    pub(super) fn assign(&mut self, line: u64, message: &mut NewMessage) -> Result<Option<Twin>, FieldError> {
        let given = message.idempotency_key.take().filter(|key| !key.trim().is_empty());
        let content = digest(&[self.batch, &message.canonical()]);
        let Some(key) = given else {
            let (first, count) = self.contents.entry(content).or_insert((line, 0));
            *count += 1;
            message.idempotency_key = Some(format!("file:{}:{count}", hex::encode(content)));
            return Ok((*first != line).then_some(Twin::Identical(*first)));
        };
        let (first, its_content) = *self.given.entry(digest(&[key.trim()])).or_insert((line, content));
        message.idempotency_key = Some(key);
        if its_content != content {
            return Err(FieldError::new("idempotency_key", format!("is on line {first} too, with other content")));
        }
        Ok((first != line).then_some(Twin::Same))
    }
}

/// A temporary file that has no name, and so goes when the process does.
pub(super) struct Spool(BufWriter<File>);

const NO_ROOM: &str = "cannot write a temporary file; set TMPDIR to a folder with room for a copy of the messages";

impl Spool {
    pub(super) fn new() -> anyhow::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile().context(NO_ROOM)?)))
    }

    pub(super) fn add(&mut self, line: u64, message: &NewMessage) -> anyhow::Result<()> {
        writeln!(self.0, "{}", serde_json::to_string(&(line, message))?).context(NO_ROOM)
    }

    pub(super) fn into_rows(self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Row>>> {
        let mut file = self.0.into_inner().map_err(|error| error.into_error()).context(NO_ROOM)?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().map(|json| {
            let json = json?;
            let (line, message) = serde_json::from_str(&json)?;
            Ok(Row { line, bytes: json.len(), message: Ok(message) })
        }))
    }
}
