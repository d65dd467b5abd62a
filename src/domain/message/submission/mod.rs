//! A message as an application hands it over, before any check.

pub(crate) mod empty;
mod fallback;
mod field_error;
pub(crate) mod json;
pub(crate) mod numbers;

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use base64::read::DecoderReader;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use self::empty::or_default;
pub use self::fallback::Fallback;
pub use self::field_error::FieldError;
pub(crate) use self::json::from_json;
use crate::domain::message::rendering::Stage;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority};

/// A message to send. It needs a channel, a recipient and some content.
///
/// ```
/// use remito::{Channel, NewMessage, Priority};
///
/// let mut notice = NewMessage::text(Channel::Whatsapp, "+525500000101", "Court 2 is yours at 18:00");
/// notice.external_id = Some("booking-812".into());
/// notice.priority = Priority::High;
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(
    description = "A message to send. It needs a channel, a recipient and one of `text`, `html`, `template`, `attachments` or `media`."
)]
#[schema(examples(json!({"channel": "email", "to": "ana@example.com", "subject": "Your booking", "text": "Court 2 is yours"})))]
#[non_exhaustive]
pub struct NewMessage {
    /// How it travels.
    pub channel: Channel,
    /// One email address, with or without a name, or one phone number with its country code.
    #[schema(example = "Ana Núñez <ana@example.com>")]
    pub to: String,
    /// The sender, in place of the provider's configured one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Where replies to an email go: one address, or several with commas between them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// Addresses that get a visible copy. Their fate never changes the message's state.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub cc: Vec<String>,
    /// Addresses that get a hidden copy.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub bcc: Vec<String>,
    /// An email's subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The plain-text body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// An email's HTML body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// Extra mail headers. None may name a recipient.
    #[serde(default, deserialize_with = "empty::headers", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(nullable)]
    pub headers: BTreeMap<String, String>,
    /// Files to attach.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub attachments: Vec<Attachment>,
    /// Images and documents for MMS, at most 10, or for WhatsApp, one. The provider fetches them.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub media: Vec<Media>,
    /// Labels for the provider's own statistics. At most 10, each of up to 128 ASCII characters.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub tags: Vec<String>,
    /// False turns off the provider's tracking of opens and clicks. True leaves it as the provider has it.
    #[serde(default = "empty::yes", deserialize_with = "empty::or_yes", skip_serializing_if = "bool::clone")]
    #[schema(nullable)]
    pub tracking: bool,
    /// Fields to merge into a provider's request, under that provider's name in the settings. At most 16 KB.
    #[serde(default, deserialize_with = "empty::object", skip_serializing_if = "Map::is_empty")]
    #[serde(serialize_with = "numbers::serialize")]
    #[schema(value_type = Option<Object>)]
    pub provider_options: Map<String, Value>,
    /// One of Remito's template files or, if none has its name, a template that the provider holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Template>,
    #[serde(skip)]
    pub(crate) stage: Stage,
    /// Which queue it waits in.
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Priority>)]
    pub priority: Priority,
    /// It is not sent before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub send_at: Option<Timestamp>,
    /// It is not sent after this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Your own reference, such as an order number, to trace or cancel by. At most 255 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    /// A label that the messages of one mailing share, to count, list or cancel them by. At most 255 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// Names optional mail, such as `reminders`, which the recipient may leave by a link in an email's headers. At most
    /// 100 bytes, and its letter case does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list: Option<String>,
    /// Nobody can read its content through Remito, which removes it when the message closes. So it cannot be replayed
    /// or resent.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    #[schema(nullable)]
    pub sensitive: bool,
    /// Makes a repeat of this submission harmless. At most 255 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Anything that you want back in callbacks. It never reaches the provider. At most 16 KB.
    #[serde(default, deserialize_with = "empty::object", skip_serializing_if = "Map::is_empty")]
    #[serde(serialize_with = "numbers::serialize")]
    #[schema(value_type = Option<Object>)]
    pub metadata: Map<String, Value>,
    /// A W3C `traceparent`, whose trace its sending continues. A malformed one is ignored, and a repeat may have another.
    #[serde(default, deserialize_with = "empty::text_or_nothing", skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Also cancels your waiting messages that have a `send_at` and the same `external_id` and recipient.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    #[schema(nullable)]
    pub replace: bool,
    /// Up to 3 further messages, each sent only if the one before it fails or has not arrived in time.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub fallback: Vec<Fallback>,
}

impl NewMessage {
    /// A message with no content yet.
    pub fn new(channel: Channel, to: impl Into<String>) -> Self {
        Self {
            channel,
            to: to.into(),
            from: None,
            reply_to: None,
            cc: Vec::new(),
            bcc: Vec::new(),
            subject: None,
            text: None,
            html: None,
            headers: BTreeMap::new(),
            attachments: Vec::new(),
            media: Vec::new(),
            tags: Vec::new(),
            tracking: true,
            provider_options: Map::new(),
            template: None,
            stage: Stage::Submitted,
            priority: Priority::default(),
            send_at: None,
            expires_at: None,
            external_id: None,
            batch: None,
            list: None,
            sensitive: false,
            idempotency_key: None,
            metadata: Map::new(),
            traceparent: None,
            replace: false,
            fallback: Vec::new(),
        }
    }

    /// A message with a plain-text body.
    pub fn text(channel: Channel, to: impl Into<String>, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::new(channel, to) }
    }

    /// Text that is the same for equal messages: maps are sorted, and absent fields left out. Stored
    /// idempotency keys depend on it, so it must not change from one version to the next.
    pub(crate) fn canonical(&self) -> String {
        let mut rounded = serde_json::to_value(self).unwrap_or_default();
        // The first release's `send --batch` set no label, and its rows must still be seen as repeats.
        rounded.as_object_mut().map(|fields| fields.remove("batch"));
        rounded.as_object_mut().map(|fields| fields.remove("traceparent"));
        // The first release wrote this type for a file that was given none.
        for file in rounded.get_mut("attachments").and_then(Value::as_array_mut).into_iter().flatten() {
            file.as_object_mut().map(|file| file.entry("content_type").or_insert(ANY_BYTES.into()));
        }
        rounded.sort_all_objects();
        let templates = self.template.iter().chain(self.fallback.iter().flat_map(|step| &step.template));
        let free_form = templates.map(|template| &template.variables).chain(self.metadata.values());
        let free_form = free_form.chain(self.provider_options.values());
        free_form.flat_map(numbers::beyond_floats).fold(rounded.to_string(), |text, number| text + " " + number)
    }
}

/// A file attached to a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Attachment {
    /// The name that the recipient sees.
    pub filename: String,
    /// Its media type. If this is blank, the type is guessed from the name.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    #[schema(nullable)]
    pub content_type: String,
    /// Its bytes, in base64.
    pub content: String,
    /// Makes it an inline part, which the HTML shows as `cid:` and this ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_id: Option<String>,
}

pub(crate) const ANY_BYTES: &str = "application/octet-stream";

impl Attachment {
    /// An attachment from raw bytes.
    pub fn new(filename: impl Into<String>, content_type: impl Into<String>, bytes: &[u8]) -> Self {
        let content = BASE64_STANDARD.encode(bytes);
        Self { filename: filename.into(), content_type: content_type.into(), content, content_id: None }
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.content)
    }

    /// As [`Attachment::bytes`], with no copy of the whole in memory.
    pub(crate) fn write_bytes(&self, to: &mut impl Write) -> io::Result<u64> {
        io::copy(&mut DecoderReader::new(self.content.as_bytes(), &BASE64_STANDARD), to)
    }

    /// The number of its bytes, if its content is base64.
    pub(crate) fn size(&self) -> usize {
        self.content.trim_end_matches('=').len() * 3 / 4
    }

    /// Its media type without parameters such as `charset`.
    pub(crate) fn bare_type(&self) -> &str {
        self.content_type.split(';').next().unwrap_or_default().trim()
    }
}

/// An image or a document that the provider fetches. Remito never does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Media {
    /// Its public `https` or `http` address.
    pub url: String,
    /// The name that the recipient sees, where the channel shows one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
}

impl Media {
    /// Media with no name of its own.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), filename: None }
    }
}

/// One of Remito's template files, or a template that the provider holds, and what to fill it with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Template {
    /// The name of its folder, or else its name or ID at the provider.
    pub name: String,
    /// Its language, such as `es_MX`. WhatsApp requires it for a template of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// An object of values by name or, for a provider's template, a list of values in order.
    #[serde(default, with = "numbers", skip_serializing_if = "Value::is_null")]
    pub variables: Value,
}

impl Template {
    /// A template with no language and no variables yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), language: None, variables: Value::Null }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attachment_is_the_same_read_in_pieces_as_whole() {
        // The reader takes 1,024 characters at a time.
        for length in [0, 4, 1020, 1024, 2048] {
            for ending in
                ["", "QQ==", "QUI=", "QUJD", "QQ", "QUI", "Q", "QR==", "QQ==QUJD", "====", "QU D", "QUJ\u{e9}"]
            {
                let content = "QUJD".repeat(length / 4) + ending;
                let (file, mut read) = (Attachment { content, ..Attachment::new("a.pdf", "", b"") }, Vec::new());
                let in_pieces = file.write_bytes(&mut read).ok().map(|_| (file.size(), read));
                assert_eq!(in_pieces, file.bytes().ok().map(|bytes| (bytes.len(), bytes)), "{length} and {ending:?}");
            }
        }
    }
}
