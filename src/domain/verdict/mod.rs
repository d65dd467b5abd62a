//! What became of a message, and what support should do about it.
//!
//! Whether a message will be held back, which provider it waits for, whether it may have left and whether it can be
//! resent are all asked of the rules that the service acts on.

mod advice;
pub(crate) mod chain;
mod copy;
mod situation;
#[cfg(test)]
mod tests;

pub(crate) use self::advice::{Advice, Remedy};
pub(crate) use self::situation::Situation;
use super::cause::Cause;
use super::ids::ProviderName;
use super::message::recipient::Recipient;
use super::schedule::Routing;
use super::screening::{self, Suppressed};
use super::state::Message;
use super::time::Timestamp;
use super::timeline::event::{Event, EventKind};
use super::vocabulary::State;

/// All that a verdict depends on.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub(crate) message: &'a Message,
    /// Oldest first.
    pub(crate) events: &'a [Event],
    /// `None` if it is erased or not valid.
    pub(crate) to: Option<&'a Recipient>,
    pub(crate) routing: Routing<'a, 'a>,
    pub(crate) suppressed: &'a Suppressed,
    pub(crate) content_kept: bool,
    /// The fallback steps that wait on it, in order.
    pub(crate) steps: &'a [chain::WaitingStep],
    /// Whether a replay has taken it, and has yet to release it.
    pub(crate) in_replay: bool,
}

/// Whom a verdict is about.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Addressee {
    /// The message's `to`.
    Main,
    /// Someone in its cc or bcc.
    Copy(Recipient),
    /// The recipient of a fallback step that waits on it.
    Step(Recipient),
}

impl Addressee {
    /// `None` for the message's own `to`.
    pub(crate) fn other(&self) -> Option<&Recipient> {
        match self {
            Self::Main => None,
            Self::Copy(recipient) | Self::Step(recipient) => Some(recipient),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) situation: Situation,
    /// The message's state or, for a copy or a step, the one that comes nearest.
    pub(crate) state: State,
    /// The time and the provider that the situation is about.
    pub(crate) at: Timestamp,
    pub(crate) provider: Option<ProviderName>,
    /// Why it failed or will not leave, where the situation does not say so itself.
    pub(crate) cause: Option<Cause>,
    /// `None` where the situation's usual advice holds.
    pub(crate) advice: Option<Advice>,
    pub(crate) remedy: Option<Remedy>,
    /// When the remedy takes effect or runs out, for those that do.
    pub(crate) remedy_at: Timestamp,
    /// Whether a resend would be taken now, and not held back.
    pub(crate) can_resend: bool,
}

impl Verdict {
    pub(crate) fn of(facts: Facts<'_>, about: &Addressee) -> Self {
        match about {
            Addressee::Main => advice::add(situation::find(facts), facts),
            Addressee::Copy(copy) => copy::verdict(facts, copy),
            Addressee::Step(_) => Self { state: State::Pending, ..Self::new(Situation::StepWaits, facts) },
        }
    }

    fn new(situation: Situation, Facts { message, .. }: Facts<'_>) -> Self {
        Self {
            situation,
            state: message.state,
            at: message.closed_at.unwrap_or(message.id.created_at()),
            provider: message.provider.clone(),
            cause: None,
            advice: None,
            remedy: None,
            remedy_at: message.due_at,
            can_resend: false,
        }
    }
}

impl Facts<'_> {
    /// What would stop a message like this one, were it to leave now.
    fn barred(&self) -> Option<Cause> {
        let Message { channel, progress, .. } = self.message;
        screening::bar(self.routing.rules, self.suppressed, *channel, progress.list.as_ref(), self.to?)
    }

    fn latest(&self, kind: EventKind) -> Option<&Event> {
        self.events.iter().rfind(|event| event.kind == kind)
    }
}
