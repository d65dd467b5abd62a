//! A suppression as a row of a file, in both directions.

use std::collections::HashMap;
use std::str::FromStr;

use serde_json::Value;

use crate::cli::file::{Column, Format, Layout, Row, TimeFlags, yes_or_no};
use crate::domain::ids::Actor;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::submission::FieldError;
use crate::domain::rules::facade::FacadeRules;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, SuppressionCause};
use crate::service::suppression_files::ListEntry;
use crate::service::suppressions::Suppression;

const FIELDS: [&str; 9] =
    ["recipient", "channel", "reason", "note", "created_at", "actor", "message_id", "unconfirmed", "recipient_hash"];

pub(super) static SUPPRESSIONS: Layout = Layout {
    noun: "suppression",
    fields: &FIELDS,
    objects: &[],
    recipient: "recipient",
    recipient_aliases: &["to", "email", "email_address", "address", "phone", "phone_number"],
    remarks: &["note", "actor"],
    example: "recipient,channel,note",
    takes_bare_list: true,
    is_exported: true,
};

/// In the order of [`FIELDS`]. An erased recipient has only its hash, by which it is still not written to.
pub(super) fn cells(ListEntry { suppression: s, unconfirmed }: &ListEntry) -> [Option<String>; FIELDS.len()] {
    [
        s.recipient.clone(),
        s.channel.map(|channel| channel.to_string()),
        Some(s.cause.to_string()),
        // The reader takes this character for a sign of the wrong encoding.
        s.note.as_ref().map(|note| note.replace(char::REPLACEMENT_CHARACTER, "?")),
        Some(s.created_at.to_string()),
        Some(s.actor.to_string()),
        s.message_id.map(|id| id.to_string()),
        unconfirmed.then(|| "true".to_owned()),
        // Also for an address that the first release took, and that today's rules refuse.
        s.recipient.as_deref().is_none_or(|text| recipient(text).is_err()).then(|| s.key.0.to_string()),
    ]
}

/// What fills in whatever a row leaves empty.
pub(super) struct Defaults {
    pub(super) channel: Option<Channel>,
    pub(super) note: Option<String>,
    pub(super) actor: Actor,
    pub(super) now: Timestamp,
    pub(super) time_flags: TimeFlags,
    /// What every new entry is checked against.
    pub(super) facade: FacadeRules,
}

/// The text of each field that a row fills in.
struct Given(HashMap<&'static str, String>);

impl Given {
    fn of(entries: Vec<(Column, Value)>) -> Result<Self, FieldError> {
        let mut given = HashMap::new();
        for (column, value) in entries {
            let (field, text) = match (column, value) {
                (Column::Field(field), Value::String(text)) => (field, text.trim().to_owned()),
                (Column::Field(field), Value::Bool(yes)) => (field, yes.to_string()),
                (Column::Field(field), value) if !value.is_null() => {
                    return Err(FieldError::new(field, "expected text"));
                }
                _ => continue,
            };
            given.extend((!text.is_empty()).then_some((field, text)));
        }
        Ok(Self(given))
    }

    fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    fn read<T, E: ToString>(&self, field: &str, read: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, FieldError> {
        self.text(field).map(read).transpose().map_err(|problem| FieldError::new(field, problem))
    }
}

pub(super) fn read(row: &Row, format: &Format, defaults: &Defaults) -> Result<ListEntry, FieldError> {
    let given = Given::of(format.entries(row)?)?;
    let channel = given.read("channel", channel)?.unwrap_or(defaults.channel);
    let hash = given.read("recipient_hash", |hash| hash.parse().map(RecipientKey))?;
    let (key, recipient) = match (given.read("recipient", recipient), hash) {
        (Ok(Some(found)), Some(key)) if found.key() != key => {
            return Err(FieldError::new("recipient_hash", "is not that of the recipient; leave one of them empty"));
        }
        (Ok(Some(found)), _) => {
            // An export's row says who made it, and comes back as it was.
            if given.text("actor").is_none() {
                defaults.facade.check_suppression(&found, channel)?;
            }
            (found.key(), Some(found.address().to_owned()))
        }
        (_, Some(key)) => (key, given.text("recipient").and_then(text::detail)),
        (Ok(None), None) => return Err(FieldError::new("recipient", "is required")),
        (Err(error), None) => return Err(error),
    };
    // Another system's reason is in its own words, which are kept as the note.
    let cause = given.text("reason").and_then(|reason| reason.replace([' ', '-'], "_").parse().ok());
    let words: Vec<_> =
        given.text("reason").filter(|_| cause.is_none()).into_iter().chain(given.text("note")).collect();
    let suppression = Suppression {
        key,
        channel,
        recipient,
        cause: cause.unwrap_or(SuppressionCause::Manual),
        note: text::detail(&words.join(": ")).or_else(|| text::detail(defaults.note.as_deref()?)),
        message_id: given.read("message_id", FromStr::from_str)?,
        actor: given.text("actor").and_then(text::detail).map_or_else(|| defaults.actor.clone(), |it| (&*it).into()),
        created_at: given.read("created_at", |time| defaults.time_flags.read(time))?.unwrap_or(defaults.now),
        also: Vec::new(),
    };
    Ok(ListEntry { suppression, unconfirmed: given.read("unconfirmed", yes_or_no)?.unwrap_or(false) })
}

/// A list of national numbers would otherwise be read as other countries' numbers, and suppress nobody who is on it.
fn recipient(text: &str) -> Result<Recipient, String> {
    let is_international = text::as_seen(text).contains('+') || text.starts_with("00");
    let found = Recipient::recognise(text).filter(|found| is_international || matches!(found, Recipient::Email(_)));
    let expected = "is not an email address, or a phone number with + and its country code";
    found.ok_or_else(|| format!("{:?} {expected}", text::tidy(text, 60)))
}

fn channel(word: &str) -> Result<Option<Channel>, String> {
    match word.to_lowercase().as_str() {
        "any" | "all" | "every channel" => Ok(None),
        _ => word.parse().map(Some).map_err(|expected| format!("{expected}, or any")),
    }
}
