//! Making other people's text safe to keep.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use uuid::Uuid;

const LONGEST_DETAIL: usize = 1000;
const LONGEST_CODE: usize = 60;

/// Bytes as text, with `?` for what is not UTF-8. U+FFFD would make them up to three times as long.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mended = || {
        let chunks = bytes.utf8_chunks();
        chunks.flat_map(|chunk| [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "?" }]).collect()
    };
    std::str::from_utf8(bytes).map_or_else(|_| Cow::Owned(mended()), Cow::Borrowed)
}

/// At most `bytes` of `text`, without the control characters that PostgreSQL refuses or a
/// terminal would obey.
pub(crate) fn tidy(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    kept.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Unicode's default-ignorable characters and the blank of Braille, which show nothing and come along with a paste.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(u32::from(c),
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
        | 0x2060..=0x206f | 0x2800 | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3
        | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

/// Text without what is invisible, and with ASCII for the full-width forms that East Asian keyboards type.
pub(crate) fn as_seen(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    };
    text.chars().filter(|c| !is_invisible(*c)).map(narrow).collect()
}

/// A provider's or user's words as a timeline keeps them.
pub(crate) fn detail(text: &str) -> Option<String> {
    Some(tidy(text.trim(), LONGEST_DETAIL)).filter(|kept| !kept.is_empty())
}

/// A code for an error or event, which everyone may read. Adapters pass only what they know to be
/// one; this is a second guard, against an address or a sentence.
pub(crate) fn code(text: &str) -> Option<String> {
    let text = text.trim();
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b" ._-".contains(&byte);
    ((1..=LONGEST_CODE).contains(&text.len()) && text.bytes().all(plain)).then(|| text.to_owned())
}

/// The first 128 bits of SHA-256 over the parts, each ended by a NUL.
pub(crate) fn digest(parts: &[&str]) -> [u8; 16] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_bytes());
        hasher.update([0]);
    }
    let full = hasher.finalize();
    std::array::from_fn(|index| full[index])
}

/// A [`digest`] in the form that an ID column holds.
pub(crate) fn digest_id(parts: &[&str]) -> Uuid {
    Uuid::from_bytes(digest(parts))
}

#[cfg(test)]
mod tests;
