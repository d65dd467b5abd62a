//! Rows that a later row of the same file has replaced already.
//!
//! A replacement may reuse the key of a cancelled message. So on a second run such a row would look
//! new, and would cancel the row that replaced it.

use std::collections::{HashMap, HashSet};

use crate::domain::message::recipient::RecipientKey;
use crate::domain::message::submission::NewMessage;
use crate::domain::text::digest;

#[derive(Default)]
pub(super) struct Superseded {
    /// The lines of the new, scheduled replacements, by their external ID and recipient.
    scheduled: HashMap<([u8; 16], RecipientKey), Vec<u64>>,
    lines: HashSet<u64>,
}

fn subject(message: &NewMessage) -> Option<([u8; 16], RecipientKey)> {
    let external_id = message.external_id.as_deref().filter(|_| message.replace)?;
    Some((digest(&[external_id.trim()]), RecipientKey::of_text(&message.to)))
}

impl Superseded {
    pub(super) fn meet_new(&mut self, line: u64, message: &NewMessage) {
        if let Some(subject) = subject(message).filter(|_| message.send_at.is_some()) {
            self.scheduled.entry(subject).or_default().push(line);
        }
    }

    /// Takes a row that was stored before, and returns how many earlier rows it has replaced.
    pub(super) fn meet_repeat(&mut self, message: &NewMessage) -> u64 {
        let lines = subject(message).and_then(|subject| self.scheduled.remove(&subject)).unwrap_or_default();
        self.lines.extend(&lines);
        lines.len() as u64
    }

    pub(super) fn includes(&self, line: u64) -> bool {
        self.lines.contains(&line)
    }
}
