//! Support's search: the messages that a paste leads to, each with its verdict for whoever was searched for.

use super::cases::Judged;
use super::messages::{MessageFilter, Notice};
use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::verdict::Addressee;
use crate::store;

/// The pages of candidates that one request reads, when a filter turns down copies. After that it gives a short page.
const MOST_READS: usize = 4;

pub(crate) struct Found {
    pub(crate) terms: SearchTerms,
    /// Newest first.
    pub(crate) messages: Vec<Judged>,
    /// Where the next page starts, if there may be one.
    pub(crate) before: Option<MessageId>,
    /// Cancels that cancelled nothing.
    pub(crate) notices: Vec<Notice>,
}

impl Outbox {
    pub(crate) async fn search(
        &self,
        caller: &Caller,
        query: &str,
        mut filter: MessageFilter,
        limit: usize,
    ) -> Result<Found, OutboxError> {
        require(caller, Right::Support)?;
        let (terms, mut messages) = (self.search_terms(caller, query).await?, Vec::new());
        for _ in 0..MOST_READS {
            let room = limit - messages.len();
            let mut matches = store::search::matches(&self.store, &terms, &filter, room + 1).await?;
            let more = matches.len() > room && matches.pop_first().is_some();
            filter.before = matches.keys().next().copied().filter(|_| more);
            let histories = store::search::histories(&self.store, &matches.keys().copied().collect::<Vec<_>>()).await?;
            let found = histories.into_iter().filter_map(|it| Some((matches.remove(&it.record.envelope.id)?, it)));
            let judged = self.judge(found.map(|(about, history)| (history, about)).collect()).await?;
            messages.extend(judged.into_iter().filter(|judged| passes(judged, &filter)));
            if !more || messages.len() == limit {
                break;
            }
        }
        let notices = store::notices::about(&self.store, &terms.external_ids(), None, limit).await?;
        Ok(Found { terms, messages, before: filter.before, notices })
    }
}

/// The store has asked this of a message that was found for its main recipient.
fn passes(Judged { about, channel, verdict, .. }: &Judged, filter: &MessageFilter) -> bool {
    *about == Addressee::Main
        || filter.state.is_none_or(|state| state == verdict.state)
            && filter.channel.is_none_or(|wanted| wanted == *channel)
            && filter.cause.is_none_or(|cause| Some(cause) == verdict.cause)
}
