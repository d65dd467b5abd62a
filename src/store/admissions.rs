//! Storing what the facade admitted, once per idempotency key.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::cancels::{MOST_REPLACED, Scheduled, occasion};
use super::cell::Json;
use super::sql::{Table, cells, sql};
use super::transaction::Tx;
use super::{Store, StoreError, Unit, rows};
use crate::domain::admission::Admission;
use crate::domain::content::Content;
use crate::domain::event::EventKind;
use crate::domain::ids::{Actor, MessageId, Source};
use crate::domain::lifecycle::{self, Input};
use crate::domain::note::Note;
use crate::domain::recipient::RecipientKey;
use crate::domain::screening::{self, Screening};
use crate::domain::submission::FieldError;
use crate::domain::view::Record;
use crate::domain::vocabulary::State;

const MESSAGE_COLUMNS: &str = "id, source, channel, recipient, recipient_key, external_id, idempotency_key, \
    fingerprint, send_at, created_at, resend_of, metadata, content";

/// What became of an admission.
#[derive(Clone, Debug)]
pub(crate) enum Admitted {
    New(Record, Option<Replacement>),
    /// Its key and content were seen before; this is the first message.
    Repeat(Record),
    /// Its key belongs to this message, which has other content.
    Conflict(MessageId),
    /// For a reason that only the database could give.
    Refused(FieldError),
}

/// What a message with `replace` did to the scheduled messages before it.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Replacement {
    /// With `replace`: the messages that it cancelled.
    pub(crate) replaced: Option<Vec<MessageId>>,
    /// With `replace`: those that had left, or may have. At most the newest 1,000.
    pub(crate) too_late: Option<Vec<MessageId>>,
}

type Key = (Source, String);
type Keyed = HashMap<Key, (Option<Uuid>, Record)>;

fn key_of(admission: &Admission) -> Option<Key> {
    Some((admission.envelope.source.clone(), admission.idempotency.as_ref()?.key.clone()))
}

impl Unit<'_> {
    /// Stores the admissions, and answers for each in order.
    pub(crate) async fn admit(&mut self, admissions: &[&Admission]) -> Result<Vec<Admitted>, StoreError> {
        let mut scheduled = self.lock_scheduled(admissions).await?;
        let mut keyed = keyed_messages(&self.tx, admissions).await?;
        let cancelled = keyed.values().filter(|(_, first)| first.message.state == State::Cancelled);
        self.lock(cancelled.map(|(_, first)| first.envelope.id).collect::<Vec<_>>()).await?;
        let suppressed =
            self.suppressed(admissions.iter().flat_map(|admission| admission.recipient_keys()).collect()).await?;
        let (mut new, mut keys_given_up, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for admission in admissions {
            let (envelope, key) = (&admission.envelope, key_of(admission));
            // An earlier replacement among these may have cancelled it.
            if let Some((_, first)) = key.as_ref().and_then(|key| keyed.get_mut(key))
                && let Some(held) = self.message(first.envelope.id)
            {
                first.message = held.clone();
            }
            if let Some(answer) = precedent(&keyed, admission) {
                self.note_repeat(&answer, &envelope.source);
                answers.push(answer);
                continue;
            }
            let occasion = (!scheduled.is_empty()).then(|| occasion(admission)).flatten();
            let mut earlier = occasion.and_then(|occasion| scheduled.get_mut(&occasion));
            if admission.replaces && earlier.as_ref().is_some_and(|earlier| earlier.waiting.len() > MOST_REPLACED) {
                let problem = format!("would cancel more than {MOST_REPLACED} messages; cancel by external_id first");
                answers.push(Admitted::Refused(FieldError::new("replace", problem)));
                continue;
            }
            let screen = |to| screening::screen(self.rules(), &suppressed, envelope.channel, to, &admission.content);
            let screening = admission.recipient.as_ref().map(screen).unwrap_or_default();
            let transition = lifecycle::begin(admission, &screening, self.context());
            let record = Record { envelope: envelope.clone(), message: self.add(transition).clone() };
            let replacement =
                earlier.as_mut().filter(|_| admission.replaces).map(|earlier| self.replace(earlier, admission));
            if let Some(earlier) = earlier.filter(|_| envelope.send_at.is_some()) {
                earlier.waiting.push(envelope.id);
            }
            let fingerprint = admission.idempotency.as_ref().map(|idempotency| idempotency.fingerprint);
            let former_holder = key.and_then(|key| keyed.insert(key, (fingerprint, record.clone())));
            keys_given_up.extend(former_holder.map(|(_, former)| former.envelope.id));
            answers.push(Admitted::New(record, replacement));
            new.push((*admission, screening));
        }
        self.insert_messages(&new, &keys_given_up).await?;
        Ok(answers)
    }

    /// A repeat of a cancelled message sends nothing, which must not pass in silence.
    fn note_repeat(&mut self, answer: &Admitted, source: &Source) {
        if let Admitted::Repeat(Record { message, .. }) = answer
            && message.state == State::Cancelled
        {
            let (kind, note) = (EventKind::Repeated, Some(Note::RepeatOfCancelled));
            let _ = self.apply(message.id, Input::Annotate { kind, note, by: source.into() });
        }
    }

    fn replace(&mut self, earlier: &mut Scheduled, admission: &Admission) -> Replacement {
        let (replacement, by) = (admission.envelope.id, Actor::from(&admission.envelope.source));
        let mut replaced = Vec::new();
        for id in std::mem::take(&mut earlier.waiting) {
            match self.apply(id, Input::Replace { replacement, by: by.clone() }).is_ok() {
                true => replaced.push(id),
                false => earlier.left.extend(self.message(id).is_some_and(|message| message.has_left()).then_some(id)),
            }
        }
        earlier.left.sort_unstable();
        earlier.left.drain(..earlier.left.len().saturating_sub(MOST_REPLACED));
        if !replaced.is_empty() || !earlier.left.is_empty() {
            let note = Some(Note::Replaces { cancelled: replaced.len(), too_late: earlier.left.len() });
            let _ = self.apply(replacement, Input::Annotate { kind: EventKind::Replaces, note, by });
        }
        Replacement { replaced: Some(replaced), too_late: Some(earlier.left.clone()) }
    }

    /// `keys_given_up` are cancelled messages, new or stored, whose keys have passed to replacements.
    async fn insert_messages(
        &self,
        new: &[(&Admission, Screening)],
        keys_given_up: &[MessageId],
    ) -> Result<(), StoreError> {
        self.tx.run_among("UPDATE remito_messages SET idempotency_key = NULL WHERE id IN ?", keys_given_up).await?;
        let (mut messages, mut copies) = (Vec::new(), Vec::new());
        for (admission, screening) in new {
            let envelope = &admission.envelope;
            let idempotency = admission.idempotency.as_ref().filter(|_| !keys_given_up.contains(&envelope.id));
            copies.extend(admission.content.copies().map(|copy| cells![RecipientKey::of_mailbox(copy), envelope.id]));
            messages.push(cells![
                envelope.id,
                &envelope.source,
                envelope.channel,
                &envelope.to,
                admission.recipient_key,
                &envelope.external_id,
                idempotency.map(|idempotency| &idempotency.key),
                idempotency.map(|idempotency| idempotency.fingerprint),
                envelope.send_at,
                envelope.created_at,
                envelope.resend_of,
                envelope.metadata.json(),
                Json(without_dropped_copies(&admission.content, screening)),
            ]);
        }
        // If another instance has just taken a key, the unique index fails this transaction, and
        // the second try finds that instance's message.
        self.tx.insert("remito_messages", MESSAGE_COLUMNS, messages).await?;
        self.tx.insert("remito_copies", "recipient_key, message_id", copies).await
    }
}

impl Store {
    /// For each admission whose key is in use, how [`Unit::admit`] would answer.
    pub(crate) async fn precedents(&self, admissions: &[&Admission]) -> Result<Vec<Option<Admitted>>, StoreError> {
        let keyed = keyed_messages(&self.read().await?, admissions).await?;
        Ok(admissions.iter().map(|admission| precedent(&keyed, admission)).collect())
    }
}

/// A replacement may have the key of a cancelled message. Erasure takes the fingerprint, and then
/// anything under that key passes for a repeat.
fn precedent(keyed: &Keyed, admission: &Admission) -> Option<Admitted> {
    let (fingerprint, first) = keyed.get(&key_of(admission)?)?;
    let same = fingerprint.is_none() || *fingerprint == admission.idempotency.as_ref().map(|it| it.fingerprint);
    match first.message.state {
        State::Cancelled if admission.replaces && !first.message.is_erased() => None,
        _ if same => Some(Admitted::Repeat(first.clone())),
        _ => Some(Admitted::Conflict(first.envelope.id)),
    }
}

async fn keyed_messages(tx: &Tx, admissions: &[&Admission]) -> Result<Keyed, StoreError> {
    let keys = admissions
        .iter()
        .filter_map(|admission| Some(cells![&admission.envelope.source, &admission.idempotency.as_ref()?.key]));
    let query = format!(
        "SELECT given.key, m.fingerprint, {}, {} FROM ? AS given \
             CROSS JOIN remito_messages m CROSS JOIN remito_states s \
             WHERE m.source = given.source AND m.idempotency_key = given.key AND s.id = m.id",
        rows::ENVELOPE,
        rows::MESSAGE
    );
    let (mut keys, mut found) = (keys.collect::<Vec<_>>().into_iter(), Keyed::new());
    while let Some(table) = Table::new("source, key", keys.by_ref().take(256)) {
        let rows =
            tx.all(sql!(query.clone(), table), |row| Ok((row.get()?, row.or_none(), rows::record(row)?))).await?;
        found.extend(
            rows.into_iter()
                .map(|(key, fingerprint, record)| ((record.envelope.source.clone(), key), (fingerprint, record))),
        );
    }
    Ok(found)
}

fn without_dropped_copies<'a>(content: &'a Content, screening: &Screening) -> Cow<'a, Content> {
    let mut content = Cow::Borrowed(content);
    if !screening.dropped.is_empty() {
        screening.drop_copies_from(content.to_mut());
    }
    content
}
