//! A mail that came by SMTP, on its way out as it was written.

use super::header::{self, folded};
use crate::domain::mail::part::{Field, Part};
use crate::domain::message::address::MailboxList;
use crate::domain::time::Timestamp;
use crate::providers::email::Email;

/// The body and each header in ASCII stay letter for letter, so that signatures hold. `left_out` names headers as
/// [`Field::is_among`] does. `None` if the message has no such form.
pub(in crate::providers) fn mail(
    email: &Email<'_>,
    left_out: &str,
    message_id: Option<&str>,
    now: Timestamp,
) -> Option<Vec<u8>> {
    let raw = email.content.raw.as_ref()?;
    let given = Part::read(raw.head.as_bytes()).ok()?;
    let kept: Vec<_> = given.fields.iter().filter(|field| !field.is_among(left_out)).collect();
    let has = |names| kept.iter().any(|field| field.is_among(names));
    let added = [
        (!has("date")).then(|| folded("Date", &header::date(now))),
        message_id.filter(|_| !has("message-id")).map(|id| folded("Message-ID", &format!("<{id}>"))),
        (!has("from")).then(|| folded("From", &header::mailbox(&email.from))),
        (!has("to cc")).then(|| folded("To", &header::mailbox(email.to))),
        (!has("mime-version") && has("content-*")).then(|| folded("MIME-Version", "1.0")),
        Some(folded("X-Outbox-Id", &email.id.to_string())),
    ];
    let head: String = kept.iter().map(|field| written(field)).chain(added.into_iter().flatten()).collect();
    Some([head.as_bytes(), b"\r\n", &raw.body].concat())
}

fn written(field: &Field<'_>) -> String {
    if field.value.is_ascii() {
        return format!("{}:{}", field.name, field.value);
    }
    let list = field.is_among("from sender to cc reply-to").then(|| field.text().parse::<MailboxList>().ok()).flatten();
    let value = match list {
        Some(list) => header::mailboxes(list.iter()),
        None if field.is_among("subject") => header::text(&field.text()),
        None => header::custom(&field.unfolded()),
    };
    folded(field.name, &value)
}
