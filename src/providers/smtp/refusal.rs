//! What a mail server's refusal means. Servers agree on few codes, so their words count too.

use std::error::Error as _;

use lettre::transport::smtp::Error;

use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::mail_status::MailStatus;
use crate::domain::vocabulary::SuppressionCause;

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
    pub(super) fn refused(self, error: &Error) -> Reply {
        let Some(code) = error.status().map(u16::from) else {
            let (outcome, cause, code) = match self {
                Self::Message => (Outcome::Unknown, Cause::ConnectionLost, "connection lost"),
                // The server lacks STARTTLS, or any way to log in that we have.
                Self::Greeting if error.is_client() => (Outcome::Blocked, Cause::Misconfigured, "bad configuration"),
                Self::Greeting => (Outcome::Failed(Scope::Provider), Cause::NoConnection, "no connection"),
                _ => (Outcome::Failed(Scope::Provider), Cause::ConnectionLost, "no connection"),
            };
            return Reply::new(outcome).because(cause).with_code(code).with_detail(&error.to_string());
        };
        let words = error.source().map(ToString::to_string).unwrap_or_default();
        let status = MailStatus::read(&words);
        let (outcome, cause) = meaning(self, code, &status);
        Reply::new(outcome).because(cause).with_status(code).with_code(status.code).with_detail(&words)
    }
}

/// It sees the server's words only through `status`, which bounds the work.
fn meaning(stage: Stage, code: u16, status: &MailStatus<'_>) -> (Outcome, Cause) {
    let (subject, named) = (status.subject(), status.cause());
    let says = |phrases: &[&str]| status.says(phrases);
    let (permanent, at_recipient) = (code >= 500, stage == Stage::Recipient);

    let too_large = named == Some(Cause::TooLarge) || says(&["size"]);
    let their_limit = subject == "2.1" || says(&["receiving", "receive limit", "this recipient"]);
    let their_mailbox =
        subject == "2.2" || says(&["mailbox", "inbox", "recipient", "over quota"]) || at_recipient && code % 100 == 52;
    let our_allowance = says(&["daily", "hourly", "monthly", "sending", "submission", "outgoing", "credits"]);
    let too_fast = says(&["rate limit", "sending rate", "rate exceeded", "too many messages", "too many connections"]);
    // Postfix holds a refusal of the greeting or the sender back until the recipient is named.
    let about_sender = named == Some(Cause::SenderRefused) || permanent && stage == Stage::Sender;
    let no_such_user = matches!(subject, "1.1" | "1.2" | "1.6" | "1.10")
        || subject.is_empty() && says(&["no such user", "user unknown", "unknown user"]);

    match stage {
        _ if permanent && too_large && stage != Stage::Greeting => {
            (Outcome::Rejected(None), named.unwrap_or(Cause::TooLarge))
        }
        _ if too_fast && !their_limit => (Outcome::Throttled, Cause::RateLimited),
        _ if our_allowance && !their_limit && says(&["quota", "limit", "credits"]) => {
            (Outcome::Blocked, Cause::QuotaSpent)
        }
        _ if matches!(code, 530 | 534 | 535 | 538) && !no_such_user => (Outcome::Blocked, Cause::CredentialsRefused),
        Stage::Greeting if permanent => (Outcome::Blocked, Cause::AccessRefused),
        _ if permanent && says(&["helo command rejected"]) => (Outcome::Blocked, Cause::Misconfigured),
        // It does not say whose.
        _ if says(&["quota"]) && !their_mailbox => (Outcome::Failed(Scope::Account), Cause::QuotaSpent),
        _ if code == 421 || stage == Stage::Greeting => (Outcome::Failed(Scope::Provider), Cause::ProviderError),
        Stage::Recipient if permanent && no_such_user && !about_sender => {
            (Outcome::Rejected(Some(SuppressionCause::HardBounce)), Cause::NoSuchRecipient)
        }
        _ if about_sender => (Outcome::Failed(Scope::Sender), Cause::SenderRefused),
        // A server may relay for us to some domains and not to others.
        Stage::Recipient if permanent && says(&["relay", "client host", "authentication"]) => {
            (Outcome::Failed(Scope::Account), Cause::AccessRefused)
        }
        Stage::Recipient if permanent => (Outcome::Rejected(None), named.unwrap_or(Cause::Undeliverable)),
        _ if permanent => (Outcome::Rejected(None), named.unwrap_or(Cause::MessageRefused)),
        _ if at_recipient || their_mailbox || their_limit && too_fast => {
            (Outcome::Failed(Scope::Recipient), named.unwrap_or(Cause::RecipientUnreachable))
        }
        _ => (Outcome::Failed(Scope::Provider), Cause::ProviderError),
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Greeting, Message, Recipient, Sender};
    use super::*;
    use crate::domain::cause::Cause::*;

    #[test]
    fn a_refusal_has_its_scope_and_cause() {
        let (rejected, suppressed) = (&Outcome::Rejected(None), &Outcome::Rejected(Some(SuppressionCause::HardBounce)));
        let (blocked, throttled) = (&Outcome::Blocked, &Outcome::Throttled);
        let [theirs, sender, account, down] =
            &[Scope::Recipient, Scope::Sender, Scope::Account, Scope::Provider].map(Outcome::Failed);
        for (stage, answer, outcome, cause) in [
            (Recipient, "550 5.1.1 <a@example.com>: User unknown in relay table", suppressed, NoSuchRecipient),
            (Recipient, "550 5.1.1 <quota@example.com> unknown", suppressed, NoSuchRecipient),
            (Recipient, "550 No such user here", suppressed, NoSuchRecipient),
            (Recipient, "550 5.7.1 Refused by policy", rejected, SpamPolicy),
            (Recipient, "552 5.2.2 Over quota", rejected, MailboxFull),
            (Recipient, "552 Quota exceeded", rejected, MailboxFull),
            (Recipient, "550 User is over quota", rejected, MailboxFull),
            (Recipient, "550 Hourly receive limit exceeded", rejected, RecipientRateLimited),
            (Recipient, "452 4.2.2 Over quota", theirs, MailboxFull),
            (Recipient, "450 4.7.1 Greylisted", theirs, RecipientUnreachable),
            (Recipient, "450 4.2.1 The user is over their receiving rate limit", theirs, RecipientRateLimited),
            (Recipient, "421 4.3.2 Shutting down", down, ProviderError),
            (Recipient, "554 5.7.1 <a@example.com>: Relay access denied", account, AccessRefused),
            (Recipient, "554 5.7.0 Quota exceeded", account, QuotaSpent),
            (Recipient, "550 5.1.1 <a@example.org>: Sender address rejected: User unknown", sender, SenderRefused),
            (Recipient, "450 4.1.8 <a@example.org>: Sender address rejected: Domain not found", sender, SenderRefused),
            (Recipient, "504 5.5.2 <vm>: Helo command rejected: need fully-qualified hostname", blocked, Misconfigured),
            (Sender, "553 5.7.1 Not yours", sender, SenderRefused),
            (Sender, "530 5.7.0 Authentication required", blocked, CredentialsRefused),
            (Sender, "451 4.3.0 Try later", down, ProviderError),
            (Greeting, "535 5.7.8 Bad credentials", blocked, CredentialsRefused),
            (Greeting, "554 No service for you", blocked, AccessRefused),
            (Greeting, "421 4.7.0 Too many connections", throttled, RateLimited),
            (Message, "554 Transaction failed: Daily message quota exceeded", blocked, QuotaSpent),
            (Message, "550 5.4.5 Daily user sending limit exceeded", blocked, QuotaSpent),
            (Message, "554 5.2.0 SubmissionQuotaExceededException", blocked, QuotaSpent),
            (Message, "454 Throttling failure: Maximum sending rate exceeded", throttled, RateLimited),
            (Message, "552 5.3.4 Message size exceeds the sending limit", rejected, TooLarge),
            (Message, "554 5.7.1 Spam", rejected, SpamPolicy),
            (Message, "451 4.3.0 Queue file write error", down, ProviderError),
        ] {
            let (code, words) = answer.split_once(' ').unwrap();
            let meant = meaning(stage, code.parse().unwrap(), &MailStatus::read(words));
            assert_eq!(meant, (outcome.clone(), cause), "{answer}");
        }
    }
}
