//! A mail, or one part of it, split into its header fields and its body.
//!
//! The library decodes values. The splitting is ours, so that it has limits and keeps each part's own bytes.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::parsers::MessageStream;
use mail_parser::{ContentType, HeaderValue};

use super::charset::{self, unlabelled};

pub(super) const LARGEST_HEAD: usize = 128 * 1024;
const MOST_FIELDS: usize = 500;
const MOST_PARTS: usize = 500;
const DEEPEST: usize = 20;

/// Why a mail is not read.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum PartError {
    #[error("must have at most 500 headers, of 128 KB in all")]
    Head,
    #[error("must have at most 500 parts, nested at most 20 deep")]
    Parts,
}

/// A header field. Its value is as it was written, with its folds and its last line break.
#[derive(Clone, Debug)]
pub(crate) struct Field<'a> {
    pub(crate) name: &'a str,
    pub(crate) value: Cow<'a, str>,
}

impl Field<'_> {
    /// `names` are in lower case, with white space between them. One that ends in `*` covers every name that starts so.
    pub(crate) fn is_among(&self, names: &str) -> bool {
        let starts_with = |start: &str| self.name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        names.split_whitespace().any(|it| it.strip_suffix('*').map_or(self.name.eq_ignore_ascii_case(it), starts_with))
    }

    /// On one line, with encoded words left as they are.
    pub(crate) fn unfolded(&self) -> String {
        self.value.replace(['\r', '\n', '\0'], "").trim().to_owned()
    }

    /// On one line, as a reader sees it.
    pub(crate) fn text(&self) -> String {
        let mut value = self.unfolded() + "\n";
        if let Some(start) = value.find("=?").map(|at| value[at..].splitn(4, '?').take(3).collect::<Vec<_>>().join("?"))
        {
            // Some programs cut a character in two between encoded words.
            if start.ends_with(['q', 'Q']) && value.matches("=?").count() == value.matches(&start).count() {
                value = [" ", "\t"].iter().fold(value, |value, gap| value.replace(&format!("?={gap}{start}?"), ""));
            }
            for (alias, usual) in charset::ALIASES {
                value = [alias.to_owned(), alias.to_uppercase()]
                    .iter()
                    .fold(value, |value, alias| value.replace(&format!("=?{alias}?"), &format!("=?{usual}?")));
            }
        }
        let read = MessageStream::new(value.as_bytes()).parse_unstructured();
        read.as_text().unwrap_or_default().replace(char::is_control, " ").trim().to_owned()
    }

    pub(crate) fn addresses(&self) -> HeaderValue<'_> {
        self.stream().parse_address()
    }

    /// A media type or a disposition, with its parameters.
    fn kind(&self) -> Option<ContentType<'_>> {
        self.stream().parse_content_type().into_content_type()
    }

    fn stream(&self) -> MessageStream<'_> {
        MessageStream::new(self.value.as_bytes())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Part<'a> {
    pub(crate) fields: Vec<Field<'a>>,
    pub(crate) body: &'a [u8],
    /// Such as `text/plain`, in lower case.
    pub(crate) media_type: String,
}

pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// The name of the field that a line starts, and where its value begins.
pub(super) fn field_name(line: &[u8]) -> Option<(&str, usize)> {
    let colon = line.iter().position(|byte| *byte == b':')?;
    let name = line[..colon].trim_ascii_end();
    let fits = (1..=76).contains(&name.len()) && name.iter().all(u8::is_ascii_graphic);
    Some((str::from_utf8(name).ok().filter(|_| fits)?, colon + 1))
}

pub(crate) fn with_crlf(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.collect::<Vec<_>>().join(&b"\r\n"[..])
}

impl<'a> Part<'a> {
    /// The fields end at an empty line, or at one that is no field, since some programs leave the empty one out.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, PartError> {
        let (mut places, mut end) = (Vec::<(&str, std::ops::Range<usize>)>::new(), 0);
        for line in lines(bytes) {
            let after = end + line.len();
            match (places.last_mut(), field_name(line)) {
                (Some((_, value)), _) if line.starts_with(b" ") || line.starts_with(b"\t") => value.end = after,
                (_, Some((name, start))) => places.push((name, end + start..after)),
                // A mailbox file, or a pipe from a mail server, starts with the envelope's sender.
                (None, _) if end == 0 && line.starts_with(b"From ") && field_name(&bytes[after..]).is_some() => {}
                _ => {
                    end = if line.trim_ascii().is_empty() { after } else { end };
                    break;
                }
            }
            end = after;
            if end > LARGEST_HEAD || places.len() > MOST_FIELDS {
                return Err(PartError::Head);
            }
        }
        let fields_in = |charset: Option<&str>| {
            let field = |(name, place): &(&'a str, std::ops::Range<usize>)| {
                let value = unlabelled(&bytes[place.clone()], charset);
                Field { name, value: if value.ends_with('\n') { value } else { value + "\r\n" } }
            };
            places.iter().map(field).collect()
        };
        let mut part = Self { fields: fields_in(None), body: &bytes[end..], media_type: String::new() };
        if !bytes[..end].is_ascii() {
            // A program that writes its headers unencoded uses the character set of its text.
            part.fields = fields_in(part.charset().or_else(|| charset::first_named(part.body)).as_deref());
        }
        let named = part.field("content-type").and_then(Field::kind);
        let named = named.and_then(|kind| {
            Some(format!("{}/{}", kind.ctype(), kind.subtype()?.split_whitespace().next()?).to_lowercase())
        });
        part.media_type = named.unwrap_or_else(|| "text/plain".to_owned());
        Ok(part)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// A field's text, unless that is blank.
    pub(crate) fn text_of(&self, name: &str) -> Option<String> {
        self.field(name).map(Field::text).filter(|text| !text.is_empty())
    }

    pub(crate) fn parameter(&self, field: &str, name: &str) -> Option<String> {
        Some(self.field(field)?.kind()?.attribute(name)?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_attachment(&self) -> bool {
        self.field("content-disposition").and_then(Field::kind).is_some_and(|kind| kind.is_attachment())
    }

    /// ASCII counts as none, since programs name it whatever they write.
    fn charset(&self) -> Option<String> {
        let named = charset::first_named(self.field("content-type")?.value.as_bytes());
        self.parameter("content-type", "charset").or(named).filter(|name| !name.to_lowercase().ends_with("ascii"))
    }

    /// The character set or the transfer encoding that it names, if that is one which cannot be decoded here.
    pub(super) fn unsupported(&self, as_text: bool) -> Option<String> {
        let encoding = self.text_of("content-transfer-encoding").filter(|name| name.to_lowercase().contains("uue"));
        let is_plain = || self.bytes().iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        encoding.or_else(|| self.charset().filter(|name| as_text && charset::is_unsupported(name) && !is_plain()))
    }

    /// The body, less its transfer encoding.
    pub(crate) fn bytes(&self) -> Cow<'a, [u8]> {
        let decoded = match self.text_of("content-transfer-encoding").map(|name| name.to_lowercase()).as_deref() {
            // RFC 2045 has a reader pass over what is not in the alphabet.
            Some("base64") => {
                let is_coded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
                base64_decode(&self.body.iter().copied().filter(is_coded).chain([b'=']).collect::<Vec<_>>())
            }
            // The library would drop the bytes that a careless writer left unencoded.
            Some("quoted-printable") => {
                let mut escaped = Vec::with_capacity(self.body.len());
                for byte in self.body {
                    if byte.is_ascii() { escaped.push(*byte) } else { escaped.extend(format!("={byte:02X}").bytes()) }
                }
                quoted_printable::decode(escaped, quoted_printable::ParseMode::Robust).ok()
            }
            _ => None,
        };
        decoded.map_or(self.body.into(), Cow::Owned)
    }

    /// The body as text, and whether a mail program would read the same from the part's own label.
    pub(crate) fn text(&self) -> (String, bool) {
        let (bytes, charset) = (self.bytes(), self.charset());
        let (text, labelled) = match charset.as_ref().and_then(|name| charset::labelled(&bytes, name)) {
            Some(text) => (text, true),
            None => {
                let is_true = |name: String| charset::is_unsupported(&name) || str::from_utf8(&bytes).is_ok();
                let in_page = (self.media_type == "text/html").then(|| charset::first_named(&bytes)).flatten();
                (unlabelled(&bytes, in_page.as_deref()).into_owned(), bytes.is_ascii() || charset.is_some_and(is_true))
            }
        };
        (text.replace("\r\n", "\n").replace('\0', ""), labelled)
    }

    /// The parts that hold no others, in order. An attached message counts as one.
    pub(crate) fn leaves(&self) -> Result<Vec<Self>, PartError> {
        let (mut leaves, mut waiting, mut count) = (Vec::new(), vec![(self.clone(), 0)], 0);
        while let Some((mut part, depth)) = waiting.pop() {
            let inner = part.inner();
            count += inner.len();
            if count > MOST_PARTS || depth > DEEPEST {
                return Err(PartError::Parts);
            }
            for bytes in inner.iter().rev() {
                waiting.push((Self::read(bytes)?, depth + 1));
            }
            if inner.is_empty() {
                if part.media_type.starts_with("multipart/") {
                    part.media_type = "text/plain".to_owned();
                }
                leaves.push(part);
            }
        }
        Ok(leaves)
    }

    /// What stands between its boundaries, the last of which may be missing. It stops just past [`MOST_PARTS`].
    fn inner(&self) -> Vec<&'a [u8]> {
        let is_multipart = self.media_type.starts_with("multipart/");
        let Some(boundary) = self.parameter("content-type", "boundary").filter(|_| is_multipart) else { return vec![] };
        let (mut inner, mut start, mut at) = (Vec::new(), None, 0);
        for line in lines(self.body) {
            let rest = line.strip_prefix(b"--").and_then(|line| line.strip_prefix(boundary.as_bytes()));
            if let Some(rest @ (b"" | b"--")) = rest.map(<[u8]>::trim_ascii) {
                // The line break before a boundary belongs to it.
                let before = start.map(|start| &self.body[start..at]).map(|it| it.strip_suffix(b"\n").unwrap_or(it));
                inner.extend(before.map(|it| it.strip_suffix(b"\r").unwrap_or(it)));
                if rest == b"--" || inner.len() > MOST_PARTS {
                    return inner;
                }
                start = Some(at + line.len());
            }
            at += line.len();
        }
        inner.extend(start.map(|start| &self.body[start..]).filter(|rest| !rest.trim_ascii().is_empty()));
        inner
    }
}
