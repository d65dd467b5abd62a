//! The request that sends a message to a gateway, and where its answer has the correlation ID.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::connection::header_name;
use super::field_path::FieldPath;
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::message::needs::{Abilities, Need, Needs};
use crate::domain::message::provider_options::ReservedFields;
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

/// As [`FIELDS`], but each gives way where the settings have another use for its usual path.
const OPTIONAL_FIELDS: [(&str, &str, Option<Need>); 3] = [
    ("media", "media", Some(Need::Media)),
    ("tags", "tags", Some(Need::Tags)),
    ("tracking", "tracking", Some(Need::NoTracking)),
];

/// The name in `send.fields` of the object into which options are merged. Unless it is mapped, that is the body.
const OPTIONS: &str = "provider_options";

/// The `send` table.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SendSettings {
    path: String,
    channels: Option<List<Channel>>,
    /// The gateway's words for the channels.
    pub(super) channel_names: BTreeMap<Channel, String>,
    fields: BTreeMap<String, FieldPath>,
    attachment_fields: AttachmentFields,
    /// What every request has besides.
    constants: Map<String, Value>,
    idempotency_header: String,
    correlation_id: FieldPath,
    correlation_header: String,
}

impl Default for SendSettings {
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
    content_id: Option<FieldPath>,
}

impl AttachmentFields {
    fn has_another_use_for(&self, path: &FieldPath) -> bool {
        [&self.filename, &self.content_type, &self.content].into_iter().any(|theirs| path.collides_with(theirs))
    }

    fn content_id(&self) -> FieldPath {
        let usual = || Some("content_id".into()).filter(|usual| !self.has_another_use_for(usual));
        self.content_id.clone().or_else(usual).unwrap_or_default()
    }
}

impl Default for AttachmentFields {
    fn default() -> Self {
        Self {
            filename: "filename".into(),
            content_type: "content_type".into(),
            content: "content".into(),
            content_id: None,
        }
    }
}

pub(super) struct SendMapping {
    url: Url,
    /// With a path for every one of [`FIELDS`] and [`OPTIONAL_FIELDS`].
    settings: SendSettings,
    idempotency_header: HeaderName,
    from: Option<String>,
}

impl SendMapping {
    pub(super) fn new(setup: &Setup<'_>, base_url: &HttpUrl, mut settings: SendSettings) -> Result<Self, ConfigError> {
        for (name, usual_path, _) in FIELDS {
            settings.fields.entry(name.to_owned()).or_insert_with(|| usual_path.into());
        }
        for (name, usual_path, _) in OPTIONAL_FIELDS {
            let usual = FieldPath::from(usual_path);
            let is_taken = settings.constants.contains_key(usual_path)
                || settings.fields.values().any(|path| path.collides_with(&usual));
            settings.fields.entry(name.to_owned()).or_insert(if is_taken { FieldPath::default() } else { usual });
        }
        // A body that is a list has no place for options.
        if settings.fields.values().any(|path| !path.is_empty() && path.names().is_empty()) {
            settings.fields.entry(OPTIONS.to_owned()).or_default();
        }
        let url = super::url_of(setup, "send.path", base_url, &settings.path)?;
        let mapping = Self {
            url: url.parse().map_err(|error| setup.config.fault("send.path", error))?,
            idempotency_header: header_name(setup, "send.idempotency_header", &settings.idempotency_header)?,
            from: setup.config.shared.from.clone(),
            settings,
        };
        mapping.fault().map_or(Ok(mapping), |(key, problem)| Err(setup.config.fault(&format!("send.{key}"), problem)))
    }

    /// The first key that is unknown, or that would lose part of a message.
    fn fault(&self) -> Option<(String, String)> {
        let (fields, of_attachments) = (&self.settings.fields, &self.settings.attachment_fields);
        if of_attachments.content.is_empty() {
            return Some(("attachment_fields.content".to_owned(), "must not be empty".to_owned()));
        }
        if of_attachments.has_another_use_for(&of_attachments.content_id()) {
            return Some(("attachment_fields.content_id".to_owned(), "takes the place of another field".to_owned()));
        }
        let known: Vec<_> = FIELDS.iter().chain(&OPTIONAL_FIELDS).map(|(name, ..)| *name).chain([OPTIONS]).collect();
        fields.iter().find_map(|(name, path)| {
            let essential = matches!(name.as_str(), "to" | "text") || name == "from" && self.from.is_some();
            let problem = if !known.contains(&name.as_str()) {
                format!("unknown field, expected one of {}", known.join(", "))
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
        self.settings.fields.get(field).is_some_and(|path| !path.is_empty())
    }

    pub(super) fn carries_reference(&self) -> bool {
        self.carries("reference")
    }

    pub(super) fn abilities(&self) -> Abilities {
        let lacking = FIELDS
            .into_iter()
            .chain(OPTIONAL_FIELDS)
            .filter(|(name, ..)| !self.carries(name))
            .filter_map(|(.., need)| need);
        let unnamed = (!self.carries("template_variables")).then_some(Need::NamedVariables);
        let no_inline = !self.carries("attachments") || self.settings.attachment_fields.content_id().is_empty();
        let lacking: Needs = lacking.chain(unnamed).chain(no_inline.then_some(Need::InlineParts)).collect();
        let carries = Needs(Needs::EVERYTHING.0 & !lacking.0);
        Abilities { reserved_fields: self.reserved_fields(), ..Abilities::new(self.channels(), carries) }
    }

    /// Where options are merged, with the empty path for the body itself. `None` if the gateway takes none.
    fn place_of_options(&self) -> Option<FieldPath> {
        match self.settings.fields.get(OPTIONS) {
            None => Some(FieldPath::default()),
            Some(path) => (!path.is_empty()).then(|| path.clone()),
        }
    }

    /// Every mapped field, and every constant, since one may name the sender or where events go.
    fn reserved_fields(&self) -> Option<ReservedFields> {
        let place = self.place_of_options()?;
        let place: Vec<_> = place.steps().collect();
        let mapped = self.settings.fields.iter().filter(|(name, _)| *name != OPTIONS).map(|(_, path)| path.names());
        let paths = mapped.chain(leaves(&self.settings.constants));
        // A reserved path cannot spell a dot or a bracket in a name, so it covers all that start as that name does.
        let step =
            |name: &&str| name.split_once(['.', '[']).map_or((*name).to_owned(), |(start, _)| format!("{start}*"));
        let within = paths.filter_map(|path| {
            let below = path.strip_prefix(&place[..]).filter(|below| !below.is_empty())?;
            Some(below.iter().map(step).collect::<Vec<_>>().join("."))
        });
        Some(within.collect())
    }

    fn channels(&self) -> &'static [Channel] {
        use Channel::{Email, Sms, Whatsapp};
        let listed = |channel| self.settings.channels.as_ref().is_none_or(|channels| channels.contains(&channel));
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
        let mut body = Value::Object(self.settings.constants.clone());
        for (name, path) in &self.settings.fields {
            path.write(&mut body, self.value_of(name, message));
        }
        if let Some(place) = self.place_of_options() {
            place.merge(&mut body, &message.options);
        }
        client.post(self.url.clone()).header(&self.idempotency_header, &message.idempotency_key).json(&Exact(&body))
    }

    /// `Null` for what the message does not have.
    fn value_of(&self, field: &str, message: &Outgoing) -> Value {
        let content = &message.content;
        let template = content.template.as_ref();
        match field {
            "reference" => json!(message.id),
            "channel" => self
                .settings
                .channel_names
                .get(&message.channel)
                .map_or(message.channel.as_str(), String::as_str)
                .into(),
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
            "media" if !content.media.is_empty() => json!(content.media),
            "tags" if !content.tags.is_empty() => json!(content.tags),
            "tracking" if content.untracked => false.into(),
            "template_name" => json!(template.map(|template| &template.name)),
            "template_language" => json!(template.map(|template| &template.language)),
            "template_variables" => json!(template.map(|template| &template.variables)),
            _ => Value::Null,
        }
    }

    fn attachments(&self, message: &Outgoing) -> Value {
        let paths = &self.settings.attachment_fields;
        let content_id = paths.content_id();
        Value::from_iter(message.content.attachments.iter().map(|file| {
            let mut written = Value::Null;
            paths.filename.write(&mut written, file.filename.as_str().into());
            paths.content_type.write(&mut written, file.content_type.as_str().into());
            paths.content.write(&mut written, file.content.as_str().into());
            content_id.write(&mut written, json!(file.content_id));
            written
        }))
    }

    pub(super) fn correlation_id(&self, answer: &Answer) -> Option<String> {
        let in_header = || answer.header(&self.settings.correlation_header).map(str::to_owned);
        self.settings.correlation_id.word_in(&answer.json()).or_else(in_header)
    }
}

/// The names that lead to each value that is not an object.
fn leaves(fields: &Map<String, Value>) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    for (name, value) in fields {
        let below = value.as_object().map_or_else(|| vec![Vec::new()], leaves);
        paths.extend(below.into_iter().map(|below| [vec![name.as_str()], below].concat()));
    }
    paths
}
