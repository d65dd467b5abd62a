//! The promises that a fault stops only what it is about, and that copies have a cap. They are
//! worked out from what the providers did, and not from the service's own counts.

use std::collections::BTreeMap;

use super::provider::{Outside, Response};
use crate::domain::attempt::{Outcome, Scope};
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::receipt::ReceiptKind;
use crate::domain::rules::Rules;
use crate::domain::schedule::{Bucket, Capacity, ProviderStates};
use crate::domain::state::Message;
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{Event, EventKind};
use crate::store::{AttemptResult, Store};

/// For each provider, what has gone wrong since it last accepted a message.
#[derive(Default)]
pub(super) struct Failures {
    /// The recipients of the failures that could have been the provider's, each with when it last failed.
    recipients: BTreeMap<ProviderName, BTreeMap<String, Timestamp>>,
    refusing_us: BTreeMap<ProviderName, Timestamp>,
    last_other_error: BTreeMap<ProviderName, Timestamp>,
}

impl Failures {
    pub(super) fn note_result(&mut self, AttemptResult { lease, reply, .. }: &AttemptResult, to: &str, now: Timestamp) {
        let provider = lease.provider.clone();
        match reply.outcome {
            // Between two workers, what happened in one millisecond has no order.
            Outcome::Accepted(_) => {
                let last = self.recipients.get(&provider).into_iter().flat_map(|failed| failed.values());
                if last
                    .chain(self.refusing_us.get(&provider))
                    .chain(self.last_other_error.get(&provider))
                    .all(|at| *at < now)
                {
                    self.recipients.remove(&provider);
                    self.refusing_us.remove(&provider);
                }
            }
            Outcome::Unknown | Outcome::Failed(Scope::Provider | Scope::Account) => {
                self.recipients.entry(provider).or_default().insert(to.to_owned(), now);
            }
            Outcome::Blocked => _ = self.refusing_us.insert(provider, now),
            Outcome::Throttled => _ = self.last_other_error.insert(provider, now),
            _ => {}
        }
    }

    /// A message that is handed back can tell of a refusal too.
    pub(super) fn note_event(&mut self, event: &Event) {
        let refusal = (EventKind::Returned, Some(crate::domain::cause::Cause::AccessRefused));
        let errors =
            if (event.kind, event.cause) == refusal { &mut self.refusing_us } else { &mut self.last_other_error };
        errors
            .extend(event.provider.clone().filter(|_| event.kind == EventKind::Returned).map(|name| (name, event.at)));
    }

    /// An open breaker holds up every message, so one message or destination must never open it.
    pub(super) fn check_breakers(&self, providers: &ProviderStates, rules: &Rules) {
        for (name, _) in providers.iter().filter(|(_, state)| state.open_breaker().is_some()) {
            let failed = self.recipients.get(name).map_or(0, BTreeMap::len);
            let with_cause = self.refusing_us.contains_key(name) || failed >= rules.breaker.failures as usize;
            assert!(with_cause, "the breaker of {name} is open after failures for only {failed} recipients");
        }
    }
}

/// Whether it is due and untried, and every provider has a token and a slot for it.
pub(super) fn is_free_to_go(
    message: &Message,
    (providers, buckets): (&ProviderStates, &BTreeMap<ProviderName, Bucket>),
    room: &Capacity,
    store: &Store,
) -> bool {
    let now = store.clock().now();
    let untried = !message.damaged && message.progress.attempts == 0;
    let open_to_it = store.rules().providers.iter().all(|(name, provider)| {
        providers[name].takes_calls(now)
            && buckets[name].next_token(provider.rate) <= now
            && room.calls_to(name, message.priority) > 0
    });
    untried && matches!(message.queue(), Some(Queue::Send(_))) && message.due_at <= now && open_to_it
}

/// Whatever a provider kept counts, and so does a call that hung, unless the provider has said that it
/// has nothing or would take a repeat for the same message.
pub(super) fn check_copies(name: &str, events: &[Event], id: MessageId, outside: &Outside, rules: &Rules) {
    let kept = |ending| !matches!(ending, None | Some(ReceiptKind::Returned(_)));
    let taken = outside.taken.iter().filter(|taken| taken.message == id && kept(taken.ending)).count();
    let hung = outside.calls.iter().filter(|call| {
        let deduplicates = rules.providers[&call.lease.provider].abilities.deduplicates_for.is_some();
        (call.message, call.response) == (id, Response::Hang) && !call.disowned && !deduplicates
    });
    let granted = events.iter().filter(|event| event.kind == EventKind::Replayed && event.actor != Actor::reconciler());
    let (copies, allowed) = (taken + hung.count(), rules.retry.max_copies as usize + granted.count());
    assert!(copies <= allowed, "{name} has {copies} possible copies, and may have {allowed}");
}
