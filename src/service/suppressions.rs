//! Listing, adding and lifting suppressions.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::message::address::AddressError;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::submission::FieldError;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::vocabulary::{Channel, Reason, SuppressionCause};
use crate::store;
use crate::store::audit::Action;
use crate::store::lists::MessageFilter;
use crate::store::suppressions::{EVERY_CHANNEL, EntryId};
pub(crate) use crate::store::suppressions::{Suppression, SuppressionFilter};
use crate::store::{StoreError, UnitOfWork};

/// How many of the messages that a suppression stopped get a note when it is lifted.
const NOTED: usize = 20;

/// Someone who is not to be written to.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewSuppression {
    /// An email address or a phone number.
    #[schema(example = "ana@example.com")]
    pub(crate) recipient: String,
    /// Every channel, unless given.
    pub(crate) channel: Option<Channel>,
    /// Why, for whoever finds it later.
    #[serde(alias = "reason")]
    pub(crate) note: Option<String>,
}

/// Suppressions, newest first.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct SuppressionPage {
    pub(crate) suppressions: Vec<Suppression>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<String>,
}

/// What a request to suppress someone added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Added {
    Entry,
    /// They were listed already.
    Note,
    Nothing,
}

/// An entry's [`EntryId`], as text.
pub(crate) fn cursor_after(last: &Suppression) -> String {
    format!(
        "{}.{}.{}",
        last.created_at.millis(),
        last.key.0.simple(),
        last.channel.map_or(EVERY_CHANNEL, Channel::as_str)
    )
}

pub(super) fn read_cursor(cursor: &str) -> Result<EntryId, FieldError> {
    let read = || {
        let [at, key, channel] = cursor.split('.').collect::<Vec<_>>()[..] else { return None };
        Some((Timestamp::from_millis(at.parse().ok()?), RecipientKey(key.parse().ok()?), channel.parse().ok()))
    };
    read().ok_or_else(|| FieldError::new("cursor", "is not one that a page gave"))
}

pub(super) fn recognise(text: &str) -> Result<Recipient, FieldError> {
    let expected = "expected an email address, or a phone number with its country code";
    Recipient::recognise(text).ok_or_else(|| FieldError::new("recipient", expected))
}

impl Outbox {
    pub(crate) async fn suppressions(
        &self,
        caller: &Caller,
        filter: SuppressionFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<SuppressionPage, OutboxError> {
        require(caller, Right::Support)?;
        let (search, after) = (filter.search.as_deref().and_then(text::detail), cursor.map(read_cursor).transpose()?);
        let filter = SuppressionFilter { search, after, ..filter };
        let mut suppressions = store::suppressions::page(&self.store, &filter, limit + 1).await?;
        Ok(SuppressionPage { next_cursor: paging::cut(&mut suppressions, limit).map(cursor_after), suppressions })
    }

    /// The suppressions of exactly this recipient. Text that is no recipient has none.
    pub(crate) async fn suppressions_of(&self, caller: &Caller, text: &str) -> Result<Vec<Suppression>, OutboxError> {
        require(caller, Right::Support)?;
        let Some(recipient) = Recipient::recognise(text) else { return Ok(Vec::new()) };
        Ok(store::suppressions::of(&self.store, recipient.key()).await?)
    }

    /// Returns the suppression in force.
    pub(crate) async fn suppress(
        &self,
        caller: &Caller,
        new: NewSuppression,
    ) -> Result<(Suppression, Added), OutboxError> {
        require(caller, Right::Support)?;
        recognise(&new.recipient)?;
        let national = || FieldError::new("recipient", AddressError::Phone).because(Cause::InvalidNumber);
        let recipient = Recipient::recognise_for_certain(&new.recipient).ok_or_else(national)?;
        self.rules().facade.check_suppression(&recipient, new.channel)?;
        let (key, note) = (recipient.key(), new.note.as_deref().and_then(text::detail));
        let mut entry = Suppression {
            key,
            channel: new.channel,
            recipient: Some(recipient.address().to_owned()),
            cause: SuppressionCause::Manual,
            note: note.clone(),
            message_id: None,
            actor: caller.actor(),
            created_at: self.now(),
            also: Vec::new(),
        };
        let (unit, mut added) = (self.store.begin().await?, Added::Entry);
        while !store::suppressions::add(&unit, &entry).await? {
            // Otherwise it was lifted a moment ago, and can be added after all.
            if let Some(earlier) = store::suppressions::lock(&unit, key, new.channel).await? {
                let joined = joined_notes(earlier.note.as_deref(), note.as_deref())?;
                added = if joined.is_some() { Added::Note } else { Added::Nothing };
                entry = Suppression { note: joined.or(earlier.note.clone()), ..earlier };
                store::suppressions::save_note(&unit, &entry).await?;
                break;
            }
        }
        let action = if added == Added::Entry { Action::SuppressionAdded } else { Action::SuppressionNoted };
        if added != Added::Nothing {
            store::audit::add(&unit, caller, action, recipient.address(), Some(key)).await?;
        }
        unit.commit().await?;
        Ok((entry, added))
    }

    /// Lifts a recipient's suppressions on every channel, and returns them.
    pub(crate) async fn lift_suppression(
        &self,
        caller: &Caller,
        recipient: &str,
    ) -> Result<Vec<Suppression>, OutboxError> {
        require(caller, Right::Support)?;
        let recipient = recognise(recipient)?;
        let stopped = self.stopped_by(recipient.key(), None).await?;
        let mut unit = self.store.begin().await?;
        let lifted = store::suppressions::remove(&unit, recipient.key()).await?;
        if lifted.is_empty() {
            return Err(OutboxError::NotFound("suppression"));
        }
        note_lifting(&mut unit, caller, &lifted, stopped).await?;
        store::audit::add(&unit, caller, Action::SuppressionLifted, recipient.address(), Some(recipient.key())).await?;
        unit.commit().await?;
        Ok(lifted)
    }

    /// Lifts the one entry that [`cursor_after`] named, if it is still there.
    pub(crate) async fn lift_entry(&self, caller: &Caller, entry: &str) -> Result<Lifting, OutboxError> {
        require(caller, Right::Support)?;
        let id @ (_, key, channel) = read_cursor(entry)?;
        let stopped = self.stopped_by(key, channel).await?;
        let mut unit = self.store.begin().await?;
        let lifted = store::suppressions::remove_one(&unit, id).await?;
        if let Some(lifted) = &lifted {
            note_lifting(&mut unit, caller, std::slice::from_ref(lifted), stopped).await?;
            let subject = vec![lifted.recipient.clone().zip(Some(key))];
            store::audit::add_for_each(&unit, caller, Action::SuppressionLifted, subject).await?;
        }
        unit.commit().await?;
        Ok(Lifting { lifted, remaining: store::suppressions::of(&self.store, key).await? })
    }

    /// The latest messages that a recipient's suppression on this channel held back.
    async fn stopped_by(&self, key: RecipientKey, channel: Option<Channel>) -> Result<Vec<MessageId>, StoreError> {
        let stopped = MessageFilter { recipient: Some(key), channel, reason: Some(Reason::List), ..Default::default() };
        Ok(store::lists::page(&self.store, &stopped, NOTED).await?.iter().map(|record| record.envelope.id).collect())
    }
}

/// What came of lifting one entry.
pub(crate) struct Lifting {
    /// `None` if it had been lifted or replaced already.
    pub(crate) lifted: Option<Suppression>,
    /// The recipient's entries that hold now.
    pub(crate) remaining: Vec<Suppression>,
}

/// The note of an entry after another is added to it. `None` if that adds nothing.
fn joined_notes(earlier: Option<&str>, new: Option<&str>) -> Result<Option<String>, FieldError> {
    let (Some(earlier), Some(new)) = (earlier, new) else { return Ok(new.map(str::to_owned)) };
    if format!(" · {earlier} · ").contains(&format!(" · {new} · ")) {
        return Ok(None);
    }
    let joined = format!("{earlier} · {new}");
    let whole = text::detail(&joined).filter(|kept| *kept == joined);
    whole.map(Some).ok_or_else(|| FieldError::new("note", "does not fit beside the notes that this entry has"))
}

/// Tells the messages that caused the entries, and those that they `stopped`.
async fn note_lifting(
    unit: &mut UnitOfWork<'_>,
    caller: &Caller,
    lifted: &[Suppression],
    stopped: Vec<MessageId>,
) -> Result<(), StoreError> {
    let concerned: Vec<_> = lifted.iter().filter_map(|entry| entry.message_id).chain(stopped).collect();
    unit.lock(concerned.iter().copied()).await?;
    for id in concerned {
        let _ = unit.apply(id, Input::Annotate { kind: EventKind::SuppressionLifted, note: None, by: caller.actor() });
    }
    Ok(())
}
