//! The request that sends a message to a gateway, and where its answer has the correlation ID.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::connection::header_name;
use super::field_path::FieldPath;
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::message::needs::{Abilities, Need, Needs};
use crate::domain::message::submission::numbers::Exact;
use crate::domain::vocabulary::Channel;
use crate::providers::http::Answer;
use crate::providers::{Outgoing, Setup};

/// Each field of a request: its name in `send.fields`, its usual path, and what cannot be carried
/// without it.
const FIELDS: [(&str, &str, Option<Need>); 15] = [
    ("reference", "reference", None),
    ("channel", "channel", None),
    ("to", "to", None),
    ("from", "from", Some(Need::OwnSender)),
    ("reply_to", "reply_to", Some(Need::ReplyTo)),
    ("cc", "cc", Some(Need::Copies)),
    ("bcc", "bcc", Some(Need::Copies)),
    ("subject", "subject", Some(Need::Subject)),
    ("text", "text", None),
    ("html", "html", Some(Need::Html)),
    ("headers", "headers", Some(Need::Headers)),
    ("attachments", "attachments", Some(Need::Attachments)),
    ("template_name", "template.name", Some(Need::Template)),
    ("template_language", "template.language", None),
    ("template_variables", "template.variables", Some(Need::ListedVariables)),
];

/// The `send` table.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Keys {
    path: String,
    channels: Option<List<Channel>>,
    /// The gateway's words for the channels.
    channel_names: BTreeMap<Channel, String>,
    fields: BTreeMap<String, FieldPath>,
    attachment_fields: AttachmentFields,
    /// What every request has besides.
    constants: Map<String, Value>,
    idempotency_header: String,
    correlation_id: FieldPath,
    correlation_header: String,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            path: "/v1/messages".to_owned(),
            channels: None,
            channel_names: BTreeMap::new(),
            fields: BTreeMap::new(),
            attachment_fields: AttachmentFields::default(),
            constants: Map::new(),
            idempotency_header: "idempotency-key".to_owned(),
            correlation_id: "correlation_id".into(),
            correlation_header: "x-correlation-id".to_owned(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AttachmentFields {
    filename: FieldPath,
    content_type: FieldPath,
    content: FieldPath,
}

impl Default for AttachmentFields {
    fn default() -> Self {
        Self { filename: "filename".into(), content_type: "content_type".into(), content: "content".into() }
    }
}

pub(super) struct SendMapping {
    url: String,
    /// With a path for every one of [`FIELDS`].
    keys: Keys,
    idempotency_header: HeaderName,
    from: Option<String>,
}

impl SendMapping {
    pub(super) fn new(setup: &Setup<'_>, base_url: &HttpUrl, mut keys: Keys) -> Result<Self, ConfigError> {
        for (name, usual_path, _) in FIELDS {
            keys.fields.entry(name.to_owned()).or_insert_with(|| usual_path.into());
        }
        let mapping = Self {
            url: super::url_of(setup, "send.path", base_url, &keys.path)?,
            idempotency_header: header_name(setup, "send.idempotency_header", &keys.idempotency_header)?,
            from: setup.config.shared.from.clone(),
            keys,
        };
        mapping.fault().map_or(Ok(mapping), |(key, problem)| Err(setup.config.fault(&format!("send.{key}"), problem)))
    }

    /// The first key that is unknown, or that would lose part of a message.
    fn fault(&self) -> Option<(String, String)> {
        let fields = &self.keys.fields;
        if self.keys.attachment_fields.content.is_empty() {
            return Some(("attachment_fields.content".to_owned(), "must not be empty".to_owned()));
        }
        fields.iter().find_map(|(name, path)| {
            let essential = matches!(name.as_str(), "to" | "text") || name == "from" && self.from.is_some();
            let problem = if !FIELDS.iter().any(|(known, ..)| known == name) {
                format!("unknown field, expected one of {}", FIELDS.map(|(known, ..)| known).join(", "))
            } else if essential && path.is_empty() {
                "must not be empty".to_owned()
            } else {
                let (other, _) = fields.iter().find(|(other, theirs)| *other != name && path.collides_with(theirs))?;
                format!("takes the place of {other}; give one of them another path, or \"\" if the gateway lacks it")
            };
            Some((format!("fields.{name}"), problem))
        })
    }

    fn carries(&self, field: &str) -> bool {
        self.keys.fields.get(field).is_some_and(|path| !path.is_empty())
    }

    pub(super) fn carries_reference(&self) -> bool {
        self.carries("reference")
    }

    pub(super) fn abilities(&self) -> Abilities {
        let lacking = FIELDS.into_iter().filter(|(name, ..)| !self.carries(name)).filter_map(|(.., need)| need);
        let unnamed = (!self.carries("template_variables")).then_some(Need::NamedVariables);
        let lacking: Needs = lacking.chain(unnamed).collect();
        Abilities::new(self.channels(), Needs(Needs::EVERYTHING.0 & !lacking.0))
    }

    fn channels(&self) -> &'static [Channel] {
        use Channel::{Email, Sms, Whatsapp};
        let listed = |channel| self.keys.channels.as_ref().is_none_or(|channels| channels.contains(&channel));
        match [Email, Whatsapp, Sms].map(listed) {
            [true, true, true] => Channel::ALL,
            [true, true, false] => &[Email, Whatsapp],
            [true, false, true] => &[Email, Sms],
            [true, false, false] => &[Email],
            [false, true, true] => &[Whatsapp, Sms],
            [false, true, false] => &[Whatsapp],
            [false, false, true] => &[Sms],
            [false, false, false] => &[],
        }
    }

    pub(super) fn request(&self, client: &Client, message: &Outgoing) -> RequestBuilder {
        let mut body = Value::Object(self.keys.constants.clone());
        for (name, path) in &self.keys.fields {
            path.write(&mut body, self.value_of(name, message));
        }
        client.post(&self.url).header(&self.idempotency_header, &message.idempotency_key).json(&Exact(&body))
    }

    /// `Null` for what the message does not have.
    fn value_of(&self, field: &str, message: &Outgoing) -> Value {
        let content = &message.content;
        let template = content.template.as_ref();
        match field {
            "reference" => json!(message.id),
            "channel" => {
                self.keys.channel_names.get(&message.channel).map_or(message.channel.as_str(), String::as_str).into()
            }
            "to" => message.to.to_string().into(),
            "from" => json!(content.from.as_ref().or(self.from.as_ref())),
            "reply_to" => json!(content.reply_to.written()),
            "cc" if !content.cc.is_empty() => json!(content.cc),
            "bcc" if !content.bcc.is_empty() => json!(content.bcc),
            "subject" => json!(content.subject),
            "text" => json!(content.text),
            "html" => json!(content.html),
            "headers" if !content.headers.is_empty() => json!(content.headers),
            "attachments" if !content.attachments.is_empty() => self.attachments(message),
            "template_name" => json!(template.map(|template| &template.name)),
            "template_language" => json!(template.map(|template| &template.language)),
            "template_variables" => json!(template.map(|template| &template.variables)),
            _ => Value::Null,
        }
    }

    fn attachments(&self, message: &Outgoing) -> Value {
        let paths = &self.keys.attachment_fields;
        Value::from_iter(message.content.attachments.iter().map(|file| {
            let mut written = Value::Null;
            paths.filename.write(&mut written, file.filename.as_str().into());
            paths.content_type.write(&mut written, file.content_type.as_str().into());
            paths.content.write(&mut written, file.content.as_str().into());
            written
        }))
    }

    pub(super) fn correlation_id(&self, answer: &Answer) -> Option<String> {
        let in_header = || answer.header(&self.keys.correlation_header).map(str::to_owned);
        self.keys.correlation_id.word_in(&answer.json()).or_else(in_header)
    }
}
