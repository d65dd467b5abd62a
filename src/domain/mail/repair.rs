//! Mends headers that a reader would take for the body, where `Bcc` would show to every recipient.

use std::borrow::Cow;

use super::part::{LARGEST_HEAD, field_name, lines};

const USUAL: [&str; 9] = ["from", "to", "cc", "bcc", "subject", "date", "message-id", "mime-version", "content-type"];

fn is_usual(line: &[u8]) -> bool {
    field_name(line).is_some_and(|(name, _)| USUAL.iter().any(|usual| usual.eq_ignore_ascii_case(name)))
}

/// Without a byte-order mark or empty lines before the headers, and with each header folded as it should be.
pub(super) fn repaired(mail: &[u8]) -> Cow<'_, [u8]> {
    let mail = mail.strip_prefix("\u{feff}".as_bytes()).unwrap_or(mail);
    let mail = Some(mail.trim_ascii_start()).filter(|rest| lines(rest).take(1).any(is_usual)).unwrap_or(mail);
    let first = lines(mail).next().unwrap_or_default().trim_ascii_end();
    if first.split(|byte| *byte == b'\r').skip(1).any(|line| line.is_empty() || is_usual(line)) && is_usual(first) {
        let mut bytes = mail.iter().copied().peekable();
        let next = || bytes.next().map(|byte| if byte == b'\r' && bytes.peek() != Some(&b'\n') { b'\n' } else { byte });
        return std::iter::from_fn(next).collect();
    }
    let head: Vec<_> =
        lines(&mail[..mail.len().min(LARGEST_HEAD)]).take_while(|line| !line.trim_ascii().is_empty()).collect();
    let is_stray = |line: &[u8]| field_name(line).is_none() && !line.starts_with(b" ") && !line.starts_with(b"\t");
    let head = &head[..head.iter().rposition(|line| is_usual(line)).unwrap_or(0)];
    if head.first().is_none_or(|line| is_stray(line)) || !head.iter().any(|line| is_stray(line)) {
        return mail.into();
    }
    let folded = head.iter().flat_map(|line| [if is_stray(line) { &b" "[..] } else { b"" }, line]);
    folded.chain([&mail[head.iter().map(|line| line.len()).sum()..]]).collect::<Vec<_>>().concat().into()
}
