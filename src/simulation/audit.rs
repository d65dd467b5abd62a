//! The promises, checked against the database and against what the providers really got.

use std::collections::{BTreeMap, BTreeSet};

use super::Coverage;
use super::bounds::{self, Failures};
use super::chains::Ended;
use super::database::WriteWatch;
use super::provider::{Call, Posting, SharedOutside, Taken};
use crate::domain::attempt::{Lease, OutcomeKind};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::receipt::ReceiptKind;
use crate::domain::schedule::{Capacity, ProviderStates};
use crate::domain::state::Message;
use crate::domain::state::copies::Copies;
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::view::Record;
use crate::domain::vocabulary::{Reason, State};
use crate::store;
use crate::store::{AttemptResult, Store};

/// A message as of the last look.
struct Seen {
    /// Its external ID, which its fallback steps share.
    name: String,
    is_a_step: bool,
    to: String,
    message: Message,
    send_at: Option<Timestamp>,
    events: Vec<Event>,
}

pub(super) struct Audit {
    store: Store,
    writes: WriteWatch,
    /// As of the last look.
    providers: ProviderStates,
    outside: SharedOutside,
    pub(super) coverage: Coverage,
    /// The names of the messages whose submission was acknowledged.
    accepted: BTreeSet<String>,
    undrained: Vec<String>,
    seen: BTreeMap<MessageId, Seen>,
    /// Each message's latest lease, and whether its result has been recorded.
    leases: BTreeMap<MessageId, (Lease, bool)>,
    /// A result that was recorded in this step, with its message and number of events as they were before.
    result: Option<(AttemptResult, Message, usize)>,
    acknowledged: Vec<Posting>,
    failures: Failures,
    ended: Ended,
    /// A message that nothing is wrong with, for whose sake this step's claim must get somewhere.
    owed_progress: Option<String>,
    calls_told: usize,
    calls_checked: usize,
}

impl Audit {
    pub(super) fn new(store: Store, writes: WriteWatch, outside: SharedOutside) -> Self {
        let (coverage, accepted, undrained, seen, leases, result, acknowledged) = Default::default();
        let (calls_told, calls_checked) = (0, 0);
        Self {
            store,
            writes,
            providers: ProviderStates::new(),
            outside,
            coverage,
            accepted,
            undrained,
            seen,
            leases,
            result,
            acknowledged,
            failures: Failures::default(),
            ended: Ended::default(),
            owed_progress: None,
            calls_told,
            calls_checked,
        }
    }

    pub(super) fn met(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    pub(super) fn accepted(&self) -> usize {
        self.accepted.len()
    }

    pub(super) fn has_undrained_rows(&self) -> bool {
        !self.undrained.is_empty()
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.seen.values().map(|seen| &seen.message)
    }

    pub(super) fn name(&self, id: MessageId) -> String {
        self.seen[&id].name.clone()
    }

    pub(super) fn note_accepted(&mut self, name: &str) {
        self.accepted.insert(name.to_owned());
    }

    pub(super) fn note_cancel(&mut self, name: &str) {
        let stored = self.seen.values().filter(|seen| seen.name == name);
        // A damaged message that the cancel sets aside has failed by then.
        if stored.clone().next().is_some() && stored.clone().all(|seen| !seen.message.damaged) {
            self.ended.note(name, stored.count());
        }
    }

    fn check_chains(&mut self) {
        let mut chains = BTreeMap::<_, Vec<_>>::new();
        for seen in self.seen.values() {
            chains.entry(&seen.name).or_default().push((&seen.message, &seen.events[..]));
        }
        for what in chains.into_iter().flat_map(|(name, steps)| self.ended.check(name, &steps)) {
            *self.coverage.entry(what).or_default() += 1;
        }
    }

    /// At most one lease is live, and none is granted out of its time or on a paused provider.
    pub(super) async fn note_lease(&mut self, id: MessageId, lease: &Lease) {
        let Seen { name, message, send_at, events, .. } = &self.seen[&id];
        if let Some((last, recorded)) = self.leases.insert(id, (lease.clone(), false)) {
            let set_aside = events.iter().any(|event| event.kind == EventKind::SetAside && event.at >= last.started_at);
            assert!(recorded || set_aside || last.until <= lease.started_at, "{name} has two live leases");
            assert!(last.attempt < lease.attempt, "{name} has two attempts with one number");
        }
        assert!(message.state == State::Pending, "{name} was leased while {}", message.state);
        assert!(send_at.is_none_or(|at| at <= lease.started_at), "{name} was leased before its time");
        assert!(message.expires_at.is_none_or(|at| lease.started_at < at), "{name} was leased after it expired");
        let paused =
            store::providers::states(&self.store, self.store.rules()).await.unwrap()[&lease.provider].pause.is_some();
        assert!(!paused, "{name} was leased to a paused provider");
    }

    pub(super) fn note_result(&mut self, report: AttemptResult) {
        if let Some((latest, recorded)) = self.leases.get_mut(&report.id) {
            *recorded |= *latest == report.lease;
        }
        let before = &self.seen[&report.id];
        self.failures.note_result(&report, &before.to, self.store.clock().now());
        self.result = Some((report, before.message.clone(), before.events.len()));
    }

    /// A claim is about to be made with a fresh view of the queues.
    pub(super) async fn expect_progress(&mut self, room: &Capacity) {
        let providers = store::providers::states(&self.store, self.store.rules()).await.unwrap();
        let buckets = store::inspection::buckets(&self.store, self.store.rules()).await.unwrap();
        let free_to_go = |seen: &&Seen| bounds::is_free_to_go(&seen.message, (&providers, &buckets), room, &self.store);
        self.owed_progress = self.seen.values().find(free_to_go).map(|seen| seen.name.clone());
        if self.owed_progress.is_some() {
            self.met("owed progress");
        }
    }

    pub(super) fn note_webhook(&mut self, posting: Posting) {
        if self.seen[&posting.about.message].message.progress.lease.as_ref() == Some(&posting.about.lease) {
            self.met("early webhook");
        }
        self.acknowledged.push(posting);
    }

    /// Reads the database, and returns what is new there and at the providers.
    pub(super) async fn look(&mut self) -> Vec<String> {
        let mut news = self.new_calls();
        if !self.writes.has_changed() {
            return news;
        }
        self.providers = store::providers::states(&self.store, self.store.rules()).await.unwrap();
        let holdings = store::inspection::holdings(&self.store).await.unwrap();
        self.undrained = holdings.undrained;
        let mut before = std::mem::take(&mut self.seen);
        for Record { envelope, message } in holdings.records {
            let (id, name) = (envelope.id, envelope.external_id.unwrap());
            let (unchanged, mut events) =
                before.remove(&id).map_or_else(Default::default, |seen| (seen.message == message, seen.events));
            if !unchanged {
                self.owed_progress = None;
                let known = events.len();
                events = store::search::history(&self.store, id).await.unwrap().unwrap().events;
                for event in &events[known..] {
                    self.met(event.kind.as_str());
                    self.failures.note_event(event);
                    if event.cause == Some(Cause::CopiesSpent) {
                        self.met("copies spent");
                    }
                    news.push(format!("{name}: {} by {}, {}", event.kind, event.actor, event.state));
                }
            }
            let is_a_step = events.first().is_some_and(|event| event.kind == EventKind::Released);
            self.seen.insert(
                id,
                Seen { name, is_a_step, to: envelope.to.unwrap(), message, send_at: envelope.send_at, events },
            );
        }
        news
    }

    fn new_calls(&mut self) -> Vec<String> {
        let outside = self.outside.lock();
        let tell = |call: &Call| {
            let mut taken =
                outside.taken.iter().filter(|taken| (taken.message, &taken.lease) == (call.message, &call.lease));
            let copy = taken.next().map(|taken| format!(" as {}, ending {:?}", taken.correlation_id, taken.ending));
            format!("{} is called: {:?}{}", call.lease.provider, call.response, copy.unwrap_or_default())
        };
        outside.calls[std::mem::replace(&mut self.calls_told, outside.calls.len())..].iter().map(tell).collect()
    }

    /// What must hold after every step.
    pub(super) fn check(&mut self) {
        assert!(self.owed_progress.is_none(), "{:?} was held up with nothing in its way", self.owed_progress);
        self.failures.check_breakers(&self.providers, self.store.rules());
        let mut held: Vec<_> =
            self.seen.values().filter(|seen| !seen.is_a_step).map(|seen| &seen.name).chain(&self.undrained).collect();
        held.sort();
        assert!(held.iter().copied().eq(&self.accepted), "{:?} were accepted, but {held:?} are held", self.accepted);
        self.check_result();
        self.check_chains();
        let outside = self.outside.lock();
        for made in std::mem::replace(&mut self.calls_checked, outside.calls.len())..outside.calls.len() {
            self.check_call(&outside.calls[..=made]);
        }
        for seen in self.seen.values() {
            let taken: Vec<_> = outside.taken.iter().filter(|taken| taken.message == seen.message.id).collect();
            check_state(seen, &taken);
            bounds::check_copies(&seen.name, &seen.events, seen.message.id, &outside, self.store.rules());
            // The mark went with the rest of a spoilt row.
            if !has_lost_its_past(&seen.message) {
                check_duplicates(seen, &taken);
            }
        }
    }

    /// A result that lost its lease changes nothing, but its correlation ID is kept.
    fn check_result(&mut self) {
        let Some((report, before, known)) = self.result.take() else { return };
        let Seen { name, message: after, events, .. } = &self.seen[&report.id];
        if let Some(id) = report.reply.outcome.correlation_id() {
            // A repeated result may be refused from memory, which leaves a spoilt row unread.
            let on_the_timeline = after.damaged && events.iter().any(|event| event.correlation_id.as_ref() == Some(id));
            let kept = on_the_timeline || after.is_known_as(&report.lease.provider, id);
            assert!(kept, "{name} lost its correlation ID {id}");
        }
        // The ID may bring with it a receipt that was kept for it.
        let brought_receipts = events[known..].iter().any(|event| event.actor != Actor::dispatcher());
        // Any write finds out that a waiting message has no call left, and settles it.
        let spent = Copies { message: &before, rules: self.store.rules() }.are_spent(self.store.clock().now());
        let settled = spent && matches!(before.queue(), Some(Queue::Send(_)));
        if before.progress.lease.as_ref() != Some(&report.lease) && !brought_receipts && !settled && !before.damaged {
            let fenced = |m: &Message| (m.state, m.reason, m.due_at, m.progress.spent, m.progress.lease.clone());
            assert!(fenced(&before) == fenced(after), "a stale result changed {name}");
            self.met("stale result");
        }
    }

    /// The last call is within its lease, and within the rate over every span that ends with it.
    /// A call's token was spent at some time between the start of its lease and the call.
    fn check_call(&self, calls: &[Call]) {
        let Some(Call { message, lease, at, .. }) = calls.last() else { return };
        assert!(*at < lease.until, "{} was sent after its lease lapsed", self.name(*message));
        let expires_at = self.seen[message].message.expires_at;
        assert!(expires_at.is_none_or(|expiry| *at < expiry), "{} left after it expired", self.name(*message));
        let rate = self.store.rules().providers[&lease.provider].rate;
        let starts =
            || calls.iter().filter(|call| call.lease.provider == lease.provider).map(|call| call.lease.started_at);
        for from in starts() {
            let (made, span) = (starts().filter(|start| *start >= from).count(), at.since(from));
            let allowed = f64::from(rate.burst) + rate.per_second * span.as_secs_f64();
            assert!(made as f64 <= allowed + 1e-6, "{} got {made} calls in {span:?}", lease.provider);
        }
    }

    /// What must hold once every message has closed.
    pub(super) async fn check_endings(&mut self) {
        assert!(self.undrained.is_empty(), "{:?} stayed in pending_notifications", self.undrained);
        assert!(store::inspection::left_of_steps(&self.store).await.unwrap() == 0, "a chain has not ended");
        for Posting { about, receipt } in &self.acknowledged {
            let Seen { name, message, .. } = &self.seen[&about.message];
            let matched =
                receipt.message_id.is_some() || message.is_known_as(&about.lease.provider, &about.correlation_id);
            let delivered = matched && !has_lost_its_past(message) && receipt.kind == ReceiptKind::Delivered;
            assert!(
                !delivered || message.state == State::Sent,
                "{name} was reported delivered, yet is {}",
                message.state
            );
        }
        let (counts, _) = store::tallies::totals_and_oldest(&self.store).await.unwrap();
        for state in State::ALL {
            let held = self.messages().filter(|message| message.state == *state).count() as u64;
            assert!(counts.in_state(*state) == held, "the count of {state} has drifted");
        }
        let outside = self.outside.clone();
        let outside = outside.lock();
        let copies = |id| outside.taken.iter().filter(|taken| taken.message == id && taken.reaches_recipient()).count();
        let duplicated = self.seen.keys().filter(|id| copies(**id) > 1).count();
        (0..duplicated).for_each(|_| self.met("duplicate"));
        let poisoned =
            outside.calls.iter().filter(|call| self.seen[&call.message].to == super::scenario::ALWAYS_FAILS).count();
        (0..poisoned).for_each(|_| self.met("always fails"));
        outside.calls.iter().filter(|call| call.deduplicated).for_each(|_| self.met("deduplicated"));
    }
}

fn has_lost_its_past(message: &Message) -> bool {
    message.damaged || message.progress.rebuilt
}

/// The state is the one that the timeline ends on, and says nothing that is untrue.
fn check_state(Seen { name, message, events, .. }: &Seen, taken: &[&Taken]) {
    let told = events.last().map_or((State::Pending, None), |event| (event.state, event.reason));
    assert!(told == (message.state, message.reason), "{name} is {}, but its timeline ends on {told:?}", message.state);
    let any_ended = |kind| taken.iter().any(|taken| taken.ending == Some(kind));
    let truthful = match (message.state, message.reason) {
        (State::Sent, _) => any_ended(ReceiptKind::Delivered),
        (State::Bounced, Some(Reason::Hard)) => any_ended(ReceiptKind::HardBounce),
        (State::Bounced, _) => any_ended(ReceiptKind::SoftBounce),
        (State::Queued, _) => !taken.is_empty(),
        (State::Cancelled, _) => !any_ended(ReceiptKind::Delivered),
        (State::DeadLetter | State::Suppressed, reason) => reason.is_some(),
        (State::Pending, _) => true,
    };
    assert!(truthful, "{name} is {}, which is not what became of it: {taken:#?}", message.state);
}

/// A second copy is marked, and follows only a send whose outcome was unknown or never confirmed.
fn check_duplicates(Seen { name, message, events, .. }: &Seen, taken: &[&Taken]) {
    let copies: Vec<_> = taken.iter().filter(|taken| taken.reaches_recipient()).collect();
    for pair in copies.windows(2) {
        assert!(message.progress.possible_duplicate, "{name} was delivered twice, and is not marked");
        let in_doubt = |event: &Event| match event.attempt {
            Some(record) => (record.number, record.outcome) == (pair[0].lease.attempt, OutcomeKind::Unknown),
            None => matches!(event.kind, EventKind::Unconfirmed | EventKind::Requeued) && event.at >= pair[0].at,
        };
        assert!(events.iter().any(in_doubt), "{name} was delivered twice, with no unknown outcome to explain it");
    }
}
