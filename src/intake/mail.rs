//! Mail that came by SMTP, as one message for each recipient of its envelope.

use std::time::Duration;

use super::log;
use crate::domain::access::Caller;
use crate::domain::admission::{Admission, Charge};
use crate::domain::ids::MessageId;
use crate::domain::mail::Mail;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::message::submission::FieldError;
use crate::store::{self, Admitted, Store, StoreError};

/// Each recipient's message has its own content, so a large mail to many takes several commits.
pub(crate) const MOST_BYTES_AT_ONCE: usize = 16 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub(crate) enum MailError {
    /// It would pass for a repeat, and end here as if it had been delivered.
    #[error("this is message {0} coming back: the provider relays to this listener")]
    Loop(MessageId),
    #[error(transparent)]
    OutOfScope(FieldError),
    #[error("the quota has no room for all its recipients")]
    OverQuota(Duration),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Returns each recipient's message. For a repeat, that is the first one.
pub(crate) async fn submit(
    store: &Store,
    caller: &Caller,
    bytes: Vec<u8>,
    sender: &str,
    recipients: &[String],
) -> Result<Vec<MessageId>, MailError> {
    let (mail, at_once) = (Mail::read(&bytes, sender), (MOST_BYTES_AT_ONCE / bytes.len().max(1)).max(1));
    drop(bytes);
    mail.check_scope(&caller.scope).map_err(MailError::OutOfScope)?;
    if let Some(id) = mail.sent_as {
        let first = store::envelopes::recipient_keys(store, id).await?;
        if recipients.iter().any(|to| first.contains(&RecipientKey::of_text(to))) {
            return Err(MailError::Loop(id));
        }
    }
    let (source, clock, mut ids, mut later) = (&caller.name, store.clock(), Vec::new(), recipients.len());
    for some in recipients.chunks(at_once) {
        later -= some.len();
        let admit = |(place, to): (usize, &String)| {
            let admission = mail.admit(to, source, MessageId(clock.new_id()), store.rules(), clock.now());
            caller.scope.check_default_senders(&admission, store.rules()).map_err(MailError::OutOfScope)?;
            let charge = caller.quota.map(|quota| Charge { quota, together: some.len() - place, later });
            Ok(Admission { charge, ..admission })
        };
        let mut stored = store.admit(some.iter().enumerate().map(admit).collect::<Result<_, MailError>>()?).await?;
        if let Some(Admitted::OverQuota(wait)) = stored.first() {
            return Err(MailError::OverQuota(*wait));
        }
        let refused = |(place, (to, admitted)): (usize, (&String, &Admitted))| {
            let error = match admitted {
                Admitted::New(..) | Admitted::Repeat(_) | Admitted::OverQuota(_) | Admitted::OverLimit(..) => {
                    return None;
                }
                Admitted::Conflict(first) => FieldError::key_reused(*first),
                Admitted::Refused(error) => error.clone(),
            };
            Some((place, mail.dead_letter(to, error, source, MessageId(clock.new_id()), clock.now())))
        };
        let (places, dead): (Vec<_>, Vec<_>) = some.iter().zip(&stored).enumerate().filter_map(refused).unzip();
        if !dead.is_empty() {
            places.into_iter().zip(store.admit(dead).await?).for_each(|(place, admitted)| stored[place] = admitted);
        }
        ids.extend(stored.iter().inspect(|admitted| log(admitted)).filter_map(|admitted| match admitted {
            Admitted::New(record, _) | Admitted::Repeat(record) | Admitted::OverLimit(record, _) => {
                Some(record.envelope.id)
            }
            Admitted::Conflict(_) | Admitted::Refused(_) | Admitted::OverQuota(_) => None,
        }));
    }
    Ok(ids)
}
