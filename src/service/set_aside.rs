//! Listing the rows that could not be read.

use super::outbox::require;
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::store;
pub(crate) use crate::store::set_aside::{Position, SetAside, SetAsideFilter};

impl Outbox {
    /// Newest first, with where the next page starts.
    pub(crate) async fn rows_set_aside(
        &self,
        caller: &Caller,
        filter: &SetAsideFilter,
        limit: usize,
    ) -> Result<(Vec<SetAside>, Option<Position>), OutboxError> {
        require(caller, Right::Support)?;
        let mut rows = store::set_aside::page(&self.store, filter, limit + 1).await?;
        let next = paging::cut(&mut rows, limit).map(|last| last.position);
        Ok((rows, next))
    }
}
