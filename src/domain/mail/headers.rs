//! What a mail's headers say of its message.

use std::collections::BTreeMap;

use super::part::{Field, Part};
use crate::domain::message::address::{Mailbox, quoted};
use crate::domain::message::submission::{FieldError, NewMessage, empty, numbers};
use crate::domain::time::Timestamp;
use crate::domain::{message::checks, text};

/// They go to nobody: ours, and those that name hidden recipients or have a provider add some.
pub(super) const PRIVATE: &str = "x-remito-* x-outbox-id return-path bcc resent-bcc apparently-to x-smtpapi";

/// They hold only for the mail as it was written, or have a field of their own.
const NOT_COPIED: &str = "from sender reply-to to cc subject date mime-version content-* resent-* received x-received \
    delivered-to x-original-to dkim-signature domainkey-signature arc-* authentication-results received-spf";

const OURS: &str =
    "Priority, External-Id, Batch, List, Sensitive, Idempotency-Key, Send-At, Expires-At, Traceparent and Metadata";

/// The addresses in a field that can be written to.
pub(super) fn mailboxes(field: Option<&Field<'_>>) -> Vec<Mailbox> {
    let Some(field) = field else { return Vec::new() };
    let read = field.addresses();
    let mailbox = |named: &mail_parser::Addr<'_>| {
        let address = named.address()?;
        let with_name = named.name().map(|name| format!("{} <{address}>", quoted(&text::tidy(name, 500))));
        with_name.and_then(|text| text.parse().ok()).or_else(|| address.parse().ok())
    };
    // An unquoted name with a comma reads as two entries.
    let whole = Some(field.text()).filter(|text| text.matches('@').count() == 1).and_then(|text| text.parse().ok());
    whole.map_or_else(|| read.as_address().iter().flat_map(|it| it.iter()).filter_map(mailbox).collect(), |it| vec![it])
}

/// The headers that a provider is given beside the parts. Of two with one name, the first counts.
pub(super) fn others(mail: &Part<'_>) -> BTreeMap<String, String> {
    let copied = mail.fields.iter().filter(|field| !field.is_among(PRIVATE) && !field.is_among(NOT_COPIED));
    let mut headers = BTreeMap::new();
    for field in copied.filter(|field| !field.value.trim().is_empty()) {
        headers.entry(field.name.to_ascii_lowercase()).or_insert_with(|| (field.name.to_owned(), field.unfolded()));
    }
    headers.into_values().collect()
}

/// Sets the fields that `X-Remito-` headers name. All that can be read are set, so that a dead letter can be found by them.
pub(super) fn apply_ours(mail: &Part<'_>, message: &mut NewMessage) -> Result<(), FieldError> {
    let ours = mail.fields.iter().filter(|field| field.is_among("x-remito-*") && !field.value.trim().is_empty());
    let applied = ours.map(|field| apply(field, message).map_err(|problem| FieldError::new(field.name, problem)));
    applied.fold(Ok(()), Result::and)
}

fn apply(field: &Field<'_>, message: &mut NewMessage) -> Result<(), String> {
    let value = field.text();
    let line = || checks::required_line("value", &value).map(str::to_owned).map_err(|_| "must be at most 255 bytes");
    match &field.name.to_ascii_lowercase()["x-remito-".len()..] {
        "priority" => message.priority = value.to_lowercase().parse().map_err(|error| format!("{error}"))?,
        "external-id" => message.external_id = Some(line()?),
        "batch" => message.batch = Some(line()?),
        "list" => message.list = Some(line()?),
        "sensitive" => {
            // The dead letter for a value that is not understood keeps no content either.
            let word = value.to_lowercase();
            message.sensitive |= !["false", "no", "0"].contains(&word.as_str());
            if !["true", "yes", "1", "false", "no", "0"].contains(&word.as_str()) {
                return Err("must be true or false".to_owned());
            }
        }
        "idempotency-key" => message.idempotency_key = Some(line()?),
        "send-at" => message.send_at = Some(time(&value)?),
        "expires-at" => message.expires_at = Some(time(&value)?),
        "traceparent" => message.traceparent = Some(value.to_string()),
        "metadata" => {
            let fields = numbers::parse(&value).ok().and_then(empty::fields_of);
            message.metadata = fields.ok_or("must be a JSON object")?;
        }
        _ => return Err(format!("is not one of the X-Remito- headers, which are {OURS}")),
    }
    Ok(())
}

/// As in the API, or as in a `Date` header.
fn time(text: &str) -> Result<Timestamp, String> {
    let as_date = || Some(Timestamp::from_millis(jiff::fmt::rfc2822::parse(text).ok()?.timestamp().as_millisecond()));
    text.parse().or_else(|error| as_date().ok_or(format!("{error}")))
}
