//! What to do about a message. Only a [`Remedy`] speaks of sending it again, so no advice can suggest what would be refused.

use super::chain::Prospect;
use super::situation::{self, Situation};
use super::{Facts, Verdict};
use crate::domain::cause::Cause;
use crate::domain::lifecycle::Refusal;
use crate::domain::state::chain::Next;
use crate::domain::vocabulary::{State, words};

words! {
    /// What to do, in the place of a situation's usual advice.
    pub(crate) enum Advice {
        Erased = "erased",
        SeeNextStep = "see-next-step",
        FallbackFollows = "fallback-follows",
        ProviderUnwell = "provider-unwell",
        NoLongerBarred = "no-longer-barred",
        CheckRecipient = "check-recipient",
        MakeRoom = "make-room",
        CheckReachable = "check-reachable",
        AllowSender = "allow-sender",
        WriteToUs = "write-to-us",
        Wait = "wait",
        RespectWish = "respect-wish",
        TellOperator = "tell-operator",
        TellApplication = "tell-application",
    }
}

words! {
    /// How the recipient can still get it, or why they cannot.
    pub(crate) enum Remedy {
        Resend = "resend",
        /// No provider would take a resend now.
        ResendWouldWait = "resend-would-wait",
        AutomaticReplay = "automatic-replay",
        InReplay = "in-replay",
        AlreadyResent = "already-resent",
        LiftFirst = "lift-first",
        OptedOut = "opted-out",
        RejoinFirst = "rejoin-first",
        NotAllowed = "not-allowed",
        Sensitive = "sensitive",
        ContentGone = "content-gone",
        Expired = "expired",
        /// It waits for a provider, until it is given up.
        WaitsUntil = "waits-until",
        /// It waits for a provider, until its next step takes its place.
        FallsBack = "falls-back",
        /// It leaves after all if what bars it is gone when it is due.
        UnbarInTime = "unbar-in-time",
    }
}

pub(super) fn add(verdict: Verdict, facts: Facts<'_>) -> Verdict {
    let (message, routing) = (facts.message, facts.routing);
    let (refusal, barred) = (message.resend_refusal(routing.now), facts.barred());
    let can_resend = refusal.is_none() && facts.content_kept && barred.is_none() && facts.to.is_some();
    let advice = advice(&verdict, facts);
    let wanted = wants_another(verdict.situation, advice);
    let falls_back_at = facts.steps.first().and_then(|step| step.due_at);
    let falls_back_at = falls_back_at.filter(|at| *at < message.given_up_at(routing.rules));
    let remedy = match (refusal, barred) {
        _ if advice == Some(Advice::Erased) => None,
        _ if message.state == State::Pending => while_waiting(verdict.situation, falls_back_at.is_some()),
        _ if message.progress.resent.is_some() => Some(Remedy::AlreadyResent),
        _ if advice == Some(Advice::SeeNextStep) => None,
        _ if matches!(verdict.situation, Situation::Expired | Situation::ExpiredInDoubt) => None,
        (Some(Refusal::Sensitive), _) => Some(Remedy::Sensitive),
        (Some(Refusal::Expired), _) => Some(Remedy::Expired),
        (Some(_), _) => None,
        _ if !facts.content_kept => Some(Remedy::ContentGone),
        (_, None) if facts.in_replay => Some(Remedy::InReplay),
        _ if !wanted => None,
        (_, Some(Cause::Suppressed)) => Some(Remedy::LiftFirst),
        (_, Some(Cause::OptedOut)) => Some(Remedy::OptedOut),
        (_, Some(Cause::LeftList)) => Some(Remedy::RejoinFirst),
        (_, Some(_)) => Some(Remedy::NotAllowed),
        _ if !can_resend => None,
        _ if message.awaits_automatic_replay(routing.rules, routing.now) => Some(Remedy::AutomaticReplay),
        _ if !routing.has_healthy_carrier(&message.lane()) => Some(Remedy::ResendWouldWait),
        _ => Some(Remedy::Resend),
    };
    let remedy_at = match remedy {
        Some(Remedy::WaitsUntil) => message.given_up_at(routing.rules),
        Some(Remedy::FallsBack) => falls_back_at.unwrap_or(routing.now),
        _ => message.due_at.max(routing.now),
    };
    Verdict { advice, remedy, remedy_at, can_resend, ..verdict }
}

fn advice(verdict: &Verdict, facts: Facts<'_>) -> Option<Advice> {
    use Situation::*;
    let message = facts.message;
    let can_go = |prospect| matches!(prospect, Prospect::Goes | Prospect::UntilExpiry(_));
    match verdict.situation {
        _ if message.is_erased() => Some(Advice::Erased),
        Delivered | Read | Complained | HandedOver => None,
        _ if message.next_step(Next::Released).is_some() => Some(Advice::SeeNextStep),
        WillBeHeld if facts.steps.iter().any(|step| can_go(step.prospect(facts))) => Some(Advice::FallbackFollows),
        Scheduled => situation::obstacle(facts).map(|_| Advice::ProviderUnwell),
        Listed | LeftList | Environment if facts.barred().is_none() => Some(Advice::NoLongerBarred),
        NoSuchRecipient => Some(Advice::CheckRecipient),
        Bounced | Rejected | Invalid => verdict.cause.and_then(advice_for),
        _ => None,
    }
}

/// For a message that failed for good with this cause.
pub(super) fn advice_for(cause: Cause) -> Option<Advice> {
    use Cause::*;
    Some(match cause {
        NoSuchRecipient | InvalidAddress | InvalidNumber | UnknownDomain | BlockedDomain => Advice::CheckRecipient,
        MailboxFull => Advice::MakeRoom,
        RecipientUnreachable => Advice::CheckReachable,
        SpamPolicy => Advice::AllowSender,
        WindowClosed => Advice::WriteToUs,
        RecipientRateLimited | RateLimited | ProviderError => Advice::Wait,
        OptedOut | LeftList => Advice::RespectWish,
        RecipientNotAllowed | ProviderSuppressed | SenderRefused | CountryNotEnabled | CredentialsRefused
        | QuotaSpent | AccountSuspended | Misconfigured | AccessRefused | TemplateRefused | MessageRefused => {
            Advice::TellOperator
        }
        TooLarge | InvalidField | KeyReused | ContentGone => Advice::TellApplication,
        Undeliverable
        | NoConnection
        | Timeout
        | ConnectionLost
        | UnclearAnswer
        | NoReceipt
        | CountryNotAllowed
        | RecipientLimitReached
        | Expired
        | AttemptsSpent
        | WaitedTooLong
        | CopiesSpent
        | Interrupted
        | Restored
        | NotOnAllowList
        | Suppressed
        | Replaced
        | FellBack
        | EarlierStepDelivered
        | Erased
        | Unreadable => return None,
    })
}

/// Whether the same content, sent again, is what would help.
fn wants_another(situation: Situation, advice: Option<Advice>) -> bool {
    use Situation::*;
    match advice {
        Some(Advice::TellOperator | Advice::TellApplication | Advice::RespectWish) => false,
        _ => !matches!(
            situation,
            WithProvider
                | Deferred
                | Delivered
                | Read
                | Complained
                | HandedOver
                | ContentUnreadable
                | Replaced
                | NotNeeded
        ),
    }
}

fn while_waiting(situation: Situation, falls_back: bool) -> Option<Remedy> {
    use Situation::*;
    match situation {
        Paused | Blocked | Failing | Throttled | NoRoute | LongWait if falls_back => Some(Remedy::FallsBack),
        Paused | Blocked | Failing | Throttled | NoRoute | LongWait => Some(Remedy::WaitsUntil),
        WillBeHeld => Some(Remedy::UnbarInTime),
        _ => None,
    }
}
