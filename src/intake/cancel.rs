//! Cancelling by external ID, a step at a time, and the record of a cancel that matched nothing.

use crate::domain::access::Caller;
use crate::domain::ids::{Actor, MessageId, Source};
use crate::domain::lifecycle::{Input, Refusal};
use crate::domain::state::chain::Next;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::{Missed, Note};
use crate::domain::vocabulary::State;
use crate::store;
use crate::store::audit::{self, Action, NewEntry};
use crate::store::cancels::Referenced;
use crate::store::{Store, StoreError, UnitOfWork};

/// The messages that one step looks at.
pub(super) const STEP: usize = 500;
/// The newest messages with the external ID, which are told of a cancel that matched nothing.
const TOLD: usize = 20;

/// The messages that a cancel by external ID met.
#[derive(Debug, Default, serde::Serialize, utoipa::ToSchema)]
pub(crate) struct Withdrawn {
    /// How many were cancelled.
    pub(crate) count: usize,
    /// The messages that were cancelled.
    pub(crate) ids: Vec<MessageId>,
    /// `PENDING` messages that may already have left, and so go on.
    pub(crate) too_late: Vec<MessageId>,
    /// Messages that may have left, and whose fallback steps will now not be sent.
    pub(crate) fallback_cancelled: Vec<MessageId>,
}

/// A cancel of one source's waiting messages. Starting it again does no harm.
#[derive(Clone, Debug)]
pub(super) struct Cancel {
    pub(super) source: Source,
    pub(super) external_id: String,
    /// The last message that it has looked at. `None` once it is done.
    after: Option<MessageId>,
    cancelled_any: bool,
}

impl Cancel {
    pub(super) fn new(source: Source, external_id: String) -> Self {
        Self { source, external_id, after: Some(MessageId::default()), cancelled_any: false }
    }

    pub(super) fn is_done(&self) -> bool {
        self.after.is_none()
    }

    /// Returns how many messages it looked at.
    pub(super) async fn step(&mut self, unit: &mut UnitOfWork<'_>, met: &mut Withdrawn) -> Result<usize, StoreError> {
        let Some(after) = self.after else { return Ok(0) };
        let found = store::cancels::referenced_after(unit, &self.external_id, after, STEP).await?;
        let waiting = found.iter().filter(|it| it.source == self.source && it.state == State::Pending);
        let waiting: Vec<_> = waiting.map(|it| it.id).collect();
        for id in unit.lock_with_later_steps(waiting).await? {
            let (cancelled, had_steps) = cancel_one(unit, id, &self.source);
            self.cancelled_any |= cancelled.is_ok();
            met.fallback_cancelled
                .extend(cancelled.is_ok_and(|state| had_steps && state != State::Cancelled).then_some(id));
            match cancelled {
                Ok(State::Cancelled) => met.ids.push(id),
                Ok(state) if state != State::Pending => {}
                Err(Refusal::Duplicate) => {}
                _ => {
                    note_miss(unit, id, &self.source, Missed::TooLate);
                    met.too_late.push(id);
                }
            }
        }
        met.count = met.ids.len();
        self.after = found.last().map(|last| last.id).filter(|_| found.len() == STEP);
        if self.is_done() && !self.cancelled_any {
            self.record_miss(unit).await?;
        }
        Ok(found.len())
    }

    /// A key leaves no mark on another's messages. Whoever writes to the database is past such limits.
    async fn record_miss(&self, unit: &mut UnitOfWork<'_>) -> Result<(), StoreError> {
        let newest = store::cancels::newest_referenced(unit, &self.external_id, TOLD).await?;
        let (own, others): (Vec<_>, Vec<_>) = newest.into_iter().partition(|it| it.source == self.source);
        let (is_sql, states) =
            (self.source.is_sql(), |found: &[Referenced]| found.iter().map(|it| it.state).collect::<Vec<_>>());
        let why = Missed::given(&states(&own), &states(if is_sql || own.is_empty() { &others } else { &[] }));
        let told = match why {
            Missed::OtherSource => others.into_iter().filter(|_| is_sql).collect::<Vec<_>>(),
            // The step has told those that are still pending.
            _ => own.into_iter().filter(|it| it.state != State::Pending).collect(),
        };
        let told =
            told.into_iter().filter_map(|Referenced { id, state, .. }| (state != State::Cancelled).then_some(id));
        let told: Vec<_> = told.collect();
        unit.lock(told.iter().copied()).await?;
        told.into_iter().for_each(|id| note_miss(unit, id, &self.source, why));
        store::notices::add(unit, &self.source, &self.external_id, why).await
    }
}

/// Cancels a held message. Returns the state that this leaves it in, and whether fallback steps were waiting on it.
pub(super) fn cancel_one(unit: &mut UnitOfWork<'_>, id: MessageId, by: &Source) -> (Result<State, Refusal>, bool) {
    let had_steps = unit.message(id).is_some_and(|message| message.next_step(Next::Waiting).is_some());
    (unit.apply(id, Input::Cancel { by: Actor::from(by) }).map(|message| message.state), had_steps)
}

/// Puts in a held message's timeline why a cancel did not stop it.
pub(super) fn note_miss(unit: &mut UnitOfWork<'_>, id: MessageId, by: &Source, why: Missed) {
    let note = Some(Note::CancelMissed { why, source: by.clone() });
    let _ = unit.apply(id, Input::Annotate { kind: EventKind::CancelMissed, note, by: Actor::from(by) });
}

/// Cancels a caller's waiting messages with this external ID, each step in a transaction of its own.
pub(crate) async fn cancel_waiting(store: &Store, by: &Caller, external_id: &str) -> Result<Withdrawn, StoreError> {
    let (mut cancel, mut met) = (Cancel::new(by.name.clone(), external_id.to_owned()), Withdrawn::default());
    while !cancel.is_done() {
        let (mut unit, messages, chains) = (store.begin().await?, met.ids.len(), met.fallback_cancelled.len());
        cancel.step(&mut unit, &mut met).await?;
        let reached = met.ids.iter().skip(messages).chain(met.fallback_cancelled.iter().skip(chains));
        let entries = reached.map(|id| NewEntry::new(by, Action::MessageCancelled, Some(*id))).collect();
        audit::add_all(&unit, entries).await?;
        unit.commit().await?;
    }
    Ok(met)
}
