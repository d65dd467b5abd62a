//! A message as the text that SMTP carries.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use lettre::message::header::{self, ContentTransferEncoding, ContentType, HeaderName, HeaderValue, Headers};
use lettre::message::{Attachment, Body, Mailboxes, MultiPart, SinglePart};

use crate::domain::message::address::Mailbox;
use crate::domain::time::Timestamp;
use crate::providers::email::{self, Email};

/// `None` for a header or attachment that is malformed.
pub(super) fn compose(email: &Email<'_>, message_id: &str, now: Timestamp) -> Option<Vec<u8>> {
    let mut mail = headers(email, message_id, now)?.to_string().into_bytes();
    mail.extend(body(email)?);
    // The line that ends the data brings a line break of its own.
    mail.truncate(mail.strip_suffix(b"\r\n").unwrap_or(&mail).len());
    Some(mail)
}

/// Hidden copies are named in the envelope only.
fn headers(email: &Email<'_>, message_id: &str, now: Timestamp) -> Option<Headers> {
    let content = email.content;
    let listed = |mailboxes: &[&Mailbox]| mailboxes.iter().copied().map(email::for_lettre).collect::<Mailboxes>();
    let mut headers = Headers::new();
    headers.set(header::Date::new(UNIX_EPOCH + Duration::from_secs(now.seconds().unsigned_abs())));
    headers.set(header::MessageId::from(format!("<{message_id}>")));
    headers.set(header::From::from(listed(&[&email.from])));
    headers.set(header::To::from(listed(&[email.to])));
    if !email.cc.is_empty() {
        headers.set(header::Cc::from(listed(&email.cc)));
    }
    if let Some(mailbox) = &content.reply_to {
        headers.set(header::ReplyTo::from(listed(&[mailbox])));
    }
    if let Some(subject) = &content.subject {
        headers.insert_raw(subject_header(subject));
    }
    // A message's own Message-ID replaces ours, and this header still leads back to it.
    let ours = (&"X-Outbox-Id".to_owned(), &email.id.to_string());
    for (name, value) in content.headers.iter().chain([ours]) {
        headers.insert_raw(HeaderValue::new(HeaderName::new_from_ascii(name.clone()).ok()?, value.clone()));
    }
    headers.set(header::MIME_VERSION_1_0);
    Some(headers)
}

/// lettre leaves ASCII as it is, even a word too long for a line, or one that readers would decode.
fn subject_header(subject: &str) -> HeaderValue {
    const LONGEST_WORD: usize = 900;
    /// So that each line stays within RFC 2047's 76 characters.
    const BYTES_PER_LINE: usize = 39;
    let name = HeaderName::new_from_ascii_str("Subject");
    if !subject.contains("=?") && subject.split(' ').all(|word| word.len() <= LONGEST_WORD) {
        return HeaderValue::new(name, subject.to_owned());
    }
    let (mut lines, mut rest) = (Vec::new(), subject);
    while !rest.is_empty() {
        let (line, later) = rest.split_at(rest.floor_char_boundary(BYTES_PER_LINE));
        lines.push(format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(line)));
        rest = later;
    }
    HeaderValue::dangerous_new_pre_encoded(name, subject.to_owned(), lines.join("\r\n "))
}

/// With the headers that describe it.
fn body(email: &Email<'_>) -> Option<Vec<u8>> {
    // Always encoded, so that no lone CR can pass for the end of the data at some server on the way.
    let part = |kind, text: &str| {
        let encoded = SinglePart::builder().header(kind).header(ContentTransferEncoding::QuotedPrintable);
        encoded.body(text.to_owned())
    };
    let text = email.text().map(|text| part(ContentType::TEXT_PLAIN, text));
    let html = email.content.html.as_deref().map(|html| part(ContentType::TEXT_HTML, html));
    let files = &email.content.attachments;
    let mut mixed = match (text, html) {
        (Some(text), Some(html)) => {
            let either = MultiPart::alternative().singlepart(text).singlepart(html);
            if files.is_empty() {
                return Some(either.formatted());
            }
            MultiPart::mixed().multipart(either)
        }
        (text, html) if files.is_empty() => return Some(text.or(html)?.formatted()),
        (text, html) => MultiPart::mixed().singlepart(text.or(html)?),
    };
    for file in files {
        let bytes = Body::new_with_encoding(file.bytes().ok()?, ContentTransferEncoding::Base64).ok()?;
        let kind = ContentType::parse(&file.content_type).ok()?;
        mixed = mixed.singlepart(Attachment::new(file.filename.clone()).body(bytes, kind));
    }
    Some(mixed.formatted())
}
