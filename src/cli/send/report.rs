//! What became of a file's rows.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::cli::file::BadRows;
use crate::cli::output::{counted, or_dash, shortened, table};
use crate::domain::message::submission::NewMessage;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

/// How many messages a dry run shows.
const PREVIEWED: usize = 5;

#[derive(Default, Serialize)]
pub(super) struct SendReport {
    pub(super) dry_run: bool,
    pub(super) rows: u64,
    /// Stored by this run or, in a dry run, fit to be.
    pub(super) new: u64,
    /// Stored before, and so not sent again.
    pub(super) repeats: u64,
    #[serde(flatten)]
    pub(super) bad: BadRows,
    /// Earlier messages that `replace` cancelled.
    pub(super) replaced: u64,
    /// Earlier messages that `replace` came too late for.
    pub(super) too_late: u64,
    /// The new messages, by their state and reason once stored.
    pub(super) states: BTreeMap<String, u64>,
    #[serde(skip)]
    preview: Vec<PreviewRow>,
}

struct PreviewRow {
    line: u64,
    channel: Channel,
    to: String,
    send_at: Option<Timestamp>,
    says: Option<String>,
}

impl SendReport {
    pub(super) fn new(dry_run: bool, bad: BadRows) -> Self {
        Self { dry_run, bad, ..Self::default() }
    }

    /// A dry run shows the first few, so that a person can see that the file was read as meant.
    pub(super) fn preview(&mut self, line: u64, m: &NewMessage) {
        if self.dry_run && self.preview.len() < PREVIEWED {
            let says = m.text.as_ref().or(m.template.as_ref().map(|template| &template.name)).or(m.subject.as_ref());
            let says = says.map(|text| shortened(text, 50));
            self.preview.push(PreviewRow { line, channel: m.channel, to: m.to.clone(), send_at: m.send_at, says });
        }
    }
}

impl fmt::Display for SendReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let new = counted(self.new, "message");
        match (self.rows, self.dry_run) {
            (0, _) => return f.write_str("The file holds no messages."),
            (_, true) => {
                let row = |p: &PreviewRow| {
                    [
                        p.line.to_string(),
                        p.channel.to_string(),
                        p.to.clone(),
                        or_dash(p.send_at),
                        or_dash(p.says.as_ref()),
                    ]
                };
                writeln!(f, "{}\n", table(["LINE", "CHANNEL", "TO", "SEND AT", "SAYS"], self.preview.iter().map(row)))?;
                write!(f, "Would store {new}. This was a dry run: nothing was stored.")?;
            }
            (_, false) if self.states.is_empty() => write!(f, "Stored {new}.")?,
            (_, false) => {
                let states: Vec<_> = self.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
                write!(f, "Stored {new}: {}.", states.join(", "))?;
            }
        }
        if self.replaced > 0 {
            write!(f, "\nReplaced {}.", counted(self.replaced, "earlier message"))?;
        }
        if self.too_late > 0 {
            write!(f, "\nToo late to replace {} that may have left.", counted(self.too_late, "earlier message"))?;
        }
        if self.repeats > 0 {
            let repeats = counted(self.repeats, "row");
            write!(f, "\nLeft out {repeats} stored before. To send rows that have no key again, name a new --batch.")?;
        }
        f.write_str(&self.bad.summary())
    }
}
