//! What a mail server's answer says, by its enhanced status (RFC 3463) and its words.

use crate::domain::cause::Cause;

/// No more is read, so the work is the same however long the answer is.
pub(in crate::domain) const LONGEST_READ: usize = 4096;

/// Postfix refuses an unknown sender with the status and the words of an unknown recipient.
const ABOUT_SENDER: &str = "sender address|sender identity|sender verif|sender domain|sender unknown|unknown sender|\
    valid sender|verification failed for|sender rejected|sender refused|domain of sender|envelope sender|sender's|from address|\
    reply to mail from|after mail from|not verified|sendasdenied";

/// Words that name a cause other than a missing recipient, and outweigh any status. The first that matches counts.
const OTHER_CAUSES: [(Cause, &str); 7] = [
    (
        Cause::MailboxFull,
        "mailbox full|mailboxfull|box is full|inbox full|folder is full|quota|out of storage|storage allocation|\
         insufficient storage|insufficient disk|mailbox size|buzón lleno|buzon lleno",
    ),
    (Cause::TooLarge, "too large|toolarge|too big|message size|size limit|length exceeds"),
    (Cause::RecipientRateLimited, "rate limit|too many messages|receive limit|receiving mail at a rate"),
    (
        Cause::RecipientUnreachable,
        "greylist|graylist|mail loop|routing loop|forwarding loop|loop detected|loops back|looping|too many hops|\
         hop count|expanded from|disabled|inactive|suspended|deactivated|frozen|account is locked",
    ),
    (
        Cause::SpamPolicy,
        "spam|policy|policies|blacklist|black list|blocklist|block list|denylist|dnsbl|blocked|banned|reputation|\
         unsolicited|junk|abuse|phish|virus|malware|dmarc|dkim|spf|rbl|reverse dns|rdns|ptr|your ip|client host|helo|\
         content rejected|not authorized|not authenticated|unauthenticated|is listed|was listed|listed at|filter|\
         preferences|user reject|too many",
    ),
    (Cause::AccessRefused, "relaying|to relay|relay denied|relay access|relay not|authentication"),
    (Cause::RecipientUnreachable, "timed out|timeout|temporar|try again later|try later"),
];

const NO_SUCH_RECIPIENT: &str = "no such user|no such mailbox|no such recipient|no such address|no such account|\
    no such person|no such local user|user unknown|recipient unknown|mailbox unknown|address unknown|addressee unknown|\
    unknown user|unknown recipient|unknown mailbox|unknown local part|unknown or illegal alias|user not found|\
    mailbox not found|recipient not found|recipientnotfound|recipnotfound|address not found|account not found|\
    user not exist|user does not exist|user doesn't exist|mailbox does not exist|mailbox doesn't exist|\
    recipient does not exist|address does not exist|account does not exist|tried to reach does not exist|\
    user doesn't have a|no mailbox here|not a valid mailbox|invalid mailbox|invalid recipient|nonexistent user|\
    non-existent user|no such email|no such e-mail|unknown account|not our customer|not a registered|\
    recipient name is not recognized|not listed in domino directory|usuario desconocido|usuario no existe|usuario inexistente";

const UNREACHABLE: &str = "unreachable|connection refused|no mx|host not found|name not found|unrouteable";

#[derive(Debug, PartialEq)]
pub(crate) struct MailStatus<'a> {
    /// Such as `5.1.1`, or else empty.
    pub(crate) code: &'a str,
    /// In lower case. Addresses, hosts and links are not the server's own words, and are left out.
    pub(in crate::domain) words: String,
    /// The first digit of the reply's code, such as 550, if the answer starts with one.
    reply_class: Option<u8>,
}

impl<'a> MailStatus<'a> {
    pub(crate) fn read(answer: &'a str) -> Self {
        let answer = &answer[..answer.floor_char_boundary(LONGEST_READ)];
        let is_name = |word: &str| {
            let dotted = |it: &[u8]| it[0].is_ascii_alphanumeric() && it[1] == b'.' && it[2].is_ascii_lowercase();
            word.contains('@') || word.as_bytes().windows(3).any(dotted)
        };
        let words: Vec<_> = answer.split_whitespace().filter(|word| !is_name(word)).collect();
        let words = words.join(" ").replace('_', " ").to_ascii_lowercase();
        let first = pieces(answer).find(|piece| !piece.eq_ignore_ascii_case("smtp"));
        let reply_class = first.filter(|piece| is_reply_code(piece)).and_then(|code| code.bytes().next());
        Self { code: enhanced_status(answer), words, reply_class }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.code.starts_with('4') || self.reply_class == Some(b'4')
    }

    /// The status without its class: `1.1` for "no such mailbox".
    pub(crate) fn subject(&self) -> &str {
        self.code.get(2..).unwrap_or_default()
    }

    /// `phrases` has `|` between them. One of three letters, such as `spf`, counts only as a whole word.
    pub(crate) fn says(&self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| match phrase.len() {
            ..=3 => self.words.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == phrase),
            _ => self.words.contains(phrase),
        })
    }

    /// `None` if the answer names none. It names a missing recipient only if it names nothing else.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let other = OTHER_CAUSES.iter().find(|(_, phrases)| self.says(phrases)).map(|(cause, _)| *cause);
        Some(match self.subject() {
            "1.7" | "1.8" => Cause::SenderRefused,
            _ if self.says(ABOUT_SENDER) => Cause::SenderRefused,
            "2.2" => Cause::MailboxFull,
            "2.3" | "3.4" => Cause::TooLarge,
            "4.6" | "4.14" => Cause::RecipientUnreachable,
            _ if other.is_some() => return other,
            "1.1" | "1.6" | "1.10" => Cause::NoSuchRecipient,
            // Some servers give the status of a domain that does not exist for other things.
            "1.2" if self.says("domain|host|destination") => Cause::NoSuchRecipient,
            // Past 7.1, a policy status is specific, and about us.
            subject if self.code.starts_with("5.7.") && !["7.0", "7.1"].contains(&subject) => Cause::SpamPolicy,
            _ if self.says(NO_SUCH_RECIPIENT) => Cause::NoSuchRecipient,
            "1.3" => Cause::InvalidAddress,
            _ if self.code.starts_with("5.7.") => Cause::SpamPolicy,
            subject if subject == "2.1" || subject.starts_with("4.") => Cause::RecipientUnreachable,
            subject if subject.starts_with("6.") => Cause::MessageRefused,
            _ => return self.says(UNREACHABLE).then_some(Cause::RecipientUnreachable),
        })
    }
}

fn pieces(answer: &str) -> impl Iterator<Item = &str> + Clone {
    answer.split(|c: char| c.is_whitespace() || "-:;#,".contains(c)).filter(|piece| !piece.is_empty())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_reply_code(piece: &str) -> bool {
    piece.len() == 3 && piece.starts_with(['4', '5']) && is_digits(piece)
}

/// It counts only where a server puts it: first, or after `smtp;` or a reply's code. Anywhere else it
/// may be a date or a version out of the message. Relays put a status that says nothing before the one that they got.
fn enhanced_status(answer: &str) -> &str {
    let is_status = |word: &str| match word.as_bytes() {
        [b'4' | b'5', b'.', b'0'..=b'7', b'.', last @ ..] => (1..=3).contains(&last.len()) && is_digits(&word[4..]),
        _ => false,
    };
    let leads = |word: &str| word.eq_ignore_ascii_case("smtp") || is_reply_code(word);
    let pairs = std::iter::once("smtp").chain(pieces(answer)).zip(pieces(answer));
    let found = pairs.filter(|(before, word)| leads(before) && is_status(word)).map(|(_, status)| status);
    found.min_by_key(|status| ["0.0", "1.0", "3.0"].contains(&&status[2..])).unwrap_or_default()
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
            ("smtp;550 5.1.1 no spam wanted here", "5.1.1", Some(Cause::SpamPolicy)),
            ("5.0.0: smtp; 552 5.2.2 no", "5.2.2", Some(Cause::MailboxFull)),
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
