//! The one sentence that says what became of a message, and what to do next.

use std::time::Duration;

use super::localizer::{Localizer, Phrase};
use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::Actor;
use crate::domain::schedule::Health;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::view::Trace;
use crate::domain::vocabulary::{Reason, State};
use crate::service::providers::ProviderView;

/// What a verdict depends on besides the message.
pub(super) struct Circumstances<'a> {
    pub(super) providers: &'a [ProviderView],
    /// The wait after which a receipt is late.
    pub(super) queued_after: Duration,
    /// Whether the recipient is on the suppression list now.
    pub(super) suppressed: bool,
}

/// A sentence in `locales`, with the step after it as `.next`.
pub(super) struct Verdict<'a> {
    trace: &'a Trace,
    key: &'static str,
    /// The time that the sentence names.
    at: Timestamp,
    provider: &'a str,
}

impl<'a> Verdict<'a> {
    pub(super) fn of(trace: &'a Trace, around: &Circumstances<'a>, now: Timestamp) -> Self {
        let message = &trace.message;
        let provider = message.provider.as_ref().map_or("", |name| name.as_str());
        let verdict = Self { trace, key: "", at: message.closed_at.unwrap_or(message.created_at), provider };
        let key = match (message.state, message.reason) {
            (State::Pending, _) => return verdict.pending(around.providers, now),
            (State::Queued, _) => return verdict.queued(around.queued_after, now),
            (State::Sent, _) if verdict.saw(EventKind::Complained) => "verdict-complained",
            (State::Sent, Some(Reason::HandedOver)) => "verdict-handed-over",
            (State::Sent, _) => "verdict-delivered",
            (State::Bounced, Some(Reason::Hard)) => "verdict-hard-bounce",
            (State::Bounced, _) => "verdict-soft-bounce",
            (State::DeadLetter, _) if message.cause == Some(Cause::CountryNotAllowed) => "verdict-country",
            (State::DeadLetter, _) if message.cause == Some(Cause::RecipientLimitReached) => "verdict-recipient-limit",
            (State::DeadLetter, Some(Reason::Invalid)) => "verdict-invalid",
            (State::DeadLetter, Some(Reason::Rejected)) => "verdict-rejected",
            (State::DeadLetter, Some(Reason::Expired)) if verdict.was_in_doubt() => "verdict-expired-in-doubt",
            (State::DeadLetter, Some(Reason::Expired)) => "verdict-expired",
            (State::DeadLetter, _) if message.cause == Some(Cause::CopiesSpent) => "verdict-copies-spent",
            (State::DeadLetter, _) if message.cause == Some(Cause::Restored) => "verdict-held",
            (State::DeadLetter, Some(Reason::Unconfirmed)) => "verdict-unconfirmed",
            (State::DeadLetter, Some(Reason::Unreadable)) if verdict.lost_only_content() => {
                "verdict-content-unreadable"
            }
            (State::DeadLetter, Some(Reason::Unreadable)) => "verdict-unreadable",
            (State::DeadLetter, _) if verdict.was_in_doubt() => "verdict-exhausted-in-doubt",
            (State::DeadLetter, _) => "verdict-exhausted",
            (State::Suppressed, Some(Reason::Environment)) => "verdict-environment",
            (State::Suppressed, _) if message.cause == Some(Cause::LeftList) => "verdict-left-list",
            (State::Suppressed, _) if around.suppressed => "verdict-listed",
            (State::Suppressed, _) => "verdict-was-listed",
            (State::Cancelled, _) if message.cause == Some(Cause::Replaced) => "verdict-replaced",
            (State::Cancelled, _) if message.cause == Some(Cause::FellBack) => "verdict-fell-back",
            (State::Cancelled, _) if message.cause == Some(Cause::EarlierStepDelivered) => "verdict-not-needed",
            (State::Cancelled, _) => "verdict-cancelled",
        };
        Self { key, ..verdict }
    }

    fn saw(&self, kind: EventKind) -> bool {
        self.trace.events.iter().any(|event| event.kind == kind)
    }

    /// Whether some try may have reached the recipient, for all that we know.
    fn was_in_doubt(&self) -> bool {
        self.saw(EventKind::Unconfirmed)
            || self.trace.attempts.iter().any(|attempt| attempt.outcome == Some(OutcomeKind::Unknown))
    }

    /// The dispatcher sets aside content that it cannot read. A damaged row never gets that far.
    fn lost_only_content(&self) -> bool {
        let set_aside = self.trace.events.iter().rfind(|event| event.kind == EventKind::SetAside);
        set_aside.is_some_and(|event| event.actor == Actor::dispatcher())
    }

    /// Whether the saving of its last copy has begun since it was last tried or replayed.
    fn saves_last_copy(&self) -> bool {
        let mut since = self
            .trace
            .events
            .iter()
            .rev()
            .take_while(|event| event.attempt.is_none() && event.kind != EventKind::Replayed);
        since.any(|event| event.kind == EventKind::LastCopySaved)
    }

    fn pending(self, providers: &'a [ProviderView], now: Timestamp) -> Self {
        let message = &self.trace.message;
        let due_at = message.next_attempt_at.unwrap_or(now).max(now);
        let route: Vec<_> = providers.iter().filter(|provider| provider.channels.contains(&message.channel)).collect();
        let obstacle = route.first().filter(|_| route.iter().all(|provider| provider.state != Health::Healthy));
        let replayed = self.trace.events.last().is_some_and(|event| event.kind == EventKind::Replayed);
        let last_outcome = self.trace.attempts.last().map(|attempt| attempt.outcome);
        let (key, at) = match (last_outcome, obstacle) {
            (Some(None), _) => ("verdict-sending", now),
            (None, _) if message.send_at.is_some_and(|send_at| send_at > now) => ("verdict-scheduled", due_at),
            (_, Some(provider)) if provider.state == Health::Paused && self.saves_last_copy() => {
                ("verdict-in-doubt", due_at)
            }
            _ if due_at > now && self.saves_last_copy() => ("verdict-last-copy-saved", due_at),
            (Some(Some(OutcomeKind::Unknown)), _) if !self.trace.cancellable => ("verdict-in-doubt", due_at),
            (_, Some(provider)) => {
                let key = match provider.state {
                    Health::Paused => "verdict-paused",
                    Health::Blocked => "verdict-blocked",
                    Health::Throttled => "verdict-throttled",
                    Health::Failing | Health::Healthy => "verdict-failing",
                };
                return Self { key, provider: provider.name.as_str(), ..self };
            }
            _ if route.is_empty() => ("verdict-no-route", now),
            _ if replayed => ("verdict-replayed", due_at),
            (Some(_), _) => ("verdict-retrying", due_at),
            (None, _) => ("verdict-in-line", message.send_at.unwrap_or_default().max(message.created_at)),
        };
        Self { key, at, ..self }
    }

    fn queued(self, queued_after: Duration, now: Timestamp) -> Self {
        let since_taken = || self.trace.events.iter().rev().take_while(|event| event.state == State::Queued);
        let at = since_taken().last().map_or(self.at, |event| event.at);
        let key = if since_taken().any(|event| event.kind == EventKind::Deferred) {
            "verdict-deferred"
        } else if now.since(at) > queued_after {
            "verdict-receipt-late"
        } else {
            "verdict-with-provider"
        };
        Self { key, at, ..self }
    }

    fn phrase(&self, v: &Localizer, when: Phrase) -> Phrase {
        v.t(self.key).with("when", when).with("provider", self.provider).with("channel", self.trace.message.channel)
    }

    pub(super) fn sentence(&self, v: &Localizer) -> Phrase {
        self.phrase(v, v.when(&self.at))
    }

    /// The sentence with its full date, for a ticket.
    pub(super) fn dated_sentence(&self, v: &Localizer) -> Phrase {
        self.phrase(v, v.when_dated(&self.at))
    }

    /// Why it failed, where that adds to the sentence.
    pub(super) fn cause(&self) -> Option<Cause> {
        let message = &self.trace.message;
        let told = [message.reason.and_then(Cause::implied_by), Some(Cause::CopiesSpent)];
        let failed = matches!(message.state, State::Pending | State::Bounced | State::DeadLetter);
        message.cause.filter(|_| failed && !told.contains(&message.cause))
    }

    pub(super) fn next_step(&self, v: &Localizer) -> Phrase {
        let message = &self.trace.message;
        match (&message.to, message.resent_as) {
            (None, _) => v.t("next-erased"),
            (_, Some(_)) => v.t("next-resent"),
            _ => self.sentence(v).part("next"),
        }
    }
}
