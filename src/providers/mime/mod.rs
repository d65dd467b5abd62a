//! An email as the text that SMTP carries, by RFC 2045 and 2046.

pub(super) mod header;
pub(super) mod raw;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use self::header::{folded, parameter};
use super::email::Email;
use crate::domain::mail::part::with_crlf;
use crate::domain::message::submission::{ANY_BYTES, Attachment};
use crate::domain::time::Timestamp;

/// The longest line of a body that is not encoded, less its line break.
const LONGEST_LINE: usize = 998;

/// Headers and a body. The body's last line break belongs to whatever follows it.
struct MimePart {
    headers: String,
    body: Vec<u8>,
}

/// It ends with a line break, and has no CR or LF but in those. `None` for an attachment that is malformed.
pub(super) fn compose(email: &Email<'_>, message_id: &str, now: Timestamp) -> Option<Vec<u8>> {
    let MimePart { headers, body } = body(email)?;
    let mut mail = [top_headers(email, message_id, now).as_bytes(), headers.as_bytes(), b"\r\n", &body].concat();
    if !mail.ends_with(b"\r\n") {
        // Only a lone text gets here. A soft break ends its line and adds nothing to it.
        mail.extend(b"=\r\n");
    }
    Some(mail)
}

/// Hidden copies are named in the envelope only.
fn top_headers(email: &Email<'_>, message_id: &str, now: Timestamp) -> String {
    let content = email.content;
    let mut given: Vec<_> = content.headers.iter().filter(|(_, value)| !value.trim().is_empty()).collect();
    // A mail has only one of each of these.
    given.retain(|(name, _)| !name.eq_ignore_ascii_case("X-Outbox-Id"));
    for single in ["Date", "Message-ID"] {
        let mut seen = false;
        given.retain(|(name, _)| !name.eq_ignore_ascii_case(single) || !std::mem::replace(&mut seen, true));
    }
    let is_given = |name: &str| given.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
    let ours = [
        ("Date", header::date(now)),
        ("Message-ID", format!("<{message_id}>")),
        ("From", header::mailbox(&email.from)),
        ("To", header::mailbox(email.to)),
        ("Cc", header::mailboxes(email.cc.iter().copied())),
        ("Reply-To", header::mailboxes(content.reply_to.iter())),
        ("Subject", header::text(content.subject.as_deref().unwrap_or_default())),
    ];
    let ours = ours.iter().filter(|(name, value)| !value.is_empty() && !is_given(name));
    let fields = ours.map(|(name, value)| folded(name, value));
    let fields = fields.chain(given.iter().map(|(name, value)| folded(name, &header::custom(value))));
    // A message's own Message-ID replaces ours, and this header still leads back to it.
    fields.chain([folded("X-Outbox-Id", &email.id.to_string()), folded("MIME-Version", "1.0")]).collect()
}

/// `mixed(alternative(text, related(html, inline parts)), attachments)`, less the levels that hold one part.
fn body(email: &Email<'_>) -> Option<MimePart> {
    let content = email.content;
    let is_shown = |file: &&Attachment| file.content_id.is_some() && content.html.is_some();
    let (shown, attached): (Vec<_>, Vec<_>) = content.attachments.iter().partition(is_shown);
    let files = |files: Vec<&Attachment>| files.into_iter().map(file).collect::<Option<Vec<_>>>();
    let html = content.html.iter().map(|html| text("text/html", html));
    let html = multipart("related; type=\"text/html\"", html.chain(files(shown)?));
    let plain = email.text().map(|plain| text("text/plain", plain));
    let either = multipart("alternative", plain.into_iter().chain(html));
    multipart("mixed", either.into_iter().chain(files(attached)?))
}

fn multipart(kind: &str, parts: impl Iterator<Item = MimePart>) -> Option<MimePart> {
    let mut parts: Vec<_> = parts.collect();
    if parts.len() < 2 {
        return parts.pop();
    }
    // Neither encoding can produce `=_`, and an attached message cannot foresee the rest.
    let (boundary, mut body) = (format!("=_{}", Uuid::new_v4().simple()), Vec::new());
    for part in parts {
        body.extend(format!("--{boundary}\r\n{}\r\n", part.headers).bytes());
        body.extend(part.body);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Some(MimePart { headers: folded("Content-Type", &format!("multipart/{kind}; boundary=\"{boundary}\"")), body })
}

/// Always encoded, so that no lone CR can pass for the end of the data at some server on the way.
fn text(kind: &str, text: &str) -> MimePart {
    let headers = format!("Content-Type: {kind}; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n");
    // The last line keeps room for a soft break.
    let options = quoted_printable::Options::default().line_length_limit(75);
    MimePart { headers, body: quoted_printable::encode_with_options(with_crlf(text.as_bytes()), options).into_bytes() }
}

fn file(file: &Attachment) -> Option<MimePart> {
    let (given, bytes) = (file.content_type.parse::<mime::Mime>().ok(), file.bytes().ok()?);
    // RFC 2046 lets no encoding hide a message or a multipart. One that cannot go as it is goes as a plain file.
    let is_composite = |kind: &mime::Mime| {
        kind.type_() == mime::MULTIPART
            || kind.type_() == mime::MESSAGE && !kind.subtype().as_str().starts_with("global")
    };
    let (kind, encoding, body) = match given {
        Some(kind) if !is_composite(&kind) => (Some(kind), "base64", in_base64(&bytes)),
        Some(kind) if kind.type_() == mime::MESSAGE && is_seven_bit(&bytes) => (Some(kind), "7bit", with_crlf(&bytes)),
        _ => (None, "base64", in_base64(&bytes)),
    };
    let mut content_type = kind.as_ref().map_or(ANY_BYTES, mime::Mime::essence_str).to_owned();
    let parameters = kind.iter().flat_map(mime::Mime::params).filter(|(name, _)| *name != "name");
    content_type.extend(parameters.map(|(name, value)| parameter(name.as_str(), value.as_str())));
    // Text with no charset is read as ASCII.
    let needs_charset = kind.is_some_and(|kind| kind.type_() == mime::TEXT && kind.get_param(mime::CHARSET).is_none());
    if needs_charset && !bytes.is_ascii() && str::from_utf8(&bytes).is_ok() {
        content_type.push_str("; charset=utf-8");
    }
    let disposition = if file.content_id.is_some() { "inline" } else { "attachment" };
    let headers = [
        Some(folded("Content-Type", &(content_type + &parameter("name", &file.filename)))),
        Some(folded("Content-Disposition", &(disposition.to_owned() + &parameter("filename", &file.filename)))),
        file.content_id.as_ref().map(|id| folded("Content-ID", &format!("<{id}>"))),
        Some(folded("Content-Transfer-Encoding", encoding)),
    ];
    Some(MimePart { headers: headers.into_iter().flatten().collect(), body })
}

fn is_seven_bit(bytes: &[u8]) -> bool {
    let mut lines = bytes.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    bytes.is_ascii() && lines.all(|line| line.len() <= LONGEST_LINE && !line.contains(&0) && !line.contains(&b'\r'))
}

fn in_base64(bytes: &[u8]) -> Vec<u8> {
    BASE64_STANDARD.encode(bytes).as_bytes().chunks(76).collect::<Vec<_>>().join(&b"\r\n"[..])
}
