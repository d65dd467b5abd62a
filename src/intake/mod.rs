//! The facade that every way in passes through, and the drain of `pending_notifications`.

mod cancel;
mod cancel_batch;
pub(crate) mod drain;
mod enqueue;
pub(crate) mod mail;
mod resend;

use std::time::Duration;

pub(crate) use self::cancel::{Withdrawn, cancel_waiting};
pub(crate) use self::cancel_batch::{CancelledBatch, cancel_batch};
pub use self::enqueue::{EnqueueError, enqueue, withdraw};
pub(crate) use self::resend::{ResendError, ResendResult, resend};
use crate::domain::access::Caller;
use crate::domain::admission::{self, Admission, Charge};
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::view::Record;
use crate::store::{Admitted, Replacement, Store, StoreError, refused_repeats};

/// The limit on a request says nothing of what its templates come to, so that has a limit for each commit.
const MOST_RENDERED: usize = 2 * 1024 * 1024;

/// What became of a submission.
#[derive(Debug)]
pub(crate) enum Submitted {
    Accepted(Record, Option<Replacement>),
    /// Its key and content were seen before; this is the first message.
    Repeat(Record),
    /// Refused, and recorded as a dead letter so that support can find it.
    Invalid(MessageId, FieldError),
    /// Refused, leaving no trace.
    Refused(FieldError),
    /// Its key belongs to this message, which has other content.
    Conflict(MessageId),
    /// The caller's key may not send it. Nothing is stored.
    OutOfScope(FieldError),
    /// The caller's quota has no room for this long. Nothing is stored.
    OverQuota(Duration),
}

/// Checks a message and gives it an ID. Nothing is stored.
pub(crate) fn check(store: &Store, source: &Source, message: NewMessage) -> Result<Admission, FieldError> {
    let clock = store.clock();
    admission::admit(message, source, MessageId(clock.new_id()), store.rules(), clock.now())
}

/// As [`check`], for a caller who may have a scope and a quota. An `Err` is the answer.
fn check_for(store: &Store, caller: &Caller, message: NewMessage) -> Result<Admission, Box<Submitted>> {
    caller.scope.check(&message).map_err(Submitted::OutOfScope)?;
    let admission = check(store, &caller.name, message).map_err(Submitted::Refused)?;
    caller.scope.check_default_senders(&admission, store.rules()).map_err(Submitted::OutOfScope)?;
    Ok(Admission { charge: caller.quota.map(|quota| Charge { quota, together: 1, later: 0 }), ..admission })
}

/// Stores the messages in one commit, unless their templates make them large, and answers for each in order. One
/// that could not even be read keeps its place as an `Err`.
pub(crate) async fn submit(
    store: &Store,
    caller: &Caller,
    messages: impl IntoIterator<Item = Result<NewMessage, FieldError>>,
) -> Result<Vec<Submitted>, StoreError> {
    let (mut admissions, mut verdicts, mut stored, mut rendered) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let messages: Vec<_> = messages.into_iter().collect();
    for message in messages {
        if rendered > MOST_RENDERED {
            stored.extend(store.admit(std::mem::take(&mut admissions)).await?);
            rendered = 0;
        }
        let message = message.map_err(|error| Box::new(Submitted::Refused(error)));
        verdicts.push(message.and_then(|message| check_for(store, caller, message)).map(|admission| {
            let fault = admission.recipient.as_ref().err().cloned();
            let has_rendering = admission
                .steps
                .iter()
                .map(|(step, _)| step)
                .chain([&admission])
                .any(|it| it.content.rendered.is_some());
            rendered += if has_rendering { admission.size() } else { 0 };
            admissions.push(admission);
            fault
        }));
    }
    if !admissions.is_empty() {
        stored.extend(store.admit(admissions).await?);
    }
    let mut stored = stored.into_iter();
    let answer = |verdict: Result<Option<FieldError>, Box<Submitted>>| {
        let fault = match verdict {
            Ok(fault) => fault,
            Err(refusal) => return Some(*refusal),
        };
        Some(match (stored.next().inspect(log)?, fault) {
            (Admitted::Conflict(first), _) => Submitted::Conflict(first),
            (Admitted::Refused(error), _) => Submitted::Refused(error),
            (Admitted::OverQuota(wait), _) => Submitted::OverQuota(wait),
            (Admitted::OverLimit(record, error), _) => Submitted::Invalid(record.envelope.id, error),
            (Admitted::New(record, _) | Admitted::Repeat(record), Some(error)) => {
                Submitted::Invalid(record.envelope.id, error)
            }
            (Admitted::New(record, replacement), None) => Submitted::Accepted(record, replacement),
            (Admitted::Repeat(record), None) => Submitted::Repeat(record),
        })
    };
    let mut answers: Vec<_> = verdicts.into_iter().filter_map(answer).collect();
    for answer in &mut answers {
        if let Submitted::Refused(error) = answer
            && let Some(first) = Box::pin(refused_repeats::first(store, &caller.name, error)).await?
        {
            *answer = Submitted::Repeat(first);
        }
    }
    Ok(answers)
}

fn log(admitted: &Admitted) {
    if let Admitted::New(Record { envelope, message }, _) | Admitted::OverLimit(Record { envelope, message }, _) =
        admitted
    {
        tracing::info!(message_id = %envelope.id, source = %envelope.source, state = %message.state, "submitted");
    }
}
