//! The audit trail as a file, a page at a time.

use serde_json::Value;

use super::audit::{AuditEntry, AuditFilter};
use super::{LONGEST_PAGE, Outbox, OutboxError};
use crate::domain::access::Caller;
use crate::domain::spreadsheet;

const COLUMNS: [&str; 11] =
    ["id", "at", "actor", "action", "subject", "message_id", "via", "address", "forwarded_for", "position", "hash"];

/// An export in progress.
pub(crate) struct AuditExport {
    outbox: Outbox,
    caller: Caller,
    /// `None` after the last page.
    remaining: Option<AuditFilter>,
}

impl Outbox {
    /// The entries that match, newest first. The export is itself put on record.
    pub(crate) async fn export_audit_trail(
        &self,
        caller: &Caller,
        filter: AuditFilter,
    ) -> Result<AuditExport, OutboxError> {
        self.begin_audit_export(caller).await?;
        let remaining = Some(AuditFilter { before: None, ..filter });
        Ok(AuditExport { outbox: self.clone(), caller: caller.clone(), remaining })
    }
}

impl AuditExport {
    /// `None` after the last page.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<AuditEntry>>, OutboxError> {
        let Some(filter) = self.remaining.take() else { return Ok(None) };
        let page = self.outbox.audit_trail(&self.caller, &filter, LONGEST_PAGE).await?;
        self.remaining = page.next_cursor.map(|cursor| AuditFilter { before: Some(cursor), ..filter });
        Ok(Some(page.actions))
    }

    /// The next piece of the CSV file, or `None` at its end.
    pub(crate) async fn next_csv(&mut self) -> Result<Option<Vec<u8>>, OutboxError> {
        let is_first = self.remaining.as_ref().is_some_and(|filter| filter.before.is_none());
        let Some(entries) = self.next_page().await? else { return Ok(None) };
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in is_first.then(|| COLUMNS.map(str::to_owned)).into_iter().chain(entries.iter().map(row)) {
            // Writing rows of one width into memory cannot fail.
            let _ = csv.write_record(record);
        }
        Ok(csv.into_inner().ok())
    }
}

fn row(entry: &AuditEntry) -> [String; COLUMNS.len()] {
    let fields = serde_json::to_value(entry).unwrap_or_default();
    COLUMNS.map(|name| match &fields[name] {
        Value::Null => String::new(),
        value => value.as_str().map_or_else(|| value.to_string(), spreadsheet::without_formulas),
    })
}
