//! Leasing chosen messages, whether a claim found them or they are being stored.

use super::assumptions::Assumption;
use super::db::StoreError;
use super::grants::Grants;
use super::set_aside;
use super::unit::UnitOfWork;
use super::watch::Slot;
use crate::domain::admission::Admission;
use crate::domain::attempt::Lease;
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::message::content::Content;
use crate::domain::message::recipient::Recipient;
use crate::domain::schedule::{ProviderStates, Tokens};
use crate::domain::state::Message;
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority, Reason};

/// A message to send now.
pub(crate) struct Leased {
    pub(crate) lease: Lease,
    /// As it is stored.
    pub(crate) message: Message,
    /// `None` if it cannot be read.
    pub(crate) to: Option<Recipient>,
    /// `None` if it is still to be read, which is done when no lock is held.
    pub(crate) content: Option<Content>,
    pub(crate) slot: Slot,
}

/// A message that has a slot, and a token at hand.
pub(super) struct ChosenMessage {
    pub(super) id: MessageId,
    pub(super) provider: ProviderName,
    pub(super) probe: bool,
    pub(super) to: Option<Recipient>,
    /// Why the filter or the list stops it, as of now.
    pub(super) barred: Option<Cause>,
    pub(super) slot: Slot,
}

/// `None` if the message has closed instead, or must wait after all. `providers` are the states that it was chosen on.
pub(super) fn take(
    unit: &mut UnitOfWork<'_>,
    choice: ChosenMessage,
    providers: &ProviderStates,
    grants: &mut Grants,
) -> Option<Leased> {
    let ChosenMessage { id, provider, probe, to, barred, slot } = choice;
    let state = providers.get(&provider);
    let input = Input::Claim { provider, probe, barred, alive_at: state.and_then(|state| state.alive_at()) };
    let message = unit.apply(id, input).ok().filter(|message| message.queue() == Some(Queue::Leased))?.clone();
    let lease = message.progress.lease.clone()?;
    grants.spend(&lease.provider, unit.rules().cost(&lease.provider, message.progress.extra_parts));
    unit.assumptions.stops.insert(lease.provider.clone(), state.map_or(0, |state| state.stops));
    Some(Leased { lease, message, to, content: None, slot })
}

/// The new messages that may be leased as they are stored, each with its provider and its cost in tokens.
#[derive(Default)]
pub(super) struct AtAdmission<'a>(Vec<(&'a Admission, ProviderName, usize)>);

impl<'a> AtAdmission<'a> {
    pub(super) fn plan(unit: &UnitOfWork<'_>, admissions: &[&'a Admission]) -> Self {
        if admissions.is_empty() || !unit.assumptions.allow(Assumption::NothingDue, 0) {
            return Self::default();
        }
        let lanes: Vec<_> = admissions.iter().map(|admission| admission.lane_if_due(unit.now())).collect();
        let providers = unit.watch.ask(unit.now(), |scheduler| scheduler.at_admission(&lanes));
        let planned = admissions.iter().zip(providers).filter_map(|(admission, to)| Some((*admission, to?)));
        Self(planned.map(|(new, to)| (new, to.clone(), unit.rules().cost(to, new.parts() - 1))).collect())
    }

    pub(super) fn tokens(&self) -> Tokens {
        let mut tokens = Tokens::new();
        self.0.iter().for_each(|(_, provider, cost)| *tokens.entry(provider.clone()).or_default() += cost);
        tokens
    }

    /// Leases those that the unit has stored, and that wait with nothing more on record: one that lost a copy must
    /// be sent from what was stored.
    pub(super) fn lease(self, unit: &mut UnitOfWork<'_>, grants: &mut Grants) -> Vec<Leased> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let (wanted, granted, mut leased) = (self.tokens(), grants.left(), Vec::new());
        let providers = unit.watch.known().view.providers.clone();
        let providers = unit.news.applied_to(unit.watch, providers, unit.now());
        let healthy = |provider| providers.get(provider).is_none_or(|state| state.takes_calls(unit.now()));
        let open: Vec<_> =
            wanted.iter().filter(|(to, wanted)| granted.get(*to) >= Some(wanted) && healthy(*to)).collect();
        for (admission, provider, _) in
            self.0.into_iter().filter(|(_, provider, _)| open.iter().any(|(to, _)| *to == provider))
        {
            let id = admission.envelope.id;
            let is_untouched = |it: &&Message| it.progress.events == u32::from(admission.own_message_id().is_some());
            let Some(&Message { priority, ref progress, .. }) = unit.message(id).filter(is_untouched) else {
                continue;
            };
            if let Some(slot) = Slot::try_take(unit.watch, &provider, priority, progress.size) {
                let choice = ChosenMessage {
                    id,
                    provider,
                    probe: false,
                    to: admission.recipient.clone().ok(),
                    barred: None,
                    slot,
                };
                leased.extend(take(unit, choice, &providers, grants));
            }
        }
        let served = |channel: &Channel| leased.iter().any(|it| unit.rules().serves(&it.lease.provider, *channel));
        let only_critical = leased.iter().all(|it| it.message.priority == Priority::Critical);
        unit.assumptions.nothing_due =
            (!leased.is_empty()).then(|| (Channel::ALL.iter().copied().filter(served).collect(), only_critical));
        leased
    }
}

/// Ends an attempt that found nothing to send.
pub(crate) async fn give_up_unsendable(
    unit: &mut UnitOfWork<'_>,
    id: MessageId,
    attempt: u32,
    cause: Cause,
) -> Result<(), StoreError> {
    unit.lock([id]).await?;
    if unit
        .apply(id, Input::Unsendable { attempt, cause })
        .is_ok_and(|message| message.reason == Some(Reason::Unreadable))
    {
        set_aside::keep_content(unit, id).await?;
    }
    Ok(())
}

/// Returns when the lease now ends. `None` if it has been lost.
pub(crate) async fn extend(
    mut unit: UnitOfWork<'_>,
    id: MessageId,
    attempt: u32,
) -> Result<Option<Timestamp>, StoreError> {
    unit.lock([id]).await?;
    let extended = unit.apply(id, Input::ExtendLease { attempt }).ok();
    let until = extended.and_then(|message| Some(message.progress.lease.as_ref()?.until));
    unit.commit().await.map(|()| until)
}
