//! Making other people's text safe to keep.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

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

#[cfg(test)]
mod tests;
