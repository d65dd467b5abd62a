//! `remito send --file`: checks every row, and only then stores any.
//!
//! Between the two, a row waits as it was written. The files that it names are read both times, and never copied.

use std::path::Path;

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use super::MESSAGES;
use super::draft::Draft;
use super::keys::{DuplicateRow, RowKeys};
use super::report::SendReport;
use super::rows::{self, FilesDigest, RowReader};
use super::superseded::Superseded;
use crate::cli::file::{self, ATTACHMENT, BadRows, ReadFlags, Row, Rows, Spool};
use crate::cli::output::{Output, SERVE_SENDS, counted, progress_bar, remark, state_and_reason};
use crate::domain::access::Caller;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::service::messages::{Replacement, Submitted};
use crate::service::{Outbox, OutboxError};

/// One commit's worth. It bounds memory, and how long SQLite's write lock is held.
const ROWS_AT_ONCE: usize = 250;
const BYTES_AT_ONCE: usize = 4 * 1024 * 1024;

/// What the command line asked for.
pub(super) struct FileJob<'a> {
    pub(super) path: &'a Path,
    pub(super) flags: &'a ReadFlags,
    pub(super) caller: &'a Caller,
    pub(super) batch: Option<&'a str>,
    pub(super) dry_run: bool,
}

pub(super) async fn send(job: FileJob<'_>, defaults: Draft<'_>, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let FileJob { path, flags, caller, batch, dry_run } = job;
    let (bar, nothing_stored) =
        (progress_bar("Checking", None), || format!("nothing was stored from {}", path.display()));
    let (format, rows) = file::open(path, &MESSAGES, flags, &bar).with_context(nothing_stored)?;
    let report = SendReport::new(dry_run, BadRows::new(path, &format, flags, dry_run, output)?);
    format.note_on_columns().into_iter().for_each(|note| bar.suspend(|| remark(note)));
    let reader = RowReader { format, defaults };
    let mut run = SendRun { outbox, caller, reader: &reader, bar, report, superseded: Superseded::default() };
    let spool = run.check(rows, RowKeys::new(batch)).await.with_context(nothing_stored)?;
    let outcome = match run.report.bad.after_check(path, run.report.rows) {
        Ok(()) if dry_run => Ok(()),
        Ok(()) => run.store(spool).await,
        Err(error) => {
            run.report.new = 0;
            Err(error)
        }
    };
    run.bar.finish_and_clear();
    if outcome.is_ok() || output.json {
        output.show(&run.report, ToString::to_string)?;
    }
    if outcome.is_ok() && run.report.states.contains_key("PENDING") {
        remark(SERVE_SENDS);
    }
    outcome
}

/// A row, and what the check has to remember of its message.
#[derive(Serialize, Deserialize)]
struct CheckedRow {
    row: Row,
    key: Option<String>,
    files: FilesDigest,
}

/// A row's message, or why it holds none.
type ReadRow = (CheckedRow, Result<NewMessage, FieldError>);

/// Empty at the end.
fn next_step(mut next: impl FnMut() -> anyhow::Result<Option<ReadRow>>) -> anyhow::Result<Vec<ReadRow>> {
    let (mut step, mut bytes) = (Vec::new(), 0);
    while step.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE {
        let Some((checked, message)) = next()? else { break };
        bytes += checked.row.bytes().max(message.as_ref().map_or(0, rows::bytes));
        step.push((checked, message));
    }
    Ok(step)
}

fn read(row: Row, reader: &RowReader<'_>) -> ReadRow {
    match reader.message(&row) {
        Ok((message, files)) => (CheckedRow { row, key: None, files }, Ok(message)),
        Err(error) => (CheckedRow { row, key: None, files: FilesDigest::default() }, Err(error)),
    }
}

/// The message that was checked, unless one of its files has changed since.
fn read_again(checked: CheckedRow, reader: &RowReader<'_>) -> ReadRow {
    let message = reader.message(&checked.row).and_then(|(message, files)| match files == checked.files {
        true => Ok(NewMessage { idempotency_key: checked.key.clone(), ..message }),
        false => Err(FieldError::new(ATTACHMENT, "a file changed after it was checked")),
    });
    (checked, message)
}

struct SendRun<'a> {
    outbox: &'a Outbox,
    caller: &'a Caller,
    reader: &'a RowReader<'a>,
    bar: ProgressBar,
    report: SendReport,
    superseded: Superseded,
}

impl SendRun<'_> {
    async fn check(&mut self, mut rows: Rows, mut keys: RowKeys<'_>) -> anyhow::Result<Spool<CheckedRow>> {
        let (mut spool, reader) = (Spool::new()?, self.reader);
        loop {
            let mut step = next_step(|| Ok(rows.next(&reader.format)?.map(|row| read(row, reader))))?;
            if step.is_empty() {
                return Ok(spool);
            }
            self.report.rows += step.len() as u64;
            step.retain_mut(|(checked, message)| self.give_key(checked.row.line, message, &mut keys));
            let verdicts = self.outbox.check(self.caller, step.iter().map(|(_, message)| message.clone())).await?;
            for ((checked, message), verdict) in step.into_iter().zip(verdicts) {
                match verdict.and_then(|repeats| Ok((message?, repeats))) {
                    Err(error) => self.reject(&checked.row, &error)?,
                    Ok((message, Some(_))) => {
                        let replaced = self.superseded.meet_repeat(&message);
                        self.report.new -= replaced;
                        self.report.repeats += 1 + replaced;
                    }
                    Ok((message, None)) => {
                        self.report.new += 1;
                        self.superseded.meet_new(checked.row.line, &message);
                        self.report.preview(checked.row.line, &message);
                        if !self.report.dry_run && !self.report.bad.stop_the_rest() {
                            spool.add(&CheckedRow { key: message.idempotency_key, ..checked })?;
                        }
                    }
                }
            }
        }
    }

    /// False for a row that is no message of its own.
    fn give_key(&mut self, line: u64, read: &mut Result<NewMessage, FieldError>, keys: &mut RowKeys<'_>) -> bool {
        let Ok(message) = read else { return true };
        match keys.assign(line, message) {
            Ok(None) => {}
            // A row between the two may have replaced the first, so the store decides.
            Ok(Some(DuplicateRow::Same)) if message.replace => {}
            Ok(Some(DuplicateRow::Same)) => {
                self.report.repeats += 1;
                return false;
            }
            Ok(Some(DuplicateRow::Identical(first))) => {
                let note = format!("line {line}: note: it is the same as line {first}, and each is a message");
                self.bar.suspend(|| remark(note));
            }
            Err(error) => *read = Err(error),
        }
        true
    }

    async fn store(&mut self, spool: Spool<CheckedRow>) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        self.bar = progress_bar("Storing", Some(std::mem::take(&mut self.report.new)));
        let (superseded, reader) = (std::mem::take(&mut self.superseded), self.reader);
        let mut rows = spool.into_items()?.filter(|it| !it.as_ref().is_ok_and(|it| superseded.includes(it.row.line)));
        loop {
            let step = next_step(|| Ok(rows.next().transpose()?.map(|checked| read_again(checked, reader))))?;
            let (checked, messages): (Vec<_>, Vec<_>) = step.into_iter().unzip();
            let Some(first) = checked.first().map(|it| it.row.line) else { break };
            let stopped = || format!("stopped at line {first}; run the same command again to store the rest");
            let answers = self.outbox.submit(self.caller, messages).await.with_context(stopped)?;
            self.bar.inc(checked.len() as u64);
            checked.iter().zip(answers).try_for_each(|(checked, answer)| self.count(&checked.row, answer))?;
        }
        let bad = &mut self.report.bad;
        ensure!(!bad.stop_the_rest(), "the file was stored but for {}", counted(bad.count, "line"));
        bad.save()
    }

    /// After the check, a row is new unless it repeats a replacement, or another run has stored it.
    fn count(&mut self, row: &Row, answer: Submitted) -> anyhow::Result<()> {
        match answer {
            Submitted::Accepted(record, replacement) => {
                let Replacement { replaced, too_late } = replacement.unwrap_or_default();
                self.report.replaced += replaced.map_or(0, |ids| ids.len() as u64);
                self.report.too_late += too_late.map_or(0, |ids| ids.len() as u64);
                self.report.new += 1;
                *self
                    .report
                    .states
                    .entry(state_and_reason(record.message.state, record.message.reason))
                    .or_default() += 1;
            }
            Submitted::Repeat(_) => self.report.repeats += 1,
            Submitted::Invalid(_, error) | Submitted::Refused(error) | Submitted::OutOfScope(error) => {
                self.reject(row, &error)?
            }
            Submitted::OverQuota(wait) => return Err(OutboxError::OverQuota(wait).into()),
            Submitted::Conflict(first) => self.reject(row, &FieldError::key_reused(first))?,
        }
        Ok(())
    }

    fn reject(&mut self, row: &Row, error: &FieldError) -> anyhow::Result<()> {
        self.report.bad.add(row, error, &self.reader.format, &self.bar)
    }
}
