//! Reading a mail's data, within limits on size, time and memory.

use std::time::Duration;

use tokio::time::Instant;

use super::connection::{ClientConnection, Ended};
use crate::body_budget::{BodyBudget, BodyReservation, MEGABYTE, SMALL, time_to_move};
use crate::domain::mail::part::lines;
use crate::domain::mail::report::LONGEST_READ;
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::service::mail::MOST_BYTES_AT_ONCE;

/// How far behind the slowest allowed pace a client may fall while it holds room that others wait for.
const PATIENCE: Duration = Duration::from_secs(20);
/// Past the limit, so much more is read in order to give the reason.
const MOST_DISCARDED: usize = 100 * MEGABYTE;
pub(super) const TOO_LARGE: &str = "552 5.3.4 a mail must be at most 30 MB";
const NO_ROOM: &str = "452 4.3.1 too many large mails are in progress; try again later";

/// Finds the end of the data. Only a dot between two CRLF is that, so a bare line feed cannot start a second mail.
#[derive(Debug)]
pub(super) struct EndFinder {
    matched: usize,
    /// Of the data so far, once each line ends in CRLF.
    size: usize,
}

impl EndFinder {
    const END: &[u8] = b"\r\n.\r\n";

    /// The line break of the `DATA` command counts.
    pub(super) fn new() -> Self {
        Self { matched: 2, size: 0 }
    }

    /// How many of these bytes come up to the end, if it is among them.
    pub(super) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let last = bytes.iter().position(|byte| {
            let is_expected = Self::END.get(self.matched) == Some(byte);
            self.size += 1 + usize::from(*byte == b'\n' && !is_expected);
            self.matched = if is_expected { self.matched + 1 } else { usize::from(*byte == b'\r') };
            self.matched == Self::END.len()
        });
        last.map(|last| last + 1)
    }
}

/// The mail in some data.
pub(super) fn unstuffed(data: &[u8]) -> Vec<u8> {
    let (mut mail, mut after_crlf) = (Vec::with_capacity(data.len()), true);
    for line in lines(data) {
        // After a bare line feed, some clients double a dot and others do not.
        let is_stuffed = line.starts_with(b"..") || after_crlf && line.starts_with(b".") && line != b".\n";
        after_crlf = line.ends_with(b"\r\n");
        mail.extend_from_slice(&line[usize::from(is_stuffed)..]);
    }
    mail
}

/// The data that is coming, and its room in the budget.
pub(super) struct IncomingMail<'a> {
    /// 0 for a report, of which only the start is kept.
    recipients: usize,
    room: BodyReservation<'a>,
}

impl<'a> IncomingMail<'a> {
    pub(super) fn new(budget: &'a BodyBudget, recipients: usize, declared: Option<usize>) -> Self {
        // A client counts its mail before it mends the line breaks and doubles the dots.
        let likely = declared.filter(|size| *size > 0).map(|size| (size + size / 16 + 1024).min(LARGEST_MESSAGE));
        Self { recipients, room: budget.reservation(likely.map(|size| memory_for(size, recipients))) }
    }

    /// The mail, or the reply that refuses it. Either way the client's next line is a command.
    pub(super) async fn read(
        &mut self,
        connection: &mut ClientConnection,
        idle: Duration,
    ) -> Result<Result<Vec<u8>, &'static str>, Ended> {
        let (mut finder, mut data, mut deadline) = (EndFinder::new(), Ok(Vec::new()), Instant::now() + idle);
        loop {
            let bytes = connection.peek(deadline).await?;
            let end = finder.find(bytes);
            let (bytes, mut earned) = (&bytes[..end.unwrap_or(bytes.len())], Duration::ZERO);
            let size = finder.size.saturating_sub(".\r\n".len());
            if let Ok(kept) = &mut data {
                let waiting_since = Instant::now();
                match self.make_room(size).await {
                    Ok(()) if self.recipients == 0 && kept.len() > LONGEST_READ => {}
                    Ok(()) => kept.extend_from_slice(bytes),
                    Err(refusal) => data = Err(refusal),
                }
                earned += waiting_since.elapsed();
            } else if size > LARGEST_MESSAGE + MOST_DISCARDED {
                return Err(Ended::With(TOO_LARGE));
            }
            let read = bytes.len();
            connection.consume(read);
            if end.is_some() {
                return Ok(data.map(|data| unstuffed(data.strip_suffix(b".\r\n").unwrap_or(&data))));
            }
            let patience = if self.room.holds_room() { PATIENCE.min(idle) } else { idle };
            deadline = (deadline + earned + time_to_move(read as u64)).min(Instant::now() + patience);
        }
    }

    async fn make_room(&mut self, size: usize) -> Result<(), &'static str> {
        let made = match memory_for(size, self.recipients) {
            _ if size > LARGEST_MESSAGE => Err(TOO_LARGE),
            memory if memory <= SMALL || self.recipients == 0 => Ok(()),
            memory => self.room.grow_to(memory).await.map_err(|_| NO_ROOM),
        };
        made.inspect_err(|_| self.room.release())
    }
}

/// It never falls as the size grows.
fn memory_for(size: usize, recipients: usize) -> usize {
    size.max(size.saturating_mul(recipients).min(MOST_BYTES_AT_ONCE))
}
