//! Importing and exporting the suppression list, a step at a time.

use super::outbox::require;
use super::{LONGEST_PAGE, Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::store;
use crate::store::audit::Action;
pub(crate) use crate::store::suppression_files::{ListEntry, Position};

/// The entries of one commit.
pub(crate) const IMPORTED_AT_ONCE: usize = 500;

impl Outbox {
    /// Adds up to [`IMPORTED_AT_ONCE`] entries in one commit, and returns how many were new. The others stay as
    /// they were.
    pub(crate) async fn import_suppressions(
        &self,
        caller: &Caller,
        mut entries: Vec<ListEntry>,
    ) -> Result<usize, OutboxError> {
        require(caller, Right::Support)?;
        // Two imports then lock their rows in the same order.
        entries.sort_by_key(|entry| (entry.suppression.key, entry.suppression.channel));
        let unit = self.store.begin().await?;
        let added = store::suppression_files::add_all(&unit, &entries).await?;
        let (count, recipients) = (added.len(), added.into_iter().map(|new| new.recipient.zip(Some(new.key))));
        store::audit::add_for_each(&unit, caller, Action::SuppressionAdded, recipients.collect()).await?;
        unit.commit().await?;
        Ok(count)
    }

    /// A page of the whole list, and where the next one starts if there may be one.
    pub(crate) async fn export_suppressions(
        &self,
        caller: &Caller,
        after: Option<&Position>,
    ) -> Result<(Vec<ListEntry>, Option<Position>), OutboxError> {
        require(caller, Right::Support)?;
        if after.is_none() {
            self.record(caller, Action::SuppressionsExported).await?;
        }
        let page = store::suppression_files::page(&self.store, after, LONGEST_PAGE).await?;
        let (entries, mut positions): (Vec<_>, Vec<_>) = page.into_iter().unzip();
        let next = positions.pop().filter(|_| entries.len() == LONGEST_PAGE);
        Ok((entries, next))
    }
}
