//! CSV as spreadsheets save it: finds the header, and reads the rows below it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::cells::{Cells, Malformed};
use super::column::{Column, Headings, Layout, REASON, is_reason};
use super::lines::{Line, Lines};
use super::paths::{ATTACHMENT, made_absolute};
use super::{Row, RowText, damage};
use crate::domain::message::content::{LARGEST_MESSAGE, TOO_LARGE};
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;
use crate::domain::{spreadsheet, text};

/// Of those that fit equally well, the last is taken.
const SEPARATORS: [char; 4] = ['|', '\t', ';', ','];
/// How many lines of title may stand above the header, and how long a header may be.
const MOST_TITLE_LINES: usize = 50;
const LONGEST_HEADER: usize = 64 * 1024;

pub(super) struct Header {
    layout: &'static Layout,
    separator: char,
    headings: Vec<String>,
    /// `None` for a heading that is blank or unknown.
    columns: Vec<Option<Column>>,
    /// Where a file of bad rows has their reasons.
    place_of_reason: Option<usize>,
    /// The unknown headings that are ignored.
    pub(super) left_out: Vec<String>,
}

fn is_recipient(cell: &str) -> bool {
    cell.contains(['@', '+']) && Recipient::recognise(cell.trim_start_matches('\'')).is_some()
}

impl Header {
    /// Reads up to the header, and leaves `lines` at the first row.
    pub(super) fn find(lines: &mut Lines, known: &Headings) -> anyhow::Result<Self> {
        let mut above = Vec::new();
        while let Some(mut line) = lines.next_not_blank()?.filter(|_| above.len() <= MOST_TITLE_LINES) {
            if let Some(mut header) = Self::read(&line.text, known) {
                header.check(line.number, &above, known)?;
                return Ok(header);
            }
            if let Some(header) = Self::of_bare_list(&line.text, known).filter(|_| above.is_empty()) {
                lines.put_back(line);
                return Ok(header);
            }
            line.text = line.text[..line.text.floor_char_boundary(LONGEST_HEADER)].to_owned();
            above.push(line);
        }
        let (first, Layout { noun, example, .. }) = (above.first().context("it is empty")?, known.layout);
        bail!(
            "it has no header: a row that names the columns after a {noun}'s fields, such as {example}. Line {} starts \
             {:?}; pass --column HEADING=FIELD for a heading of your own, or --ignore-column for one that is no field",
            first.number,
            text::tidy(&first.text, 60)
        )
    }

    fn new(separator: char, mut headings: Vec<String>, known: &Headings) -> Self {
        let place_of_reason = headings.iter().position(|heading| is_reason(heading));
        if place_of_reason.is_some() {
            headings = headings.iter().map(|heading| spreadsheet::restored(heading)).collect();
        }
        let columns = headings.iter().map(|heading| known.column(heading)).collect();
        Self { layout: known.layout, separator, headings, columns, place_of_reason, left_out: Vec::new() }
    }

    /// A header names two fields or more, or has a heading that `--column` names, or else has the recipient and nothing
    /// that would be refused. A title seldom does.
    fn read(line: &str, known: &Headings) -> Option<Self> {
        let split = |separator| Some(Self::new(separator, Cells::new(separator).feed(line).ok()??, known));
        let named = |header: &Self| header.columns.iter().flatten().count();
        let fits = |header: &Self| {
            let is_mapped = header.headings.iter().any(|heading| known.is_mapped(heading));
            let is_whole = known.ignores_others || header.unknown().count() == 0;
            named(header) > 1 || is_mapped || header.place_of_recipient().is_some() && is_whole
        };
        SEPARATORS.into_iter().filter(|_| line.len() <= LONGEST_HEADER).filter_map(split).filter(fits).max_by_key(named)
    }

    /// The header that a file would have had, if this is the first of a list of recipients alone.
    fn of_bare_list(line: &str, known: &Headings) -> Option<Self> {
        let is_bare = |separator: &char| match Cells::new(*separator).feed(line).ok().flatten().as_deref() {
            Some([first, rest @ ..]) => is_recipient(first) && rest.iter().all(String::is_empty),
            _ => false,
        };
        let separator = SEPARATORS.into_iter().filter(|_| known.layout.takes_bare_list).rfind(is_bare)?;
        Some(Self::new(separator, vec![known.layout.recipient.to_owned()], known))
    }

    fn place_of_recipient(&self) -> Option<usize> {
        self.columns.iter().position(|column| *column == Some(Column::Field(self.layout.recipient)))
    }

    fn unknown(&self) -> impl Iterator<Item = (usize, &String)> {
        self.headings
            .iter()
            .enumerate()
            .filter(|(place, heading)| self.columns[*place].is_none() && !heading.is_empty())
    }

    /// Blank headings at the end do not count.
    fn width(&self) -> usize {
        self.columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    fn check(&mut self, line: u64, above: &[Line], known: &Headings) -> anyhow::Result<()> {
        if let Some(heading) = known.missing_from(&self.headings) {
            bail!("line {line}: the header has no {heading:?}, which --column names");
        }
        let (places, unknown): (Vec<_>, Vec<_>) = self.unknown().map(|(place, it)| (place, it.clone())).unzip();
        let advice = || unknown.iter().map(|heading| format!("line {line}: {}", known.advice(heading)));
        ensure!(unknown.is_empty() || known.ignores_others, "{}", advice().collect::<Vec<_>>().join("\n"));
        places.into_iter().for_each(|place| self.columns[place] = Some(Column::Ignored));
        self.left_out = unknown;
        let mut seen = HashSet::new();
        if let Some(twice) = self.columns.iter().flatten().find(|column| !column.may_repeat() && !seen.insert(*column))
        {
            bail!("line {line}: there are two columns for {twice}");
        }
        // Sorting a sheet can move its header down, and the rows above it must not pass for a title.
        let is_row = |title: &&Line| {
            let cells = Cells::new(self.separator).feed(&title.text).ok().flatten().unwrap_or_default();
            self.place_of_recipient().and_then(|place| cells.get(place)).is_some_and(|cell| is_recipient(cell))
        };
        match above.iter().find(is_row) {
            Some(row) => bail!("line {}: has a recipient, but stands above the header on line {line}", row.number),
            None => Ok(()),
        }
    }

    pub(super) fn next_row(&self, lines: &mut Lines) -> anyhow::Result<Option<Row>> {
        while let Some(first) = lines.next_not_blank()? {
            let (line, mut last_line, mut bytes) = (first.number, first.number, first.text.len());
            let mut cells = Cells::new(self.separator);
            let mut fed = cells.feed(&first.text);
            while fed == Ok(None) {
                let Some(more) = lines.next()? else { break };
                (last_line, bytes) = (more.number, bytes + more.text.len() + 1);
                ensure!(bytes <= LARGEST_MESSAGE, "line {line}: {TOO_LARGE}; is a quote left open?");
                fed = cells.feed(&more.text);
            }
            let written = match fed.and_then(|cells| cells.ok_or(Malformed::Quotes)) {
                Err(malformed) => RowText::Malformed { text: first.text, problem: malformed.to_string(), last_line },
                // The header comes again where two files were joined.
                Ok(cells) if cells == self.headings => continue,
                Ok(cells) if self.own(&cells).all(|(_, cell)| cell.is_empty()) => continue,
                Ok(cells) => RowText::Cells(cells),
            };
            return Ok(Some(Row { line, written }));
        }
        Ok(None)
    }

    /// The cells and their places, less the reason that an earlier run gave.
    fn own<'a>(&self, cells: &'a [String]) -> impl Iterator<Item = (usize, &'a String)> {
        cells.iter().enumerate().filter(|(place, _)| Some(*place) != self.place_of_reason)
    }

    /// A cell's own text, without whatever was put round it to keep it as text in a spreadsheet.
    fn text_of(&self, column: &Column, cell: &str) -> String {
        let is_ours = self.place_of_reason.is_some() || self.layout.is_exported;
        let cell = if is_ours { spreadsheet::restored(cell) } else { cell.to_owned() };
        damage::unwrapped(self.layout, column, &cell).to_owned()
    }

    pub(super) fn entries(&self, cells: &[String]) -> Result<Vec<(Column, Value)>, FieldError> {
        let (separator, width) = (self.separator, self.width());
        if cells.len() < width {
            let problem =
                format!("has {} of the header's {width} cells, so it is not clear which is which", cells.len());
            return Err(FieldError::new("row", problem));
        }
        let entry = |(place, cell): (usize, &String)| {
            let Some(column) = self.columns.get(place).and_then(Option::as_ref) else {
                let problem =
                    format!("cell {} has no heading; put a text that holds {separator:?} in quotes", place + 1);
                return Err(FieldError::new("row", problem));
            };
            let text = self.text_of(column, cell);
            // What an export has wrapped is as it meant it.
            match damage::why_damaged(self.layout, column, &text).filter(|_| !cell.starts_with("=\"")) {
                Some(why) => Err(FieldError::new(column.to_string(), format!("{:?} {why}", text::tidy(&text, 60)))),
                None => Ok((column.clone(), text.into())),
            }
        };
        self.own(cells).filter(|(_, cell)| !cell.is_empty()).map(entry).collect()
    }

    /// The first line of a file of bad rows.
    pub(super) fn with_reason_heading(&self) -> anyhow::Result<Vec<u8>> {
        self.line(REASON, self.own(&self.headings).map(|(_, heading)| heading.clone()))
    }

    /// A bad row with its reason. Paths are made absolute if there is a `folder` to find them in.
    pub(super) fn with_reason(&self, cells: &[String], reason: &str, folder: Option<&Path>) -> anyhow::Result<Vec<u8>> {
        let cell = |(place, cell): (usize, &String)| {
            let column = self.columns.get(place).and_then(Option::as_ref).unwrap_or(&Column::Ignored);
            let text = self.text_of(column, cell);
            match folder.filter(|_| *column == Column::Field(ATTACHMENT)) {
                Some(folder) => made_absolute(text.into(), folder).as_str().unwrap_or_default().to_owned(),
                None => text,
            }
        };
        self.line(reason, self.own(cells).map(cell))
    }

    /// The reason comes first, so that a row with too few or too many cells stays one until it is mended.
    pub(super) fn line(&self, reason: &str, cells: impl Iterator<Item = String>) -> anyhow::Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().delimiter(self.separator.try_into()?).from_writer(Vec::new());
        writer.write_record(std::iter::once(reason.to_owned()).chain(cells).map(|it| spreadsheet::protected(&it)))?;
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}
