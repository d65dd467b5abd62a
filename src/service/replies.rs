//! Listing what people wrote back.

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::{require, source_in_reach};
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::ReplyId;
use crate::domain::reply::{ReplyContent, ReplyView};
use crate::store;
use crate::store::audit::{Action, NewEntry};
pub(crate) use crate::store::replies::ReplyFilter;

/// Replies, newest first.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ReplyPage {
    pub(crate) replies: Vec<ReplyView>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<ReplyId>,
}

impl Outbox {
    /// A `send` key gets only the replies to its own messages.
    pub(crate) async fn replies(
        &self,
        caller: &Caller,
        mut filter: ReplyFilter,
        limit: usize,
    ) -> Result<ReplyPage, OutboxError> {
        require(caller, Right::Read)?;
        filter.source = source_in_reach(caller, filter.source)?;
        let mut replies = store::replies::page(&self.store, &filter, caller.sees_content(), limit + 1).await?;
        let next_cursor = paging::cut(&mut replies, limit).map(|last| last.id);
        let shown = replies.iter().filter(|reply| reply.content != ReplyContent::default());
        let entries =
            shown.map(|reply| NewEntry::new(caller, Action::ReplyRead, reply.in_reply_to).about(reply.id)).collect();
        self.store.audit(entries).await?;
        Ok(ReplyPage { next_cursor, replies })
    }
}
