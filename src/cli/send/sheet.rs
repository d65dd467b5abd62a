//! CSV as spreadsheets save it: finds the header, and makes a message of each row below it.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};

use super::cells::{Cells, Malformed};
use super::column::Column;
use super::lines::{Line, Lines};
use super::{Reading, Row};
use crate::domain::message::content::{LARGEST_MESSAGE, TOO_LARGE};
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::text;

/// Of those that fit equally well, the last is taken.
const SEPARATORS: [char; 4] = ['|', '\t', ';', ','];
/// How many lines of title may stand above the header, and how long a header may be.
const MOST_TITLE_LINES: usize = 50;
const LONGEST_HEADER: usize = 64 * 1024;
/// What a spreadsheet saves for a formula that failed, in English and Spanish.
const FORMULA_ERRORS: [&str; 14] = [
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#ERROR!",
    "#N/D",
    "#¡REF!",
    "#¡VALOR!",
    "#¿NOMBRE?",
    "#¡DIV/0!",
];

pub(super) struct Sheet<'a> {
    lines: Lines,
    reading: &'a Reading<'a>,
    header: Header,
}

struct Header {
    separator: char,
    headings: Vec<String>,
    /// `None` for a heading that is blank or unknown.
    columns: Vec<Option<Column>>,
}

impl Header {
    /// A header names two fields or more, or else `to` and nothing unknown. A title seldom does.
    fn read(line: &str, ignored: &[String]) -> Option<Self> {
        let split = |separator| {
            let headings = Cells::new(separator).feed(line).ok()??;
            let columns = headings.iter().map(|heading| Column::headed(heading, ignored)).collect();
            Some(Self { separator, headings, columns })
        };
        let known = |header: &Self| header.columns.iter().flatten().count();
        let fits = |header: &Self| known(header) > 1 || header.place_of_to().is_some() && header.unknown().count() == 0;
        SEPARATORS.into_iter().filter(|_| line.len() <= LONGEST_HEADER).filter_map(split).filter(fits).max_by_key(known)
    }

    fn place_of_to(&self) -> Option<usize> {
        self.columns.iter().position(|column| *column == Some(Column::Field("to")))
    }

    fn unknown(&self) -> impl Iterator<Item = &String> {
        let headed = self.headings.iter().zip(&self.columns);
        headed.filter(|(heading, column)| column.is_none() && !heading.is_empty()).map(|(heading, _)| heading)
    }

    /// Blank headings at the end do not count.
    fn width(&self) -> usize {
        self.columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    fn check(&self, line: u64, above: &[Line]) -> anyhow::Result<()> {
        let unknown: Vec<_> =
            self.unknown().map(|heading| format!("line {line}: {}", Column::advice(heading))).collect();
        ensure!(unknown.is_empty(), "{}", unknown.join("\n"));
        let mut seen = HashSet::new();
        if let Some(twice) =
            self.columns.iter().flatten().find(|column| **column != Column::Ignored && !seen.insert(*column))
        {
            bail!("line {line}: there are two columns for {twice}");
        }
        // Sorting a sheet can move its header down, and the rows above it must not pass for a title.
        let is_message = |title: &&Line| {
            let cells = Cells::new(self.separator).feed(&title.text).ok().flatten().unwrap_or_default();
            let to = self.place_of_to().and_then(|place| cells.get(place)).filter(|to| to.contains(['@', '+']));
            to.is_some_and(|to| Recipient::recognise(to).is_some())
        };
        match above.iter().find(is_message) {
            Some(row) => bail!("line {}: has a recipient, but stands above the header on line {line}", row.number),
            None => Ok(()),
        }
    }
}

impl<'a> Sheet<'a> {
    pub(super) fn open(mut lines: Lines, reading: &'a Reading<'a>) -> anyhow::Result<Self> {
        let mut above = Vec::new();
        while let Some(mut line) = lines.next_not_blank()?.filter(|_| above.len() <= MOST_TITLE_LINES) {
            if let Some(header) = Header::read(&line.text, reading.ignored) {
                header.check(line.number, &above)?;
                return Ok(Self { lines, reading, header });
            }
            line.text = line.text[..line.text.floor_char_boundary(LONGEST_HEADER)].to_owned();
            above.push(line);
        }
        let first = above.first().context("it is empty")?;
        bail!(
            "it has no header: a row that names the columns after a message's fields, such as \
             channel,to,subject,text. Line {} starts {:?}; pass --ignore-column for a column that is no field",
            first.number,
            text::tidy(&first.text, 60)
        )
    }

    pub(super) fn next(&mut self) -> anyhow::Result<Option<Row>> {
        while let Some(first) = self.lines.next_not_blank()? {
            let (line, mut bytes) = (first.number, first.text.len());
            let mut cells = Cells::new(self.header.separator);
            let mut fed = cells.feed(&first.text);
            while fed == Ok(None) {
                let Some(more) = self.lines.next()? else { break };
                bytes += more.text.len() + 1;
                ensure!(bytes <= LARGEST_MESSAGE, "line {line}: {TOO_LARGE}; is a quote left open?");
                fed = cells.feed(&more.text);
            }
            let message = match fed.and_then(|cells| cells.ok_or(Malformed::Quotes)) {
                Err(malformed) => Err(FieldError::new("row", malformed)),
                // The header comes again where two files were joined.
                Ok(cells) if cells.iter().all(String::is_empty) || cells == self.header.headings => continue,
                Ok(cells) => self.message(&cells),
            };
            return Ok(Some(Row { line, bytes, message }));
        }
        Ok(None)
    }

    fn message(&self, cells: &[String]) -> Result<NewMessage, FieldError> {
        let Header { separator, columns, .. } = &self.header;
        let (width, mut draft) = (self.header.width(), self.reading.defaults.clone());
        if cells.len() < width {
            let problem =
                format!("has {} of the header's {width} cells, so it is not clear which is which", cells.len());
            return Err(FieldError::new("row", problem));
        }
        for (place, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let Some(column) = columns.get(place).and_then(Option::as_ref) else {
                let problem =
                    format!("cell {} has no heading; put a text that holds {separator:?} in quotes", place + 1);
                return Err(FieldError::new("row", problem));
            };
            let fault = |harm| FieldError::new(column.to_string(), format!("{:?} {harm}", text::tidy(cell, 60)));
            draft.write(column, unharmed(column, cell).map_err(fault)?)?;
        }
        draft.finish()
    }
}

/// A cell's own text, unless a spreadsheet has destroyed it.
fn unharmed<'a>(column: &Column, cell: &'a str) -> Result<&'a str, &'static str> {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let exponent = cell.split_once("E+").or_else(|| cell.split_once("e+"));
    let in_scientific_notation = exponent.is_some_and(|(figure, power)| {
        digits(power) && digits(&figure.trim_start_matches('+').replacen(['.', ','], "", 1))
    });
    match column {
        Column::Ignored => Ok(cell),
        _ if FORMULA_ERRORS.contains(&cell) => Err("is the error of a spreadsheet's formula"),
        _ if in_scientific_notation => {
            Err("is a number that a spreadsheet turned into scientific notation, which loses digits; \
             format the column as text and enter the numbers again")
        }
        Column::Field("to") if digits(cell) => {
            Err("is not a phone number with + and a country code; a spreadsheet drops the + unless the column is \
             formatted as text")
        }
        // The two ways in which exports keep a spreadsheet from doing that.
        Column::Field("to" | "from") if cell.starts_with("'+") => Ok(&cell[1..]),
        Column::Field("to" | "from" | "external_id") => {
            Ok(cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell))
        }
        _ => Ok(cell),
    }
}
