//! Whether there is trouble, whose it is, and what it does to messages. It goes by the routing that sends them.

#[cfg(test)]
mod tests;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Heads, Health, LastError, ProviderState, Routing};
use crate::domain::state::queue::Lane;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;
use crate::service::stats::Reconciliation;

/// A message that has been due for longer than this is being held up.
const LONG_WAIT: Duration = Duration::from_mins(2);
/// A provider's success shows for this long that messages are leaving.
const LATELY: Duration = Duration::from_mins(2);
const SHORTEST_RECONCILER_SILENCE: Duration = Duration::from_mins(10);

/// All that a diagnosis goes by.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub(super) routing: Routing<'a, 'a>,
    pub(super) heads: &'a Heads,
    /// When each provider last took a message whose receipt is overdue.
    pub(super) unanswered: &'a BTreeMap<ProviderName, Timestamp>,
    /// Newest first.
    pub(super) reconciliations: &'a [Reconciliation],
}

words! {
    /// Where trouble can lie.
    pub(super) enum Side {
        Ours = "ours",
        Provider = "provider",
        Key = "key",
    }
}

words! {
    /// What is wrong.
    pub(super) enum Fault {
        Paused = "paused",
        Blocked = "blocked",
        Failing = "failing",
        Throttled = "throttled",
        LastCallFailed = "last_call_failed",
        LastCallRefused = "last_call_refused",
        Stuck = "stuck",
        Backlog = "backlog",
        Silent = "silent",
        Reconciler = "reconciler",
    }
}

words! {
    /// What it comes to for messages, the gravest first.
    pub(super) enum Gravity {
        HeldUp = "held_up",
        /// As above, but no such message is waiting yet.
        CannotSend = "cannot_send",
        NeedsALook = "needs_a_look",
        Carried = "carried",
        Fine = "fine",
    }
}

/// Where the messages of a provider that takes no calls go.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Diversion {
    /// The providers that take some of them in its place.
    pub(super) backups: BTreeSet<ProviderName>,
    /// Whether the last call to one of those failed too.
    pub(super) backup_in_doubt: bool,
    /// Whether some have no other provider to go to, and whether any such message is waiting now.
    pub(super) some_held: bool,
    pub(super) some_waiting: bool,
}

/// Something that is wrong.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Finding {
    pub(super) fault: Fault,
    pub(super) provider: Option<ProviderName>,
    /// When it began or, for a throttle, when it ends.
    pub(super) at: Timestamp,
    pub(super) cause: Option<Cause>,
    /// `None` while messages are still given to the provider.
    pub(super) diversion: Option<Diversion>,
}

impl Finding {
    fn new(fault: Fault, provider: Option<&ProviderName>, at: Timestamp) -> Self {
        Self { fault, provider: provider.cloned(), at, cause: None, diversion: None }
    }

    pub(super) fn side(&self) -> Side {
        match self.fault {
            Fault::Blocked | Fault::LastCallRefused => Side::Key,
            Fault::Failing | Fault::Throttled | Fault::LastCallFailed => Side::Provider,
            Fault::Paused | Fault::Stuck | Fault::Backlog | Fault::Silent | Fault::Reconciler => Side::Ours,
        }
    }

    pub(super) fn gravity(&self) -> Gravity {
        match &self.diversion {
            _ if self.fault == Fault::Stuck => Gravity::HeldUp,
            Some(Diversion { some_waiting: true, .. }) => Gravity::HeldUp,
            Some(Diversion { some_held: true, .. }) => Gravity::CannotSend,
            Some(Diversion { backups, backup_in_doubt: false, .. }) if !backups.is_empty() => Gravity::Carried,
            _ => Gravity::NeedsALook,
        }
    }

    /// Whether its side has stopped working, whatever the others make up for.
    pub(super) fn is_outage(&self) -> bool {
        match self.fault {
            Fault::Blocked | Fault::Failing => true,
            Fault::Paused | Fault::Stuck => self.gravity() <= Gravity::CannotSend,
            _ => false,
        }
    }
}

/// The gravest first.
pub(super) fn findings(facts: Facts<'_>) -> Vec<Finding> {
    let examples: Vec<_> = facts.routing.rules.example_traffic().into_iter().map(Lane::plain).collect();
    let mut found = Vec::new();
    for (name, state) in facts.routing.providers {
        let diversion = facts.routing.passes_over(name).then(|| diversion(name, &examples, facts));
        let paused = state.pause.as_ref().map(|pause| Finding::new(Fault::Paused, Some(name), pause.at));
        let own = paused.into_iter().chain(trouble(name, state, facts.routing.now));
        found.extend(own.map(|finding| Finding { diversion: diversion.clone(), ..finding }));
        found.extend(silent_webhooks(name, state, facts));
    }
    found.extend(backlog(facts));
    found.extend(idle_reconciler(facts));
    found.sort_by_key(Finding::gravity);
    found
}

/// What is wrong with a provider, whether or not it is paused.
fn trouble(name: &ProviderName, state: &ProviderState, now: Timestamp) -> Option<Finding> {
    let (open_since, error) = (state.open_breaker().map(|(since, _)| since), state.standing_error());
    let (fault, at) = match state.health_but_for_pause(now) {
        Health::Blocked => (Fault::Blocked, open_since?),
        Health::Failing => (Fault::Failing, open_since?),
        Health::Throttled => (Fault::Throttled, state.held_until(now)?),
        Health::Healthy | Health::Paused if error.is_some_and(is_refusal) => (Fault::LastCallRefused, error?.at),
        Health::Healthy | Health::Paused => (Fault::LastCallFailed, error?.at),
    };
    Some(Finding { cause: error.and_then(|error| error.cause), ..Finding::new(fault, Some(name), at) })
}

fn is_refusal(error: &LastError) -> bool {
    use Cause::{AccessRefused, AccountSuspended, CredentialsRefused, Misconfigured, QuotaSpent};
    error.outcome == OutcomeKind::Blocked
        || matches!(
            error.cause,
            Some(AccessRefused | AccountSuspended | CredentialsRefused | Misconfigured | QuotaSpent)
        )
}

/// Every route is looked at, and so are the messages that wait, which may need what a backup cannot do.
fn diversion(provider: &ProviderName, examples: &[Lane], Facts { routing, heads, .. }: Facts<'_>) -> Diversion {
    let waiting = heads.lanes().filter(|(lane, head)| routing.could_probe_with(lane, *head, provider));
    let lanes = examples.iter().map(|lane| (lane, false)).chain(waiting.map(|(lane, _)| (lane, true)));
    let mut diversion = Diversion::default();
    for (lane, waits) in lanes {
        let assigned = routing.assigned(lane);
        if !routing.carriers(lane).take_while(|carrier| Some(*carrier) != assigned).any(|carrier| carrier == provider) {
            continue;
        }
        if let Some(backup) = assigned {
            diversion.backup_in_doubt |= routing.providers.get(backup).is_some_and(|it| it.standing_error().is_some());
            diversion.backups.insert(backup.clone());
        } else {
            (diversion.some_held, diversion.some_waiting) = (true, diversion.some_waiting || waits);
        }
    }
    diversion
}

/// A provider in trouble explains why its own messages wait, but not why others do.
fn backlog(Facts { routing, heads, .. }: Facts<'_>) -> Option<Finding> {
    let now = routing.now;
    let late = heads.lanes().filter(|(_, head)| now.since(*head) > LONG_WAIT).filter_map(|(lane, head)| {
        let Some(provider) = routing.assigned(lane) else {
            return routing.carriers(lane).next().is_none().then_some((Fault::Stuck, head));
        };
        let state = routing.providers.get(provider)?;
        let moving = state.last_accepted_at.is_some_and(|at| now.since(at) <= LATELY);
        trouble(provider, state, now).is_none().then_some((if moving { Fault::Backlog } else { Fault::Stuck }, head))
    });
    late.min().map(|(fault, oldest)| Finding::new(fault, None, oldest))
}

/// One late receipt is that message's affair. None at all since it left points at our endpoint.
fn silent_webhooks(name: &ProviderName, state: &ProviderState, facts: Facts<'_>) -> Option<Finding> {
    let taken_at = *facts.unanswered.get(name)?;
    (state.last_webhook_at < Some(taken_at)).then(|| Finding::new(Fault::Silent, Some(name), taken_at))
}

/// The gaps between the latest runs stand in for the schedule.
fn idle_reconciler(Facts { reconciliations: runs, routing, .. }: Facts<'_>) -> Option<Finding> {
    let last = runs.first()?.ended_at;
    let usual_gap = runs.iter().zip(runs.iter().skip(1)).map(|(run, before)| run.started_at.since(before.started_at));
    let patience = usual_gap.max().unwrap_or_default().saturating_mul(3).max(SHORTEST_RECONCILER_SILENCE);
    (routing.now.since(last) > patience).then(|| Finding::new(Fault::Reconciler, None, last))
}
