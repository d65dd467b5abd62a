//! What a mail server's refusal means. Servers agree on few codes, so their words count too.

use std::error::Error as _;

use lettre::transport::smtp::Error;

use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::sender_refused;

/// How far the conversation had got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Connecting, TLS and the login.
    Greeting,
    Sender,
    Recipient,
    /// Asking to send the message.
    Data,
    /// The message has left.
    Message,
}

impl Stage {
    pub(super) fn refused(self, error: Error) -> Refusal {
        Refusal { stage: self, error }
    }
}

pub(super) struct Refusal {
    stage: Stage,
    error: Error,
}

impl Refusal {
    pub(super) fn reply(&self, own_sender: bool) -> Reply {
        let Some(code) = self.error.status().map(u16::from) else {
            let (outcome, code) = match self.stage {
                Stage::Message => (Outcome::Unknown, "connection lost"),
                // The server lacks STARTTLS, or any way to log in that we have.
                Stage::Greeting if self.error.is_client() => (Outcome::Blocked, "bad configuration"),
                _ => (Outcome::Failed(Scope::Provider), "no connection"),
            };
            return Reply::new(outcome).with_code(code).with_detail(&self.error.to_string());
        };
        let words = self.error.source().map(ToString::to_string).unwrap_or_default();
        let reply = Reply::new(outcome(self.stage, code, &words, own_sender)).with_status(code);
        reply.with_code(enhanced_status(&words)).with_detail(&words)
    }
}

/// Such as `5.1.1`, or else empty.
fn enhanced_status(words: &str) -> &str {
    let is_number = |part: &str| (1..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let first = words.split_whitespace().next().unwrap_or_default();
    if first.split('.').count() == 3 && first.split('.').all(is_number) { first } else { "" }
}

fn outcome(stage: Stage, code: u16, words: &str, own_sender: bool) -> Outcome {
    // Without its class: `1.1` for "no such mailbox".
    let status = enhanced_status(words).split_once('.').map_or("", |(_, status)| status);
    // An address that the server quotes is not its own word.
    let words =
        words.split_whitespace().filter(|word| !word.contains('@')).collect::<Vec<_>>().join(" ").to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let (permanent, at_recipient) = (code >= 500, stage == Stage::Recipient);

    let too_large = matches!(status, "3.4" | "2.3") || says(&["size", "too large", "too big"]);
    let our_allowance = says(&["daily", "hourly", "monthly", "sending", "submission", "outgoing", "credits"]);
    let their_mailbox = status == "2.2" || says(&["mailbox", "inbox", "recipient"]) || at_recipient && code % 100 == 52;
    let spent = says(&["quota"]) && !their_mailbox || our_allowance && says(&["quota", "limit", "credits"]);
    let too_fast = says(&["rate limit", "sending rate", "rate exceeded", "too many messages", "too many connections"]);
    // Postfix holds a refusal of the sender back until the recipient is named.
    let about_sender = stage == Stage::Sender
        || matches!(status, "1.7" | "1.8")
        || says(&[
            "sender address",
            "sender identity",
            "sender verify",
            "from address",
            "not verified",
            "sendasdenied",
        ]);
    let no_such_user = matches!(status, "1.1" | "1.2" | "1.6" | "1.10")
        || status.is_empty() && says(&["no such user", "user unknown", "unknown user"]);
    let not_let_in = matches!(code, 530 | 534 | 535 | 538)
        || at_recipient && permanent && says(&["relay", "client host", "authentication"]);

    match stage {
        _ if permanent && too_large && stage != Stage::Greeting => Outcome::Rejected(None),
        _ if too_fast && status != "2.1" => Outcome::Throttled,
        _ if spent => Outcome::Blocked,
        Stage::Greeting if permanent => Outcome::Blocked,
        _ if code == 421 => Outcome::Failed(Scope::Provider),
        Stage::Recipient if permanent && no_such_user && !about_sender => {
            Outcome::Rejected(Some(SuppressionCause::HardBounce))
        }
        _ if not_let_in => Outcome::Blocked,
        _ if permanent && about_sender => sender_refused(own_sender),
        _ if permanent => Outcome::Rejected(None),
        _ if at_recipient || their_mailbox || about_sender && own_sender => Outcome::Failed(Scope::Message),
        _ => Outcome::Failed(Scope::Provider),
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Greeting, Message, Recipient, Sender};
    use super::*;

    #[test]
    fn a_refusal_is_laid_at_the_right_door() {
        let (rejected, theirs) = (Outcome::Rejected(None), Outcome::Failed(Scope::Message));
        let (suppressed, down) =
            (Outcome::Rejected(Some(SuppressionCause::HardBounce)), Outcome::Failed(Scope::Provider));
        for (stage, answer, expected) in [
            (Recipient, "550 5.1.1 <a@example.com>: User unknown in relay recipient table", &suppressed),
            (Recipient, "550 5.1.1 <quota@example.com> unknown", &suppressed),
            (Recipient, "550 No such user here", &suppressed),
            (Recipient, "550 5.7.1 Refused by policy", &rejected),
            (Recipient, "552 5.2.2 Over quota", &rejected),
            (Recipient, "552 Quota exceeded", &rejected),
            (Recipient, "452 4.2.2 Over quota", &theirs),
            (Recipient, "450 4.7.1 Greylisted", &theirs),
            (Recipient, "450 4.2.1 The user is over their receiving rate limit", &theirs),
            (Recipient, "421 4.3.2 Shutting down", &down),
            (Recipient, "554 5.7.1 <a@example.com>: Relay access denied", &Outcome::Blocked),
            (Recipient, "550 5.1.1 <a@example.org>: Sender address rejected: User unknown", &Outcome::Blocked),
            (Recipient, "554 5.7.0 Quota exceeded", &Outcome::Blocked),
            (Sender, "530 5.7.0 Authentication required", &Outcome::Blocked),
            (Sender, "451 4.3.0 Try later", &down),
            (Greeting, "535 5.7.8 Bad credentials", &Outcome::Blocked),
            (Greeting, "421 4.7.0 Too many connections", &Outcome::Throttled),
            (Message, "554 Transaction failed: Daily message quota exceeded", &Outcome::Blocked),
            (Message, "550 5.4.5 Daily user sending limit exceeded", &Outcome::Blocked),
            (Message, "554 5.2.0 SubmissionQuotaExceededException", &Outcome::Blocked),
            (Message, "454 Throttling failure: Maximum sending rate exceeded", &Outcome::Throttled),
            (Message, "552 5.3.4 Message size exceeds the sending limit", &rejected),
            (Message, "554 5.7.1 Spam", &rejected),
            (Message, "451 4.3.0 Queue file write error", &down),
        ] {
            let (code, words) = answer.split_once(' ').unwrap();
            assert_eq!(&outcome(stage, code.parse().unwrap(), words, false), expected, "{answer}");
        }
    }

    #[test]
    fn a_refused_sender_blocks_only_when_it_is_the_configured_one() {
        assert_eq!(outcome(Sender, 553, "5.7.1 Not yours", false), Outcome::Blocked);
        assert_eq!(outcome(Sender, 553, "5.7.1 Not yours", true), Outcome::Failed(Scope::Message));
    }
}
