//! What a checked message says, and the checks on its form that need no configuration.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::domain::message::address::Mailbox;
use crate::domain::message::submission::json::RESERVED_NAME;
use crate::domain::message::submission::numbers::Exact;
use crate::domain::message::submission::{Attachment, FieldError, NewMessage, Template};
use crate::domain::vocabulary::Channel;

pub(crate) const LARGEST_MESSAGE: usize = 30 * 1024 * 1024;
pub(crate) const TOO_LARGE: &str = "a message must be at most 30 MB";
pub(crate) const LONGEST_KEY: usize = 255;
const LARGEST_METADATA: usize = 16 * 1024;
pub(crate) const LONGEST_RECIPIENT: usize = 998;
const MOST_COPIES: usize = 100;

/// Headers that would add a recipient whom no filter has seen.
const RECIPIENT_HEADERS: [&str; 8] =
    ["to", "cc", "bcc", "resent-to", "resent-cc", "resent-bcc", "apparently-to", "x-smtpapi"];
/// Headers that have a field of their own, or that describe how the body is built.
const STRUCTURAL_HEADERS: [&str; 6] =
    ["from", "subject", "reply-to", "content-type", "content-transfer-encoding", "mime-version"];

/// Everything that a provider needs besides the recipient. Retention removes it as one piece.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize), serde(default))]
pub(crate) struct Content {
    /// A mailbox for email; a number or sender ID otherwise.
    pub(crate) from: Option<String>,
    pub(crate) reply_to: Option<Mailbox>,
    pub(crate) cc: Vec<Mailbox>,
    pub(crate) bcc: Vec<Mailbox>,
    pub(crate) subject: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) html: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) template: Option<Template>,
}

impl Content {
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Mailbox> {
        self.cc.iter().chain(&self.bcc)
    }

    /// A submission that says the same.
    pub(crate) fn addressed(self, channel: Channel, to: String) -> NewMessage {
        NewMessage {
            from: self.from,
            reply_to: self.reply_to.map(String::from),
            cc: self.cc.into_iter().map(String::from).collect(),
            bcc: self.bcc.into_iter().map(String::from).collect(),
            subject: self.subject,
            text: self.text,
            html: self.html,
            headers: self.headers,
            attachments: self.attachments,
            template: self.template,
            ..NewMessage::new(channel, to)
        }
    }
}

/// Refuses a message that is malformed whatever the configuration, and treats blank optional
/// fields as absent.
pub(crate) fn well_formed(mut message: NewMessage) -> Result<NewMessage, FieldError> {
    let m = &mut message;
    for field in [&mut m.from, &mut m.reply_to, &mut m.subject, &mut m.text, &mut m.html] {
        field.take_if(|text| text.trim().is_empty());
    }
    for field in [&mut m.external_id, &mut m.idempotency_key] {
        *field = field.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    }
    for attachment in &mut m.attachments {
        // base64(1) and MIME libraries wrap their lines.
        if attachment.content.contains(['\r', '\n']) {
            attachment.content.retain(|c| c != '\r' && c != '\n');
        }
    }
    check_addressing(&message)?;
    check_body(&message)?;
    check_headers(&message.headers)?;
    check_attachments(&message.attachments)?;
    check_references(&message)?;
    Ok(message)
}

fn require(holds: bool, field: &str, problem: &str) -> Result<(), FieldError> {
    if holds { Ok(()) } else { Err(FieldError::new(field, problem)) }
}

fn no_nul(field: &str, text: &str) -> Result<(), FieldError> {
    require(!text.contains('\0'), field, "must not contain a NUL character")
}

fn one_line(field: &str, text: &str) -> Result<(), FieldError> {
    no_nul(field, text)?;
    require(!text.contains(['\r', '\n']), field, "must not contain a line break")
}

fn short_line(field: &str, text: &str, longest: usize) -> Result<(), FieldError> {
    if text.len() > longest {
        return Err(FieldError::new(field, format!("must be at most {longest} bytes")));
    }
    one_line(field, text)
}

/// A short value that must be given, such as an external ID or a reason, less surrounding space.
pub(crate) fn required_line<'a>(field: &str, text: &'a str) -> Result<&'a str, FieldError> {
    let text = text.trim();
    require(!text.is_empty(), field, "is required")?;
    short_line(field, text, LONGEST_KEY).map(|()| text)
}

/// Refuses free-form JSON that could not be stored and read back.
fn storable(field: &str, value: &Value) -> Result<(), FieldError> {
    match value {
        Value::String(text) => no_nul(field, text),
        Value::Array(items) => items.iter().try_for_each(|item| storable(field, item)),
        Value::Object(fields) => storable_fields(field, fields),
        _ => Ok(()),
    }
}

fn storable_fields(field: &str, fields: &Map<String, Value>) -> Result<(), FieldError> {
    fields.iter().try_for_each(|(name, value)| {
        no_nul(field, name)?;
        require(name != RESERVED_NAME, field, "must not use a name that the JSON reader reserves")?;
        storable(field, value)
    })
}

fn check_addressing(m: &NewMessage) -> Result<(), FieldError> {
    require(!m.to.trim().is_empty(), "to", "is required")?;
    short_line("to", m.to.trim(), LONGEST_RECIPIENT)?;
    for (field, text) in [("from", &m.from), ("reply_to", &m.reply_to)] {
        short_line(field, text.as_deref().unwrap_or_default().trim(), LONGEST_RECIPIENT)?;
    }
    for (field, copies) in [("cc", &m.cc), ("bcc", &m.bcc)] {
        if copies.len() > MOST_COPIES {
            return Err(FieldError::new(field, format!("must have at most {MOST_COPIES} addresses")));
        }
        for (index, copy) in copies.iter().enumerate() {
            short_line(&format!("{field}[{index}]"), copy.trim(), LONGEST_RECIPIENT)?;
        }
    }
    for (field, given) in [("cc", !m.cc.is_empty()), ("bcc", !m.bcc.is_empty()), ("reply_to", m.reply_to.is_some())] {
        require(m.channel == Channel::Email || !given, field, "is for email only")?;
    }
    Ok(())
}

fn check_body(m: &NewMessage) -> Result<(), FieldError> {
    let has_content = m.text.is_some() || m.html.is_some() || m.template.is_some() || !m.attachments.is_empty();
    require(has_content, "text", "some content is required: text, html, template or attachments")?;
    one_line("subject", m.subject.as_deref().unwrap_or_default())?;
    no_nul("text", m.text.as_deref().unwrap_or_default())?;
    no_nul("html", m.html.as_deref().unwrap_or_default())?;
    let Some(template) = &m.template else { return Ok(()) };
    require(!template.name.trim().is_empty(), "template.name", "is required")?;
    short_line("template.name", &template.name, 512)?;
    short_line("template.language", template.language.as_deref().unwrap_or_default(), 35)?;
    let variables = &template.variables;
    let shaped = variables.is_null() || variables.is_array() || variables.is_object();
    require(shaped, "template.variables", "must be a list or an object")?;
    storable("template.variables", variables)
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), FieldError> {
    for (name, value) in headers {
        let printable = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':');
        let named = printable && (1..=76).contains(&name.len());
        require(named, "headers", "a name must be 1 to 76 printable ASCII characters, with no space or colon")?;
        let field = format!("headers.{name}");
        let lower = name.to_ascii_lowercase();
        require(!RECIPIENT_HEADERS.contains(&lower.as_str()), &field, "must not name recipients; use to, cc or bcc")?;
        require(!STRUCTURAL_HEADERS.contains(&lower.as_str()), &field, "is set from the message's own fields")?;
        one_line(&field, value)?;
    }
    Ok(())
}

fn check_attachments(attachments: &[Attachment]) -> Result<(), FieldError> {
    for (index, attachment) in attachments.iter().enumerate() {
        let field = |name: &str| format!("attachments[{index}].{name}");
        require(!attachment.filename.trim().is_empty(), &field("filename"), "is required")?;
        short_line(&field("filename"), &attachment.filename, LONGEST_KEY)?;
        short_line(&field("content_type"), &attachment.content_type, LONGEST_KEY)?;
        let media_type = lettre::message::header::ContentType::parse(&attachment.content_type);
        require(media_type.is_ok(), &field("content_type"), "must be a media type, such as application/pdf")?;
        require(attachment.bytes().is_ok(), &field("content"), "must be base64")?;
    }
    Ok(())
}

fn check_references(m: &NewMessage) -> Result<(), FieldError> {
    short_line("external_id", m.external_id.as_deref().unwrap_or_default(), LONGEST_KEY)?;
    short_line("idempotency_key", m.idempotency_key.as_deref().unwrap_or_default(), LONGEST_KEY)?;
    if let (Some(send_at), Some(expires_at)) = (m.send_at, m.expires_at) {
        require(send_at < expires_at, "expires_at", "must be later than send_at")?;
    }
    require(!m.replace || m.external_id.is_some(), "external_id", "is required to replace")?;
    check_metadata(&m.metadata)
}

pub(crate) fn check_metadata(metadata: &Map<String, Value>) -> Result<(), FieldError> {
    if metadata.is_empty() {
        return Ok(());
    }
    let size = serde_json::to_vec(&Exact(metadata)).map_or(usize::MAX, |json| json.len());
    require(size <= LARGEST_METADATA, "metadata", "must be at most 16 KB")?;
    storable_fields("metadata", metadata)
}
