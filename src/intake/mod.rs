//! The facade that every way in passes through, and the drain of `pending_notifications`.

pub(crate) mod drain;
mod enqueue;
mod resend;

pub use self::enqueue::{EnqueueError, enqueue, withdraw};
pub(crate) use self::resend::{ResendError, Resent, resend};
use crate::domain::admission::{self, Admission};
use crate::domain::ids::{Actor, MessageId, Source};
use crate::domain::lifecycle::Input;
use crate::domain::submission::{FieldError, NewMessage};
use crate::domain::view::Record;
use crate::store::{Admitted, Store, StoreError, Unit};

/// What became of a submission.
#[derive(Debug)]
pub(crate) enum Submitted {
    Accepted(Record),
    /// Its key and content were seen before; this is the first message.
    Repeat(Record),
    /// Refused, and recorded as a dead letter so that support can find it.
    Invalid(MessageId, FieldError),
    /// Refused, leaving no trace.
    Refused(FieldError),
    /// Its key belongs to this message, which has other content.
    Conflict(MessageId),
}

/// Checks a message and gives it an ID. Nothing is stored.
pub(crate) fn check(store: &Store, source: &Source, message: NewMessage) -> Result<Admission, FieldError> {
    let clock = store.clock();
    admission::admit(message, source, MessageId(clock.new_id()), store.rules(), clock.now())
}

/// Stores the messages in one commit, and answers for each in order. One that could not even be
/// read keeps its place as an `Err`.
pub(crate) async fn submit(
    store: &Store,
    source: &Source,
    messages: impl IntoIterator<Item = Result<NewMessage, FieldError>>,
) -> Result<Vec<Submitted>, StoreError> {
    let mut admissions = Vec::new();
    let mut verdicts = Vec::new();
    for message in messages {
        verdicts.push(message.and_then(|message| check(store, source, message)).map(|admission| {
            let fault = admission.recipient.as_ref().err().cloned();
            admissions.push(admission);
            fault
        }));
    }
    let mut stored = if admissions.is_empty() { Vec::new() } else { store.admit(admissions).await? }.into_iter();
    let answer = |verdict: Result<Option<FieldError>, FieldError>| {
        let fault = match verdict {
            Ok(fault) => fault,
            Err(error) => return Some(Submitted::Refused(error)),
        };
        Some(match (stored.next().inspect(log)?, fault) {
            (Admitted::Conflict(first), _) => Submitted::Conflict(first),
            (Admitted::New(record) | Admitted::Repeat(record), Some(error)) => {
                Submitted::Invalid(record.envelope.id, error)
            }
            (Admitted::New(record), None) => Submitted::Accepted(record),
            (Admitted::Repeat(record), None) => Submitted::Repeat(record),
        })
    };
    Ok(verdicts.into_iter().filter_map(answer).collect())
}

fn log(admitted: &Admitted) {
    if let Admitted::New(Record { envelope, message }) = admitted {
        tracing::info!(message_id = %envelope.id, source = %envelope.source, state = %message.state, "submitted");
    }
}

/// The messages that a cancel by external ID met.
#[derive(Debug, Default, serde::Serialize, utoipa::ToSchema)]
pub(crate) struct Withdrawn {
    /// How many were cancelled.
    pub(crate) count: usize,
    /// The messages that were cancelled.
    pub(crate) ids: Vec<MessageId>,
    /// `PENDING` messages that may already have left, and so go on.
    pub(crate) too_late: Vec<MessageId>,
}

/// Cancels a source's waiting messages with this external ID.
pub(crate) async fn cancel_waiting(
    unit: &mut Unit<'_>,
    source: &Source,
    external_id: &str,
) -> Result<Withdrawn, StoreError> {
    let waiting = unit.lock_waiting(source, external_id).await?;
    let cancel = |id: &MessageId| unit.apply(*id, Input::Cancel { by: Actor::from(source) }).is_ok();
    let (ids, too_late): (Vec<_>, _) = waiting.into_iter().partition(cancel);
    Ok(Withdrawn { count: ids.len(), ids, too_late })
}
