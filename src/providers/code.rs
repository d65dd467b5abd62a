//! What may become a reply's or a receipt's code.
//!
//! Logs and every key show a code, and a provider may quote the message in any field. So a code is a
//! word that we know, a short number from a field for error numbers, or an enhanced status.

/// The word if it is one of `known`, which are separated by white space. Or else empty.
pub(super) fn known(known: &'static str, word: &str) -> &'static str {
    known.split_whitespace().find(|known| *known == word).unwrap_or_default()
}

/// The text if it is a number of at most `longest` digits, or else empty.
pub(super) fn number(text: &str, longest: usize) -> &str {
    if text.len() <= longest && text.bytes().all(|byte| byte.is_ascii_digit()) { text } else { "" }
}
