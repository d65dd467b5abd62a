//! The rows that cannot be stored: each is named, and with `--skip-bad` they go to a file of their own.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use encoding_rs::UTF_8;
use indicatif::ProgressBar;
use serde::Serialize;

use super::column::REASON;
use super::spool::NO_ROOM;
use super::{Format, ReadFlags, Row, RowText, WORKBOOKS};
use super::{folder_of, has_extension, is_named_as_json, is_standard_input, json_lines};
use crate::cli::output::{Output, counted, remark};
use crate::domain::message::submission::FieldError;

#[derive(Default, Serialize)]
pub(in crate::cli) struct BadRows {
    #[serde(rename = "bad")]
    pub(in crate::cli) count: u64,
    /// Kept only for JSON. A person reads them as they are found.
    problems: Vec<RowProblem>,
    /// Where they were written.
    bad_file: Option<String>,
    #[serde(skip)]
    keeps_problems: bool,
    #[serde(skip)]
    skips: bool,
    #[serde(skip)]
    file: Option<BadFile>,
}

#[derive(Serialize)]
struct RowProblem {
    line: u64,
    field: String,
    detail: String,
}

impl BadRows {
    /// `input` is the file that is being read. A dry run writes no file.
    pub(in crate::cli) fn new(
        input: &Path,
        format: &Format,
        flags: &ReadFlags,
        dry_run: bool,
        output: Output,
    ) -> anyhow::Result<Self> {
        let prepare = |path: &PathBuf| {
            BadFile::new(path, input, format, flags).with_context(|| format!("--skip-bad {}", path.display()))
        };
        let file = flags.skip_bad.as_ref().map(prepare).transpose()?;
        Ok(Self {
            keeps_problems: output.json,
            skips: file.is_some(),
            file: file.filter(|_| !dry_run),
            ..Self::default()
        })
    }

    /// Whether nothing may be stored.
    pub(in crate::cli) fn stop_the_rest(&self) -> bool {
        self.count > 0 && !self.skips
    }

    pub(in crate::cli) fn add(
        &mut self,
        row: &Row,
        error: &FieldError,
        format: &Format,
        bar: &ProgressBar,
    ) -> anyhow::Result<()> {
        let (line, headings) = (row.line, format.headings.of_field(error.field()));
        let column = if headings.is_empty() { String::new() } else { format!(" (column {})", headings.join(" or ")) };
        let reason = format!("line {line}: {error}{column}");
        self.count += 1;
        bar.suspend(|| remark(&reason));
        if self.keeps_problems {
            self.problems.push(RowProblem { line, field: error.field().to_owned(), detail: error.to_string() });
        }
        if let RowText::Malformed { last_line, .. } = row.written {
            let unclear = "so it is not clear where its rows end, and --skip-bad cannot set them aside";
            ensure!(
                !self.skips || last_line == line,
                "a quote is left open from line {line} to {last_line}, {unclear}"
            );
        }
        self.file.as_mut().map_or(Ok(()), |file| file.add(row, &reason, format))
    }

    /// Ends the check of a file of this many rows, and fails if none of it is to be stored. The bad rows are on disk
    /// before any good one is stored.
    pub(in crate::cli) fn after_check(&mut self, input: &Path, rows: u64) -> anyhow::Result<()> {
        self.save()?;
        if self.stop_the_rest() || self.count > 0 && self.count == rows {
            bail!("nothing was stored from {}, which has {}", input.display(), counted(self.count, "bad line"));
        }
        Ok(())
    }

    /// Makes the file hold the bad rows so far. While there are none there is no file, nor an earlier run's.
    pub(in crate::cli) fn save(&mut self) -> anyhow::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let name = file.path.display().to_string();
        let saved = if self.count == 0 { file.remove() } else { file.save() };
        saved.with_context(|| format!("cannot write the bad rows to {name}"))?;
        self.bad_file = Some(name).filter(|_| self.count > 0);
        Ok(())
    }

    /// A line to end a report with, if any rows were skipped.
    pub(in crate::cli) fn summary(&self) -> String {
        match (self.count, &self.bad_file) {
            (0, _) => String::new(),
            (count, Some(file)) => format!("\nWrote {} to {file}, with the reasons.", counted(count, "bad row")),
            (count, None) => format!("\nWould skip {}.", counted(count, "bad row")),
        }
    }
}

struct BadFile {
    path: PathBuf,
    /// The rows so far. An earlier file stays as it is until the whole input has been read.
    rows: File,
    /// Whether a relative path would lead elsewhere from it.
    is_in_another_folder: bool,
}

impl BadFile {
    fn new(path: &Path, input: &Path, format: &Format, flags: &ReadFlags) -> anyhow::Result<Self> {
        ensure!(!is_standard_input(path), "expected a file's name");
        let misnamed = has_extension(path, &WORKBOOKS) || format.header.is_some() && is_named_as_json(path);
        let extension = if format.header.is_some() { "csv" } else { "jsonl" };
        ensure!(!misnamed, "the rows keep the input's format, so end its name with .{extension}");
        let is_in_another_folder = folder_of(path).context("cannot find its folder")? != format.folder;
        if let Ok(existing) = fs::metadata(path) {
            ensure!(!is_input(path, input), "it is the file that is being read; give another name");
            let replaceable = existing.is_file() && (existing.len() == 0 || holds_bad_rows(path)?);
            ensure!(replaceable, "it exists, and does not hold an earlier run's bad rows; give another name");
        }
        let mut rows = tempfile::tempfile().context(NO_ROOM)?;
        // The mark makes a spreadsheet read UTF-8, and outranks an --encoding that is given again.
        if format.header.is_some() || flags.encoding.is_some_and(|encoding| encoding != UTF_8) {
            rows.write_all("\u{feff}".as_bytes()).context(NO_ROOM)?;
        }
        if let Some(header) = &format.header {
            rows.write_all(&header.with_reason_heading()?).context(NO_ROOM)?;
        }
        Ok(Self { path: path.to_owned(), rows, is_in_another_folder })
    }

    fn add(&mut self, row: &Row, reason: &str, format: &Format) -> anyhow::Result<()> {
        let folder = Some(&*format.folder).filter(|_| self.is_in_another_folder);
        let line = match (&row.written, &format.header) {
            (RowText::Cells(cells), Some(header)) => header.with_reason(cells, reason, folder)?,
            // In one cell, which cannot upset the rows below it.
            (RowText::Malformed { text, .. }, Some(header)) => header.line(reason, std::iter::once(text.clone()))?,
            (RowText::Json(json), _) => json_lines::with_reason(json, reason, &format.headings, folder).into_bytes(),
            (_, None) => bail!("line {}: has cells, in a file with no header", row.line),
        };
        self.rows.write_all(&line).context(NO_ROOM)
    }

    fn save(&mut self) -> io::Result<()> {
        let mut file = File::create(&self.path)?;
        self.rows.rewind()?;
        io::copy(&mut self.rows, &mut file)?;
        file.sync_all()
    }

    fn remove(&self) -> io::Result<()> {
        if self.path.exists() { fs::remove_file(&self.path) } else { Ok(()) }
    }
}

fn holds_bad_rows(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(32).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).trim_start_matches(['\u{feff}', '{', '"']).starts_with(REASON))
}

/// By any of its names, or as the file behind standard input.
#[cfg(unix)]
fn is_input(path: &Path, input: &Path) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let input = match is_standard_input(input) {
        true => io::stdin().as_fd().try_clone_to_owned().and_then(|descriptor| File::from(descriptor).metadata()),
        false => fs::metadata(input),
    };
    matches!((fs::metadata(path), input), (Ok(one), Ok(other)) if (one.dev(), one.ino()) == (other.dev(), other.ino()))
}

#[cfg(not(unix))]
fn is_input(path: &Path, input: &Path) -> bool {
    matches!((path.canonicalize(), input.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
