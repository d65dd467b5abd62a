//! Storing what the facade admitted, once per idempotency key.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::assumptions::Assumption;
use super::cancels::{self, MOST_REPLACED, Scheduled, replacement_key};
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted::{forms_of_key, keyed_fingerprint};
use super::unit::UnitOfWork;
use super::{contents, envelopes, limits, notices, steps};
use crate::domain::admission::Admission;
use crate::domain::ids::{Actor, MessageId, Source};
use crate::domain::lifecycle::{self, Input};
use crate::domain::message::content::Content;
use crate::domain::message::submission::FieldError;
use crate::domain::screening::{self, Screening};
use crate::domain::state::Message;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::{Missed, Note};
use crate::domain::view::Record;
use crate::domain::vocabulary::State;
use crate::encryption::Keyring;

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
    /// Its key's quota has no room for this long.
    OverQuota(Duration),
    /// Its recipient has reached `facade.per_recipient`. This is the dead letter that records it.
    OverLimit(Record, FieldError),
}

/// What a message with `replace` did to the scheduled messages before it.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Replacement {
    /// With `replace`: the messages that it cancelled.
    pub(crate) replaced: Option<Vec<MessageId>>,
    /// With `replace`: those that had left, or may have. At most the newest 1,000.
    pub(crate) too_late: Option<Vec<MessageId>>,
}

type IdempotencyKey = (Source, String);
type Keyed = HashMap<IdempotencyKey, (Option<Uuid>, Record)>;

fn key_of(admission: &Admission) -> Option<IdempotencyKey> {
    Some((admission.envelope.source.clone(), admission.idempotency.as_ref()?.key.clone()))
}

/// Stores the admissions, and answers for each in order.
pub(crate) async fn admit(unit: &mut UnitOfWork<'_>, admissions: &[&Admission]) -> Result<Vec<Admitted>, StoreError> {
    let answers = store_within_limits(unit, admissions).await?;
    let over = admissions.iter().zip(&answers).filter(|(_, answer)| answer.is_none());
    let (records, errors): (Vec<_>, Vec<_>) = over.map(|(admission, _)| admission.over_limit()).unzip();
    let mut recorded = Vec::new();
    if !records.is_empty() {
        recorded = store_within_limits(unit, &records.iter().collect::<Vec<_>>()).await?;
    }
    let mut refusals = recorded.into_iter().zip(errors).map(|(recorded, error)| match recorded {
        Some(Admitted::New(record, _) | Admitted::Repeat(record)) => Admitted::OverLimit(record, error),
        _ => Admitted::Refused(error),
    });
    Ok(answers.into_iter().filter_map(|answer| answer.or_else(|| refusals.next())).collect())
}

/// One whose recipient has reached their limit is not stored, and its answer is `None`.
async fn store_within_limits(
    unit: &mut UnitOfWork<'_>,
    admissions: &[&Admission],
) -> Result<Vec<Option<Admitted>>, StoreError> {
    limits::lock(unit, admissions).await?;
    let mut scheduled = cancels::lock_scheduled(unit, admissions).await?;
    let (mut keyed, keyring) = (Keyed::new(), unit.database.keyring());
    // A replacement has had to read already.
    match scheduled.is_empty() && unit.assumptions.allow(Assumption::KeyUnused, admissions.len()) {
        true => {
            let keys = admissions.iter().filter_map(|admission| key_of(admission));
            let forms = keys.flat_map(|(source, key)| forms_of_key(&unit.tx, &key).map(move |it| (source.clone(), it)));
            unit.assumptions.unused_keys.extend(forms);
        }
        false => keyed = keyed_messages(unit, admissions).await?,
    }
    let repeated = |admission: &&Admission| {
        let (_, first) = keyed.get(&key_of(admission)?)?;
        repeat_note(admission, first).map(|_| first.envelope.id)
    };
    if !keyed.is_empty() {
        unit.lock(admissions.iter().filter_map(repeated).collect::<Vec<_>>()).await?;
    }
    let on_lists = admissions.iter().filter_map(|it| Some((it.recipient_key, it.list.clone()?))).collect();
    let suppressed =
        unit.suppressed(admissions.iter().flat_map(|admission| admission.recipient_keys()).collect(), on_lists).await?;
    let (mut new, mut keys_given_up, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut together_until, mut no_room_for) = (0, None);
    for (place, admission) in admissions.iter().enumerate() {
        let (envelope, key) = (&admission.envelope, key_of(admission));
        // An earlier replacement among these may have cancelled it.
        if let Some((_, first)) = key.as_ref().and_then(|key| keyed.get_mut(key))
            && let Some(held) = unit.message(first.envelope.id)
        {
            first.message = held.clone();
        }
        if place >= together_until {
            let is_new = |admission: &Admission| answer_for_used_key(keyring, &keyed, admission).is_none();
            let (together, wait) = limits::next_together(unit, &admissions[place..], is_new);
            (together_until, no_room_for) = (place + together, wait);
        }
        if let Some(wait) = no_room_for {
            answers.push(Some(Admitted::OverQuota(wait)));
            continue;
        }
        if let Some(answer) = answer_for_used_key(keyring, &keyed, admission) {
            if let Admitted::Repeat(first) = &answer
                && let note @ Some(_) = repeat_note(admission, first)
            {
                let by = Actor::from(&envelope.source);
                let _ = unit.apply(first.envelope.id, Input::Annotate { kind: EventKind::Repeated, note, by });
            }
            answers.push(Some(answer));
            continue;
        }
        let replacement_key = (!scheduled.is_empty()).then(|| replacement_key(admission)).flatten();
        let mut earlier = replacement_key.and_then(|replacement_key| scheduled.get_mut(&replacement_key));
        if admission.replaces && earlier.as_ref().is_some_and(|earlier| earlier.waiting.len() > MOST_REPLACED) {
            let problem = format!("would cancel more than {MOST_REPLACED} messages; cancel by external_id first");
            answers.push(Some(Admitted::Refused(FieldError::new("replace", problem))));
            continue;
        }
        let list = admission.list.as_ref();
        let screen = |to| screening::screen(unit.rules(), &suppressed, envelope.channel, list, to, &admission.content);
        let screening = admission.recipient.as_ref().map(screen).unwrap_or_default();
        // One that takes the place of a waiting message adds nothing to what its recipient gets.
        let is_swap =
            |id: &MessageId| unit.message(*id).is_some_and(|it| it.channel == envelope.channel && it.is_cancellable());
        let swaps = admission.replaces && earlier.as_ref().is_some_and(|earlier| earlier.waiting.iter().any(is_swap));
        if screening.barred.is_none() && !swaps && !limits::count_for_recipient(unit, admission) {
            answers.push(None);
            continue;
        }
        limits::spend_quota(unit, admission);
        let trace = unit.database.traces.begin(admission, &mut unit.spans);
        let transition = lifecycle::begin(admission, &screening, unit.context()).traced_under(trace);
        let record = Record { envelope: envelope.clone(), message: unit.add(transition).clone() };
        let replacement =
            earlier.as_mut().filter(|_| admission.replaces).map(|earlier| replace(unit, earlier, admission));
        // Most likely the source was left out, and then both messages would leave.
        let missed = earlier.as_ref().is_some_and(|earlier| earlier.other_source_waits)
            && replacement.as_ref().and_then(|it| it.replaced.as_ref()).is_some_and(Vec::is_empty);
        if let Some(external_id) = envelope.external_id.as_ref().filter(|_| missed) {
            notices::add(unit, &envelope.source, external_id, Missed::OtherSource).await?;
        }
        if let Some(earlier) = earlier.filter(|_| envelope.send_at.is_some()) {
            earlier.waiting.push(envelope.id);
        }
        let fingerprint = admission.idempotency.as_ref().map(|idempotency| idempotency.fingerprint);
        let former_holder = key.and_then(|key| keyed.insert(key, (fingerprint, record.clone())));
        keys_given_up.extend(former_holder.map(|(_, former)| former.envelope.id));
        answers.push(Some(Admitted::New(record, replacement)));
        new.push((*admission, screening));
    }
    // They are cancelled messages, new or stored, whose keys have passed to replacements.
    unit.run_among("UPDATE remito_messages SET idempotency_key = NULL WHERE id IN ?", &keys_given_up).await?;
    // If another instance is taking one of the keys, the unique index fails this transaction, and the next try
    // finds that instance's message.
    envelopes::write(&mut unit.writes, &unit.tx, new.iter().map(|(admission, _)| *admission), &keys_given_up)?;
    steps::write(&mut unit.writes, &unit.tx, new.iter().map(|(admission, _)| *admission))?;
    new.retain(|(it, _)| !unit.message(it.envelope.id).is_some_and(Message::gives_up_content));
    let stored = new.iter().map(|(it, screening)| (it.envelope.id, without_dropped_copies(&it.content, screening)));
    contents::write(&mut unit.writes, &unit.tx, stored)?;
    Ok(answers)
}

/// A repeat sends nothing. That must not pass in silence if the first was cancelled, or if the answer cannot say so.
fn repeat_note(admission: &Admission, first: &Record) -> Option<Note> {
    match first.message.was_withdrawn() {
        true => Some(Note::RepeatOfCancelled),
        false => admission.by_mail.as_ref().map(|_| Note::RepeatedMail),
    }
}

fn replace(unit: &mut UnitOfWork<'_>, earlier: &mut Scheduled, admission: &Admission) -> Replacement {
    let (replacement, by) = (admission.envelope.id, Actor::from(&admission.envelope.source));
    let mut replaced = Vec::new();
    for id in std::mem::take(&mut earlier.waiting) {
        match unit
            .apply(id, Input::Replace { replacement, by: by.clone() })
            .is_ok_and(|it| it.state == State::Cancelled)
        {
            true => replaced.push(id),
            false => earlier.left.extend(unit.message(id).is_some_and(|message| message.has_left()).then_some(id)),
        }
    }
    earlier.left.sort_unstable();
    earlier.left.drain(..earlier.left.len().saturating_sub(MOST_REPLACED));
    if !replaced.is_empty() || !earlier.left.is_empty() {
        let note = Some(Note::Replaces { cancelled: replaced.len(), too_late: earlier.left.len() });
        let _ = unit.apply(replacement, Input::Annotate { kind: EventKind::Replaces, note, by });
    }
    Replacement { replaced: Some(replaced), too_late: Some(earlier.left.clone()) }
}

/// For each admission whose key is in use, how [`admit`] would answer.
pub(crate) async fn answers_for_used_keys(
    database: &Database,
    admissions: &[&Admission],
) -> Result<Vec<Option<Admitted>>, StoreError> {
    let keyed = keyed_messages(&database.read().await?, admissions).await?;
    Ok(admissions.iter().map(|admission| answer_for_used_key(database.keyring(), &keyed, admission)).collect())
}

/// A replacement may have the key of a cancelled message. Erasure takes the fingerprint, and then
/// anything under that key passes for a repeat.
fn answer_for_used_key(keyring: &Keyring, keyed: &Keyed, admission: &Admission) -> Option<Admitted> {
    let (fingerprint, first) = keyed.get(&key_of(admission)?)?;
    let given = admission.idempotency.as_ref()?.fingerprint;
    let same = fingerprint.is_none_or(|stored| stored == given || Some(stored) == keyed_fingerprint(keyring, given));
    match first.message.was_withdrawn() {
        true if admission.replaces && !first.message.is_erased() => None,
        _ if same => Some(Admitted::Repeat(first.clone())),
        _ => Some(Admitted::Conflict(first.envelope.id)),
    }
}

async fn keyed_messages(tx: &Tx, admissions: &[&Admission]) -> Result<Keyed, StoreError> {
    let keys = admissions.iter().filter_map(|admission| key_of(admission));
    let keys = keys.flat_map(|(source, key)| forms_of_key(tx, &key).map(move |form| cells![&source, &key, form]));
    let query = "SELECT m.id, given.key, m.fingerprint, m.keyed FROM ? AS given CROSS JOIN remito_messages m \
        WHERE m.source = given.source AND m.idempotency_key = given.form";
    let read = |row: &mut Row| {
        let (id, key, fingerprint) = (row.get()?, row.get()?, row.or_none::<Uuid>());
        // With no hash key to compare by, a true repeat must not be taken for a conflict.
        let comparable = row.or_none::<bool>().is_none() || tx.keyring().hash_key().is_some();
        Ok((id, (key, fingerprint.filter(|_| comparable))))
    };
    let (mut keys, mut found) = (keys.collect::<Vec<_>>().into_iter(), HashMap::<MessageId, _>::new());
    while let Some(table) = Table::new("source, key, form", keys.by_ref().take(256)) {
        found.extend(tx.all(sql!(query, table), read).await?);
    }
    let records = envelopes::records(tx, &found.keys().copied().collect::<Vec<_>>()).await?;
    let keyed = |record: Record| {
        let (key, fingerprint) = found.remove(&record.envelope.id)?;
        Some(((record.envelope.source.clone(), key), (fingerprint, record)))
    };
    Ok(records.into_iter().filter_map(keyed).collect())
}

fn without_dropped_copies<'a>(content: &'a Content, screening: &Screening) -> Cow<'a, Content> {
    let mut content = Cow::Borrowed(content);
    if !screening.dropped.is_empty() {
        screening.drop_copies_from(content.to_mut());
    }
    content
}
