//! Leaving a list by its link, and support's view and undoing of that.

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::outbox::require;
use super::suppressions::recognise;
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::Actor;
use crate::domain::lifecycle::Input;
use crate::domain::message::checks::list_name;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::unsubscribe::UnsubscribeLink;
use crate::store;
use crate::store::StoreError;
use crate::store::audit::Action;
pub(crate) use crate::store::unsubscribes::Unsubscribe;
use crate::store::unsubscribes::UnsubscribeFilter;

/// Who has left which list, newest first.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct UnsubscribePage {
    pub(crate) unsubscribes: Vec<Unsubscribe>,
    /// Pass it as `cursor` for the next page. Null on the last.
    #[schema(value_type = Option<String>)]
    pub(crate) next_cursor: Option<Uuid>,
}

impl Outbox {
    /// What a link says. `None` if it is not one of ours.
    pub(crate) async fn read_link(&self, token: &str) -> Result<Option<UnsubscribeLink>, StoreError> {
        Ok(self.store.link_key().await?.open(token))
    }

    /// Holding the link is the right to use it. Leaving twice changes nothing.
    pub(crate) async fn leave_list(&self, link: &UnsubscribeLink) -> Result<(), StoreError> {
        let mut unit = self.store.begin().await?;
        unit.lock([link.message]).await?;
        let Some(left) = store::unsubscribes::add(&unit, link).await? else { return Ok(()) };
        let by = Actor::unsubscribe_link();
        let subject = format!("{} ({})", left.recipient.as_deref().unwrap_or("-"), left.list);
        let key = left.recipient.as_ref().map(|_| link.recipient);
        store::audit::add(&unit, &by, Action::ListLeft, &subject, key).await?;
        let note = Some(Note::List { list: left.list });
        let _ = unit.apply(link.message, Input::Annotate { kind: EventKind::ListLeft, note, by });
        unit.commit().await
    }

    pub(crate) async fn unsubscribes(
        &self,
        caller: &Caller,
        (recipient, list): (Option<&str>, Option<&str>),
        before: Option<Uuid>,
        limit: usize,
    ) -> Result<UnsubscribePage, OutboxError> {
        require(caller, Right::Support)?;
        let recipient = recipient.map(recognise).transpose()?.map(|recipient| recipient.key());
        let filter = UnsubscribeFilter { recipient, list: list.map(list_name).transpose()?, before };
        let mut unsubscribes = store::unsubscribes::page(&self.store, &filter, limit + 1).await?;
        Ok(UnsubscribePage { next_cursor: paging::cut(&mut unsubscribes, limit).map(|last| last.id), unsubscribes })
    }

    /// Puts someone back on a list, or on every list that they left, and returns what was undone.
    pub(crate) async fn rejoin_lists(
        &self,
        caller: &Caller,
        recipient: &str,
        list: Option<&str>,
        only: Option<Uuid>,
    ) -> Result<Vec<Unsubscribe>, OutboxError> {
        require(caller, Right::Support)?;
        let (recipient, list) = (recognise(recipient)?, list.map(list_name).transpose()?);
        let mut unit = self.store.begin().await?;
        // A click locks the message before the entry, so waiting for one here could be waiting for each other.
        unit.never_wait_for_messages();
        let undone = store::unsubscribes::remove(&unit, recipient.key(), (list.as_ref(), only)).await?;
        if undone.is_empty() {
            return Err(OutboxError::NotFound("unsubscribe"));
        }
        unit.lock(undone.iter().filter_map(|entry| entry.message_id).collect::<Vec<_>>()).await?;
        for Unsubscribe { list, message_id, .. } in &undone {
            let (by, subject) = (caller.actor(), format!("{} ({list})", recipient.address()));
            store::audit::add(&unit, caller, Action::ListRejoined, &subject, Some(recipient.key())).await?;
            if let Some(id) = message_id {
                let note = Some(Note::List { list: list.clone() });
                let _ = unit.apply(*id, Input::Annotate { kind: EventKind::ListRejoined, note, by });
            }
        }
        unit.commit().await?;
        Ok(undone)
    }
}
