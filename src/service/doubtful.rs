//! Finding and lifting the suppressions that the first release made without evidence that the recipient does not exist.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::suppressions::{Suppression, cursor_after, read_cursor};
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::lifecycle::Input;
use crate::domain::receipt::bounce::DoubtfulBounce;
use crate::domain::timeline::event::EventKind;
use crate::store;
use crate::store::audit::Action;
use crate::store::suppressions::SuppressionFilter;

/// Entries that are examined for one page, and so lifted in one commit.
const EXAMINED_AT_ONCE: usize = 200;

/// A suppression that may be wrong.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Doubtful {
    #[serde(flatten)]
    pub(crate) suppression: Suppression,
    /// The `cause` that its bounce has by today's rule, or `unrecorded` if the provider's words are not kept.
    pub(crate) doubt: &'static str,
}

/// The doubtful ones among up to 200 suppressions, newest first. A page may be empty and not be the last.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct DoubtfulPage {
    pub(crate) suppressions: Vec<Doubtful>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<String>,
}

/// Which doubtful suppressions to lift.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LiftDoubtful {
    /// Also those whose doubt is `unrecorded`.
    pub(crate) unrecorded: bool,
    /// The last answer's `next_cursor`.
    pub(crate) cursor: Option<String>,
}

impl Outbox {
    pub(crate) async fn doubtful_suppressions(
        &self,
        caller: &Caller,
        cursor: Option<&str>,
    ) -> Result<DoubtfulPage, OutboxError> {
        require(caller, Right::Support)?;
        let filter =
            SuppressionFilter { unconfirmed: true, after: cursor.map(read_cursor).transpose()?, ..Default::default() };
        let mut entries = store::suppressions::page(&self.store, &filter, EXAMINED_AT_ONCE + 1).await?;
        let next_cursor = paging::cut(&mut entries, EXAMINED_AT_ONCE).map(cursor_after);
        let timelines = store::suppressions::timelines(&self.store, &entries).await?;
        let judged = |suppression: Suppression| {
            let timeline = suppression.message_id.and_then(|id| timelines.get(&id)).map_or(&[][..], Vec::as_slice);
            let doubt = DoubtfulBounce::about(suppression.channel?, suppression.recipient.as_deref(), timeline)?;
            Some(Doubtful { suppression, doubt: doubt.as_str() })
        };
        Ok(DoubtfulPage { suppressions: entries.into_iter().filter_map(judged).collect(), next_cursor })
    }

    /// Lifts one page of them, and returns those. A recipient's other suppressions stay.
    pub(crate) async fn lift_doubtful(
        &self,
        caller: &Caller,
        wanted: LiftDoubtful,
    ) -> Result<DoubtfulPage, OutboxError> {
        require(caller, Right::Operate)?;
        let mut page = self.doubtful_suppressions(caller, wanted.cursor.as_deref()).await?;
        page.suppressions.retain(|entry| wanted.unrecorded || entry.doubt != DoubtfulBounce::Unrecorded.as_str());
        let (mut unit, by) = (self.store.begin().await?, caller.actor());
        unit.lock(page.suppressions.iter().filter_map(|entry| entry.suppression.message_id)).await?;
        for entry in std::mem::take(&mut page.suppressions) {
            if !store::suppressions::remove_unconfirmed(&unit, &entry.suppression).await? {
                continue;
            }
            let Suppression { key, recipient, message_id, .. } = &entry.suppression;
            let (subject, key) = recipient.as_deref().map_or(("(erased)", None), |recipient| (recipient, Some(*key)));
            store::audit::add(&unit, caller, Action::SuppressionLifted, subject, key).await?;
            if let Some(id) = message_id {
                let _ =
                    unit.apply(*id, Input::Annotate { kind: EventKind::SuppressionLifted, note: None, by: by.clone() });
            }
            page.suppressions.push(entry);
        }
        unit.commit().await?;
        Ok(page)
    }
}
