//! Messages by state, queue or cause, a page at a time.

use askama::Template;

use super::PAGE_SIZE;
use crate::console::failure::Failure;
use crate::console::filters::Filters;
use crate::console::visit::{PageResult, Visit};
use crate::domain::ids::BatchLabel;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::State;
use crate::service::messages::MessageFilter;

const KEPT: [&str; 10] = [
    "state",
    "reason",
    "priority",
    "provider",
    "no_provider",
    "error",
    "no_error",
    "recipient",
    "external_id",
    "batch",
];

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage<'a> {
    v: &'a Visit,
    filter: MessageFilter,
    messages: Vec<MessageView>,
    older: Option<String>,
}

/// The filter that a request's fields spell out.
pub(super) fn filter(v: &Visit) -> Result<MessageFilter, Failure> {
    let Filters { since, until, source, channel, cause } = Filters::of(v)?;
    Ok(MessageFilter {
        created_after: since,
        created_before: until,
        source,
        channel,
        cause,
        state: v.parsed("state")?,
        reason: v.parsed("reason")?,
        priority: v.parsed("priority")?,
        provider: v.field("provider").map(Into::into),
        no_provider: v.parsed("no_provider")? == Some(true),
        error: v.parsed("error")?,
        no_error: v.parsed("no_error")? == Some(true),
        recipient: v.field("recipient").map(RecipientKey::of_text),
        external_id: v.parsed("external_id")?,
        batch: v.field("batch").and_then(BatchLabel::nearest),
        before: v.parsed("before")?,
    })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let filter = filter(&v)?;
    let page = v.outbox.list(v.caller()?, filter.clone(), PAGE_SIZE).await?;
    let older = page.next_cursor.map(|id| v.filtered_link("/messages", &KEPT, ("before", Some(&id.to_string()))));
    v.render(&ListPage { v: &v, filter, messages: page.messages, older })
}
