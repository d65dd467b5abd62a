//! Making other people's text safe to keep.

use sha2::{Digest, Sha256};

const LONGEST_DETAIL: usize = 1000;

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

/// A provider's code for an error or event, which everyone may read.
pub(crate) fn code(text: &str) -> Option<String> {
    Some(tidy(text.trim(), 60)).filter(|kept| !kept.is_empty())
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
