//! The suppression list: search, add and lift.

use askama::Template;

use super::PAGE_SIZE;
use crate::console::failure::Failure;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::vocabulary::Channel;
use crate::service::OutboxError;
use crate::service::suppressions::{NewSuppression, Suppression};

#[derive(Template)]
#[template(path = "suppressions.html")]
struct SuppressionsPage<'a> {
    v: &'a Visit,
    suppressions: Vec<Suppression>,
    older: Option<String>,
    /// The form came back with something that is neither an address nor a number.
    bad_recipient: bool,
}

impl SuppressionsPage<'_> {
    /// An erased entry is found only by its whole address, so the search holds what it has lost.
    fn recipient_of<'a>(&'a self, entry: &'a Suppression) -> Option<&'a str> {
        entry.recipient.as_deref().or(self.v.field("q"))
    }
}

async fn render(v: &Visit, bad_recipient: bool) -> PageResult {
    let page = v.outbox.suppressions(v.caller()?, v.field("q"), v.field("cursor"), PAGE_SIZE).await?;
    let older = page.next_cursor.map(|cursor| v.link_on("/suppressions", &["q"], ("cursor", Some(&cursor))));
    v.render(&SuppressionsPage { v, suppressions: page.suppressions, older, bad_recipient })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    render(&v, false).await
}

pub(in crate::console) async fn add(v: Visit) -> PageResult {
    let recipient = v.parsed("recipient")?.unwrap_or_default();
    let new = NewSuppression { recipient, channel: v.parsed("channel")?, note: v.parsed("note")? };
    match v.outbox.suppress(v.caller()?, new).await {
        Ok((_, true)) => v.done(Notice::done("notice-suppressed"), &v.link("/suppressions", [])),
        Ok((_, false)) => {
            v.done(Notice::done("notice-already_suppressed"), &v.link("/suppressions", [("q", v.field("recipient"))]))
        }
        Err(OutboxError::Invalid(_)) => Ok(Failure::bad_field("recipient").mark(render(&v, true).await?)),
        Err(error) => Err(error.into()),
    }
}

/// If a colleague, or a double click, lifted it first, the result is the same.
pub(in crate::console) async fn lift(v: Visit) -> PageResult {
    match v.outbox.lift_suppression(v.caller()?, v.field("recipient").unwrap_or_default()).await {
        Ok(_) | Err(OutboxError::NotFound(_)) => v.done(Notice::done("notice-lifted"), &v.next()),
        Err(error) => Err(error.into()),
    }
}
