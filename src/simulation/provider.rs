//! The simulated providers, and the truth about what they were given.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;

use super::scenario::{ALWAYS_FAILS, one_of, weighted};
use super::tasks::{park, present_lease};
use crate::clock::Clock;
use crate::domain::attempt::{Lease, Outcome, Reply, Scope};
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::message::needs::Abilities;
use crate::domain::receipt::{Handback, LookupAnswer, Receipt, ReceiptKind};
use crate::domain::time::Timestamp;
use crate::providers::{Diagnosis, Item, Lookup, Outgoing, Provider, Webhook, WebhookError, WebhookRequest};

/// How a provider answers a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Response {
    Accept,
    /// Takes the message, and the answer is lost.
    AcceptUnheard,
    /// Takes the message, and answers only when the sender has had time to give up.
    AcceptLate,
    /// Takes nothing, and never answers.
    Hang,
    Fail(Scope),
    Reject,
    Throttle,
    Block,
}

/// A message as a provider took it.
#[derive(Clone, Debug)]
pub(super) struct Taken {
    pub(super) message: MessageId,
    pub(super) lease: Lease,
    pub(super) correlation_id: CorrelationId,
    key: String,
    pub(super) at: Timestamp,
    /// `None` if the provider forgets that it ever had it.
    pub(super) ending: Option<ReceiptKind>,
}

impl Taken {
    pub(super) fn reaches_recipient(&self) -> bool {
        self.ending == Some(ReceiptKind::Delivered)
    }

    fn receipt(&self, kind: ReceiptKind) -> Receipt {
        Receipt { correlation_id: Some(self.correlation_id.clone()), ..Receipt::new(kind) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) message: MessageId,
    pub(super) lease: Lease,
    pub(super) at: Timestamp,
    pub(super) response: Response,
    /// Whether its idempotency key saved a second copy.
    pub(super) deduplicated: bool,
    /// Whether the provider has since said that it does not have the message.
    pub(super) disowned: bool,
}

/// A webhook on its way.
#[derive(Clone, Debug)]
pub(super) struct Posting {
    pub(super) about: Taken,
    pub(super) receipt: Receipt,
}

/// Everything beyond the workers and their database.
pub(super) struct Outside {
    chance: Rng,
    /// Set when the faults stop.
    pub(super) calm: bool,
    /// How the messages that always fail do.
    poison: Scope,
    /// How each provider that is down answers every call.
    pub(super) outages: BTreeMap<ProviderName, Response>,
    pub(super) calls: Vec<Call>,
    pub(super) taken: Vec<Taken>,
    pub(super) postings: Vec<Posting>,
}

#[derive(Clone)]
pub(super) struct SharedOutside(Arc<Mutex<Outside>>);

impl SharedOutside {
    pub(super) fn new(mut chance: Rng) -> Self {
        let poison =
            one_of(&mut chance, &[Scope::Account, Scope::Provider, Scope::Recipient, Scope::Sender, Scope::Country]);
        let (calls, taken, postings) = Default::default();
        Self(Arc::new(Mutex::new(Outside {
            chance,
            calm: false,
            poison,
            outages: BTreeMap::new(),
            calls,
            taken,
            postings,
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Outside> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Simulated {
    pub(super) name: ProviderName,
    pub(super) abilities: Abilities,
    /// Whether its webhooks carry our message ID.
    pub(super) echoes: bool,
    pub(super) clock: Clock,
    pub(super) outside: SharedOutside,
}

impl Simulated {
    fn choose_response(&self, outside: &mut Outside, message: &Outgoing) -> Response {
        let usual = [
            (12, Response::Accept),
            (5, Response::AcceptUnheard),
            (2, Response::AcceptLate),
            (2, Response::Hang),
            (4, Response::Fail(Scope::Provider)),
            (1, Response::Fail(Scope::Message)),
            (1, Response::Reject),
            (1, Response::Throttle),
        ];
        match outside.outages.get(&self.name) {
            _ if outside.calm => Response::Accept,
            Some(outage) => *outage,
            None if [Some(message.to.address()), message.content.text.as_deref()].contains(&Some(ALWAYS_FAILS)) => {
                Response::Fail(outside.poison)
            }
            None => weighted(&mut outside.chance, &usual),
        }
    }

    /// Does what the call does at the provider. Gives the answer and when it comes, if one does.
    fn receive(&self, message: &Outgoing) -> Option<(Reply, Timestamp)> {
        let (outside, lease, at) = (&mut *self.outside.lock(), present_lease(), self.clock.now());
        let remembered = outside.taken.iter().rev().find(|taken| {
            let within = |window| at < taken.at + window;
            (&taken.lease.provider, &taken.key) == (&self.name, &message.idempotency_key)
                && self.abilities.deduplicates_for.is_some_and(within)
        });
        let first_id = remembered.map(|taken| taken.correlation_id.clone());
        let response = self.choose_response(outside, message);
        let takes = matches!(response, Response::Accept | Response::AcceptUnheard | Response::AcceptLate);
        let deduplicated = takes && first_id.is_some();
        outside.calls.push(Call {
            message: message.id,
            lease: lease.clone(),
            at,
            response,
            deduplicated,
            disowned: false,
        });
        let id = takes.then(|| first_id.unwrap_or_else(|| self.take(outside, message, lease)));
        let outcome = match response {
            Response::Accept | Response::AcceptLate => Outcome::Accepted(id?),
            Response::AcceptUnheard if outside.chance.bool() => Outcome::Unknown,
            Response::AcceptUnheard | Response::Hang => return None,
            Response::Fail(fault) => Outcome::Failed(fault),
            Response::Reject => Outcome::Rejected(None),
            Response::Throttle => Outcome::Throttled,
            Response::Block => Outcome::Blocked,
        };
        let retry_after = one_of(&mut outside.chance, &[None, Some(5), Some(90)]).map(Duration::from_secs);
        let reply = Reply::new(outcome).with_retry_after(retry_after.filter(|_| response == Response::Throttle));
        Some((reply, at + Duration::from_secs(if response == Response::AcceptLate { 30 } else { 0 })))
    }

    fn take(&self, outside: &mut Outside, message: &Outgoing, lease: Lease) -> CorrelationId {
        let handback = one_of(&mut outside.chance, &[Handback::Passing, Handback::Throttled, Handback::Blocked]);
        let endings = [
            (12, Some(ReceiptKind::Delivered)),
            (1, Some(ReceiptKind::HardBounce)),
            (1, Some(ReceiptKind::SoftBounce)),
            (3, Some(ReceiptKind::Returned(handback))),
            (1, None),
        ];
        let sure = outside.calm || !self.abilities.gives_receipts;
        let taken = Taken {
            message: message.id,
            lease,
            correlation_id: format!("c{}", outside.taken.len()).as_str().into(),
            key: message.idempotency_key.clone(),
            at: self.clock.now(),
            ending: if sure { Some(ReceiptKind::Delivered) } else { weighted(&mut outside.chance, &endings) },
        };
        if let Some(ending) = taken.ending.filter(|_| self.abilities.gives_receipts) {
            let on_the_way = (!sure && outside.chance.u8(..3) == 0).then_some(ReceiptKind::InTransit);
            for kind in on_the_way.into_iter().chain([ending]) {
                let receipt = Receipt { message_id: self.echoes.then_some(message.id), ..taken.receipt(kind) };
                outside.postings.push(Posting { about: taken.clone(), receipt });
            }
        }
        outside.taken.push(taken.clone());
        taken.correlation_id
    }

    fn find(&self, question: &Lookup) -> LookupAnswer {
        let outside = &mut *self.outside.lock();
        if !outside.calm && (outside.outages.contains_key(&self.name) || outside.chance.u8(..4) == 0) {
            return LookupAnswer::CannotSay;
        }
        let theirs = outside.taken.iter().rev().filter(|taken| taken.lease.provider == self.name);
        let mut named = theirs.filter(|taken| match &question.correlation_id {
            Some(id) => *id == taken.correlation_id,
            None => taken.message == question.message_id,
        });
        let found = named.find_map(|taken| Some(taken.receipt(taken.ending?)));
        let asked_about = |call: &&mut Call| (call.message, &call.lease.provider) == (question.message_id, &self.name);
        for call in outside.calls.iter_mut().filter(asked_about) {
            call.disowned |= found.is_none();
        }
        found.map_or(LookupAnswer::NotFound, LookupAnswer::Found)
    }
}

/// Each answer is decided at once and arrives in a later step, so anything can happen in between.
#[async_trait]
impl Provider for Simulated {
    fn abilities(&self) -> Abilities {
        self.abilities.clone()
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let reply = self.receive(message);
        loop {
            park().await;
            if let Some((reply, _)) = reply.as_ref().filter(|(_, at)| *at <= self.clock.now()) {
                return reply.clone();
            }
        }
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let finding = self.find(question);
        park().await;
        finding
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let outside = self.outside.lock();
        let down = !outside.calm && outside.outages.contains_key(&self.name);
        vec![if down { Diagnosis::Broken(String::new()) } else { Diagnosis::Fine(String::new()) }]
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        Ok(Webhook::events(vec![Item::Receipt(serde_json::from_slice(&request.body).unwrap())]))
    }
}
