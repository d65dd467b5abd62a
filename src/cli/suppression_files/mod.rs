//! `remito suppressions import` and `export`.

mod rows;

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use indicatif::ProgressBar;
use serde::Serialize;

use self::rows::{Defaults, SUPPRESSIONS};
use super::file::{self, BadRows, Format, ReadFlags, Row, Rows, Spool, TimeFlags};
use super::output::{Output, counted, progress_bar, remark};
use crate::domain::access::Caller;
use crate::domain::spreadsheet;
use crate::domain::vocabulary::Channel;
use crate::service::Outbox;
use crate::service::suppression_files::IMPORTED_AT_ONCE;

#[derive(clap::Args)]
pub(super) struct Import {
    /// CSV or JSON Lines with a `recipient`, or an address or number on each line; - reads standard input
    #[arg(id = "file", value_name = "FILE")]
    path: PathBuf,
    /// email, whatsapp or sms, for rows that name none [default: every channel]
    #[arg(long)]
    channel: Option<Channel>,
    /// Why, for rows that have no note
    #[arg(long)]
    note: Option<String>,
    /// Check everything, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    time_flags: TimeFlags,
}

#[derive(Serialize)]
struct ImportReport {
    dry_run: bool,
    rows: u64,
    /// Added by this run.
    new: u64,
    /// On the list already, or earlier in the file.
    repeats: u64,
    #[serde(flatten)]
    bad: BadRows,
}

impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.dry_run {
            let good = counted(self.rows - self.bad.count, "row");
            write!(f, "Would import {good}. This was a dry run: nothing was stored.")?;
        } else {
            write!(f, "Added {}.", counted(self.new, "suppression"))?;
        }
        if self.repeats > 0 {
            write!(f, "\nLeft out {} on the list already.", counted(self.repeats, "row"))?;
        }
        f.write_str(&self.bad.summary())
    }
}

/// Checks every row, and only then stores any.
pub(super) async fn import(arguments: Import, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let Import { path, channel, note, dry_run, reading, time_flags } = arguments;
    let (bar, nothing_stored) =
        (progress_bar("Checking", None), || format!("nothing was stored from {}", path.display()));
    let (format, rows) = file::open(&path, &SUPPRESSIONS, &reading, &bar).with_context(nothing_stored)?;
    let bad = BadRows::new(&path, &format, &reading, dry_run, output)?;
    format.note_on_columns().into_iter().for_each(|note| bar.suspend(|| remark(note)));
    let (actor, facade) = (Caller::command_line().actor(), outbox.rules().facade.clone());
    let defaults = Defaults { channel, note, actor, now: outbox.now(), time_flags, facade };
    let mut run = ImportRun { format, defaults, report: ImportReport { dry_run, rows: 0, new: 0, repeats: 0, bad } };
    let spool = run.check(rows, &bar).with_context(nothing_stored)?;
    bar.finish_and_clear();
    let outcome = match run.report.bad.after_check(&path, run.report.rows) {
        Ok(()) if !dry_run => run.store(spool, outbox).await,
        checked => checked,
    };
    if outcome.is_ok() || output.json {
        output.show(&run.report, ToString::to_string)?;
    }
    outcome
}

struct ImportRun {
    format: Format,
    defaults: Defaults,
    report: ImportReport,
}

impl ImportRun {
    fn check(&mut self, mut rows: Rows, bar: &ProgressBar) -> anyhow::Result<Spool<Row>> {
        let mut spool = Spool::new()?;
        while let Some(row) = rows.next(&self.format)? {
            self.report.rows += 1;
            match rows::read(&row, &self.format, &self.defaults) {
                Ok(_) if self.report.dry_run => {}
                Ok(_) => spool.add(&row)?,
                Err(error) => self.report.bad.add(&row, &error, &self.format, bar)?,
            }
        }
        Ok(spool)
    }

    async fn store(&mut self, spool: Spool<Row>, outbox: &Outbox) -> anyhow::Result<()> {
        let bar = progress_bar("Storing", Some(self.report.rows - self.report.bad.count));
        let mut rows = spool.into_items()?;
        loop {
            let (mut entries, mut first) = (Vec::new(), None);
            for row in rows.by_ref().take(IMPORTED_AT_ONCE) {
                let row = row?;
                first.get_or_insert(row.line);
                entries.push(rows::read(&row, &self.format, &self.defaults)?);
            }
            let (Some(first), count) = (first, entries.len() as u64) else { return Ok(()) };
            let stopped = || format!("stopped at line {first}; run the same command again to store the rest");
            let new = outbox.import_suppressions(&Caller::command_line(), entries).await.with_context(stopped)? as u64;
            self.report.new += new;
            self.report.repeats += count - new;
            bar.inc(count);
        }
    }
}

pub(super) async fn export(path: Option<PathBuf>, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let Some(path) = path else { return write_list(outbox, output.json, io::stdout()).await };
    // An import goes by the name, so such a file must not hold CSV.
    let json = output.json || file::is_named_as_json(&path);
    let written = async { write_list(outbox, json, File::create(&path)?).await };
    written.await.with_context(|| format!("cannot export to {}", path.display()))
}

/// As CSV or JSON Lines, a page at a time.
async fn write_list(outbox: &Outbox, json: bool, to: impl Write) -> anyhow::Result<()> {
    let (mut to, mut after) = (BufWriter::new(to), None);
    if !json {
        writeln!(to, "{}", SUPPRESSIONS.fields.join(","))?;
    }
    loop {
        let (entries, next) = outbox.export_suppressions(&Caller::command_line(), after.as_ref()).await?;
        let mut csv = csv::Writer::from_writer(Vec::new());
        for cells in entries.iter().map(rows::cells) {
            if json {
                let fields = SUPPRESSIONS.fields.iter().copied().zip(cells);
                writeln!(to, "{}", fields.collect::<serde_json::Value>())?;
            } else {
                csv.write_record(cells.map(|cell| spreadsheet::protected(&cell.unwrap_or_default())))?;
            }
        }
        to.write_all(&csv.into_inner().map_err(|error| error.into_error())?)?;
        after = next;
        if after.is_none() {
            return Ok(to.flush()?);
        }
    }
}
