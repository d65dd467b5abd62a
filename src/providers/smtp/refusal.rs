//! What a mail server's refusal means. Servers agree on few codes, so their words count too.

use std::io::ErrorKind;

use super::connection::StepError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::receipt::bounce::{BounceClass, classify};
use crate::domain::receipt::mail_status::MailStatus;
use crate::domain::vocabulary::SuppressionCause;
use crate::providers::email::Email;
use crate::providers::http::refuses_our_certificate;

/// How far the conversation had got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Connecting, our name, and TLS.
    Greeting,
    Login,
    Sender,
    Recipient,
    /// Asking to send the message, and writing it.
    Data,
    /// The message has left.
    Message,
}

impl Stage {
    pub(super) fn refused(self, fault: StepError) -> Reply {
        match fault {
            StepError::Lacks(what) => Reply::new(Outcome::Blocked)
                .because(Cause::Misconfigured)
                .with_code("bad configuration")
                .with_detail(what),
            StepError::Broken(error) if self == Self::Greeting && refuses_our_certificate(&error.to_string()) => {
                let reply = Reply::new(Outcome::Blocked).because(Cause::CredentialsRefused);
                reply.with_code("certificate refused").with_detail(&error.to_string())
            }
            StepError::Broken(error) => {
                let outcome = if self == Self::Message { Outcome::Unknown } else { Outcome::Failed(Scope::Provider) };
                let (cause, code) = match self {
                    _ if error.kind() == ErrorKind::TimedOut => (Cause::Timeout, "timeout"),
                    Self::Greeting => (Cause::NoConnection, "no connection"),
                    _ => (Cause::ConnectionLost, "connection lost"),
                };
                Reply::new(outcome).because(cause).with_code(code).with_detail(&error.to_string())
            }
            StepError::Refused(answer) => {
                let words = answer.words();
                let status = MailStatus::read(&words);
                let (outcome, cause) = meaning(self, answer.code, &status);
                Reply::new(outcome).because(cause).with_status(answer.code).with_code(status.code).with_detail(&words)
            }
        }
    }
}

/// Amazon SES refuses a sender and a recipient that are not verified in the same words, and names whom it means.
pub(super) fn about_whom(reply: Reply, email: &Email<'_>) -> Reply {
    let words = reply.detail.as_deref().unwrap_or_default();
    let a_recipient = email.only_recipient_is_named_in(words);
    if !(reply.outcome == Outcome::Failed(Scope::Sender) && a_recipient && words.contains("not verified")) {
        return reply;
    }
    let mut reply = reply.because(Cause::RecipientNotAllowed);
    reply.outcome = Outcome::Failed(Scope::Recipient);
    reply
}

/// Whether the server takes no more recipients for this message.
pub(super) fn is_full(reply: &Reply) -> bool {
    let status = MailStatus::read(reply.detail.as_deref().unwrap_or_default());
    reply.status == Some(452) && (status.subject() == "5.3" || status.says("too many recipients"))
}

/// It sees the server's words only through `status`, which bounds the work.
fn meaning(stage: Stage, code: u16, status: &MailStatus<'_>) -> (Outcome, Cause) {
    let (subject, named) = (status.subject(), status.cause());
    let says = |phrases| status.says(phrases);
    let (permanent, at_recipient) = (code >= 500, stage == Stage::Recipient);
    let before_mail = matches!(stage, Stage::Greeting | Stage::Login);

    let too_large = named == Some(Cause::TooLarge) || says("size") && named != Some(Cause::MailboxFull);
    let their_limit = subject == "2.1" && !says("relay limit") || says("receiving|receive limit|this recipient");
    let their_mailbox =
        subject == "2.2" || says("mailbox|inbox|recipient|over quota") || at_recipient && code % 100 == 52;
    let our_allowance = says("daily|hourly|monthly|sending|submission|outgoing|credits") && says("quota|limit|credits");
    let too_fast = code == 432 && subject != "7.12"
        || says(
            "rate limit|sending rate|rate exceeded|submission rate|too many messages|too many connections|\
             concurrent|too much mail|too many recipients from|peak smtp relay",
        );
    // Postfix holds a refusal of our name or of the sender back until the recipient is named.
    let about_us = says("helo command rejected|helo name|invalid helo|invalid ehlo|bad helo|starttls is required");
    let about_sender = named == Some(Cause::SenderRefused) || says("send as") || permanent && stage == Stage::Sender;
    let no_such_user = permanent && classify(BounceClass::Permanent, status) == Cause::NoSuchRecipient;

    match stage {
        // The server has not said no, and may have the message.
        Stage::Message if code < 400 => (Outcome::Unknown, Cause::UnclearAnswer),
        _ if code < 400 => (Outcome::Failed(Scope::Provider), Cause::UnclearAnswer),
        _ if permanent && too_large && !before_mail => (Outcome::Rejected(None), Cause::TooLarge),
        _ if too_fast && !their_limit => (Outcome::Throttled, Cause::RateLimited),
        _ if our_allowance && !their_limit => (Outcome::Blocked, Cause::QuotaSpent),
        _ if says("outboundspamexception") => (Outcome::Blocked, Cause::AccountSuspended),
        _ if about_us => (Outcome::Blocked, Cause::Misconfigured),
        _ if matches!(code, 432 | 530 | 534 | 535 | 538) && !no_such_user => {
            (Outcome::Blocked, Cause::CredentialsRefused)
        }
        _ if before_mail && permanent => (Outcome::Blocked, Cause::AccessRefused),
        // It does not say whose.
        _ if says("quota") && !their_mailbox => (Outcome::Failed(Scope::Account), Cause::QuotaSpent),
        _ if code == 421 || before_mail => (Outcome::Failed(Scope::Provider), Cause::ProviderError),
        Stage::Recipient if no_such_user => {
            (Outcome::Rejected(Some(SuppressionCause::HardBounce)), Cause::NoSuchRecipient)
        }
        _ if about_sender => (Outcome::Failed(Scope::Sender), Cause::SenderRefused),
        // A server may relay for us to some domains and not to others. Postfix can say so with 454.
        Stage::Recipient if says("relay access denied") || permanent && says("relay|client host|authentication") => {
            (Outcome::Failed(Scope::Account), Cause::AccessRefused)
        }
        Stage::Recipient if permanent => (Outcome::Rejected(None), classify(BounceClass::Permanent, status)),
        // After the data, a missing recipient may be any of them.
        _ if no_such_user => (Outcome::Rejected(None), Cause::Undeliverable),
        _ if permanent => (Outcome::Rejected(None), named.unwrap_or(Cause::MessageRefused)),
        _ if at_recipient || their_mailbox || their_limit && too_fast => (
            Outcome::Failed(Scope::Recipient),
            named.filter(|it| *it != Cause::NoSuchRecipient).unwrap_or(Cause::RecipientUnreachable),
        ),
        _ => (Outcome::Failed(Scope::Provider), Cause::ProviderError),
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Data, Greeting, Login, Message, Recipient, Sender};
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
            (Login, "535 5.7.8 Bad credentials", blocked, CredentialsRefused),
            (Greeting, "554 No service for you", blocked, AccessRefused),
            (Greeting, "421 4.7.0 Too many connections", throttled, RateLimited),
            (Message, "554 Transaction failed: Daily message quota exceeded", blocked, QuotaSpent),
            (Message, "550 5.4.5 Daily user sending limit exceeded", blocked, QuotaSpent),
            (Message, "554 5.2.0 SubmissionQuotaExceededException", blocked, QuotaSpent),
            (Message, "454 Throttling failure: Maximum sending rate exceeded", throttled, RateLimited),
            (Message, "552 5.3.4 Message size exceeds the sending limit", rejected, TooLarge),
            (Message, "432 4.3.2 Concurrent connections limit exceeded", throttled, RateLimited),
            (Message, "432 4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded", throttled, RateLimited),
            (Message, "554 5.2.0 STOREDRV.Submission.Exception:OutboundSpamException", blocked, AccountSuspended),
            (
                Message,
                "554 5.2.252 SendAsDenied; a@example.org not allowed to send as b@example.org",
                sender,
                SenderRefused,
            ),
            (
                Message,
                "550 5.7.60 SMTP; Client does not have permissions to send as this sender",
                sender,
                SenderRefused,
            ),
            (Message, "550 5.1.1 No such user", rejected, Undeliverable),
            (Message, "354 Go on", &Outcome::Unknown, UnclearAnswer),
            (Data, "250 OK", down, UnclearAnswer),
            (Data, "550 5.7.1 Daily SMTP relay limit exceeded for customer", blocked, QuotaSpent),
            (Data, "450 4.2.1 Peak SMTP relay limit exceeded for customer", throttled, RateLimited),
            (Sender, "450 4.7.1 Error: too much mail from 192.0.2.1", throttled, RateLimited),
            (Sender, "451 5.7.3 STARTTLS is required to send mail", blocked, Misconfigured),
            (Sender, "552 5.3.4 Message size exceeds fixed limit", rejected, TooLarge),
            (Recipient, "450 4.7.1 <vm>: Helo command rejected: Host not found", blocked, Misconfigured),
            (Recipient, "454 4.7.1 <a@example.com>: Relay access denied", account, AccessRefused),
            (Recipient, "450 4.1.1 Recipient address rejected: unverified address", theirs, RecipientUnreachable),
            (Recipient, "550 5.1.1 Rejected: you are on a block list", rejected, SpamPolicy),
            (Login, "454 4.7.0 Temporary authentication failure", down, ProviderError),
            (Message, "554 5.7.1 Spam", rejected, SpamPolicy),
            (Message, "451 4.3.0 Queue file write error", down, ProviderError),
        ] {
            let (code, words) = answer.split_once(' ').unwrap();
            let meant = meaning(stage, code.parse().unwrap(), &MailStatus::read(words));
            assert_eq!(meant, (outcome.clone(), cause), "{answer}");
        }
    }
}
