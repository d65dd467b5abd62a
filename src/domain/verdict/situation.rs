//! Where a message stands for its main recipient.

use std::time::Duration;

use super::{Facts, Verdict};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::schedule::Health;
use crate::domain::state::Message;
use crate::domain::state::copies::LastResort;
use crate::domain::timeline::event::EventKind;
use crate::domain::vocabulary::{Reason, State, words};

/// A message that has been due for longer than this is not about to leave.
const USUAL_WAIT: Duration = Duration::from_mins(2);

words! {
    /// Each has one sentence in the console.
    pub(crate) enum Situation {
        // It has not left.
        InLine = "in-line",
        LongWait = "long-wait",
        Scheduled = "scheduled",
        Retrying = "retrying",
        Replayed = "replayed",
        Paused = "paused",
        Blocked = "blocked",
        Failing = "failing",
        Throttled = "throttled",
        NoRoute = "no-route",
        WillBeHeld = "will-be-held",
        WillExpire = "will-expire",
        // It may have left.
        Sending = "sending",
        InDoubt = "in-doubt",
        InDoubtForGood = "in-doubt-for-good",
        LastCopySaved = "last-copy-saved",
        Damaged = "damaged",
        // A provider has it.
        WithProvider = "with-provider",
        Deferred = "deferred",
        ReceiptLate = "receipt-late",
        // It arrived, or a relay took it.
        Delivered = "delivered",
        Read = "read",
        Complained = "complained",
        HandedOver = "handed-over",
        // It came back.
        NoSuchRecipient = "no-such-recipient",
        Bounced = "bounced",
        // It ended, and never left.
        Country = "country",
        RecipientLimit = "recipient-limit",
        Invalid = "invalid",
        Rejected = "rejected",
        Exhausted = "exhausted",
        Expired = "expired",
        ContentUnreadable = "content-unreadable",
        Environment = "environment",
        LeftList = "left-list",
        Listed = "listed",
        Cancelled = "cancelled",
        Replaced = "replaced",
        FellBack = "fell-back",
        NotNeeded = "not-needed",
        // It ended, and may have left.
        StoppedInDoubt = "stopped-in-doubt",
        ExpiredInDoubt = "expired-in-doubt",
        Unconfirmed = "unconfirmed",
        CopiesSpent = "copies-spent",
        HeldAfterRestore = "held",
        Unreadable = "unreadable",
        // From here on, about someone other than its main recipient.
        CopyLeftOut = "copy-left-out",
        CopyWillBeLeftOut = "copy-will-be-left-out",
        CopyNotSent = "copy-not-sent",
        CopyUnknown = "copy-unknown",
        CopyDelivered = "copy-delivered",
        CopyComplained = "copy-complained",
        CopyBounced = "copy-bounced",
        StepWaits = "step-waits",
    }
}

pub(super) fn find(facts: Facts<'_>) -> Verdict {
    let message = facts.message;
    let verdict = match message.state {
        State::Pending if message.damaged => return Verdict::new(Situation::Damaged, facts),
        State::Pending => return waiting(facts),
        State::Queued => return with_provider(facts),
        State::Sent => return arrived(facts),
        State::Bounced => bounced(facts),
        State::DeadLetter | State::Suppressed => Verdict { cause: message.cause, ..Verdict::new(ended(facts), facts) },
        State::Cancelled => return Verdict::new(cancelled(message), facts),
    };
    Verdict { cause: verdict.cause.filter(|cause| !verdict.situation.says(*cause)), ..verdict }
}

impl Situation {
    /// Whether it has ended, and may have arrived.
    pub(crate) fn is_in_doubt(self) -> bool {
        (Self::StoppedInDoubt..=Self::Unreadable).contains(&self)
    }

    fn says(self, cause: Cause) -> bool {
        use Situation::*;
        match self {
            NoSuchRecipient | Country | RecipientLimit | Environment | LeftList | CopiesSpent | HeldAfterRestore => {
                true
            }
            Expired | ExpiredInDoubt | Unreadable | ContentUnreadable => true,
            _ => matches!(
                (self, cause),
                (Listed, Cause::Suppressed) | (Exhausted, Cause::AttemptsSpent) | (Unconfirmed, Cause::NoReceipt)
            ),
        }
    }
}

/// The provider that keeps a message waiting, and how it is doing. One that will come back by itself is named first.
pub(super) fn obstacle<'a>(Facts { message, routing, .. }: Facts<'a>) -> Option<(&'a ProviderName, Health)> {
    let lane = message.lane();
    let with_health = |name| (name, routing.providers.get(name).map_or(Health::Healthy, |it| it.health(routing.now)));
    let unusable = || routing.carriers(&lane).map(with_health).min_by_key(|(_, health)| *health == Health::Paused);
    routing.assigned(&lane).map(with_health).or_else(unusable).filter(|(_, health)| *health != Health::Healthy)
}

fn waiting(facts: Facts<'_>) -> Verdict {
    let (message, rules, now) = (facts.message, facts.routing.rules, facts.routing.now);
    let (progress, due_at) = (&message.progress, message.due_at.max(now));
    let is = |situation| Verdict { at: due_at, cause: message.cause, ..Verdict::new(situation, facts) };
    let (barred, obstacle) = (facts.barred(), obstacle(facts));
    // A probe does not wait out a backoff, so only the start of the wait is sure to be kept.
    let expires_first = message.is_expired(message.due_since.max(now));
    if progress.lease.is_some() {
        return Verdict { cause: None, ..is(Situation::Sending) };
    }
    if message.has_left() {
        let withdrawn = progress.chain.as_ref().is_some_and(|it| it.unwanted.is_some() || it.cancelled_by.is_some());
        let paused = obstacle.is_some_and(|(_, health)| health == Health::Paused);
        return is(match progress.avoided.last_resort {
            _ if barred.is_some() || expires_first || message.is_erased() => Situation::InDoubtForGood,
            LastResort::OnceAlive if due_at > now && !paused && !withdrawn => Situation::LastCopySaved,
            _ => Situation::InDoubt,
        });
    }
    match obstacle {
        _ if barred.is_some() => Verdict { cause: barred, ..is(Situation::WillBeHeld) },
        _ if expires_first => is(Situation::WillExpire),
        _ if message.lane().carriers(rules).next().is_none() => is(Situation::NoRoute),
        _ if progress.scheduled_for.is_some_and(|at| at > now) && progress.attempts == 0 => is(Situation::Scheduled),
        Some((provider, health)) => Verdict { provider: Some(provider.clone()), ..is(held_up_by(health)) },
        None if message.is_expired(due_at) => is(Situation::WillExpire),
        None if now.since(message.due_at) > USUAL_WAIT => Verdict { at: message.due_at, ..is(Situation::LongWait) },
        None if progress.replaying.is_some() => is(Situation::Replayed),
        None if progress.attempts > 0 => is(Situation::Retrying),
        None => Verdict { at: message.due_since, ..is(Situation::InLine) },
    }
}

fn held_up_by(health: Health) -> Situation {
    match health {
        Health::Paused => Situation::Paused,
        Health::Blocked => Situation::Blocked,
        Health::Throttled => Situation::Throttled,
        Health::Failing | Health::Healthy => Situation::Failing,
    }
}

fn with_provider(facts: Facts<'_>) -> Verdict {
    let (at, routing) = (facts.message.due_since, facts.routing);
    let mut since_taken = facts.events.iter().rev().take_while(|event| event.state == State::Queued);
    let situation = if since_taken.any(|event| event.kind == EventKind::Deferred) {
        Situation::Deferred
    } else if routing.now.since(at) > routing.rules.queued_after {
        Situation::ReceiptLate
    } else {
        Situation::WithProvider
    };
    Verdict { at, ..Verdict::new(situation, facts) }
}

fn arrived(facts: Facts<'_>) -> Verdict {
    let situation = match facts.message.reason {
        _ if facts.latest(EventKind::Complained).is_some() => Situation::Complained,
        _ if facts.latest(EventKind::Read).is_some() => Situation::Read,
        Some(Reason::HandedOver) => Situation::HandedOver,
        _ => Situation::Delivered,
    };
    Verdict::new(situation, facts)
}

/// The first release recorded no cause, and called almost any permanent failure hard.
fn bounced(facts: Facts<'_>) -> Verdict {
    let unclassified = facts.latest(EventKind::Bounced).is_some_and(|event| event.cause.is_none());
    let cause = if unclassified { Some(Cause::Undeliverable) } else { facts.message.cause };
    let unknown = cause == Some(Cause::NoSuchRecipient);
    Verdict { cause, ..Verdict::new(if unknown { Situation::NoSuchRecipient } else { Situation::Bounced }, facts) }
}

fn ended(facts: Facts<'_>) -> Situation {
    let message = facts.message;
    // A row that was made anew has lost its past.
    let in_doubt = message.has_left() || message.damaged || message.progress.rebuilt;
    // The dispatcher sets aside content that it cannot read. A damaged row never gets that far.
    let lost_only_content = facts.latest(EventKind::SetAside).is_some_and(|event| event.actor == Actor::dispatcher());
    match (message.reason, message.cause) {
        (Some(Reason::Unconfirmed), Some(Cause::CopiesSpent)) => Situation::CopiesSpent,
        (Some(Reason::Unconfirmed), Some(Cause::Restored)) => Situation::HeldAfterRestore,
        (Some(Reason::Unconfirmed), _) => Situation::Unconfirmed,
        (Some(Reason::Unreadable), _) if lost_only_content && !in_doubt => Situation::ContentUnreadable,
        (Some(Reason::Unreadable), _) => Situation::Unreadable,
        (Some(Reason::Expired), _) if in_doubt => Situation::ExpiredInDoubt,
        _ if in_doubt => Situation::StoppedInDoubt,
        (Some(Reason::Expired), _) => Situation::Expired,
        (Some(Reason::Invalid), Some(Cause::CountryNotAllowed)) => Situation::Country,
        (Some(Reason::Invalid), Some(Cause::RecipientLimitReached)) => Situation::RecipientLimit,
        (Some(Reason::Invalid), _) => Situation::Invalid,
        (Some(Reason::Rejected), _) => Situation::Rejected,
        (Some(Reason::Environment), _) => Situation::Environment,
        (Some(Reason::List), Some(Cause::LeftList)) => Situation::LeftList,
        (Some(Reason::List), _) => Situation::Listed,
        (Some(Reason::Exhausted | Reason::HandedOver | Reason::Hard | Reason::Soft) | None, _) => Situation::Exhausted,
    }
}

fn cancelled(message: &Message) -> Situation {
    match message.cause {
        Some(Cause::Replaced) => Situation::Replaced,
        Some(Cause::FellBack) => Situation::FellBack,
        Some(Cause::EarlierStepDelivered) => Situation::NotNeeded,
        _ => Situation::Cancelled,
    }
}
