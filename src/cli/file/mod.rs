//! Reading a file of rows as people really save it, for `send --file` and `suppressions import`.
//!
//! A file goes `lines` -> `sheet` or `json_lines` -> [`Row`]. A row is kept as it was written, so that it can wait in a
//! `spool` or go to `bad_rows`, and its file's [`Format`] says what it holds.

mod bad_rows;
mod cells;
mod column;
mod damage;
mod json_lines;
mod lines;
mod paths;
mod sheet;
mod spool;
mod times;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::bad_rows::BadRows;
use self::column::Headings;
pub(super) use self::column::{Column, Layout};
use self::lines::Lines;
pub(super) use self::paths::{ATTACHMENT, paths_in};
use self::sheet::Header;
pub(super) use self::spool::Spool;
pub(super) use self::times::TimeFlags;
use crate::domain::message::submission::FieldError;
use crate::domain::text::tidy;

const WORKBOOKS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "numbers"];
const JSON_FILES: [&str; 3] = ["jsonl", "ndjson", "json"];

/// How to read the argument whose ID is `file`.
#[derive(clap::Args)]
pub(super) struct ReadFlags {
    /// The file's encoding, such as windows-1252, unless it has a byte-order mark [default: utf-8]
    #[arg(long, requires = "file", value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The field that one of the file's own headings or keys stands for, such as Correo=to; may be repeated
    #[arg(long, alias = "map", requires = "file", value_name = "HEADING=FIELD")]
    column: Vec<String>,
    /// A column or key to leave out; may be repeated
    #[arg(long, requires = "file", value_name = "NAME")]
    ignore_column: Vec<String>,
    /// Leave out every column or key that is not a field, and that --column does not name
    #[arg(long, requires = "file")]
    ignore_other_columns: bool,
    /// Store the good rows, and write the others here with their reasons, to be mended and given again
    #[arg(long, requires = "file", value_name = "FILE")]
    skip_bad: Option<PathBuf>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as windows-1252, latin1, macintosh, utf-16le or shift_jis")
}

/// A row, as it was written.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    /// The line on which it starts, from 1.
    pub(super) line: u64,
    written: RowText,
}

#[derive(Serialize, Deserialize)]
enum RowText {
    Cells(Vec<String>),
    /// CSV that cannot be split into cells. It has only the first of its lines.
    Malformed {
        text: String,
        problem: String,
        last_line: u64,
    },
    Json(String),
}

impl Row {
    /// Roughly what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        match &self.written {
            RowText::Cells(cells) => cells.iter().map(|cell| cell.len() + size_of::<String>()).sum(),
            RowText::Malformed { text, .. } | RowText::Json(text) => text.len(),
        }
    }
}

/// What is needed to read a file's rows.
pub(super) struct Format {
    headings: Headings,
    /// JSON Lines has none.
    header: Option<Header>,
    /// What a path in a row is relative to.
    pub(super) folder: PathBuf,
}

impl Format {
    /// What a row gives for each field, in the order written. A cell is always a string.
    pub(super) fn entries(&self, row: &Row) -> Result<Vec<(Column, Value)>, FieldError> {
        match &row.written {
            RowText::Cells(cells) => self.header.as_ref().map_or(Ok(Vec::new()), |header| header.entries(cells)),
            RowText::Malformed { problem, .. } => Err(FieldError::new("row", problem)),
            RowText::Json(json) => json_lines::entries(json, &self.headings),
        }
    }

    /// The columns that `--ignore-other-columns` leaves out, which a misspelt field would be among.
    pub(super) fn note_on_columns(&self) -> Option<String> {
        let left_out = self.header.as_ref()?.left_out.iter().map(|heading| format!("{:?}", tidy(heading, 60)));
        let left_out: Vec<_> = left_out.collect();
        (!left_out.is_empty()).then(|| format!("note: these columns are left out: {}", left_out.join(", ")))
    }
}

/// The rows that are still to be read.
pub(super) struct Rows(Lines);

impl Rows {
    pub(super) fn next(&mut self, format: &Format) -> anyhow::Result<Option<Row>> {
        match &format.header {
            Some(header) => header.next_row(&mut self.0),
            None => json_lines::next_row(&mut self.0),
        }
    }
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn has_extension(path: &Path, among: &[&str]) -> bool {
    among.contains(&path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str())
}

pub(super) fn is_named_as_json(path: &Path) -> bool {
    has_extension(path, &JSON_FILES)
}

/// A path's folder, by a name that does not depend on where the command runs.
fn folder_of(path: &Path) -> std::io::Result<PathBuf> {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).canonicalize()
}

/// The file's name or, failing that, its first line says which format it is in. `bar` follows the bytes read.
pub(super) fn open(
    path: &Path,
    layout: &'static Layout,
    flags: &ReadFlags,
    bar: &ProgressBar,
) -> anyhow::Result<(Format, Rows)> {
    let headings = Headings::new(layout, &flags.column, &flags.ignore_column, flags.ignore_other_columns)?;
    ensure!(!has_extension(path, &WORKBOOKS), "it is a workbook; save the sheet as CSV UTF-8");
    let (bytes, is_pipe): (Box<dyn Read>, _) = if is_standard_input(path) {
        (Box::new(std::io::stdin()), true)
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        bar.set_length(metadata.len());
        (Box::new(file), !metadata.is_file())
    };
    let folder = folder_of(if is_pipe { Path::new("-") } else { path }).unwrap_or_default();
    let mut lines = Lines::new(bar.wrap_read(bytes), flags.encoding);
    // It is what a failed export leaves, so a script must not take it for success.
    let first = lines.next_not_blank()?.context("it is empty")?;
    let start = first.text.trim_start();
    if start.strip_prefix('[').is_some_and(|rest| matches!(rest.trim_start().chars().next(), None | Some('{' | ']'))) {
        bail!("it is a JSON array, not JSON Lines with one {} on each line; `jq -c '.[]'` converts it", layout.noun);
    }
    let json = start.starts_with('{') || is_named_as_json(path);
    lines.put_back(first);
    let header = if json { None } else { Some(Header::find(&mut lines, &headings)?) };
    Ok((Format { headings, header, folder }, Rows(lines)))
}

/// A word for true or false, as a person writes it.
pub(super) fn yes_or_no(word: &str) -> Result<bool, String> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(format!("{:?} is not one of true, false, yes, no, 1, 0", tidy(word, 60))),
    }
}
