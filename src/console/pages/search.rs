//! The search box, and what it finds.

use std::time::Duration;

use askama::Template;

use super::{PAGE_SIZE, message};
use crate::console::verdict::{Circumstances, Verdict};
use crate::console::visit::{PageResult, Visit};
use crate::domain::message::recipient::Recipient;
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::service::messages::{MessageFilter, Notice};
use crate::service::suppressions::Suppression;

const LATEST_SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    v: &'a Visit,
    messages: Vec<MessageView>,
}

#[derive(Template)]
#[template(path = "results.html")]
struct ResultsPage<'a> {
    v: &'a Visit,
    query: &'a str,
    found: Vec<(&'a MessageView, Verdict<'a>)>,
    /// Cancels that cancelled nothing.
    notices: &'a [Notice],
    /// The list that goes on where these end.
    older: Option<String>,
    /// Of the recipient that was searched for.
    suppression: Option<Suppression>,
    records_since: Option<Timestamp>,
    retention: Duration,
}

impl ResultsPage<'_> {
    /// Numbers are found by their international form alone.
    fn may_lack_country_code(&self) -> bool {
        let digits = self.query.chars().filter(char::is_ascii_digit).count();
        (7..=12).contains(&digits) && self.query.chars().all(|c| c.is_ascii_digit() || " -().".contains(c))
    }
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let (outbox, caller) = (&v.outbox, v.caller()?);
    let Some(query) = v.field("q") else {
        let messages = outbox.list(caller, MessageFilter::default(), LATEST_SHOWN).await?.messages;
        return v.render(&HomePage { v: &v, messages });
    };
    let traced = outbox.trace(caller, query, PAGE_SIZE).await?;
    if let ([only], []) = (&traced.messages[..], &traced.notices[..]) {
        return message::render(&v, only.message.id).await;
    }
    let (providers, rules) = (outbox.providers(caller).await?, outbox.rules());
    // Only the next step depends on a suppression, and this page shows none.
    let around = Circumstances { providers: &providers, queued_after: rules.queued_after, suppressed: true };
    let last = traced.messages.last().filter(|_| traced.more);
    v.render(&ResultsPage {
        v: &v,
        query,
        found: traced.messages.iter().map(|trace| (&trace.message, Verdict::of(trace, &around, v.now))).collect(),
        notices: &traced.notices,
        older: last.map(|last| older_than(&v, query, &last.message)),
        suppression: outbox.suppressions_of(caller, query).await?.pop(),
        records_since: outbox.records_since(caller).await?,
        retention: rules.retention.shortest(),
    })
}

/// Only a recipient or an external ID can match more than a page of messages.
fn older_than(v: &Visit, query: &str, last: &MessageView) -> String {
    let term = match last.external_id.as_deref() {
        Some(id) if id == query || Recipient::recognise(query).is_none() => ("external_id", Some(id)),
        _ => ("recipient", Some(query)),
    };
    v.link("/messages", [term, ("before", Some(&last.id.to_string()))])
}
