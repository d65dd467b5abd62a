//! A file's lines, numbered as an editor shows them, and none longer than a message may be.

use std::io::{BufRead, BufReader, Read};

use anyhow::{bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::domain::message::content::{LARGEST_MESSAGE, TOO_LARGE};

pub(super) struct Line {
    pub(super) number: u64,
    /// Without its ending.
    pub(super) text: String,
}

pub(super) struct Lines {
    decoded: Box<dyn BufRead>,
    encoding: &'static Encoding,
    read: u64,
    after_carriage_return: bool,
    put_back: Option<Line>,
}

impl Lines {
    pub(super) fn new(bytes: impl Read + 'static, encoding: Option<&'static Encoding>) -> Self {
        let encoding = encoding.unwrap_or(UTF_8);
        let decoded = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).build(bytes);
        let decoded = Box::new(BufReader::new(decoded));
        Self { decoded, encoding, read: 0, after_carriage_return: false, put_back: None }
    }

    pub(super) fn next(&mut self) -> anyhow::Result<Option<Line>> {
        if let Some(line) = self.put_back.take() {
            return Ok(Some(line));
        }
        self.read += 1;
        let Some(bytes) = self.up_to_line_end()? else { return Ok(None) };
        let mut text = String::from_utf8(bytes)?;
        // UTF-16 with no byte-order mark is full of NULs. A stray one is the facade's to refuse.
        if text.contains(char::REPLACEMENT_CHARACTER) || text.matches('\0').count() > 1 {
            bail!(
                "line {}: holds bytes that are not {} text; name the file's encoding with --encoding \
                 (Excel's plain CSV is usually --encoding windows-1252), or save it as CSV UTF-8",
                self.read,
                self.encoding.name()
            );
        }
        // Joining two files leaves the second one's byte-order mark in the middle.
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(Some(Line { number: self.read, text }))
    }

    pub(super) fn next_not_blank(&mut self) -> anyhow::Result<Option<Line>> {
        loop {
            match self.next()? {
                Some(line) if line.text.trim().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// Makes it the next line again.
    pub(super) fn put_back(&mut self, line: Line) {
        self.put_back = Some(line);
    }

    /// A line ends at LF, CRLF or, from Excel for the Mac, CR alone.
    fn up_to_line_end(&mut self) -> anyhow::Result<Option<Vec<u8>>> {
        if std::mem::take(&mut self.after_carriage_return) && self.decoded.fill_buf()?.starts_with(b"\n") {
            self.decoded.consume(1);
        }
        let mut line = Vec::new();
        loop {
            let ready = self.decoded.fill_buf()?;
            if ready.is_empty() {
                return Ok(Some(line).filter(|line| !line.is_empty()));
            }
            let end = ready.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            line.extend(&ready[..end.unwrap_or(ready.len())]);
            ensure!(line.len() <= LARGEST_MESSAGE, "line {}: {TOO_LARGE}", self.read);
            self.after_carriage_return = end.is_some_and(|end| ready[end] == b'\r');
            let used = end.map_or(ready.len(), |end| end + 1);
            self.decoded.consume(used);
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}
