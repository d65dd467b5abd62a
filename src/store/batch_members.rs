//! Going through the messages that share a batch label.

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use super::states::column_of_m;
use crate::domain::batch::{Batch, Member};
use crate::domain::ids::MessageId;

/// A batch's messages, oldest first. Each page is a slow read of its own, so a batch of any size holds no
/// connection for long.
pub(crate) struct Members<'a> {
    database: &'a Database,
    batch: &'a Batch,
    at_once: usize,
    /// `None` after the last page.
    after: Option<MessageId>,
}

impl<'a> Members<'a> {
    pub(crate) fn new(database: &'a Database, batch: &'a Batch, at_once: usize) -> Self {
        Self { database, batch, at_once, after: Some(MessageId::default()) }
    }

    /// `None` after the last page. An earlier one may be empty, where other sources have the label too.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<Member>>, StoreError> {
        let Some(after) = self.after else { return Ok(None) };
        // The row comparison keeps the planner on the batch's index, which it would leave for the primary key.
        let query = format!(
            "SELECT m.id, m.source, {}, (SELECT id FROM remito_steps WHERE follows = m.id LIMIT 1) FROM remito_messages m WHERE (m.batch, m.id) > (?, ?) AND m.batch <= ? \
             ORDER BY m.batch, m.id LIMIT ?",
            column_of_m("state")
        );
        let query = sql!(query, &self.batch.label, after, &self.batch.label, self.at_once);
        let read = |row: &mut Row| {
            Ok(Member { id: row.get()?, source: row.or("".into()), state: row.or_none(), next_step: row.or_none() })
        };
        let mut page = self.database.begin_for(Purpose::Search).await?.all(query, read).await?;
        self.after = page.last().map(|last| last.id).filter(|_| page.len() == self.at_once);
        page.retain(|member| self.batch.includes(member));
        Ok(Some(page))
    }
}
