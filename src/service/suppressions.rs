//! Listing, adding and lifting suppressions.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::lifecycle::Input;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::submission::FieldError;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::vocabulary::{Channel, Reason, SuppressionCause};
use crate::store;
use crate::store::audit::Action;
use crate::store::lists::MessageFilter;
pub(crate) use crate::store::suppressions::Suppression;
use crate::store::suppressions::{EVERY_CHANNEL, SuppressionFilter};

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

pub(super) fn cursor_after(last: &Suppression) -> String {
    format!(
        "{}.{}.{}",
        last.created_at.millis(),
        last.key.0.simple(),
        last.channel.map_or(EVERY_CHANNEL, Channel::as_str)
    )
}

pub(super) fn read_cursor(cursor: &str) -> Result<(Timestamp, RecipientKey, Option<Channel>), FieldError> {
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
    /// `search` is a whole recipient in any spelling, or part of one.
    pub(crate) async fn suppressions(
        &self,
        caller: &Caller,
        search: Option<&str>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<SuppressionPage, OutboxError> {
        require(caller, Right::Support)?;
        let after = cursor.map(read_cursor).transpose()?;
        let filter = SuppressionFilter { search: search.and_then(text::detail), unconfirmed: false, after };
        let mut suppressions = store::suppressions::page(&self.store, &filter, limit + 1).await?;
        Ok(SuppressionPage { next_cursor: paging::cut(&mut suppressions, limit).map(cursor_after), suppressions })
    }

    /// Returns the suppression in force, and whether it is new.
    pub(crate) async fn suppress(
        &self,
        caller: &Caller,
        new: NewSuppression,
    ) -> Result<(Suppression, bool), OutboxError> {
        require(caller, Right::Support)?;
        let recipient = recognise(&new.recipient)?;
        let suppression = Suppression {
            key: recipient.key(),
            channel: new.channel,
            recipient: Some(recipient.address().to_owned()),
            cause: SuppressionCause::Manual,
            note: new.note.as_deref().and_then(text::detail),
            message_id: None,
            actor: caller.actor(),
            created_at: self.now(),
        };
        let unit = self.store.begin().await?;
        if store::suppressions::add(&unit, &suppression).await? {
            store::audit::add(&unit, caller, Action::SuppressionAdded, recipient.address(), Some(recipient.key()))
                .await?;
            unit.commit().await?;
            return Ok((suppression, true));
        }
        unit.commit().await?;
        let earlier = store::suppressions::of(&self.store, recipient.key()).await?;
        Ok((earlier.into_iter().find(|earlier| earlier.channel == new.channel).unwrap_or(suppression), false))
    }

    /// Lifts a recipient's suppressions on every channel, and returns them.
    pub(crate) async fn lift_suppression(
        &self,
        caller: &Caller,
        recipient: &str,
    ) -> Result<Vec<Suppression>, OutboxError> {
        require(caller, Right::Support)?;
        let recipient = recognise(recipient)?;
        let stopped =
            MessageFilter { recipient: Some(recipient.key()), reason: Some(Reason::List), ..Default::default() };
        let stopped = store::lists::page(&self.store, &stopped, NOTED).await?;
        let mut unit = self.store.begin().await?;
        let lifted = store::suppressions::remove(&unit, recipient.key()).await?;
        if lifted.is_empty() {
            return Err(OutboxError::NotFound("suppression"));
        }
        let causes = lifted.iter().filter_map(|suppression| suppression.message_id);
        let concerned: Vec<_> = causes.chain(stopped.iter().map(|record| record.envelope.id)).collect();
        unit.lock(concerned.iter().copied()).await?;
        for id in concerned {
            let _ =
                unit.apply(id, Input::Annotate { kind: EventKind::SuppressionLifted, note: None, by: caller.actor() });
        }
        store::audit::add(&unit, caller, Action::SuppressionLifted, recipient.address(), Some(recipient.key())).await?;
        unit.commit().await?;
        Ok(lifted)
    }
}
