//! The checks on a submission's form that need no configuration.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::domain::ids::{BatchLabel, ListName};
use crate::domain::message::content::{LONGEST_KEY, LONGEST_RECIPIENT};
use crate::domain::message::submission::json::RESERVED_NAME;
use crate::domain::message::submission::numbers::Exact;
use crate::domain::message::submission::{Attachment, FieldError, NewMessage, empty};
use crate::domain::text::is_invisible;
use crate::domain::vocabulary::Channel;

const LARGEST_OBJECT: usize = 16 * 1024;
const MOST_COPIES: usize = 100;
const MOST_TAGS: usize = 10;
const LONGEST_TAG: usize = 128;
const LONGEST_URL: usize = 2048;

/// Headers that would add a recipient whom no filter has seen.
const RECIPIENT_HEADERS: [&str; 8] =
    ["to", "cc", "bcc", "resent-to", "resent-cc", "resent-bcc", "apparently-to", "x-smtpapi"];
/// Headers that have a field of their own, or that describe how the body is built.
const STRUCTURAL_HEADERS: [&str; 6] =
    ["from", "subject", "reply-to", "content-type", "content-transfer-encoding", "mime-version"];

/// Refuses a message that is malformed whatever the configuration, and treats blank optional
/// fields as absent.
pub(crate) fn well_formed(mut message: NewMessage) -> Result<NewMessage, FieldError> {
    let m = &mut message;
    for field in [&mut m.from, &mut m.reply_to, &mut m.subject, &mut m.text, &mut m.html] {
        field.take_if(|text| text.trim().is_empty());
    }
    for field in [&mut m.external_id, &mut m.batch, &mut m.idempotency_key] {
        *field = field.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    }
    for attachment in &mut m.attachments {
        // base64(1) and MIME libraries wrap their lines.
        if attachment.content.contains(['\r', '\n']) {
            attachment.content.retain(|c| c != '\r' && c != '\n');
        }
        // A header writes the ID in angle brackets, and a link after `cid:`.
        let bare = |id: String| id.trim().trim_start_matches("cid:").trim_matches(['<', '>']).to_owned();
        attachment.content_id = attachment.content_id.take().map(bare).filter(|id| !id.is_empty());
        attachment.content_type = attachment.content_type.trim().replacen(" ;", ";", 1);
    }
    for media in &mut m.media {
        media.url = media.url.trim().to_owned();
        media.filename.take_if(|name| name.trim().is_empty());
    }
    check_addressing(&message)?;
    check_body(&message)?;
    check_headers(&message.headers)?;
    check_attachments(&message.attachments)?;
    check_media(&message)?;
    check_tags(&mut message.tags)?;
    check_provider_options(&mut message.provider_options)?;
    check_references(&message)?;
    check_list(&mut message)?;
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

/// A label must survive a query string, in which a control character becomes a space.
pub(crate) fn batch_label(text: &str) -> Result<BatchLabel, FieldError> {
    let label = required_line("batch", text)?;
    require(!label.contains(char::is_control), "batch", "must not contain a control character")?;
    Ok(label.into())
}

/// People leave a list by its name, so two spellings that look alike must not be two lists.
pub(crate) fn list_name(text: &str) -> Result<ListName, FieldError> {
    let name = required_line("list", text)?.to_lowercase();
    short_line("list", &name, ListName::LONGEST)?;
    let is_hidden = |c: char| c.is_control() || is_invisible(c);
    require(!name.contains(is_hidden), "list", "must not contain a control or invisible character")?;
    Ok(name.as_str().into())
}

fn check_list(m: &mut NewMessage) -> Result<(), FieldError> {
    let Some(given) = m.list.take().filter(|list| !list.trim().is_empty()) else { return Ok(()) };
    m.list = Some(list_name(&given)?.to_string());
    let alone = m.cc.is_empty() && m.bcc.is_empty();
    require(alone, "list", "cannot go with cc or bcc, who would get the link that unsubscribes `to`")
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
    let has_files = !m.attachments.is_empty() || !m.media.is_empty();
    let has_content = m.text.is_some() || m.html.is_some() || m.has_template() || has_files;
    require(has_content, "text", "some content is required: text, html, template, attachments or media")?;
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

pub(crate) fn is_media_type(text: &str) -> bool {
    text.parse::<mime::Mime>().is_ok_and(|kind| kind.subtype() != "")
}

pub(crate) fn is_content_id(id: &str) -> bool {
    (1..=120).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>\"\\()".contains(&byte))
}

fn check_attachments(attachments: &[Attachment]) -> Result<(), FieldError> {
    let mut content_ids = BTreeSet::new();
    for (index, attachment) in attachments.iter().enumerate() {
        let field = |name: &str| format!("attachments[{index}].{name}");
        require(!attachment.filename.trim().is_empty(), &field("filename"), "is required")?;
        short_line(&field("filename"), &attachment.filename, LONGEST_KEY)?;
        short_line(&field("content_type"), &attachment.content_type, LONGEST_KEY)?;
        let typed = attachment.content_type.is_empty() || is_media_type(&attachment.content_type);
        require(typed, &field("content_type"), "must be a media type, such as application/pdf")?;
        require(attachment.write_bytes(&mut std::io::sink()).is_ok(), &field("content"), "must be base64")?;
        let Some(id) = &attachment.content_id else { continue };
        let form = "must be at most 120 ASCII characters, with no space, quote, backslash or bracket";
        require(is_content_id(id), &field("content_id"), form)?;
        require(content_ids.insert(id), &field("content_id"), "is also that of an earlier attachment")?;
    }
    Ok(())
}

fn check_media(m: &NewMessage) -> Result<(), FieldError> {
    let (most, limit) = match m.channel {
        Channel::Email => (0, "is for SMS and WhatsApp; give an email attachments"),
        Channel::Whatsapp => (1, "must have one entry at most, since a WhatsApp message shows one"),
        Channel::Sms => (10, "must have at most 10 entries"),
    };
    require(m.media.len() <= most, "media", limit)?;
    for (index, media) in m.media.iter().enumerate() {
        let field = |name: &str| format!("media[{index}].{name}");
        short_line(&field("url"), &media.url, LONGEST_URL)?;
        let on_the_web = url::Url::parse(&media.url).is_ok_and(|url| {
            ["https", "http"].contains(&url.scheme()) && media.url[url.scheme().len()..].starts_with("://")
        });
        let whole = on_the_web && !media.url.contains(char::is_whitespace);
        require(whole, &field("url"), "must be an https or http address, with %20 for any space")?;
        short_line(&field("filename"), media.filename.as_deref().unwrap_or_default(), LONGEST_KEY)?;
    }
    Ok(())
}

/// A tag that is given twice is kept once, since some providers refuse that.
fn check_tags(tags: &mut Vec<String>) -> Result<(), FieldError> {
    let mut kept = Vec::new();
    for (index, tag) in tags.iter().map(|tag| tag.trim().to_owned()).enumerate() {
        let plain = (1..=LONGEST_TAG).contains(&tag.len()) && tag.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        require(plain, &format!("tags[{index}]"), "must be 1 to 128 printable ASCII characters")?;
        if !kept.contains(&tag) {
            kept.push(tag);
        }
        require(kept.len() <= MOST_TAGS, "tags", "must have at most 10 entries")?;
    }
    *tags = kept;
    Ok(())
}

/// An empty entry asks for nothing, and is left out.
fn check_provider_options(options: &mut Map<String, Value>) -> Result<(), FieldError> {
    options.retain(|_, fields| empty::fields_of(fields.clone()).is_none_or(|fields| !fields.is_empty()));
    check_object("provider_options", options)?;
    let is_plain = |name: &String| name.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    let named = options.values().filter_map(Value::as_object).flat_map(Map::keys).all(is_plain);
    require(named, "provider_options", "a field's name must be printable ASCII, with no space, quote or backslash")?;
    let shaped = options.values().all(Value::is_object);
    require(shaped, "provider_options", "must hold an object under each provider's name")
}

fn check_references(m: &NewMessage) -> Result<(), FieldError> {
    short_line("external_id", m.external_id.as_deref().unwrap_or_default(), LONGEST_KEY)?;
    short_line("idempotency_key", m.idempotency_key.as_deref().unwrap_or_default(), LONGEST_KEY)?;
    m.batch.as_deref().map(batch_label).transpose()?;
    if let (Some(send_at), Some(expires_at)) = (m.send_at, m.expires_at) {
        require(send_at < expires_at, "expires_at", "must be later than send_at")?;
    }
    require(!m.replace || m.external_id.is_some(), "external_id", "is required to replace")?;
    check_object("metadata", &m.metadata)
}

/// For `metadata` and its like, which may hold anything.
pub(crate) fn check_object(field: &str, fields: &Map<String, Value>) -> Result<(), FieldError> {
    if fields.is_empty() {
        return Ok(());
    }
    let size = serde_json::to_vec(&Exact(fields)).map_or(usize::MAX, |json| json.len());
    require(size <= LARGEST_OBJECT, field, "must be at most 16 KB")?;
    storable_fields(field, fields)
}
