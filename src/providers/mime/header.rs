//! Header fields, by RFC 5322, with RFC 2047 for text and RFC 2231 for parameters that are not plain ASCII.
//!
//! A value is made as one line, which is how an HTTP API takes it. [`folded`] breaks it for SMTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::utf8_percent_encode;

use crate::domain::message::address::{Mailbox, MailboxList, quoted};
use crate::domain::time::Timestamp;
use crate::providers::{email, http};

/// RFC 2047's limit for a line with an encoded word, which is also within RFC 5322's advice for any line.
const LINE: usize = 76;
/// With the longest name that a header may have, it fits the 998 characters of a line.
const LONGEST_WORD: usize = 900;
/// So that a word fits on the first line too, after `Reply-To: `.
const BYTES_PER_WORD: usize = 39;

/// Whether it can be written as it is. Readers would decode `=?`, and drop space at either end.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.contains("=?")
        && runs(text).all(|run| run.len() <= LONGEST_WORD)
}

/// Each word, with the spaces before it. A line can be folded before any of these but the first.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let word = rest.len() - rest.trim_start_matches(' ').len();
        let (run, later) = rest.split_at(rest[word..].find(' ').map_or(rest.len(), |end| word + end));
        rest = later;
        Some(run).filter(|run| !run.is_empty())
    })
}

/// Pieces of whole characters.
fn pieces(text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (piece, later) = rest.split_at(rest.floor_char_boundary(bytes));
        rest = later;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

fn encoded(text: &str, bytes_per_word: usize) -> String {
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(most) = pieces(rest, bytes_per_word).next() {
        // Some readers put a space between two encoded words, which does least harm beside another.
        let end = most.rfind(' ').filter(|_| most.len() < rest.len()).map_or(most.len(), |space| space + 1);
        words.push(format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(&rest[..end])));
        rest = &rest[end..];
    }
    words.join(" ")
}

pub(super) fn date(time: Timestamp) -> String {
    time.to_jiff().strftime("%a, %d %b %Y %H:%M:%S +0000").to_string()
}

/// Free text, such as a subject.
pub(in crate::providers) fn text(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { encoded(text, BYTES_PER_WORD) }
}

/// The value of a header that the message gives. That may be structured, as `References` and `List-Id` are, so only
/// what cannot be written plainly is encoded. An encoded word is left for the reader to decode.
pub(in crate::providers) fn custom(value: &str) -> String {
    let value = value.trim().replace('\t', " ");
    // A name before an address is encoded whole, without its quotation marks.
    let named = Some(&value).filter(|value| !value.is_ascii() && value.ends_with('>'));
    if let Some(list) = named.and_then(|value| value.parse::<MailboxList>().ok()) {
        return mailboxes(list.iter());
    }
    let value: String = runs(&value).map(link).collect();
    let fits = |run: &str| run.len() <= LONGEST_WORD && run.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let runs: Vec<_> = runs(&value).collect();
    let (Some(first), Some(last)) = (runs.iter().position(|it| !fits(it)), runs.iter().rposition(|it| !fits(it)))
    else {
        return value;
    };
    let middle = runs[first..=last].concat();
    let (gap, middle) = middle.split_at(usize::from(first > 0));
    format!("{}{gap}{}{}", runs[..first].concat(), encoded(middle, BYTES_PER_WORD), runs[last + 1..].concat())
}

/// A link in angle brackets cannot be an encoded word. RFC 2369 has readers pass over the spaces that let it be folded.
fn link(run: &str) -> String {
    let is_link = ["<http:", "<https:", "<mailto:"].iter().any(|start| run.trim_start().starts_with(start));
    if !is_link {
        return run.to_owned();
    }
    let escaped = utf8_percent_encode(run, percent_encoding::CONTROLS).to_string();
    pieces(&escaped, LONGEST_WORD - 1).collect::<Vec<_>>().join(" ")
}

/// The address stays as it is. One with accents before the `@` needs a server with SMTPUTF8.
pub(in crate::providers) fn mailbox(mailbox: &Mailbox) -> String {
    /// The most that one word holds, so that a name is cut as seldom as can be.
    const BYTES_PER_NAME_WORD: usize = 45;
    match mailbox.name() {
        Some(name) if !is_plain(name) || quoted(name).len() > LONGEST_WORD => {
            format!("{} <{}>", encoded(name, BYTES_PER_NAME_WORD), email::bare(mailbox))
        }
        _ => email::written(mailbox),
    }
}

pub(super) fn mailboxes<'a>(list: impl IntoIterator<Item = &'a Mailbox>) -> String {
    list.into_iter().map(mailbox).collect::<Vec<_>>().join(", ")
}

/// `; name="value"`, or numbered and escaped pieces for a value that is long or not plain.
pub(super) fn parameter(name: &str, value: &str) -> String {
    /// Escaped, they fit on a line.
    const BYTES_PER_PIECE: usize = 18;
    if is_plain(value) && !value.contains(['"', '\\']) && name.len() + value.len() + r#" ="";"#.len() <= LINE {
        return format!("; {name}=\"{value}\"");
    }
    let escaped = |piece| utf8_percent_encode(piece, http::RESERVED).to_string();
    if name.len() + escaped(value).len() + " *=utf-8'';".len() <= LINE {
        return format!("; {name}*=utf-8''{}", escaped(value));
    }
    let numbered = pieces(value, BYTES_PER_PIECE).enumerate();
    numbered
        .map(|(n, piece)| format!("; {name}*{n}*={}{}", if n == 0 { "utf-8''" } else { "" }, escaped(piece)))
        .collect()
}

/// A whole field, with its line break.
pub(super) fn folded(name: &str, value: &str) -> String {
    let (mut field, mut line) = (format!("{name}:"), name.len() + 1);
    for (place, run) in runs(&format!(" {value}")).enumerate() {
        // Some readers keep the space of a fold that comes first, so that is done only where RFC 2047 demands it.
        if line + run.len() > LINE && (place > 0 || run.starts_with(" =?")) {
            field.push_str("\r\n");
            line = 0;
        }
        field.push_str(run);
        line += run.len();
    }
    field + "\r\n"
}
