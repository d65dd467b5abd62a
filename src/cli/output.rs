//! Printing results, for a person or as JSON.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::domain::text;
use crate::domain::vocabulary::{Reason, State};

/// A command stores its messages and leaves, which a newcomer cannot know.
pub(super) const SERVE_SENDS: &str = "A running `remito serve` does the sending.";

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub(super) json: bool,
}

impl Output {
    pub(super) fn show<T: Serialize, R: Display>(
        self,
        result: &T,
        readable: impl FnOnce(&T) -> R,
    ) -> anyhow::Result<()> {
        if self.json { print(serde_json::to_string_pretty(result)?) } else { print(readable(result)) }
    }
}

/// Unlike `println!`, this does not panic when standard output is closed.
pub(super) fn print(text: impl Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Words for the person, which are no part of the result.
pub(super) fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(super) fn remark_on_next_page(cursor: Option<impl Display>) {
    if let Some(cursor) = cursor {
        remark(format_args!("There are more: add --cursor {cursor}"));
    }
}

pub(super) fn is_closed(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Aligned columns. A cell may hold anyone's text, so it cannot control the terminal.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header);
    }
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| text::tidy(&cell, usize::MAX))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A cell for something that may be absent.
pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// A [`table`], or a sentence in place of one with no rows.
pub(super) fn table_or<const N: usize>(
    nothing: &str,
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> String {
    if rows.len() == 0 { nothing.to_owned() } else { table(header, rows) }
}

/// Such as `DEAD_LETTER/expired`.
pub(super) fn state_and_reason(state: State, reason: Option<Reason>) -> String {
    reason.map_or_else(|| state.to_string(), |reason| format!("{state}/{reason}"))
}

/// Such as `1 message` or `2 messages`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

/// A length of time in its largest unit, such as `3 minutes`.
pub(super) fn roughly(time: Duration) -> String {
    indicatif::HumanDuration(time).to_string()
}

/// It is drawn only on a terminal, and is gone once it is dropped.
pub(super) fn progress_bar(doing: &'static str, length: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:40}] {percent}%");
    ProgressBar::with_draw_target(length, ProgressDrawTarget::stderr())
        .with_style(style.map_or_else(|_| ProgressStyle::default_bar(), |style| style.progress_chars("=> ")))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
