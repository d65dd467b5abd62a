//! The suppression list: search, add and lift.

use askama::Template;

use super::PAGE_SIZE;
use crate::console::failure::Failure;
use crate::console::filters::Filters;
use crate::console::localizer::Phrase;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::cause::Cause;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;
use crate::domain::vocabulary::{Channel, SuppressionCause};
use crate::service::OutboxError;
use crate::service::audit::AuditEntry;
use crate::service::suppressions::{Added, Lifting, NewSuppression, Suppression, SuppressionFilter};

#[derive(Template)]
#[template(path = "suppressions.html")]
struct SuppressionsPage<'a> {
    v: &'a Visit,
    suppressions: Vec<Suppression>,
    liftings: Vec<AuditEntry>,
    older: Option<String>,
    /// Why the form to add someone came back.
    refused: Option<&'a FieldError>,
}

impl SuppressionsPage<'_> {
    /// An erased entry is lifted only by someone who knows the address, and so has found it by searching.
    fn can_lift(&self, entry: &Suppression) -> bool {
        entry.recipient.is_some() || self.v.field("q").is_some()
    }

    /// What was typed into the form that came back.
    fn typed(&self, name: &str) -> &str {
        self.v.field(name).filter(|_| self.refused.is_some()).unwrap_or_default()
    }

    fn is_at_fault(&self, field: &str) -> bool {
        self.refused.is_some_and(|error| error.field() == field)
    }

    fn refusal(&self) -> Option<Phrase> {
        Some(match (self.refused?.field(), self.refused?.cause) {
            ("channel", _) => self.v.t("suppress.wrong-channel"),
            ("note", _) => self.v.t("suppress.long-note"),
            (_, Cause::InvalidNumber) => self.v.t("suppress.no-country-code"),
            (_, Cause::UnknownDomain) => self.v.t("suppress.no-real-domain"),
            _ => self.v.t("suppress.bad-recipient"),
        })
    }
}

async fn render(v: &Visit, filter: SuppressionFilter, refused: Option<&FieldError>) -> PageResult {
    let liftings = v.outbox.liftings(v.caller()?, v.field("q")).await?;
    let page = v.outbox.suppressions(v.caller()?, filter, v.field("cursor"), PAGE_SIZE).await?;
    let older = page.next_cursor.map(|cursor| v.filtered_link("/suppressions", &["q"], ("cursor", Some(&cursor))));
    v.render(&SuppressionsPage { v, suppressions: page.suppressions, liftings, older, refused })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let Filters { since, until, source, channel, .. } = Filters::without_cause(&v)?;
    let (search, cause) = (v.parsed("q")?, v.parsed("cause")?);
    render(&v, SuppressionFilter { search, since, until, source, channel, cause, ..Default::default() }, None).await
}

/// The channels that an entry covers, as its sentences choose by.
fn covered(entry: &Suppression) -> &'static str {
    entry.channel.map_or("any", Channel::as_str)
}

pub(in crate::console) async fn add(v: Visit) -> PageResult {
    let recipient = v.parsed("recipient")?.unwrap_or_default();
    let new = NewSuppression { recipient, channel: v.parsed("channel")?, note: v.parsed("note")? };
    let (entry, added) = match v.outbox.suppress(v.caller()?, new).await {
        Err(OutboxError::Invalid(error)) => {
            let page = render(&v.without("channel"), SuppressionFilter::default(), Some(&error)).await?;
            return Ok(Failure::bad_field(error.field()).mark(page));
        }
        result => result?,
    };
    let typed = v.field("recipient").and_then(Recipient::recognise);
    let is_odd_number = matches!(typed, Some(Recipient::Phone(phone)) if !phone.is_whole());
    let notice = match added {
        Added::Entry if is_odd_number => Notice::warning("notice-suppressed-odd-number"),
        Added::Entry => Notice::done("notice-suppressed"),
        Added::Note => Notice::done("notice-suppressed-note"),
        Added::Nothing => Notice::warning("notice-suppressed-already"),
    };
    let shown = entry.recipient.as_deref().or(v.field("recipient")).filter(|_| added != Added::Entry);
    v.done(notice.with("channel", covered(&entry)), &v.link("/suppressions", [("q", shown)]))
}

pub(in crate::console) async fn lift(v: Visit) -> PageResult {
    let Some(entry) = v.field("entry") else {
        // The first release's form names only the person.
        v.outbox.lift_suppression(v.caller()?, v.field("recipient").unwrap_or_default()).await?;
        return v.done(Notice::done("notice-lifted"), &v.next());
    };
    let Lifting { lifted, remaining } = v.outbox.lift_entry(v.caller()?, entry).await?;
    let notice = match (lifted, remaining.is_empty()) {
        (Some(_), true) => Notice::done("notice-lifted"),
        (Some(_), false) => Notice::warning("notice-lifted-one").count(remaining.len() as u64),
        (None, true) => Notice::warning("notice-lifted-already"),
        (None, false) => Notice::warning("notice-lifted-already-one").count(remaining.len() as u64),
    };
    v.done(notice, &v.next())
}
