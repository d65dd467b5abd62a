//! Dead letters as CSV, a page at a time.

use super::audit::Action;
use super::messages::MessageFilter;
use super::{LONGEST_PAGE, Outbox, OutboxError};
use crate::domain::access::Caller;
use crate::domain::spreadsheet;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::State;

const HEADER: [&str; 14] = [
    "id",
    "channel",
    "to",
    "reason",
    "provider",
    "error",
    "source",
    "external_id",
    "correlation_id",
    "priority",
    "created_at",
    "closed_at",
    "cause",
    "batch",
];

/// An export in progress. It holds no subject or body.
pub(crate) struct Export {
    outbox: Outbox,
    caller: Caller,
    /// `None` after the last page.
    remaining: Option<MessageFilter>,
}

impl Outbox {
    /// The dead letters that match, newest first.
    pub(crate) fn export_dead_letters(&self, caller: &Caller, filter: MessageFilter) -> Export {
        let remaining = Some(MessageFilter { state: Some(State::DeadLetter), before: None, ..filter });
        Export { outbox: self.clone(), caller: caller.clone(), remaining }
    }
}

impl Export {
    /// `None` after the last page.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<MessageView>>, OutboxError> {
        let Some(filter) = self.remaining.take() else { return Ok(None) };
        if filter.before.is_none() {
            self.outbox.record(&self.caller, Action::DeadLettersExported).await?;
        }
        let page = self.outbox.list(&self.caller, filter.clone(), LONGEST_PAGE).await?;
        self.remaining = page.next_cursor.map(|cursor| MessageFilter { before: Some(cursor), ..filter });
        Ok(Some(page.messages))
    }

    /// The next piece of the CSV file, or `None` at its end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, OutboxError> {
        let is_first = self.remaining.as_ref().is_some_and(|filter| filter.before.is_none());
        let Some(messages) = self.next_page().await? else { return Ok(None) };
        let header = is_first.then(|| HEADER.map(str::to_owned));
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in header.into_iter().chain(messages.iter().map(row)) {
            // Writing rows of one width into memory cannot fail.
            let _ = csv.write_record(record.map(|cell| spreadsheet::without_formulas(&cell)));
        }
        Ok(csv.into_inner().ok())
    }
}

fn row(m: &MessageView) -> [String; HEADER.len()] {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    [
        m.id.to_string(),
        m.channel.to_string(),
        cell(m.to.as_ref()),
        cell(m.reason),
        cell(m.provider.as_ref()),
        cell(m.error.as_ref()),
        m.source.to_string(),
        cell(m.external_id.as_ref()),
        cell(m.correlation_id.as_ref()),
        m.priority.to_string(),
        m.created_at.to_string(),
        cell(m.closed_at),
        cell(m.cause),
        cell(m.batch.as_ref()),
    ]
}
