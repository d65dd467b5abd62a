//! How a gateway reports a message's status, in a webhook or in the answer to a lookup.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::field_path::FieldPath;
use super::inbound;
use crate::config::List;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::vocabulary::{Channel, words};
use crate::providers::json::{tree, unparsed_elements};
use crate::providers::{Item, code};

/// Usual names for events that have no meaning here.
const NOTES: &str = "accepted queued sent open opened click clicked read unsubscribed";

words! {
    /// The keys of a `fields` table.
    pub(super) enum Field {
        Status = "status",
        CorrelationId = "correlation_id",
        Reference = "reference",
        Recipient = "recipient",
        Bounce = "bounce",
        Detail = "detail",
        EventId = "event_id",
        // The rest are a reply's.
        Id = "id",
        Channel = "channel",
        From = "from",
        To = "to",
        Text = "text",
        Button = "button",
        SentAt = "sent_at",
    }
}

words! {
    /// The keys of a `statuses` table.
    pub(super) enum Meaning {
        Queued = "queued",
        Deferred = "deferred",
        Delivered = "delivered",
        /// Delivered too.
        Read = "read",
        /// Soft, unless the `bounce` field is `hard` or one of the words for a hard bounce.
        Bounced = "bounced",
        HardBounce = "hard_bounce",
        Complained = "complained",
        NotFound = "not_found",
        Reply = "reply",
    }
}

pub(super) type Fields = BTreeMap<Field, FieldPath>;
pub(super) type Statuses = BTreeMap<Meaning, List<String>>;

/// Where a report has each field, and what its status words mean.
pub(super) struct StatusMapping {
    fields: Fields,
    statuses: Statuses,
}

impl StatusMapping {
    /// Each field that is not mapped has its own name, after `prefix`. The usual words apply only
    /// if none are mapped, since the same word may mean something else to another gateway.
    pub(super) fn new(mut fields: Fields, prefix: &str, statuses: Statuses, usual_words: &[(Meaning, &str)]) -> Self {
        for field in Field::ALL {
            fields.entry(*field).or_insert_with(|| format!("{prefix}{field}").into());
        }
        let usual = usual_words.iter().map(|(meaning, word)| (*meaning, List(vec![(*word).to_owned()])));
        Self { fields, statuses: if statuses.is_empty() { usual.collect() } else { statuses } }
    }

    fn word(&self, field: Field, report: &Value) -> Option<String> {
        self.fields.get(&field)?.word_in(report)
    }

    pub(super) fn meaning(&self, field: Field, report: &Value) -> Option<Meaning> {
        let word = self.word(field, report)?;
        // From the end, so that a word listed for both kinds of bounce is hard.
        self.statuses.iter().rev().find(|(_, words)| words.contains(&word)).map(|(meaning, _)| *meaning)
    }

    /// `None` without a status. One that has no meaning is a note.
    pub(super) fn receipt(&self, report: &Value) -> Option<Receipt> {
        let word = |field| self.word(field, report);
        let (status, detail) = (word(Field::Status)?, word(Field::Detail).unwrap_or_default());
        let says_hard = word(Field::Bounce).is_some_and(|kind| kind == "hard")
            || self.meaning(Field::Bounce, report) == Some(Meaning::HardBounce);
        // A status that has a meaning is a word from the settings. Any other could be anything.
        let named = |kind| Receipt::new(kind).with_code(&status);
        let class = word(Field::Bounce).unwrap_or_default();
        let receipt = match self.meaning(Field::Status, report) {
            Some(Meaning::Queued) => named(ReceiptKind::InTransit),
            Some(Meaning::Deferred) => named(ReceiptKind::Deferred).explained_by(&class).explained_by(&detail),
            Some(Meaning::Delivered) => named(ReceiptKind::Delivered),
            Some(Meaning::Read) => Receipt::new(ReceiptKind::Delivered).with_code("read"),
            Some(Meaning::Bounced) if !says_hard => {
                Receipt::bounce(BounceClass::Temporary, &format!("{detail} {class}"), &status)
            }
            // The protocol keeps `hard` for a recipient who does not exist.
            Some(Meaning::Bounced | Meaning::HardBounce) => {
                Receipt::bounce(BounceClass::NoSuchRecipient, &detail, &status)
            }
            Some(Meaning::Complained) => named(ReceiptKind::Complained),
            Some(Meaning::NotFound | Meaning::Reply) | None => Receipt::new(ReceiptKind::Note)
                .with_code(code::known(NOTES, status.strip_prefix("message.").unwrap_or(&status))),
        };
        let kind = receipt.kind;
        let receipt = receipt
            .with_correlation_id(word(Field::CorrelationId).as_deref())
            .with_message_id(word(Field::Reference).as_deref())
            .with_recipient(word(Field::Recipient).as_deref())
            .with_event_id(word(Field::EventId).as_deref());
        Some(receipt.with_detail(&if kind == ReceiptKind::Note { format!("{status} {detail}") } else { detail }))
    }
}

/// The `webhook` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WebhookSettings {
    /// Where the event or the list of them is, if it is not the whole body.
    events: FieldPath,
    fields: Fields,
    statuses: Statuses,
}

pub(super) struct WebhookMapping {
    events: FieldPath,
    report: StatusMapping,
    channel_names: BTreeMap<Channel, String>,
}

impl WebhookMapping {
    pub(super) fn new(mut settings: WebhookSettings, channel_names: BTreeMap<Channel, String>) -> Self {
        settings.fields.entry(Field::Status).or_insert_with(|| "type".into());
        settings.fields.entry(Field::EventId).or_insert_with(|| "timestamp".into());
        settings.fields.entry(Field::SentAt).or_insert_with(|| "timestamp".into());
        let usual_words = [
            (Meaning::Delivered, "message.delivered"),
            (Meaning::Bounced, "message.bounced"),
            (Meaning::Deferred, "message.deferred"),
            (Meaning::Complained, "message.complained"),
            (Meaning::Reply, "reply.received"),
        ];
        Self {
            events: settings.events,
            report: StatusMapping::new(settings.fields, "data.", settings.statuses, &usual_words),
            channel_names,
        }
    }

    pub(super) fn items(&self, body: &str) -> Vec<Item> {
        let events = unparsed_elements(self.events.unparsed_in(body).unwrap_or(body));
        events.into_iter().map(|event| self.item(event)).collect()
    }

    fn item(&self, raw: &str) -> Item {
        let event = tree(raw).unwrap_or_default();
        match self.report.meaning(Field::Status, &event) {
            Some(Meaning::Reply) => {
                Item::of_reply(inbound::reply(|field| self.report.word(field, &event), &self.channel_names), raw)
            }
            _ => Item::of(self.report.receipt(&event), raw),
        }
    }
}
