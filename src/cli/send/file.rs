//! `remito send --file`: checks every row, and only then stores any.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;

use super::draft::Draft;
use super::lines::Lines;
use super::report::{Problem, Summary};
use super::sheet::Sheet;
use super::spool::{Keys, Spool, Twin};
use super::superseded::Superseded;
use super::{FileFlags, Reading, Row, json_lines};
use crate::cli::output::{Output, SERVE_SENDS, counted, progress_bar, remark};
use crate::cli::trace::standing;
use crate::domain::access::Caller;
use crate::domain::message::submission::FieldError;
use crate::service::Outbox;
use crate::service::messages::{Replacement, Submitted};

/// One commit's worth. It bounds memory, and how long SQLite's write lock is held.
const ROWS_AT_ONCE: usize = 250;
const BYTES_AT_ONCE: usize = 4 * 1024 * 1024;

type Rows<'a> = Box<dyn Iterator<Item = anyhow::Result<Row>> + 'a>;

pub(super) async fn send(
    path: &Path,
    flags: &FileFlags,
    defaults: Draft<'_>,
    dry_run: bool,
    outbox: &Outbox,
    output: Output,
) -> anyhow::Result<()> {
    let mut run = Run {
        outbox,
        output,
        bar: progress_bar("Checking", None),
        report: Summary::new(dry_run),
        superseded: Superseded::default(),
    };
    let reading = Reading { defaults, ignored: &flags.ignore_column };
    let checked = async { run.check(open(path, flags, &reading, &run.bar)?, Keys::new(flags.batch.as_deref())).await };
    let spool = checked.await.with_context(|| format!("nothing was stored from {}", path.display()))?;
    let outcome = match run.report.bad {
        0 if dry_run => Ok(()),
        0 => run.store(spool).await,
        bad => {
            run.report.new = 0;
            Err(anyhow::anyhow!("nothing was stored from {}, which has {}", path.display(), counted(bad, "bad line")))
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

/// The file's name or, failing that, its first line says which format it is in.
fn open<'a>(path: &Path, flags: &FileFlags, reading: &'a Reading<'a>, bar: &ProgressBar) -> anyhow::Result<Rows<'a>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let workbook = ["xlsx", "xlsm", "xls", "ods", "numbers"].contains(&extension.as_str());
    ensure!(!workbook, "it is a workbook; save the sheet as CSV UTF-8");
    let bytes: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let file = File::open(path)?;
        bar.set_length(file.metadata()?.len());
        Box::new(file)
    };
    let mut lines = Lines::new(bar.wrap_read(bytes), flags.encoding);
    // It is what a failed export leaves, so a script must not take it for success.
    let first = lines.next_not_blank()?.context("it is empty")?;
    let start = first.text.trim_start();
    if start.strip_prefix('[').is_some_and(|rest| matches!(rest.trim_start().chars().next(), None | Some('{' | ']'))) {
        bail!("it is a JSON array, not JSON Lines with one message on each line; `jq -c '.[]'` converts it");
    }
    let json = start.starts_with('{') || ["jsonl", "ndjson", "json"].contains(&extension.as_str());
    lines.put_back(first);
    if json {
        return Ok(Box::new(std::iter::from_fn(move || json_lines::next(&mut lines, reading).transpose())));
    }
    let mut sheet = Sheet::open(lines, reading)?;
    Ok(Box::new(std::iter::from_fn(move || sheet.next().transpose())))
}

/// Empty at the end.
fn next_batch(rows: &mut impl Iterator<Item = anyhow::Result<Row>>) -> anyhow::Result<Vec<Row>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE {
        let Some(row) = rows.next().transpose()? else { break };
        bytes += row.bytes;
        batch.push(row);
    }
    Ok(batch)
}

struct Run<'a> {
    outbox: &'a Outbox,
    output: Output,
    bar: ProgressBar,
    report: Summary,
    superseded: Superseded,
}

impl Run<'_> {
    async fn check(&mut self, mut rows: Rows<'_>, mut keys: Keys<'_>) -> anyhow::Result<Spool> {
        let mut spool = Spool::new()?;
        loop {
            let mut batch = next_batch(&mut rows)?;
            if batch.is_empty() {
                return Ok(spool);
            }
            self.report.rows += batch.len() as u64;
            batch.retain_mut(|row| self.give_key(row, &mut keys));
            let messages = batch.iter().map(|row| row.message.clone());
            let verdicts = self.outbox.check(&Caller::command_line(), messages).await?;
            for (Row { line, message, .. }, verdict) in batch.into_iter().zip(verdicts) {
                match verdict.and_then(|repeats| Ok((message?, repeats))) {
                    Err(error) => self.complain(line, &error),
                    Ok((message, Some(_))) => {
                        let replaced = self.superseded.meet_repeat(&message);
                        self.report.new -= replaced;
                        self.report.repeats += 1 + replaced;
                    }
                    Ok((message, None)) => {
                        self.report.new += 1;
                        self.superseded.meet_new(line, &message);
                        self.report.preview(line, &message);
                        if !self.report.dry_run && self.report.bad == 0 {
                            spool.add(line, &message)?;
                        }
                    }
                }
            }
        }
    }

    /// False for a row that is no message of its own.
    fn give_key(&mut self, row: &mut Row, keys: &mut Keys<'_>) -> bool {
        let Ok(message) = &mut row.message else { return true };
        match keys.assign(row.line, message) {
            Ok(None) => {}
            // A row between the two may have replaced the first, so the store decides.
            Ok(Some(Twin::Same)) if message.replace => {}
            Ok(Some(Twin::Same)) => {
                self.report.repeats += 1;
                return false;
            }
            Ok(Some(Twin::Identical(first))) => {
                self.say(format!("line {}: note: it is the same as line {first}, and each is a message", row.line));
            }
            Err(error) => row.message = Err(error),
        }
        true
    }

    async fn store(&mut self, spool: Spool) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        self.bar = progress_bar("Storing", Some(std::mem::take(&mut self.report.new)));
        let superseded = std::mem::take(&mut self.superseded);
        let mut rows = spool.into_rows()?.filter(|row| !row.as_ref().is_ok_and(|row| superseded.includes(row.line)));
        loop {
            let (lines, messages): (Vec<_>, Vec<_>) =
                next_batch(&mut rows)?.into_iter().map(|row| (row.line, row.message)).unzip();
            let Some(first) = lines.first() else { break };
            let stopped = || format!("stopped at line {first}; run the same command again to store the rest");
            let answers = self.outbox.submit(&Caller::command_line(), messages).await.with_context(stopped)?;
            self.bar.inc(lines.len() as u64);
            lines.into_iter().zip(answers).for_each(|(line, answer)| self.count(line, answer));
        }
        ensure!(self.report.bad == 0, "the file was stored but for {}", counted(self.report.bad, "line"));
        Ok(())
    }

    /// After the check, a row is new unless it repeats a replacement, or another run has stored it.
    fn count(&mut self, line: u64, answer: Submitted) {
        match answer {
            Submitted::Accepted(record, replacement) => {
                let Replacement { replaced, too_late } = replacement.unwrap_or_default();
                self.report.replaced += replaced.map_or(0, |ids| ids.len() as u64);
                self.report.too_late += too_late.map_or(0, |ids| ids.len() as u64);
                self.report.new += 1;
                *self.report.states.entry(standing(record.message.state, record.message.reason)).or_default() += 1;
            }
            Submitted::Repeat(_) => self.report.repeats += 1,
            Submitted::Invalid(_, error) | Submitted::Refused(error) => self.complain(line, &error),
            Submitted::Conflict(first) => self.complain(line, &FieldError::key_reused(first)),
        }
    }

    fn complain(&mut self, line: u64, error: &FieldError) {
        self.report.bad += 1;
        self.say(format!("line {line}: {error}"));
        if self.output.json {
            self.report.problems.push(Problem::new(line, error));
        }
    }

    fn say(&self, text: String) {
        self.bar.suspend(|| remark(text));
    }
}
