//! Mail that came by SMTP, as one message for each recipient of its envelope.

use super::log;
use crate::domain::ids::{MessageId, Source};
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
    Store(#[from] StoreError),
}

/// Returns each recipient's message. For a repeat, that is the first one.
pub(crate) async fn submit(
    store: &Store,
    source: &Source,
    bytes: Vec<u8>,
    sender: &str,
    recipients: &[String],
) -> Result<Vec<MessageId>, MailError> {
    let (mail, at_once) = (Mail::read(&bytes, sender), (MOST_BYTES_AT_ONCE / bytes.len().max(1)).max(1));
    drop(bytes);
    if let Some(id) = mail.sent_as {
        let first = store::envelopes::recipient_keys(store, id).await?;
        if recipients.iter().any(|to| first.contains(&RecipientKey::of_text(to))) {
            return Err(MailError::Loop(id));
        }
    }
    let (clock, mut ids) = (store.clock(), Vec::new());
    for some in recipients.chunks(at_once) {
        let admit = |to: &String| mail.admit(to, source, MessageId(clock.new_id()), store.rules(), clock.now());
        let mut stored = store.admit(some.iter().map(admit).collect()).await?;
        let refused = |(place, (to, admitted)): (usize, (&String, &Admitted))| {
            let error = match admitted {
                Admitted::New(..) | Admitted::Repeat(_) => return None,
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
            Admitted::New(record, _) | Admitted::Repeat(record) => Some(record.envelope.id),
            Admitted::Conflict(_) | Admitted::Refused(_) => None,
        }));
    }
    Ok(ids)
}
