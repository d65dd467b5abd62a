//! Support's resend: a new message, linked to the old, that passes through the facade again.

use super::log;
use crate::domain::admission::admit_mail;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::{Input, Refusal, Seen};
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::view::Record;
use crate::domain::vocabulary::State;
use crate::store;
use crate::store::audit::{self, Action, NewEntry, Who};
use crate::store::{Admitted, Store, StoreError};

/// The new message.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ResendResult {
    Now(MessageId),
    /// By the first click of a double click, or by someone else.
    Earlier(MessageId),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ResendError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The configuration has changed since it was first taken.
    #[error("the message can no longer be sent: {0}")]
    NoLongerValid(#[from] FieldError),
    #[error("the message cannot be sent now: {0}")]
    NotNow(FieldError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(crate) async fn resend(
    store: &Store,
    id: MessageId,
    seen: Option<Seen>,
    by: Who,
) -> Result<ResendResult, ResendError> {
    // The content may be large, so it is read before anything is locked.
    let (record, content) = (store::search::record(store, id).await?, store::contents::of(store, id).await?);
    let seen = match (seen, &record) {
        (None, Some(record)) => with_cancelled_copy(store, record).await?,
        _ => seen,
    };
    let mut unit = store.begin().await?;
    unit.lock([id]).await?;
    let copy = MessageId(store.clock().new_id());
    let (priority, expires_at, list) = match unit.apply(id, Input::Resend { copy, seen, by: by.actor.clone() }) {
        Ok(original) => (original.priority, original.expires_at, original.progress.list.clone()),
        Err(Refusal::JustResent(copy)) => return Ok(ResendResult::Earlier(copy)),
        Err(refusal) => return Err(refusal.into()),
    };
    let (Some(Record { envelope, .. }), Ok(mut content)) = (record, content) else {
        return Err(Refusal::ContentGone.into());
    };
    let raw = content.raw.take();
    let message = NewMessage {
        priority,
        expires_at,
        send_at: envelope.send_at.filter(|at| *at > unit.now()),
        external_id: envelope.external_id,
        batch: envelope.batch.map(|label| label.to_string()),
        list: list.map(|list| list.to_string()),
        metadata: envelope.metadata.fields(),
        ..content.addressed(envelope.channel, envelope.to.ok_or(Refusal::ContentGone)?)
    };
    let mut admission = admit_mail(message, raw, &envelope.source, copy, store.rules(), store.clock().now())?;
    admission.recipient.as_ref().map_err(FieldError::clone)?;
    admission.envelope.resend_of = Some(id);
    let admitted = store::admissions::admit(&mut unit, &[&admission]).await?;
    // The original must not pass for resent.
    if let Some(Admitted::OverLimit(_, error)) = admitted.first() {
        return Err(ResendError::NotNow(error.clone()));
    }
    audit::add_all(&unit, vec![NewEntry::new(by, Action::MessageResent, Some(id)).about(copy)]).await?;
    unit.commit().await?;
    admitted.iter().for_each(log);
    Ok(ResendResult::Now(copy))
}

/// A request that follows the cancelling of the last copy is no double click, however soon it comes.
async fn with_cancelled_copy(store: &Store, Record { message, .. }: &Record) -> Result<Option<Seen>, StoreError> {
    let Some(resent) = message.progress.resent else { return Ok(None) };
    let cancelled =
        store::search::record(store, resent.copy).await?.is_some_and(|it| it.message.state == State::Cancelled);
    Ok(cancelled.then_some(Seen { state: message.state, resent_as: Some(resent.copy) }))
}
