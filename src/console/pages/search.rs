//! The search box, and what it finds. A search that names a person is that person's page.

use std::time::Duration;

use askama::Template;

use super::{PAGE_SIZE, message};
use crate::console::failure::Failure;
use crate::console::filters::Filters;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::message::recipient::Recipient;
use crate::domain::message::search_terms::{Kind, SearchTerms};
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Channel, State};
use crate::service::OutboxError;
use crate::service::cases::Judged;
use crate::service::messages::MessageFilter;
use crate::service::people::Person;
use crate::service::search::Found;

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
    /// Its own path, inside the console.
    page: &'a str,
    query: &'a str,
    found: &'a Found,
    terms: &'a SearchTerms,
    people: Vec<Person>,
    also_at: Vec<Recipient>,
    older: Option<String>,
    records_since: Option<Timestamp>,
    retention: Duration,
}

impl ResultsPage<'_> {
    fn may_lack_country_code(&self) -> bool {
        self.terms.terms.iter().any(|term| term.kind == Kind::LocalNumber)
    }

    /// Whether the list may leave out messages that the search finds.
    fn is_narrowed(&self) -> bool {
        is_narrowed(self.v)
    }

    fn addresses<'r>(recipients: impl Iterator<Item = &'r Recipient>) -> String {
        recipients.map(Recipient::address).collect::<Vec<_>>().join(", ")
    }

    fn names(&self) -> String {
        Self::addresses(self.terms.recipients())
    }

    fn link_with_others(&self) -> String {
        self.v.link("/person", [("q", Some(&*Self::addresses(self.terms.recipients().chain(&self.also_at))))])
    }

    fn older_replies(&self, person: &Person) -> Option<String> {
        let before = person.replies.next_cursor?.to_string();
        Some(self.v.link("/person", [("q", Some(person.recipient.address())), ("replies_before", Some(&before))]))
    }
}

fn is_narrowed(v: &Visit) -> bool {
    v.is_filtered() || v.field("state").is_some() || v.field("before").is_some()
}

fn filter(v: &Visit) -> Result<MessageFilter, Failure> {
    let Filters { since: created_after, until: created_before, source, channel, cause } = Filters::of(v)?;
    let (state, before) = (v.parsed("state")?, v.parsed("before")?);
    Ok(MessageFilter { state, before, created_after, created_before, source, channel, cause, ..Default::default() })
}

/// The message to show at once, where all that was found is one message or one chain.
fn only_story(found: &Found) -> Option<&Judged> {
    let latest = found.messages.first().filter(|_| found.notices.is_empty())?;
    found.messages.iter().all(|other| other.first_of_chain() == latest.first_of_chain()).then_some(latest)
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    respond(&v, "/trace", !is_narrowed(&v)).await
}

pub(in crate::console) async fn person(v: Visit) -> PageResult {
    respond(&v, "/person", false).await
}

async fn respond(v: &Visit, page: &str, shows_only_match: bool) -> PageResult {
    let (outbox, caller) = (&v.outbox, v.caller()?);
    let Some(query) = v.field("q") else {
        let messages = outbox.list(caller, MessageFilter::default(), LATEST_SHOWN).await?.messages;
        return v.render(&HomePage { v, messages });
    };
    let found = &outbox.search(caller, query, filter(v)?, PAGE_SIZE).await?;
    if let Some(Judged { message, about, .. }) = only_story(found).filter(|_| shows_only_match) {
        return message::render(v, message.id, about.other().map(Recipient::address), Some(&found.terms)).await;
    }
    let mut people = Vec::new();
    for recipient in found.terms.recipients() {
        people.push(outbox.person(caller, recipient, v.parsed("replies_before")?).await?);
    }
    v.render(&ResultsPage {
        v,
        page,
        query,
        found,
        terms: &found.terms,
        people,
        also_at: outbox.reached_also_at(&found.terms, &found.messages).await?,
        older: found.before.map(|id| v.filtered_link(page, &["q", "state"], ("before", Some(&id.to_string())))),
        records_since: outbox.records_since(caller).await?,
        retention: outbox.rules().retention.shortest(),
    })
}

/// Undoes the one leaving that the page showed.
pub(in crate::console) async fn rejoin(v: Visit) -> PageResult {
    let leaving = v.parsed("leaving")?.ok_or_else(|| Failure::bad_field("leaving"))?;
    let recipient = v.field("recipient").unwrap_or_default();
    let notice = match v.outbox.rejoin_lists(v.caller()?, recipient, None, Some(leaving)).await {
        Ok(undone) => Notice::done("notice-rejoined").with("list", undone.first().map_or("", |it| it.list.as_str())),
        Err(OutboxError::NotFound(_)) => Notice::warning("notice-rejoined-already"),
        Err(error) => return Err(error.into()),
    };
    v.done(notice, &v.next())
}
