//! What a mail server's answer says, by its enhanced status (RFC 3463) and its words.

use crate::domain::cause::Cause;

/// No more is read, so the work is the same however long the answer is.
pub(in crate::domain) const LONGEST_READ: usize = 4096;

const ABOUT_SENDER: &[&str] =
    &["sender address", "sender identity", "sender verify", "from address", "not verified", "sendasdenied"];

/// For an answer whose status says nothing. The first that matches counts.
const PHRASES: [(Cause, &[&str]); 6] = [
    (
        Cause::MailboxFull,
        &["mailbox full", "mailboxfull", "box is full", "over quota", "quota exceeded", "out of storage"],
    ),
    (Cause::TooLarge, &["too large", "toolarge", "too big", "message size", "size limit"]),
    (
        Cause::NoSuchRecipient,
        &[
            "no such user",
            "no such mailbox",
            "no such recipient",
            "user unknown",
            "unknown user",
            "unknown recipient",
            "user not found",
            "mailbox not found",
            "does not exist",
        ],
    ),
    (Cause::RecipientRateLimited, &["rate limit", "too many messages", "receive limit", "receiving mail at a rate"]),
    (
        Cause::SpamPolicy,
        &["spam", "policy", "blacklist", "blocklist", "block list", "reputation", "dmarc", "dkim", "virus"],
    ),
    (Cause::RecipientUnreachable, &["greylist", "graylist", "unreachable", "timed out", "connection refused", "no mx"]),
];

#[derive(Debug, PartialEq)]
pub(crate) struct MailStatus<'a> {
    /// Such as `5.1.1`, or else empty.
    pub(crate) code: &'a str,
    /// In lower case. An address that the server quotes is not its own word, and is left out.
    pub(in crate::domain) words: String,
}

impl<'a> MailStatus<'a> {
    pub(crate) fn read(answer: &'a str) -> Self {
        let answer = &answer[..answer.floor_char_boundary(LONGEST_READ)];
        let words: Vec<_> = answer.split_whitespace().filter(|word| !word.contains('@')).collect();
        Self { code: enhanced_status(answer), words: words.join(" ").replace('_', " ").to_ascii_lowercase() }
    }

    /// The status without its class: `1.1` for "no such mailbox".
    pub(crate) fn subject(&self) -> &str {
        self.code.get(2..).unwrap_or_default()
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// `None` if the answer names none.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let in_words = || PHRASES.iter().find(|(_, phrases)| self.says(phrases)).map(|(cause, _)| *cause);
        match self.subject() {
            // Postfix refuses an unknown sender with the status of an unknown recipient.
            _ if self.says(ABOUT_SENDER) => Some(Cause::SenderRefused),
            "1.7" | "1.8" => Some(Cause::SenderRefused),
            "1.1" | "1.2" | "1.3" | "1.6" | "1.10" => Some(Cause::NoSuchRecipient),
            "2.2" => Some(Cause::MailboxFull),
            "2.3" | "3.4" => Some(Cause::TooLarge),
            _ if self.code.starts_with("5.7.") => Some(Cause::SpamPolicy),
            subject if subject == "2.1" || subject.starts_with("4.") => {
                in_words().or(Some(Cause::RecipientUnreachable))
            }
            subject if subject.starts_with("6.") => in_words().or(Some(Cause::MessageRefused)),
            _ => in_words(),
        }
    }
}

/// It counts only where a server puts it: first, or after `smtp;` or a reply's code. Anywhere else it
/// may be a date or a version out of the message.
fn enhanced_status(answer: &str) -> &str {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_status = |word: &str| match word.as_bytes() {
        [b'4' | b'5', b'.', b'0'..=b'7', b'.', last @ ..] => (1..=3).contains(&last.len()) && digits(&word[4..]),
        _ => false,
    };
    let leads = |word: &str| {
        word.eq_ignore_ascii_case("smtp") || word.len() == 3 && word.starts_with(['4', '5']) && digits(word)
    };
    let words = answer.split(|c: char| c.is_whitespace() || "-:;#".contains(c)).filter(|word| !word.is_empty());
    let mut pairs = std::iter::once("smtp").chain(words.clone()).zip(words);
    pairs.find(|(before, word)| leads(before) && is_status(word)).map_or("", |(_, status)| status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_decides_and_then_the_words() {
        for (answer, code, cause) in [
            ("452 4.2.2 mailbox full", "4.2.2", Some(Cause::MailboxFull)),
            ("Mailbox  Full", "", Some(Cause::MailboxFull)),
            ("MAILBOX_FULL", "", Some(Cause::MailboxFull)),
            ("smtp;550 5.1.1 no spam wanted here", "5.1.1", Some(Cause::NoSuchRecipient)),
            ("host mx[5.1.1.9] said: 550-5.7.26 unauthenticated", "5.7.26", Some(Cause::SpamPolicy)),
            ("554 5.0.0 looks like SPAM", "5.0.0", Some(Cause::SpamPolicy)),
            ("5.1.1 <a@example.org>: Sender address rejected", "5.1.1", Some(Cause::SenderRefused)),
            ("552 5.3.4 no", "5.3.4", Some(Cause::TooLarge)),
            ("450 4.2.1 is receiving mail at a rate that is too high", "4.2.1", Some(Cause::RecipientRateLimited)),
            ("451 4.7.1 greylisted", "4.7.1", Some(Cause::RecipientUnreachable)),
            ("550 5.4.4 unable to route", "5.4.4", Some(Cause::RecipientUnreachable)),
            ("550 <spam@example.com> refused", "", None),
            ("refused: Your visit on 5.1.27", "", None),
            ("250 2.0.0 OK", "", None),
        ] {
            let status = MailStatus::read(answer);
            assert_eq!((status.code, status.cause()), (code, cause), "{answer}");
        }
    }
}
