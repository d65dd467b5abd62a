//! What receipts do. Each raises one handoff's status, and the state follows from all of them.

use super::{Change, Decided, Refusal, Suppress};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, CorrelationId, ProviderName};
use crate::domain::message::needs::Need;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::state::{Handoff, HandoffStatus};
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State, SuppressionCause};

/// Past this many receipts, those that decide nothing are dropped: a mail scanner can report
/// thousands of clicks.
const MOST_NOTES: usize = 200;
/// Past this many, news of copies is dropped too. It leaves room for each of 200 copies to bounce.
const MOST_FACTS: usize = 1000;
/// A provider can name any number of IDs for one message, and each would be remembered.
const MOST_HANDOFFS: usize = 32;

impl Change<'_> {
    pub(super) fn receipt(&mut self, provider: &ProviderName, receipt: &Receipt, actor: &Actor) -> Decided {
        let sender = self.rules.abilities(provider).and_then(|abilities| abilities.sender);
        let other =
            sender.filter(|_| receipt.kind == ReceiptKind::HardBounce && sender != self.message.progress.recipient);
        let judged = other.map(|sender| receipt.clone().unless_about(sender));
        let receipt = judged.as_ref().unwrap_or(receipt);
        let copy = self.copy_named_in(receipt);
        let brings_id = receipt.correlation_id.as_ref().filter(|id| !self.message.is_known_as(provider, id));
        let status = status_after(receipt.kind).filter(|_| copy.is_none());
        if brings_id.is_some() && status.is_some_and(|status| !self.has_room_for(status)) {
            return Err(Refusal::Duplicate);
        }
        let has_room = self.message.progress.seen.len() < MOST_NOTES;
        let traceable = receipt.alias.as_ref().filter(|alias| has_room && self.first_sight(&["alias", alias.as_str()]));
        let before = (self.message.state, self.message.reason, self.message.progress.handoffs.clone());
        let subject = self.apply_to_handoff(provider, receipt.correlation_id.as_ref(), status, receipt.cause());
        let changed = before != (self.message.state, self.message.reason, self.message.progress.handoffs.clone());
        let fresh = self.first_sight_of(receipt, provider, subject, copy.as_deref());
        if !fresh && !changed && traceable.is_none() {
            return self.mark_read(provider, receipt, actor).then_some(()).ok_or(Refusal::Duplicate);
        }

        let (kind, _) = describe(receipt.kind);
        let event = self.record(if copy.is_some() { EventKind::CopyReported } else { kind }, actor);
        event.provider = Some(provider.clone());
        event.correlation_id = brings_id.or(traceable).cloned();
        (event.detail, event.code, event.cause) = (receipt.detail.clone(), receipt.code.clone(), receipt.cause());
        event.note = copy.clone().map(|address| Note::CopyNews { address, event: kind });
        // An event has room for one ID, and both must be traceable.
        if let (Some(_), Some(alias)) = (brings_id, traceable) {
            let event = self.record(EventKind::Reported, actor);
            event.provider = Some(provider.clone());
            event.correlation_id = Some(alias.clone());
            event.note = Some(Note::Alias { id: alias.clone() });
        }
        self.mark_read(provider, receipt, actor);
        // With copies, an event that names nobody may be about any of them.
        let whose_is_known = copy.is_some() || self.is_certainly_about_to(receipt);
        if fresh && whose_is_known {
            self.suppress_after(receipt.kind, copy, actor);
        }
        self.mark_if_taken_twice(actor);
        if before.0 != State::Pending {
            self.stop_if_spent(actor);
        }
        Ok(())
    }

    /// True if this is the first word that its recipient has read it.
    fn mark_read(&mut self, provider: &ProviderName, receipt: &Receipt, actor: &Actor) -> bool {
        let first = receipt.says_read() && self.copy_named_in(receipt).is_none() && self.first_sight(&["read"]);
        if first {
            self.record(EventKind::Read, actor).provider = Some(provider.clone());
        }
        first
    }

    /// Whether a receipt with a new ID is taken. Past the cap, only one that ends the message better is.
    fn has_room_for(&self, status: HandoffStatus) -> bool {
        let live = self.message.progress.handoffs.iter().filter(|handoff| handoff.status != HandoffStatus::WrittenOff);
        live.count() < MOST_HANDOFFS
            || status == HandoffStatus::Delivered && self.message.state != State::Sent
            || status > HandoffStatus::WrittenOff && !self.message.state.is_closed()
    }

    fn is_certainly_about_to(&self, receipt: &Receipt) -> bool {
        let progress = &self.message.progress;
        !progress.needs.contains(Need::Copies)
            || receipt.recipient.as_deref().map(RecipientKey::of_text) == progress.recipient
    }

    /// The cc or bcc address that a receipt is about, if it is not about `to`. With no copies,
    /// another address can only be `to` forwarded or respelled.
    fn copy_named_in(&self, receipt: &Receipt) -> Option<String> {
        let progress = &self.message.progress;
        let named =
            Recipient::recognise(receipt.recipient.as_deref().filter(|_| progress.needs.contains(Need::Copies))?)?;
        (Some(named.key()) != progress.recipient).then(|| named.address().to_owned())
    }

    /// Raises the status of the handoff that a receipt names, and returns that handoff's place.
    fn apply_to_handoff(
        &mut self,
        provider: &ProviderName,
        id: Option<&CorrelationId>,
        status: Option<HandoffStatus>,
        cause: Option<Cause>,
    ) -> Option<usize> {
        let Some(status) = status else { return self.place_of(provider, id) };
        let attempt = self.unsettled_attempt_on(provider);
        let known = self
            .place_of(provider, id)
            .or_else(|| id.is_none().then(|| self.newest_place_on(provider, attempt)).flatten());
        let handoff = match known.and_then(|place| self.message.progress.handoffs.get_mut(place)) {
            Some(handoff) => handoff,
            None => self.handoff(provider, id, attempt.unwrap_or(self.message.progress.attempts)),
        };
        let rose = status > handoff.status;
        if rose {
            (handoff.status, handoff.cause) = (status, cause);
        }
        let attempt = handoff.attempt;
        if rose && status == HandoffStatus::WrittenOff {
            self.discount_copy(provider, attempt);
        }
        let unknown = self
            .message
            .progress
            .unknown_attempt
            .take_if(|unknown| unknown.provider == *provider && unknown.attempt <= attempt);
        if rose || known.is_none() || self.message.state == State::Pending && status != HandoffStatus::WrittenOff {
            self.settle_unless_written_off(known.is_none() || unknown.is_some());
        }
        self.message.progress.handoffs.iter().position(|handoff| {
            handoff.provider == *provider
                && handoff.attempt == attempt
                && (id.is_none() || handoff.correlation_id.as_ref() == id)
        })
    }

    /// A waiting message has already paid for a handoff that was written off, unless this is the
    /// first that we hear of it, or it was in doubt until now.
    fn settle_unless_written_off(&mut self, newly_known: bool) {
        let written_off =
            self.message.newest_handoff().is_some_and(|handoff| handoff.status == HandoffStatus::WrittenOff);
        let delivered = self.message.progress.handoffs.iter().any(|handoff| handoff.status == HandoffStatus::Delivered);
        if self.message.state != State::Pending || !written_off || delivered || newly_known {
            self.settle();
        }
    }

    /// The attempt that a receipt with a new ID is taken to be about: one in doubt, before one in flight.
    fn unsettled_attempt_on(&self, provider: &ProviderName) -> Option<u32> {
        let progress = &self.message.progress;
        let unknown_one = progress
            .unknown_attempt
            .as_ref()
            .filter(|unknown| unknown.provider == *provider)
            .map(|unknown| unknown.attempt);
        unknown_one.or(progress.lease.as_ref().filter(|lease| lease.provider == *provider).map(|lease| lease.attempt))
    }

    fn place_of(&self, provider: &ProviderName, id: Option<&CorrelationId>) -> Option<usize> {
        let id = id?;
        self.message
            .progress
            .handoffs
            .iter()
            .position(|handoff| handoff.provider == *provider && handoff.correlation_id.as_ref() == Some(id))
    }

    /// A receipt with only our own ID is about the provider's latest handoff, unless a later
    /// attempt there is unsettled.
    fn newest_place_on(&self, provider: &ProviderName, unsettled: Option<u32>) -> Option<usize> {
        let theirs =
            self.message.progress.handoffs.iter().enumerate().filter(|(_, handoff)| handoff.provider == *provider);
        let (place, newest) = theirs.max_by_key(|(_, handoff)| handoff.attempt)?;
        unsettled.is_none_or(|attempt| attempt <= newest.attempt).then_some(place)
    }

    /// The handoff known as `id`, or this attempt's nameless one, or else a new one.
    pub(super) fn handoff(
        &mut self,
        provider: &ProviderName,
        id: Option<&CorrelationId>,
        attempt: u32,
    ) -> &mut Handoff {
        let named = self.place_of(provider, id);
        let handoffs = &mut self.message.progress.handoffs;
        let nameless = |handoff: &Handoff| {
            handoff.provider == *provider && handoff.attempt == attempt && handoff.correlation_id.is_none()
        };
        match named.or_else(|| handoffs.iter().position(nameless)) {
            Some(place) => {
                let handoff = &mut handoffs[place];
                handoff.correlation_id = id.cloned();
                handoff
            }
            None => {
                // One that was written off is the least loss, and a delivery the greatest.
                let worth =
                    |it: &Handoff| (it.status != HandoffStatus::WrittenOff, it.status == HandoffStatus::Delivered);
                let least = (0..handoffs.len()).min_by_key(|place| worth(&handoffs[*place]));
                if let Some(place) = least.filter(|_| handoffs.len() >= MOST_HANDOFFS) {
                    handoffs.remove(place);
                }
                let (provider, correlation_id) = (provider.clone(), id.cloned());
                handoffs.push_mut(Handoff {
                    provider,
                    attempt,
                    correlation_id,
                    status: HandoffStatus::Open,
                    cause: None,
                })
            }
        }
    }

    /// Brings the state into line with the handoffs.
    pub(super) fn settle(&mut self) {
        let progress = &self.message.progress;
        let any = |status| progress.handoffs.iter().any(|handoff| handoff.status == status);
        if any(HandoffStatus::Delivered) {
            return self.close(State::Sent, None, None);
        }
        if any(HandoffStatus::HandedOver) {
            return self.close(State::Sent, Some(Reason::HandedOver), None);
        }
        let Some(newest) = self.message.newest_handoff() else { return };
        let state = self.message.state;
        let in_flight = state == State::Pending && progress.lease.is_some();
        let newer_in_play = state == State::Pending
            && (progress.lease.as_ref().is_some_and(|lease| lease.attempt > newest.attempt)
                || progress.unknown_attempt.as_ref().is_some_and(|unknown| unknown.attempt > newest.attempt));
        let closed_by_receipt = matches!(state, State::Sent | State::Bounced);
        match newest.status {
            HandoffStatus::HardBounce if !newer_in_play => self.close(State::Bounced, Some(Reason::Hard), newest.cause),
            HandoffStatus::SoftBounce if !newer_in_play => self.close(State::Bounced, Some(Reason::Soft), newest.cause),
            // While a call is out, its result is what moves the message on.
            _ if in_flight => {}
            HandoffStatus::Open if state == State::Pending || closed_by_receipt => {
                self.message.progress.unknown_attempt = None;
                self.open(State::Queued, self.now);
            }
            HandoffStatus::WrittenOff if !newer_in_play && (!state.is_closed() || closed_by_receipt) => {
                self.message.cause = newest.cause.or(self.message.cause);
                self.message.progress.lease = None;
                self.requeue();
            }
            _ => {}
        }
    }

    /// Two handoffs that were not written off are two copies, however that came about.
    pub(super) fn mark_if_taken_twice(&mut self, actor: &Actor) {
        let named = self.message.progress.handoffs.iter().filter(|handoff| handoff.correlation_id.is_some());
        if named.filter(|handoff| handoff.status != HandoffStatus::WrittenOff).count() > 1 {
            self.mark_possible_duplicate(actor);
        }
    }

    fn first_sight_of(
        &mut self,
        receipt: &Receipt,
        provider: &ProviderName,
        handoff: Option<usize>,
        copy: Option<&str>,
    ) -> bool {
        let recurs = matches!(receipt.kind, ReceiptKind::InTransit | ReceiptKind::Deferred | ReceiptKind::Note);
        let seen = self.message.progress.seen.len();
        if recurs && seen >= MOST_NOTES || copy.is_some() && seen >= MOST_FACTS {
            return false;
        }
        // Events that can recur are told apart by their own words. The rest count once per handoff.
        let words = receipt.detail.as_ref().filter(|_| !self.message.progress.sensitive);
        let which = match (recurs, status_after(receipt.kind).is_some() && copy.is_none()) {
            (true, _) => format!("{:?}{:?}{words:?}", receipt.correlation_id, receipt.event_id),
            (false, true) => format!("{handoff:?}"),
            (false, false) => String::new(),
        };
        let copy = copy.unwrap_or_default().to_lowercase();
        self.first_sight(&[provider.as_str(), describe(receipt.kind).1, &which, &copy])
    }

    fn suppress_after(&mut self, kind: ReceiptKind, copy: Option<String>, actor: &Actor) {
        let cause = match kind {
            ReceiptKind::HardBounce => SuppressionCause::HardBounce,
            ReceiptKind::Complained => SuppressionCause::Complaint,
            ReceiptKind::OptedOut => SuppressionCause::OptOut,
            _ => return,
        };
        let key = copy.as_deref().map(RecipientKey::of_text).or(self.message.progress.recipient);
        let copy = copy.filter(|_| !self.message.is_erased() && !self.message.progress.copy_erased);
        self.suppress = key.map(|key| Suppress { key, copy, cause, by: actor.clone() });
    }
}

/// `None` for receipts that only join the timeline.
fn status_after(kind: ReceiptKind) -> Option<HandoffStatus> {
    match kind {
        ReceiptKind::InTransit | ReceiptKind::Deferred => Some(HandoffStatus::Open),
        ReceiptKind::Returned(_) => Some(HandoffStatus::WrittenOff),
        ReceiptKind::SoftBounce | ReceiptKind::OptedOut => Some(HandoffStatus::SoftBounce),
        ReceiptKind::Delivered => Some(HandoffStatus::Delivered),
        ReceiptKind::HardBounce => Some(HandoffStatus::HardBounce),
        ReceiptKind::Complained | ReceiptKind::Note => None,
    }
}

fn describe(kind: ReceiptKind) -> (EventKind, &'static str) {
    match kind {
        ReceiptKind::InTransit => (EventKind::InTransit, "in transit"),
        ReceiptKind::Deferred => (EventKind::Deferred, "deferred"),
        ReceiptKind::Delivered => (EventKind::Delivered, "delivered"),
        ReceiptKind::HardBounce => (EventKind::Bounced, "hard bounce"),
        ReceiptKind::SoftBounce => (EventKind::Bounced, "soft bounce"),
        ReceiptKind::OptedOut => (EventKind::Bounced, "opted out"),
        ReceiptKind::Complained => (EventKind::Complained, "complained"),
        ReceiptKind::Returned(_) => (EventKind::Returned, "returned"),
        ReceiptKind::Note => (EventKind::Reported, "reported"),
    }
}
