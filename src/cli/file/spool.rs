//! Holds a file's rows between checking and storing them.
//!
//! What is stored is then exactly what was checked, even if the file was a pipe or has changed.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) const NO_ROOM: &str =
    "cannot write a temporary file; set TMPDIR to a folder with room for a copy of the rows";

/// A temporary file that has no name, and so goes when the process does.
pub(in crate::cli) struct Spool<T>(BufWriter<File>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub(in crate::cli) fn new() -> anyhow::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile().context(NO_ROOM)?), PhantomData))
    }

    pub(in crate::cli) fn add(&mut self, item: &T) -> anyhow::Result<()> {
        writeln!(self.0, "{}", serde_json::to_string(item)?).context(NO_ROOM)
    }

    pub(in crate::cli) fn into_items(self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<T>>> {
        let mut file = self.0.into_inner().map_err(|error| error.into_error()).context(NO_ROOM)?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().map(|json| Ok(serde_json::from_str(&json?)?)))
    }
}
