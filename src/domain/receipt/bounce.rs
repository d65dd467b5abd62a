//! The one rule for whether a bounce is hard, whoever reports it.
//!
//! A hard bounce suppresses its recipient for good, so it takes evidence that there is no such recipient. In doubt
//! a bounce is soft.

use super::mail_status::MailStatus;
use crate::domain::cause::Cause;
use crate::domain::message::erasure::Subject;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::vocabulary::Channel;

/// How the provider itself classes a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BounceClass {
    /// It says that the address or number does not exist.
    NoSuchRecipient,
    /// It says only that the failure will last, which is as true of a block list as of a wrong address.
    Permanent,
    /// It says that the failure may pass, or that it gave up trying.
    Temporary,
    /// It names another cause.
    Other(Cause),
}

/// Why a message bounced. The bounce is hard if, and only if, this is [`Cause::NoSuchRecipient`].
pub(crate) fn classify(class: BounceClass, answer: &MailStatus<'_>) -> Cause {
    match (class, answer.cause()) {
        (BounceClass::Other(cause), _) if cause != Cause::NoSuchRecipient => cause,
        (_, Some(cause)) if cause != Cause::NoSuchRecipient => cause,
        _ if answer.is_temporary() => Cause::Undeliverable,
        (BounceClass::NoSuchRecipient, _) | (BounceClass::Permanent, Some(_)) => Cause::NoSuchRecipient,
        _ => Cause::Undeliverable,
    }
}

/// Why a suppression that the first release made for a hard bounce may be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DoubtfulBounce {
    /// The bounce is soft by [`classify`], for this cause.
    Soft(Cause),
    /// The provider's words are no longer kept, or it gave none.
    Unrecorded,
}

impl DoubtfulBounce {
    /// Judges by the timeline of the message that bounced. `None` if the suppression is sound.
    pub(crate) fn about(channel: Channel, recipient: Option<&str>, timeline: &[Event]) -> Option<Self> {
        let recipient = recipient.map(Subject::new);
        let words = |kinds: &'static [EventKind]| {
            timeline.iter().filter(|event| kinds.contains(&event.kind)).filter_map(|event| event.detail.as_deref())
        };
        let names_them = |words: &&str| recipient.as_ref().is_some_and(|recipient| recipient.is_named_in(words));
        let mut answers: Vec<_> = words(&[EventKind::CopyReported]).filter(names_them).collect();
        if answers.is_empty() {
            answers.extend(words(&[EventKind::Bounced, EventKind::Rejected]));
        }
        let causes: Vec<_> = answers.iter().map(|it| classify(BounceClass::Permanent, &MailStatus::read(it))).collect();
        // A complaint about the same message could not make a second entry.
        let complained = timeline.iter().any(|event| event.kind == EventKind::Complained);
        match causes.last() {
            _ if complained || causes.contains(&Cause::NoSuchRecipient) => None,
            // A number's evidence is an error code, and not a mail server's words.
            None | Some(Cause::Undeliverable) if channel != Channel::Email => None,
            Some(cause) => Some(Self::Soft(*cause)),
            None => Some(Self::Unrecorded),
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Soft(cause) => cause.as_str(),
            Self::Unrecorded => "unrecorded",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(class: BounceClass, answer: &str) -> Cause {
        classify(class, &MailStatus::read(answer))
    }

    #[test]
    fn each_labelled_answer_has_its_cause() {
        let labelled = include_str!("../../../fixtures/providers/bounces.tsv");
        let rows = labelled.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once('\t').unwrap());
        let wrong: Vec<_> = rows
            .map(|(label, answer)| (label, cause(BounceClass::Permanent, answer).as_str(), answer))
            .filter(|(label, found, _)| label != found)
            .collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn the_providers_class_is_evidence_only_where_the_answer_does_not_gainsay_it() {
        use BounceClass::*;
        for (class, answer, expected) in [
            (NoSuchRecipient, "", Cause::NoSuchRecipient),
            (NoSuchRecipient, "550 refused", Cause::NoSuchRecipient),
            (NoSuchRecipient, "554 listed at a block list", Cause::SpamPolicy),
            (NoSuchRecipient, "452 not now", Cause::Undeliverable),
            (Permanent, "", Cause::Undeliverable),
            (Temporary, "550 5.1.1 no such user", Cause::Undeliverable),
            (Temporary, "452 4.2.2 full", Cause::MailboxFull),
            (Other(Cause::ProviderSuppressed), "550 5.1.1 no such user", Cause::ProviderSuppressed),
        ] {
            assert_eq!(cause(class, answer), expected, "{class:?}: {answer}");
        }
    }
}
